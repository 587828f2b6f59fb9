//! The layer's state for one instance.

use std::ffi::CStr;
use std::sync::Arc;

use ash::{khr, vk};

use crate::guest;
use crate::vulkan::chain;
use crate::vulkan::loader::{self, Place, Registry};

static INSTANCES: Registry<Instance> = Registry::new();

/// What a Vulkan 1.0 instance needs for a device's UUID and calibrated timestamps.
const EXTENSIONS: [&CStr; 2] =
    [khr::get_physical_device_properties2::NAME, khr::external_memory_capabilities::NAME];

pub struct Instance {
    /// The next layer's commands.
    pub vk: ash::Instance,
    pub get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// `None` where a device cannot be asked for more than Vulkan 1.0 tells.
    pub get_properties2: Option<vk::PFN_vkGetPhysicalDeviceProperties2>,
}

impl Instance {
    /// The instance of an instance or physical device, which must be live.
    pub unsafe fn of(object: impl vk::Handle) -> Option<Arc<Self>> {
        // SAFETY: the caller's contract.
        unsafe { INSTANCES.get(object) }
    }

    /// The next layer's form of a command.
    pub fn next(&self, name: &CStr) -> vk::PFN_vkVoidFunction {
        // SAFETY: the instance is live while it is registered.
        unsafe { (self.get_proc_addr)(self.vk.handle(), name.as_ptr()) }
    }

    unsafe fn load(
        handle: vk::Instance,
        get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
        version: u32,
        extended: bool,
    ) -> Self {
        // SAFETY: the instance was just created through this function's layer.
        unsafe {
            let load = |name: &CStr| loader::address(get_proc_addr(handle, name.as_ptr()));
            let vk = ash::Instance::load_with(load, handle);
            let get_properties2 = if version >= vk::API_VERSION_1_1 {
                Some(vk.fp_v1_1().get_physical_device_properties2)
            } else {
                let table = khr::get_physical_device_properties2::InstanceFn::load(load);
                extended.then_some(table.get_physical_device_properties2_khr)
            };
            Self { vk, get_proc_addr, get_properties2 }
        }
    }
}

pub unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    instance: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: Vulkan's contract for this command, and the loader's with its layers.
    unsafe {
        let info = &*info;
        let Some(place) = Place::find(info.p_next, vk::StructureType::LOADER_INSTANCE_CREATE_INFO)
        else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let get_proc_addr = place.link().get_instance_proc_addr;
        let Some(create) = get_proc_addr(vk::Instance::null(), c"vkCreateInstance".as_ptr()) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let create: vk::PFN_vkCreateInstance = std::mem::transmute(create);
        let attempt = |info: &vk::InstanceCreateInfo| {
            place.advance();
            create(info, allocator, instance)
        };

        let version = info.p_application_info.as_ref().map_or(0, |program| program.api_version);
        let extended = guest::run().is_some() && version < vk::API_VERSION_1_1 && {
            let own = chain::array(info.pp_enabled_extension_names, info.enabled_extension_count);
            let lacking = |name: &&CStr| !own.iter().any(|&own| chain::text(own) == *name);
            let added = EXTENSIONS.into_iter().filter(lacking).map(CStr::as_ptr);
            let names: Vec<_> = own.iter().copied().chain(added).collect();
            attempt(&info.enabled_extension_names(&names)) == vk::Result::SUCCESS
        };
        let result = if extended { vk::Result::SUCCESS } else { attempt(info) };
        if result == vk::Result::SUCCESS {
            let state = Instance::load(*instance, get_proc_addr, version, extended);
            INSTANCES.insert(*instance, Arc::new(state));
        }
        result
    }
}

pub unsafe extern "system" fn destroy_instance(
    instance: vk::Instance,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: Vulkan's contract for this command.
    unsafe {
        if let Some(state) = INSTANCES.remove(instance) {
            (state.vk.fp_v1_0().destroy_instance)(instance, allocator);
        }
    }
}
