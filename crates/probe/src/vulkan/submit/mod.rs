//! Wraps each submission, so that every execution of a command buffer has results of its own.
//!
//! A command buffer of the layer's goes before the program's and resets their queries. Another goes
//! after them and copies the results to memory that is this execution's alone. Both are in the
//! program's own batch, so its semaphores and fence cover them, and nothing comes between a
//! suspended and a resumed render pass. The host never waits.

mod batch;
mod on_host;
mod queue;
mod readback;
mod segment;

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use gputally_spool::{Call, CallKind, MarkKind, now_ns};

pub use on_host::LatestExecution;
pub use queue::{Asking, Pending, Queue, Queues, Report, Submission};
pub use readback::Readback;
pub use segment::{Execution, Segment};

use super::device::{Device, Meter, Payer};
use super::objects::CommandBuffer;
use super::record::{Kind, Recording};
use super::setup::Family;
use crate::guest::Entered;
use batch::{Batch, Rewritten};
use queue::Carrier;

/// From this many pending on a queue, its thread helps to collect them, which bounds their number.
const HELP_FROM: usize = 256;
/// What a call's queries add to a frame on an H200: its timestamps, and those with its counts.
const QUERIES_NS: [u64; 2] = [500, 2_500];
/// What a call's queries add on a CPU driver.
const SERIAL_QUERIES_NS: u64 = 30_000;

/// Has `next` submit the batches. Vulkan's rules for `vkQueueSubmit` must hold.
pub unsafe fn submit<B: Batch>(
    device: &Device,
    queue: vk::Queue,
    batches: &[B],
    fence: vk::Fence,
    next: impl FnOnce(&[B], vk::Fence) -> vk::Result,
) -> vk::Result {
    let Some(meter) = device.meter.as_ref().filter(|meter| !meter.is_lost()) else {
        return next(batches, fence);
    };
    meter.frames.give_to_queue(fence);
    // SAFETY: the caller's contract.
    let result = device.checked(unsafe { submit_wrapped(meter, queue, batches, fence, next) });
    // SAFETY: as above.
    if batches.iter().any(|batch| unsafe { batch.ends_frame() }) && !meter.frames.has_presented() {
        meter.recorder.guard(|| meter.recorder.mark(MarkKind::Frame));
    }
    meter.frames.submit().then(|| meter.end_frame());
    result
}

unsafe fn submit_wrapped<B: Batch>(
    meter: &Meter,
    queue: vk::Queue,
    batches: &[B],
    fence: vk::Fence,
    next: impl FnOnce(&[B], vk::Fence) -> vk::Result,
) -> vk::Result {
    let issue = meter.recorder.gate().is_open().then(|| meter.output.submitting.begin());
    let wrapped = meter.guard(|| {
        let call = issue.as_ref().map(|issue| meter.recorder.enter(issue.start_ns));
        // SAFETY: the caller's contract.
        unsafe { wrap(meter, queue, batches, call) }.inspect_err(|&error| meter.fail(error)).ok()?
    });
    let Some(wrapped) = wrapped.flatten() else { return next(batches, fence) };
    let own_fence = wrapped.carrier.as_ref().map_or(vk::Fence::null(), |carrier| carrier.fence);
    let before_ns = now_ns();
    let result = next(&wrapped.batches.batches, if fence.is_null() { own_fence } else { fence });
    let driver_ns = now_ns().saturating_sub(before_ns);
    meter.guard(|| {
        if result != vk::Result::SUCCESS {
            return wrapped.queue.recycle(wrapped.carrier);
        }
        // The program may reset its fence at any time, so the layer signals one of its own.
        if !fence.is_null() && !own_fence.is_null() {
            // SAFETY: the program keeps other threads off the queue during its call.
            let signal = unsafe { meter.vk.queue_submit(queue, &[], own_fence) };
            signal.unwrap_or_else(|error| meter.fail(error));
        }
        wrapped.submitted(meter, driver_ns);
    });
    result
}

/// Begins a queue's label, or with `None` ends one.
pub fn label(meter: &Meter, queue: vk::Queue, text: Option<Box<str>>) {
    let queue = meter.queues.get(queue);
    queue.count_label(text.is_some());
    enqueue(meter, &queue, Pending::Label(text));
}

fn enqueue(meter: &Meter, queue: &Queue, pending: Pending) {
    if queue.push(pending) >= HELP_FROM || !meter.recorder.is_on() {
        meter.collector.collect(meter);
    }
}

struct Wrapped<B: Batch> {
    queue: Arc<Queue>,
    batches: Rewritten<B>,
    carrier: Option<Carrier>,
    family: Family,
    segments: Vec<Segment>,
    /// `None` while the gate is closed.
    call: Option<Entered>,
    plan: Plan,
}

/// How closely a submission is measured.
#[derive(Clone, Copy, PartialEq)]
enum Plan {
    Timed {
        /// About how many executions it has.
        calls: u32,
        /// How many of them have queries at the budget's cost, and how many for the sampler.
        measured: [u32; 2],
    },
    Stamped,
    Counted,
}

impl<B: Batch> Wrapped<B> {
    fn submitted(self, meter: &Meter, driver_ns: u64) {
        let Self { queue, carrier, family, segments, call, plan, .. } = self;
        let call = call.map(|call| call.finish(CallKind::Timed(None), driver_ns));
        let report = match (call, plan) {
            (Some(call), Plan::Timed { calls, measured }) => {
                let added_ns = charge(meter, call.added_ns, measured);
                meter.recorder.call(Call { kind: CallKind::Timed(Some(calls)), added_ns, ..call });
                Report::Timed(call.id, calls)
            }
            (Some(call), Plan::Stamped) => Report::Stamped(call),
            (Some(call), Plan::Counted) => Report::Counted(call),
            (None, _) => Report::Nothing,
        };
        if let Report::Stamped(call) | Report::Counted(call) = report {
            meter.recorder.call(call);
        }
        if plan != Plan::Stamped {
            meter.recorder.mark(MarkKind::Submission);
        }
        let submitted_ns = call.map_or(0, |call| call.span.start_ns);
        let is_on_budget = matches!(plan, Plan::Timed { measured: [paid, _], .. } if paid > 1);
        let submission =
            Submission { carrier, family, segments, submitted_ns, report, is_on_budget };
        enqueue(meter, &queue, Pending::Work(submission));
    }
}

/// Has the budget pay for a timed submission, and returns all that measuring adds to it.
fn charge(meter: &Meter, added_ns: u32, measured: [u32; 2]) -> u32 {
    let ([paid, unpaid], is_serial) = (measured.map(u64::from), meter.abilities.serial);
    let counts = Kind::ALL.into_iter().any(|it| it != Kind::Time && meter.collector.wants(it));
    let [unpaid_ns, paid_ns] = [false, counts].map(|it| QUERIES_NS[usize::from(it)]);
    let call_ns = if is_serial { SERIAL_QUERIES_NS } else { paid_ns };
    let cost_ns = match meter.recorder.gate().is_light() {
        true => paid * call_ns + u64::from(added_ns),
        // Stamping it as a whole would cost as much as its first call does.
        false => paid.saturating_sub(1) * call_ns,
    };
    meter.recorder.spend_on_frame(now_ns(), cost_ns);
    let queries_ns = if is_serial { 0 } else { paid * paid_ns + unpaid * unpaid_ns };
    added_ns.saturating_add(queries_ns.try_into().unwrap_or(u32::MAX))
}

/// A batch's entries, each with its recording.
type Listed<B> = (Vec<<B as Batch>::Entry>, Vec<Option<Arc<Recording>>>);

/// `None` if the layer has no business with the batches.
unsafe fn wrap<B: Batch>(
    meter: &Meter,
    queue: vk::Queue,
    batches: &[B],
    call: Option<Entered>,
) -> VkResult<Option<Wrapped<B>>> {
    // SAFETY: Vulkan's contract for the submission.
    let buffer = |entry: B::Entry| unsafe { CommandBuffer::of(B::buffer(entry)) };
    let list = |batch: &B| -> Listed<B> {
        // SAFETY: as above.
        unsafe { batch.entries() }
            .iter()
            .map(|&it| (it, buffer(it).and_then(|it| it.recording())))
            .unzip()
    };
    let mut lists = Vec::from_iter(batches.iter().map(list));
    let all = Vec::from_iter(lists.iter().flat_map(|list| list.1.iter().flatten().cloned()));
    let any = |has: fn(&Recording) -> bool| all.iter().any(|one| has(one));
    let queue = meter.queues.get(queue);
    let changes_labels = any(|one| one.changes_labels);
    let stamped = queue.is_within_labels(changes_labels) || meter.has_unknown_commands();
    let Some(family) = all.iter().find(|one| stamped || one.has_rows()).map(|one| one.family)
    else {
        return Ok(None);
    };

    let is_new = all.iter().fold(false, |any, one| meter.reuse.note_execution(one) | any);
    if call.is_none() && !any(Recording::has_queries) && !changes_labels {
        queue.skip_work();
        return Ok(None);
    }
    let plan = if call.is_some() { plan(meter, family, &all, is_new) } else { Plan::Counted };
    if !matches!(plan, Plan::Timed { .. }) {
        for (entry, recording) in lists.iter_mut().flat_map(|it| it.0.iter_mut().zip(&mut it.1)) {
            if let Some((twin, its_recording)) = buffer(*entry).and_then(CommandBuffer::stand_in) {
                (*entry, *recording) = (B::with_buffer(*entry, twin), Some(its_recording));
            }
        }
    } else if any(|one| one.gauge.as_ref().is_some_and(|gauge| gauge.is_unread())) {
        meter.collector.collect_briefly(meter);
    }

    let (is_read, stamped) = (plan != Plan::Counted, stamped || plan == Plan::Stamped);
    let (mut carrier, mut rewritten, mut segments) = (None, Rewritten::default(), Vec::new());
    let outcome = batches.iter().zip(&lists).try_for_each(|(batch, (own, recordings))| {
        let mut entries = Vec::with_capacity(own.len() + 2);
        for range in segment::split(recordings) {
            let segment = Segment::new(meter, &recordings[range.clone()], is_read, stamped);
            let [before, after] = surround(meter, &queue, family.index, &segment, &mut carrier)?;
            entries.extend(before.map(B::entry));
            entries.extend(&own[range]);
            entries.extend(after.map(B::entry));
            segments.push(segment);
        }
        // SAFETY: as above.
        unsafe { rewritten.push(*batch, entries) }
    });
    if let Err(error) = outcome {
        queue.recycle(carrier);
        return Err(error);
    }
    Ok(Some(Wrapped { queue, batches: rewritten, carrier, family, segments, call, plan }))
}

/// `is_new` says that some of its queries have never run.
fn plan(meter: &Meter, family: Family, all: &[Arc<Recording>], is_new: bool) -> Plan {
    let sum =
        |of: &dyn Fn(&Recording) -> u32| all.iter().map(|it| of(it)).fold(0, u32::saturating_add);
    let can_be_timed = all.iter().any(|it| it.has_queries()) || !all.iter().any(|it| it.is_untimed);
    let payer = if is_new { Some(Payer::Budget) } else { meter.measures() };
    let Some(payer) = payer.filter(|_| can_be_timed) else {
        // Another queue's work may go on for many frames.
        let draws = family.flags.contains(vk::QueueFlags::GRAPHICS);
        let ends_frames = draws || family.has_queries() && !meter.frames.has_presented();
        let has_frames = !meter.recorder.gate().is_light();
        return if ends_frames && has_frames { Plan::Stamped } else { Plan::Counted };
    };
    let [paid, unpaid] = [0, 1].map(|place| sum(&|it| it.measured[place]));
    Plan::Timed {
        calls: sum(&|it| it.calls).max(meter.has_unknown_commands().into()),
        measured: if payer == Payer::Budget {
            [paid, unpaid]
        } else {
            [0, paid.saturating_add(unpaid)]
        },
    }
}

/// The command buffers that go before and after a segment, where it needs them.
fn surround(
    meter: &Meter,
    queue: &Queue,
    family: u32,
    segment: &Segment,
    carrier: &mut Option<Carrier>,
) -> VkResult<[Option<vk::CommandBuffer>; 2]> {
    if !segment.has_queries() {
        return Ok([None; 2]);
    }
    let carrier = match carrier {
        Some(carrier) => carrier,
        none => none.insert(queue.carrier(meter)?),
    };
    if let Some(reset) = meter.abilities.host_reset.filter(|_| segment.is_on_host()) {
        // SAFETY: the program is submitting these buffers, and none may be pending meanwhile.
        unsafe { segment.reset_on_host(&meter.vk, reset) };
        return Ok([None; 2]);
    }
    let before = queue.record(meter, family, carrier, |commands| segment.reset(meter, commands))?;
    let copy = || queue.record(meter, family, carrier, |commands| segment.copy(meter, commands));
    Ok([Some(before), segment.is_copied().then(copy).transpose()?])
}
