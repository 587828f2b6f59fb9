//! A loaded kernel's name and resources, from its executable and its descriptor.

use std::ffi::c_void;
use std::ptr;

use crate::{Hsa, SUCCESS, Status};

const LOADER_EXTENSION: u16 = 0x201;
const SYMBOL_KIND: u32 = 0;
const NAME_LENGTH: u32 = 1;
const NAME: u32 = 2;
const DESCRIPTOR_ADDRESS: u32 = 22;
const KIND_KERNEL: u64 = 1;

/// `hsa_ven_amd_loader_1_00_pfn_t`.
#[derive(Default)]
#[repr(C)]
struct Loader {
    host_address: Option<unsafe extern "C" fn(u64, *mut *const c_void) -> Status>,
    segments: usize,
    executable: Option<unsafe extern "C" fn(u64, *mut u64) -> Status>,
}

/// What the hardware gives a kernel. Registers are as it allots them, in blocks of 4 or 8.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// Its mangled name.
    pub symbol: String,
    /// VGPRs, with the AGPRs that share their file.
    pub registers: u32,
    /// SGPRs. RDNA gives every wave the same.
    pub scalar_registers: Option<u32>,
    /// Static LDS.
    pub shared_bytes: u32,
    /// Lanes in a wave.
    pub wave_size: u32,
}

impl Hsa {
    /// The kernel whose descriptor is at this address, on a GPU of this target.
    pub fn kernel(&self, address: u64, target: &str) -> Option<Kernel> {
        let (mut loader, mut executable, mut on_host) = (Loader::default(), 0, ptr::null());
        // SAFETY: the table is as long as is said, and the loader vouches for the 64 bytes.
        let descriptor = unsafe {
            let (table, bytes) = ((&raw mut loader).cast(), size_of::<Loader>());
            (self.hsa_system_get_major_extension_table)(LOADER_EXTENSION, 1, bytes, table);
            let is_found = loader.executable?(address, &mut executable) == SUCCESS
                && loader.host_address?(address, &mut on_host) == SUCCESS;
            is_found.then(|| on_host.cast::<[u32; 16]>().read_unaligned())?
        };
        let symbol = self.symbol_at(executable, address)?;
        Some(Kernel::from_descriptor(symbol, &descriptor, target))
    }

    fn symbol_at(&self, executable: u64, address: u64) -> Option<String> {
        unsafe extern "C" fn gather(_: u64, symbol: u64, all: *mut Vec<u64>) -> Status {
            // SAFETY: it is the list that was given with this function.
            unsafe { (*all).push(symbol) };
            SUCCESS
        }
        let mut symbols = Vec::new();
        // SAFETY: `gather` takes such a list.
        unsafe { (self.hsa_executable_iterate_symbols)(executable, gather, &mut symbols) };
        let ask = |symbol, question| {
            let mut answer = 0_u64;
            // SAFETY: each of these answers is a number of at most 64 bits.
            unsafe {
                (self.hsa_executable_symbol_get_info)(symbol, question, (&raw mut answer).cast())
            };
            answer
        };
        let is_it = |&it: &u64| {
            ask(it, SYMBOL_KIND) == KIND_KERNEL && ask(it, DESCRIPTOR_ADDRESS) == address
        };
        let symbol = symbols.into_iter().find(is_it)?;
        let mut name = vec![0_u8; ask(symbol, NAME_LENGTH) as usize + 1];
        // SAFETY: there is room for the name, and for the end that some versions add.
        unsafe { (self.hsa_executable_symbol_get_info)(symbol, NAME, name.as_mut_ptr().cast()) };
        let name = String::from_utf8_lossy(&name);
        let name = name.trim_end_matches('\0');
        Some(name.strip_suffix(".kd").unwrap_or(name).into())
    }
}

impl Kernel {
    /// The fields are those of "Kernel Descriptor" in LLVM's guide to the AMDGPU back end.
    fn from_descriptor(symbol: String, words: &[u32; 16], target: &str) -> Self {
        let (shared_bytes, rsrc1, properties) = (words[0], words[12], words[14]);
        let is_gcn = target.len() == "gfx900".len();
        let wave_size = if !is_gcn && properties & 1 << 10 != 0 { 32 } else { 64 };
        let has_one_file = ["gfx90a", "gfx94", "gfx95"].iter().any(|it| target.starts_with(it));
        let block = match wave_size {
            32 if target.starts_with("gfx125") => 16,
            32 => 8,
            _ if has_one_file => 8,
            _ => 4,
        };
        Self {
            symbol,
            registers: ((rsrc1 & 0x3f) + 1) * block,
            scalar_registers: is_gcn.then_some(((rsrc1 >> 6 & 0xf) + 1) * 8),
            shared_bytes,
            wave_size,
        }
    }
}
