//! Finds the GPU code in a file, by its first bytes and then by section.

use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectSection, elf};

use super::fields::{Budget, Fields};
use super::image::Part;
use super::{Error, bundle, fatbin};

/// Windows cuts the names of an image's sections to eight letters.
const HIP: [&[u8]; 2] = [b".hip_fatbin", b".hip_fat"];
const NVIDIA_LINKED: [&[u8]; 2] = [b".nv_fatbin", b".nv_fatb"];
/// The input of NVIDIA's device linker, which stays in the file beside its output.
const NVIDIA_UNLINKED: [&[u8]; 2] = [b"__nv_relfatbin", b"__nv_rel"];
/// Where objects built with `-fgpu-rdc` keep their bitcode.
const BITCODE_SECTIONS: [&[u8]; 2] = [b"__CLANG_OFFLOAD_BUNDLE__hip", b".llvm.offloading"];
const ELF_MACHINE: u64 = 18;
const EM_CUDA: u16 = 190;
const PTX_HEAD: usize = 4096;

pub fn parts(bytes: &[u8]) -> Result<Vec<Part<'_>>, Error> {
    let mut parts = Vec::new();
    if FileKind::parse(bytes) == Ok(FileKind::Archive) {
        add_archive(bytes, &mut parts)?;
    } else {
        add_file(bytes, &mut parts)?;
    }
    Ok(parts)
}

fn add_archive<'a>(bytes: &'a [u8], parts: &mut Vec<Part<'a>>) -> Result<(), Error> {
    for member in ArchiveFile::parse(bytes).map_err(Error::corrupt)?.members() {
        let member = member.and_then(|member| member.data(bytes)).map_err(Error::corrupt)?;
        match add_file(member, parts) {
            Ok(()) | Err(Error::UnknownFormat) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn add_file<'a>(bytes: &'a [u8], parts: &mut Vec<Part<'a>>) -> Result<(), Error> {
    if bytes.starts_with(&elf::ELFMAG) {
        match Fields::new(bytes, "the ELF header").u16(ELF_MACHINE)? {
            elf::EM_AMDGPU => parts.push(Part::CodeObject(bytes)),
            EM_CUDA => parts.push(Part::Cubin(bytes)),
            _ => add_sections(bytes, parts)?,
        }
    } else if begins_container(bytes) {
        add_containers(bytes, parts)?;
    } else if let Some(language) = portable_language(bytes) {
        parts.push(Part::Portable(language));
    } else if FileKind::parse(bytes).is_ok_and(|kind| kind != FileKind::Archive) {
        add_sections(bytes, parts)?;
    } else {
        return Err(Error::UnknownFormat);
    }
    Ok(())
}

fn add_sections<'a>(bytes: &'a [u8], parts: &mut Vec<Part<'a>>) -> Result<(), Error> {
    let mut budget = Budget::for_file(bytes);
    let file = object::File::parse(bytes).map_err(Error::corrupt)?;
    let mut sections = Vec::new();
    for section in file.sections() {
        let name = budget.spend(section.name_bytes().map_err(Error::corrupt)?)?;
        sections.push((name, section));
    }
    let is_linked = sections.iter().any(|(name, _)| NVIDIA_LINKED.contains(name));
    for (name, section) in sections {
        if [HIP, NVIDIA_LINKED].as_flattened().contains(&name)
            || !is_linked && NVIDIA_UNLINKED.contains(&name)
        {
            add_containers(budget.spend(section.data().map_err(Error::corrupt)?)?, parts)?;
        } else if BITCODE_SECTIONS.iter().any(|prefix| name.starts_with(prefix)) {
            parts.push(Part::Portable("code for the offload linker"));
        }
    }
    Ok(())
}

/// Containers lie back to back, with zeros between them.
fn add_containers<'a>(mut bytes: &'a [u8], parts: &mut Vec<Part<'a>>) -> Result<(), Error> {
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        let container = &bytes[start..];
        bytes = if container.starts_with(bundle::MAGIC) {
            bundle::add_plain(container, parts)?
        } else if container.starts_with(bundle::COMPRESSED_MAGIC) {
            bundle::add_compressed(container, parts)?
        } else if container.starts_with(fatbin::MAGIC) {
            fatbin::add_entries(container, parts)?
        } else {
            return Err(Error::corrupt("its GPU code has bytes that begin no bundle or fatbin"));
        };
    }
    Ok(())
}

fn begins_container(bytes: &[u8]) -> bool {
    let magics = [bundle::MAGIC, bundle::COMPRESSED_MAGIC, fatbin::MAGIC];
    magics.iter().any(|magic| bytes.starts_with(magic))
}

/// The language of code that no GPU runs as it is.
pub fn portable_language(bytes: &[u8]) -> Option<&'static str> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(PTX_HEAD)]);
    let has_directive = |name| head.lines().any(|line| line.trim_start().starts_with(name));
    match bytes {
        [b'B', b'C', 0xc0, 0xde, ..] => Some("LLVM bitcode"),
        [0x03, 0x02, 0x23, 0x07, ..] => Some("SPIR-V"),
        _ => (has_directive(".version") && has_directive(".target")).then_some("PTX"),
    }
}
