//! Has CUPTI time every launch, and joins its records to the calls that the hooks saw.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use gputally_nvidia::Result;
use gputally_nvidia::cuda::{Cuda, Stream};
use gputally_nvidia::cupti::Cupti;
use gputally_nvidia::cupti::activity::Trace;
use gputally_nvidia::cupti::callbacks::{self, Subscription};
use gputally_spool::{Call, CallId, CallKind, Mode, Notice, now_ns};
use parking_lot::Mutex;

use super::exact::Exact;
use super::hook::Issue;
use super::instructions::Instructions;
use super::tracer::{self, Tracer};
use super::{Probe, listener, scopes};
use crate::guest::Recorder;

/// The driver may hold locks of its own in a callback, which the holder of ours may be waiting for.
pub const LOCK_PATIENCE: Duration = Duration::from_secs(1);
/// Past so many calls whose work is not reported, the oldest are given up.
const MOST_AWAITED: usize = 100_000;

pub struct Traced {
    pub cupti: &'static Cupti,
    pub state: Mutex<TraceState>,
    pub instructions: Option<Instructions>,
    recorder: &'static Recorder,
    subscription: Mutex<Option<Subscription>>,
    is_tracing: AtomicBool,
    /// Told at the first launch, since NVIDIA's OpenCL starts the driver too, and has none.
    why: Mutex<Option<Notice>>,
    /// The calls whose work is not reported, by correlation id: each one's start and stream.
    awaited: Mutex<BTreeMap<u32, (u64, StreamOfThread)>>,
}

pub struct TraceState {
    pub tracer: Tracer,
    pub exact: Option<Exact>,
}

type StreamOfThread = (Stream, u32);

/// A call that is under way.
#[derive(Clone, Copy)]
pub struct TracedCall {
    issue: Issue,
    stream: Stream,
    start_ns: u64,
}

impl Traced {
    pub fn start(probe: &'static Probe, why: Option<Notice>) -> Result<Self> {
        let Probe { run, recorder, .. } = *probe;
        let (settings, cupti) = (&run.settings, Cupti::find(&run.settings.cupti)?);
        super::tell_of(cupti, run);
        let subscription =
            callbacks::subscribe(cupti, &listener::topics(settings), listener::listen)?;
        let is_exact = settings.mode == Mode::Exact;
        let state = TraceState {
            tracer: Tracer::new(Trace::open(cupti, is_exact)?, probe),
            exact: is_exact.then(|| Exact::new(cupti, run, recorder)),
        };
        let instructions = (settings.mode == Mode::Instructions)
            .then(|| Instructions::new(cupti, recorder, settings.marked_region));
        let (state, subscription) = (Mutex::new(state), Mutex::new(subscription));
        let (is_tracing, awaited) = Default::default();
        let why = Mutex::new(why);
        let traced =
            Self { cupti, state, instructions, recorder, subscription, is_tracing, why, awaited };
        traced.follow_gate().map(|()| traced)
    }

    /// Traces while the gate is open.
    pub fn follow_gate(&self) -> Result<()> {
        let is_open = self.recorder.gate().is_open();
        if self.is_tracing.load(Relaxed) == is_open {
            return Ok(());
        }
        let Some(mut state) = self.state.try_lock_for(LOCK_PATIENCE) else { return Ok(()) };
        self.is_tracing.store(is_open, Relaxed);
        state.tracer.set_on(is_open)
    }

    pub fn begin(&self, issue: Issue, stream: Stream) -> Option<TracedCall> {
        self.follow_gate().ok()?;
        listener::take_correlation();
        listener::take_exacts_ns();
        self.is_tracing.load(Relaxed).then(|| TracedCall { issue, stream, start_ns: now_ns() })
    }

    /// Says whether the call has waited for its work.
    pub fn end(&self, TracedCall { issue, stream, start_ns }: TracedCall) -> bool {
        let Some(correlation) = listener::take_correlation() else { return false };
        let in_driver_ns = now_ns().saturating_sub(start_ns);
        let holds_host = match (issue, Cuda::load()) {
            (Issue::Transfer { transfer, is_blocking }, Ok(cuda)) => {
                super::works::route_of(cuda, transfer, is_blocking).1
            }
            _ => None,
        };
        // CUPTI's share cannot be measured from within. Beside native calls, it was nearly all of a
        // graph's launch, and a fifth of any other.
        let (launches, cuptis_ns) = match issue {
            Issue::Graph(_) => (None, in_driver_ns),
            Issue::Kernel(_) => (Some(1), (in_driver_ns / 5).min(2000)),
            Issue::Transfer { .. } => (None, (in_driver_ns / 5).min(2000)),
        };
        let drivers_ns = (in_driver_ns - cuptis_ns).saturating_sub(listener::take_exacts_ns());
        let call = self.recorder.enter(start_ns).finish(CallKind::Timed(launches), drivers_ns);
        let call = Call { id: CallId(correlation), scope: scopes::current(), ..call };
        self.recorder.call(call);

        let mut awaited = self.awaited.lock();
        awaited.insert(correlation, (start_ns, (stream, call.thread)));
        if awaited.len() > MOST_AWAITED {
            awaited.pop_first();
        }
        drop(awaited);
        if let Some(kind) = holds_host {
            self.recorder.call(Call { id: self.recorder.next_call(), kind, added_ns: 0, ..call });
        }
        holds_host.is_some()
    }

    /// When the oldest call began whose work is not reported.
    pub fn awaited_since_ns(&self) -> Option<u64> {
        self.awaited.lock().first_key_value().map(|(_, (start_ns, _))| *start_ns)
    }

    /// Reports the launches that have finished.
    pub fn collect(&self) -> Result<()> {
        self.state
            .try_lock_for(LOCK_PATIENCE)
            .map_or(Ok(()), |mut state| self.read(&mut state, false).map(drop))
    }

    pub fn tick(&self) -> Result<()> {
        self.instructions.iter().for_each(Instructions::tick);
        // A launch that is being measured holds the lock, and the tick must not wait for it.
        if self.state.is_locked() {
            return Ok(());
        }
        self.follow_gate()?;
        let Some(mut state) = self.state.try_lock() else { return Ok(()) };
        self.read(&mut state, false)?;
        let TraceState { tracer, exact } = &mut *state;
        exact.iter_mut().for_each(|exact| exact.tick(tracer));
        tracer.check_still_ours_if_silent()
    }

    pub fn finish(&self) -> Result<()> {
        let Some(mut state) = self.state.try_lock_for(LOCK_PATIENCE) else { return Ok(()) };
        self.instructions.iter().for_each(Instructions::finish);
        let has_heard = self.read(&mut state, true)?;
        let TraceState { tracer, exact } = &mut *state;
        exact.iter_mut().for_each(|exact| exact.finish(tracer));
        if has_heard { Ok(()) } else { tracer.check_still_ours() }
    }

    /// Stops for the program's own profiler, unless the counters are in use. Then that is refused.
    pub fn make_way(&self) -> Result<()> {
        let mut state = self.state.lock();
        if state.exact.is_some() || self.instructions.is_some() {
            return Ok(());
        }
        self.read(&mut state, true)?;
        state.tracer.set_on(false)?;
        self.subscription.lock().take().map_or(Ok(()), Subscription::end)?;
        Err(tracer::taken_over())
    }

    /// Says whether there was any launch.
    fn read(&self, state: &mut TraceState, is_last: bool) -> Result<bool> {
        let launches = state.tracer.collect(is_last)?;
        self.why
            .lock()
            .take_if(|_| !launches.is_empty())
            .into_iter()
            .for_each(|why| self.recorder.notice(why));
        state.exact.iter_mut().for_each(|exact| exact.observe(&launches));
        let reported = state.tracer.take_reported();
        let mut awaited = self.awaited.lock();
        // A call may give no record, as an empty graph does. A later one of its stream tells that.
        let mut latest = rustc_hash::FxHashMap::default();
        for correlation in reported {
            latest.extend(awaited.remove(&correlation).map(|(_, stream)| (stream, correlation)));
        }
        awaited.retain(|correlation, (_, stream)| {
            latest.get(stream).is_none_or(|it| it < correlation)
        });
        Ok(!launches.is_empty())
    }
}
