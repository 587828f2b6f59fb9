//! How much of a GPU's memory is in use, from NVML. Asking CUDA would take a context, and so memory.

use std::ffi::{CString, c_char, c_void};
use std::ptr;
use std::sync::LazyLock;

use libloading::Library;

use crate::platform;

/// `nvmlMemory_v2_t`.
#[derive(Default)]
#[repr(C)]
struct Memory {
    version: u32,
    total: u64,
    reserved: u64,
    free: u64,
    used: u64,
}

type Start = unsafe extern "C" fn() -> u32;
type Find = unsafe extern "C" fn(*const c_char, *mut *mut c_void) -> u32;
type Ask = unsafe extern "C" fn(*mut c_void, *mut Memory) -> u32;

/// The bytes that all programs hold, as `nvidia-smi` gives them. `None` if the driver does not say.
pub fn memory_in_use(uuid: [u8; 16]) -> Option<u64> {
    // SAFETY: NVML may be loaded at any time, and the type is that of nvml.h.
    static NVML: LazyLock<Option<Library>> = LazyLock::new(|| unsafe {
        let library = Library::new(platform::NVML).ok()?;
        (library.get::<Start>(b"nvmlInit_v2").ok()?() == 0).then_some(library)
    });
    let (nvml, id) = (NVML.as_ref()?, format!("{:032x}", u128::from_be_bytes(uuid)));
    let id = ["GPU", &id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..]].join("-");
    let (id, mut device) = (CString::new(id).ok()?, ptr::null_mut());
    let mut memory = Memory { version: 2 << 24 | size_of::<Memory>() as u32, ..Memory::default() };
    // SAFETY: as in nvml.h.
    let is_known = unsafe {
        nvml.get::<Find>(b"nvmlDeviceGetHandleByUUID").ok()?(id.as_ptr(), &mut device) == 0
            && nvml.get::<Ask>(b"nvmlDeviceGetMemoryInfo_v2").ok()?(device, &mut memory) == 0
    };
    is_known.then_some(memory.used)
}
