//! One context: its streams, its stopwatch, and the brackets that wait to be read.
//!
//! Its lock is never held while work is given to one of the program's streams, since that may wait
//! for the GPU, and the GPU for another thread's launch.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use gputally_nvidia::cuda::{Cuda, Current, Event, Function, GraphExec, HostWords, Stream};
use gputally_nvidia::{Context, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::arena::Lease;
use super::calibration::Calibration;
use super::pending::{Pending, Timed};
use super::stopwatch::{Bracket, StampWords, Stopwatch};
use crate::guest::{self, Recorder};

/// Past so many streams, those that are in no call are forgotten.
const MOST_QUEUES: usize = 4096;

/// A stream, with its thread if it is that thread's own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct QueueKey(Stream, Option<u32>);

impl QueueKey {
    pub fn of(stream: Stream) -> Self {
        Self(stream, (stream == Stream::PER_THREAD).then(guest::thread_id))
    }
}

pub struct Station {
    pub cuda: &'static Cuda,
    pub context: Context,
    pub gpu: u32,
    pub calibration: Calibration,
    pub words: HostWords,
    id: u64,
    is_alive: AtomicBool,
    has_pending: AtomicBool,
    state: Mutex<State>,
}

struct State {
    stopwatch: Stopwatch,
    queues: FxHashMap<QueueKey, Queue>,
    pending: Vec<Pending>,
    queues_with_kernels: u32,
    /// The program's calls that may end the context, and have not returned.
    endings: u32,
}

#[derive(Default)]
struct Queue {
    id: u32,
    /// The calls that are giving it work, and when the first of them began.
    callers: u32,
    since_ns: u64,
    calls: u64,
    has_had_kernels: bool,
}

/// A call's turn on a queue.
pub struct Turn {
    key: QueueKey,
    pub queue: u32,
    /// The call's number on the queue, if no other was under way.
    alone_as: Option<u64>,
    /// Whether it brings the first kernel to a stream that is no default one.
    pub is_first_of_made_stream: bool,
    pub queues_with_kernels: u32,
}

impl Station {
    /// It loads kernels and waits for them, so it must come before the context's first launch.
    pub fn open(cuda: &'static Cuda, context: Context) -> Result<Self> {
        let _current = cuda.enter(context)?;
        let mut stopwatch = Stopwatch::new(cuda)?;
        let (calibration, words) = (Calibration::measure(&mut stopwatch)?, stopwatch.on_host);
        let (queues, pending, queues_with_kernels) = Default::default();
        let state = State { stopwatch, queues, pending, queues_with_kernels, endings: 0 };
        Ok(Self {
            cuda,
            context,
            gpu: cuda.current_gpu()?,
            calibration,
            words,
            id: cuda.context_id(context)?,
            is_alive: true.into(),
            has_pending: false.into(),
            state: Mutex::new(state),
        })
    }

    pub fn is_alive(&self) -> bool {
        self.is_alive.load(Relaxed)
    }

    /// Makes the context current for calls of our own, unless it has ended.
    pub fn enter(&self) -> Option<Current> {
        self.is_alive().then(|| self.cuda.enter(self.context).ok())?
    }

    pub fn begin_turn(&self, key: QueueKey, now_ns: u64, has_kernels: bool) -> Turn {
        static NEXT_QUEUE: AtomicU32 = AtomicU32::new(0);
        let State { queues, queues_with_kernels, .. } = &mut *self.state.lock();
        if queues.len() > MOST_QUEUES {
            queues.retain(|_, queue| queue.callers > 0);
        }
        let new = || Queue { id: NEXT_QUEUE.fetch_add(1, Relaxed), ..Queue::default() };
        let queue = queues.entry(key).or_insert_with(new);
        (queue.callers, queue.calls) = (queue.callers + 1, queue.calls + 1);
        if queue.callers == 1 {
            queue.since_ns = now_ns;
        }
        let is_first = has_kernels && !std::mem::replace(&mut queue.has_had_kernels, true);
        *queues_with_kernels += u32::from(is_first);
        Turn {
            key,
            queue: queue.id,
            alone_as: (queue.callers == 1).then_some(queue.calls),
            is_first_of_made_stream: is_first && key.0.0 > Stream::PER_THREAD.0,
            queues_with_kernels: *queues_with_kernels,
        }
    }

    /// Called when the program destroys a stream.
    pub fn forget_queue(&self, stream: Stream) {
        let State { queues, queues_with_kernels, .. } = &mut *self.state.lock();
        let queue = queues.remove(&QueueKey::of(stream));
        *queues_with_kernels -= u32::from(queue.is_some_and(|queue| queue.has_had_kernels));
    }

    /// Whether no other thread has given the queue work since the turn began.
    pub fn is_alone(&self, turn: &Turn) -> bool {
        turn.alone_as == self.state.lock().queues.get(&turn.key).map(|queue| queue.calls)
    }

    pub fn await_bracket(&self, pending: Pending) {
        let mut state = self.state.lock();
        state.pending.push(pending);
        self.has_pending.store(true, Relaxed);
    }

    #[inline]
    pub fn end_turn(&self, turn: Turn) {
        if let Some(queue) = self.state.lock().queues.get_mut(&turn.key) {
            queue.callers = queue.callers.saturating_sub(1);
        }
    }

    /// The context is current.
    pub fn bracket(&self, holds: bool, burst_until_ns: u64) -> Option<Bracket> {
        self.state.lock().stopwatch.bracket(holds, burst_until_ns)
    }

    pub fn recycle(&self, bracket: Bracket) {
        self.state.lock().stopwatch.recycle(bracket);
    }

    /// The stamp kernel, and room for so many stamps.
    pub fn stamping(&self, count: usize) -> Option<(Function, StampWords)> {
        let stopwatch = &self.state.lock().stopwatch;
        Some((stopwatch.stamp, stopwatch.words_for_stamps(count)?))
    }

    pub fn words_for_reading(&self, count: usize) -> Option<Lease> {
        self.state.lock().stopwatch.words_for_reading(count)
    }

    /// Readies a graph of ours, so that its first launch is like the others.
    pub fn upload(&self, exec: GraphExec) -> Result<()> {
        let stream = self.state.lock().stopwatch.own_stream;
        self.cuda.upload(exec, stream)
    }

    /// The event after the last copy that ran in place of this graph, unless that has been read.
    pub fn end_of_copy(&self, exec: GraphExec) -> Option<Event> {
        let is_it =
            |it: &&Pending| matches!(&it.timed, Timed::Replay(replay) if replay.original == exec);
        self.state.lock().pending.iter().rfind(is_it).map(|pending| pending.bracket.end)
    }

    /// Reports the launches that have finished.
    pub fn harvest(&self, recorder: &Recorder) {
        if !self.has_pending.load(Relaxed) {
            return;
        }
        let mut state = self.state.lock();
        let State { stopwatch, pending, endings: 0, .. } = &mut *state else { return };
        let _current = self.enter();
        let (mut busy_queues, mut unfinished) = (Vec::new(), Vec::new());
        for launch in pending.drain(..) {
            let is_behind = busy_queues.contains(&launch.queue);
            match if is_behind { Ok(None) } else { launch.bracket.read(self.cuda) } {
                Ok(None) => {
                    busy_queues.extend((!is_behind).then_some(launch.queue));
                    unfinished.push(launch);
                }
                // After a kernel's fault, the context tells no more times.
                reading => {
                    let reading =
                        reading.ok().flatten().map(|it| (it, self.words, &self.calibration));
                    let worked_ns = launch.report(reading, recorder);
                    recorder.gate().budget().worked(worked_ns);
                    stopwatch.recycle(launch.bracket);
                }
            }
        }
        self.has_pending.store(!unfinished.is_empty(), Relaxed);
        *pending = unfinished;
    }

    /// When the oldest call began whose work is not reported.
    pub fn unsettled_since_ns(&self) -> Option<u64> {
        let state = self.state.lock();
        let in_calls = state.queues.values().filter(|it| it.callers > 0).map(|it| it.since_ns);
        state.pending.iter().map(|pending| pending.called_ns).chain(in_calls).min()
    }

    /// Leaves the context alone until [`Self::after_ending`], since the program may be ending it.
    pub fn before_ending(&self, recorder: &Recorder) {
        self.harvest(recorder);
        self.state.lock().endings += 1;
    }

    /// `was_destroyed` is whether it is known to have ended. Says whether it lives on.
    pub fn after_ending(&self, was_destroyed: bool, recorder: &Recorder) -> bool {
        if was_destroyed || self.cuda.context_id(self.context) != Ok(self.id) {
            self.abandon(recorder);
        }
        self.state.lock().endings -= 1;
        self.is_alive()
    }

    /// Reports the launches that will never be seen to finish.
    pub fn abandon(&self, recorder: &Recorder) {
        self.is_alive.store(false, Relaxed);
        self.has_pending.store(false, Relaxed);
        self.state.lock().pending.drain(..).for_each(|launch| _ = launch.report(None, recorder));
    }
}
