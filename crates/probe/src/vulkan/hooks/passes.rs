//! Render passes, classic and dynamic.

use std::sync::Arc;

use ash::vk;

use super::{Commands, Pointer};
use crate::vulkan::chain;
use crate::vulkan::objects::RenderPass;
use crate::vulkan::record::{BufferRecorder, Chores, Contents, Pass};

const CLEAR: vk::AttachmentLoadOp = vk::AttachmentLoadOp::CLEAR;

hooks! {
    passes;

    fn [vkCreateRenderPass](
        device: vk::Device, info: *const vk::RenderPassCreateInfo, allocator: Pointer,
        pass: *mut vk::RenderPass,
    ) -> vk::Result = (|on, next| next.pass_on_then(|| {
        let views = chain::find::<vk::RenderPassMultiviewCreateInfo>((*info).p_next);
        let masks = views.map(|views| chain::array(views.p_view_masks, views.subpass_count));
        let attachments = chain::array((*info).p_attachments, (*info).attachment_count);
        let subpasses = chain::array((*info).p_subpasses, (*info).subpass_count);
        let resolved = subpasses.last().map_or(&[][..], |last| {
            chain::array(last.p_resolve_attachments, last.color_attachment_count)
        });
        let chores = Chores {
            clears: attachments.iter().any(|it| [it.load_op, it.stencil_load_op].contains(&CLEAR)),
            resolves: resolved.iter().any(|it| it.attachment != vk::ATTACHMENT_UNUSED),
        };
        let known = RenderPass { name: None, view_masks: masks.unwrap_or_default().into(), chores };
        on.meter(|meter| meter.objects.render_passes.insert(*pass, known))
    }));
    fn [vkCreateRenderPass2, vkCreateRenderPass2KHR](
        device: vk::Device, info: *const vk::RenderPassCreateInfo2, allocator: Pointer,
        pass: *mut vk::RenderPass,
    ) -> vk::Result = (|on, next| next.pass_on_then(|| {
        let subpasses = chain::array((*info).p_subpasses, (*info).subpass_count);
        let view_masks = subpasses.iter().map(|subpass| subpass.view_mask).collect();
        let attachments = chain::array((*info).p_attachments, (*info).attachment_count);
        let chores = Chores {
            clears: attachments.iter().any(|it| [it.load_op, it.stencil_load_op].contains(&CLEAR)),
            resolves: subpasses.last().is_some_and(|last| resolves(last)),
        };
        let known = RenderPass { name: None, view_masks, chores };
        on.meter(|meter| meter.objects.render_passes.insert(*pass, known))
    }));
    fn [vkDestroyRenderPass](device: vk::Device, pass: vk::RenderPass, allocator: Pointer)
    = (|on, next| {
        on.meter(|meter| meter.objects.render_passes.remove(pass));
        next.pass_on();
    });
    fn [vkCreateFramebuffer](
        device: vk::Device, info: *const vk::FramebufferCreateInfo, allocator: Pointer,
        framebuffer: *mut vk::Framebuffer,
    ) -> vk::Result = (|on, next| next.pass_on_then(|| {
        on.meter(|meter| meter.objects.framebuffer_layers.insert(*framebuffer, (*info).layers))
    }));
    fn [vkDestroyFramebuffer](device: vk::Device, framebuffer: vk::Framebuffer, allocator: Pointer)
    = (|on, next| {
        on.meter(|meter| meter.objects.framebuffer_layers.remove(framebuffer));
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

    fn [vkCmdBeginPerTileExecutionQCOM](commands: vk::CommandBuffer, info: Pointer) = (|on, next| {
        on.record(|recorder| recorder.set_per_tile(true));
        next.pass_on();
    });
    fn [vkCmdEndPerTileExecutionQCOM](commands: vk::CommandBuffer, info: Pointer) = (|on, next| {
        next.pass_on();
        on.record(|recorder| recorder.set_per_tile(false));
    });
}

/// The subpass must be valid as Vulkan defines it.
unsafe fn resolves(subpass: &vk::SubpassDescription2) -> bool {
    // SAFETY: the caller's contract.
    unsafe {
        let colours = chain::array(subpass.p_resolve_attachments, subpass.color_attachment_count);
        let depth = chain::find::<vk::SubpassDescriptionDepthStencilResolve>(subpass.p_next);
        let depth = depth.and_then(|it| it.p_depth_stencil_resolve_attachment.as_ref());
        colours.iter().chain(depth).any(|it| it.attachment != vk::ATTACHMENT_UNUSED)
    }
}

fn begin_classic(recorder: &mut BufferRecorder, info: &vk::RenderPassBeginInfo) {
    let known = recorder.meter().objects.render_passes.get(info.render_pass);
    let RenderPass { name, view_masks, chores } = known.unwrap_or_default();
    let layers = recorder.meter().objects.framebuffer_layers.get(info.framebuffer).unwrap_or(1);
    let (extent, resuming, suspending) = (info.render_area.extent, false, false);
    recorder.begin_pass(Pass { name, extent, layers, view_masks, chores, resuming, suspending });
}

/// `info` must be valid as Vulkan defines it.
unsafe fn begin_dynamic(recorder: &mut BufferRecorder, info: &vk::RenderingInfo) {
    // SAFETY: the caller's contract.
    let attachments = unsafe {
        let colours = chain::array(info.p_color_attachments, info.color_attachment_count).iter();
        colours.chain(info.p_depth_attachment.as_ref()).chain(info.p_stencil_attachment.as_ref())
    };
    let mut used = attachments.filter(|it| it.image_view != vk::ImageView::null());
    let chores = Chores {
        clears: used.clone().any(|it| it.load_op == CLEAR),
        resolves: used.any(|it| it.resolve_mode != vk::ResolveModeFlags::NONE),
    };
    recorder.begin_pass(Pass {
        name: None,
        extent: info.render_area.extent,
        layers: if info.view_mask == 0 { info.layer_count } else { 1 },
        view_masks: Arc::new([info.view_mask]),
        chores,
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
