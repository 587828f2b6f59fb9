//! NVIDIA's cubins: attribute records and section sizes give each kernel's resources.

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use rustc_hash::FxHashMap;

use super::fields::{Budget, Fields};
use super::image::{Found, Image, threads};
use super::{Error, unlinked};
use crate::{Kernel, Vendor};

const IS_KERNEL: u8 = 0x10;
const FIRST_ABI_OF_CUDA_13: u8 = 8;
/// From here on, the linker adds the driver's reserve to any kernel that has a shared section.
const FIRST_WITH_RESERVE_IN_SECTION: u32 = 90;
const RESERVE: u32 = 1024;
const UNKNOWN_STACK: u32 = u32::MAX;

const FORMAT_WITH_PAYLOAD: u8 = 4;
const MAX_THREADS: u8 = 0x05;
const REQUIRED_THREADS: u8 = 0x10;
const STACK_SIZE: u8 = 0x12;
const REGISTERS: u8 = 0x2f;
const BARRIERS: u8 = 0x4c;
/// In `.nv.compat`.
const ARCH_SPECIFIC: u8 = 0x09;

struct Cubin<'a> {
    bytes: &'a [u8],
    sections: FxHashMap<&'a [u8], &'a SectionHeader64<Le>>,
    budget: Budget,
    reserve: u32,
    /// By attribute and symbol index.
    counts: FxHashMap<(u8, u32), u32>,
}

/// `packed_as` is the target that the enclosing fatbin names.
pub fn read(bytes: &[u8], packed_as: Option<String>) -> Result<Image, Error> {
    let header = FileHeader64::<Le>::parse(bytes).map_err(Error::corrupt)?;
    let table = header.sections(Le, bytes).map_err(Error::corrupt)?;
    let symbols = table.symbols(Le, bytes, elf::SHT_SYMTAB).map_err(Error::corrupt)?;
    header.program_headers(Le, bytes).map_err(Error::corrupt)?;

    let (number, is_specific) = target_in_flags(header);
    let is_linked = header.e_type(Le) != elf::ET_REL;
    let has_reserve = number >= FIRST_WITH_RESERVE_IN_SECTION && is_linked;
    let mut cubin = Cubin {
        bytes,
        sections: FxHashMap::default(),
        budget: Budget::for_file(bytes),
        reserve: if has_reserve { RESERVE } else { 0 },
        counts: FxHashMap::default(),
    };
    for section in table.iter() {
        let name = table.section_name(Le, section).map_err(Error::corrupt)?;
        cubin.sections.insert(cubin.budget.spend(name)?, section);
    }
    for (attribute, value) in cubin.attributes(".nv.info", b"")? {
        if attribute == REGISTERS || attribute == STACK_SIZE {
            cubin.counts.insert((attribute, value.u32(0)?), value.u32(4)?);
        }
    }

    let mut needs =
        if is_linked { FxHashMap::default() } else { unlinked::needs(bytes, &table, &symbols)? };
    let mut kernels = Vec::new();
    for (index, symbol) in symbols.enumerate() {
        let is_kernel = symbol.st_type() == elf::STT_FUNC && symbol.st_other() & IS_KERNEL != 0;
        if is_kernel && !symbol.is_undefined(Le) {
            let name = symbols.symbol_name(Le, symbol).map_err(Error::corrupt)?;
            let unlinked = needs.remove(&symbol.st_shndx(Le).into());
            kernels.push(Found { unlinked, ..cubin.kernel(index.0 as u32, name)? });
        }
    }

    let is_marked = |(attribute, value): &(u8, Fields)| {
        *attribute == ARCH_SPECIFIC && value.u16(0).is_ok_and(|value| value != 0)
    };
    let is_specific = is_specific || cubin.attributes(".nv.compat", b"")?.iter().any(is_marked);
    let arch =
        packed_as.unwrap_or_else(|| format!("sm_{number}{}", if is_specific { "a" } else { "" }));
    Ok(Image::Machine { arch, vendor: Vendor::Nvidia, kernels })
}

/// The SM number, and whether the code runs on that architecture alone.
fn target_in_flags(header: &FileHeader64<Le>) -> (u32, bool) {
    let flags = header.e_flags(Le);
    if header.e_ident.abi_version >= FIRST_ABI_OF_CUDA_13 {
        (flags >> 8 & 0xff, flags & 0x8 != 0)
    } else {
        (flags & 0xff, flags & 0x800 != 0)
    }
}

impl<'a> Cubin<'a> {
    fn kernel(&mut self, index: u32, name: &[u8]) -> Result<Found, Error> {
        let symbol = String::from_utf8_lossy(self.budget.spend(name)?).into_owned();
        let code = self.section(".text.", name);
        let code = code.ok_or_else(|| Error::corrupt("a cubin's kernel has no code"))?;
        // Older cubins keep both counts in the header of the code's section.
        let registers = self.counts.get(&(REGISTERS, index)).copied();
        let mut kernel = Kernel {
            registers: registers.unwrap_or(code.sh_info(Le) >> 24),
            barriers: (code.sh_flags(Le) >> 20 & 0x1f) as u32,
            shared_bytes: self.section_size(".nv.shared.", name).saturating_sub(self.reserve),
            shared_opt_in: true,
            ..Kernel::new(0)
        };
        let mut required_workgroup = None;
        for (attribute, value) in self.attributes(".nv.info.", name)? {
            let size = || Ok::<_, Error>(threads([value.u32(0)?, value.u32(4)?, value.u32(8)?]));
            match attribute {
                MAX_THREADS => kernel.launch_bound = size()?,
                REQUIRED_THREADS => required_workgroup = size()?,
                BARRIERS => kernel.barriers = u32::from(value.u16(0)? & 0xff),
                _ => {}
            }
        }
        let stack = self.counts.get(&(STACK_SIZE, index)).filter(|&&size| size != UNKNOWN_STACK);
        let scratch_bytes =
            stack.map(|size| size.saturating_add(self.section_size(".nv.local.", name)));
        Ok(Found {
            symbol,
            kernel,
            required_workgroup,
            unlinked: None,
            scratch_bytes,
            vgpr_spills: None,
            sgpr_spills: None,
        })
    }

    /// A record is a format, an attribute and a 16-bit value, which may be a payload's length.
    fn attributes(&mut self, prefix: &str, name: &[u8]) -> Result<Vec<(u8, Fields<'a>)>, Error> {
        const WHAT: &str = "a cubin's attribute";
        let Some(section) = self.section(prefix, name) else { return Ok(Vec::new()) };
        let mut records =
            self.budget.spend(section.data(Le, self.bytes).map_err(Error::corrupt)?)?;
        let mut attributes = Vec::new();
        while let [format, attribute, ..] = *records {
            let record = Fields::new(records, WHAT);
            let (start, length) =
                if format == FORMAT_WITH_PAYLOAD { (4, record.u16(2)?.into()) } else { (2, 2) };
            attributes.push((attribute, Fields::new(record.slice(start, length)?, WHAT)));
            records = record.rest(start + length)?;
        }
        Ok(attributes)
    }

    fn section_size(&self, prefix: &str, name: &[u8]) -> u32 {
        self.section(prefix, name).map_or(0, |it| it.sh_size(Le).try_into().unwrap_or(u32::MAX))
    }

    fn section(&self, prefix: &str, name: &[u8]) -> Option<&'a SectionHeader64<Le>> {
        self.sections.get([prefix.as_bytes(), name].concat().as_slice()).copied()
    }
}
