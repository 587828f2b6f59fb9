//! Creates and destroys a device.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;
use gputally_vulkan::Handles;

use super::describe::describe;
use super::request::{REFUSED, Request};
use super::{Instance, hardware};
use crate::guest::Allocations;
use crate::vulkan::collect::{Collector, Output};
use crate::vulkan::device::{DEVICES, Device, Meter};
use crate::vulkan::exact::Rotation;
use crate::vulkan::hooks;
use crate::vulkan::loader::{self, Place, SetLoaderData};

pub unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    device: *mut vk::Device,
) -> vk::Result {
    // SAFETY: Vulkan's contract for this command, and the loader's with its layers.
    unsafe { create(physical, &*info, allocator, device) }
        .unwrap_or(vk::Result::ERROR_INITIALIZATION_FAILED)
}

/// `None` if the loader broke its contract.
unsafe fn create(
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    device: *mut vk::Device,
) -> Option<vk::Result> {
    // SAFETY: as for `create_device`.
    unsafe {
        let instance = Instance::of(physical)?;
        let place = Place::find(info.p_next, vk::StructureType::LOADER_DEVICE_CREATE_INFO)?;
        let get_proc_addr = place.link().get_device_proc_addr?;
        let get_instance_proc_addr = place.link().get_instance_proc_addr;
        let create = get_instance_proc_addr(instance.vk.handle(), c"vkCreateDevice".as_ptr())?;
        let create: vk::PFN_vkCreateDevice = std::mem::transmute(create);
        let output = Output::current().zip(loader::set_loader_data(info.p_next));

        // The place moves first, because the request may copy the structure that holds it.
        place.advance();
        let mut request = Request::unchanged(&instance, physical, info);
        let mut extend = |output: &Output| {
            request.extend();
            hardware::request(&mut request, &instance, physical, output.settings)
        };
        let extended =
            output.and_then(|(output, _)| output.recorder.guard(|| extend(output))).filter(|_| {
                create(physical, &request.info(), allocator, device) == vk::Result::SUCCESS
            });
        if extended.is_none() {
            place.advance();
            request = Request::unchanged(&instance, physical, info);
            let result = create(physical, info, allocator, device);
            if result != vk::Result::SUCCESS {
                return Some(result);
            }
        }

        let handle = *device;
        let next = |name: &CStr| get_proc_addr(handle, name.as_ptr());
        let hardware = extended.unwrap_or(Err(REFUSED));
        let created = Created {
            instance: &instance,
            physical,
            handle,
            get_proc_addr,
            request: &request,
            hardware,
        };
        let meter = output.and_then(|(output, set_loader_data)| {
            let meter = || Arc::new(created.meter(next, output, set_loader_data));
            output.recorder.guard(meter).inspect(|meter| output.add(meter))
        });
        // Some loaders give an instance extension's commands only through the instance, and some
        // crash when the instance is asked for a device command that they do not know.
        let of_instance = |name: &CStr| {
            name.to_string_lossy().contains("DebugUtils").then(|| instance.next(name))?
        };
        let next = hooks::Next::load(&|name| next(name).or_else(|| of_instance(name)));
        let added = request.added;
        DEVICES.insert(handle, Arc::new(Device { handle, get_proc_addr, next, added, meter }));
        Some(vk::Result::SUCCESS)
    }
}

struct Created<'a> {
    instance: &'a Instance,
    physical: vk::PhysicalDevice,
    handle: vk::Device,
    get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    request: &'a Request<'a>,
    /// Why it has no hardware counters, if it has none.
    hardware: Result<(), &'static str>,
}

impl Created<'_> {
    unsafe fn meter(
        &self,
        next: impl Fn(&CStr) -> vk::PFN_vkVoidFunction + Copy,
        output: &'static Output,
        set_loader_data: SetLoaderData,
    ) -> Meter {
        // SAFETY: the device was just created from this request.
        let (vk, abilities, description) = unsafe {
            (
                ash::Device::load_with(|name| loader::address(next(name)), self.handle),
                self.request.abilities(next, output.settings.isolate),
                describe(self.instance, self.physical, output.new_device()),
            )
        };
        let mut handles = Handles::new(self.instance.vk.handle(), self.physical, self.handle);
        handles.get_instance_proc_addr = Some(self.instance.get_proc_addr);
        handles.get_device_proc_addr = Some(self.get_proc_addr);
        // SAFETY: as above.
        let open = |()| unsafe { hardware::open(&handles, &abilities) };
        let hardware = self.hardware.map_err(String::from).and_then(open);
        output.recorder.exit_before_drivers();
        Meter {
            memory: Allocations::new(description.id),
            collector: Collector::new(output, description, &abilities, hardware),
            vk,
            set_loader_data,
            abilities,
            recorder: output.recorder,
            output,
            reuse: Default::default(),
            objects: Default::default(),
            slots: Default::default(),
            readback: Default::default(),
            queues: Default::default(),
            frames: Default::default(),
            ration: Default::default(),
            has_unknown_commands: Default::default(),
            is_lost: Default::default(),
        }
    }
}

pub unsafe extern "system" fn destroy_device(
    handle: vk::Device,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: Vulkan's contract for this command: nothing else uses the device now.
    unsafe {
        let Some(device) = DEVICES.remove(handle) else { return };
        device.meter(|meter| {
            meter.objects.forget_command_pools();
            let is_idle = meter.collector.close(meter);
            meter.output.remove(meter);
            meter.recorder.guard(|| meter.memory.clear(meter.recorder));
            if !is_idle {
                // Work that the program left running may still use the layer's objects.
                return std::mem::forget(meter.clone());
            }
            meter.collector.rotation.iter().for_each(Rotation::stop);
            meter.queues.destroy(&meter.vk);
            meter.readback.destroy(&meter.vk);
            meter.slots.destroy(&meter.vk);
        });
        if let Some(destroy) = (device.get_proc_addr)(handle, c"vkDestroyDevice".as_ptr()) {
            let destroy: vk::PFN_vkDestroyDevice = std::mem::transmute(destroy);
            destroy(handle, allocator);
        }
    }
}
