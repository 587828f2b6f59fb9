//! The ways in which a program learns that its work is done. Each reports that work before it
//! returns, since the program may leave at once.

use ash::vk;
use gputally_spool::CallKind;

use super::Pointer;
use crate::vulkan::chain;
use crate::vulkan::device::Device;

/// A call that may block for `timeout_ns`.
fn wait(device: &Device, timeout_ns: u64, next: impl FnOnce() -> vk::Result) -> vk::Result {
    match &device.meter {
        Some(meter) if timeout_ns > 0 => {
            let collect = |_: &_| meter.collector.collect_marked(meter);
            meter.recorder.around(CallKind::Wait, || device.checked(next()), collect)
        }
        _ => poll(device, next),
    }
}

fn poll(device: &Device, next: impl FnOnce() -> vk::Result) -> vk::Result {
    let result = device.checked(next());
    if let (Some(meter), vk::Result::SUCCESS | vk::Result::EVENT_SET) = (&device.meter, result) {
        meter.recorder.guard(|| meter.collector.collect_marked(meter));
    }
    result
}

hooks! {
    waits;

    fn [vkQueueWaitIdle](queue: vk::Queue) -> vk::Result
        = (|on, next| wait(&on, u64::MAX, || next.pass_on()));
    fn [vkDeviceWaitIdle](device: vk::Device) -> vk::Result
        = (|on, next| wait(&on, u64::MAX, || next.pass_on()));
    fn [vkWaitForFences](
        device: vk::Device, count: u32, fences: *const vk::Fence, all: vk::Bool32, timeout_ns: u64,
    ) -> vk::Result = (|on, next| {
        match on.meter(|meter| meter.frames.are_displays(chain::array(fences, count))) {
            Some(true) if timeout_ns > 0 => on.host_call(CallKind::Display, || next.pass_on()),
            _ => wait(&on, timeout_ns, || next.pass_on()),
        }
    });
    fn [vkWaitSemaphores, vkWaitSemaphoresKHR](device: vk::Device, info: Pointer, timeout_ns: u64)
        -> vk::Result = (|on, next| wait(&on, timeout_ns, || next.pass_on()));
    fn [vkGetQueryPoolResults](
        device: vk::Device, pool: vk::QueryPool, first: u32, count: u32, size: usize,
        results: Pointer, stride: u64, flags: vk::QueryResultFlags,
    ) -> vk::Result = (|on, next| {
        let blocks = flags.contains(vk::QueryResultFlags::WAIT);
        wait(&on, if blocks { u64::MAX } else { 0 }, || next.pass_on())
    });

    fn [vkGetFenceStatus](device: vk::Device, fence: vk::Fence) -> vk::Result
        = (|on, next| poll(&on, || next.pass_on()));
    fn [vkGetEventStatus](device: vk::Device, event: vk::Event) -> vk::Result
        = (|on, next| poll(&on, || next.pass_on()));
    fn [vkGetSemaphoreCounterValue, vkGetSemaphoreCounterValueKHR](
        device: vk::Device, semaphore: vk::Semaphore, value: Pointer,
    ) -> vk::Result = (|on, next| poll(&on, || next.pass_on()));
}
