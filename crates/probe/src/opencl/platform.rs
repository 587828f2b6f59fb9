//! What the OpenCL layer needs from the operating system.

use std::ffi::OsString;
use std::{env, fs, io};

/// The libraries that a loader finds besides those in `OCL_ICD_FILENAMES`.
pub fn registered_drivers() -> Vec<OsString> {
    let folder = env::var_os("OCL_ICD_VENDORS").unwrap_or("/etc/OpenCL/vendors".into());
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = files.filter(|file| file.extension().is_some_and(|it| it == "icd"));
    files.filter_map(|file| Some(fs::read_to_string(file).ok()?.trim().into())).collect()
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
