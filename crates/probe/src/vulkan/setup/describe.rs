//! What the profile says about a device.

use std::ffi::CStr;

use ash::{amd, khr, nv, vk};
use gputally_spool::{Api, Device, DeviceId};

use super::Instance;

/// The physical device must be one of the instance's.
pub unsafe fn describe(instance: &Instance, physical: vk::PhysicalDevice, id: DeviceId) -> Device {
    let mut identity = vk::PhysicalDeviceIDProperties::default();
    let mut driver = vk::PhysicalDeviceDriverProperties::default();
    let mut multiprocessors = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
    let mut compute_units = vk::PhysicalDeviceShaderCoreProperties2AMD::default();
    let mut cuda = vk::PhysicalDeviceCudaKernelLaunchPropertiesNV::default();
    // SAFETY: the caller's contract, and only structures of offered extensions are asked for.
    let properties = unsafe {
        let listed =
            instance.vk.enumerate_device_extension_properties(physical).unwrap_or_default();
        let offered = |name| listed.iter().any(|one| one.extension_name_as_c_str() == Ok(name));
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut identity);
        if offered(khr::driver_properties::NAME) {
            all = all.push_next(&mut driver);
        }
        if offered(nv::shader_sm_builtins::NAME) {
            all = all.push_next(&mut multiprocessors);
        }
        if offered(amd::shader_core_properties2::NAME) {
            all = all.push_next(&mut compute_units);
        }
        if offered(nv::cuda_kernel_launch::NAME) {
            all = all.push_next(&mut cuda);
        }
        if let Some(get_properties2) = instance.get_properties2 {
            get_properties2(physical, &mut all);
        }
        instance.vk.get_physical_device_properties(physical)
    };

    let units = multiprocessors.shader_sm_count.max(compute_units.active_compute_unit_count);
    let driver = match text(driver.driver_name_as_c_str().ok()) {
        name if name.is_empty() => format!("version {:#x}", properties.driver_version),
        name => format!("{name} {}", text(driver.driver_info_as_c_str().ok())),
    };
    Device {
        id,
        api: Api::Vulkan,
        name: text(properties.device_name_as_c_str().ok()),
        uuid: Some(identity.device_uuid).filter(|uuid| *uuid != [0; 16]),
        vendor_id: properties.vendor_id,
        arch: arch(&properties, &cuda),
        driver,
        units: (units > 0).then_some(units),
        clock_hz: None,
        peak_dram_bytes_per_s: None,
    }
}

fn arch(
    properties: &vk::PhysicalDeviceProperties,
    cuda: &vk::PhysicalDeviceCudaKernelLaunchPropertiesNV,
) -> Option<String> {
    if properties.vendor_id == gputally_core::vendor::AMD {
        return gputally_amd::Gpu::from_ids(properties.device_id, None)
            .ok()
            .map(|gpu| gpu.target.into());
    }
    let (major, minor) = (cuda.compute_capability_major, cuda.compute_capability_minor);
    (major > 0).then(|| format!("sm_{major}{minor}"))
}

fn text(text: Option<&CStr>) -> String {
    text.unwrap_or_default().to_string_lossy().into_owned()
}
