//! What the OpenCL layer needs from the operating system.

use std::collections::BTreeSet;
use std::ffi::{CStr, OsString, c_char, c_void};
use std::mem::MaybeUninit;
use std::{env, fs, io};

use gputally_opencl::cl::{Table, table};

/// The libraries that a loader finds besides those in `OCL_ICD_FILENAMES`.
pub fn registered_drivers() -> Vec<OsString> {
    let folder = env::var_os("OCL_ICD_VENDORS").unwrap_or("/etc/OpenCL/vendors".into());
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = files.filter(|file| file.extension().is_some_and(|it| it == "icd"));
    files.filter_map(|file| Some(fs::read_to_string(file).ok()?.trim().into())).collect()
}

/// Keeps the libraries that hold these functions loaded, whoever closes them.
pub fn keep_loaded(functions: &[usize]) {
    for path in libraries_of(functions) {
        // SAFETY: it opens only a library that is loaded, and so runs none of its code.
        unsafe { libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
    }
}

/// The loader's own `clGetExtensionFunctionAddress`.
pub fn loaders_lookup() -> Option<unsafe extern "system" fn(*const c_char) -> *const c_void> {
    const NAME: &CStr = c"clGetExtensionFunctionAddress";
    // SAFETY: it opens only a library that is loaded, and that is the function's type.
    unsafe {
        let loader = libc::dlopen(c"libOpenCL.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let place = if loader.is_null() { libc::RTLD_NEXT } else { loader };
        std::mem::transmute::<*mut c_void, Option<_>>(libc::dlsym(place, NAME.as_ptr()))
    }
}

/// Whether a table's launches go through a copy of the probe, as under a run within a run.
pub fn leads_into_probe(table: &Table) -> bool {
    let launch = table.get(&table::clEnqueueNDRangeKernel).map_or(0, |launch| launch as usize);
    const ONLY_IN_PROBES: &CStr = c"gputally_vulkan_negotiate";
    // SAFETY: as above. The symbol is not used, and the error of not finding it is taken back.
    libraries_of(&[launch]).into_iter().any(|path| unsafe {
        let library = libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let is_probe =
            !library.is_null() && !libc::dlsym(library, ONLY_IN_PROBES.as_ptr()).is_null();
        (!library.is_null()).then(|| libc::dlclose(library));
        libc::dlerror();
        is_probe
    })
}

/// The paths, which last as long as the libraries do.
fn libraries_of(functions: &[usize]) -> BTreeSet<*const c_char> {
    let path = |&address: &usize| {
        let mut found = MaybeUninit::uninit();
        // SAFETY: it only compares the address, and fills in `found` if it succeeds.
        unsafe {
            (libc::dladdr(address as _, found.as_mut_ptr()) != 0)
                .then(|| found.assume_init().dli_fname)
        }
    };
    functions.iter().filter_map(path).collect()
}

/// Writes a word of a library's data, which the dynamic linker may have made read-only.
///
/// # Safety
/// `place` is an aligned word that holds no code, and that no other thread is using.
pub unsafe fn overwrite(place: *mut usize, value: usize) -> io::Result<()> {
    // SAFETY: the page that holds `place` is mapped, and only gains the right to be written.
    unsafe {
        let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let page = place.map_addr(|address| address / size * size);
        if libc::mprotect(page.cast(), size, libc::PROT_READ | libc::PROT_WRITE) != 0 {
            return Err(io::Error::last_os_error());
        }
        place.write_volatile(value);
    }
    Ok(())
}
