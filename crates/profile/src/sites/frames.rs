//! The stacks that launches and calls refer to, with their functions, files and lines.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter;
use std::sync::Arc;

/// No probe takes a deeper stack, and a damaged file must not give one.
const MAX_DEPTH: usize = 1 << 15;

/// A place in a program's code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Whose code it is.
    pub origin: Origin,
    /// The function, without its parameters.
    pub function: Option<Arc<str>>,
    /// The source file.
    pub file: Option<Arc<str>>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The line at which a Python function begins.
    pub first_line: Option<u32>,
    /// The executable or library, for native code.
    pub module: Option<Arc<str>>,
    /// The return address in that file, for the user's code that has no line.
    pub address: Option<u64>,
    /// Why native code has no line.
    pub no_line: Option<NoLine>,
}

/// Whose code a frame is.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::EnumString,
)]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    /// The user's own.
    User,
    /// The standard library's, an installed package's or the system's.
    #[default]
    Library,
    /// A compiler's or a framework's, made for this program.
    Generated,
    /// No code, but where a backward pass begins. Before it come the frames of the `backward()`
    /// call, and after it those of the forward operation, if they are known.
    Backward,
}

/// Why a native frame has no line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum NoLine {
    /// It was built without debug information, or stripped of it.
    NoDebugInformation,
    /// Its file was replaced by another build before it was read.
    FileChanged,
    /// Its file was gone, or could not be read.
    FileUnreadable,
}

impl Frame {
    /// The name of its file, or else of its module, without the folder.
    pub fn file_name(&self) -> &str {
        let path = self.file.as_deref().or(self.module.as_deref()).unwrap_or_default();
        path.rsplit('/').next().unwrap_or(path)
    }

    /// The node's name, if this is the frame in which autograd runs one.
    pub fn autograd_node(&self) -> Option<&str> {
        let function = self.function.as_deref()?.strip_prefix("torch::autograd::")?;
        function.strip_suffix("::apply")?.rsplit("::").next()
    }
}

/// A profile's stacks. Each is a frame on top of its caller's stack.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frames {
    /// Each with the frame that it was inlined into, which comes earlier.
    pub(crate) frames: Vec<(Arc<Frame>, Option<usize>)>,
    /// The caller's stack, which comes earlier, and the frame.
    pub(crate) stacks: Vec<(Option<usize>, usize)>,
    frame_keys: Vec<u64>,
    stack_keys: Vec<u64>,
}

impl Frames {
    /// Adds a frame, and returns its place.
    pub fn add_frame(&mut self, frame: Frame, inlined_into: Option<usize>) -> usize {
        self.frame_keys.push(hash((&frame, inlined_into.map(|outer| self.frame_keys[outer]))));
        self.frames.push((Arc::new(frame), inlined_into));
        self.frames.len() - 1
    }

    /// Adds a stack, and returns its place.
    pub fn add_stack(&mut self, caller: Option<usize>, frame: usize) -> usize {
        self.stack_keys.push(hash((caller.map(|it| self.stack_keys[it]), self.frame_keys[frame])));
        self.stacks.push((caller, frame));
        self.stacks.len() - 1
    }

    /// How many stacks there are.
    pub fn len(&self) -> usize {
        self.stacks.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.stacks.is_empty()
    }

    /// The same for stacks of equal frames, in any profile. Several places may hold such stacks,
    /// as when a compiler has unrolled a loop.
    pub fn key(&self, stack: usize) -> u64 {
        self.stack_keys[stack]
    }

    /// The stack at a place.
    pub fn stack(&self, stack: usize) -> Stack {
        let calls = iter::successors(Some(stack), |&it| self.stacks[it].0);
        let inlined =
            |call: usize| iter::successors(Some(self.stacks[call].1), |&it| self.frames[it].1);
        let frames = calls.flat_map(inlined).take(MAX_DEPTH).map(|it| self.frames[it].0.clone());
        let mut frames: Vec<_> = frames.collect();
        frames.reverse();
        Stack { frames }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Where in the program something was done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stack {
    /// Outermost first; none if it is not known.
    pub frames: Vec<Arc<Frame>>,
}

impl Stack {
    /// The innermost frame in the user's own code that has a line, or else one that has none.
    pub fn own(&self) -> Option<&Frame> {
        let own = || self.frames.iter().rev().filter(|frame| frame.origin == Origin::User);
        own().find(|frame| frame.line.is_some()).or_else(|| own().next()).map(Arc::as_ref)
    }

    /// The frame that best tells where it is: the user's, or in a program that is all installed
    /// packages the innermost line of Python.
    pub fn telling(&self) -> Option<&Frame> {
        let is_python = |it: &&Arc<Frame>| it.origin == Origin::Library && it.first_line.is_some();
        let python = || self.frames.iter().rev().find(is_python).map(Arc::as_ref);
        self.own().filter(|frame| frame.line.is_some()).or_else(python).or_else(|| self.own())
    }

    /// Where a backward pass begins among the frames, if it is in one.
    pub fn backward(&self) -> Option<usize> {
        self.frames.iter().position(|frame| frame.origin == Origin::Backward)
    }

    /// The autograd node that it is in, such as `MmBackward0`.
    pub fn autograd_node(&self) -> Option<&str> {
        self.frames.iter().rev().find_map(|frame| frame.autograd_node())
    }
}
