//! Joins PyTorch's backward pass, which runs on a thread with no Python frames, to Python's lines.
//!
//! Two of PyTorch's functions are wrapped. One numbers each new node, which tells the forward line
//! of that number. The other is called as each `backward()` begins, on the thread that then waits.

use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;
use std::panic::catch_unwind;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};

use gputally_spool::StackId;
use parking_lot::Mutex;

use super::loader::{Libraries, Symbols};
use super::tree::MAX_FRAMES;
use super::{mix, peek, python, python_here, unless_forked};

/// `at::sequence_number::get_and_increment()`
const NEXT_NUMBER: &CStr = c"_ZN2at15sequence_number17get_and_incrementEv";
/// `torch::autograd::Engine::initialize_device_threads_pool()`
const BEGIN_BACKWARD: &CStr = c"_ZN5torch8autograd6Engine30initialize_device_threads_poolEv";

/// `Engine::execute_with_graph_task`, whose name tells how this version holds its nodes.
const BY_SHARED_PTR: &CStr = c"_ZN5torch8autograd6Engine23execute_with_graph_taskERKSt10shared_ptrINS0_9GraphTaskEES2_INS0_4NodeEEONS0_11InputBufferE";
const BY_INTRUSIVE_PTR: &CStr = c"_ZN5torch8autograd6Engine23execute_with_graph_taskERKSt10shared_ptrINS0_9GraphTaskEEN3c1013intrusive_ptrINS0_4NodeENS7_6detail34intrusive_target_default_null_typeIS9_EEEEONS0_11InputBufferE";

/// The latest nodes, whose forward lines are kept.
const NODES: usize = 1 << 17;

/// After so many nodes with no launch, nothing is being recorded, and the wrapper rests.
const RESTS_AFTER: u32 = 1 << 14;

/// Stands for no stack, in the bits that hold one.
const NO_STACK: u32 = MAX_FRAMES;

/// Threads that call `backward()`, past which none is said to wait.
const MAX_CALLERS: usize = 1024;

static TORCH: OnceLock<Torch> = OnceLock::new();

/// Each is a node's [`tag`], and its forward stack in the low bits.
static FORWARD: [AtomicU64; NODES] = [const { AtomicU64::new(0) }; NODES];
static WAITING: AtomicU32 = AtomicU32::new(NO_STACK);
static NODES_SINCE_LAUNCH: AtomicU32 = AtomicU32::new(0);

/// Python's stacks that a launch in a backward pass comes of.
#[derive(Clone, Copy)]
pub struct Link {
    /// That of the `backward()` call.
    pub waiting: Option<StackId>,
    /// That of the operation whose gradient it is.
    pub forward: Option<StackId>,
}

impl Link {
    /// Never 0.
    pub fn bits(self) -> u64 {
        1 << 63 | u64::from(packed(self.waiting)) << 32 | u64::from(packed(self.forward))
    }
}

fn packed(stack: Option<StackId>) -> u32 {
    stack.map_or(NO_STACK, |stack| stack.0)
}

fn unpacked(bits: u32) -> Option<StackId> {
    (bits != NO_STACK).then_some(StackId(bits))
}

struct Torch {
    next_number: unsafe extern "C" fn() -> u64,
    begin_backward: unsafe extern "C-unwind" fn(usize),
    thread_id: unsafe extern "C" fn() -> u64,
    /// -1 outside a backward pass.
    graph_task_id: unsafe extern "C" fn() -> c_int,
    current_node: unsafe extern "C" fn() -> NodePointer,
    holder: Option<Holder>,
}

/// C++ returns a smart pointer through memory, as C does a struct this large.
#[repr(C)]
struct NodePointer {
    node: usize,
    control_block: MaybeUninit<usize>,
    _unused: MaybeUninit<usize>,
}

#[derive(Clone, Copy)]
enum Holder {
    SharedPtr,
    IntrusivePtr,
}

/// `None` unless this thread is in a backward pass.
#[inline(always)]
pub fn link() -> Option<Link> {
    let torch = TORCH.get()?;
    if NODES_SINCE_LAUNCH.load(Relaxed) != 0 {
        NODES_SINCE_LAUNCH.store(0, Relaxed);
    }
    torch.is_in_backward().then(|| {
        let forward = torch.running_node().and_then(|(thread, number)| {
            let entry = entry(thread, number).load(Relaxed);
            let stack = entry as u32 & NO_STACK;
            unpacked(stack).filter(|_| entry == tag(thread, number) | u64::from(stack))
        });
        Link { waiting: unpacked(WAITING.load(Relaxed)), forward }
    })
}

/// Each thread numbers its own nodes.
fn entry(thread: u64, number: u64) -> &'static AtomicU64 {
    &FORWARD[mix(0, thread).wrapping_add(number) as usize % NODES]
}

fn tag(thread: u64, number: u64) -> u64 {
    mix(mix(0, thread), number) & !u64::from(NO_STACK)
}

pub fn look_in(libraries: &Libraries) {
    static WRAPPED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    if python::interpreter().is_none() {
        return;
    }
    let found = libraries.named("libtorch_cpu").find_map(|library| Torch::of(library.pin()?));
    let Some(torch) = found else { return };
    TORCH.get_or_init(|| torch);
    let wrappers = [
        (NEXT_NUMBER, next_number as extern "C" fn() -> u64 as usize),
        (BEGIN_BACKWARD, begin_backward as extern "C-unwind" fn(usize) as usize),
    ];
    for library in libraries.named("libtorch_").filter(|library| library.pin().is_some()) {
        let mut wrapped = WRAPPED.lock();
        if !wrapped.contains(&library.bias) {
            wrapped.push(library.bias);
            // SAFETY: it is pinned, and each wrapper has the type of the function that it calls.
            unsafe { library.redirect(&wrappers) };
        }
    }
}

extern "C" fn next_number() -> u64 {
    let torch = TORCH.wait();
    // SAFETY: both only touch this thread's own counters.
    let (number, thread) = unsafe { ((torch.next_number)(), (torch.thread_id)()) };
    let nodes = NODES_SINCE_LAUNCH.load(Relaxed);
    if nodes < RESTS_AFTER {
        NODES_SINCE_LAUNCH.store(nodes + 1, Relaxed);
        let stack = packed(catch_unwind(python_here).ok().flatten());
        entry(thread, number).store(tag(thread, number) | u64::from(stack), Relaxed);
    }
    number
}

extern "C-unwind" fn begin_backward(engine: usize) {
    let torch = TORCH.wait();
    if !torch.is_in_backward() {
        // SAFETY: it only touches this thread's own counter.
        let thread = unsafe { (torch.thread_id)() };
        let agreed = catch_unwind(|| {
            let stack = python_here();
            unless_forked(|| agreed_caller(thread, stack))
        });
        WAITING.store(packed(agreed.ok().flatten()), Relaxed);
    }
    // SAFETY: it is the call that PyTorch meant to make.
    unsafe { (torch.begin_backward)(engine) }
}

/// Autograd's thread cannot tell which caller it works for, so they must all be at the same line.
fn agreed_caller(thread: u64, stack: Option<StackId>) -> Option<StackId> {
    static LATEST: Mutex<Vec<(u64, Option<StackId>)>> = Mutex::new(Vec::new());
    let mut latest = LATEST.lock();
    if latest.len() >= MAX_CALLERS {
        return None;
    }
    latest.retain(|caller| caller.0 != thread);
    latest.push((thread, stack));
    stack.filter(|_| latest.iter().all(|caller| caller.1 == stack))
}

impl Torch {
    fn of(symbols: Symbols) -> Option<Self> {
        let holders =
            [(BY_SHARED_PTR, Holder::SharedPtr), (BY_INTRUSIVE_PTR, Holder::IntrusivePtr)];
        let holder = holders.into_iter().find(|it| symbols.address(it.0).is_some()).map(|it| it.1);
        // SAFETY: the names give the parameters, and PyTorch's headers the results.
        unsafe {
            Some(Self {
                next_number: symbols.function(NEXT_NUMBER)?,
                begin_backward: symbols.function(BEGIN_BACKWARD)?,
                thread_id: symbols.function(c"_ZN2at14RecordFunction15currentThreadIdEv")?,
                graph_task_id: symbols
                    .function(c"_ZN5torch8autograd25get_current_graph_task_idEv")?,
                current_node: symbols.function(c"_ZN5torch8autograd16get_current_nodeEv")?,
                holder,
            })
        }
    }

    #[inline(always)]
    fn is_in_backward(&self) -> bool {
        // SAFETY: it only reads a value of this thread's.
        unsafe { (self.graph_task_id)() != -1 }
    }

    /// The thread that made the node that this thread runs, and its number there. If a later version
    /// moves these fields, they match no node that was seen.
    fn running_node(&self) -> Option<(u64, u64)> {
        let holder = self.holder?;
        // SAFETY: the engine holds the node while it runs, so our reference is never the last.
        unsafe {
            let pointer = (self.current_node)();
            let node = Some(pointer.node).filter(|&node| node != 0)?;
            let (counted, number_at) = match holder {
                Holder::SharedPtr => (pointer.control_block.assume_init(), node + 24),
                Holder::IntrusivePtr => (node, node + 16),
            };
            let count = std::ptr::with_exposed_provenance_mut(counted + 8);
            match holder {
                Holder::SharedPtr => _ = AtomicI32::from_ptr(count).fetch_sub(1, Relaxed),
                Holder::IntrusivePtr => _ = AtomicU64::from_ptr(count.cast()).fetch_sub(1, Relaxed),
            }
            Some((peek(number_at + 24), peek(number_at)))
        }
    }
}
