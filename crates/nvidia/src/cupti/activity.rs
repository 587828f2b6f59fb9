//! The trace of kernels and copies. CUPTI takes plain functions, so a process has one trace.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{Cupti, abi, c_text, call};
use crate::Result;
use crate::cuda::Route;

const COPY: u32 = 1;
const FILL: u32 = 2;
const SERIAL_KERNEL: u32 = 3;
const DEVICE: u32 = 8;
const KERNEL: u32 = 10;
const PEER_COPY: u32 = 22;

/// `CUPTI_API_VERSION` of 12.8, which brought batches of copies.
const COUNTS_COPIES_FROM: u32 = 26;

/// CUPTI keeps a buffer until it is full or all of its work is done, so a busy GPU with few
/// launches needs small buffers, and one with many needs large ones.
const BUFFER_BYTES: std::ops::RangeInclusive<usize> = 2 << 10..=128 << 10;
/// Past this backlog, buffers are dropped.
const MAX_BACKLOG_BYTES: usize = 32 << 20;
/// About what a kernel's record takes, for counting the dropped ones.
const RECORD_BYTES: usize = 216;

static NEXT_BUFFER_BYTES: AtomicUsize = AtomicUsize::new(*BUFFER_BYTES.start());
static DELIVERED: AtomicU64 = AtomicU64::new(0);
static DROPPED: AtomicU64 = AtomicU64::new(0);
static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog { buffers: Vec::new(), bytes: 0 });

struct Backlog {
    /// Each with the number of its bytes that hold records.
    buffers: Vec<(Box<[u64]>, usize)>,
    bytes: usize,
}

/// Something that ran on a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Activity<'a> {
    /// What it was.
    pub what: What<'a>,
    /// The GPU's ordinal.
    pub gpu: u32,
    /// The stream's id.
    pub stream: u32,
    /// The id of the call that launched it.
    pub correlation: u32,
    /// The id of its node, if it is a graph's.
    pub node: Option<u64>,
    /// Its start and end, if it was timed.
    pub span: Option<(u64, u64)>,
}

/// The sorts of [`Activity`].
#[derive(Clone, Copy, Debug)]
pub enum What<'a> {
    /// A kernel.
    Kernel(Kernel<'a>),
    /// Copies or a fill: which way, their bytes, and how many copies of a batch were done as one.
    Copy(Route, u64, u64),
}

/// A kernel's launch.
#[derive(Clone, Copy, Debug, Hash)]
#[expect(missing_docs, reason = "CUDA's own terms")]
pub struct Kernel<'a> {
    pub symbol: &'a CStr,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub registers: u32,
    pub static_shared_bytes: u32,
    pub dynamic_shared_bytes: u32,
    pub shared_pool_bytes: u32,
    pub local_bytes: u32,
}

/// This process's trace.
#[derive(Clone, Copy)]
pub struct Trace(&'static Cupti);

impl Trace {
    /// Takes CUPTI's buffers. With `in_order`, all threads share one, at a small cost.
    pub fn open(cupti: &'static Cupti, in_order: bool) -> Result<Self> {
        const ZEROED_BUFFERS: u32 = 5;
        const BUFFER_FOR_EACH_THREAD: u32 = 9;
        type Request = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
        type Complete = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);
        // SAFETY: as in cupti_activity.h; both attributes are bytes.
        unsafe {
            for (attribute, on) in [(ZEROED_BUFFERS, true), (BUFFER_FOR_EACH_THREAD, !in_order)] {
                call!(cupti, "cuptiActivitySetAttribute",
                    attribute => u32, &mut 1 => *mut usize, &mut u8::from(on) => *mut u8)?;
            }
            call!(cupti, "cuptiActivityRegisterCallbacks", request => Request, complete => Complete)?;
        }
        Ok(Self(cupti))
    }

    /// Turns tracing on or off for work launched from now on. It waits for nothing.
    pub fn set(self, on: bool) -> Result<()> {
        [KERNEL, COPY, FILL, PEER_COPY].into_iter().try_for_each(|kind| self.set_kind(kind, on))
    }

    /// Times kernels from outside, one at a time, in place of adding instructions to them.
    pub fn set_serial(self, serial: bool) -> Result<()> {
        let (off, on) = if serial { (KERNEL, SERIAL_KERNEL) } else { (SERIAL_KERNEL, KERNEL) };
        self.set_kind(off, false).and_then(|()| self.set_kind(on, true))
    }

    fn set_kind(self, kind: u32, on: bool) -> Result<()> {
        // SAFETY: as in cupti_activity.h.
        unsafe {
            match on {
                true => call!(self.0, "cuptiActivityEnable", kind => u32),
                false => call!(self.0, "cuptiActivityDisable", kind => u32),
            }
        }
    }

    /// Asks for the buffers whose work is done; with `force`, for all, timed or not.
    pub fn flush(self, force: bool) -> Result<()> {
        // SAFETY: as in cupti_activity.h.
        unsafe { call!(self.0, "cuptiActivityFlushAll", force.into() => u32) }
    }

    /// Whether another profiler has taken the buffers: a record that we ask for does not come.
    /// It needs a buffer for each thread.
    pub fn is_taken(self) -> bool {
        let before = DELIVERED.load(Relaxed);
        // SAFETY: as in cupti_activity.h.
        let asked = unsafe { call!(self.0, "cuptiActivityEnableAndDump", DEVICE => u32) };
        let asked =
            asked.and_then(|()| self.set_kind(DEVICE, false)).and_then(|()| self.flush(false));
        asked.is_ok() && DELIVERED.load(Relaxed) == before
    }

    /// Shows each activity that has been flushed, and says whether any buffer had come.
    pub fn read(self, mut visit: impl FnMut(Activity<'_>)) -> Result<bool> {
        type Next = unsafe extern "C" fn(*const u8, usize, *mut *const u32) -> u32;
        // SAFETY: as in cupti_activity.h.
        let next = unsafe { self.0.library.get::<Next>(b"cuptiActivityGetNextRecord\0") };
        let next = next.map_err(|error| crate::Error::new(error.to_string()))?;
        let counts_copies = self.0.version()? >= COUNTS_COPIES_FROM;
        let empty = Backlog { buffers: Vec::new(), bytes: 0 };
        let buffers = std::mem::replace(&mut *BACKLOG.lock(), empty).buffers;
        for (buffer, valid) in &buffers {
            let mut record = std::ptr::null();
            // SAFETY: CUPTI filled these bytes, and points `record` at a whole one of its records.
            unsafe {
                while next(buffer.as_ptr().cast(), *valid, &mut record) == 0 {
                    activity(record, counts_copies).into_iter().for_each(&mut visit);
                }
            }
        }
        if !buffers.is_empty() {
            let wanted = 2 * buffers.iter().map(|(_, valid)| valid).sum::<usize>();
            let bytes =
                wanted.next_power_of_two().clamp(*BUFFER_BYTES.start(), *BUFFER_BYTES.end());
            NEXT_BUFFER_BYTES.store(bytes, Relaxed);
        }
        Ok(!buffers.is_empty())
    }

    /// How many records were lost since this was last asked.
    pub fn take_dropped(self) -> u64 {
        let mut dropped = 0;
        // SAFETY: as in cupti_activity.h.
        let _ = unsafe {
            call!(self.0, "cuptiActivityGetNumDroppedRecords",
                0 => usize, 0 => u32, &mut dropped => *mut usize)
        };
        dropped as u64 + DROPPED.swap(0, Relaxed)
    }
}

/// The warp instructions that tracing adds to a kernel, where that has been measured: each warp
/// asks whether it is in the first block, whose warps then note the time.
pub fn tracer_instructions(arch: &str, grid: [u32; 3], block: [u32; 3]) -> f64 {
    let product = |sizes: [u32; 3]| sizes.into_iter().map(f64::from).product::<f64>();
    let warps_in_a_block = (product(block) / 32.0).ceil();
    if arch == "sm_90" { warps_in_a_block * (8.0 * product(grid) + 5.0) } else { 0.0 }
}

/// What timing a kernel from outside adds to a metric, where that has been measured.
pub fn serial_trace_overhead(arch: &str, metric: &str) -> f64 {
    if arch == "sm_90" && metric == "gpu__time_duration.sum" { 1200.0 } else { 0.0 }
}

unsafe extern "C" fn request(buffer: *mut *mut u8, size: *mut usize, max_records: *mut usize) {
    let words = vec![0_u64; NEXT_BUFFER_BYTES.load(Relaxed) / 8].into_boxed_slice();
    // SAFETY: CUPTI passes three places to write to.
    unsafe {
        (*size, *max_records) = (words.len() * 8, 0);
        *buffer = Box::into_raw(words).cast();
    }
}

unsafe extern "C" fn complete(_: *mut c_void, _: u32, buffer: *mut u8, size: usize, valid: usize) {
    if buffer.is_null() {
        return;
    }
    // SAFETY: this is the box that `request` gave, with its size.
    let words =
        unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(buffer.cast(), size / 8)) };
    DELIVERED.fetch_add(1, Relaxed);
    // A flush also brings buffers that are all but empty.
    let mut words = Vec::from(words);
    words.truncate(valid.div_ceil(8));
    let (words, mut backlog) = (words.into_boxed_slice(), BACKLOG.lock());
    if backlog.bytes + valid > MAX_BACKLOG_BYTES {
        DROPPED.fetch_add((valid / RECORD_BYTES) as u64, Relaxed);
    } else {
        backlog.bytes += valid;
        backlog.buffers.push((words, valid));
    }
}

/// Later releases only add fields to these records.
///
/// # Safety
/// `record` is a whole activity record, which outlives `'a` as its name does. With
/// `counts_copies`, a copy's record is followed by `copyCount`.
unsafe fn activity<'a>(record: *const u32, counts_copies: bool) -> Option<Activity<'a>> {
    macro_rules! read {
        ($layout:ty, |$r:ident| $what:expr) => {{
            let $r = &*record.cast::<$layout>();
            let span = ($r.start != 0 && $r.end >= $r.start).then_some(($r.start, $r.end));
            let (gpu, stream, correlation) = ($r.deviceId, $r.streamId, $r.correlationId);
            let node = Some($r.graphNodeId).filter(|id| *id != 0);
            Some(Activity { what: $what, gpu, stream, correlation, node, span })
        }};
    }
    // SAFETY: by the contract; the first word says which record it is.
    unsafe {
        match *record {
            KERNEL | SERIAL_KERNEL => read!(abi::KernelRecord, |r| What::Kernel(Kernel {
                symbol: c_text(r.name),
                grid: [r.gridX, r.gridY, r.gridZ],
                block: [r.blockX, r.blockY, r.blockZ],
                registers: r.registersPerThread.into(),
                static_shared_bytes: r.staticSharedMemory,
                dynamic_shared_bytes: r.dynamicSharedMemory,
                shared_pool_bytes: r.sharedMemoryExecuted,
                local_bytes: r.localMemoryPerThread,
            })),
            COPY => read!(abi::CopyRecord, |r| {
                let count =
                    if counts_copies { *record.cast::<abi::CopyRecord>().add(1).cast() } else { 1 };
                What::Copy(route(r.copyKind), r.bytes, count)
            }),
            PEER_COPY => read!(abi::PeerCopyRecord, |r| What::Copy(route(r.copyKind), r.bytes, 1)),
            FILL => read!(abi::FillRecord, |r| What::Copy(Route::Fill, r.bytes, 1)),
            _ => None,
        }
    }
}

/// By `CUpti_ActivityMemcpyKind`, in which arrays count as device memory.
fn route(kind: u8) -> Route {
    match kind {
        1 | 3 => Route::HostToDevice,
        2 | 4 => Route::DeviceToHost,
        5..=8 => Route::WithinDevice,
        9 => Route::WithinHost,
        10 => Route::ToPeer,
        _ => Route::Unknown,
    }
}
