//! One call that gives the GPU work: it is counted, and bracketed if the budget allows.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use gputally_nvidia::Result;
use gputally_nvidia::cuda::{GraphExec, KernelLaunch, Route, Stream};
use gputally_spool::{Call, CallId, CallKind, Issued, Span, StackId, WorkId, now_ns};
use parking_lot::Mutex;

use super::graphs::Replayable;
use super::pending::{Pending, StampedReplay, Timed};
use super::queues::{Floor, QueueKey, Turn};
use super::sightings::KernelSite;
use super::station::Station;
use super::stopwatch::Bracket;
use super::{Bracketed, repeats};
use crate::cuda::hook::Issue;
use crate::cuda::{scopes, works};
use crate::guest;

/// Sets our ids apart from CUPTI's, which may take over.
const OWN_CALL: u32 = 1 << 31;
/// A replay that takes so long is timed as a whole, outside the budget, when its launches are not.
const WORTH_TWO_EVENTS_NS: u64 = 500_000;

/// Boxed, since few calls have one, and a call is moved several times.
type Timing = Box<(Bracket, Timed)>;

/// A call that is under way.
pub struct Issuing {
    station: Arc<Station>,
    stream: Stream,
    turn: Turn,
    floor: Option<Floor>,
    issued: Issued,
    graph: Option<Arc<Mutex<Replayable>>>,
    /// What the call is as well, if it holds the host until the copy is done.
    holds_host: Option<CallKind>,
    /// Whether the stream has nothing left to do once the call returns.
    drains_stream: bool,
    stack: Option<StackId>,
    timing: Option<Timing>,
    start_ns: u64,
    /// When the work of timing began, and when the call went on to the driver.
    timing_from_ns: u64,
    forwarded_ns: u64,
}

impl Issuing {
    /// The graph to launch in place of the program's.
    pub fn substitute(&self) -> Option<GraphExec> {
        match self.timing.as_deref() {
            Some((_, Timed::Replay(replay))) => Some(replay.copy),
            _ => None,
        }
    }
}

impl Bracketed {
    /// `Ok(Err(_))` if the call could not be understood, as happens when it is about to fail.
    /// `Err(_)` if this process can no longer be followed so.
    pub fn begin(&self, issue: Issue, stream: Stream) -> Result<Result<Option<Issuing>>> {
        let is_open = self.recorder.gate().is_open();
        let mut start_ns = if is_open { now_ns() } else { 0 };
        let station = match self.cuda.context_of(stream) {
            Ok(context) => self.station(context)?,
            Err(error) => return Ok(Err(error)),
        };
        let (mut graph, mut holds_host, mut may_copy) = (None, None, false);
        let (stack, mut drains_stream) = (is_open.then(|| self.recorder.site()).flatten(), false);
        let counted = |issued| (issued, self.sightings.count(issued, stack));
        let (issued, number) = match issue {
            Issue::Graph(exec) => {
                let known = graph.insert(self.graph(exec)?);
                may_copy = self.keep_order(exec, &mut known.lock(), &station, stream)?;
                if !is_open {
                    // Its stream counts against the channels, as a kernel's does below.
                    station.queues.begin_turn(stream, now_ns(), true);
                    return Ok(Ok(None));
                }
                counted(Issued::Bundle(known.lock().bundle(self.recorder)))
            }
            Issue::Kernel(_) if !is_open => {
                let turn = station.queues.begin_turn(stream, now_ns(), true);
                repeats::note_destination(stream, station.context, &turn.queue);
                return Ok(Ok(None));
            }
            _ if !is_open => return Ok(Ok(None)),
            Issue::Kernel(launch) => {
                let site = KernelSite::new(station.context, launch).with_stack(stack);
                let known = self.sightings.count_known(site, self.works.era(), |_| true).map(Ok);
                match known.unwrap_or_else(|| self.learn(site, launch, &station, &mut start_ns)) {
                    Ok((work, number)) => (Issued::Work(work), number),
                    Err(error) => return Ok(Err(error)),
                }
            }
            Issue::Transfer { transfer, is_blocking } => {
                let route;
                (route, holds_host) = works::route_of(self.cuda, transfer, is_blocking);
                drains_stream = holds_host.is_some() && route == Route::DeviceToHost;
                counted(Issued::Copy(self.works.transfer(station.gpu, route), transfer.bytes))
            }
        };
        let has_kernels = !matches!(issued, Issued::Copy(..));
        let turn = station.queues.begin_turn(stream, start_ns, has_kernels);
        if matches!(issued, Issued::Work(_)) {
            repeats::note_destination(stream, station.context, &turn.queue);
        }
        let (timing, floor, timing_from_ns) = (None, None, now_ns());
        #[rustfmt::skip]
        let mut issuing = Issuing {
            station, stream, turn, floor, issued, graph, holds_host, drains_stream, stack, timing,
            start_ns, timing_from_ns, forwarded_ns: timing_from_ns,
        };
        let gate = self.recorder.gate();
        let is_wanted = gate.wants_timing(start_ns) | gate.budget().is_rare(number);
        let may_time = (is_wanted || issuing.graph.is_some()) && !self.is_paused.load(Relaxed);
        let is_first = issuing.turn.is_first_kernel;
        if may_time || is_first {
            let floor = issuing.station.queues.take_floor(is_wanted || is_first);
            // Only now, since more streams may have begun meanwhile.
            let streams = issuing.station.queues.with_kernels();
            if self.channels.allow_bracket(&issuing.turn, stream, streams)
                && may_time
                && floor.is_some()
            {
                let in_full = is_wanted && (may_copy || issuing.graph.is_none());
                issuing.timing = self.open_bracket(&issuing, issue, in_full);
            }
            let keeps_floor = (is_first || issuing.timing.is_some()) && holds_host.is_none();
            (issuing.floor, issuing.forwarded_ns) = (floor.filter(|_| keeps_floor), now_ns());
        }
        Ok(Ok(Some(issuing)))
    }

    /// The row and the number of a launch from a new site. The launch starts after any loading.
    #[cold]
    fn learn(
        &self,
        site: KernelSite,
        launch: KernelLaunch,
        station: &Station,
        start_ns: &mut u64,
    ) -> Result<(WorkId, u64)> {
        let era = self.works.era();
        let (work, loaded_from_ns) =
            self.works.launched(self.cuda, station.context, station.gpu, launch)?;
        if let Some(from_ns) = loaded_from_ns {
            let load_ns = now_ns().saturating_sub(from_ns);
            self.recorder.call(self.recorder.enter(*start_ns).finish(CallKind::Load, load_ns));
            *start_ns = now_ns();
        }
        Ok((work, self.sightings.count_new(site, work, era)))
    }

    /// The driver orders a graph's launches whatever their streams, and does not know that our copy
    /// is the same graph. Says whether the copy may run now, which it may in the stream of the last.
    fn keep_order(
        &self,
        exec: GraphExec,
        graph: &mut Replayable,
        station: &Arc<Station>,
        stream: Stream,
    ) -> Result<bool> {
        if !Arc::ptr_eq(&graph.station, station) {
            return Err("it launches a graph in another context than it was made in".into());
        }
        let queue = QueueKey::of(stream);
        let is_same = graph.last_queue.replace(queue).is_none_or(|last| last == queue);
        if let Some(end) = (!is_same).then(|| station.end_of_copy(exec)).flatten() {
            self.cuda.wait_for_event(stream, end)?;
        }
        Ok(is_same)
    }

    #[inline(never)]
    fn open_bracket(&self, issuing: &Issuing, issue: Issue, in_full: bool) -> Option<Timing> {
        let Issuing { station, stream, .. } = issuing;
        let _current = station.enter()?;
        let timed = match (issuing.issued, issue, &issuing.graph) {
            (Issued::Work(work), ..) => Timed::Kernel(work),
            (Issued::Copy(work, bytes), ..) => Timed::Transfer(work, bytes),
            (_, Issue::Graph(exec), Some(graph)) => timed_replay(exec, &mut graph.lock(), in_full)?,
            _ => return None,
        };
        let holds = issuing.holds_host.is_none() && !matches!(timed, Timed::WholeReplay(_));
        let bracket = station.bracket(holds, self.recorder.gate().timing_until_ns())?;
        let opened = bracket.hold(self.cuda, *stream).and_then(|()| match timed {
            Timed::Replay(_) => Ok(()),
            _ => self.cuda.record(bracket.start, *stream),
        });
        if opened.is_err() {
            station.recycle(bracket);
            return None;
        }
        Some(Box::new((bracket, timed)))
    }

    /// Gives the bracket back if it holds just this call's work.
    #[inline(never)]
    fn close_bracket(&self, issuing: &mut Issuing, has_succeeded: bool) -> Option<Timing> {
        let (mut bracket, timed) = *issuing.timing.take()?;
        let Issuing { station, stream, .. } = &*issuing;
        let _current = station.enter();
        let fetched = match &timed {
            Timed::Replay(replay) => self.cuda.record(bracket.start, *stream).and_then(|()| {
                self.cuda.fetch(
                    *stream,
                    replay.stamps.words.first,
                    station.words,
                    replay.reading.words.clone(),
                )
            }),
            _ => Ok(()),
        };
        let closed = fetched.and_then(|()| self.cuda.record(bracket.end, *stream));
        bracket.release();
        issuing.graph.iter().for_each(|graph| graph.lock().spare_memory());
        let is_own = matches!(timed, Timed::Replay(_)) || issuing.turn.is_alone();
        if has_succeeded && closed.is_ok() && is_own {
            // The program may leave by `_exit` as soon as it has its data.
            if issuing.drains_stream {
                bracket.await_briefly(self.cuda);
            }
            return Some(Box::new((bracket, timed)));
        }
        station.recycle(bracket);
        None
    }

    /// Says whether the call has waited for its work.
    pub fn end(&self, mut issuing: Issuing, has_succeeded: bool) -> bool {
        let (returned_ns, budget) = (now_ns(), self.recorder.gate().budget());
        let was_bracketed = issuing.timing.is_some();
        let timing =
            was_bracketed.then(|| self.close_bracket(&mut issuing, has_succeeded)).flatten();
        drop(issuing.floor.take());
        let timed = timing.as_deref().map(|(_, timed)| timed);
        let Issuing { station, turn, issued, stack, start_ns, forwarded_ns, .. } = issuing;
        let end_ns = if was_bracketed { now_ns() } else { returned_ns };
        let gpu_ns = timed.map_or(0, |timed| timed.gpu_cost_ns(&station.calibration));
        // A graph would have begun to run while the rest of it was issued, but a copy is held.
        let is_held_copy = matches!(timed, Some(Timed::Replay(_)));
        let ours_from_ns = if is_held_copy { forwarded_ns } else { returned_ns };
        let after_ns = end_ns.saturating_sub(ours_from_ns) + gpu_ns;
        budget.waited(forwarded_ns, returned_ns);
        let cost_ns = forwarded_ns.saturating_sub(issuing.timing_from_ns) + after_ns;
        if cost_ns > 0 && !matches!(timed, Some(Timed::WholeReplay(_))) {
            budget.spend(end_ns, cost_ns);
        }

        let queue = turn.queue.id;
        let kind = match timed.and_then(Timed::launches) {
            Some(launches) => CallKind::Timed(Some(launches)),
            None => CallKind::Untimed { issued, queue },
        };
        let added_ns = forwarded_ns.saturating_sub(start_ns) + after_ns;
        let call = self.call(Span::between(start_ns, end_ns), kind, stack, added_ns);
        has_succeeded.then(|| self.recorder.call(call));
        if let Some(timing) = timing {
            let (bracket, timed) = *timing;
            station.await_bracket(Pending {
                call: call.id,
                called_ns: start_ns,
                queue,
                bracket,
                timed,
            });
        }
        drop(turn);
        let holds_host = issuing.holds_host.filter(|_| has_succeeded);
        if let Some(kind) = holds_host {
            let span = Span::between(forwarded_ns, returned_ns);
            self.recorder.call(Call {
                id: self.recorder.next_call(),
                span,
                kind,
                added_ns: 0,
                ..call
            });
        }
        holds_host.is_some()
    }

    /// The record of a call that this thread has just made.
    #[inline(always)]
    pub(super) fn call(
        &self,
        span: Span,
        kind: CallKind,
        stack: Option<StackId>,
        added_ns: u64,
    ) -> Call {
        let (id, thread) = (CallId(self.recorder.next_call().0 | OWN_CALL), guest::thread_id());
        let added_ns = added_ns.try_into().unwrap_or(u32::MAX);
        Call { id, thread, span, kind, stack, scope: scopes::current(), added_ns }
    }
}

fn timed_replay(original: GraphExec, graph: &mut Replayable, in_full: bool) -> Option<Timed> {
    let pace = Arc::clone(&graph.pace);
    let stamped = (in_full && !graph.parts.is_empty()).then(|| graph.stamped()).flatten();
    let replay = stamped.and_then(|(copy, stamps)| {
        let (reading, parts) =
            (graph.station.words_for_reading(stamps.count)?, Arc::clone(&graph.parts));
        Some(StampedReplay { original, copy, parts, stamps, reading, pace: Arc::clone(&pace) })
    });
    let is_long = pace.replay_ns() >= WORTH_TWO_EVENTS_NS;
    replay.map(Timed::Replay).or(is_long.then_some(Timed::WholeReplay(pace)))
}
