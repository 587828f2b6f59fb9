//! Render passes, classic and dynamic.

use std::sync::Arc;

use ash::vk;

use super::{Commands, Pointer};
use crate::vulkan::chain;
use crate::vulkan::objects::RenderPass;
use crate::vulkan::record::{BufferRecorder, Contents, Pass};

hooks! {
    passes;

    fn [vkCreateRenderPass](
        device: vk::Device, info: *const vk::RenderPassCreateInfo, allocator: Pointer,
        pass: *mut vk::RenderPass,
    ) -> vk::Result = (|on, next| next.pass_on_then(|| {
        let views = chain::find::<vk::RenderPassMultiviewCreateInfo>((*info).p_next);
        let masks = views.map(|views| chain::array(views.p_view_masks, views.subpass_count));
        let known = RenderPass { name: None, view_masks: masks.unwrap_or_default().into() };
        on.meter(|meter| meter.objects.render_passes.insert(*pass, known))
    }));
    fn [vkCreateRenderPass2, vkCreateRenderPass2KHR](
        device: vk::Device, info: *const vk::RenderPassCreateInfo2, allocator: Pointer,
        pass: *mut vk::RenderPass,
    ) -> vk::Result = (|on, next| next.pass_on_then(|| {
        let subpasses = chain::array((*info).p_subpasses, (*info).subpass_count);
        let view_masks = subpasses.iter().map(|subpass| subpass.view_mask).collect();
        let known = RenderPass { name: None, view_masks };
        on.meter(|meter| meter.objects.render_passes.insert(*pass, known))
    }));
    fn [vkDestroyRenderPass](device: vk::Device, pass: vk::RenderPass, allocator: Pointer)
    = (|on, next| {
        on.meter(|meter| meter.objects.render_passes.remove(pass));
        next.pass_on();
    });

    fn [vkCmdBeginRenderPass](
        commands: vk::CommandBuffer, info: *const vk::RenderPassBeginInfo,
        contents: vk::SubpassContents,
    ) = (|on, next| {
        on.record(|recorder| begin_classic(recorder, &*info));
        enter_subpass(&on, contents, || next.pass_on());
    });
    fn [vkCmdBeginRenderPass2, vkCmdBeginRenderPass2KHR](
        commands: vk::CommandBuffer, info: *const vk::RenderPassBeginInfo,
        subpass: *const vk::SubpassBeginInfo,
    ) = (|on, next| {
        on.record(|recorder| begin_classic(recorder, &*info));
        enter_subpass(&on, (*subpass).contents, || next.pass_on());
    });
    fn [vkCmdBeginRendering, vkCmdBeginRenderingKHR](
        commands: vk::CommandBuffer, info: *const vk::RenderingInfo,
    ) = (|on, next| {
        on.record(|recorder| begin_dynamic(recorder, &*info));
        enter_subpass(&on, dynamic_contents((*info).flags), || next.pass_on());
    });
    fn [vkCmdNextSubpass](commands: vk::CommandBuffer, contents: vk::SubpassContents)
        = (|on, next| enter_subpass(&on, contents, || next.pass_on()));
    fn [vkCmdNextSubpass2, vkCmdNextSubpass2KHR](
        commands: vk::CommandBuffer, subpass: *const vk::SubpassBeginInfo, end: Pointer,
    ) = (|on, next| enter_subpass(&on, (*subpass).contents, || next.pass_on()));
    fn [vkCmdEndRenderPass, vkCmdEndRendering, vkCmdEndRenderingKHR](commands: vk::CommandBuffer)
        = (|on, next| end(&on, || next.pass_on()));
    fn [vkCmdEndRenderPass2, vkCmdEndRenderPass2KHR, vkCmdEndRendering2EXT, vkCmdEndRendering2KHR](
        commands: vk::CommandBuffer, info: Pointer,
    ) = (|on, next| end(&on, || next.pass_on()));
}

fn begin_classic(recorder: &mut BufferRecorder, info: &vk::RenderPassBeginInfo) {
    let known = recorder.meter().objects.render_passes.get(info.render_pass);
    let RenderPass { name, view_masks } = known.unwrap_or_default();
    let extent = info.render_area.extent;
    recorder.begin_pass(Pass { name, extent, view_masks, resuming: false, suspending: false });
}

fn begin_dynamic(recorder: &mut BufferRecorder, info: &vk::RenderingInfo) {
    recorder.begin_pass(Pass {
        name: None,
        extent: info.render_area.extent,
        view_masks: Arc::new([info.view_mask]),
        resuming: info.flags.contains(vk::RenderingFlags::RESUMING),
        suspending: info.flags.contains(vk::RenderingFlags::SUSPENDING),
    });
}

fn dynamic_contents(flags: vk::RenderingFlags) -> vk::SubpassContents {
    let secondary = flags.contains(vk::RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS);
    if secondary && !flags.contains(vk::RenderingFlags::CONTENTS_INLINE_EXT) {
        vk::SubpassContents::SECONDARY_COMMAND_BUFFERS
    } else {
        vk::SubpassContents::INLINE
    }
}

fn enter_subpass(on: &Commands, contents: vk::SubpassContents, next: impl FnOnce()) {
    next();
    let secondary = contents == vk::SubpassContents::SECONDARY_COMMAND_BUFFERS;
    let contents = if secondary { Contents::Secondary } else { Contents::Inline };
    on.record(|recorder| recorder.enter_subpass(contents));
}

fn end(on: &Commands, next: impl FnOnce()) {
    next();
    on.record(BufferRecorder::end_pass);
}
