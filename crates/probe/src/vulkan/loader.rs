//! The interface between the Vulkan loader and a layer, as `vk_layer.h` declares it.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk;
use parking_lot::RwLock;

use super::chain;

pub const INTERFACE_VERSION: u32 = 2;

const LINK_INFO: i32 = 0;
const LOADER_DATA_CALLBACK: i32 = 1;

/// `VkNegotiateLayerInterface`.
#[repr(C)]
pub struct Interface {
    kind: i32,
    next: *mut c_void,
    pub version: u32,
    pub get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
    pub get_physical_device_proc_addr: vk::PFN_vkVoidFunction,
}

/// `VkLayerDeviceLink`. `VkLayerInstanceLink` begins with the same two members.
#[repr(C)]
pub struct Link {
    next: *mut Link,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// `VkLayerDeviceCreateInfo`, and the start of `VkLayerInstanceCreateInfo`.
#[repr(C)]
pub struct CreateInfo {
    s_type: vk::StructureType,
    p_next: *const c_void,
    function: i32,
    payload: *mut c_void,
}

/// Makes a dispatchable object that a layer created usable with the layers below.
pub type SetLoaderData = unsafe extern "system" fn(vk::Device, *mut c_void) -> vk::Result;

/// This layer's place in the list that the loader passes down a create call.
pub struct Place {
    info: *mut CreateInfo,
    link: *mut Link,
}

impl Place {
    /// # Safety
    ///
    /// `chain` is the `pNext` of a create call from the loader, and the place is dropped within it.
    pub unsafe fn find(chain: *const c_void, s_type: vk::StructureType) -> Option<Self> {
        // SAFETY: the caller's contract.
        unsafe {
            let info = find_info(chain, s_type, LINK_INFO)?;
            let link = (*info).payload.cast::<Link>();
            (!link.is_null()).then_some(Self { info, link })
        }
    }

    /// How to reach the next layer.
    pub fn link(&self) -> &Link {
        // SAFETY: the loader keeps the list for the whole call.
        unsafe { &*self.link }
    }

    /// Leaves the list at the next layer's place. Needed before each call down.
    pub fn advance(&self) {
        // SAFETY: the loader owns this structure, and has each layer write to it.
        unsafe { (*self.info).payload = (*self.link).next.cast() };
    }
}

/// # Safety
///
/// `chain` is the `pNext` of a `vkCreateDevice` from the loader.
pub unsafe fn set_loader_data(chain: *const c_void) -> Option<SetLoaderData> {
    let s_type = vk::StructureType::LOADER_DEVICE_CREATE_INFO;
    // SAFETY: with this function code, the union holds the callback.
    unsafe {
        let payload = (*find_info(chain, s_type, LOADER_DATA_CALLBACK)?).payload;
        std::mem::transmute::<*mut c_void, Option<SetLoaderData>>(payload)
    }
}

unsafe fn find_info(
    chain: *const c_void,
    s_type: vk::StructureType,
    function: i32,
) -> Option<*mut CreateInfo> {
    // SAFETY: structures of the loader's two types begin as `CreateInfo` does.
    unsafe {
        chain::iter(chain)
            .map(|structure| structure.cast::<CreateInfo>().cast_mut())
            .find(|&info| (*info).s_type == s_type && (*info).function == function)
    }
}

/// A command as `vkGet*ProcAddr` returns it.
///
/// # Safety
///
/// `command` is a function.
pub unsafe fn erase(command: *const ()) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller's contract.
    unsafe { std::mem::transmute(command) }
}

/// The other way: what `ash` loads its tables from.
pub fn address(command: vk::PFN_vkVoidFunction) -> *const c_void {
    command.map_or(std::ptr::null(), |command| command as _)
}

/// Instances or devices, found from any of their dispatchable objects: all of those begin with a
/// pointer to the same table of the loader's.
pub struct Registry<T>(RwLock<Vec<(usize, Arc<T>)>>);

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(Vec::new()))
    }

    /// # Safety
    ///
    /// Here and below, `object` is a live dispatchable handle, or null.
    pub unsafe fn insert(&self, object: impl vk::Handle, entry: Arc<T>) {
        // SAFETY: the caller's contract.
        self.0.write().push((unsafe { key(object) }, entry));
    }

    pub unsafe fn get(&self, object: impl vk::Handle) -> Option<Arc<T>> {
        // SAFETY: the caller's contract.
        let wanted = unsafe { key(object) };
        self.0.read().iter().find(|(key, _)| *key == wanted).map(|(_, entry)| entry.clone())
    }

    pub unsafe fn remove(&self, object: impl vk::Handle) -> Option<Arc<T>> {
        // SAFETY: the caller's contract.
        let wanted = unsafe { key(object) };
        let mut entries = self.0.write();
        let index = entries.iter().position(|(key, _)| *key == wanted)?;
        Some(entries.swap_remove(index).1)
    }
}

unsafe fn key(object: impl vk::Handle) -> usize {
    // SAFETY: a dispatchable handle is a pointer.
    unsafe { (object.as_raw() as *const usize).as_ref() }.copied().unwrap_or(0)
}
