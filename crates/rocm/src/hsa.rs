//! The calls into ROCr that gputally makes for itself.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use crate::library::Loaded;
use crate::table::Slot::{Amd, Core};
use crate::{Error, Result};

/// `hsa_status_t`.
pub type Status = u32;
/// `HSA_STATUS_SUCCESS`.
pub const SUCCESS: Status = 0;

const TIMESTAMP: u32 = 2;
const TIMESTAMP_FREQUENCY: u32 = 3;
const BUILD_VERSION: u32 = 0x200;
/// Such a signal raises no interrupt.
const GPU_ONLY_SIGNAL: u64 = 1;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub(crate) u64);

        impl $name {
            /// The null handle.
            pub const NONE: Self = Self(0);
        }
    )*};
}

handles! {
    /// A CPU or a GPU.
    Agent,
    /// A counter that work decrements when it is done, and in which its times are left.
    Signal,
    /// An agent's memory of one kind.
    Pool,
    /// A ring of packets.
    Queue,
}

/// When work began and ended, by [`Hsa::now`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
#[expect(missing_docs, reason = "the type says it")]
pub struct Ticks {
    pub start: u64,
    pub end: u64,
}

type Visitor<T> = unsafe extern "C" fn(T, *mut Vec<T>) -> Status;
pub(crate) type SymbolVisitor = unsafe extern "C" fn(u64, u64, *mut Vec<u64>) -> Status;

functions! {
    /// The runtime.
    pub struct Hsa {
        hsa_init @ Core(0); () -> Status,
        hsa_system_get_info @ Core(2); (u32, *mut c_void) -> Status,
        hsa_iterate_agents @ Core(5); (Visitor<Agent>, *mut Vec<Agent>) -> Status,
        hsa_agent_get_info @ Core(6); (Agent, u32, *mut c_void) -> Status,
        hsa_queue_destroy @ Core(9); (Queue) -> Status,
        hsa_signal_destroy @ Core(38); (Signal) -> Status,
        hsa_signal_load_scacquire @ Core(40); (Signal) -> i64,
        hsa_executable_symbol_get_info @ Core(93); (u64, u32, *mut c_void) -> Status,
        hsa_executable_iterate_symbols @ Core(94); (u64, SymbolVisitor, *mut Vec<u64>) -> Status,
        hsa_system_get_major_extension_table @ Core(98); (u16, u16, usize, *mut c_void) -> Status,
        hsa_signal_silent_store_relaxed @ Core(102); (Signal, i64),
        hsa_amd_profiling_set_profiler_enabled @ Amd(2); (Queue, i32) -> Status,
        hsa_amd_profiling_async_copy_enable @ Amd(3); (bool) -> Status,
        hsa_amd_profiling_get_dispatch_time @ Amd(4); (Agent, Signal, *mut Ticks) -> Status,
        hsa_amd_profiling_get_async_copy_time @ Amd(5); (Signal, *mut Ticks) -> Status,
        hsa_amd_memory_pool_get_info @ Amd(11); (Pool, u32, *mut u32) -> Status,
        hsa_amd_agent_iterate_memory_pools @ Amd(12); (Agent, Visitor<Pool>, *mut Vec<Pool>) -> Status,
        hsa_amd_memory_pool_allocate @ Amd(13); (Pool, usize, u32, *mut *mut u8) -> Status,
        hsa_amd_agents_allow_access @ Amd(19); (u32, *const Agent, *const u32, *mut u8) -> Status,
        hsa_amd_signal_create @ Amd(33); (i64, u32, *const Agent, u64, *mut Signal) -> Status,
    }
}

unsafe extern "C" fn gather<T>(item: T, all: *mut Vec<T>) -> Status {
    // SAFETY: it is the list that was given with this function.
    unsafe { (*all).push(item) };
    SUCCESS
}

impl Hsa {
    /// Loads the runtime and starts it for good, in a process that is not being profiled.
    pub fn start() -> Result<Self> {
        let library = Loaded::open(&["libhsa-runtime64.so.1"]).ok_or_else(|| {
            Error::new(
                "ROCm's libhsa-runtime64.so.1 was not found",
                "install ROCm, or set ROCM_PATH",
            )
        })?;
        // SAFETY: it is the runtime's library, and starting it takes no argument.
        let (hsa, status) = unsafe {
            let hsa = Self::resolve(|name, _| library.find(name))?;
            (hsa, (hsa.hsa_init)())
        };
        let unexplained = || format!("ROCm's runtime does not start (status {status:#x})").into();
        match status {
            SUCCESS => Ok(hsa),
            _ => Err(crate::driver_fault().unwrap_or_else(unexplained)),
        }
    }

    /// Its name and version.
    pub fn name(&self) -> String {
        let mut text: *const c_char = ptr::null();
        // SAFETY: the answer is a static C string.
        let version = unsafe {
            (self.hsa_system_get_info)(BUILD_VERSION, (&raw mut text).cast());
            if text.is_null() { c"" } else { CStr::from_ptr(text) }
        };
        format!("ROCr {}", version.to_string_lossy().trim_matches('"')).trim_end().into()
    }

    /// Its clock, in ticks.
    pub fn now(&self) -> u64 {
        self.system_number(TIMESTAMP)
    }

    /// The ticks in a second.
    pub fn frequency(&self) -> u64 {
        self.system_number(TIMESTAMP_FREQUENCY)
    }

    fn system_number(&self, question: u32) -> u64 {
        let mut number = 0_u64;
        // SAFETY: both questions have answers of 64 bits.
        unsafe { (self.hsa_system_get_info)(question, (&raw mut number).cast()) };
        number
    }

    pub(crate) fn agents(&self) -> Vec<Agent> {
        let mut agents = Vec::new();
        // SAFETY: `gather` takes such a list.
        unsafe { (self.hsa_iterate_agents)(gather, &mut agents) };
        agents
    }

    /// An answer of up to 64 bytes, which are zeroes if there is none.
    pub(crate) fn agent_info(&self, agent: Agent, question: u32) -> [u8; 64] {
        let mut answer = [0_u64; 8];
        // SAFETY: no question that is asked here has a longer answer.
        unsafe { (self.hsa_agent_get_info)(agent, question, answer.as_mut_ptr().cast()) };
        std::array::from_fn(|at| answer[at / 8].to_ne_bytes()[at % 8])
    }

    /// An agent's pools of global memory, each with its `hsa_amd_memory_pool_global_flag_t`.
    pub(crate) fn pools(&self, agent: Agent) -> Vec<(Pool, u32)> {
        const SEGMENT: u32 = 0;
        const FLAGS: u32 = 1;
        let mut pools = Vec::new();
        // SAFETY: `gather` takes such a list.
        unsafe { (self.hsa_amd_agent_iterate_memory_pools)(agent, gather, &mut pools) };
        let ask = |pool, question| {
            let mut answer = 0;
            // SAFETY: both questions have answers of 32 bits.
            unsafe { (self.hsa_amd_memory_pool_get_info)(pool, question, &mut answer) };
            answer
        };
        let global = pools.into_iter().filter(|&pool| ask(pool, SEGMENT) == 0);
        global.map(|pool| (pool, ask(pool, FLAGS))).collect()
    }

    /// A signal of value 1, for polling.
    pub fn new_signal(&self) -> Option<Signal> {
        let mut signal = Signal::NONE;
        // SAFETY: it names no consumers.
        let status = unsafe {
            (self.hsa_amd_signal_create)(1, 0, ptr::null(), GPU_ONLY_SIGNAL, &mut signal)
        };
        (status == SUCCESS).then_some(signal)
    }

    /// Destroys a signal that no work holds.
    pub fn destroy(&self, signal: Signal) {
        // SAFETY: the handle is alive.
        unsafe { (self.hsa_signal_destroy)(signal) };
    }

    /// A signal's value.
    pub fn value(&self, signal: Signal) -> i64 {
        // SAFETY: the handle is alive.
        unsafe { (self.hsa_signal_load_scacquire)(signal) }
    }

    /// Sets a signal that no work holds to 1.
    pub fn rearm(&self, signal: Signal) {
        // SAFETY: the handle is alive.
        unsafe { (self.hsa_signal_silent_store_relaxed)(signal, 1) }
    }

    /// Has a queue's packets leave their times in their signals.
    pub fn time_queue(&self, queue: Queue) {
        // SAFETY: the handle is alive.
        unsafe { (self.hsa_amd_profiling_set_profiler_enabled)(queue, 1) };
    }

    /// Has all copies do so.
    pub fn time_copies(&self) {
        // SAFETY: it takes no pointer.
        unsafe { (self.hsa_amd_profiling_async_copy_enable)(true) };
    }

    /// The times that a dispatch on this GPU, or else a copy, has left in a signal.
    pub fn times(&self, signal: Signal, dispatched_on: Option<Agent>) -> Option<Ticks> {
        let mut ticks = Ticks::default();
        // SAFETY: the handles are alive.
        let status = unsafe {
            match dispatched_on {
                Some(gpu) => (self.hsa_amd_profiling_get_dispatch_time)(gpu, signal, &mut ticks),
                None => (self.hsa_amd_profiling_get_async_copy_time)(signal, &mut ticks),
            }
        };
        (status == SUCCESS).then_some(ticks)
    }

    /// Destroys a queue that the program has not seen, or releases the cooperative one.
    pub fn discard(&self, queue: Queue) {
        // SAFETY: the handle is alive.
        unsafe { (self.hsa_queue_destroy)(queue) };
    }
}
