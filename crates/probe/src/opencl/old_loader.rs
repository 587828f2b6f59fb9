//! The way in past a loader that has no layers, such as the one in NVIDIA's CUDA toolkit.
//!
//! Such a loader still opens every library in `OCL_ICD_FILENAMES` as a driver. The probe is listed
//! there, offers no platform, and takes the chance to put its hooks in the real drivers' dispatch
//! tables, through which the loader makes every call.

use std::ffi::{CStr, OsString, c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, ptr};

use gputally_opencl::cl::{Handle, Object, Platform, SUCCESS, Status, Table};
use gputally_spool::Notice;
use libloading::Library;
use parking_lot::Mutex;

use super::{hooks, platform, record};

const PLATFORM_VERSION: u32 = 0x0901;
const LIST_PLATFORMS: &CStr = c"clIcdGetPlatformIDsKHR";
const SLOTS_OF_1_2: usize = 109;
const SLOTS_OF_2_0: usize = 137;

/// A driver's slot that holds a hook.
struct Patch {
    address: usize,
    original: usize,
}

static PATCHES: Mutex<Vec<Patch>> = Mutex::new(Vec::new());

/// A loader's first call to a driver. It gets no function, and so passes the probe over.
///
/// Where the probe is preloaded, the program's own calls of this name come here too.
///
/// # Safety
/// `name` is null or a C string.
#[unsafe(no_mangle)]
unsafe extern "system" fn clGetExtensionFunctionAddress(name: *const c_char) -> *const c_void {
    // The probe is among the drivers that it opens, so it calls itself once.
    static ENTERED: AtomicBool = AtomicBool::new(false);
    // SAFETY: by the contract.
    let text = if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } };
    if !(text.to_bytes().starts_with(b"clIcd") || text == c"clGetPlatformInfo") {
        // SAFETY: the program's own argument.
        return platform::loaders_lookup().map_or(ptr::null(), |lookup| unsafe { lookup(name) });
    }
    let is_loader = text == LIST_PLATFORMS;
    if is_loader && record::is_wanted() && !ENTERED.swap(true, Ordering::Relaxed) {
        let _ = std::panic::catch_unwind(patch_drivers);
    }
    ptr::null()
}

/// Restores the drivers' tables, since the loader has turned out to have layers.
pub fn withdraw() {
    for Patch { address, original } in PATCHES.lock().drain(..) {
        // SAFETY: this slot was written once already.
        let _ = unsafe { platform::overwrite(address as *mut usize, original) };
    }
    hooks::forget_all();
}

fn patch_drivers() {
    let named = env::var_os("OCL_ICD_FILENAMES").unwrap_or_default();
    let named = env::split_paths(&named).map(OsString::from);
    let mut seen = Vec::new();
    for handle in named.chain(platform::registered_drivers()).flat_map(platforms_of) {
        // SAFETY: every object of a driver begins with the address of its dispatch table.
        let slots = unsafe { *(handle.0 as *const *mut usize) };
        if !seen.contains(&slots) {
            seen.push(slots);
            // SAFETY: the driver stays loaded, and the loader has yet to call through its table.
            if let Err(cause) = unsafe { patch(handle, slots) } {
                record::notice(Notice::new(
                    format!(
                        "an OpenCL driver can be traced only by a loader that has layers: {cause}"
                    ),
                    "install ocl-icd-libopencl1 2.3 or later, and put its folder first in LD_LIBRARY_PATH",
                ));
            }
        }
    }
}

fn platforms_of(driver: OsString) -> Vec<Handle> {
    type Lookup = unsafe extern "system" fn(*const c_char) -> Option<List>;
    type List = unsafe extern "system" fn(u32, *mut Handle, *mut u32) -> Status;
    // SAFETY: the loader is about to open the same library and make the same calls, whose
    // signatures are those of `cl_khr_icd`.
    unsafe {
        let Ok(library) = Library::new(driver) else { return Vec::new() };
        let library = Box::leak(Box::new(library));
        let lookup = library.get::<Lookup>(b"clGetExtensionFunctionAddress").ok();
        let Some(list) = lookup.and_then(|lookup| lookup(LIST_PLATFORMS.as_ptr())) else {
            return Vec::new();
        };
        let mut count = 0;
        list(0, ptr::null_mut(), &mut count);
        let mut platforms = vec![Handle::NULL; count as usize];
        let is_listed =
            count > 0 && list(count, platforms.as_mut_ptr(), ptr::null_mut()) == SUCCESS;
        platforms.retain(|&platform| is_listed && platform != Handle::NULL);
        platforms
    }
}

/// # Safety
/// `slots` is the dispatch table of the platform `handle`, and no other thread is calling through it.
unsafe fn patch(handle: Handle, slots: *mut usize) -> Result<(), String> {
    // SAFETY: every table has the slot of `clGetPlatformInfo`, and as many as its version needs.
    let (original, count) = unsafe {
        let first: &'static Table = Box::leak(Box::new(Table::copy_of(slots, 2)));
        let version =
            Object::<Platform>::new(first, handle).text(PLATFORM_VERSION).unwrap_or_default();
        let count = match version.strip_prefix("OpenCL ").unwrap_or_default().as_bytes() {
            [b'1', b'.', b'2', ..] => SLOTS_OF_1_2,
            [b'2'..=b'9', ..] => SLOTS_OF_2_0,
            _ => return Err(format!("its version is {version:?}")),
        };
        (Table::copy_of(slots, count), count)
    };
    if platform::leads_into_probe(&original) {
        return Ok(());
    }
    let hooked = hooks::over(original.clone()).ok_or("there are too many drivers")?;
    for slot in (0..count).filter(|&slot| hooked.slots()[slot] != original.slots()[slot]) {
        // SAFETY: the slot is within the table, and the hook has its signature.
        let place = unsafe { slots.add(slot) };
        // SAFETY: by the contract.
        unsafe { platform::overwrite(place, hooked.slots()[slot]) }.map_err(|it| it.to_string())?;
        PATCHES.lock().push(Patch { address: place as usize, original: original.slots()[slot] });
    }
    Ok(())
}
