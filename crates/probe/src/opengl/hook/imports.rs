//! Puts stand-ins into the tables of imports of whatever links to the system's OpenGL.
//!
//! It runs within `dlsym`, and so within other libraries' constructors. There it must neither
//! allocate nor open a library, which would run constructors out of turn.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::{stand_ins, table, tools};
use crate::image::{Image, Use, each_loaded};
use crate::preload;

/// By these names, and not by those of a copy of ANGLE, whose work goes on to a traced driver.
const OPENGL: [&CStr; 6] = [
    c"libGL.so.1",
    c"libGLX.so.0",
    c"libEGL.so.1",
    c"libOpenGL.so.0",
    c"libGLESv2.so.2",
    c"libGLESv1_CM.so.1",
];
const X11: &CStr = c"libX11.so.6";

/// Where the code lies of those of these libraries that are loaded.
#[derive(Default)]
struct System([Range<usize>; 16]);

impl System {
    /// `None` in a process that has no OpenGL.
    fn find() -> Option<Self> {
        let (mut system, mut has_opengl) = (Self::default(), false);
        let mut places = system.0.iter_mut();
        each_loaded(|info| {
            // SAFETY: it is the record that is being shown.
            let image = unsafe { Image::of(info) };
            if let Some(name) = image.soname().filter(|name| OPENGL.contains(name) || *name == X11)
            {
                places.next().zip(image.code()).into_iter().for_each(|(place, code)| *place = code);
                has_opengl |= name != X11;
            }
            false
        });
        has_opengl.then_some(system)
    }

    fn has(&self, address: usize) -> bool {
        self.0.iter().any(|code| code.contains(&address))
    }

    fn is_led_to_by(&self, function: usize) -> bool {
        self.has(function) || tools::has(function)
    }
}

/// Whether a function is the system's, or another tool's that stands in for it.
pub fn leads_to_system(function: usize) -> bool {
    System::find().is_some_and(|system| system.is_led_to_by(function))
}

fn loads() -> u64 {
    let mut loads = 0;
    each_loaded(|info| {
        loads = info.dlpi_adds;
        true
    });
    loads
}

/// Hooks the libraries that have been loaded since this was last called.
pub fn catch_up() {
    static SEEN_LOADS: AtomicU64 = AtomicU64::new(0);
    let loads = loads();
    if SEEN_LOADS.load(Ordering::Acquire) != loads && hook_all(loads) {
        SEEN_LOADS.store(loads, Ordering::Release);
    }
}

/// Returns false if it must be tried again.
fn hook_all(loads: u64) -> bool {
    /// Two threads must not unseal and seal one page.
    static IS_WRITING: AtomicBool = AtomicBool::new(false);
    let (system, lookup) = (System::find(), tools::lookup_ahead());
    if system.is_none() && lookup.is_none() {
        return true;
    }
    // SAFETY: zeroes are a valid `Dl_info`. The call waits for any `dlopen` on another thread, so
    // that every file which was listed before it has been relocated.
    unsafe { libc::dladdr(hook_all as *const c_void, &mut std::mem::zeroed()) };
    let mut is_whole = true;
    each_loaded(|info| {
        is_whole = info.dlpi_adds == loads && !IS_WRITING.swap(true, Ordering::Acquire);
        if is_whole {
            // SAFETY: it is the record that is being shown, and the loader is done with the file.
            unsafe {
                system.iter().for_each(|system| hook(Image::of(info), system));
                lookup.inspect(|&lookup| hook_lookup(Image::of(info), system.as_ref(), lookup));
            }
            IS_WRITING.store(false, Ordering::Release);
        }
        !is_whole
    });
    is_whole
}

/// # Safety
/// The loader must be done with the file.
unsafe fn hook(image: Image, system: &System) {
    let Some(code) = image.code().filter(|code| !system.has(code.start)) else { return };
    for import in image.imports(table::may_begin) {
        let Some(hook) = table::find(import.name.to_bytes()) else { continue };
        // SAFETY: a stand-in does all that the function does, and a call's slot that leads into its
        // own file either is unbound or has a function there, which binding finds again.
        unsafe {
            let stand_in = match image.read(&import) {
                Some(to_loader) if import.is_for == Use::Call && code.contains(&to_loader) => {
                    stand_ins::of_unbound(hook, to_loader, import.name)
                }
                Some(it) if system.is_led_to_by(it) => stand_ins::of_function(hook, it),
                _ => None,
            };
            stand_in.inspect(|&stand_in| image.write(&import, stand_in));
        }
    }
}

/// # Safety
/// The loader must be done with the file.
unsafe fn hook_lookup(image: Image, system: Option<&System>, lookup: usize) {
    let is_programs = |at| !tools::has(at) && system.is_none_or(|system| !system.has(at));
    if image.code().is_some_and(|code| is_programs(code.start)) {
        let imports = image.imports(|first| first == b'd').filter(|it| it.name == c"dlsym");
        for import in imports.filter(|it| image.read(it).is_some_and(|now| now != lookup)) {
            // SAFETY: it does all that the function does.
            unsafe { image.write(&import, lookup) };
        }
    }
}

/// The function that the loader would bind an import to, in the file that holds this address.
pub fn resolve(importer: usize, name: &CStr) -> Option<usize> {
    let file_of = |address: usize| preload::library_of(address as *mut c_void);
    // SAFETY: each handle is valid, and the name is a C string.
    let find = |library| Some(unsafe { preload::system_lookup()(library, name.as_ptr()) } as usize);
    let find = |library| find(library).filter(|&found| found != 0);
    let own = file_of(importer)?;
    let in_own_scope = || {
        // SAFETY: this loads nothing, and the importer keeps what is found loaded.
        unsafe {
            let library = libc::dlopen(own.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            let library = Some(library).filter(|it| !it.is_null())?;
            let found = find(library);
            libc::dlclose(library);
            found
        }
    };
    let found = find(libc::RTLD_DEFAULT).or_else(in_own_scope);
    // An executable at a fixed address that takes a function's address gives its own stub for it.
    let found = found.filter(|&it| !is_stub(it)).or_else(|| find(libc::RTLD_NEXT));
    // SAFETY: it only forgets our failures, which the program would take for its own.
    unsafe { libc::dlerror() };
    found
}

fn is_stub(address: usize) -> bool {
    const RTLD_DL_SYMENT: i32 = 1;
    let mut symbol: *const libc::Elf64_Sym = std::ptr::null();
    // SAFETY: zeroes are a valid `Dl_info`, and the symbol is null or in a loaded file's table.
    unsafe {
        let extra = (&raw mut symbol).cast();
        libc::dladdr1(address as *const c_void, &mut std::mem::zeroed(), extra, RTLD_DL_SYMENT);
        symbol.as_ref().is_some_and(|symbol| symbol.st_shndx == 0)
    }
}
