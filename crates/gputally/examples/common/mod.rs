//! The least Vulkan that the examples need: a device, a queue, and a way to submit.

use gputally::vulkan::ash::{self, vk};
use gputally::vulkan::{self, Context};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// It is never destroyed: the examples exit instead.
pub struct Gpu {
    pub instance: ash::Instance,
    pub physical_device: vk::PhysicalDevice,
    pub device: ash::Device,
    queue: vk::Queue,
    pool: vk::CommandPool,
}

impl Gpu {
    /// Opens a GPU if there is one, and else the CPU driver.
    pub fn open() -> Result<(Self, Context)> {
        // SAFETY: the loader is leaked and the device is never destroyed, so they outlive the context.
        unsafe {
            let entry = Box::leak(Box::new(ash::Entry::load()?));
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = entry.create_instance(&info, None)?;
            let is_cpu = |device: &_| {
                instance.get_physical_device_properties(*device).device_type
                    == vk::PhysicalDeviceType::CPU
            };
            let devices = instance.enumerate_physical_devices()?;
            let physical_device =
                devices.into_iter().min_by_key(is_cpu).ok_or("there is no Vulkan device")?;
            let families = instance.get_physical_device_queue_family_properties(physical_device);
            let family =
                families.iter().position(|it| it.queue_flags.contains(vk::QueueFlags::COMPUTE));
            let family = family.ok_or("the device has no compute queue")? as u32;

            let queues = [vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family)
                .queue_priorities(&[1.0])];
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            // In place of `instance.create_device`: this adds what the counters need.
            let device = vulkan::create_device(&instance, physical_device, &info, None)?;
            let options = vulkan::Options::default().queue_family(family);
            let context = Context::open_with(&instance, physical_device, &device, &options)?;

            let queue = device.get_device_queue(family, 0);
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
            let pool = device.create_command_pool(&info, None)?;
            Ok((Self { instance, physical_device, device, queue, pool }, context))
        }
    }

    /// Records a command buffer, submits it, and waits for it.
    pub fn run(
        &self,
        record: impl FnOnce(vk::CommandBuffer) -> gputally::Result<()>,
    ) -> Result<()> {
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        // SAFETY: one thread uses the pool and the queue.
        unsafe {
            let commands = self.device.allocate_command_buffers(&info)?;
            self.device.begin_command_buffer(commands[0], &Default::default())?;
            record(commands[0])?;
            self.device.end_command_buffer(commands[0])?;
            let submit = vk::SubmitInfo::default().command_buffers(&commands);
            self.device.queue_submit(self.queue, &[submit], vk::Fence::null())?;
            Ok(self.device.queue_wait_idle(self.queue)?)
        }
    }
}
