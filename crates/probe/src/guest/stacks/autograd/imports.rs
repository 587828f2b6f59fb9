//! Points a library's calls of a function at a wrapper, through its table of imports.

use std::ffi::CStr;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::super::loader::Library;
use super::super::peek;

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_RELACOUNT: usize = 0x6fff_fff9;

/// `GLOB_DAT` and `JUMP_SLOT`.
const IMPORTS: [u32; 2] = if cfg!(target_arch = "aarch64") { [1025, 1026] } else { [6, 7] };

/// The size of a relocation, and of a symbol.
const ENTRY: usize = 24;

/// # Safety
/// The library must be pinned, and each wrapper do all that the function of its name does.
pub unsafe fn redirect(library: &Library, wrappers: &[(&CStr, usize)]) -> Option<()> {
    let dynamic = library.segments(libc::PT_DYNAMIC).next()?;
    // SAFETY: the loader has read these same tables.
    unsafe {
        let entries = dynamic.step_by(16).map(|at| peek::<[usize; 2]>(at));
        let value = |tag| entries.clone().find(|entry| entry[0] == tag).map(|entry| entry[1]);
        // glibc adds the bias to these in place, and other loaders do not.
        let table =
            |tag| value(tag).map(|at| if at < library.bias { at + library.bias } else { at });
        let (names, symbols) = (table(DT_STRTAB)?, table(DT_SYMTAB)?);
        let relative = value(DT_RELACOUNT).unwrap_or(0);
        for (start, size, skipped) in [(DT_JMPREL, DT_PLTRELSZ, 0), (DT_RELA, DT_RELASZ, relative)]
        {
            let Some((start, size)) = table(start).zip(value(size)) else { continue };
            for relocation in (start..start + size).step_by(ENTRY).skip(skipped) {
                let [slot, info] = peek::<[usize; 2]>(relocation);
                if !IMPORTS.contains(&(info as u32)) {
                    continue;
                }
                let name = names + peek::<u32>(symbols + ENTRY * (info >> 32)) as usize;
                let name = CStr::from_ptr(ptr::with_exposed_provenance(name));
                if let Some(&(_, wrapper)) = wrappers.iter().find(|it| it.0 == name) {
                    write(library, library.bias + slot, wrapper);
                }
            }
        }
    }
    Some(())
}

/// The loader may have made the slot's page read-only, and it is left so.
unsafe fn write(library: &Library, slot: usize, value: usize) {
    // SAFETY: the slot is in the library's data, and other threads only read it, whole.
    unsafe {
        let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let mut sealed = library.segments(libc::PT_GNU_RELRO);
        let is_sealed = sealed.any(|it| (it.start / size..it.end / size).contains(&(slot / size)));
        let page = ptr::with_exposed_provenance_mut(slot / size * size);
        if is_sealed && libc::mprotect(page, size, libc::PROT_READ | libc::PROT_WRITE) != 0 {
            return;
        }
        AtomicUsize::from_ptr(ptr::with_exposed_provenance_mut(slot))
            .store(value, Ordering::SeqCst);
        if is_sealed {
            libc::mprotect(page, size, libc::PROT_READ);
        }
    }
}
