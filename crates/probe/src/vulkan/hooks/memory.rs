//! The program's allocations and buffers.

use ash::vk::{self, Handle};
use gputally_spool::CallKind;

use super::Pointer;
use crate::vulkan::device::Meter;

hooks! {
    memory;

    fn [vkAllocateMemory](
        device: vk::Device, info: *const vk::MemoryAllocateInfo, allocator: Pointer,
        memory: *mut vk::DeviceMemory,
    ) -> vk::Result = (|on, next| {
        let Some(meter) = &on.meter else { return next.pass_on() };
        meter.recorder.around(CallKind::Allocate, || next.pass_on(), |&result| {
            if result == vk::Result::SUCCESS && is_on_device(meter, (*info).memory_type_index) {
                meter.memory.add(meter.recorder, (*memory).as_raw(), (*info).allocation_size);
            }
        })
    });
    fn [vkFreeMemory](device: vk::Device, memory: vk::DeviceMemory, allocator: Pointer)
    = (|on, next| {
        if let Some(meter) = &on.meter {
            meter.recorder.guard(|| meter.memory.remove(meter.recorder, memory.as_raw()));
        }
        on.host_call(CallKind::Allocate, || next.pass_on());
    });

    fn [vkCreateBuffer](
        device: vk::Device, info: *const vk::BufferCreateInfo, allocator: Pointer,
        buffer: *mut vk::Buffer,
    ) -> vk::Result = (|on, next| next.pass_on_then(|| {
        on.meter(|meter| meter.objects.buffer_sizes.insert(*buffer, (*info).size))
    }));
    fn [vkDestroyBuffer](device: vk::Device, buffer: vk::Buffer, allocator: Pointer) = (|on, next| {
        on.meter(|meter| meter.objects.buffer_sizes.remove(buffer));
        next.pass_on();
    });
}

fn is_on_device(meter: &Meter, memory_type: u32) -> bool {
    let memory_type = meter.abilities.memory.memory_types.get(memory_type as usize);
    memory_type.is_some_and(|it| it.property_flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL))
}
