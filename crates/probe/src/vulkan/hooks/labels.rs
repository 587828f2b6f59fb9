//! The program's labels and names, from `VK_EXT_debug_utils` and `VK_EXT_debug_marker`.

use ash::vk::{self, DebugReportObjectTypeEXT as MarkerType};

use crate::vulkan::chain::text;
use crate::vulkan::record::{BufferRecorder, label_text};
use crate::vulkan::submit;

hooks! {
    labels;

    fn [vkCmdBeginDebugUtilsLabelEXT](
        commands: vk::CommandBuffer, label: *const vk::DebugUtilsLabelEXT,
    ) = (|on, next| {
        next.pass_on();
        on.record(|recorder| recorder.begin_label(label_text(text((*label).p_label_name))));
    });
    fn [vkCmdDebugMarkerBeginEXT](
        commands: vk::CommandBuffer, marker: *const vk::DebugMarkerMarkerInfoEXT,
    ) = (|on, next| {
        next.pass_on();
        on.record(|recorder| recorder.begin_label(label_text(text((*marker).p_marker_name))));
    });
    fn [vkCmdEndDebugUtilsLabelEXT, vkCmdDebugMarkerEndEXT](commands: vk::CommandBuffer)
    = (|on, next| {
        on.record(BufferRecorder::end_label);
        next.pass_on();
    });

    fn [vkQueueBeginDebugUtilsLabelEXT](queue: vk::Queue, label: *const vk::DebugUtilsLabelEXT)
    = (|on, next| {
        next.pass_on();
        let name = label_text(text((*label).p_label_name));
        on.meter(|meter| submit::label(meter, queue, Some(name)));
    });
    fn [vkQueueEndDebugUtilsLabelEXT](queue: vk::Queue) = (|on, next| {
        on.meter(|meter| submit::label(meter, queue, None));
        next.pass_on();
    });

    fn [vkSetDebugUtilsObjectNameEXT](
        device: vk::Device, info: *const vk::DebugUtilsObjectNameInfoEXT,
    ) -> vk::Result = (|on, next| {
        let info = &*info;
        let name = label_text(text(info.p_object_name));
        on.meter(|meter| meter.objects.set_name(info.object_type, info.object_handle, &name));
        next.pass_on()
    });
    fn [vkDebugMarkerSetObjectNameEXT](
        device: vk::Device, info: *const vk::DebugMarkerObjectNameInfoEXT,
    ) -> vk::Result = (|on, next| {
        let info = &*info;
        let name = label_text(text(info.p_object_name));
        on.meter(|meter| meter.objects.set_name(object_type(info.object_type), info.object, &name));
        next.pass_on()
    });
}

fn object_type(marker_type: MarkerType) -> vk::ObjectType {
    match marker_type {
        MarkerType::SHADER_MODULE => vk::ObjectType::SHADER_MODULE,
        MarkerType::PIPELINE => vk::ObjectType::PIPELINE,
        MarkerType::RENDER_PASS => vk::ObjectType::RENDER_PASS,
        _ => vk::ObjectType::UNKNOWN,
    }
}
