//! Which source times the work, and when CUPTI takes over from the brackets.
//!
//! CUPTI's start waits for all of the GPU's work, and holds every launch back meanwhile. Beside a
//! kernel that waits for the program, it would never return. So it starts only on an idle GPU.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use gputally_nvidia::{Error, Result};
use gputally_spool::{GapCause, Notice, Record, TraceSource, now_ns};

use super::bracketed::Bracketed;
use super::traced::Traced;
use super::{Probe, hook, notice, tracer};

/// How long the program may be held in vain, in all. Each try may take half of what is left.
const ALLOWANCE: Duration = Duration::from_secs(4);
/// The patience of a try whose failure loses nothing yet, and the least of any.
const BRIEF: Duration = Duration::from_millis(5);

/// What is known of tries that found the GPU at work.
#[derive(Default)]
pub struct Delay {
    /// The first reason for which CUPTI was needed, and did not start.
    why: OnceLock<Error>,
    wasted_ns: AtomicU64,
    /// Why a graph was left to CUPTI, which came too late for it.
    early_graph: OnceLock<Error>,
}

impl Delay {
    fn patience(&self) -> Duration {
        (ALLOWANCE.saturating_sub(Duration::from_nanos(self.wasted_ns.load(Relaxed))) / 2)
            .max(BRIEF)
    }
}

impl Probe {
    pub(super) fn traced(&self) -> Option<&Traced> {
        self.traced.get()?.as_ref().ok()
    }

    pub(super) fn bracketing(&self) -> Option<&Bracketed> {
        self.bracketed.as_ref().filter(|_| self.traced().is_none())
    }

    /// Has CUPTI time all further work, and says whether it does. If the GPU stays at work, that is
    /// tried again after the program's waits.
    pub(super) fn hand_over(&'static self, why: &Error) -> bool {
        self.try_hand_over(why, self.delay.patience());
        if self.traced.get().is_none() && self.delay.why.set(why.clone()).is_ok() {
            self.recorder.notice(Notice::new(
                "CUPTI was needed while a kernel ran on or a graph was captured, and cannot start then",
                "use --trace-all, which starts it with the program",
            ));
        }
        self.traced().is_some()
    }

    /// The same before a graph is instantiated, since CUPTI misses a loop's repetitions in an older one.
    pub(super) fn hand_over_for_graph(&'static self, why: Error) {
        if !self.hand_over(&why) {
            _ = self.delay.early_graph.set(why);
        }
    }

    /// Called when CUPTI traces a graph's launch.
    pub(super) fn doubt_early_graph(&self) {
        self.delay.early_graph.get().inspect(|why| self.missed_work(why));
    }

    /// Called when the program has made a stream.
    pub(super) fn foresee_crowded_streams(&'static self) {
        let why = self.bracketing().and_then(|it| it.channels.add_stream());
        why.inspect(|why| self.try_hand_over(why, BRIEF));
    }

    /// Called when the program has waited for the GPU, which is then likeliest to be idle.
    pub(super) fn hand_over_if_due(&'static self) {
        let Some(bracketed) = self.bracketing() else { return };
        if let Some(why) = bracketed.channels.take_objection() {
            if !self.hand_over(&why) {
                let what = "some of a process's launches were counted, but not timed";
                self.recorder.notice(notice(what, &why));
            }
        } else if let Some(why) = self.delay.why.get() {
            self.hand_over(why);
        }
    }

    fn try_hand_over(&'static self, why: &Error, patience: Duration) {
        let may_succeed = |it: &&Bracketed| self.traced.get().is_none() && !it.is_draining();
        let Some(bracketed) = self.bracketed.as_ref().filter(may_succeed) else { return };
        let (start_ns, deadline) = (now_ns(), Instant::now() + patience);
        let alone = self.handing_over.try_write_until(deadline);
        let is_idle = || self.captures.load(SeqCst) == 0 && bracketed.drain(deadline);
        if self.has_own_profiler.load(Relaxed) || alone.is_some() && is_idle() {
            self.start_tracing(Some(why));
        } else {
            self.delay.wasted_ns.fetch_add(now_ns().saturating_sub(start_ns), Relaxed);
        }
        self.record_own_work(start_ns);
    }

    pub(super) fn start_tracing(&'static self, why: Option<&Error>) -> &'static Result<Traced> {
        self.traced.get_or_init(|| {
            if self.has_own_profiler.load(Relaxed) {
                return Err(tracer::taken_over());
            }
            let what = "a process was traced through CUPTI, which slows it more";
            let traced = Traced::start(self, why.map(|why| notice(what, why)))?;
            let source =
                if hook::is_in_place() { TraceSource::Instrumented } else { TraceSource::Unhooked };
            self.recorder.send(Record::TraceSource(source));
            Ok(traced)
        })
    }

    /// Lets the program's own profiler have CUPTI.
    pub(super) fn make_way(&self) {
        self.has_own_profiler.store(true, Relaxed);
        let traced = self.traced().filter(|_| hook::is_in_place());
        traced.into_iter().for_each(|traced| self.check(traced.make_way()));
    }

    pub(super) fn missed_work(&self, why: &Error) {
        if self.recorder.gate().is_open() && !self.has_missed_work.swap(true, Relaxed) {
            self.recorder.gap(GapCause::UntracedWork, now_ns(), None, None);
            self.recorder.notice(notice("some of a process's CUDA work was not counted", why));
            if let Some(Err(error)) = self.traced.get() {
                self.recorder.notice(notice("CUPTI could not trace it either", error));
            }
        }
    }
}
