//! What the probe does before and after each call that a hook tells it of.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use gputally_nvidia::Error;
use gputally_nvidia::cuda::{Cuda, GraphExec, KernelLaunch, Stream};
use gputally_spool::{Call, CallKind, now_ns};
use parking_lot::RwLockReadGuard;

use super::bracketed::{Bracketed, Ending, Issuing};
use super::hook::{self, Issue, Outcome, Request};
use super::traced::TracedCall;
use super::{Probe, scopes};

/// Reading a window's times takes longer than this, and reading one replay's does not.
const COSTLY_HARVEST_NS: u64 = 10_000;

/// A call that has gone on to the driver.
pub enum Begun {
    /// With what keeps CUPTI from taking over within it.
    Bracketed(Issuing, RwLockReadGuard<'static, ()>),
    Traced(TracedCall),
    /// Its work goes into a graph.
    Captured(Stream),
    /// It gives work that will go uncounted if it succeeds.
    Unfollowed(Error),
    BeginningCapture,
    /// With the stream, if it is capturing.
    EndingCapture(Option<Stream>),
    Ending(Ending),
    /// It gives no work, and began at this time.
    Host(u64),
    Query,
    Ignored,
}

impl Begun {
    /// The graph to launch in place of the program's.
    pub fn substitute(&self) -> Option<GraphExec> {
        match self {
            Self::Bracketed(issuing, _) => issuing.substitute(),
            _ => None,
        }
    }
}

impl Probe {
    /// Calls `forward` if a launch needs no more than counting, in place of `begin` and `end`.
    #[inline(always)]
    pub fn repeat(&self, launch: KernelLaunch, stream: Stream, forward: impl FnOnce() -> bool) {
        let _steady = self.handing_over.read();
        let is_plain = self.captures.load(SeqCst) == 0 && hook::unknown_variant().is_none();
        if let Some(bracketed) = self.bracketing().filter(|_| is_plain) {
            bracketed.repeat(launch, stream, forward);
        }
    }

    pub fn begin(&'static self, request: Request) -> Begun {
        match request {
            Request::Issue(issue, stream) => return self.begin_issue(issue, stream),
            Request::Query => return Begun::Query,
            Request::EndContext(context) => {
                let ending = self.bracketed.as_ref().map(|it| it.before_ending(context));
                return ending.map_or(Begun::Ignored, Begun::Ending);
            }
            Request::Unfamiliar(what) => {
                let why = Error::new(format!("it uses {what}"));
                if !self.hand_over(&why) {
                    return Begun::Unfollowed(why);
                }
            }
            Request::Instantiate(graph, flags) => {
                if let Some(why) = self.bracketing().and_then(|it| it.objection_to(graph, flags)) {
                    self.hand_over_for_graph(why);
                }
            }
            Request::BeginCapture => {
                let _steady = self.handing_over.read();
                self.captures.fetch_add(1, SeqCst);
                return Begun::BeginningCapture;
            }
            Request::EndCapture(stream) => {
                return Begun::EndingCapture(is_capturing(stream).then_some(stream));
            }
            Request::Unload => self.works.forget_functions(),
            Request::Free(address) => {
                self.works
                    .devices
                    .memories()
                    .for_each(|it| it.remove(self.recorder, address.0 as u64));
            }
            Request::DestroyStream(stream) => {
                self.bracketed.iter().for_each(|it| it.forget_stream(stream))
            }
            Request::DestroyGraph(graph) => self.origins.forget(graph),
            Request::DestroyExec(exec) => {
                self.bracketed.iter().for_each(|it| it.forget_graph(exec))
            }
            Request::Mark(is_marked) => self.mark(is_marked),
            Request::OwnProfiler => self.make_way(),
            Request::Other => {}
        }
        Begun::Host(now_ns())
    }

    fn begin_issue(&'static self, issue: Issue, stream: Stream) -> Begun {
        if is_capturing(stream) {
            return Begun::Captured(stream);
        }
        if let Some(name) = hook::unknown_variant().filter(|_| self.traced.get().is_none()) {
            let why = Error::new(format!("it has a newer {name} than gputally knows"));
            if !self.hand_over(&why) {
                self.missed_work(&why);
            }
        }
        let steady = self.handing_over.read();
        let Some(bracketed) = self.bracketing() else {
            if matches!(issue, Issue::Graph(_)) {
                self.doubt_early_graph();
            }
            let call = self.traced().and_then(|traced| traced.begin(issue, stream));
            return call.map_or(Begun::Ignored, Begun::Traced);
        };
        let why = match bracketed.begin(issue, stream) {
            Ok(Ok(Some(issuing))) => return Begun::Bracketed(issuing, steady),
            Ok(Ok(None)) => return Begun::Ignored,
            Ok(Err(error)) => return Begun::Unfollowed(error),
            Err(why) => why,
        };
        drop(steady);
        if self.hand_over(&why) { self.begin_issue(issue, stream) } else { Begun::Unfollowed(why) }
    }

    /// `outcome` is `None` if the call failed.
    pub fn end(&'static self, begun: Begun, outcome: Option<Outcome>) {
        match (begun, outcome, &self.bracketed) {
            (Begun::Bracketed(issuing, steady), outcome, Some(bracketed)) => {
                let has_waited = bracketed.end(issuing, outcome.is_some());
                drop(steady);
                if has_waited {
                    self.harvest_between_calls();
                }
            }
            (Begun::Ending(ending), outcome, Some(bracketed)) => {
                bracketed.after_ending(ending, outcome.is_some());
            }
            (Begun::Traced(call), Some(_), _) => {
                let has_waited = self.traced().is_some_and(|traced| traced.end(call));
                if has_waited {
                    self.harvest_between_calls();
                }
            }
            (Begun::Captured(stream), Some(_), _) => {
                if let Ok(Some((graph, node))) = Cuda::load().map(|it| it.last_captured(stream)) {
                    self.origins.add(graph, node, self.recorder.lasting_site());
                }
            }
            (Begun::Unfollowed(why), Some(_), _) => {
                self.missed_work(&why);
                self.hand_over(&why);
            }
            (Begun::BeginningCapture, None, _) | (Begun::EndingCapture(_), Some(_), _) => {
                self.forget_capture();
            }
            // The call that ends a spoilt capture fails.
            (Begun::EndingCapture(Some(stream)), None, _) if !is_capturing(stream) => {
                self.forget_capture();
            }
            (Begun::Query, Some(_), _) => self.harvest_between_calls(),
            (Begun::Host(start_ns), Some(outcome), _) => self.end_host_call(start_ns, outcome),
            _ => {}
        }
    }

    fn forget_capture(&self) {
        _ = self.captures.fetch_update(SeqCst, SeqCst, |captures| captures.checked_sub(1));
    }

    /// Reports the work that the program knows to be done, so that it survives an `_exit` that comes
    /// next. Says whether that was costly.
    fn harvest_on_budget(&self, from_ns: u64) -> bool {
        self.harvest();
        let harvested_ns = now_ns();
        let cost_ns = harvested_ns.saturating_sub(from_ns);
        if cost_ns >= COSTLY_HARVEST_NS {
            self.recorder.gate().budget().spend(harvested_ns, cost_ns);
        }
        cost_ns >= COSTLY_HARVEST_NS
    }

    /// The same where no call's record covers the time that it takes.
    fn harvest_between_calls(&self) {
        let from_ns = now_ns();
        if self.harvest_on_budget(from_ns) {
            self.record_own_work(from_ns);
        }
    }

    /// Notes that none of the time since then was the program's doing.
    pub(super) fn record_own_work(&self, from_ns: u64) {
        if self.recorder.gate().is_open() {
            self.recorder.call(self.recorder.enter(from_ns).finish(CallKind::Load, 0));
        }
    }

    fn end_host_call(&'static self, start_ns: u64, outcome: Outcome) {
        let returned_ns = now_ns();
        let with_graphs = |follow: &mut dyn FnMut(&Bracketed)| {
            self.bracketing().into_iter().for_each(follow);
            Some(CallKind::Load)
        };
        let kind = match outcome {
            Outcome::Instantiated(exec, graph, flags) => with_graphs(&mut |it| {
                it.instantiated(exec, graph, flags, |node| self.origins.of(graph, node))
            }),
            Outcome::Updated(exec, graph) => {
                with_graphs(&mut |it| it.updated(exec, graph, |node| self.origins.of(graph, node)))
            }
            Outcome::ChangedNode(exec, node, mut change) => {
                with_graphs(&mut |it| it.changed_node(exec, node, change.take()));
                None
            }
            Outcome::EnabledNode(exec, node, is_enabled) => {
                with_graphs(&mut |it| it.enabled_node(exec, node, is_enabled));
                None
            }
            Outcome::AddedNode(graph, node) => {
                self.origins.add(graph, node, self.recorder.lasting_site());
                None
            }
            Outcome::CreatedStream => {
                self.foresee_crowded_streams();
                None
            }
            Outcome::Waited => {
                self.hand_over_if_due();
                self.recorder.gate().budget().waited(start_ns, returned_ns);
                self.harvest_on_budget(returned_ns);
                Some(CallKind::Wait)
            }
            Outcome::Loaded => Some(CallKind::Load),
            Outcome::Allocated(address, bytes) => {
                let gpu = Cuda::load().and_then(Cuda::current_gpu).ok();
                let memory = gpu.and_then(|gpu| self.works.devices.memory_of(gpu));
                memory.inspect(|memory| memory.add(self.recorder, address.0 as u64, bytes));
                Some(CallKind::Allocate)
            }
            Outcome::Freed => {
                self.harvest();
                Some(CallKind::Allocate)
            }
            Outcome::OwnTracing(is_on) => {
                self.has_own_profiler.store(true, Relaxed);
                self.bracketed.iter().for_each(|bracketed| bracketed.set_paused(is_on));
                None
            }
            Outcome::Other => None,
        };
        if let Some(kind) = kind.filter(|_| self.recorder.gate().is_open()) {
            let call =
                self.recorder.enter(start_ns).finish(kind, returned_ns.saturating_sub(start_ns));
            self.recorder.call(Call { scope: scopes::current(), ..call });
        }
    }
}

fn is_capturing(stream: Stream) -> bool {
    Cuda::load().is_ok_and(|cuda| cuda.is_capturing(stream) == Ok(true))
}
