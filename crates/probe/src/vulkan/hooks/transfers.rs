//! Copies, fills, clears, blits and resolves.

use ash::vk;

use super::work::call;
use super::{Commands, Pointer};
use crate::vulkan::chain;
use crate::vulkan::record::{Command, Form};

const COPY_BUFFER: &str = "copy buffer";
const FILL_BUFFER: &str = "fill buffer";
const UPDATE_BUFFER: &str = "update buffer";
const COPY_IMAGE: &str = "copy image";
const BUFFER_TO_IMAGE: &str = "copy buffer to image";
const IMAGE_TO_BUFFER: &str = "copy image to buffer";
const BLIT: &str = "blit image";
const RESOLVE: &str = "resolve image";
const INDIRECT: &str = "copy buffer, indirect";
const DECOMPRESS: &str = "decompress memory";
const QUERY_RESULTS: &str = "copy query results";

/// `VkDeviceAddressRangeKHR`. This and the next two are newer than `ash`.
#[repr(C)]
struct AddressRange {
    address: u64,
    size: u64,
}

/// `VkDeviceMemoryCopyKHR`.
#[repr(C)]
struct MemoryCopy {
    header: vk::BaseInStructure<'static>,
    from: AddressRange,
    from_flags: u32,
    to: AddressRange,
    to_flags: u32,
}

/// `VkCopyDeviceMemoryInfoKHR`.
#[repr(C)]
struct MemoryCopies {
    header: vk::BaseInStructure<'static>,
    count: u32,
    regions: *const MemoryCopy,
}

fn copy(on: &Commands, name: &'static str, next: impl FnOnce()) {
    call(on, Command::named(Form::Copy, name), next);
}

fn sized(
    on: &Commands,
    name: &'static str,
    sizes: impl IntoIterator<Item = u64>,
    next: impl FnOnce(),
) {
    let bytes = sizes.into_iter().reduce(u64::saturating_add);
    call(on, Command { bytes, ..Command::named(Form::Copy, name) }, next);
}

/// A fill of the whole rest leaves out a last, partial word.
fn filled_bytes(on: &Commands, buffer: vk::Buffer, offset: u64, size: u64) -> Option<u64> {
    if size != vk::WHOLE_SIZE {
        return Some(size);
    }
    Some(on.meter.as_ref()?.objects.buffer_sizes.get(buffer)?.checked_sub(offset)? & !3)
}

hooks! {
    transfers;

    fn [vkCmdCopyBuffer](
        commands: vk::CommandBuffer, from: vk::Buffer, to: vk::Buffer, count: u32,
        regions: *const vk::BufferCopy,
    ) = (|on, next| {
        let sizes = chain::array(regions, count).iter().map(|region| region.size);
        sized(&on, COPY_BUFFER, sizes, || next.pass_on())
    });
    fn [vkCmdCopyBuffer2, vkCmdCopyBuffer2KHR](
        commands: vk::CommandBuffer, info: *const vk::CopyBufferInfo2,
    ) = (|on, next| {
        let regions = chain::array((*info).p_regions, (*info).region_count);
        sized(&on, COPY_BUFFER, regions.iter().map(|region| region.size), || next.pass_on())
    });
    fn [vkCmdCopyMemoryKHR](commands: vk::CommandBuffer, info: *const MemoryCopies) = (|on, next| {
        let regions = info.as_ref().map_or(&[][..], |info| chain::array(info.regions, info.count));
        sized(&on, COPY_BUFFER, regions.iter().map(|region| region.from.size), || next.pass_on())
    });
    fn [vkCmdUpdateBuffer](
        commands: vk::CommandBuffer, to: vk::Buffer, offset: u64, size: u64, data: Pointer,
    ) = (|on, next| sized(&on, UPDATE_BUFFER, [size], || next.pass_on()));
    fn [vkCmdUpdateMemoryKHR](
        commands: vk::CommandBuffer, to: Pointer, flags: u32, size: u64, data: Pointer,
    ) = (|on, next| sized(&on, UPDATE_BUFFER, [size], || next.pass_on()));
    fn [vkCmdFillBuffer](
        commands: vk::CommandBuffer, to: vk::Buffer, offset: u64, size: u64, word: u32,
    ) = (|on, next| sized(&on, FILL_BUFFER, filled_bytes(&on, to, offset, size), || next.pass_on()));
    fn [vkCmdFillMemoryKHR](
        commands: vk::CommandBuffer, to: *const AddressRange, flags: u32, word: u32,
    ) = (|on, next| sized(&on, FILL_BUFFER, [(*to).size], || next.pass_on()));
    fn [vkCmdCopyMemoryIndirectNV](commands: vk::CommandBuffer, list: u64, count: u32, stride: u32)
        = (|on, next| copy(&on, INDIRECT, || next.pass_on()));
    fn [vkCmdCopyMemoryIndirectKHR](commands: vk::CommandBuffer, info: Pointer)
        = (|on, next| copy(&on, INDIRECT, || next.pass_on()));

    fn [vkCmdCopyImage](
        commands: vk::CommandBuffer, from: vk::Image, from_layout: vk::ImageLayout, to: vk::Image,
        to_layout: vk::ImageLayout, count: u32, regions: Pointer,
    ) = (|on, next| copy(&on, COPY_IMAGE, || next.pass_on()));
    fn [vkCmdCopyImage2, vkCmdCopyImage2KHR](commands: vk::CommandBuffer, info: Pointer)
        = (|on, next| copy(&on, COPY_IMAGE, || next.pass_on()));
    fn [vkCmdCopyBufferToImage](
        commands: vk::CommandBuffer, from: vk::Buffer, to: vk::Image, layout: vk::ImageLayout,
        count: u32, regions: Pointer,
    ) = (|on, next| copy(&on, BUFFER_TO_IMAGE, || next.pass_on()));
    fn [
        vkCmdCopyBufferToImage2, vkCmdCopyBufferToImage2KHR, vkCmdCopyMemoryToImageKHR,
        vkCmdCopyMemoryToImageIndirectKHR,
    ](
        commands: vk::CommandBuffer, info: Pointer,
    ) = (|on, next| copy(&on, BUFFER_TO_IMAGE, || next.pass_on()));
    fn [vkCmdCopyMemoryToImageIndirectNV](
        commands: vk::CommandBuffer, list: u64, count: u32, stride: u32, to: vk::Image,
        layout: vk::ImageLayout, parts: Pointer,
    ) = (|on, next| copy(&on, BUFFER_TO_IMAGE, || next.pass_on()));
    fn [vkCmdCopyImageToBuffer](
        commands: vk::CommandBuffer, from: vk::Image, layout: vk::ImageLayout, to: vk::Buffer,
        count: u32, regions: Pointer,
    ) = (|on, next| copy(&on, IMAGE_TO_BUFFER, || next.pass_on()));
    fn [vkCmdCopyImageToBuffer2, vkCmdCopyImageToBuffer2KHR, vkCmdCopyImageToMemoryKHR](
        commands: vk::CommandBuffer, info: Pointer,
    ) = (|on, next| copy(&on, IMAGE_TO_BUFFER, || next.pass_on()));

    fn [vkCmdBlitImage](
        commands: vk::CommandBuffer, from: vk::Image, from_layout: vk::ImageLayout, to: vk::Image,
        to_layout: vk::ImageLayout, count: u32, regions: Pointer, filter: vk::Filter,
    ) = (|on, next| copy(&on, BLIT, || next.pass_on()));
    fn [vkCmdBlitImage2, vkCmdBlitImage2KHR](commands: vk::CommandBuffer, info: Pointer)
        = (|on, next| copy(&on, BLIT, || next.pass_on()));
    fn [vkCmdResolveImage](
        commands: vk::CommandBuffer, from: vk::Image, from_layout: vk::ImageLayout, to: vk::Image,
        to_layout: vk::ImageLayout, count: u32, regions: Pointer,
    ) = (|on, next| copy(&on, RESOLVE, || next.pass_on()));
    fn [vkCmdResolveImage2, vkCmdResolveImage2KHR](commands: vk::CommandBuffer, info: Pointer)
        = (|on, next| copy(&on, RESOLVE, || next.pass_on()));
    fn [vkCmdClearColorImage, vkCmdClearDepthStencilImage](
        commands: vk::CommandBuffer, image: vk::Image, layout: vk::ImageLayout, value: Pointer,
        count: u32, ranges: Pointer,
    ) = (|on, next| copy(&on, "clear image", || next.pass_on()));
    fn [vkCmdClearAttachments](
        commands: vk::CommandBuffer, count: u32, attachments: Pointer, area_count: u32,
        areas: Pointer,
    ) = (|on, next| {
        call(&on, Command::named(Form::ClearInPass, "clear attachments"), || next.pass_on())
    });

    fn [vkCmdCopyQueryPoolResults](
        commands: vk::CommandBuffer, pool: vk::QueryPool, first: u32, count: u32, to: vk::Buffer,
        offset: u64, stride: u64, flags: u32,
    ) = (|on, next| copy(&on, QUERY_RESULTS, || next.pass_on()));
    fn [vkCmdCopyQueryPoolResultsToMemoryKHR](
        commands: vk::CommandBuffer, pool: vk::QueryPool, first: u32, count: u32, to: Pointer,
        to_flags: u32, flags: u32,
    ) = (|on, next| copy(&on, QUERY_RESULTS, || next.pass_on()));
    fn [vkCmdCopyTensorARM](commands: vk::CommandBuffer, info: Pointer)
        = (|on, next| copy(&on, "copy tensor", || next.pass_on()));
    fn [vkCmdDecompressMemoryNV](commands: vk::CommandBuffer, count: u32, regions: Pointer)
        = (|on, next| copy(&on, DECOMPRESS, || next.pass_on()));
    fn [vkCmdDecompressMemoryIndirectCountNV](
        commands: vk::CommandBuffer, list: u64, count: u64, stride: u32,
    ) = (|on, next| copy(&on, DECOMPRESS, || next.pass_on()));
    fn [vkCmdDecompressMemoryEXT](commands: vk::CommandBuffer, info: Pointer)
        = (|on, next| copy(&on, DECOMPRESS, || next.pass_on()));
    fn [vkCmdDecompressMemoryIndirectCountEXT](
        commands: vk::CommandBuffer, method: u64, list: u64, count: u64, most: u32, stride: u32,
    ) = (|on, next| copy(&on, DECOMPRESS, || next.pass_on()));
}
