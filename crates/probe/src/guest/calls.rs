//! The program's calls that are under way, which decide how far a probe may settle.

use gputally_spool::{Call, CallId, CallKind, Mode, Span, StackId, now_ns};
use parking_lot::Mutex;

use super::{Recorder, thread_id};

/// An idle probe still settles this often, so that it does not hold up its reader.
const IDLE_SETTLE_NS: u64 = 200_000_000;

/// A call that this thread has begun.
#[derive(Clone, Copy)]
pub struct Entered {
    pub id: CallId,
    pub start_ns: u64,
    pub stack: Option<StackId>,
}

impl Entered {
    /// The call, ending now, of which the driver took `driver_ns`.
    pub fn finish(self, kind: CallKind, driver_ns: u64) -> Call {
        let Self { id, start_ns, stack } = self;
        let span = Span::between(start_ns, now_ns());
        let added_ns = span.duration_ns.saturating_sub(driver_ns).try_into().unwrap_or(u32::MAX);
        Call { id, thread: thread_id(), span, kind, stack, scope: None, added_ns }
    }
}

impl Recorder {
    /// This thread's stack, unless the run keeps only totals.
    #[inline]
    pub fn site(&self) -> Option<StackId> {
        (!self.gate().is_light()).then(|| self.stack_here())?
    }

    /// The same for work that is recorded now and run later, perhaps during a capture.
    pub fn lasting_site(&self) -> Option<StackId> {
        (self.settings().mode != Mode::Light).then(|| self.stack_here())?
    }

    pub fn enter(&self, start_ns: u64) -> Entered {
        Entered { id: self.next_call(), start_ns, stack: self.site() }
    }

    /// Makes a call that issues no work, and records it if the gate is open. `then` is our own
    /// part, such as reporting the work that was waited for. It runs unless the recorder is off.
    pub fn around<T>(&self, kind: CallKind, call: impl FnOnce() -> T, then: impl FnOnce(&T)) -> T {
        let start_ns = self.gate().is_open().then(now_ns);
        let result = call();
        self.guard(|| {
            let timed = start_ns.map(|start_ns| (start_ns, now_ns().saturating_sub(start_ns)));
            then(&result);
            if let Some((start_ns, driver_ns)) = timed {
                if matches!(kind, CallKind::Wait | CallKind::Display) {
                    self.gate().budget().waited(start_ns, start_ns + driver_ns);
                }
                self.call(self.enter(start_ns).finish(kind, driver_ns));
            }
        });
        result
    }

    /// Whether to time work now. Only `--light` rations the APIs whose timing is cheap, and whose
    /// counts come with it.
    #[inline]
    pub fn times_cheap_work(&self) -> bool {
        !self.gate().is_light() || self.gate().wants_timing(now_ns())
    }

    /// Notes what that has cost.
    pub fn spend_on_cheap_work(&self, cost_ns: u64) {
        if self.gate().is_light() {
            self.gate().budget().spend(now_ns(), cost_ns);
        }
    }
}

/// When the calls began that are issuing work which the probe does not hold yet.
#[derive(Default)]
pub struct Issuing(Mutex<IssuingState>);

#[derive(Default)]
struct IssuingState {
    starts_ns: Vec<u64>,
    latest_start_ns: u64,
    settled_ns: u64,
}

/// Holds back settling until it is dropped.
pub struct Issue<'a> {
    of: &'a Issuing,
    pub start_ns: u64,
}

impl Issuing {
    pub fn begin(&self) -> Issue<'_> {
        let mut state = self.0.lock();
        let start_ns = now_ns();
        state.starts_ns.push(start_ns);
        state.latest_start_ns = start_ns;
        Issue { of: self, start_ns }
    }

    /// Has `collect` report what has run and give the start of the oldest call whose work it still
    /// holds, and settles up to there. With no news it does so only now and then, unless it must.
    pub fn settle(&self, recorder: &Recorder, must: bool, collect: impl FnOnce() -> Option<u64>) {
        let state = self.0.lock();
        let known_ns = state.starts_ns.iter().copied().min().unwrap_or_else(now_ns);
        drop(state);
        let settled_ns = collect().map_or(known_ns, |oldest_ns| oldest_ns.min(known_ns));
        let mut state = self.0.lock();
        let is_due = recorder.gate().is_open() && settled_ns >= state.settled_ns + IDLE_SETTLE_NS;
        if must || is_due || state.latest_start_ns >= state.settled_ns {
            state.settled_ns = settled_ns;
            drop(state);
            recorder.settled(settled_ns);
        }
    }
}

impl Drop for Issue<'_> {
    fn drop(&mut self) {
        let starts_ns = &mut self.of.0.lock().starts_ns;
        let index = starts_ns.iter().position(|&ns| ns == self.start_ns);
        index.map(|index| starts_ns.swap_remove(index));
    }
}
