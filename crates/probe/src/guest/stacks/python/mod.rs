//! Python's frames, read from the calling thread's own state.
//!
//! Only a thread itself changes its chain of frames, and each frame keeps its code alive. So no GIL
//! is needed, and it does not matter whether the thread holds it.

mod foreign;
mod layout;
mod lifetimes;
mod lines;
mod objects;

use std::ffi::{CStr, c_char, c_int};
use std::iter;
use std::sync::{LazyLock, OnceLock};

use gputally_spool::Notice;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::loader::{Libraries, Symbols};
use super::native::NativeFrame;
use super::tree::{self, CodeId};
use super::{mix, peek};
pub use foreign::{ForeignPlaces, Glance};
use layout::Layout;
use objects::OwnFrame;

const MAX_DEPTH: usize = 4096;

/// Resolved instructions that are kept.
const MAX_PLACES: usize = 1 << 17;

static INTERPRETER: OnceLock<Option<Interpreter>> = OnceLock::new();

pub struct Interpreter {
    layout: Layout,
    this_thread: unsafe extern "C" fn() -> usize,
    is_finalizing: unsafe extern "C" fn() -> c_int,
    code_type: usize,
    /// The native function that runs frames.
    evaluator: usize,
}

pub struct PythonFrame {
    /// `None` if the tree is full.
    pub code: Option<CodeId>,
    /// An address in the native frame that runs it, or 0.
    pub anchor: usize,
}

/// The program's interpreter, once [`look_in`] has found one that can be read.
#[inline(always)]
pub fn interpreter() -> Option<&'static Interpreter> {
    INTERPRETER.get()?.as_ref()
}

pub fn look_in(libraries: &Libraries) {
    if INTERPRETER.get().is_some() {
        return;
    }
    let shared = libraries.named("libpython3").filter_map(|library| library.pin());
    let mut candidates = shared.chain([Symbols::GLOBAL]);
    let Some(symbols) = candidates.find(|it| it.address(c"Py_GetVersion").is_some()) else {
        return;
    };
    let found = Interpreter::of(symbols).map_err(|notice| tree::lock().notice(notice)).ok();
    INTERPRETER.get_or_init(|| {
        // SAFETY: `tp_dealloc`, by the layout of this version.
        found.inspect(|it| unsafe { lifetimes::watch(it.code_type + it.layout.extra_header + 48) })
    });
}

impl Interpreter {
    fn of(symbols: Symbols) -> Result<Self, Notice> {
        // SAFETY: its type in every version. It needs no GIL, and gives a static string.
        let version = unsafe {
            let version =
                symbols.function::<unsafe extern "C" fn() -> *const c_char>(c"Py_GetVersion");
            version.map(|version| CStr::from_ptr(version()).to_string_lossy()).unwrap_or_default()
        };
        let version = version.split(' ').next().unwrap_or_default();
        Self::of_version(symbols, version).ok_or_else(|| {
            Notice::new(
                format!("stacks have no Python lines: this build of Python {version} is not known"),
                "use a release of CPython from 3.9 to 3.14",
            )
        })
    }

    fn of_version(symbols: Symbols, version: &str) -> Option<Self> {
        let has = |name| symbols.address(name).is_some();
        let (minor, patch) = version.strip_prefix("3.")?.split_once('.')?;
        // Layouts move until the release candidates, and tracing references moves every object's.
        if patch.contains(['a', 'b']) || has(c"PyModule_Create2TraceRefs") {
            return None;
        }
        let layout = Layout::of(minor.parse().ok()?, has(c"_Py_DecRefShared"))?;
        let finalizing = if layout.minor >= 13 { c"Py_IsFinalizing" } else { c"_Py_IsFinalizing" };
        // SAFETY: their types in these versions.
        let (this_thread, is_finalizing) = unsafe {
            (symbols.function(c"PyGILState_GetThisThreadState")?, symbols.function(finalizing)?)
        };
        let code_type = symbols.address(c"PyCode_Type")?;
        let evaluator = symbols.address(c"_PyEval_EvalFrameDefault").unwrap_or(0);
        Some(Self { layout, this_thread, is_finalizing, code_type, evaluator })
    }

    /// This thread's state. While Python ends, it frees that of its daemon threads.
    #[inline(always)]
    pub fn thread(&self) -> Option<usize> {
        // SAFETY: neither needs the GIL, nor an initialised interpreter.
        unsafe { ((self.is_finalizing)() == 0).then(|| (self.this_thread)()) }.filter(|&it| it != 0)
    }

    /// This thread's frames, innermost first.
    #[inline(always)]
    fn chain(&self, thread: usize) -> impl Iterator<Item = usize> {
        let Layout { minor, thread_frame, frame, .. } = self.layout;
        // SAFETY: this thread's own state.
        let mut next = unsafe {
            let first: usize = peek(thread + thread_frame);
            match minor {
                11 => peek(first + 8),
                12 => peek(first),
                _ => first,
            }
        };
        iter::from_fn(move || {
            let this = Some(next).filter(|&this| this != 0)?;
            // SAFETY: a frame of this thread's chain.
            next = unsafe { peek(this + frame.caller) };
            Some(this)
        })
    }

    /// A frame's code object, and its instruction as an index or a pointer.
    #[inline(always)]
    fn position(&self, frame: usize) -> (usize, usize) {
        let layout = self.layout.frame;
        // SAFETY: a frame of this thread's chain.
        unsafe { self.untagged(peek(frame + layout.code), peek(frame + layout.instruction)) }
    }

    /// 3.14 tags the low bits of a reference, and up to 3.10 an index has 32 bits.
    #[inline(always)]
    fn untagged(&self, code: usize, instruction: usize) -> (usize, usize) {
        (code & !3, if self.layout.minor <= 10 { instruction & 0xffff_ffff } else { instruction })
    }

    /// A hash of where each of this thread's frames is.
    #[inline(always)]
    pub fn fingerprint(&self, seed: u64) -> u64 {
        let Some(thread) = self.thread() else { return seed };
        let (mut hash, mut generations) = (seed, 0_u64);
        for frame in self.chain(thread).take(MAX_DEPTH) {
            let (code, instruction) = self.position(frame);
            // From 3.11 an instruction's address tells its code too.
            if self.layout.minor <= 10 {
                hash = mix(hash, code as u64);
            }
            hash = mix(hash, instruction as u64);
            generations += u64::from(lifetimes::generation(code));
        }
        mix(hash, generations)
    }

    /// This thread's frames, innermost first. `native` is its native stack, or empty.
    pub fn frames(&self, native: &[NativeFrame]) -> Vec<PythonFrame> {
        type Places = FxHashMap<(usize, usize, u32), Option<Option<CodeId>>>;
        static PLACES: LazyLock<Mutex<Places>> = LazyLock::new(Mutex::default);

        let Some(thread) = self.thread() else { return Vec::new() };
        let chain: Vec<usize> = self.chain(thread).take(MAX_DEPTH).collect();
        if chain.len() == MAX_DEPTH {
            let cause = format!("a stack was cut to its innermost {MAX_DEPTH} Python frames");
            tree::lock().notice(Notice::without_fix(cause));
        }
        let mut places = PLACES.lock();
        if places.len() >= MAX_PLACES {
            places.clear();
        }
        let frames = chain.iter().zip(self.anchors(thread, &chain, native));
        let frames = frames.filter(|&(&frame, _)| !self.is_entry_shim(frame));
        let resolve = |(&frame, anchor)| {
            let (code, instruction) = self.position(frame);
            let key = (code, instruction, lifetimes::generation(code));
            let code = (*places.entry(key).or_insert_with(|| self.place(frame)))?;
            Some(PythonFrame { code, anchor })
        };
        frames.filter_map(resolve).collect()
    }

    fn place(&self, frame: usize) -> Option<Option<CodeId>> {
        let (code, instruction) = self.position(frame);
        // SAFETY: the frame is on this thread's chain, and its object's type is checked.
        let place = unsafe {
            let type_at = code + self.layout.extra_header + 8;
            let is_code = code != 0 && peek::<usize>(type_at) == self.code_type;
            let heap = &mut OwnFrame::new();
            is_code.then(|| objects::place(heap, &self.layout, frame, code, instruction))??
        };
        Some(tree::lock().code(place))
    }

    /// From 3.12, each entry into the interpreter puts a frame with no code on the native stack.
    fn is_entry_shim(&self, frame: usize) -> bool {
        // SAFETY: a frame of this thread's chain.
        self.layout.minor >= 12 && unsafe { peek::<u8>(frame + self.layout.frame.entry) } >= 3
    }

    /// For each frame, an address in the native frame that runs it.
    fn anchors(&self, thread: usize, chain: &[usize], native: &[NativeFrame]) -> Vec<usize> {
        // SAFETY: this thread's own state, frames and C frames.
        let read = |address: usize| Some(unsafe { peek::<usize>(address) }).filter(|&it| it != 0);
        let c_frames =
            |first, caller| iter::successors(read(thread + first), move |it| read(it + caller));
        let mut entries: Box<dyn Iterator<Item = usize>> = match self.layout.minor {
            9 => {
                let evaluators = native.iter().filter(|frame| frame.function == self.evaluator);
                Box::new(evaluators.map(|frame| frame.extent.start))
            }
            10 => Box::new(c_frames(48, 8)),
            11 => Box::new(c_frames(56, 16)),
            _ => Box::new(chain.iter().copied().filter(|&frame| self.is_entry_shim(frame))),
        };
        let mut entry = entries.next();
        let anchor = |&frame: &usize| {
            let anchor = entry.unwrap_or(0);
            let is_last_of_entry = match self.layout.minor {
                9 | 10 => true,
                // SAFETY: a frame of this thread's chain.
                11 => unsafe { peek::<u8>(frame + self.layout.frame.entry) != 0 },
                _ => self.is_entry_shim(frame),
            };
            if is_last_of_entry {
                entry = entries.next();
            }
            anchor
        };
        chain.iter().map(anchor).collect()
    }
}
