//! Creating a device that has everything that counters need.

use std::ffi::CStr;

use ash::{ext, vk};
use gputally_core::Result;

use crate::Support;
use crate::driver::failed;

/// Creates a device as `info` says, adding the extensions and features that give it counters.
///
/// The instance must be of Vulkan 1.1 or later, or have `VK_KHR_get_physical_device_properties2`.
///
/// # Safety
/// As for [`ash::Instance::create_device`]. The instance came from the system's loader, and the
/// feature structures in `info`'s chain are writable, as those given to `push_next` are: features
/// are turned on in them.
pub unsafe fn create_device(
    instance: &ash::Instance,
    physical_device: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo<'_>,
    allocator: Option<&vk::AllocationCallbacks<'_>>,
) -> Result<ash::Device> {
    // SAFETY: the caller's contract. What is chained here lives until the device is created.
    unsafe {
        let support = Support::query(None, instance.handle(), physical_device)?;
        let mut names: Vec<_> = (0..info.enabled_extension_count as usize)
            .map(|index| CStr::from_ptr(*info.pp_enabled_extension_names.add(index)))
            .chain(support.extensions())
            .collect();
        names.sort_unstable();
        names.dedup();
        let names: Vec<_> = names.into_iter().map(CStr::as_ptr).collect();
        let mut info = info.enabled_extension_names(&names);

        let mut core = info.p_enabled_features.as_ref().copied().unwrap_or_default();
        match chained::<vk::PhysicalDeviceFeatures2>(&info) {
            Some(own) => enable_queries(&mut own.features, &support),
            None => {
                enable_queries(&mut core, &support);
                info = info.enabled_features(&core);
            }
        }

        let mut reset = vk::PhysicalDeviceHostQueryResetFeatures::default().host_query_reset(true);
        if support.offers(ext::host_query_reset::NAME) {
            match chained::<vk::PhysicalDeviceVulkan12Features>(&info) {
                Some(own) => own.host_query_reset = vk::TRUE,
                None => enable(&mut info, Some(&mut reset)),
            }
        }
        let (mut performance, mut gpa) = (support.performance_query(), support.gpa());
        enable(&mut info, performance.as_mut());
        enable(&mut info, gpa.as_mut());
        instance.create_device(physical_device, &info, allocator).map_err(failed("vkCreateDevice"))
    }
}

fn enable_queries(features: &mut vk::PhysicalDeviceFeatures, support: &Support) {
    features.pipeline_statistics_query |= support.features.pipeline_statistics_query;
    features.occlusion_query_precise |= support.features.occlusion_query_precise;
}

/// The structure of this type in a valid, writable chain.
unsafe fn chained<'a, T: vk::TaggedStructure>(
    info: &vk::DeviceCreateInfo<'_>,
) -> Option<&'a mut T> {
    let mut link = info.p_next.cast::<vk::BaseOutStructure>().cast_mut();
    // SAFETY: every link starts with the base structure, and its tag gives its type.
    unsafe {
        while !link.is_null() && (*link).s_type != T::STRUCTURE_TYPE {
            link = (*link).p_next;
        }
        link.cast::<T>().as_mut()
    }
}

/// Chains `features`, which must outlive `info`, or copies them over those chained already.
unsafe fn enable<T: vk::TaggedStructure + Copy>(
    info: &mut vk::DeviceCreateInfo<'_>,
    features: Option<&mut T>,
) {
    let Some(features) = features.map(std::ptr::from_mut) else { return };
    let base = features.cast::<vk::BaseOutStructure>();
    // SAFETY: a tagged structure starts with the base structure.
    unsafe {
        match chained::<T>(info).map(std::ptr::from_mut) {
            Some(own) => {
                (*base).p_next = (*own.cast::<vk::BaseOutStructure>()).p_next;
                *own = *features;
            }
            None => {
                (*base).p_next = info.p_next.cast_mut().cast();
                info.p_next = features.cast();
            }
        }
    }
}
