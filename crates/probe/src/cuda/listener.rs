//! Hands the program's calls into the driver to the parts of the probe that need them.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use gputally_nvidia::cupti::callbacks::{Event, Topic};
use gputally_spool::{Mode, Settings};
use parking_lot::MutexGuard;

use super::{PROBE, Probe, State, scopes};

/// The driver may hold locks of its own in a callback, which the holder of ours may be waiting for.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// Launch calls that have begun and not returned, and are not being measured.
static IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// How deep this thread is in launch calls, and the correlation id of the outermost.
    static CALL: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
    /// Held from the start to the end of a measured launch, so that no other falls in its range.
    static MEASURING: RefCell<Option<MutexGuard<'static, State>>> = const { RefCell::new(None) };
}

/// None by default, which leaves the program free to start a profiler of its own.
pub fn topics(settings: &Settings) -> Vec<Topic> {
    let (exact, instructions) = (settings.mode == Mode::Exact, settings.mode == Mode::Instructions);
    let topics = [
        (Topic::Launches, exact),
        (Topic::AllWork, settings.nvtx),
        (Topic::Marks, settings.marked_region),
        (Topic::Contexts, exact || instructions),
        (Topic::Modules, instructions),
    ];
    topics.into_iter().filter_map(|(topic, wanted)| wanted.then_some(topic)).collect()
}

pub fn listen(event: Event<'_>) {
    let Some(probe) = PROBE.get() else { return };
    let is_exact = probe.run.settings.mode == Mode::Exact;
    let correlation = match event {
        Event::Launching(launch) => Some(launch.correlation),
        Event::LaunchingGraph(correlation) | Event::OtherCall(correlation) => Some(correlation),
        _ => None,
    };
    if let Some(correlation) = correlation.filter(|_| probe.run.settings.nvtx) {
        probe.spool.guard(|| scopes::note_call(correlation));
    }
    match event {
        Event::Launching(_) | Event::LaunchingGraph(_) if is_exact => {
            enter_launch(probe, event, correlation.unwrap_or(0));
        }
        Event::Launched(succeeded) if is_exact => leave_launch(probe, succeeded),
        Event::Launching(_)
        | Event::LaunchingGraph(_)
        | Event::Launched(_)
        | Event::OtherCall(_) => {}
        _ if CALL.get().0 > 0 => {}
        _ => drop(probe.spool.guard(|| probe.rare_event(event))),
    }
}

fn enter_launch(probe: &'static Probe, event: Event<'_>, correlation: u32) {
    let (depth, outer) = CALL.get();
    CALL.set((depth + 1, if depth == 0 { correlation } else { outer }));
    if depth > 0 {
        return;
    }
    let counted = probe.spool.guard(|| {
        let mut state = probe.state.lock();
        let State { tracer, exact: Some(exact), .. } = &mut *state else { return false };
        let alone = IN_FLIGHT.load(Ordering::Acquire) == 0 && MEASURING.try_with(|_| ()).is_ok();
        match event {
            Event::Launching(launch) if exact.launching(&launch, alone, tracer) => {
                MEASURING.set(Some(state));
                return true;
            }
            Event::LaunchingGraph(_) => exact.launching_graph(tracer),
            _ => {}
        }
        // Under the lock, so that the next launch to be measured sees it.
        IN_FLIGHT.fetch_add(1, Ordering::AcqRel);
        true
    });
    if counted != Some(true) {
        IN_FLIGHT.fetch_add(1, Ordering::AcqRel);
    }
}

fn leave_launch(probe: &Probe, succeeded: bool) {
    let (depth, correlation) = CALL.get();
    CALL.set((depth.saturating_sub(1), correlation));
    if depth != 1 {
        return;
    }
    if let Ok(Some(mut state)) = MEASURING.try_with(RefCell::take) {
        // Even if measuring has been turned off meanwhile: the range must be left.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            let State { tracer, exact, .. } = &mut *state;
            exact.as_mut().map(|exact| exact.launched(succeeded, tracer))
        }));
        return;
    }
    IN_FLIGHT.fetch_sub(1, Ordering::AcqRel);
    if !succeeded {
        probe
            .spool
            .guard(|| probe.state.lock().exact.as_mut().map(|exact| exact.forget(correlation)));
    }
}

impl Probe {
    fn rare_event(&self, event: Event<'_>) {
        self.instructions.iter().for_each(|instructions| instructions.note(event));
        if matches!(
            event,
            Event::ModuleLoaded(_) | Event::ModuleUnloading(_) | Event::ContextCreated(_)
        ) {
            return;
        }
        let Some(mut state) = self.state.try_lock_for(LOCK_PATIENCE) else { return };
        let State { tracer, exact, has_marked, .. } = &mut *state;
        match (event, exact) {
            (Event::Mark(on), _) if self.run.settings.marked_region => {
                *has_marked |= on;
                self.spool.gate().set_marked(on);
                self.check(tracer.set_marked(on));
            }
            (Event::CaptureBeginning, Some(exact)) => exact.captures += 1,
            (Event::CaptureEnded, Some(exact)) => exact.captures = exact.captures.saturating_sub(1),
            (Event::ContextEnding(context), Some(exact)) => exact.context_ending(context, tracer),
            _ => {}
        }
    }
}
