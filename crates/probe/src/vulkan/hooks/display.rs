//! Presents, and the other calls that wait for the display.

use ash::vk;
use gputally_spool::CallKind;

use super::Pointer;
use crate::vulkan::chain;
use crate::vulkan::device::Device;

fn acquire(device: &Device, fence: vk::Fence, next: impl FnOnce() -> vk::Result) -> vk::Result {
    device.meter(|meter| meter.frames.give_to_display(fence));
    device.checked(device.host_call(CallKind::Display, next))
}

hooks! {
    display;

    fn [vkQueuePresentKHR](queue: vk::Queue, info: *const vk::PresentInfoKHR) -> vk::Result
    = (|on, next| {
        let Some(meter) = &on.meter else { return next.pass_on() };
        let swapchains = chain::array((*info).p_swapchains, (*info).swapchain_count);
        on.checked(match meter.frames.present(swapchains) {
            true => {
                meter.end_frame();
                meter.recorder.present(|| next.pass_on())
            }
            false => on.host_call(CallKind::Display, || next.pass_on()),
        })
    });
    fn [vkAcquireNextImageKHR](
        device: vk::Device, swapchain: vk::SwapchainKHR, timeout_ns: u64, semaphore: vk::Semaphore,
        fence: vk::Fence, image: Pointer,
    ) -> vk::Result = (|on, next| acquire(&on, fence, || next.pass_on()));
    fn [vkAcquireNextImage2KHR](
        device: vk::Device, info: *const vk::AcquireNextImageInfoKHR, image: Pointer,
    ) -> vk::Result = (|on, next| acquire(&on, (*info).fence, || next.pass_on()));
    fn [vkWaitForPresentKHR](
        device: vk::Device, swapchain: vk::SwapchainKHR, present: u64, timeout_ns: u64,
    ) -> vk::Result = (|on, next| on.host_call(CallKind::Display, || next.pass_on()));
    fn [vkWaitForPresent2KHR](device: vk::Device, swapchain: vk::SwapchainKHR, info: Pointer)
        -> vk::Result = (|on, next| on.host_call(CallKind::Display, || next.pass_on()));

    fn [vkCreateSwapchainKHR](
        device: vk::Device, info: *const vk::SwapchainCreateInfoKHR, allocator: Pointer,
        swapchain: Pointer,
    ) -> vk::Result = (|on, next| {
        on.meter(|meter| meter.frames.retire((*info).old_swapchain));
        on.host_call(CallKind::Allocate, || next.pass_on())
    });
    fn [vkDestroySwapchainKHR](device: vk::Device, swapchain: vk::SwapchainKHR, allocator: Pointer)
    = (|on, next| {
        on.meter(|meter| meter.frames.retire(swapchain));
        next.pass_on();
    });
}
