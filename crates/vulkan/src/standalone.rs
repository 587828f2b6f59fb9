//! Devices of gputally's own, for commands and examples that have no program to borrow one from.

use std::sync::Arc;

use ash::{ext, vk};
use gputally_core::{Error, Result};

use crate::driver::failed;
use crate::support::system_loader;
use crate::{Context, Options, Support, create_device};

/// An instance of Vulkan 1.1.
pub struct System {
    /// The instance.
    pub instance: ash::Instance,
    _loader: ash::Entry,
}

/// A physical device.
#[derive(Clone)]
pub struct Adapter {
    /// What it offers.
    pub support: Arc<Support>,
    /// Its instance.
    pub system: Arc<System>,
}

/// A device with one queue, of its main family, and every feature that counters measure.
pub struct Standalone {
    /// The device.
    pub device: ash::Device,
    /// Its queue.
    pub queue: vk::Queue,
    /// Whether it has the counters' extensions, transform feedback and multiview.
    pub extended: bool,
    /// What it was made from.
    pub adapter: Adapter,
}

impl System {
    /// The physical devices, in the loader's order, or why there are none and the fix.
    pub fn adapters() -> Result<Vec<Adapter>> {
        let no_driver = |cause: &str| {
            Error::Unsupported(format!(
                "no Vulkan driver was found ({cause}): install the GPU vendor's, or on Debian or \
                 Ubuntu run `sudo apt-get install mesa-vulkan-drivers`"
            ))
        };
        let loader = system_loader()?;
        let application = vk::ApplicationInfo::default()
            .application_name(c"gputally")
            .api_version(vk::API_VERSION_1_1);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: the handles come from this loader, and each adapter keeps the instance alive.
        unsafe {
            let instance = loader.create_instance(&info, None);
            let instance = instance.map_err(|result| no_driver(&format!("VK_{result:?}")))?;
            let system = Arc::new(Self { instance, _loader: loader });
            let handles = system.instance.enumerate_physical_devices();
            let handles = handles.map_err(|result| no_driver(&format!("VK_{result:?}")))?;
            if handles.is_empty() {
                return Err(no_driver("none has a device"));
            }
            let adapter = |handle| {
                let support = Arc::new(Support::query(None, system.instance.handle(), handle)?);
                Ok(Adapter { support, system: Arc::clone(&system) })
            };
            handles.into_iter().map(adapter).collect()
        }
    }
}

impl Drop for System {
    fn drop(&mut self) {
        // SAFETY: every device holds the system, so none is left.
        unsafe { self.instance.destroy_instance(None) };
    }
}

impl Adapter {
    /// A discrete GPU if there is one, then any other GPU, then the CPU.
    pub fn best() -> Result<Self> {
        let best = System::adapters()?.into_iter().min_by_key(Self::rank);
        best.ok_or_else(|| Error::Unsupported("there is no Vulkan device".into()))
    }

    /// 0 for a discrete GPU, 1 for any other, 2 for the CPU.
    pub fn rank(&self) -> u8 {
        match self.support.properties.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => 0,
            vk::PhysicalDeviceType::CPU => 2,
            _ => 1,
        }
    }

    /// The physical device.
    pub fn handle(&self) -> vk::PhysicalDevice {
        self.support.handle
    }

    /// The device's name.
    pub fn name(&self) -> String {
        self.support.properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into()
    }

    /// The driver's name and version, if it tells them.
    pub fn driver(&self) -> Option<String> {
        self.support.offers(ash::khr::driver_properties::NAME).then(|| {
            let driver =
                self.support.more_properties(vk::PhysicalDeviceDriverProperties::default());
            let texts = [driver.driver_name_as_c_str(), driver.driver_info_as_c_str()];
            texts.map(|text| text.unwrap_or_default().to_string_lossy()).join(" ")
        })
    }

    /// Creates a device with every counter.
    pub fn open(&self) -> Result<Standalone> {
        let mut streams: vk::PhysicalDeviceTransformFeedbackFeaturesEXT;
        let mut views: vk::PhysicalDeviceMultiviewFeatures = self.support.more_features();
        let mut info = vk::DeviceCreateInfo::default().push_next(&mut views);
        if self.support.offers(ext::transform_feedback::NAME) {
            streams = self.support.more_features();
            info = info.push_next(&mut streams);
        }
        // SAFETY: every feature that is asked for is supported.
        self.open_by(info, true, |info| unsafe {
            create_device(&self.system.instance, self.handle(), info, None)
        })
    }

    /// Creates a device with no extension, as a program that knows nothing of gputally does.
    pub fn open_plain(&self) -> Result<Standalone> {
        self.open_by(vk::DeviceCreateInfo::default(), false, |info| {
            // SAFETY: every feature that is asked for is supported.
            unsafe { self.system.instance.create_device(self.handle(), info, None) }
                .map_err(failed("vkCreateDevice"))
        })
    }

    fn open_by(
        &self,
        info: vk::DeviceCreateInfo<'_>,
        extended: bool,
        create: impl FnOnce(&vk::DeviceCreateInfo<'_>) -> Result<ash::Device>,
    ) -> Result<Standalone> {
        let family = self.support.main_queue_family();
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(family)
            .queue_priorities(&[1.0])];
        let features = self.support.features.robust_buffer_access(false);
        let device = create(&info.queue_create_infos(&queues).enabled_features(&features))?;
        // SAFETY: the queue was just asked for.
        let queue = unsafe { device.get_device_queue(family, 0) };
        Ok(Standalone { device, queue, extended, adapter: self.clone() })
    }
}

impl Standalone {
    /// Opens a context on the device.
    ///
    /// # Safety
    /// That of [`Context::open`].
    pub unsafe fn context(&self, options: &Options) -> Result<Context> {
        let Adapter { support, system } = &self.adapter;
        // SAFETY: the caller's contract.
        unsafe { Context::open_with(&system.instance, support.handle, &self.device, options) }
    }
}

impl Drop for Standalone {
    fn drop(&mut self) {
        // SAFETY: whoever made objects on the device has destroyed them.
        unsafe { self.device.destroy_device(None) };
    }
}
