//! One pass of hardware counters around each call of one command buffer.

use std::hash::{BuildHasher, Hash};

use ash::vk;
use gputally_core::backend::Recorder;
use gputally_core::{Event, Query, Raw};
use gputally_spool::Notice;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use super::MAX_VIEWS;
use crate::vulkan::device::Meter;
use crate::vulkan::record::{Missing, Slot, Usage};

/// The gauge of a command buffer that is being recorded.
pub struct Gauging {
    /// A hash of its labels and pipelines so far.
    kind: u64,
    gauge: Option<Gauge>,
    /// Why no more calls are gauged.
    ended: Option<Missing>,
    spans: u32,
}

impl Gauging {
    pub fn new(meter: &Meter, usage: &Usage, has_queries: bool) -> Self {
        let ended = match &meter.collector.rotation {
            None => Some(Missing::NotApplicable),
            Some(rotation) => {
                let able = has_queries && !usage.secondary && usage.family.index == rotation.family;
                (!able).then_some(Missing::Ungauged)
            }
        };
        Self { kind: 0, gauge: None, ended, spans: 0 }
    }

    /// Notes something that tells this buffer from the frame's others.
    pub fn note(&mut self, feature: impl Hash) {
        if self.ended.is_none() {
            self.kind = FxBuildHasher.hash_one((self.kind, feature));
        }
    }

    /// Takes a pass, unless it has one. This must be outside a render pass.
    pub fn start(&mut self, meter: &Meter, commands: vk::CommandBuffer) {
        let Some(rotation) = &meter.collector.rotation else { return };
        if self.ended.is_some() || self.gauge.is_some() {
            return;
        }
        match rotation.begin(self.kind, commands) {
            None => self.ended = Some(Missing::Resting),
            Some(Err(error)) => self.ended = Some(refused(meter, &error)),
            Some(Ok((pass, recorder))) => {
                let events = rotation.plan.passes()[pass].events();
                let counts =
                    |event: &Event| matches!(event, Event::Query(query) if *query != Query::TimeNs);
                self.gauge = Some(Gauge {
                    pass,
                    width: events.len(),
                    has_queries: events.iter().any(counts),
                    state: Mutex::new(State { recorder, submitted: 0, unread: false }),
                });
            }
        }
    }

    /// Whether its pass has occlusion or statistics queries, which exclude the layer's own.
    pub fn has_queries(&self) -> bool {
        self.gauge.as_ref().is_some_and(|gauge| gauge.has_queries)
    }

    pub fn begin_span(&mut self, meter: &Meter, views: u32, programs_query: bool) -> Slot {
        if let Some(why) = self.ended {
            return Err(why);
        }
        let gauge = self.gauge.as_mut().filter(|_| views <= MAX_VIEWS).ok_or(Missing::Ungauged)?;
        if gauge.has_queries && programs_query {
            return Err(Missing::ProgramsQuery);
        }
        gauge.state.get_mut().recorder.begin_span().map_err(|error| refused(meter, &error))?;
        self.spans += 1;
        Ok(self.spans - 1)
    }

    /// Follows a `begin_span` that succeeded.
    pub fn end_span(&mut self) {
        if let Some(gauge) = &mut self.gauge {
            // A span that does not end has no result.
            _ = gauge.state.get_mut().recorder.end_span();
        }
    }

    /// Gauges no more calls. This must be outside a render pass, and none may be suspended.
    pub fn end(&mut self) {
        if self.ended.is_none() {
            self.ended = Some(Missing::Ungauged);
            self.gauge.iter_mut().for_each(|gauge| _ = gauge.state.get_mut().recorder.end());
        }
    }

    pub fn finish(mut self) -> Option<Gauge> {
        self.end();
        self.gauge
    }
}

fn refused(meter: &Meter, error: &gputally_core::Error) -> Missing {
    if meter.collector.first_refusal() {
        let cause = format!("some Vulkan work has no hardware counters: {error}");
        meter.recorder.notice(Notice::new(cause, "ask for fewer counters, or pass --skip"));
    }
    Missing::Refused
}

/// A recording's hardware counters. All of its executions write the same ones.
pub struct Gauge {
    pub pass: usize,
    /// How many values a call has.
    pub width: usize,
    has_queries: bool,
    state: Mutex<State>,
}

struct State {
    recorder: Box<dyn Recorder>,
    submitted: u64,
    unread: bool,
}

/// One execution of a gauge.
#[derive(Clone, Copy, Default)]
pub struct Ticket {
    number: u64,
    /// Reading resets the queries, so this is only where the execution before was not read.
    needs_reset: bool,
}

impl Gauge {
    /// Whether another execution would overwrite results that have not been read.
    pub fn is_unread(&self) -> bool {
        self.state.lock().unread
    }

    /// Comes before each execution is submitted, and returns its ticket.
    pub fn submit(&self) -> Ticket {
        let mut state = self.state.lock();
        state.submitted += 1;
        Ticket { number: state.submitted, needs_reset: std::mem::replace(&mut state.unread, true) }
    }

    /// Records the reset of its queries, which must be in another command buffer than they are.
    pub fn reset(&self, ticket: Ticket, commands: vk::CommandBuffer) {
        if !ticket.needs_reset {
            return;
        }
        // SAFETY: `commands` is the layer's own, and runs just before the gauged buffer.
        unsafe { gputally_vulkan::record_reset(&*self.state.lock().recorder, commands) };
    }

    /// The values of an execution that has completed, call after call.
    pub fn read(&self, ticket: Ticket) -> Result<Vec<Raw>, Missing> {
        let mut state = self.state.lock();
        if state.submitted != ticket.number {
            return Err(Missing::Overwritten);
        }
        let readings = state.recorder.read().ok().flatten();
        state.unread = readings.is_none();
        readings.map(|readings| readings.values).ok_or(Missing::NoResult)
    }
}
