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
use gputally_spool::{CallKind, MarkKind, now_ns};

pub use on_host::LatestExecution;
pub use queue::{Asking, Pending, Queue, Queues, Report, Submission};
pub use readback::Readback;
pub use segment::{Execution, Segment};

use super::device::{Device, Meter};
use super::objects::CommandBuffer;
use super::record::Recording;
use super::setup::Family;
use crate::guest::Entered;
use batch::{Batch, Rewritten};
use queue::Carrier;

/// From this many pending on a queue, its thread helps to collect them, which bounds their number.
const HELP_FROM: usize = 256;
/// What the budget is charged for a draw's queries: on a GPU, and on a CPU driver.
const CALL_COST_NS: [u64; 2] = [1_000, 30_000];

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
    /// About how many executions it has, if they are timed.
    timed: Option<u32>,
}

impl<B: Batch> Wrapped<B> {
    fn submitted(self, meter: &Meter, driver_ns: u64) {
        let Self { queue, carrier, family, segments, call, timed, .. } = self;
        let call = call.map(|call| call.finish(CallKind::Timed(timed), driver_ns));
        let report = match (call, timed) {
            (Some(call), Some(calls)) => {
                meter.recorder.call(call);
                let call_ns = CALL_COST_NS[usize::from(meter.abilities.serial)];
                meter
                    .recorder
                    .spend_on_cheap_work(u64::from(calls) * call_ns + u64::from(call.added_ns));
                Report::Timed(call.id, calls)
            }
            (Some(call), None) => Report::Counted(call),
            (None, _) => Report::Nothing,
        };
        meter.recorder.mark(MarkKind::Submission);
        let submitted_ns = call.map_or(0, |call| call.span.start_ns);
        let submission = Submission { carrier, family, segments, submitted_ns, report };
        enqueue(meter, &queue, Pending::Work(submission));
    }
}

/// `None` if the layer has no business with the batches.
unsafe fn wrap<B: Batch>(
    meter: &Meter,
    queue: vk::Queue,
    batches: &[B],
    call: Option<Entered>,
) -> VkResult<Option<Wrapped<B>>> {
    // SAFETY: Vulkan's contract for the submission.
    let recording = |&entry: &B::Entry| unsafe { CommandBuffer::of(B::buffer(entry)) }?.recording();
    // SAFETY: as above.
    let recordings = |batch: &B| unsafe { batch.entries() }.iter().map(recording).collect();
    let recordings: Vec<Vec<Option<Arc<Recording>>>> = batches.iter().map(recordings).collect();
    let all = || recordings.iter().flatten().flatten();
    let queue = meter.queues.get(queue);
    let has_unknown = meter.has_unknown_commands();
    let stamped = queue.is_within_labels(all().any(|one| one.changes_labels)) || has_unknown;
    let Some(family) = all().find(|one| stamped || one.has_rows()).map(|one| one.family) else {
        return Ok(None);
    };

    let has_new_queries = all().fold(false, |any, one| meter.reuse.note_execution(one) | any);
    let has_queries = all().any(|one| one.has_queries());
    if call.is_none() && !has_queries && !all().any(|one| one.changes_labels) {
        queue.skip_work();
        return Ok(None);
    }
    let can_be_timed = has_queries || !all().any(|one| one.is_untimed);
    let is_timed =
        call.is_some() && can_be_timed && (has_new_queries || meter.recorder.times_cheap_work());
    if is_timed && all().filter_map(|one| one.gauge.as_ref()).any(|gauge| gauge.is_unread()) {
        meter.collector.collect_briefly(meter);
    }

    let (mut carrier, mut rewritten, mut segments) = (None, Rewritten::default(), Vec::new());
    let outcome = batches.iter().zip(&recordings).try_for_each(|(batch, recordings)| {
        // SAFETY: Vulkan's contract for the submission.
        let own = unsafe { batch.entries() };
        let mut entries = Vec::with_capacity(own.len() + 2);
        for range in segment::split(recordings) {
            let segment = Segment::new(meter, &recordings[range.clone()], is_timed, stamped);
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
    let calls = all().map(|one| one.calls).fold(0, u32::saturating_add);
    let timed = is_timed.then(|| calls.max(has_unknown.into()));
    Ok(Some(Wrapped { queue, batches: rewritten, carrier, family, segments, call, timed }))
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
