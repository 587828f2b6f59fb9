//! A loaded ELF file's name and its table of imports. Nothing here allocates.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{ptr, slice};

use libc::{Elf64_Phdr, dl_phdr_info};

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_SONAME: usize = 14;
const DT_JMPREL: usize = 23;
const DT_RELACOUNT: usize = 0x6fff_fff9;

/// The relocations for an address in data, in the table of addresses, and for a call.
const RELOCATIONS: [(u32, Use); 3] = match cfg!(target_arch = "aarch64") {
    true => [(257, Use::Data), (1025, Use::Address), (1026, Use::Call)],
    false => [(1, Use::Data), (6, Use::Address), (7, Use::Call)],
};

/// The size of a relocation, and of a symbol.
const ENTRY: usize = 24;

/// Calls `visit` with each library until it returns true. None is unloaded meanwhile, and `visit`
/// must not call the loader.
pub fn each_loaded<F: FnMut(&dl_phdr_info) -> bool>(mut visit: F) {
    unsafe extern "C" fn call<F: FnMut(&dl_phdr_info) -> bool>(
        info: *mut dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader's record, and the closure below.
        c_int::from(unsafe { (*visit.cast::<F>())(&*info) })
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call::<F>), (&raw mut visit).cast()) };
}

/// A file that stays mapped while this lives.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    bias: usize,
    headers: &'a [Elf64_Phdr],
}

/// What an import's slot is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// A variable of the file's own.
    Data,
    Address,
    /// Until the first call, it may lead to the loader by way of the file's own code.
    Call,
}

/// A place where the loader puts the address of a symbol.
pub struct Import<'a> {
    pub name: &'a CStr,
    pub slot: usize,
    pub is_for: Use,
}

impl<'a> Image<'a> {
    /// # Safety
    /// These must be of a file that the loader has mapped, and keeps so for `'a`.
    pub unsafe fn new(bias: usize, headers: &'a [Elf64_Phdr]) -> Self {
        Self { bias, headers }
    }

    /// # Safety
    /// The record must be the one that [`each_loaded`] is showing.
    pub unsafe fn of(info: &'a dl_phdr_info) -> Self {
        // SAFETY: the loader keeps the headers for the length of the callback.
        let headers = unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        Self { bias: info.dlpi_addr as usize, headers }
    }

    fn segments(self, kind: u32, flags: u32) -> impl Iterator<Item = Range<usize>> {
        let chosen = move |it: &&Elf64_Phdr| it.p_type == kind && it.p_flags & flags == flags;
        self.headers.iter().filter(chosen).map(move |header| {
            let start = self.bias.wrapping_add(header.p_vaddr as usize);
            start..start.saturating_add(header.p_memsz as usize)
        })
    }

    pub fn code(self) -> Option<Range<usize>> {
        self.segments(libc::PT_LOAD, libc::PF_X).reduce(|first, last| first.start..last.end)
    }

    fn value(self, tag: usize) -> Option<usize> {
        let dynamic = self.segments(libc::PT_DYNAMIC, 0).next()?;
        // SAFETY: the loader has read this same table.
        let entries = dynamic.step_by(16).map(|at| unsafe { peek::<[usize; 2]>(at) });
        entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|it| it[1])
    }

    /// glibc adds the bias to these in place, and other loaders do not.
    fn table(self, tag: usize) -> Option<usize> {
        self.value(tag).map(|at| if at < self.bias { at + self.bias } else { at })
    }

    pub fn soname(self) -> Option<&'a CStr> {
        let name = self.table(DT_STRTAB)? + self.value(DT_SONAME)?;
        // SAFETY: it is in the table of strings.
        Some(unsafe { CStr::from_ptr(ptr::with_exposed_provenance(name)) })
    }

    /// Those whose names' first bytes are `wanted`.
    pub fn imports(self, wanted: fn(u8) -> bool) -> impl Iterator<Item = Import<'a>> {
        let tables = self.table(DT_STRTAB).zip(self.table(DT_SYMTAB));
        let relative = self.value(DT_RELACOUNT).unwrap_or(0);
        let lists = [(DT_JMPREL, DT_PLTRELSZ, 0), (DT_RELA, DT_RELASZ, relative)];
        let relocations = lists.into_iter().filter_map(move |(start, size, skipped)| {
            let (start, size) = self.table(start).zip(self.value(size))?;
            Some((start..start + size).step_by(ENTRY).skip(skipped))
        });
        // SAFETY: the loader has read these same tables.
        relocations.flatten().filter_map(move |relocation| unsafe {
            let ([slot, info], (names, symbols)) = (peek::<[usize; 2]>(relocation), tables?);
            let &(_, is_for) = RELOCATIONS.iter().find(|it| it.0 == info as u32)?;
            let name = names + peek::<u32>(symbols + ENTRY * (info >> 32)) as usize;
            let name = wanted(peek(name)).then_some(ptr::with_exposed_provenance(name))?;
            Some(Import { name: CStr::from_ptr(name), slot: self.bias + slot, is_for })
        })
    }

    /// What a slot holds, if it is one that can be written.
    pub fn read(self, import: &Import) -> Option<usize> {
        let is_data = self.segments(libc::PT_LOAD, libc::PF_W).any(|it| it.contains(&import.slot));
        // SAFETY: it is mapped and aligned.
        (is_data && import.slot.is_multiple_of(8)).then(|| unsafe { peek(import.slot) })
    }

    /// The loader may have made the slot's page read-only, and it is left so.
    ///
    /// # Safety
    /// The loader must be done with the file, and `value` do all that the import does.
    pub unsafe fn write(self, &Import { slot, .. }: &Import, value: usize) {
        // SAFETY: the slot is in the library's data, and other threads only read it, whole.
        unsafe {
            let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let mut sealed = self.segments(libc::PT_GNU_RELRO, 0);
            let is_sealed =
                sealed.any(|it| (it.start / size..it.end / size).contains(&(slot / size)));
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
}

/// # Safety
/// The address must be readable, and aligned for `T`.
unsafe fn peek<T: Copy>(address: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { ptr::with_exposed_provenance::<T>(address).read_volatile() }
}
