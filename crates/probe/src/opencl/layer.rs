//! The entry points of `cl_loader_layers`, for a loader that reads `OPENCL_LAYERS`.

use std::ffi::c_void;
use std::sync::Once;

use gputally_opencl::cl::table::SLOTS;
use gputally_opencl::cl::{SUCCESS, Status, Table};

use super::{hooks, old_loader, platform};

const LAYER_API_VERSION: u32 = 0x4240;
const LAYER_NAME: u32 = 0x4241;

/// # Safety
/// As `cl_layer.h` says.
#[unsafe(no_mangle)]
unsafe extern "system" fn clGetLayerInfo(
    name: u32,
    size: usize,
    out: *mut c_void,
    found: *mut usize,
) -> Status {
    // SAFETY: the loader's buffers are as it says.
    unsafe {
        match name {
            LAYER_API_VERSION => hooks::answer(&[100_u32], size, out, found),
            LAYER_NAME => hooks::answer(b"gputally\0", size, out, found),
            _ => hooks::INVALID_VALUE,
        }
    }
}

/// # Safety
/// As `cl_layer.h` says.
#[unsafe(no_mangle)]
unsafe extern "system" fn clInitLayer(
    count: u32,
    below: *const usize,
    count_out: *mut u32,
    table_out: *mut *const Table,
) -> Status {
    // SAFETY: the same contract.
    unsafe { init(count, below, count_out, table_out) }
}

/// Newer builds of the Khronos loader call only this one. No property concerns this layer.
///
/// # Safety
/// As `cl_layer.h` says.
#[unsafe(no_mangle)]
unsafe extern "system" fn clInitLayerWithProperties(
    count: u32,
    below: *const usize,
    count_out: *mut u32,
    table_out: *mut *const Table,
    _properties: *const u64,
) -> Status {
    // SAFETY: the same contract.
    unsafe { init(count, below, count_out, table_out) }
}

/// A loader that is refused leaves the layer out. That is so outside a run, and above another
/// probe, which would count all work twice. The exported names do not call each other, since another layer may have them too.
unsafe fn init(
    count: u32,
    below: *const usize,
    count_out: *mut u32,
    table_out: *mut *const Table,
) -> Status {
    static FIRST_LOADER: Once = Once::new();
    if below.is_null() || count_out.is_null() || table_out.is_null() {
        return hooks::INVALID_VALUE;
    }
    FIRST_LOADER.call_once(old_loader::withdraw);
    // SAFETY: the loader passes a table of that many slots.
    let below = Some(unsafe { Table::copy_of(below, count as usize) });
    let Some(hooked) = below.filter(|it| !platform::leads_into_probe(it)).and_then(hooks::over)
    else {
        return hooks::INVALID_VALUE;
    };
    // SAFETY: both places were checked above.
    unsafe {
        (*count_out, *table_out) = (count.min(SLOTS as u32), Box::into_raw(Box::new(hooked)))
    };
    SUCCESS
}
