//! The Vulkan objects that a context's sessions borrow.
//!
//! Nothing is destroyed until the context closes, because a session can be dropped while its work
//! is still pending. What a session is known to have finished with is used again.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use gputally_core::{Error, Result};
use parking_lot::Mutex;

use super::layout::Kind;
use crate::driver::{Driver, failed};

const PAGE_BYTES: u64 = 1 << 20;
const RESET_TIMEOUT_NS: u64 = 10_000_000_000;

pub(crate) struct Stock {
    pub(super) driver: Arc<Driver>,
    shelves: Mutex<Shelves>,
    /// Held while the program's queue is in use.
    submitting: Mutex<()>,
}

#[derive(Default)]
struct Shelves {
    created: Vec<Object>,
    idle_pools: Vec<Pool>,
    idle_inboxes: Vec<Inbox>,
    /// What is left of the newest page. It has no event.
    page: Inbox,
}

enum Object {
    Pool(vk::QueryPool),
    Buffer(vk::Buffer),
    Memory(vk::DeviceMemory),
    Event(vk::Event),
    Reset(vk::CommandPool, vk::Fence),
}

pub(super) struct Pool {
    pub handle: vk::QueryPool,
    pub kind: Kind,
    pub queries: u32,
    /// How many queries, from the first, need a reset.
    pub dirty: u32,
}

/// Mapped memory into which the device copies results, and the event that says that it has.
#[derive(Clone, Copy, Default)]
pub(super) struct Inbox {
    pub buffer: vk::Buffer,
    pub offset: u64,
    pub event: vk::Event,
    bytes: u64,
    address: usize,
}

impl Inbox {
    /// # Safety
    /// The event is set, and the inbox was taken for at least this many words.
    pub unsafe fn words(&self, count: usize) -> &[u64] {
        // SAFETY: the memory is mapped, aligned, and no longer written to.
        unsafe { std::slice::from_raw_parts(self.address as *const u64, count) }
    }
}

impl Stock {
    pub fn new(driver: Arc<Driver>) -> Self {
        Self { driver, shelves: Mutex::default(), submitting: Mutex::default() }
    }

    /// A pool of each kind, with every query reset.
    pub(super) fn take_pools(&self, kinds: &[Kind], queries: u32) -> Result<Vec<Pool>> {
        let pools = kinds.iter().map(|kind| self.take_pool(kind, queries));
        let mut pools = pools.collect::<Result<Vec<_>>>()?;
        let dirty: Vec<_> = pools.iter().filter(|pool| pool.dirty > 0).collect();
        if self.driver.host_reset.is_some() {
            dirty.iter().try_for_each(|pool| self.reset_on_host(pool, 0..pool.dirty))?;
        } else if !dirty.is_empty() {
            self.reset_on_queue(&dirty)?;
        }
        pools.iter_mut().for_each(|pool| pool.dirty = 0);
        Ok(pools)
    }

    pub(super) fn return_pools(&self, pools: impl Iterator<Item = Pool>) {
        self.shelves.lock().idle_pools.extend(pools);
    }

    fn take_pool(&self, kind: &Kind, queries: u32) -> Result<Pool> {
        let mut shelves = self.shelves.lock();
        let fits = |pool: &Pool| pool.kind == *kind && pool.queries == queries;
        if let Some(index) = shelves.idle_pools.iter().rposition(fits) {
            return Ok(shelves.idle_pools.swap_remove(index));
        }
        let mut performance = vk::QueryPoolPerformanceCreateInfoKHR::default();
        let info = vk::QueryPoolCreateInfo::default().query_count(queries);
        let info = match kind {
            Kind::StartTime | Kind::EndTime | Kind::AfterStart | Kind::AfterEnd => {
                info.query_type(vk::QueryType::TIMESTAMP)
            }
            Kind::Occlusion(_) => info.query_type(vk::QueryType::OCCLUSION),
            Kind::Stream(_) => info.query_type(vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT),
            Kind::Statistics(flags) => {
                info.query_type(vk::QueryType::PIPELINE_STATISTICS).pipeline_statistics(*flags)
            }
            Kind::Performance(indices) => {
                performance = performance
                    .queue_family_index(self.driver.family_index)
                    .counter_indices(indices);
                info.query_type(vk::QueryType::PERFORMANCE_QUERY_KHR).push_next(&mut performance)
            }
        };
        // SAFETY: the catalog lists only what the device can count.
        let handle = unsafe { self.driver.device.create_query_pool(&info, None) };
        let handle = handle.map_err(failed("vkCreateQueryPool"))?;
        shelves.created.push(Object::Pool(handle));
        Ok(Pool { handle, kind: kind.clone(), queries, dirty: queries })
    }

    /// The queries are new, or their work has finished.
    pub(super) fn reset_on_host(&self, pool: &Pool, queries: Range<u32>) -> Result<()> {
        let reset = self
            .driver
            .host_reset
            .as_ref()
            .ok_or_else(|| self.cannot_reset())?
            .reset_query_pool_ext;
        // SAFETY: the queries are in the pool, and not in use.
        unsafe {
            reset(self.driver.device.handle(), pool.handle, queries.start, queries.len() as u32)
        };
        Ok(())
    }

    fn cannot_reset(&self) -> Error {
        Error::Unsupported(self.driver.lacks(ash::ext::host_query_reset::NAME))
    }

    /// It waits, so that the queries are ready for any queue of the family, and can be polled.
    fn reset_on_queue(&self, pools: &[&Pool]) -> Result<()> {
        let (driver, device) = (&self.driver, &self.driver.device);
        let queue_index = driver.options.reset_queue.ok_or_else(|| self.cannot_reset())?;
        let _queue = self.submitting.lock();
        // SAFETY: the context's contract lends us the queue; the other objects are ours.
        unsafe {
            let fence = device.create_fence(&Default::default(), None);
            let fence = fence.map_err(failed("vkCreateFence"))?;
            let owner = driver.command_pool().inspect_err(|_| device.destroy_fence(fence, None))?;
            let done = driver.begin_commands(owner).and_then(|commands| {
                for pool in pools {
                    device.cmd_reset_query_pool(commands, pool.handle, 0, pool.dirty);
                }
                device.end_command_buffer(commands).map_err(failed("vkEndCommandBuffer"))?;
                let queue = driver.adopt(device.get_device_queue(driver.family_index, queue_index));
                let submit =
                    vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&commands));
                device.queue_submit(queue, &[submit], fence).map_err(failed("vkQueueSubmit"))?;
                device.wait_for_fences(&[fence], true, RESET_TIMEOUT_NS).map_err(|result| {
                    Error::Driver(format!(
                        "queries were not reset on queue {queue_index} (VK_{result:?}): let its \
                         work finish, or enable VK_EXT_host_query_reset"
                    ))
                })
            });
            match done {
                Ok(()) => self.destroy(&Object::Reset(owner, fence)),
                Err(_) => self.shelves.lock().created.push(Object::Reset(owner, fence)),
            }
            done
        }
    }

    /// An inbox for this many words, whose event is not set.
    pub(super) fn take_inbox(&self, words: usize) -> Result<Inbox> {
        let device = &self.driver.device;
        let bytes = (8 * words as u64).next_power_of_two().max(64);
        let mut shelves = self.shelves.lock();
        if let Some(index) = shelves.idle_inboxes.iter().rposition(|idle| idle.bytes == bytes) {
            let inbox = shelves.idle_inboxes.swap_remove(index);
            return self.reset_inbox(&inbox).map(|()| inbox);
        }
        if shelves.page.bytes < bytes {
            shelves.page = self.new_page(bytes.max(PAGE_BYTES), &mut shelves.created)?;
        }
        // SAFETY: the device is live.
        let event = unsafe { device.create_event(&Default::default(), None) };
        let event = event.map_err(failed("vkCreateEvent"))?;
        shelves.created.push(Object::Event(event));
        let page = &mut shelves.page;
        let inbox = Inbox { event, bytes, ..*page };
        page.offset += bytes;
        page.address += bytes as usize;
        page.bytes -= bytes;
        Ok(inbox)
    }

    /// The copy into it has finished.
    pub(super) fn reset_inbox(&self, inbox: &Inbox) -> Result<()> {
        // SAFETY: the command that sets the event has run.
        unsafe { self.driver.device.reset_event(inbox.event) }.map_err(failed("vkResetEvent"))
    }

    pub(super) fn return_inbox(&self, inbox: Inbox) {
        self.shelves.lock().idle_inboxes.push(inbox);
    }

    fn new_page(&self, bytes: u64, created: &mut Vec<Object>) -> Result<Inbox> {
        let device = &self.driver.device;
        let info =
            vk::BufferCreateInfo::default().size(bytes).usage(vk::BufferUsageFlags::TRANSFER_DST);
        let mappable =
            vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: each object is made here, and used as Vulkan describes.
        unsafe {
            let buffer = device.create_buffer(&info, None).map_err(failed("vkCreateBuffer"))?;
            created.push(Object::Buffer(buffer));
            let needs = device.get_buffer_memory_requirements(buffer);
            let memory =
                device.allocate_memory(&self.driver.support.memory_for(needs, mappable)?, None);
            let memory = memory.map_err(failed("vkAllocateMemory"))?;
            created.push(Object::Memory(memory));
            device.bind_buffer_memory(buffer, memory, 0).map_err(failed("vkBindBufferMemory"))?;
            let mapped = device.map_memory(memory, 0, bytes, vk::MemoryMapFlags::empty());
            let address = mapped.map_err(failed("vkMapMemory"))? as usize;
            Ok(Inbox { buffer, bytes, address, ..Inbox::default() })
        }
    }

    /// # Safety
    /// No pending work uses the object, and it is not used again.
    unsafe fn destroy(&self, object: &Object) {
        let device = &self.driver.device;
        // SAFETY: the caller's contract.
        unsafe {
            match *object {
                Object::Pool(pool) => device.destroy_query_pool(pool, None),
                Object::Buffer(buffer) => device.destroy_buffer(buffer, None),
                Object::Memory(memory) => device.free_memory(memory, None),
                Object::Event(event) => device.destroy_event(event, None),
                Object::Reset(pool, fence) => {
                    device.destroy_command_pool(pool, None);
                    device.destroy_fence(fence, None);
                }
            }
        }
    }
}

impl Drop for Stock {
    fn drop(&mut self) {
        for object in std::mem::take(&mut self.shelves.get_mut().created) {
            // SAFETY: by the context's contract, the sampled work has finished.
            unsafe { self.destroy(&object) };
        }
    }
}
