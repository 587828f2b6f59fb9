//! The least that a headless Vulkan program needs. The layer's tests are built from it too.
//!
//! Objects live until the kit is dropped. The unsafe methods need handles of this kit, used as
//! Vulkan's rules say.

use std::ffi::CStr;
use std::sync::Mutex;

use ash::prelude::VkResult;
use ash::{ext, vk};

pub const FORMAT: vk::Format = vk::Format::R8G8B8A8_UNORM;

type Destroy = Box<dyn FnOnce(&ash::Device) + Send>;

/// A device with one queue, on an instance that has `VK_EXT_debug_utils`.
pub struct Kit {
    pub instance: ash::Instance,
    pub device: ash::Device,
    pub queue: vk::Queue,
    pub debug: ext::debug_utils::Device,
    family: u32,
    memory: vk::PhysicalDeviceMemoryProperties,
    created: Mutex<Vec<Destroy>>,
    _loader: ash::Entry,
}

/// A square image to draw to.
#[derive(Clone, Copy)]
pub struct Target {
    pub area: vk::Rect2D,
    #[allow(dead_code, reason = "only the layer's tests render dynamically")]
    pub view: vk::ImageView,
    pub pass: vk::RenderPass,
    pub framebuffer: vk::Framebuffer,
}

/// Evaluates a Vulkan call that creates an object, which the kit then owns.
macro_rules! own {
    ($kit:expr, $create:ident($info:expr), $destroy:ident) => {
        $kit.device.$create($info, None).inspect(|&object| {
            $kit.defer(move |device| device.$destroy(object, None));
        })
    };
}

mod pipelines;

impl Kit {
    /// Takes over an instance and a device that has a queue of this family.
    pub unsafe fn new(
        loader: ash::Entry,
        instance: ash::Instance,
        physical: vk::PhysicalDevice,
        device: ash::Device,
        family: u32,
    ) -> Self {
        // SAFETY: the caller's contract.
        let (queue, memory) = unsafe {
            (
                device.get_device_queue(family, 0),
                instance.get_physical_device_memory_properties(physical),
            )
        };
        let debug = ext::debug_utils::Device::new(&instance, &device);
        Self {
            instance,
            device,
            queue,
            debug,
            family,
            memory,
            created: Mutex::default(),
            _loader: loader,
        }
    }

    /// Has `destroy` run when the kit is dropped.
    pub fn defer(&self, destroy: impl FnOnce(&ash::Device) + Send + 'static) {
        self.created
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner())
            .push(Box::new(destroy));
    }

    pub fn buffer(
        &self,
        bytes: u64,
        flags: vk::MemoryPropertyFlags,
    ) -> VkResult<(vk::Buffer, vk::DeviceMemory)> {
        use vk::BufferUsageFlags as Usage;
        let copied = Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let usage = copied | Usage::STORAGE_BUFFER | Usage::INDIRECT_BUFFER | Usage::INDEX_BUFFER;
        let info = vk::BufferCreateInfo::default().size(bytes).usage(usage);
        // SAFETY: the objects are made here.
        unsafe {
            let buffer = own!(self, create_buffer(&info), destroy_buffer)?;
            let memory =
                self.allocate(self.device.get_buffer_memory_requirements(buffer), flags)?;
            self.device.bind_buffer_memory(buffer, memory, 0)?;
            Ok((buffer, memory))
        }
    }

    /// A buffer in host memory that holds these words.
    pub fn words(&self, words: &[u32]) -> VkResult<(vk::Buffer, vk::DeviceMemory)> {
        let host = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let (buffer, memory) = self.buffer(size_of_val(words) as u64, host)?;
        // SAFETY: the memory is new, and at least as long as the words.
        unsafe {
            let mapped = self.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?;
            mapped.cast::<u32>().copy_from_nonoverlapping(words.as_ptr(), words.len());
            self.device.unmap_memory(memory);
        }
        Ok((buffer, memory))
    }

    /// A target with a render pass of one subpass. More than one view needs the multiview feature.
    pub unsafe fn target(&self, side: u32, views: u32) -> VkResult<Target> {
        let layout = vk::ImageLayout::GENERAL;
        let attachments = [vk::AttachmentDescription::default()
            .format(FORMAT)
            .samples(vk::SampleCountFlags::TYPE_1)
            .load_op(vk::AttachmentLoadOp::DONT_CARE)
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
        // SAFETY: the objects are made here.
        unsafe {
            let pass = own!(self, create_render_pass(&info), destroy_render_pass)?;
            let view = self.image(side, views)?;
            let info = vk::FramebufferCreateInfo::default()
                .render_pass(pass)
                .attachments(std::slice::from_ref(&view))
                .width(side)
                .height(side)
                .layers(1);
            let framebuffer = own!(self, create_framebuffer(&info), destroy_framebuffer)?;
            Ok(Target {
                area: vk::Extent2D { width: side, height: side }.into(),
                view,
                pass,
                framebuffer,
            })
        }
    }

    /// A command buffer in a pool of its own, which can be recorded again.
    pub fn commands(&self, level: vk::CommandBufferLevel) -> VkResult<vk::CommandBuffer> {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(self.family);
        // SAFETY: the objects are made here.
        unsafe {
            let pool = own!(self, create_command_pool(&info), destroy_command_pool)?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).level(level);
            Ok(self.device.allocate_command_buffers(&info.command_buffer_count(1))?[0])
        }
    }

    pub unsafe fn record(
        &self,
        commands: vk::CommandBuffer,
        flags: vk::CommandBufferUsageFlags,
        work: impl FnOnce(),
    ) -> VkResult<()> {
        // SAFETY: the caller's contract.
        unsafe {
            self.device.begin_command_buffer(
                commands,
                &vk::CommandBufferBeginInfo::default().flags(flags),
            )?;
            work();
            self.device.end_command_buffer(commands)
        }
    }

    pub unsafe fn labelled(&self, commands: vk::CommandBuffer, name: &CStr, work: impl FnOnce()) {
        // SAFETY: the caller's contract.
        unsafe {
            self.debug.cmd_begin_debug_utils_label(
                commands,
                &vk::DebugUtilsLabelEXT::default().label_name(name),
            );
            work();
            self.debug.cmd_end_debug_utils_label(commands);
        }
    }

    pub unsafe fn render(
        &self,
        commands: vk::CommandBuffer,
        target: &Target,
        contents: vk::SubpassContents,
        work: impl FnOnce(),
    ) {
        let info = vk::RenderPassBeginInfo::default()
            .render_pass(target.pass)
            .framebuffer(target.framebuffer)
            .render_area(target.area);
        // SAFETY: the caller's contract.
        unsafe {
            self.device.cmd_begin_render_pass(commands, &info, contents);
            work();
            self.device.cmd_end_render_pass(commands);
        }
    }

    /// Makes later work, and the host, wait for earlier work and see what it wrote.
    pub unsafe fn barrier(&self, commands: vk::CommandBuffer) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE);
        let (from, to) = (Stage::ALL_COMMANDS, Stage::ALL_COMMANDS | Stage::HOST);
        // SAFETY: the caller's contract.
        unsafe {
            self.device.cmd_pipeline_barrier(
                commands,
                from,
                to,
                Default::default(),
                &[memory],
                &[],
                &[],
            )
        };
    }

    /// Submits one batch, and waits for it.
    pub unsafe fn run(&self, buffers: &[vk::CommandBuffer]) -> VkResult<()> {
        let batch = vk::SubmitInfo::default().command_buffers(buffers);
        // SAFETY: the caller's contract.
        unsafe {
            self.device.queue_submit(self.queue, &[batch], vk::Fence::null())?;
            self.device.queue_wait_idle(self.queue)
        }
    }

    fn allocate(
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
        // SAFETY: the memory type is the device's.
        unsafe { own!(self, allocate_memory(&info), free_memory) }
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
        // SAFETY: the objects are made here.
        unsafe {
            let image = own!(self, create_image(&info), destroy_image)?;
            let needs = self.device.get_image_memory_requirements(image);
            let memory = self.allocate(needs, vk::MemoryPropertyFlags::DEVICE_LOCAL)?;
            self.device.bind_image_memory(image, memory, 0)?;
            let info = vk::ImageViewCreateInfo::default()
                .image(image)
                .view_type(vk::ImageViewType::TYPE_2D_ARRAY)
                .format(FORMAT)
                .subresource_range(whole);
            own!(self, create_image_view(&info), destroy_image_view)
        }
    }
}

impl Drop for Kit {
    fn drop(&mut self) {
        let created = self.created.get_mut().map(std::mem::take).unwrap_or_default();
        // SAFETY: once the device is idle, nothing uses its objects.
        unsafe {
            _ = self.device.device_wait_idle();
            created.into_iter().rev().for_each(|destroy| destroy(&self.device));
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
