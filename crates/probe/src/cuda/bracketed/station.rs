//! One context: its streams, its stopwatch, and the brackets that wait to be read.
//!
//! Its lock is never held while work is given to one of the program's streams, since that may wait
//! for the GPU, and the GPU for another thread's launch.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gputally_nvidia::cuda::{Cuda, Current, Event, Function, GraphExec, HostWords};
use gputally_nvidia::{Context, Result};
use parking_lot::Mutex;

use super::arena::Lease;
use super::calibration::Calibration;
use super::pending::{Pending, Timed};
use super::queues::Queues;
use super::stopwatch::{Bracket, StampWords, Stopwatch};
use crate::guest::Recorder;

pub struct Station {
    pub cuda: &'static Cuda,
    pub context: Context,
    pub gpu: u32,
    pub calibration: Calibration,
    pub words: HostWords,
    pub queues: Queues,
    id: u64,
    /// Happens once the context has done all that it had when it was last drained.
    drained: Event,
    is_alive: AtomicBool,
    has_pending: AtomicBool,
    state: Mutex<State>,
}

struct State {
    stopwatch: Stopwatch,
    pending: Vec<Pending>,
    /// The program's calls that may end the context, and have not returned.
    endings: u32,
}

impl Station {
    /// It loads kernels and waits for them, so it must come before the context's first launch.
    pub fn open(cuda: &'static Cuda, context: Context) -> Result<Self> {
        let _current = cuda.enter(context)?;
        let mut stopwatch = Stopwatch::new(cuda)?;
        let gpu = cuda.current_gpu()?;
        let (calibration, words) = (Calibration::measure(&mut stopwatch, gpu)?, stopwatch.on_host);
        let state = State { stopwatch, pending: Vec::new(), endings: 0 };
        Ok(Self {
            cuda,
            context,
            gpu,
            calibration,
            words,
            queues: Queues::default(),
            id: cuda.context_id(context)?,
            drained: cuda.new_marker()?,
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

    pub fn await_bracket(&self, pending: Pending) {
        let mut state = self.state.lock();
        state.pending.push(pending);
        self.has_pending.store(true, Relaxed);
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
        // In this order, since a call's bracket is pending before its turn ends.
        let in_call_ns = self.queues.in_call_since_ns();
        self.state.lock().pending.iter().map(|pending| pending.called_ns).chain(in_call_ns).min()
    }

    /// Whether work runs that it had when it was last drained.
    pub fn is_draining(&self) -> bool {
        self.ask(|| self.cuda.is_pending(self.drained)) == Some(true)
    }

    /// Waits for all of its work, and says whether that was done in time. No graph is being captured.
    pub fn drain(&self, deadline: Instant) -> bool {
        const PAUSE: Duration = Duration::from_micros(50);
        self.ask(|| self.cuda.record_after_all(self.drained, self.context));
        while self.is_draining() {
            if Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(PAUSE);
        }
        true
    }

    /// Calls the driver, unless the context may be ending.
    fn ask<T>(&self, call: impl FnOnce() -> T) -> Option<T> {
        let state = self.state.lock();
        let _current = (state.endings == 0).then(|| self.enter())??;
        Some(call())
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
        self.queues.forget_all();
        self.has_pending.store(false, Relaxed);
        self.state.lock().pending.drain(..).for_each(|launch| _ = launch.report(None, recorder));
    }
}
