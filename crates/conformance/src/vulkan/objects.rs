//! Vulkan objects that are destroyed together.

use std::sync::Mutex;

use gputally_vulkan::Standalone;
use gputally_vulkan::ash::prelude::VkResult;
use gputally_vulkan::ash::{self, vk};

use super::locked;

pub(super) const FORMAT: vk::Format = vk::Format::R8G8B8A8_UNORM;

type Destroy<H> = unsafe fn(&ash::Device, H, Option<&vk::AllocationCallbacks<'_>>);
type Cleanup = Box<dyn FnOnce(&ash::Device) + Send>;

/// Creates objects and owns them. It is dropped before its device, when that is idle.
pub struct Objects {
    /// The device that they belong to.
    pub device: ash::Device,
    memory: vk::PhysicalDeviceMemoryProperties,
    cleanups: Mutex<Vec<Cleanup>>,
}

/// A square image to draw on.
#[derive(Clone, Copy)]
pub struct Target {
    /// All of it.
    pub area: vk::Rect2D,
    /// A layer for each view.
    pub view: vk::ImageView,
    /// A render pass of one subpass.
    pub pass: vk::RenderPass,
    /// The image, for that render pass.
    pub framebuffer: vk::Framebuffer,
}

/// Makes a Vulkan call that creates an object, which `$objects` then owns.
macro_rules! own {
    ($objects:expr, $create:ident($info:expr), $destroy:ident) => {
        $objects.device.$create($info, None).map(|it| $objects.keep(it, ash::Device::$destroy))
    };
}
pub(super) use own;

impl Objects {
    /// # Safety
    /// The device was made from this physical device of this instance.
    pub(super) unsafe fn new(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        device: &ash::Device,
    ) -> Self {
        // SAFETY: the caller's contract.
        let memory = unsafe { instance.get_physical_device_memory_properties(physical) };
        Self { device: device.clone(), memory, cleanups: Mutex::default() }
    }

    pub(super) fn of(gpu: &Standalone) -> Self {
        // SAFETY: a standalone device was made from its adapter.
        unsafe { Self::new(&gpu.adapter.system.instance, gpu.adapter.handle(), &gpu.device) }
    }

    /// Takes over an object.
    ///
    /// # Safety
    /// It is the device's, and nothing else destroys it.
    pub unsafe fn keep<H: Copy + Send + 'static>(&self, handle: H, destroy: Destroy<H>) -> H {
        // SAFETY: the device is idle by then.
        let cleanup = move |device: &ash::Device| unsafe { destroy(device, handle, None) };
        locked(&self.cleanups).push(Box::new(cleanup));
        handle
    }

    /// Destroys every object, the newest first. The device is idle.
    pub(super) fn clear(&mut self) {
        locked(&self.cleanups).drain(..).rev().for_each(|cleanup| cleanup(&self.device));
    }

    /// A buffer in the device's own memory, to copy from or to.
    pub fn device_buffer(&self, bytes: u64) -> VkResult<vk::Buffer> {
        Ok(self.buffer(Default::default(), bytes, vk::MemoryPropertyFlags::DEVICE_LOCAL)?.0)
    }

    /// A buffer in host memory that holds these words: data, indices or a command's arguments.
    pub fn words(&self, words: &[u32]) -> VkResult<(vk::Buffer, vk::DeviceMemory)> {
        use vk::BufferUsageFlags as Usage;
        self.words_for(Usage::STORAGE_BUFFER | Usage::INDEX_BUFFER | Usage::INDIRECT_BUFFER, words)
    }

    pub(super) fn words_for(
        &self,
        usage: vk::BufferUsageFlags,
        words: &[u32],
    ) -> VkResult<(vk::Buffer, vk::DeviceMemory)> {
        let host = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let (buffer, memory) = self.buffer(usage, size_of_val(words) as u64, host)?;
        // SAFETY: the memory is new, and at least as long as the words.
        unsafe {
            let mapped = self.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?;
            mapped.cast::<u32>().copy_from_nonoverlapping(words.as_ptr(), words.len());
            self.device.unmap_memory(memory);
        }
        Ok((buffer, memory))
    }

    fn buffer(
        &self,
        usage: vk::BufferUsageFlags,
        bytes: u64,
        flags: vk::MemoryPropertyFlags,
    ) -> VkResult<(vk::Buffer, vk::DeviceMemory)> {
        let copied = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(bytes).usage(usage | copied);
        // SAFETY: the memory is what the buffer asks for.
        unsafe {
            let buffer = own!(self, create_buffer(&info), destroy_buffer)?;
            let memory = self.memory(self.device.get_buffer_memory_requirements(buffer), flags)?;
            self.device.bind_buffer_memory(buffer, memory, 0).map(|()| (buffer, memory))
        }
    }

    fn memory(
        &self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> VkResult<vk::DeviceMemory> {
        let suits = |&index: &u32| {
            needs.memory_type_bits >> index & 1 != 0
                && self.memory.memory_types[index as usize].property_flags.contains(flags)
        };
        let index = (0..self.memory.memory_type_count).find(suits);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(index.ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?);
        // SAFETY: the type of memory is the device's.
        unsafe { own!(self, allocate_memory(&info), free_memory) }
    }

    /// # Safety
    /// More than one view needs the multiview feature.
    pub unsafe fn target(&self, side: u32, views: u32) -> VkResult<Target> {
        let (pass, view) = (self.render_pass(views)?, self.image(side, views)?);
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(pass)
            .attachments(std::slice::from_ref(&view))
            .width(side)
            .height(side)
            .layers(1);
        // SAFETY: the image suits the render pass.
        let framebuffer = unsafe { own!(self, create_framebuffer(&info), destroy_framebuffer) }?;
        let area = vk::Extent2D { width: side, height: side }.into();
        Ok(Target { area, view, pass, framebuffer })
    }

    /// Records `work` inside the target's render pass.
    ///
    /// # Safety
    /// The list is being recorded, outside a render pass, and the target is one of these objects.
    pub unsafe fn render<T>(
        &self,
        commands: vk::CommandBuffer,
        target: &Target,
        contents: vk::SubpassContents,
        work: impl FnOnce() -> T,
    ) -> T {
        let info = vk::RenderPassBeginInfo::default()
            .render_pass(target.pass)
            .framebuffer(target.framebuffer)
            .render_area(target.area);
        // SAFETY: the caller's contract.
        unsafe {
            self.device.cmd_begin_render_pass(commands, &info, contents);
            let output = work();
            self.device.cmd_end_render_pass(commands);
            output
        }
    }

    fn image(&self, side: u32, layers: u32) -> VkResult<vk::ImageView> {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(FORMAT)
            .extent(vk::Extent3D { width: side, height: side, depth: 1 })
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
            let image = own!(self, create_image(&info), destroy_image)?;
            let needs = self.device.get_image_memory_requirements(image);
            let memory = self.memory(needs, vk::MemoryPropertyFlags::DEVICE_LOCAL)?;
            self.device.bind_image_memory(image, memory, 0)?;
            let info = vk::ImageViewCreateInfo::default()
                .image(image)
                .view_type(vk::ImageViewType::TYPE_2D_ARRAY)
                .format(FORMAT)
                .subresource_range(whole);
            own!(self, create_image_view(&info), destroy_image_view)
        }
    }

    /// It clears nothing, since some drivers do that by drawing, which would be counted.
    fn render_pass(&self, views: u32) -> VkResult<vk::RenderPass> {
        let layout = vk::ImageLayout::GENERAL;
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
        unsafe { own!(self, create_render_pass(&info), destroy_render_pass) }
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        self.clear();
    }
}
