//! Host memory that the GPU copies query results to.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::prelude::VkResult;
use ash::vk::{self, MemoryPropertyFlags as Property};
use parking_lot::Mutex;

use crate::vulkan::device::Meter;
use crate::vulkan::record::Kind;

const WORD_BYTES: usize = size_of::<u64>();
const BLOCK_WORDS: usize = (1 << 20) / WORD_BYTES;
/// A draw takes 17 words, so this is room for a third of a million that are pending.
const MAX_WORDS: usize = 48 * BLOCK_WORDS;

/// A few large blocks, because a device allows only so many allocations.
#[derive(Default)]
pub struct Readback(Mutex<Vec<Arena>>);

/// Given out from front to back, and again from the front once nothing holds any of it.
struct Arena {
    block: Arc<Block>,
    used: usize,
}

struct Block {
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    /// Where it is mapped.
    address: usize,
    words: usize,
}

/// Part of a block. Its last word is a mark, which the GPU sets once it has copied all else.
pub struct Space {
    block: Arc<Block>,
    words: Range<usize>,
}

impl Readback {
    pub fn reserve(&self, meter: &Meter, words: usize) -> Option<Space> {
        let space = self.find_room(meter, words + 1)?;
        space.mark().store(0, Ordering::Relaxed);
        Some(space)
    }

    fn find_room(&self, meter: &Meter, words: usize) -> Option<Space> {
        let mut arenas = self.0.lock();
        if let Some(space) = arenas.iter_mut().find_map(|arena| arena.reserve(words)) {
            return Some(space);
        }
        // Idle blocks that are too small make way for a larger one.
        for idle in arenas.extract_if(.., |arena| arena.is_idle()) {
            // SAFETY: no submission holds it.
            unsafe { idle.block.destroy(&meter.vk) };
        }
        let size = words.next_multiple_of(BLOCK_WORDS);
        if arenas.iter().map(|arena| arena.block.words).sum::<usize>() + size > MAX_WORDS {
            return None;
        }
        arenas.push(Arena { block: Arc::new(Block::new(meter, size).ok()?), used: 0 });
        arenas.last_mut()?.reserve(words)
    }

    /// No pending work may use the blocks.
    pub unsafe fn destroy(&self, device: &ash::Device) {
        for arena in self.0.lock().drain(..) {
            // SAFETY: the caller's contract.
            unsafe { arena.block.destroy(device) };
        }
    }
}

impl Arena {
    fn is_idle(&mut self) -> bool {
        Arc::get_mut(&mut self.block).is_some()
    }

    fn reserve(&mut self, count: usize) -> Option<Space> {
        if self.is_idle() {
            self.used = 0;
        }
        let words = Some(self.used..self.used + count).filter(|it| it.end <= self.block.words)?;
        self.used = words.end;
        Some(Space { block: self.block.clone(), words })
    }
}

impl Block {
    fn new(meter: &Meter, words: usize) -> VkResult<Self> {
        let info = vk::BufferCreateInfo::default()
            .size((words * WORD_BYTES) as u64)
            .usage(vk::BufferUsageFlags::TRANSFER_DST);
        // SAFETY: the objects are the layer's own, and not yet in use.
        unsafe {
            let buffer = meter.vk.create_buffer(&info, None)?;
            let mut block = Self { buffer, memory: vk::DeviceMemory::null(), address: 0, words };
            block.back(meter).inspect_err(|_| block.destroy(&meter.vk))?;
            Ok(block)
        }
    }

    fn back(&mut self, meter: &Meter) -> VkResult<()> {
        let device = &meter.vk;
        // SAFETY: the objects are the layer's own, and not yet in use.
        unsafe {
            let needs = device.get_buffer_memory_requirements(self.buffer);
            let memory_type = host_memory(&meter.abilities.memory, needs.memory_type_bits);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(memory_type.ok_or(vk::Result::ERROR_MEMORY_MAP_FAILED)?);
            self.memory = device.allocate_memory(&info, None)?;
            device.bind_buffer_memory(self.buffer, self.memory, 0)?;
            let flags = vk::MemoryMapFlags::empty();
            self.address = device.map_memory(self.memory, 0, vk::WHOLE_SIZE, flags)? as usize;
        }
        Ok(())
    }

    unsafe fn destroy(&self, device: &ash::Device) {
        // SAFETY: the caller knows that nothing uses them.
        unsafe {
            device.destroy_buffer(self.buffer, None);
            device.free_memory(self.memory, None);
        }
    }
}

/// Cached memory if there is any, since the host reads it.
fn host_memory(memory: &vk::PhysicalDeviceMemoryProperties, allowed: u32) -> Option<u32> {
    let coherent = Property::HOST_VISIBLE | Property::HOST_COHERENT;
    let first_with = |wanted| {
        (0..memory.memory_type_count).filter(|index| allowed >> index & 1 != 0).find(|&index| {
            let flags = memory.memory_types[index as usize].property_flags;
            flags.contains(wanted) && !flags.contains(Property::DEVICE_COHERENT_AMD)
        })
    };
    first_with(coherent | Property::HOST_CACHED).or_else(|| first_with(coherent))
}

impl Space {
    /// Records a copy of these slots to the space from `word` on.
    pub fn copy(
        &self,
        device: &ash::Device,
        commands: vk::CommandBuffer,
        word: usize,
        (kind, pool, slots): (Kind, vk::QueryPool, Range<u32>),
        wait: bool,
    ) {
        let stride = kind.words();
        assert!(word + slots.len() * stride < self.words.len());
        let mut flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WITH_AVAILABILITY;
        if wait {
            flags |= vk::QueryResultFlags::WAIT;
        }
        // SAFETY: the copy stays inside the space, and each slot is written before it.
        unsafe {
            device.cmd_copy_query_pool_results(
                commands,
                pool,
                slots.start,
                slots.len() as u32,
                self.block.buffer,
                ((self.words.start + word) * WORD_BYTES) as u64,
                (stride * WORD_BYTES) as u64,
                flags,
            );
        }
    }

    /// Records a barrier that holds later copies back until all earlier work is done.
    pub fn settle(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        let stages = [vk::PipelineStageFlags::ALL_COMMANDS, vk::PipelineStageFlags::TRANSFER];
        self.barrier(device, commands, stages, vk::AccessFlags::TRANSFER_WRITE);
    }

    /// Records what lets the host see the copies, and after them the mark.
    pub fn publish(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        let (transfer, host) = (vk::PipelineStageFlags::TRANSFER, vk::PipelineStageFlags::HOST);
        let (read, write) = (vk::AccessFlags::HOST_READ, vk::AccessFlags::TRANSFER_WRITE);
        self.barrier(device, commands, [transfer, transfer | host], read | write);
        let offset = ((self.words.end - 1) * WORD_BYTES) as u64;
        // SAFETY: the word is in the space, and the buffer is outside a render pass.
        unsafe {
            device.cmd_fill_buffer(commands, self.block.buffer, offset, WORD_BYTES as u64, 1)
        };
        self.barrier(device, commands, [transfer, host], read);
    }

    /// Whether the results are there. The mark is set within the program's own batch, so before
    /// any fence or semaphore tells the program that the batch is done.
    pub fn is_marked(&self) -> bool {
        self.mark().load(Ordering::Acquire) != 0
    }

    fn mark(&self) -> &AtomicU64 {
        // SAFETY: the word is aligned, and stays mapped while the space is held.
        unsafe { AtomicU64::from_ptr((self.block.address as *mut u64).add(self.words.end - 1)) }
    }

    fn barrier(
        &self,
        device: &ash::Device,
        commands: vk::CommandBuffer,
        [from, to]: [vk::PipelineStageFlags; 2],
        access: vk::AccessFlags,
    ) {
        let barrier = vk::BufferMemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .dst_access_mask(access)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .buffer(self.block.buffer)
            .offset((self.words.start * WORD_BYTES) as u64)
            .size((self.words.len() * WORD_BYTES) as u64);
        let flags = vk::DependencyFlags::empty();
        // SAFETY: the buffer is the layer's own, and outside a render pass.
        unsafe { device.cmd_pipeline_barrier(commands, from, to, flags, &[], &[barrier], &[]) };
    }

    /// The space must be marked, or the GPU done with it.
    pub unsafe fn words(&self) -> &[u64] {
        // SAFETY: the caller's contract; the block stays mapped while a submission holds it.
        unsafe {
            let first = (self.block.address as *const u64).add(self.words.start);
            std::slice::from_raw_parts(first, self.words.len() - 1)
        }
    }
}
