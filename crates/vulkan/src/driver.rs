//! An open device's functions, and the queue family that a context serves.
//!
//! Every call through a [`Driver`] relies on the contract of [`Context::open`](crate::Context::open):
//! the device is live, and the command buffers that a session is given are being recorded.

use std::ffi::CStr;
use std::mem::transmute;

use ash::{ext, vk};
use gputally_core::{Error, Result};

use crate::{Handles, Options, Support};

pub(crate) struct Driver {
    pub device: ash::Device,
    pub support: Support,
    pub options: Options,
    pub family_index: u32,
    pub family: vk::QueueFamilyProperties,
    pub host_reset: Option<ext::host_query_reset::DeviceFn>,
    pub transform_feedback: Option<ext::transform_feedback::DeviceFn>,
    pub calibration: Option<ext::calibrated_timestamps::DeviceFn>,
    find: vk::PFN_vkGetDeviceProcAddr,
}

/// Turns the failure of a Vulkan function into an error that names it.
pub(crate) fn failed(function: &'static str) -> impl Fn(vk::Result) -> Error {
    move |result| Error::Driver(format!("{function} failed with VK_{result:?}"))
}

impl Driver {
    /// # Safety
    /// That of [`Context::from_handles`](crate::Context::from_handles).
    pub unsafe fn open(handles: &Handles, options: &Options) -> Result<Self> {
        use vk::Handle;
        let Handles { instance, physical_device, device, .. } = *handles;
        if instance.is_null() || physical_device.is_null() || device.is_null() {
            return Err(Error::BadSetting(
                "the instance, physical device or device is null".into(),
            ));
        }
        if !(1..=32).contains(&options.views) {
            return Err(Error::BadSetting("the most views must be from 1 to 32".into()));
        }
        // SAFETY: the caller's contract.
        let support =
            unsafe { Support::query(handles.get_instance_proc_addr, instance, physical_device) }?;
        let family_index = options.queue_family.unwrap_or(support.main_queue_family());
        let (index, len) = (family_index as usize, support.queue_families.len());
        let missing = Error::IndexOutOfRange { what: "queue family", index, len };
        let family = *support.queue_families.get(index).ok_or(missing)?;

        let own_find = support.functions.core.fp_v1_0().get_device_proc_addr;
        let find = handles.get_device_proc_addr.unwrap_or(own_find);
        // SAFETY: the device is live, and a function pointer is as wide as any other.
        let load = |name: &CStr| unsafe {
            transmute::<vk::PFN_vkVoidFunction, *const std::ffi::c_void>(find(
                device,
                name.as_ptr(),
            ))
        };
        // An extension that is not enabled has no functions.
        let has = |extension, function| support.offers(extension) && !load(function).is_null();
        Ok(Self {
            // SAFETY: as above.
            device: unsafe { ash::Device::load_with(load, device) },
            host_reset: has(ext::host_query_reset::NAME, c"vkResetQueryPoolEXT")
                .then(|| ext::host_query_reset::DeviceFn::load(load)),
            transform_feedback: has(ext::transform_feedback::NAME, c"vkCmdBeginQueryIndexedEXT")
                .then(|| ext::transform_feedback::DeviceFn::load(load)),
            calibration: has(ext::calibrated_timestamps::NAME, c"vkGetCalibratedTimestampsEXT")
                .then(|| ext::calibrated_timestamps::DeviceFn::load(load)),
            support,
            options: options.clone(),
            family_index,
            family,
            find,
        })
    }

    /// A function of the device, or `None` if its extension is not enabled.
    ///
    /// # Safety
    /// `F` is that function's type.
    pub unsafe fn function<F: Copy>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the caller's contract.
        unsafe {
            (self.find)(self.device.handle(), name.as_ptr()).map(|f| std::mem::transmute_copy(&f))
        }
    }

    /// Why an extension cannot be used: the driver lacks it, or the device did not enable it.
    pub fn lacks(&self, extension: &CStr) -> String {
        let name = extension.to_string_lossy();
        if self.support.offers(extension) {
            format!("the device was created without {name}: enable that extension")
        } else {
            format!("this driver has no {name}")
        }
    }

    /// Records into a command buffer of the context's own, which lives until `record` returns.
    pub fn with_commands<T>(
        &self,
        record: impl FnOnce(vk::CommandBuffer) -> Result<T>,
    ) -> Result<T> {
        let pool = self.command_pool()?;
        let result = self.begin_commands(pool).and_then(record);
        // SAFETY: the pool is ours, and its one command buffer was not submitted.
        unsafe { self.device.destroy_command_pool(pool, None) };
        result
    }

    pub fn command_pool(&self) -> Result<vk::CommandPool> {
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(self.family_index);
        // SAFETY: the family is the device's.
        unsafe { self.device.create_command_pool(&info, None) }
            .map_err(failed("vkCreateCommandPool"))
    }

    pub fn begin_commands(&self, pool: vk::CommandPool) -> Result<vk::CommandBuffer> {
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        // SAFETY: the pool is ours, and used by this thread alone.
        unsafe {
            let buffers = self.device.allocate_command_buffers(&info);
            let commands = self.adopt(buffers.map_err(failed("vkAllocateCommandBuffers"))?[0]);
            let begun = self.device.begin_command_buffer(commands, &Default::default());
            begun.map(|()| commands).map_err(failed("vkBeginCommandBuffer"))
        }
    }

    /// Gives a queue or command buffer the device's dispatch table. The loader does that for
    /// programs, but does not see what is made inside a layer.
    ///
    /// # Safety
    /// `object` is a dispatchable object of this device.
    pub unsafe fn adopt<H: vk::Handle + Copy>(&self, object: H) -> H {
        use vk::Handle;
        let table = |raw: u64| raw as *mut usize;
        // SAFETY: the first word of a dispatchable object is the loader's.
        unsafe { *table(object.as_raw()) = *table(self.device.handle().as_raw()) };
        object
    }
}
