//! Wraps each submission, so that every execution of a command buffer has results of its own.
//!
//! A command buffer of the layer's goes before the program's and resets their queries. Another goes
//! after them and copies the results to memory that is this execution's alone. Both are in the
//! program's own batch, so its semaphores and fence cover them, and nothing comes between a
//! suspended and a resumed render pass. The host never waits.

mod batch;
mod queue;
mod readback;
mod segment;

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use gputally_spool::now_ns;

pub use queue::{Pending, Queue, Queues, Submission};
pub use readback::Readback;
pub use segment::{Execution, Segment};

use super::device::{Device, Meter};
use super::objects::CommandBuffer;
use super::record::Recording;
use batch::{Batch, Rewritten};
use queue::Carrier;

/// From this many pending on a queue, its thread helps to collect them, which bounds their number.
const HELP_FROM: usize = 256;

/// Has `next` submit the batches. Vulkan's rules for `vkQueueSubmit` must hold.
pub unsafe fn submit<B: Batch>(
    device: &Device,
    queue: vk::Queue,
    batches: &[B],
    fence: vk::Fence,
    next: impl FnOnce(&[B], vk::Fence) -> vk::Result,
) -> vk::Result {
    let wrapped = device.meter(|meter| {
        // SAFETY: the caller's contract.
        unsafe { wrap(meter, queue, batches) }.inspect_err(|&error| meter.fail(error)).ok()?
    });
    let Some(Wrapped { queue, batches, submission }) = wrapped.flatten() else {
        return next(batches, fence);
    };
    let own_fence = submission.carrier.fence;
    let result = next(&batches.batches, if fence.is_null() { own_fence } else { fence });
    device.meter(|meter| {
        if result != vk::Result::SUCCESS {
            return queue.recycle(submission.carrier);
        }
        // The program may reset its fence at any time, so the layer signals one of its own.
        if !fence.is_null() {
            // SAFETY: the program keeps other threads off the queue during its call.
            let signal = unsafe { meter.vk.queue_submit(queue.handle, &[], own_fence) };
            signal.unwrap_or_else(|error| meter.fail(error));
        }
        enqueue(meter, &queue, Pending::Work(submission));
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
    if queue.push(pending) >= HELP_FROM || !meter.spool.is_on() {
        meter.collector.collect(meter);
    }
}

struct Wrapped<B: Batch> {
    queue: Arc<Queue>,
    batches: Rewritten<B>,
    submission: Submission,
}

/// `None` if the batches hold nothing to measure.
unsafe fn wrap<B: Batch>(
    meter: &Meter,
    queue: vk::Queue,
    batches: &[B],
) -> VkResult<Option<Wrapped<B>>> {
    // SAFETY: Vulkan's contract for the submission.
    let recording = |&entry: &B::Entry| unsafe { CommandBuffer::of(B::buffer(entry)) }?.recording();
    // SAFETY: as above.
    let recordings = |batch: &B| unsafe { batch.entries() }.iter().map(recording).collect();
    let recordings: Vec<Vec<Option<Arc<Recording>>>> = batches.iter().map(recordings).collect();
    let queue = meter.queues.get(queue);
    let labelled = queue.is_labelled();
    let Some(first) = recordings.iter().flatten().flatten().find(|one| labelled || one.has_rows())
    else {
        return Ok(None);
    };

    let mut gauges = recordings.iter().flatten().flatten().filter_map(|one| one.gauge.as_ref());
    if gauges.any(|gauge| gauge.is_unread()) {
        meter.collector.collect_briefly(meter);
    }
    let family = first.family;
    let mut carrier = queue.carrier(meter)?;
    let mut rewritten = Rewritten::default();
    let mut segments = Vec::new();
    let outcome = batches.iter().zip(&recordings).try_for_each(|(batch, recordings)| {
        // SAFETY: Vulkan's contract for the submission.
        let own = unsafe { batch.entries() };
        let mut entries = Vec::with_capacity(own.len() + 2);
        for range in segment::split(recordings) {
            let segment = Segment::new(meter, &recordings[range.clone()], labelled);
            let around = surround(meter, &queue, family.index, &segment, &mut carrier)?;
            entries.extend(around.map(|[before, _]| B::entry(before)));
            entries.extend(&own[range]);
            entries.extend(around.map(|[_, after]| B::entry(after)));
            segments.push(segment);
        }
        // SAFETY: as above.
        unsafe { rewritten.push(*batch, entries) }
    });
    if let Err(error) = outcome {
        queue.recycle(carrier);
        return Err(error);
    }
    let submission = Submission { carrier, family, segments, submitted_ns: now_ns() };
    Ok(Some(Wrapped { queue, batches: rewritten, submission }))
}

/// The command buffers that go before and after a segment, if it has queries.
fn surround(
    meter: &Meter,
    queue: &Queue,
    family: u32,
    segment: &Segment,
    carrier: &mut Carrier,
) -> VkResult<Option<[vk::CommandBuffer; 2]>> {
    if !segment.has_queries() {
        return Ok(None);
    }
    let before = queue.record(meter, family, carrier, |commands| segment.reset(meter, commands))?;
    let after = queue.record(meter, family, carrier, |commands| segment.copy(meter, commands))?;
    Ok(Some([before, after]))
}
