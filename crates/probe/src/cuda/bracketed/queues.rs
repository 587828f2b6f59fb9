//! One context's streams, and the calls that are giving them work.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use gputally_nvidia::cuda::Stream;
use parking_lot::{ArcMutexGuard, Mutex, RawMutex};
use rustc_hash::FxHashMap;

use crate::guest;

/// Past so many streams, those that are in no call are forgotten.
const MOST_QUEUES: usize = 4096;
/// The bits below it count the calls that are under way.
const ONE_BEGUN: u64 = 1 << 24;
/// The launch that has the floor may wait for the GPU, and that for the thread which wants it.
const FLOOR_PATIENCE: Duration = Duration::from_millis(50);

/// The right to issue a bracket, or a stream's first kernel, in one context.
pub type Floor = ArcMutexGuard<RawMutex, ()>;

/// A stream, with its thread if it is that thread's own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct QueueKey(Stream, Option<u32>);

impl QueueKey {
    pub fn of(stream: Stream) -> Self {
        Self(stream, (stream == Stream::PER_THREAD).then(guest::thread_id))
    }
}

#[derive(Default)]
pub struct Queue {
    pub id: u32,
    /// The calls that have begun, and those that are under way.
    calls: AtomicU64,
    /// When the first of the latter began.
    since_ns: AtomicU64,
    has_had_kernels: AtomicBool,
    is_forgotten: AtomicBool,
}

impl Queue {
    /// Begins a call. If no other is under way, gives what `calls` is for as long as none comes.
    #[inline]
    pub fn enter(&self, now_ns: u64) -> Option<u64> {
        let before = self.calls.fetch_add(ONE_BEGUN + 1, SeqCst);
        before.is_multiple_of(ONE_BEGUN).then(|| {
            self.since_ns.store(now_ns, Relaxed);
            before.wrapping_add(ONE_BEGUN + 1)
        })
    }

    #[inline]
    pub fn leave(&self) {
        self.calls.fetch_sub(1, SeqCst);
    }

    /// Whether its stream's handle may now stand for another.
    #[inline]
    pub fn is_forgotten(&self) -> bool {
        self.is_forgotten.load(Relaxed)
    }

    fn is_in_call(&self) -> bool {
        !self.calls.load(SeqCst).is_multiple_of(ONE_BEGUN)
    }
}

/// A call's turn on a queue, which lasts until this is dropped.
pub struct Turn {
    pub queue: Arc<Queue>,
    alone_as: Option<u64>,
    pub is_first_kernel: bool,
}

impl Turn {
    /// Whether no other thread has given the queue work since the turn began.
    pub fn is_alone(&self) -> bool {
        self.alone_as == Some(self.queue.calls.load(SeqCst))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.queue.leave();
    }
}

#[derive(Default)]
pub struct Queues {
    known: Mutex<Known>,
    floor: Arc<Mutex<()>>,
}

#[derive(Default)]
struct Known {
    all: FxHashMap<QueueKey, Arc<Queue>>,
    with_kernels: u32,
}

impl Known {
    fn retire(&mut self, queue: &Queue) {
        queue.is_forgotten.store(true, Relaxed);
        self.with_kernels -= u32::from(queue.has_had_kernels.load(Relaxed));
    }

    fn forget_where(&mut self, is_gone: impl Fn(&Queue) -> bool) {
        let gone: Vec<_> = self.all.extract_if(|_, queue| is_gone(queue)).collect();
        gone.iter().for_each(|(_, queue)| self.retire(queue));
    }
}

impl Queues {
    pub fn begin_turn(&self, stream: Stream, now_ns: u64, has_kernels: bool) -> Turn {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let known = &mut *self.known.lock();
        if known.all.len() > MOST_QUEUES {
            known.forget_where(|queue| !queue.is_in_call());
        }
        let new = || Arc::new(Queue { id: NEXT_ID.fetch_add(1, Relaxed), ..Queue::default() });
        let queue = Arc::clone(known.all.entry(QueueKey::of(stream)).or_insert_with(new));
        let is_first_kernel = has_kernels && !queue.has_had_kernels.swap(true, Relaxed);
        known.with_kernels += u32::from(is_first_kernel);
        Turn { alone_as: queue.enter(now_ns), queue, is_first_kernel }
    }

    /// `None` if another thread keeps it.
    pub fn take_floor(&self, is_worth_waiting: bool) -> Option<Floor> {
        let patience = if is_worth_waiting { FLOOR_PATIENCE } else { Duration::ZERO };
        self.floor.try_lock_arc_for(patience)
    }

    pub fn with_kernels(&self) -> u32 {
        self.known.lock().with_kernels
    }

    /// Called when the program destroys a stream.
    pub fn forget(&self, stream: Stream) {
        let mut known = self.known.lock();
        known.all.remove(&QueueKey::of(stream)).inspect(|queue| known.retire(queue));
    }

    pub fn forget_all(&self) {
        self.known.lock().forget_where(|_| true);
    }

    /// When the oldest call began that is under way.
    pub fn in_call_since_ns(&self) -> Option<u64> {
        let known = self.known.lock();
        known.all.values().filter(|it| it.is_in_call()).map(|it| it.since_ns.load(Relaxed)).min()
    }
}
