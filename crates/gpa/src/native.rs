//! Opening a context on each API. Nothing else in this crate knows one API from another.

use gputally_core::Device;
use gputally_vulkan::ash::vk::{self, Handle};

use crate::boundary::{In, null};
use crate::sessions::device::Facts;
use crate::stamp::Library;
use crate::status::{Outcome, Status};

/// An open device.
pub struct Native {
    /// Its sessions come from here.
    pub device: Device,
    /// What the client may ask about it.
    pub facts: Facts,
    /// Whether the client names its command lists. If not, there is one implicit list.
    pub has_command_lists: bool,
    /// What the client's log should say on opening.
    pub notice: Option<&'static str>,
}

/// What tells the client's devices apart, given what it passed to `GpaOpenContext`.
pub fn identity(native: In<u8>) -> Outcome<usize> {
    match crate::release::library() {
        Some(Library::Vulkan) => Ok(native.cast::<VulkanInfo>().get()?.device.as_raw() as usize),
        _ => Ok(native.pointer() as usize),
    }
}

/// Opens what the client passed to `GpaOpenContext`, on the API that this copy was written for.
pub fn open(native: In<u8>, flags: u32) -> Outcome<Native> {
    match crate::release::library() {
        Some(Library::Vulkan) => vulkan(native, flags),
        Some(Library::OpenGl) => opengl(),
        Some(Library::OpenCl) => opencl(native),
        #[cfg(windows)]
        Some(library @ (Library::Direct3D11 | Library::Direct3D12)) => direct3d(library, native),
        _ => Err(Status::ApiNotSupported.because(
            "this library has no sessions: use one that `gputally gpa` wrote for the API",
        )),
    }
}

/// `GpaVkContextOpenInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
struct VulkanInfo {
    instance: vk::Instance,
    physical_device: vk::PhysicalDevice,
    device: vk::Device,
}

/// `GpaVkContextOpenInfo2`.
#[derive(Clone, Copy)]
#[repr(C)]
struct VulkanInfo2(
    VulkanInfo,
    Option<vk::PFN_vkGetInstanceProcAddr>,
    Option<vk::PFN_vkGetDeviceProcAddr>,
);

/// `kGpaOpenContextVkUseInfoType2`.
const USE_INFO_2: u32 = 0x1000_0000;

fn vulkan(native: In<u8>, flags: u32) -> Outcome<Native> {
    let VulkanInfo2(info, get_instance_proc_addr, get_device_proc_addr) = match flags & USE_INFO_2 {
        0 => VulkanInfo2(native.cast().get()?, None, None),
        _ => native.cast().get()?,
    };
    let VulkanInfo { instance, physical_device, device } = info;
    if instance.is_null() || physical_device.is_null() || device.is_null() {
        return Err(null("a Vulkan handle"));
    }
    let mut handles = gputally_vulkan::Handles::new(instance, physical_device, device);
    handles.get_instance_proc_addr = get_instance_proc_addr;
    handles.get_device_proc_addr = get_device_proc_addr;
    // GPUPerfAPI lets samples be copied inside a render pass.
    let options = match std::env::var_os("GPUTALLY_COPIES_OUTSIDE_RENDER_PASS") {
        Some(value) if value == "1" => gputally_vulkan::Options::default(),
        _ => gputally_vulkan::Options::default().secondaries_run_once(),
    };
    // SAFETY: GPUPerfAPI asks its clients for live handles, and the manual asks for the rest.
    let context = unsafe { gputally_vulkan::Context::from_handles(&handles, &options) }?;
    let properties = context.properties();
    let name = properties.device_name_as_c_str().unwrap_or_default().to_string_lossy();
    let facts = Facts::new(&name, properties.vendor_id, properties.device_id);
    let facts = facts.of_chip(context.amd_gpu());
    Ok(Native { device: context.device().clone(), facts, has_command_lists: true, notice: None })
}

/// As in GPUPerfAPI, it is the current context that counts, whatever handle was passed.
fn opengl() -> Outcome<Native> {
    let context = gputally_opengl::Context::open()?;
    let info = context.info();
    let facts = Facts::new(&info.name, info.vendor_id, info.device_id).of_chip(info.amd.as_ref());
    Ok(Native { device: context.device().clone(), facts, has_command_lists: false, notice: None })
}

fn opencl(queue: In<u8>) -> Outcome<Native> {
    // SAFETY: GPUPerfAPI asks its clients for a `cl_command_queue`.
    let context = unsafe { gputally_opencl::Context::open(queue.pointer().cast_mut().cast()) }?;
    let facts = Facts::new(&context.info().name, context.info().vendor_id, 0);
    Ok(Native { device: context.device().clone(), facts, has_command_lists: false, notice: None })
}

#[cfg(windows)]
fn direct3d(library: Library, object: In<u8>) -> Outcome<Native> {
    use gputally_d3d::{d3d11, d3d12};
    let (object, has_command_lists) =
        (object.pointer().cast_mut().cast(), library == Library::Direct3D12);
    // SAFETY: GPUPerfAPI asks its clients for a COM object, and the manual asks for the rest.
    let (device, info) = unsafe {
        match has_command_lists {
            true => d3d12::Context::open(object).map(|it| (it.device().clone(), it.info().clone())),
            false => {
                d3d11::Context::open(object).map(|it| (it.device().clone(), it.info().clone()))
            }
        }
    }?;
    let is_amd = info.vendor_id == gputally_core::vendor::AMD;
    let chip =
        gputally_amd::Gpu::from_ids(info.device_id, Some(info.revision)).ok().filter(|_| is_amd);
    let facts = Facts::new(&info.name, info.vendor_id, info.device_id).of_chip(chip.as_ref());
    let notice = Some(gputally_d3d::NO_HARDWARE_COUNTERS);
    Ok(Native { device, facts, has_command_lists, notice })
}
