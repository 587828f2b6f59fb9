//! What the guest needs from Windows.

use std::sync::OnceLock;
use std::{io, ptr, thread};

use libloading::os::windows::Library;

unsafe extern "system" {
    fn ExitProcess(status: u32) -> !;
    safe fn GetCurrentThreadId() -> u32;
    fn GetModuleHandleExW(flags: u32, address: *const (), module: *mut usize) -> i32;
    fn GetModuleHandleW(name: *const u16) -> *mut u8;
    fn VirtualProtect(address: *mut usize, bytes: usize, new: u32, old: &mut u32) -> i32;
}

/// Never changes, as there is no `fork`.
pub fn generation() -> u32 {
    0
}

/// There are no forks to count.
pub fn watch_forks() {}

/// The system's id of the calling thread.
pub fn thread_id() -> u32 {
    GetCurrentThreadId()
}

/// Calls `hook` as the program ends: at the `exit` of a shared C runtime, or at its executable's own
/// call of `ExitProcess`, which is how a static runtime ends. It must always be the same hook.
///
/// This library's own `atexit` would run it after Windows has killed every other thread, ours
/// and the driver's among them.
pub fn at_exit(hook: extern "C" fn()) {
    type Register = unsafe extern "C" fn(extern "C" fn()) -> i32;
    for (runtime, name) in [("ucrtbase.dll", "_crt_atexit"), ("msvcrt.dll", "atexit")] {
        let Ok(runtime) = Library::open_already_loaded(runtime) else { continue };
        // SAFETY: that is the function's type, and `repeat` has pinned this library.
        let _ = unsafe { runtime.get::<Register>(name.as_bytes()).map(|register| register(hook)) };
    }
    if HOOK.set(hook).is_ok() {
        redirect_exit_process();
    }
}

static HOOK: OnceLock<extern "C" fn()> = OnceLock::new();

extern "system" fn exit_process(status: u32) -> ! {
    HOOK.get().inspect(|hook| hook());
    // SAFETY: this is the call that the program made.
    unsafe { ExitProcess(status) }
}

/// Points the executable's import of `ExitProcess` at [`exit_process`]. An import that something
/// else has redirected is left alone.
fn redirect_exit_process() {
    const READ_WRITE_EXECUTE: u32 = 0x40;
    let Ok(kernel) = Library::open_already_loaded("kernel32.dll") else { return };
    // SAFETY: the symbol is only compared. Each slot is a word of the executable's image, which is
    // made writable first, and `repeat` has pinned this library.
    unsafe {
        let Ok(real) = kernel.get::<usize>(b"ExitProcess") else { return };
        for slot in import_slots().filter(|slot| slot.read_volatile() == *real) {
            let mut protection = 0;
            if VirtualProtect(slot, size_of::<usize>(), READ_WRITE_EXECUTE, &mut protection) != 0 {
                slot.write_volatile(exit_process as *const () as usize);
                VirtualProtect(slot, size_of::<usize>(), protection, &mut 0);
            }
        }
    }
}

/// The places in the executable that hold the addresses of the functions that it imports.
fn import_slots() -> impl Iterator<Item = *mut usize> {
    // Offsets in the PE32+ format: of the headers' own offset, and from there of two fields.
    const HEADERS: usize = 0x3c;
    const DIRECTORY_COUNT: usize = 132;
    const DIRECTORIES: usize = 136;
    const IMPORT_ADDRESSES: usize = 12;
    // SAFETY: the executable's headers stay mapped, and Windows checked them as it loaded it.
    unsafe {
        let image = GetModuleHandleW(ptr::null());
        let field = |offset: usize| image.add(offset).cast::<u32>().read_unaligned() as usize;
        let directory = field(HEADERS) + DIRECTORIES + 8 * IMPORT_ADDRESSES;
        let is_there = field(field(HEADERS) + DIRECTORY_COUNT) > IMPORT_ADDRESSES;
        let (start, bytes) =
            if is_there { (field(directory), field(directory + 4)) } else { (0, 0) };
        let first = image.wrapping_add(start).cast::<usize>();
        let slots = (0..bytes / size_of::<usize>()).map(move |index| first.wrapping_add(index));
        slots.filter(|slot| slot.is_aligned())
    }
}

/// Starts a thread that calls `step` for ever, and keeps this library mapped for it: loaders close
/// their layers.
pub fn repeat(mut step: impl FnMut() + Send + 'static) -> io::Result<()> {
    const PIN: u32 = 1;
    const FROM_ADDRESS: u32 = 4;
    // SAFETY: the address is in this library, and the handle is written to a local.
    if unsafe { GetModuleHandleExW(PIN | FROM_ADDRESS, generation as *const (), &mut 0) } == 0 {
        return Err(io::Error::last_os_error());
    }
    let work = move || loop {
        step();
    };
    thread::Builder::new().name("gputally".into()).spawn(work).map(drop::<thread::JoinHandle<()>>)
}
