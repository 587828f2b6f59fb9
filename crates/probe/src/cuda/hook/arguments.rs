//! Reads what a call asks for, and what it did, from its arguments.

use gputally_nvidia::Context;
use gputally_nvidia::cuda::{
    Address, Copy2d, Copy3d, Function, Graph, GraphExec, KernelLaunch, LaunchConfig, Node,
    NodeChange, Stream, Transfer,
};

use super::Words;
use super::table::{Flags, Order, Role};

/// What must be known before a call is made.
pub enum Request {
    Issue(Issue, Stream),
    Unfamiliar(&'static str),
    /// With its flags.
    Instantiate(Graph, u64),
    BeginCapture,
    EndCapture(Stream),
    Unload,
    Free(Address),
    DestroyStream(Stream),
    DestroyGraph(Graph),
    DestroyExec(GraphExec),
    /// This context ends, or perhaps a primary one.
    EndContext(Option<Context>),
    Mark(bool),
    OwnProfiler,
    /// It asks whether work is done, which programs do in tight loops.
    Query,
    Other,
}

/// Work for the GPU.
#[derive(Clone, Copy)]
pub enum Issue {
    Kernel(KernelLaunch),
    Transfer { transfer: Transfer, is_blocking: bool },
    Graph(GraphExec),
}

/// What a call that succeeded has done.
pub enum Outcome {
    Instantiated(GraphExec, Graph, u64),
    Updated(GraphExec, Graph),
    /// `None` if the change cannot be repeated on a copy.
    ChangedNode(GraphExec, Node, Option<NodeChange>),
    EnabledNode(GraphExec, Node, bool),
    AddedNode(Graph, Node),
    CreatedStream,
    Waited,
    Loaded,
    Allocated(Address, u64),
    Freed,
    /// The program's own profiler has begun or ceased to trace kernels.
    OwnTracing(bool),
    Other,
}

impl Role {
    /// The kernel that a call launches, if it is one that does.
    ///
    /// # Safety
    /// `words` begin with valid arguments of a function with this role.
    #[inline(always)]
    pub(super) unsafe fn launch(
        self,
        words: &Words,
        is_per_thread: bool,
    ) -> Option<(KernelLaunch, Stream)> {
        let sizes = |first: usize| std::array::from_fn(|axis| words[first + axis] as u32);
        let (function, grid, block, dynamic_shared_bytes, stream, carveout) = match self {
            Self::Launch => (words[0], sizes(1), sizes(4), words[7] as u32, words[8], None),
            Self::LaunchEx => {
                // SAFETY: by the contract.
                let it: LaunchConfig = unsafe { read(words[0]) }?;
                // SAFETY: by the contract.
                let carveout = unsafe { it.carveout() };
                (words[1], it.grid, it.block, it.dynamic_shared_bytes, it.stream.0, carveout)
            }
            _ => return None,
        };
        let launch = KernelLaunch {
            function: Function(function),
            grid,
            block,
            dynamic_shared_bytes,
            carveout,
        };
        Some((launch, stream_of(stream, is_per_thread)))
    }

    /// # Safety
    /// `words` begin with valid arguments of a function with this role.
    pub(super) unsafe fn request(self, words: &Words, is_per_thread: bool) -> Request {
        let stream = |handle| stream_of(handle, is_per_thread);
        let transfer = |transfer: Transfer, order: Order, stream_at: usize| {
            let is_blocking = order == Order::Blocking;
            let stream = stream(if is_blocking { 0 } else { words[stream_at] });
            let issue = Issue::Transfer { transfer, is_blocking };
            if transfer.bytes > 0 { Request::Issue(issue, stream) } else { Request::Other }
        };
        let (size, address) = (|at: usize| words[at] as u64, |at: usize| Address(words[at]));
        let request = match self {
            Self::Launch | Self::LaunchEx => {
                // SAFETY: by the contract.
                let launch = unsafe { self.launch(words, is_per_thread) };
                launch.map(|(launch, stream)| Request::Issue(Issue::Kernel(launch), stream))
            }
            Self::Copy { to, from, bytes, order } => {
                let copy = Transfer::copy(from.map(address), to.map(address), &[size(bytes)]);
                Some(transfer(copy, order, bytes + 1))
            }
            Self::Copy2d(order) => {
                // SAFETY: by the contract.
                unsafe { read::<Copy2d>(words[0]) }.map(|it| transfer(it.into(), order, 1))
            }
            Self::Copy3d(order) => {
                // SAFETY: by the contract.
                unsafe { read::<Copy3d>(words[0]) }.map(|it| transfer(it.into(), order, 1))
            }
            Self::Fill(element, order) => {
                Some(transfer(Transfer::fill(address(0), &[element, size(2)]), order, 3))
            }
            Self::Fill2d(element, order) => {
                Some(transfer(Transfer::fill(address(0), &[element, size(3), size(4)]), order, 5))
            }
            Self::GraphLaunch => {
                Some(Request::Issue(Issue::Graph(GraphExec(words[0])), stream(words[1])))
            }
            Self::Unfamiliar(what) => Some(Request::Unfamiliar(what)),
            Self::Instantiate(flags) => {
                // SAFETY: by the contract.
                Some(Request::Instantiate(Graph(words[1]), unsafe { flags.given_in(words) }))
            }
            Self::BeginCapture => Some(Request::BeginCapture),
            Self::EndCapture => Some(Request::EndCapture(stream(words[0]))),
            Self::Unload => Some(Request::Unload),
            Self::Free => Some(Request::Free(address(0))),
            Self::DestroyStream => Some(Request::DestroyStream(Stream(words[0]))),
            Self::DestroyGraph => Some(Request::DestroyGraph(Graph(words[0]))),
            Self::DestroyExec => Some(Request::DestroyExec(GraphExec(words[0]))),
            Self::DestroyContext => Some(Request::EndContext(Some(Context(words[0])))),
            Self::ReleasePrimary => Some(Request::EndContext(None)),
            Self::Mark(is_marked) => Some(Request::Mark(is_marked)),
            Self::ProfilerStart => Some(Request::OwnProfiler),
            Self::Query => Some(Request::Query),
            _ => None,
        };
        request.unwrap_or(Request::Other)
    }

    /// # Safety
    /// `words` begin with the arguments of a function with this role, whose call has just succeeded.
    pub(super) unsafe fn outcome(self, words: &Words) -> Outcome {
        const KERNEL_KINDS: [u32; 2] = [3, 10];
        // SAFETY: by the contract; it is used only on the addresses of words.
        let behind = |at: usize| unsafe { read::<usize>(words[at]) }.unwrap_or(0);
        let (exec, node) = (GraphExec(words[0]), Node(words[1]));
        match self {
            Self::Instantiate(flags) => {
                // SAFETY: by the contract.
                let flags = unsafe { flags.given_in(words) };
                Outcome::Instantiated(GraphExec(behind(0)), Graph(words[1]), flags)
            }
            Self::Update => Outcome::Updated(exec, Graph(words[1])),
            Self::ChangeNode(twin) => {
                // SAFETY: a twin takes the node and the same argument, and is called within the hook.
                Outcome::ChangedNode(
                    exec,
                    node,
                    twin.map(|it| unsafe { NodeChange::new(it, words[2]) }),
                )
            }
            Self::EnableNode => Outcome::EnabledNode(exec, node, words[2] as u32 != 0),
            Self::AddNode => Outcome::AddedNode(Graph(words[1]), Node(behind(0))),
            Self::CreateStream => Outcome::CreatedStream,
            Self::Wait => Outcome::Waited,
            Self::Load => Outcome::Loaded,
            Self::Allocate => Outcome::Allocated(Address(behind(0)), words[1] as u64),
            Self::AllocatePitched => {
                Outcome::Allocated(Address(behind(0)), behind(1).saturating_mul(words[3]) as u64)
            }
            Self::Free => Outcome::Freed,
            Self::ProfilerKind(is_on) if KERNEL_KINDS.contains(&(words[0] as u32)) => {
                Outcome::OwnTracing(is_on)
            }
            _ => Outcome::Other,
        }
    }
}

impl Flags {
    /// # Safety
    /// `words` begin with valid arguments of a function that instantiates, and takes its flags so.
    unsafe fn given_in(self, words: &Words) -> u64 {
        match self {
            Self::None => 0,
            Self::Given => words[2] as u64,
            // SAFETY: by the contract; the flags come first in their struct.
            Self::InParams => unsafe { read(words[2]) }.unwrap_or(0),
        }
    }
}

fn stream_of(handle: usize, is_per_thread: bool) -> Stream {
    if handle == 0 && is_per_thread { Stream::PER_THREAD } else { Stream(handle) }
}

/// # Safety
/// `address` is 0, or that of a `T`.
unsafe fn read<T: Copy>(address: usize) -> Option<T> {
    // SAFETY: by the contract.
    unsafe { (address as *const T).as_ref() }.copied()
}
