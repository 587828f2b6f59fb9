//! The Vulkan layer: all the work of an unmodified program's queues, its labels and its frames.
//!
//! - [`setup`] creates the instance and the device, with what the layer needs added.
//! - [`hooks`] are the commands that it intercepts, and [`objects`] what it knows of handles.
//! - [`record`] puts queries around the program's work, and keeps a log of each command buffer.
//! - [`submit`] resets those queries before each execution, and copies their results out after it.
//! - [`collect`] lays the results over the logs, and writes the spool.
//! - [`exact`] adds hardware counters, a pass at a time.
//!
//! The layer never waits for the GPU, except briefly when the program exits or destroys a device.
//! Work is reported on the probe's thread, or by the first thread that learns that it is done.

mod chain;
mod collect;
mod device;
mod exact;
mod frames;
mod hooks;
mod loader;
mod objects;
#[cfg_attr(windows, path = "platform_windows.rs")]
mod platform;
mod record;
mod setup;
mod submit;

use std::ffi::{CStr, c_char};

use ash::vk;

use device::Device;
use setup::Instance;

/// The entry point that the layer's manifest names.
///
/// # Safety
///
/// `interface` points to a `VkNegotiateLayerInterface`.
#[unsafe(no_mangle)]
unsafe extern "system" fn gputally_vulkan_negotiate(
    interface: *mut loader::Interface,
) -> vk::Result {
    // SAFETY: the caller's contract.
    let interface = unsafe { &mut *interface };
    if interface.version < loader::INTERFACE_VERSION {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    interface.version = loader::INTERFACE_VERSION;
    interface.get_instance_proc_addr = Some(get_instance_proc_addr);
    interface.get_device_proc_addr = Some(get_device_proc_addr);
    interface.get_physical_device_proc_addr = None;
    vk::Result::SUCCESS
}

unsafe extern "system" fn get_instance_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: Vulkan's contract for this command.
    unsafe {
        let name = CStr::from_ptr(name);
        match name.to_bytes() {
            b"vkGetInstanceProcAddr" => loader::erase(get_instance_proc_addr as _),
            b"vkGetDeviceProcAddr" => loader::erase(get_device_proc_addr as _),
            b"vkCreateInstance" => loader::erase(setup::create_instance as _),
            b"vkDestroyInstance" => loader::erase(setup::destroy_instance as _),
            b"vkCreateDevice" => loader::erase(setup::create_device as _),
            b"vkDestroyDevice" => loader::erase(setup::destroy_device as _),
            _ => {
                let next = Instance::of(instance)?.next(name)?;
                hooks::find(name).or(Some(next))
            }
        }
    }
}

unsafe extern "system" fn get_device_proc_addr(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: Vulkan's contract for this command.
    unsafe {
        let name = CStr::from_ptr(name);
        match name.to_bytes() {
            b"vkGetDeviceProcAddr" => loader::erase(get_device_proc_addr as _),
            b"vkDestroyDevice" => loader::erase(setup::destroy_device as _),
            _ => {
                let device = Device::of(device)?;
                let (next, hook) = (device.next_for_program(name)?, hooks::find(name));
                if hook.is_none() && name.to_bytes().starts_with(b"vkCmd") {
                    device.meter(|meter| meter.note_unknown_command());
                }
                hook.or(Some(next))
            }
        }
    }
}
