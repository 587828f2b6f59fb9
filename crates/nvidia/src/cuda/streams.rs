//! Contexts, streams, events, and the memory by which the host and a stream signal each other.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Address, Cuda, Event, Graph, Node, Stream, answer, call};
use crate::driver::check;
use crate::{Context, Result};

const NOT_READY: u32 = 600;

impl Stream {
    /// The default stream of the calling thread.
    pub const PER_THREAD: Self = Self(2);

    /// Whether it stands for a stream of whichever context is current, and is none that was made.
    pub fn is_default(self) -> bool {
        self.0 <= Self::PER_THREAD.0
    }
}

/// While it lives, a context is current, and this thread's calls leave the program's captures alone.
pub struct Current {
    cuda: &'static Cuda,
    capture_mode: u32,
    of_this_thread: PhantomData<*const ()>,
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: as in cuda.h.
        unsafe {
            (self.cuda.0.cuThreadExchangeStreamCaptureMode)(&mut self.capture_mode);
            (self.cuda.0.cuCtxPopCurrent_v2)(&mut Context::default());
        }
    }
}

/// Words of the host's memory that a GPU can read and write.
#[derive(Clone, Copy, Debug)]
pub struct HostWords {
    on_host: usize,
    on_device: Address,
    count: usize,
}

impl HostWords {
    /// The word at this index.
    pub fn get(&self, index: usize) -> u64 {
        self.word(index).load(Ordering::Acquire)
    }

    /// Changes it.
    pub fn set(&self, index: usize, value: u64) {
        self.word(index).store(value, Ordering::SeqCst);
    }

    fn word(&self, index: usize) -> &AtomicU64 {
        assert!(index < self.count);
        // SAFETY: it is within the allocation, which lasts by the contract of `host_words`.
        unsafe { &*ptr::with_exposed_provenance::<AtomicU64>(self.on_host).add(index) }
    }
}

impl Cuda {
    /// Makes a context current for calls of our own.
    pub fn enter(&'static self, context: Context) -> Result<Current> {
        const RELAXED: u32 = 2;
        let mut capture_mode = RELAXED;
        // SAFETY: as in cuda.h.
        unsafe {
            call!(self, cuCtxPushCurrent_v2(context))?;
            (self.0.cuThreadExchangeStreamCaptureMode)(&mut capture_mode);
        }
        Ok(Current { cuda: self, capture_mode, of_this_thread: PhantomData })
    }

    /// This thread's context, if it has one.
    #[inline(always)]
    pub fn current_context(&self) -> Option<Context> {
        let mut context = Context::default();
        // SAFETY: as in cuda.h. It writes nothing if it fails.
        unsafe { (self.0.cuCtxGetCurrent)(&mut context) };
        Some(context).filter(|context| *context != Context::default())
    }

    /// The ordinal of the current context's GPU.
    pub fn current_gpu(&self) -> Result<u32> {
        // SAFETY: as in cuda.h.
        answer(|it| unsafe { call!(self, cuCtxGetDevice(it)) })
    }

    /// What tells a context from an earlier one with the same handle.
    pub fn context_id(&self, context: Context) -> Result<u64> {
        // SAFETY: as in cuda.h.
        answer(|it| unsafe { call!(self, cuCtxGetId(context, it)) })
    }

    /// The context whose work a stream takes.
    #[inline]
    pub fn context_of(&self, stream: Stream) -> Result<Context> {
        // SAFETY: as in cuda.h.
        answer(|it| unsafe { call!(self, cuStreamGetCtx(stream, it)) })
    }

    /// Whether a stream's work goes into a graph, and does not run.
    #[inline]
    pub fn is_capturing(&self, stream: Stream) -> Result<bool> {
        // SAFETY: as in cuda.h.
        answer(|it| unsafe { call!(self, cuStreamIsCapturing(stream, it)) }).map(|it| it != 0)
    }

    /// The graph that a stream is captured into, and the node that its last call added.
    pub fn last_captured(&self, stream: Stream) -> Option<(Graph, Node)> {
        let (mut graph, mut nodes, mut count) = (Graph::default(), ptr::null(), 0);
        // SAFETY: as in cuda.h; the list lasts until the stream's next call.
        unsafe {
            let (status, id, edges) = (&mut 0, &mut 0, &mut ptr::null());
            let ask = self.0.cuStreamGetCaptureInfo_v3;
            let code = ask(stream, status, id, &mut graph, &mut nodes, edges, &mut count);
            (code == 0 && count == 1).then(|| (graph, *nodes))
        }
    }

    /// A stream that waits for no other.
    pub fn new_stream(&self) -> Result<Stream> {
        const NON_BLOCKING: u32 = 1;
        // SAFETY: as in cuda.h.
        answer(|it| unsafe { call!(self, cuStreamCreate(it, NON_BLOCKING)) })
    }

    /// Waits for a stream's work.
    pub fn synchronize(&self, stream: Stream) -> Result<()> {
        // SAFETY: as in cuda.h.
        unsafe { call!(self, cuStreamSynchronize(stream)) }
    }

    /// An event that takes no time, and so holds no later work back.
    pub fn new_marker(&self) -> Result<Event> {
        const DISABLE_TIMING: u32 = 2;
        // SAFETY: as in cuda.h.
        answer(|it| unsafe { call!(self, cuEventCreate(it, DISABLE_TIMING)) })
    }

    /// Has the event happen after all of a context's work so far. It spoils any capture there.
    pub fn record_after_all(&self, event: Event, context: Context) -> Result<()> {
        // SAFETY: as in cuda.h.
        unsafe { call!(self, cuCtxRecordEvent(context, event)) }
    }

    /// Whether an event was recorded, and is still to happen.
    pub fn is_pending(&self, event: Event) -> bool {
        // SAFETY: as in cuda.h.
        unsafe { (self.0.cuEventQuery)(event) == NOT_READY }
    }

    /// An event that takes the time.
    pub fn new_event(&self) -> Result<Event> {
        // SAFETY: as in cuda.h.
        answer(|it| unsafe { call!(self, cuEventCreate(it, 0)) })
    }

    /// Has the event happen after the stream's work so far.
    pub fn record(&self, event: Event, stream: Stream) -> Result<()> {
        // SAFETY: as in cuda.h.
        unsafe { call!(self, cuEventRecord(event, stream)) }
    }

    /// Has the stream's further work wait for the event.
    pub fn wait_for_event(&self, stream: Stream, event: Event) -> Result<()> {
        // SAFETY: as in cuda.h.
        unsafe { call!(self, cuStreamWaitEvent(stream, event, 0)) }
    }

    /// The time from one event to another; `None` until both have happened.
    pub fn elapsed_ns(&self, from: Event, to: Event) -> Result<Option<f64>> {
        let mut milliseconds = 0.0;
        // SAFETY: as in cuda.h.
        match unsafe { (self.0.cuEventElapsedTime)(&mut milliseconds, from, to) } {
            NOT_READY => Ok(None),
            code => check("cuEventElapsedTime", code).map(|()| Some(f64::from(milliseconds) * 1e6)),
        }
    }

    /// Has the stream's further work wait until a word has counted up to `value`, or past it.
    pub fn wait_for_word(
        &self,
        stream: Stream,
        words: HostWords,
        index: usize,
        value: u32,
    ) -> Result<()> {
        const AT_LEAST: u32 = 0;
        assert!(index < words.count);
        let low_half = Address(words.on_device.0 + 8 * index);
        // SAFETY: as in cuda.h; the word is mapped.
        unsafe { call!(self, cuStreamWaitValue32_v2(stream, low_half, value, AT_LEAST)) }
    }

    /// So many words of the GPU's memory, which last as long as the context.
    pub fn device_words(&self, count: usize) -> Result<Address> {
        // SAFETY: as in cuda.h.
        answer(|it| unsafe { call!(self, cuMemAlloc_v2(it, 8 * count)) })
    }

    /// So many words of the host's memory, not yet set.
    ///
    /// # Safety
    /// They are not used once the current context has ended.
    pub unsafe fn host_words(&self, count: usize) -> Result<HostWords> {
        const MAPPED: u32 = 2;
        // SAFETY: as in cuda.h.
        unsafe {
            let on_host = answer(|it| call!(self, cuMemHostAlloc(it, 8 * count, MAPPED)))?;
            let on_device = answer(|it| call!(self, cuMemHostGetDevicePointer_v2(it, on_host, 0)))?;
            Ok(HostWords { on_host, on_device, count })
        }
    }

    /// Has the stream copy words from the GPU into these places among `words`.
    pub fn fetch(
        &self,
        stream: Stream,
        from: Address,
        words: HostWords,
        places: std::ops::Range<usize>,
    ) -> Result<()> {
        assert!(places.end <= words.count);
        let to = words.on_host + 8 * places.start;
        // SAFETY: as in cuda.h; the target lies within the allocation.
        unsafe { call!(self, cuMemcpyDtoHAsync_v2(to, from, 8 * places.len(), stream)) }
    }
}
