//! The two forms of a submitted batch, and copies of them with other command buffers.

use std::ffi::c_void;

use ash::prelude::VkResult;
use ash::vk;

use crate::vulkan::chain::{self, Patched};

/// The unsafe methods need a batch that is valid as Vulkan defines it.
pub trait Batch: Copy {
    /// What its list of command buffers is made of.
    type Entry: Copy;

    fn entry(buffer: vk::CommandBuffer) -> Self::Entry;

    fn buffer(entry: Self::Entry) -> vk::CommandBuffer;

    fn with_buffer(entry: Self::Entry, buffer: vk::CommandBuffer) -> Self::Entry;

    fn chain(&self) -> *const c_void;

    unsafe fn entries(&self) -> &[Self::Entry];

    /// Whether `VK_EXT_frame_boundary` says that it ends a frame.
    unsafe fn ends_frame(&self) -> bool {
        // SAFETY: the trait's contract.
        let boundary = unsafe { chain::find::<vk::FrameBoundaryEXT>(self.chain()) };
        boundary.is_some_and(|it| it.flags.contains(vk::FrameBoundaryFlagsEXT::FRAME_END))
    }

    /// Points the batch at a list, and at whatever it adds to `storage`.
    unsafe fn set_entries(&mut self, list: &[Self::Entry], storage: &mut Storage) -> VkResult<()>;
}

/// Device masks, and the chains that point to them.
pub type Storage = Vec<(Vec<u32>, Patched)>;

impl Batch for vk::SubmitInfo<'_> {
    type Entry = vk::CommandBuffer;

    fn entry(buffer: vk::CommandBuffer) -> Self::Entry {
        buffer
    }

    fn buffer(entry: Self::Entry) -> vk::CommandBuffer {
        entry
    }

    fn with_buffer(_: Self::Entry, buffer: vk::CommandBuffer) -> Self::Entry {
        buffer
    }

    fn chain(&self) -> *const c_void {
        self.p_next
    }

    unsafe fn entries(&self) -> &[Self::Entry] {
        // SAFETY: the trait's contract.
        unsafe { chain::array(self.p_command_buffers, self.command_buffer_count) }
    }

    unsafe fn set_entries(&mut self, list: &[Self::Entry], storage: &mut Storage) -> VkResult<()> {
        (self.p_command_buffers, self.command_buffer_count) = (list.as_ptr(), list.len() as u32);
        // SAFETY: the trait's contract.
        unsafe {
            if chain::find::<vk::DeviceGroupSubmitInfo>(self.p_next).is_none() {
                return Ok(());
            }
            // There is a mask for each buffer. Only a group of one device has queries.
            let masks = vec![1; list.len()];
            let patched = Patched::new(self.p_next, |group: &mut vk::DeviceGroupSubmitInfo| {
                group.command_buffer_count = masks.len() as u32;
                group.p_command_buffer_device_masks = masks.as_ptr();
            });
            let mut patched = patched.ok_or(vk::Result::ERROR_MEMORY_MAP_FAILED)?;
            self.p_next = patched.head();
            storage.push((masks, patched));
        }
        Ok(())
    }
}

impl<'a> Batch for vk::SubmitInfo2<'a> {
    type Entry = vk::CommandBufferSubmitInfo<'a>;

    fn entry(buffer: vk::CommandBuffer) -> Self::Entry {
        vk::CommandBufferSubmitInfo::default().command_buffer(buffer)
    }

    fn buffer(entry: Self::Entry) -> vk::CommandBuffer {
        entry.command_buffer
    }

    fn with_buffer(entry: Self::Entry, buffer: vk::CommandBuffer) -> Self::Entry {
        entry.command_buffer(buffer)
    }

    fn chain(&self) -> *const c_void {
        self.p_next
    }

    unsafe fn entries(&self) -> &[Self::Entry] {
        // SAFETY: the trait's contract.
        unsafe { chain::array(self.p_command_buffer_infos, self.command_buffer_info_count) }
    }

    unsafe fn set_entries(&mut self, list: &[Self::Entry], _: &mut Storage) -> VkResult<()> {
        self.p_command_buffer_infos = list.as_ptr();
        self.command_buffer_info_count = list.len() as u32;
        Ok(())
    }
}

/// Batches, with everything of the layer's that they point to.
pub struct Rewritten<B: Batch> {
    pub batches: Vec<B>,
    lists: Vec<Vec<B::Entry>>,
    storage: Storage,
}

impl<B: Batch> Default for Rewritten<B> {
    fn default() -> Self {
        Self { batches: Vec::new(), lists: Vec::new(), storage: Vec::new() }
    }
}

impl<B: Batch> Rewritten<B> {
    /// Adds a batch with this list, which is its own with buffers added or replaced. The batch must be valid.
    pub unsafe fn push(&mut self, mut batch: B, list: Vec<B::Entry>) -> VkResult<()> {
        // SAFETY: the caller's contract.
        unsafe {
            let buffer = |entry: &B::Entry| B::buffer(*entry);
            if list.iter().map(buffer).ne(batch.entries().iter().map(buffer)) {
                batch.set_entries(&list, &mut self.storage)?;
                self.lists.push(list);
            }
        }
        self.batches.push(batch);
        Ok(())
    }
}
