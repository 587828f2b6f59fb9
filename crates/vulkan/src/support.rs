//! What a physical device offers for counting, whether or not a device enables it.

use std::ffi::{CStr, CString};
use std::mem::transmute;

use ash::{amd, ext, khr, vk};
use gputally_core::{Error, Result};

use crate::amd::ffi;
use crate::driver::failed;

/// The extensions that add counters or make them cheaper, each after those that it needs.
const USEFUL: [&CStr; 7] = [
    ext::host_query_reset::NAME,
    ext::transform_feedback::NAME,
    ext::calibrated_timestamps::NAME,
    khr::performance_query::NAME,
    ffi::NAME,
    amd::shader_core_properties::NAME,
    amd::shader_core_properties2::NAME,
];

/// A physical device's counting features.
pub struct Support {
    /// Its name, ids and limits.
    pub properties: vk::PhysicalDeviceProperties,
    /// The core features that it has.
    pub features: vk::PhysicalDeviceFeatures,
    /// Its queue families.
    pub queue_families: Vec<vk::QueueFamilyProperties>,
    pub(crate) handle: vk::PhysicalDevice,
    pub(crate) functions: InstanceFunctions,
    offered: Vec<CString>,
}

/// An instance, and the way to its functions.
#[derive(Clone)]
pub(crate) struct InstanceFunctions {
    pub core: ash::Instance,
    find: vk::PFN_vkGetInstanceProcAddr,
    /// Keeps the system's loader open, if that is where `find` is.
    _loader: Option<ash::Entry>,
}

impl InstanceFunctions {
    pub fn find(&self, name: &CStr) -> vk::PFN_vkVoidFunction {
        // SAFETY: the instance is live, and the name ends in a nul.
        unsafe { (self.find)(self.core.handle(), name.as_ptr()) }
    }
}

pub(crate) fn system_loader() -> Result<ash::Entry> {
    // SAFETY: the Vulkan loader may be opened at any time.
    unsafe { ash::Entry::load() }.map_err(|error| {
        Error::Unsupported(format!(
            "the Vulkan loader is missing ({error}): install it and a driver, on Debian or \
             Ubuntu with `sudo apt-get install libvulkan1 mesa-vulkan-drivers`"
        ))
    })
}

impl Support {
    /// Asks a physical device. Without `get_instance_proc_addr`, the system's loader is used.
    ///
    /// # Safety
    /// The handles belong to that loader or layer, and the instance outlives the result.
    pub unsafe fn query(
        get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
        instance: vk::Instance,
        physical_device: vk::PhysicalDevice,
    ) -> Result<Self> {
        let (find, loader) = match get_instance_proc_addr {
            Some(find) => (find, None),
            None => system_loader().map(|it| (it.static_fn().get_instance_proc_addr, Some(it)))?,
        };
        // SAFETY: the caller's contract. Vulkan 1.0 has each function that is called.
        unsafe {
            let core =
                ash::Instance::load(&ash::StaticFn { get_instance_proc_addr: find }, instance);
            let offered = core
                .enumerate_device_extension_properties(physical_device)
                .map_err(failed("vkEnumerateDeviceExtensionProperties"))?;
            let names = offered.iter().filter_map(|it| it.extension_name_as_c_str().ok());
            Ok(Self {
                properties: core.get_physical_device_properties(physical_device),
                features: core.get_physical_device_features(physical_device),
                queue_families: core.get_physical_device_queue_family_properties(physical_device),
                handle: physical_device,
                offered: names.map(CStr::to_owned).collect(),
                functions: InstanceFunctions { core, find, _loader: loader },
            })
        }
    }

    /// Whether the driver has this device extension.
    pub fn offers(&self, extension: &CStr) -> bool {
        self.offered.iter().any(|offered| **offered == *extension)
    }

    /// The extensions to enable for every counter that the device has. They need Vulkan 1.1 or
    /// `VK_KHR_get_physical_device_properties2`.
    pub fn extensions(&self) -> Vec<&'static CStr> {
        USEFUL.into_iter().filter(|name| self.offers(name)).collect()
    }

    /// The features of `VK_KHR_performance_query`, to chain to a device's creation.
    pub fn performance_query(
        &self,
    ) -> Option<vk::PhysicalDevicePerformanceQueryFeaturesKHR<'static>> {
        self.offers(khr::performance_query::NAME).then(|| self.more_features())
    }

    /// The features of `VK_AMD_gpa_interface`, to chain to a device's creation.
    pub fn gpa(&self) -> Option<ffi::Features> {
        self.offers(ffi::NAME).then(|| self.more_features())
    }

    /// The first family with graphics, or else the first with compute.
    pub fn main_queue_family(&self) -> u32 {
        let first = |flag| self.queue_families.iter().position(|it| it.queue_flags.contains(flag));
        first(vk::QueueFlags::GRAPHICS).or(first(vk::QueueFlags::COMPUTE)).unwrap_or(0) as u32
    }

    /// An allocation that meets `needs`, in the first type of memory that has `flags`.
    pub fn memory_for(
        &self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> Result<vk::MemoryAllocateInfo<'static>> {
        // SAFETY: the physical device is the instance's.
        let memory =
            unsafe { self.functions.core.get_physical_device_memory_properties(self.handle) };
        let (index, _) = (0..)
            .zip(memory.memory_types_as_slice())
            .find(|(i, it)| {
                needs.memory_type_bits >> i & 1 == 1 && it.property_flags.contains(flags)
            })
            .ok_or_else(|| Error::Driver(format!("the device has no {flags:?} memory")))?;
        Ok(vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index))
    }

    /// The features of an extension or version that the device has.
    pub fn more_features<T: vk::ExtendsPhysicalDeviceFeatures2 + Default>(&self) -> T {
        let mut wanted = T::default();
        let mut head = vk::PhysicalDeviceFeatures2::default().push_next(&mut wanted);
        self.ask([c"vkGetPhysicalDeviceFeatures2KHR", c"vkGetPhysicalDeviceFeatures2"], &mut head);
        wanted
    }

    /// Fills in the properties of an extension or version that the device has.
    pub fn more_properties<T: vk::ExtendsPhysicalDeviceProperties2>(&self, mut wanted: T) -> T {
        let mut head = vk::PhysicalDeviceProperties2::default().push_next(&mut wanted);
        let names = [c"vkGetPhysicalDeviceProperties2KHR", c"vkGetPhysicalDeviceProperties2"];
        self.ask(names, &mut head);
        wanted
    }

    /// An instance of Vulkan 1.0 may only call the extension's form, so that is named first.
    fn ask<Head>(&self, names: [&CStr; 2], head: &mut Head) {
        type Ask<Head> = unsafe extern "system" fn(vk::PhysicalDevice, *mut Head);
        if let Some(function) = names.iter().find_map(|name| self.functions.find(name)) {
            // SAFETY: both callers name functions of this type.
            unsafe {
                transmute::<unsafe extern "system" fn(), Ask<Head>>(function)(self.handle, head)
            }
        }
    }
}
