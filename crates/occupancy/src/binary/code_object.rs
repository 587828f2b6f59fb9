//! AMD's code objects, from version 3: a MessagePack note lists each kernel's resources.

use object::elf::FileHeader64;
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{LittleEndian as Le, Object, ObjectSection, ObjectSymbol};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::Error;
use super::fields::{Budget, Fields};
use super::image::{Found, Image, threads};
use crate::calculator::amd::{FIRST_RDNA, split_vgprs};
use crate::target::tables::{self, Agprs, Amd};
use crate::{Kernel, Mode, Vendor};

const OS_ABI_HSA: u8 = 64;
const METADATA_NOTE: u32 = 32;
const FIRST_ABI_WITH_MESSAGEPACK: u8 = 1;
const FIRST_ABI_WITH_TARGET_IDS: u8 = 2;
const DESCRIPTOR_RSRC1: u64 = 48;
const WGP_MODE: u32 = 1 << 29;
const SGPR_BLOCK: u32 = 8;

#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(rename = "amdhsa.target")]
    target: Option<&'a str>,
    #[serde(rename = "amdhsa.kernels", default, borrow)]
    kernels: Vec<Described<'a>>,
}

#[derive(Deserialize)]
struct Described<'a> {
    #[serde(rename = ".symbol")]
    descriptor: &'a str,
    #[serde(rename = ".vgpr_count")]
    charged_vgprs: u32,
    #[serde(rename = ".agpr_count", default)]
    agprs: u32,
    #[serde(rename = ".sgpr_count")]
    sgprs: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    lds_bytes: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch_bytes: Option<u32>,
    #[serde(rename = ".vgpr_spill_count")]
    vgpr_spills: Option<u32>,
    #[serde(rename = ".sgpr_spill_count")]
    sgpr_spills: Option<u32>,
    #[serde(rename = ".wavefront_size")]
    wave_size: Option<u32>,
    #[serde(rename = ".max_flat_workgroup_size")]
    launch_bound: Option<u32>,
    #[serde(rename = ".reqd_workgroup_size")]
    required: Option<[u32; 3]>,
}

/// `bundled_as` is the target that the enclosing bundle names.
pub fn read(bytes: &[u8], bundled_as: Option<&str>) -> Result<Image, Error> {
    let file = ElfFile64::<Le>::parse(bytes).map_err(Error::corrupt)?;
    let mut budget = Budget::for_file(bytes);
    let notes = metadata(&file, &mut budget)?;
    let arch = bundled_as
        .or_else(|| notes.iter().find_map(|note| target_in(note.target?)))
        .map_or_else(|| target_in_flags(file.elf_header()), str::to_owned);

    let ident = file.elf_header().e_ident;
    if ident.os_abi != OS_ABI_HSA {
        return Ok(Image::Unreadable(format!("the code for {arch} is not an HSA code object")));
    } else if ident.abi_version < FIRST_ABI_WITH_MESSAGEPACK {
        return Ok(Image::Unreadable(format!(
            "the code object for {arch} has version 2; build it with -mcode-object-version=4"
        )));
    } else if notes.is_empty() {
        return Ok(Image::Unreadable(format!("the code object for {arch} has no metadata note")));
    }

    let processor = arch.split(':').next().unwrap_or_default();
    let limits = tables::AMD.iter().find(|row| row.names.iter().any(|name| name == processor));
    let descriptors = descriptors(&file, &mut budget)?;
    let described = notes.iter().flat_map(|note| &note.kernels);
    let kernels =
        described.map(|it| it.found(limits, descriptors.get(it.descriptor.as_bytes()).copied()));
    Ok(Image::Machine { kernels: kernels.collect(), arch, vendor: Vendor::Amd })
}

/// The target in a triple such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+`.
pub fn target_in(triple: &str) -> Option<&str> {
    let target = &triple[triple.find("-gfx")? + 1..];
    target.bytes().all(|byte| byte.is_ascii_graphic()).then_some(target)
}

impl Described<'_> {
    fn found(&self, limits: Option<&Amd>, rsrc1: Option<u32>) -> Found {
        let (registers, agprs) = limits.map_or((self.charged_vgprs, self.agprs), |limits| {
            split_vgprs(limits, self.charged_vgprs, self.agprs)
        });
        let mut kernel = Kernel {
            launch_bound: self.launch_bound.filter(|&bound| bound > 0),
            registers,
            agprs,
            sgprs: self.sgprs,
            shared_bytes: self.lds_bytes,
            wave_size: self.wave_size,
            ..Kernel::new(0)
        };
        if let Some((limits, rsrc1)) = limits.zip(rsrc1) {
            self.apply_descriptor(limits, rsrc1, &mut kernel);
        }
        Found {
            symbol: self.descriptor.strip_suffix(".kd").unwrap_or(self.descriptor).to_owned(),
            kernel,
            unlinked: None,
            required_workgroup: self.required.and_then(threads),
            scratch_bytes: self.scratch_bytes,
            vgpr_spills: self.vgpr_spills,
            sgpr_spills: self.sgpr_spills,
        }
    }

    /// The hardware reads the descriptor, and never the note. Older notes lack the mode, and all
    /// lack the registers that the compiler adds to hold occupancy down.
    fn apply_descriptor(&self, limits: &Amd, rsrc1: u32, kernel: &mut Kernel) {
        let beyond = |used: u32, blocks: u32, block: u32| {
            if blocks > used.div_ceil(block).max(1) { blocks * block } else { 0 }
        };
        let is_wave32 = self.wave_size.unwrap_or(limits.wave_size) == 32;
        let vgpr_block = if is_wave32 || limits.agprs == Agprs::Shared { 8 } else { 4 };
        kernel.allotted_vgprs = beyond(self.charged_vgprs, (rsrc1 & 0x3f) + 1, vgpr_block);
        if limits.major >= FIRST_RDNA {
            kernel.mode = Some(if rsrc1 & WGP_MODE != 0 { Mode::Wgp } else { Mode::Cu });
        } else {
            kernel.allotted_sgprs = beyond(self.sgprs, (rsrc1 >> 6 & 0xf) + 1, SGPR_BLOCK);
        }
    }
}

/// A code object that was linked from several keeps the note of each.
fn metadata<'a>(file: &ElfFile64<'a, Le>, budget: &mut Budget) -> Result<Vec<Metadata<'a>>, Error> {
    let mut found = Vec::new();
    for section in file.elf_section_table().iter() {
        let Some(notes) = section.notes(Le, file.data()).map_err(Error::corrupt)? else { continue };
        budget.spend(section.data(Le, file.data()).map_err(Error::corrupt)?)?;
        for note in notes {
            let note = note.map_err(Error::corrupt)?;
            if note.name() == b"AMDGPU" && note.n_type(Le) == METADATA_NOTE {
                let parsed = rmp_serde::from_slice(note.desc());
                found.push(parsed.map_err(|cause| Error::corrupt(format!("metadata: {cause}")))?);
            }
        }
    }
    Ok(found)
}

/// Each descriptor's word `COMPUTE_PGM_RSRC1`, by its symbol.
fn descriptors<'a>(
    file: &ElfFile64<'a, Le>,
    budget: &mut Budget,
) -> Result<FxHashMap<&'a [u8], u32>, Error> {
    let mut words = FxHashMap::default();
    let is_linked = file.dynamic_symbols().next().is_some();
    for symbol in if is_linked { file.dynamic_symbols() } else { file.symbols() } {
        let name = budget.spend(symbol.name_bytes().map_err(Error::corrupt)?)?;
        let Some(index) = symbol.section_index().filter(|_| name.ends_with(b".kd")) else {
            continue;
        };
        let section = file.section_by_index(index).map_err(Error::corrupt)?;
        let offset = symbol.address().wrapping_sub(section.address());
        let fields = Fields::new(section.data().map_err(Error::corrupt)?, "a kernel descriptor");
        words.insert(name, fields.u32(offset.saturating_add(DESCRIPTOR_RSRC1))?);
    }
    Ok(words)
}

fn target_in_flags(header: &FileHeader64<Le>) -> String {
    let flags = header.e_flags(Le);
    let machine = flags as u8;
    let mut known = tables::AMD.iter().flat_map(|row| row.elf_machines.iter().zip(&row.names));
    let mut target = match known.find(|(number, _)| **number == machine) {
        Some((_, name)) => name.clone(),
        None => format!("amdgcn-{machine:#x}"),
    };
    if header.e_ident.abi_version >= FIRST_ABI_WITH_TARGET_IDS {
        for (feature, shift) in [("sramecc", 10), ("xnack", 8)] {
            match flags >> shift & 3 {
                2 => target += &format!(":{feature}-"),
                3 => target += &format!(":{feature}+"),
                _ => {}
            }
        }
    }
    target
}
