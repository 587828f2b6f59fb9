//! Hands CUPTI's news of the program's calls to the parts of the probe that need them.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use gputally_nvidia::cupti::callbacks::{self, Event, Topic};
use gputally_spool::{Mode, Settings, now_ns};
use parking_lot::MutexGuard;

use super::traced::{LOCK_PATIENCE, TraceState, Traced};
use super::{PROBE, Probe, hook, scopes};

/// Launch calls that have begun and not returned, and are not being measured.
static IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static CORRELATION: Cell<Option<u32>> = const { Cell::new(None) };
    /// What exact mode has added to this thread's call. All of a counted launch is its doing.
    static EXACTS_NS: Cell<u64> = const { Cell::new(0) };
    /// How deep this thread is in launch calls, and the correlation id of the outermost.
    static CALL: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
    /// Held from the start to the end of a measured launch, so that no other falls in its range.
    static MEASURING: RefCell<Option<MutexGuard<'static, TraceState>>> = const { RefCell::new(None) };
}

/// Only the hooks can give the subscription up for the program's own profiler, so without them it
/// is taken only for a flag that needs it.
pub fn topics(settings: &Settings) -> Vec<Topic> {
    let (exact, instructions) = (settings.mode == Mode::Exact, settings.mode == Mode::Instructions);
    let topics = [
        (Topic::Launches, exact),
        (Topic::AllWork, settings.nvtx || hook::is_in_place()),
        (Topic::Nodes, hook::is_in_place()),
        (Topic::Marks, settings.marked_region),
        (Topic::Contexts, exact || instructions),
        (Topic::Modules, instructions),
    ];
    topics.into_iter().filter_map(|(topic, wanted)| wanted.then_some(topic)).collect()
}

/// CUPTI's id for the first call that gave work on this thread since this was last asked.
pub fn take_correlation() -> Option<u32> {
    CORRELATION.take()
}

/// What exact mode has added to this thread's calls since this was last asked, at most.
pub fn take_exacts_ns() -> u64 {
    EXACTS_NS.take()
}

fn as_exacts_cost(work: impl FnOnce()) {
    let began_ns = now_ns();
    hook::unhooked(work);
    let is_counted = MEASURING.try_with(|it| it.borrow().is_some()) == Ok(true);
    let cost_ns = if is_counted { u64::MAX } else { now_ns().saturating_sub(began_ns) };
    EXACTS_NS.set(EXACTS_NS.get().saturating_add(cost_ns));
}

pub fn listen(event: Event<'_>) {
    let Some((probe, traced)) = PROBE.get().and_then(|it| Some((it, it.traced()?))) else { return };
    let is_exact = probe.run.settings.mode == Mode::Exact;
    let correlation = match event {
        Event::Launching(launch) => Some(launch.correlation),
        Event::LaunchingGraph(correlation) | Event::OtherCall(correlation) => Some(correlation),
        _ => None,
    };
    CORRELATION.set(CORRELATION.get().or(correlation));
    if let Some(correlation) = correlation.filter(|_| probe.run.settings.nvtx) {
        probe.recorder.guard(|| scopes::note_call(correlation));
    }
    match event {
        Event::Launching(_) | Event::LaunchingGraph(_) if is_exact => {
            as_exacts_cost(|| enter_launch(probe, traced, event, correlation.unwrap_or(0)));
        }
        Event::Launched(succeeded) if is_exact => {
            as_exacts_cost(|| leave_launch(probe, traced, succeeded))
        }
        Event::Launching(_)
        | Event::LaunchingGraph(_)
        | Event::Launched(_)
        | Event::OtherCall(_) => {}
        _ if CALL.get().0 > 0 => {}
        _ => _ = hook::unhooked(|| probe.recorder.guard(|| rare_event(probe, traced, event))),
    }
}

fn enter_launch(probe: &Probe, traced: &'static Traced, event: Event<'_>, correlation: u32) {
    let (depth, outer) = CALL.get();
    CALL.set((depth + 1, if depth == 0 { correlation } else { outer }));
    if depth > 0 {
        return;
    }
    let counted = probe.recorder.guard(|| {
        let mut state = traced.state.lock();
        let TraceState { tracer, exact: Some(exact) } = &mut *state else { return false };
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

fn leave_launch(probe: &Probe, traced: &Traced, succeeded: bool) {
    let (depth, correlation) = CALL.get();
    CALL.set((depth.saturating_sub(1), correlation));
    if depth != 1 {
        return;
    }
    if let Ok(Some(mut state)) = MEASURING.try_with(RefCell::take) {
        // Even if measuring has been turned off meanwhile: the range must be left.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            let TraceState { tracer, exact } = &mut *state;
            exact.as_mut().map(|exact| exact.launched(succeeded, tracer))
        }));
        return;
    }
    IN_FLIGHT.fetch_sub(1, Ordering::AcqRel);
    if !succeeded {
        probe
            .recorder
            .guard(|| traced.state.lock().exact.as_mut().map(|exact| exact.forget(correlation)));
    }
}

fn rare_event(probe: &Probe, traced: &Traced, event: Event<'_>) {
    traced.instructions.iter().for_each(|instructions| instructions.note(event));
    match event {
        Event::Mark(is_marked) => probe.mark(is_marked),
        Event::NodeCloned(graph, original, copy) => {
            let found = probe.origins.of(graph, original);
            if let Some((stack, id)) =
                found.and_then(|it| Some((it, callbacks::node_id(traced.cupti, copy).ok()?)))
            {
                probe.origins.add_instance(id, stack);
            }
        }
        Event::CaptureBeginning | Event::CaptureEnded | Event::ContextEnding(_) => {
            let Some(mut state) = traced.state.try_lock_for(LOCK_PATIENCE) else { return };
            let TraceState { tracer, exact: Some(exact) } = &mut *state else { return };
            match event {
                Event::ContextEnding(context) => exact.context_ending(context, tracer),
                Event::CaptureBeginning => exact.captures += 1,
                _ => exact.captures = exact.captures.saturating_sub(1),
            }
        }
        _ => {}
    }
}
