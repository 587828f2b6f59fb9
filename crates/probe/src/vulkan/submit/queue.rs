//! What is pending on each queue, and the command buffers and fences that carry it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use gputally_spool::{Call, CallId};
use parking_lot::{Mutex, RwLock};

use super::Segment;
use crate::vulkan::device::Meter;
use crate::vulkan::setup::Family;

/// How long the layer's fence may take to follow the results that came before it.
const FENCE_LAG: Duration = Duration::from_secs(1);

/// A device's queues, in the order of their first use.
#[derive(Default)]
pub struct Queues(RwLock<Vec<Arc<Queue>>>);

impl Queues {
    pub fn get(&self, handle: vk::Queue) -> Arc<Queue> {
        let find = |all: &[Arc<Queue>]| all.iter().find(|one| one.handle == handle).cloned();
        if let Some(queue) = find(&self.0.read()) {
            return queue;
        }
        let mut all = self.0.write();
        find(&all).unwrap_or_else(|| {
            let queue = Arc::new(Queue { handle, number: all.len() as u32, ..Queue::default() });
            all.push(queue.clone());
            queue
        })
    }

    pub fn all(&self) -> Vec<Arc<Queue>> {
        self.0.read().clone()
    }

    /// Nothing may be pending.
    pub unsafe fn destroy(&self, device: &ash::Device) {
        for queue in self.0.write().drain(..) {
            let spare = std::mem::take(&mut queue.state.lock().spare);
            // SAFETY: the caller's contract.
            unsafe {
                spare.iter().for_each(|carrier| device.destroy_fence(carrier.fence, None));
                device.destroy_command_pool(*queue.command_pool.lock(), None);
            }
        }
    }
}

pub enum Pending {
    Work(Submission),
    /// A queue's label begins, or with `None` ends.
    Label(Option<Box<str>>),
    /// Work that was passed on while the gate was closed.
    Skipped,
}

pub struct Submission {
    /// `None` if it has no queries.
    pub carrier: Option<Carrier>,
    pub family: Family,
    pub segments: Vec<Segment>,
    /// When the program's call began.
    pub submitted_ns: u64,
    pub report: Report,
    /// Whether the budget pays for reading its results.
    pub is_on_budget: bool,
}

/// What the spool is to get of a submission.
#[derive(Clone, Copy)]
pub enum Report {
    /// Each execution, as part of this call, which promised so many.
    Timed(CallId, u32),
    /// The untimed work of this call, which has not said how much that is.
    Counted(Call),
    /// The same, with the timestamps around it, by which its frame ends.
    Stamped(Call),
    Nothing,
}

/// How to find out whether a submission is done.
#[derive(Clone, Copy)]
pub enum Asking {
    /// By the mark after its results, which costs no call to the driver.
    Marks,
    /// By its fence as well, which is waited for until the deadline, if there is one.
    Fences(Option<Instant>),
}

/// The layer's own objects in one submission.
pub struct Carrier {
    pub fence: vk::Fence,
    buffers: Vec<vk::CommandBuffer>,
    used: usize,
}

#[derive(Default)]
pub struct Queue {
    pub handle: vk::Queue,
    pub number: u32,
    /// Null until it is first needed.
    command_pool: Mutex<vk::CommandPool>,
    /// Never held during a call to the driver.
    state: Mutex<State>,
    has_skipped: AtomicBool,
}

#[derive(Default)]
struct State {
    pending: VecDeque<Pending>,
    /// Those that are reported, and whose objects the GPU may still be using.
    reported: VecDeque<Submission>,
    spare: Vec<Carrier>,
    open_labels: u64,
    /// Whether a command buffer's label has ever outlasted the buffer.
    has_long_labels: bool,
}

impl Queue {
    /// Returns how many are now pending.
    pub fn push(&self, pending: Pending) -> usize {
        let mut state = self.state.lock();
        state
            .pending
            .extend(self.has_skipped.swap(false, Ordering::Relaxed).then_some(Pending::Skipped));
        state.pending.push_back(pending);
        state.pending.len()
    }

    pub fn skip_work(&self) {
        self.has_skipped.store(true, Ordering::Relaxed);
    }

    pub fn count_label(&self, begins: bool) {
        let open = &mut self.state.lock().open_labels;
        *open = open.saturating_add_signed(if begins { 1 } else { -1 });
    }

    /// Whether a label may span a submission, given whether one of its own buffers leaves one open.
    pub fn is_within_labels(&self, changes_labels: bool) -> bool {
        let mut state = self.state.lock();
        state.has_long_labels |= changes_labels;
        state.open_labels > 0 || state.has_long_labels
    }

    /// Gives up all that is pending, on a device that is lost.
    pub fn abandon(&self) {
        let State { pending, reported, spare, .. } = &mut *self.state.lock();
        let pending = pending.drain(..).filter_map(|pending| match pending {
            Pending::Work(submission) => Some(submission),
            Pending::Label(_) | Pending::Skipped => None,
        });
        spare.extend(pending.chain(reported.drain(..)).filter_map(|it| it.carrier));
    }

    /// The oldest, once it can be reported. Only one thread at a time may ask.
    pub fn pop(&self, device: &ash::Device, asking: Asking) -> VkResult<Option<Pending>> {
        let mut state = self.state.lock();
        let Some(Pending::Work(Submission {
            carrier: Some(Carrier { fence, .. }),
            report: Report::Timed(..) | Report::Stamped(_),
            segments,
            ..
        })) = state.pending.front()
        else {
            return Ok(state.pending.pop_front());
        };
        let is_on_host = segments.iter().any(Segment::is_on_host);
        let deadline = match (is_on_host || segments.iter().any(Segment::is_awaited), asking) {
            (true, Asking::Marks) if is_on_host => None,
            (true, Asking::Marks) => return Ok(None),
            (true, Asking::Fences(deadline)) => deadline,
            // The hardware's counters are read through the driver.
            (false, _) if segments.iter().any(Segment::is_gauged) => {
                segments.iter().all(Segment::is_copied).then(|| Instant::now() + FENCE_LAG)
            }
            (false, _) => return Ok(state.pending.pop_front()),
        };
        let fence = *fence;
        drop(state);
        let is_done = is_signalled(device, fence, deadline)?;
        Ok(is_done.then(|| self.state.lock().pending.pop_front()).flatten())
    }

    /// Keeps a reported submission until its fence is signalled.
    pub fn keep(&self, submission: Submission) {
        if submission.carrier.is_some() {
            self.state.lock().reported.push_back(submission);
        }
    }

    /// Lets go of the reported submissions that the GPU is done with, or is by `deadline`.
    pub fn retire(&self, device: &ash::Device, deadline: Option<Instant>) -> VkResult<()> {
        loop {
            let Some(mut oldest) = self.state.lock().reported.pop_front() else { return Ok(()) };
            let is_done = |carrier: &Carrier| is_signalled(device, carrier.fence, deadline);
            match oldest.carrier.as_ref().map_or(Ok(true), is_done) {
                Ok(true) => self.recycle(oldest.carrier.take()),
                other => {
                    self.state.lock().reported.push_front(oldest);
                    return other.map(drop);
                }
            }
        }
    }

    /// When the oldest submission was made that the spool is still to get.
    pub fn oldest_unreported_ns(&self) -> Option<u64> {
        self.state.lock().pending.iter().find_map(|pending| match pending {
            Pending::Work(Submission { report: Report::Nothing, .. }) => None,
            Pending::Work(submission) => Some(submission.submitted_ns),
            Pending::Label(_) | Pending::Skipped => None,
        })
    }

    /// Whether the GPU is done with all of the layer's objects.
    pub fn is_idle(&self) -> bool {
        let state = self.state.lock();
        state.pending.is_empty() && state.reported.is_empty()
    }

    /// A carrier with its fence unsignalled.
    pub fn carrier(&self, meter: &Meter) -> VkResult<Carrier> {
        if self.state.lock().spare.is_empty() {
            self.retire(&meter.vk, None)?;
        }
        let spare = self.state.lock().spare.pop();
        // SAFETY: a spare carrier is not pending.
        unsafe {
            let Some(carrier) = spare else {
                let fence = meter.vk.create_fence(&vk::FenceCreateInfo::default(), None)?;
                return Ok(Carrier { fence, buffers: Vec::new(), used: 0 });
            };
            meter.vk.reset_fences(&[carrier.fence])?;
            Ok(Carrier { used: 0, ..carrier })
        }
    }

    /// Takes back a carrier that is not pending.
    pub fn recycle(&self, carrier: Option<Carrier>) {
        self.state.lock().spare.extend(carrier);
    }

    /// Has `fill` record the carrier's next command buffer.
    pub fn record(
        &self,
        meter: &Meter,
        family: u32,
        carrier: &mut Carrier,
        fill: impl FnOnce(vk::CommandBuffer),
    ) -> VkResult<vk::CommandBuffer> {
        let mut pool = self.command_pool.lock();
        if carrier.used == carrier.buffers.len() {
            carrier.buffers.push(allocate(meter, family, &mut pool)?);
        }
        let commands = carrier.buffers[carrier.used];
        carrier.used += 1;
        let once = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;
        let info = vk::CommandBufferBeginInfo::default().flags(once);
        // SAFETY: the buffer is not pending, and its pool is locked.
        unsafe {
            meter.vk.begin_command_buffer(commands, &info)?;
            fill(commands);
            meter.vk.end_command_buffer(commands)?;
        }
        Ok(commands)
    }
}

fn is_signalled(
    device: &ash::Device,
    fence: vk::Fence,
    deadline: Option<Instant>,
) -> VkResult<bool> {
    // SAFETY: the fence is the layer's own, and was submitted.
    unsafe {
        let Some(deadline) = deadline else { return device.get_fence_status(fence) };
        let patience = deadline.saturating_duration_since(Instant::now());
        match device.wait_for_fences(&[fence], true, patience.as_nanos() as u64) {
            Err(vk::Result::TIMEOUT) => Ok(false),
            other => other.map(|()| true),
        }
    }
}

fn allocate(meter: &Meter, family: u32, pool: &mut vk::CommandPool) -> VkResult<vk::CommandBuffer> {
    let flags =
        vk::CommandPoolCreateFlags::TRANSIENT | vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER;
    // SAFETY: the pool is the layer's own, and the caller has locked it.
    unsafe {
        if pool.is_null() {
            let info = vk::CommandPoolCreateInfo::default().flags(flags).queue_family_index(family);
            *pool = meter.vk.create_command_pool(&info, None)?;
        }
        let info = vk::CommandBufferAllocateInfo::default().command_pool(*pool);
        let commands = meter.vk.allocate_command_buffers(&info.command_buffer_count(1))?[0];
        (meter.set_loader_data)(meter.vk.handle(), commands.as_raw() as _).result()?;
        Ok(commands)
    }
}
