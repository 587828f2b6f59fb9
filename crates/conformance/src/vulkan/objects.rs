//! Vulkan objects that are destroyed together.

use std::sync::Arc;

use gputally_vulkan::ash::prelude::VkResult;
use gputally_vulkan::ash::{self, vk};
use gputally_vulkan::{Standalone, Support};

use crate::TARGET_SIZE;

const FORMAT: vk::Format = vk::Format::R8G8B8A8_UNORM;

type Destroy<H> = unsafe fn(&ash::Device, H, Option<&vk::AllocationCallbacks<'_>>);
type Cleanup = Box<dyn FnOnce(&ash::Device) + Send + Sync>;

/// It is dropped before its device, when that is idle.
pub(super) struct Objects {
    pub device: ash::Device,
    pub support: Arc<Support>,
    cleanups: Vec<Cleanup>,
}

/// A render pass, and an image to draw on.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub render_pass: vk::RenderPass,
    pub framebuffer: vk::Framebuffer,
}

impl Objects {
    pub fn new(gpu: &Standalone) -> Self {
        Self {
            device: gpu.device.clone(),
            support: Arc::clone(&gpu.adapter.support),
            cleanups: Vec::new(),
        }
    }

    /// Creates an object, which `destroy` will destroy.
    pub fn keep<H: Copy + Send + Sync + 'static>(
        &mut self,
        destroy: Destroy<H>,
        create: impl FnOnce(&ash::Device) -> VkResult<H>,
    ) -> VkResult<H> {
        let handle = create(&self.device)?;
        // SAFETY: the device is idle by then.
        self.cleanups.push(Box::new(move |device| unsafe { destroy(device, handle, None) }));
        Ok(handle)
    }

    fn memory(
        &mut self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> VkResult<vk::DeviceMemory> {
        let info = self
            .support
            .memory_for(needs, flags)
            .or(Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY))?;
        // SAFETY: the type of memory is the device's.
        self.keep(ash::Device::free_memory, |device| unsafe { device.allocate_memory(&info, None) })
    }

    pub fn buffer(&mut self, usage: vk::BufferUsageFlags, words: &[u32]) -> VkResult<vk::Buffer> {
        let bytes = size_of_val(words) as u64;
        let mappable =
            vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let (buffer, memory) = self.bound_buffer(usage, bytes, mappable)?;
        // SAFETY: the memory is at least as large as the words.
        unsafe {
            let mapped = self.device.map_memory(memory, 0, bytes, vk::MemoryMapFlags::empty())?;
            mapped.cast::<u32>().copy_from_nonoverlapping(words.as_ptr(), words.len());
        }
        Ok(buffer)
    }

    /// A buffer in the device's own memory, to copy from or to.
    pub fn device_buffer(&mut self, bytes: u64) -> VkResult<vk::Buffer> {
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        Ok(self.bound_buffer(usage, bytes, vk::MemoryPropertyFlags::DEVICE_LOCAL)?.0)
    }

    fn bound_buffer(
        &mut self,
        usage: vk::BufferUsageFlags,
        bytes: u64,
        flags: vk::MemoryPropertyFlags,
    ) -> VkResult<(vk::Buffer, vk::DeviceMemory)> {
        let info = vk::BufferCreateInfo::default().size(bytes).usage(usage);
        // SAFETY: the memory is what the buffer asks for.
        unsafe {
            let buffer =
                self.keep(ash::Device::destroy_buffer, |device| device.create_buffer(&info, None))?;
            let memory = self.memory(self.device.get_buffer_memory_requirements(buffer), flags)?;
            self.device.bind_buffer_memory(buffer, memory, 0).map(|()| (buffer, memory))
        }
    }

    pub fn target(&mut self, views: u32) -> VkResult<Target> {
        let (render_pass, attachments) = (self.render_pass(views)?, [self.image(views)?]);
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(render_pass)
            .attachments(&attachments)
            .width(TARGET_SIZE)
            .height(TARGET_SIZE)
            .layers(1);
        // SAFETY: the image suits the render pass.
        let create = |device: &ash::Device| unsafe { device.create_framebuffer(&info, None) };
        Ok(Target {
            render_pass,
            framebuffer: self.keep(ash::Device::destroy_framebuffer, create)?,
        })
    }

    fn image(&mut self, layers: u32) -> VkResult<vk::ImageView> {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(FORMAT)
            .extent(vk::Extent3D { width: TARGET_SIZE, height: TARGET_SIZE, depth: 1 })
            .mip_levels(1)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::COLOR_ATTACHMENT);
        let whole = vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .level_count(1)
            .layer_count(layers);
        // SAFETY: every device can draw on this format.
        unsafe {
            let image =
                self.keep(ash::Device::destroy_image, |device| device.create_image(&info, None))?;
            let needs = self.device.get_image_memory_requirements(image);
            let memory = self.memory(needs, vk::MemoryPropertyFlags::DEVICE_LOCAL)?;
            self.device.bind_image_memory(image, memory, 0)?;
            let info = vk::ImageViewCreateInfo::default()
                .image(image)
                .view_type(vk::ImageViewType::TYPE_2D_ARRAY)
                .format(FORMAT)
                .subresource_range(whole);
            self.keep(ash::Device::destroy_image_view, |device| {
                device.create_image_view(&info, None)
            })
        }
    }

    /// It clears nothing, since some drivers do that by drawing, which would be counted.
    fn render_pass(&mut self, views: u32) -> VkResult<vk::RenderPass> {
        let layout = vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL;
        let attachments = [vk::AttachmentDescription::default()
            .format(FORMAT)
            .samples(vk::SampleCountFlags::TYPE_1)
            .load_op(vk::AttachmentLoadOp::DONT_CARE)
            .stencil_load_op(vk::AttachmentLoadOp::DONT_CARE)
            .final_layout(layout)];
        let colours = [vk::AttachmentReference { attachment: 0, layout }];
        let subpasses = [vk::SubpassDescription::default().color_attachments(&colours)];
        let masks = [(1 << views) - 1];
        let mut multiview = vk::RenderPassMultiviewCreateInfo::default().view_masks(&masks);
        let mut info =
            vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
        if views > 1 {
            info = info.push_next(&mut multiview);
        }
        // SAFETY: the description is whole.
        self.keep(ash::Device::destroy_render_pass, |device| unsafe {
            device.create_render_pass(&info, None)
        })
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        self.cleanups.drain(..).rev().for_each(|cleanup| cleanup(&self.device));
    }
}
