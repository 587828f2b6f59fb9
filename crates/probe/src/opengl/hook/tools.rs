//! Other preloaded libraries, such as overlays and tracers. They come before the probe, and may stand
//! in for OpenGL's functions and for `dlsym`, so the program's calls are hooked ahead of them.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use crate::image::{Image, each_loaded};
use crate::preload::{self, Lookup, lookup_by};

/// Where the code of each lies, ours too.
static PRELOADED: OnceLock<Vec<Range<usize>>> = OnceLock::new();
static RIVAL: OnceLock<Lookup> = OnceLock::new();

/// Finds them, before the program can change its variables. Returns whether we are preloaded.
pub fn survey() -> bool {
    let list = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    let file_name = |path| Path::new(OsStr::from_bytes(path)).file_name();
    let names = Vec::from_iter(list.as_bytes().split(|it| b" :".contains(it)).flat_map(file_name));
    let mut codes = Vec::new();
    each_loaded(|info| {
        // SAFETY: it is the record that is being shown.
        let (path, image) = unsafe { (CStr::from_ptr(info.dlpi_name), Image::of(info)) };
        let name = Path::new(OsStr::from_bytes(path.to_bytes())).file_name();
        codes.extend(image.code().filter(|_| name.is_some_and(|name| names.contains(&name))));
        false
    });
    PRELOADED.get_or_init(|| codes);
    let first = preload::first_lookup();
    if preload::is_ours(first) {
        return true;
    }
    let is_behind = has(first as usize) && has(survey as *const () as usize);
    // SAFETY: it is a `dlsym`.
    is_behind.then(|| RIVAL.set(unsafe { std::mem::transmute::<*mut c_void, Lookup>(first) }));
    is_behind
}

pub fn has(address: usize) -> bool {
    PRELOADED.get().is_some_and(|codes| codes.iter().any(|code| code.contains(&address)))
}

/// What the program must import in the place of `dlsym`, if one of them has that before us.
pub fn lookup_ahead() -> Option<usize> {
    RIVAL.get().map(|_| ahead as Lookup as usize)
}

lookup_by!(ahead, choose);

unsafe extern "C" fn choose(library: *mut c_void, name: *const c_char) -> Lookup {
    unsafe extern "C" fn lookup(library: *mut c_void, name: *const c_char) -> *mut c_void {
        // SAFETY: these are the program's arguments to `dlsym`.
        unsafe { super::stand_in(CStr::from_ptr(name), RIVAL.wait()(library, name) as _) as _ }
    }
    let rival = *RIVAL.wait();
    let may_be_ours = !name.is_null() && library != libc::RTLD_NEXT;
    // SAFETY: as above.
    match may_be_ours && unsafe { super::finds_hooked(rival, library, CStr::from_ptr(name)) } {
        true => lookup,
        false => rival,
    }
}
