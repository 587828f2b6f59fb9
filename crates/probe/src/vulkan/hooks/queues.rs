//! Submissions.

use ash::vk;

use crate::vulkan::chain;
use crate::vulkan::submit::submit;

hooks! {
    queues;

    fn [vkQueueSubmit](
        queue: vk::Queue, count: u32, batches: *const vk::SubmitInfo, fence: vk::Fence,
    ) -> vk::Result = (|on, next| {
        submit(&on, queue, chain::array(batches, count), fence, |batches, fence| {
            (next.command)(queue, count, batches.as_ptr(), fence)
        })
    });
    fn [vkQueueSubmit2, vkQueueSubmit2KHR](
        queue: vk::Queue, count: u32, batches: *const vk::SubmitInfo2, fence: vk::Fence,
    ) -> vk::Result = (|on, next| {
        submit(&on, queue, chain::array(batches, count), fence, |batches, fence| {
            (next.command)(queue, count, batches.as_ptr(), fence)
        })
    });
}
