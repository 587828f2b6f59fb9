//! What a stack says of the host's time in it.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::Cause;
use crate::{Frame, Frames, Origin, Stack};

/// Parts of the paths of code that runs only while something is compiled.
const COMPILERS: [&str; 14] = [
    "torch/_dynamo/convert_frame.py",
    "torch/_inductor/compile_fx.py",
    "triton/compiler/compiler.py",
    "jax/_src/compiler.py",
    "jax/_src/interpreters/mlir.py",
    "jax/_src/interpreters/partial_eval.py",
    "cupy/cuda/compiler.py",
    "numba/core/compiler.py",
    "pyopencl/cache.py",
    "/libnvrtc",
    "/libnvJitLink",
    "/libnvidia-ptxjitcompiler",
    "/libhiprtc",
    "/libamd_comgr",
];

/// The same for waiting on other processes of a job.
const PEERS: [&str; 6] = [
    "torch/distributed/distributed_c10d.py",
    "/mpi4py/",
    "/libmpi",
    "/libnccl",
    "/librccl",
    "/libnvshmem",
];

const DATA_LOADERS: [&str; 6] = [
    "torch/utils/data/",
    "/torchdata/",
    "tensorflow/python/data/",
    "/grain/",
    "nvidia/dali/",
    "/webdataset/",
];

/// Whether it passes through a framework's loader of batches.
pub fn is_data_loader(stack: &Stack) -> bool {
    passes_through(stack, &DATA_LOADERS)
}

/// The line of Python, the user's or a library's, that runs or that has called native code.
pub fn innermost_python(stack: &Stack) -> Option<&Frame> {
    stack.frames.iter().rfind(|frame| frame.first_line.is_some()).map(|frame| &**frame)
}

fn passes_through(stack: &Stack, parts: &[&str]) -> bool {
    let paths = stack.frames.iter().flat_map(|frame| [&frame.file, &frame.module]).flatten();
    paths.into_iter().any(|path| parts.iter().any(|part| path.contains(part)))
}

/// What is known of one stack.
#[derive(Clone, Copy)]
pub(super) struct Facts {
    /// Of a thread that is sampled in it.
    pub cause: Cause,
    /// Whether it has a frame of the user's, or of Python.
    pub is_telling: bool,
    /// The same for stacks that take the same path through the user's code, to the same line of Python.
    pub path: u64,
}

/// Looks at each stack once.
pub(super) struct Stacks<'a> {
    frames: &'a Frames,
    known: Vec<Option<Facts>>,
}

impl<'a> Stacks<'a> {
    pub fn new(frames: &'a Frames) -> Self {
        Self { frames, known: vec![None; frames.len()] }
    }

    #[inline]
    pub fn facts(&mut self, stack: usize) -> Facts {
        *self.known[stack].get_or_insert_with(|| facts_of(&self.frames.stack(stack)))
    }
}

fn facts_of(stack: &Stack) -> Facts {
    let cause = match () {
        () if passes_through(stack, &COMPILERS) => Cause::Load,
        () if passes_through(stack, &PEERS) => Cause::Peer,
        () => Cause::Host,
    };
    let has_line = |frame: &Frame| frame.origin == Origin::User && frame.line.is_some();
    let mut path = FxHasher::default();
    let own = stack.frames.iter().filter(|it| has_line(it) || it.origin == Origin::Backward);
    own.for_each(|frame| (&frame.file, frame.line, &frame.function).hash(&mut path));
    // Samples of code without lines differ in their addresses, which tell people nothing.
    stack.telling().map(|it| (&it.file, it.line, &it.function, &it.module)).hash(&mut path);
    // One line of the user's may run a whole framework, but a compiler's lines tell nothing more.
    (is_data_loader(stack), innermost_python(stack).filter(|_| cause == Cause::Host))
        .hash(&mut path);
    Facts { cause, is_telling: stack.telling().is_some(), path: path.finish() }
}
