//! Turns completed submissions into the spool's records, mostly on the spool's own thread.

mod clock;
mod counters;
mod declare;
mod output;
mod overlap;
mod results;
mod rows;
mod timeline;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use gputally_spool::{Device, Notice, Record, Span};
use parking_lot::Mutex;

pub use counters::means_of;
pub use output::Output;

use super::device::Meter;
use super::exact::{Hardware, Joiner, Rotation};
use super::record::Kind;
use super::setup::Abilities;
use super::submit::{Pending, Queue, Submission};
use clock::{Clock, Scale};
use declare::{Declared, declare};
use rows::Rows;
use timeline::Timeline;

/// How long the program's exit, or the end of a device, waits for work that it left running.
const PATIENCE: Duration = Duration::from_secs(1);
const MOMENT: Duration = Duration::from_millis(1);
/// One round takes no more than the spool can hold, since the spool is written between rounds.
const EVENTS_IN_A_ROUND: usize = 50_000;
/// The completed submissions that are remembered, to tell whether queues overlapped.
const KEPT_SPANS: usize = 512;

pub struct Collector {
    pub rotation: Option<Rotation>,
    wanted: [bool; Kind::ALL.len()],
    refused: AtomicBool,
    /// `None` once the device is closed.
    state: Mutex<Option<State>>,
}

struct State {
    clock: Clock,
    rows: Rows,
    /// By queue number.
    timelines: Vec<Timeline>,
    /// When queues were busy, oldest first.
    busy: VecDeque<(u32, Span)>,
}

impl Collector {
    /// Declares the device and its metrics.
    pub fn new(
        output: &'static Output,
        device: Device,
        abilities: &Abilities,
        hardware: Result<Hardware, String>,
    ) -> Self {
        output.spool.send(Record::Device(Box::new(device.clone())));
        let Declared { counters, exact } = declare(output, &device, abilities, hardware);
        let (rotation, joiner) = exact.unzip();
        let wanted = Kind::ALL.map(|kind| match kind {
            Kind::Samples => abilities.occlusion.is_ok() && counters.needs(kind),
            // Passes are compared by the statistics of their calls.
            _ => abilities.statistics.is_ok() && (counters.needs(kind) || rotation.is_some()),
        });
        Self {
            rotation,
            wanted,
            refused: AtomicBool::new(false),
            state: Mutex::new(Some(State {
                clock: Clock::new(abilities.tick_ns),
                rows: Rows::new(output, device.id, counters, joiner),
                timelines: Vec::new(),
                busy: VecDeque::new(),
            })),
        }
    }

    /// Whether queries of this kind are both possible and asked for.
    pub fn wants(&self, kind: Kind) -> bool {
        self.wanted[kind as usize]
    }

    /// True the first time that it is asked, so that a refusal is told once.
    pub fn first_refusal(&self) -> bool {
        !self.refused.swap(true, Ordering::Relaxed)
    }

    /// Reports what has completed, without waiting for the GPU.
    pub fn collect(&self, meter: &Meter) {
        self.collect_until(meter, None);
    }

    /// The same, with a moment for the layer's fence to follow the program's.
    pub fn collect_briefly(&self, meter: &Meter) {
        self.collect_until(meter, Some(Instant::now() + MOMENT));
    }

    fn collect_until(&self, meter: &Meter, deadline: Option<Instant>) {
        let Some(state) = &mut *self.state.lock() else { return };
        state.round(meter, deadline);
        state.rows.summarise(false);
        let hungry = state.rows.joiner.as_mut().and_then(Joiner::is_hungry);
        if let Some((rotation, hungry)) = self.rotation.as_ref().zip(hungry) {
            rotation.set_hungry(hungry);
        }
    }

    /// Reports what completes soon, and stops. Returns whether nothing is left running.
    pub fn close(&self, meter: &Meter) -> bool {
        let state = self.state.try_lock_for(5 * PATIENCE).and_then(|mut state| state.take());
        let Some(mut state) = state else { return false };
        let deadline = Instant::now() + PATIENCE;
        while state.round(meter, Some(deadline)) {}
        state.rows.summarise(true);
        let idle = meter.queues.all().iter().all(|queue| queue.busy_since().is_none());
        if !idle {
            meter.spool.notice(Notice::new(
                "the program ended with Vulkan work still pending, which the profile leaves out",
                "call vkDeviceWaitIdle before the program ends",
            ));
        }
        idle
    }
}

impl State {
    /// Returns whether anything had completed.
    fn round(&mut self, meter: &Meter, deadline: Option<Instant>) -> bool {
        let queues = meter.queues.all();
        let completed: Vec<_> =
            queues.iter().map(|queue| completed(meter, queue, deadline)).collect();
        let any = completed.iter().any(|pending| !pending.is_empty());
        let running: Vec<_> = queues.iter().filter_map(|queue| running(queue)).collect();
        if any || !running.is_empty() {
            self.clock.calibrate(meter);
        }
        self.timelines
            .extend((self.timelines.len()..queues.len()).map(|n| Timeline::new(n as u32)));

        // Every queue's work is placed in time first, so that each can see what overlapped it.
        let mut placed = Vec::new();
        for (queue, completed) in queues.iter().zip(completed) {
            placed.extend(completed.into_iter().map(|one| (queue, self.place(queue, &one), one)));
        }
        for (queue, place, pending) in placed {
            let timeline = &mut self.timelines[queue.number as usize];
            match pending {
                Pending::Label(text) => timeline.queue_label(text, &mut self.rows),
                Pending::Work(submission) => {
                    let all = self.busy.iter().chain(&running);
                    let others = all.filter(|&&(number, other)| {
                        number != queue.number
                            && place.is_some_and(|(_, own)| overlap::meet(own, other))
                    });
                    let scene = timeline::Scene {
                        scale: place.map(|(scale, _)| scale),
                        other_queues: others.map(|&(_, span)| span).collect(),
                        serial: meter.abilities.serial,
                    };
                    timeline.submission(&submission, &scene, &mut self.rows);
                    queue.recycle(submission.carrier);
                }
            }
        }
        self.busy.drain(..self.busy.len().saturating_sub(KEPT_SPANS));
        any
    }

    /// When a submission ran, if it has any timestamp.
    fn place(&mut self, queue: &Queue, pending: &Pending) -> Option<(Scale, Span)> {
        let Pending::Work(submission) = pending else { return None };
        let bounds = results::time_bounds(submission)?;
        let scale =
            self.clock.scale(bounds, submission.family.timestamp_bits, submission.submitted_ns);
        let span = Span::between(scale.ns(bounds[0]), scale.ns(bounds[1]));
        self.busy.push_back((queue.number, span));
        Some((scale, span))
    }
}

fn completed(meter: &Meter, queue: &Queue, deadline: Option<Instant>) -> Vec<Pending> {
    let mut completed = Vec::new();
    let mut take = || -> VkResult<()> {
        let mut events = 0;
        while events < EVENTS_IN_A_ROUND {
            let Some(pending) = queue.pop(&meter.vk, deadline)? else { break };
            events += if let Pending::Work(submission) = &pending { size(submission) } else { 1 };
            completed.push(pending);
        }
        Ok(())
    };
    take().unwrap_or_else(|error| meter.fail(error));
    completed
}

fn size(submission: &Submission) -> usize {
    let executions = submission.segments.iter().flat_map(|segment| &segment.executions);
    executions.map(|execution| execution.recording.events.len()).sum()
}

/// The time in which a queue's pending work may run.
fn running(queue: &Queue) -> Option<(u32, Span)> {
    Some((queue.number, Span::between(queue.busy_since()?, u64::MAX)))
}
