//! Finds the GPU code in a file, by its first bytes and then by section.

use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectSection, SectionKind, elf};

use super::fields::{Budget, Fields};
use super::image::Part;
use super::{Error, bundle, embedded, fatbin, offload};

/// Windows cuts the names of an image's sections to eight letters.
const CLANG: [&[u8]; 4] = [b".hip_fatbin", b".hip_fat", b".llvm.offloading", b".llvm.of"];
const NVIDIA_LINKED: [&[u8]; 2] = [b".nv_fatbin", b".nv_fatb"];
/// The input of NVIDIA's device linker, which stays in the file beside its output.
const NVIDIA_UNLINKED: [&[u8]; 2] = [b"__nv_relfatbin", b"__nv_rel"];
const ELF_MACHINE: u64 = 18;
const EM_CUDA: u16 = 190;
const COFF_X86_64: [u8; 2] = object::pe::IMAGE_FILE_MACHINE_AMD64.to_le_bytes();
const PTX_HEAD: usize = 4096;
const MOST_NESTED_ARCHIVES: usize = 4;

/// The same kernels for several targets, of which a driver loads one.
pub type Compilation<'a> = Vec<Part<'a>>;

#[derive(Default)]
pub struct Contents<'a> {
    pub compilations: Vec<Compilation<'a>>,
    /// What was found by searching data, and so may only look like GPU code.
    pub embedded: Vec<Compilation<'a>>,
}

impl<'a> Contents<'a> {
    pub fn of(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut contents = Self::default();
        contents.add_file(bytes, 0)?;
        Ok(contents)
    }

    fn add_file(&mut self, bytes: &'a [u8], depth: usize) -> Result<(), Error> {
        if let Some(part) = machine_code(bytes) {
            self.compilations.push(vec![part]);
        } else if begins_container(bytes) {
            self.add_containers(bytes)?;
        } else if FileKind::parse(bytes) == Ok(FileKind::Archive) {
            self.add_archive(bytes, depth)?;
        } else if bytes.starts_with(&elf::ELFMAG) {
            self.add_sections(bytes)?;
        } else if let Some(language) = portable_language(bytes) {
            self.compilations.push(vec![Part::Portable(language)]);
        } else if FileKind::parse(bytes).is_ok() {
            self.add_sections(bytes)?;
        } else {
            return Err(Error::UnknownFormat);
        }
        Ok(())
    }

    fn add_archive(&mut self, bytes: &'a [u8], depth: usize) -> Result<(), Error> {
        if depth == MOST_NESTED_ARCHIVES {
            return Err(Error::corrupt(format!("its archives nest more than {depth} deep")));
        }
        for member in ArchiveFile::parse(bytes).map_err(Error::corrupt)?.members() {
            let member = member.and_then(|member| member.data(bytes)).map_err(Error::corrupt)?;
            match self.add_file(member, depth + 1) {
                Ok(()) | Err(Error::UnknownFormat) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn add_sections(&mut self, bytes: &'a [u8]) -> Result<(), Error> {
        let mut budget = Budget::for_file(bytes);
        let file = object::File::parse(bytes).map_err(Error::corrupt)?;
        let mut sections = Vec::new();
        for section in file.sections() {
            let name = budget.spend(section.name_bytes().map_err(Error::corrupt)?)?;
            sections.push((name, section));
        }
        let is_linked = sections.iter().any(|(name, _)| NVIDIA_LINKED.contains(name));
        let (mut bundled, mut bare) = (Vec::new(), Vec::new());
        for (name, section) in sections {
            let mut data = || budget.spend(section.data().map_err(Error::corrupt)?);
            if NVIDIA_UNLINKED.contains(&name) {
                self.add_containers(if is_linked { &[] } else { data()? })?;
            } else if CLANG.contains(&name) || NVIDIA_LINKED.contains(&name) {
                self.add_containers(data()?)?;
            } else if name.starts_with(bundle::MAGIC) {
                // An object built with `-fgpu-rdc` has a section for each entry of its bundle.
                add_image(data()?, &mut bundled)?;
            } else if matches!(section.kind(), SectionKind::Data | SectionKind::ReadOnlyData) {
                embedded::add(data()?, &mut bare, &mut self.embedded);
            }
        }
        self.compilations.push(bundled);
        self.embedded.push(bare);
        Ok(())
    }

    /// Containers lie back to back, with zeros between them.
    fn add_containers(&mut self, mut bytes: &'a [u8]) -> Result<(), Error> {
        let mut offloaded = Vec::new();
        while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
            let (container, mut parts) = (&bytes[start..], Vec::new());
            // Each target has an offload binary to itself.
            let is_offload = container.starts_with(offload::MAGIC);
            let added =
                add_container(container, if is_offload { &mut offloaded } else { &mut parts });
            bytes = added.unwrap_or_else(|| {
                Err(Error::corrupt("its GPU code has bytes that begin no bundle or fatbin"))
            })?;
            self.compilations.push(parts);
        }
        self.compilations.push(offloaded);
        Ok(())
    }
}

/// Adds the parts of the container that `bytes` begin with, if any, and returns what follows it.
pub fn add_container<'a>(
    bytes: &'a [u8],
    parts: &mut Vec<Part<'a>>,
) -> Option<Result<&'a [u8], Error>> {
    match bytes {
        _ if bytes.starts_with(bundle::MAGIC) => Some(bundle::add_plain(bytes, parts)),
        _ if bytes.starts_with(bundle::COMPRESSED_MAGIC) => {
            Some(bundle::add_compressed(bytes, parts))
        }
        _ if bytes.starts_with(fatbin::MAGIC) => Some(fatbin::add_entries(bytes, parts)),
        _ if bytes.starts_with(offload::MAGIC) => Some(offload::add_images(bytes, parts)),
        _ => None,
    }
}

fn begins_container(bytes: &[u8]) -> bool {
    let magics = [bundle::MAGIC, bundle::COMPRESSED_MAGIC, fatbin::MAGIC, offload::MAGIC];
    magics.iter().any(|magic| bytes.starts_with(magic))
}

/// Whether a file that begins so may hold machine code for a GPU.
pub fn may_hold_code(head: &[u8]) -> bool {
    let magics = [&elf::ELFMAG[..], b"MZ", &COFF_X86_64, &object::archive::MAGIC];
    begins_container(head) || magics.iter().any(|magic| head.starts_with(magic))
}

/// Adds one target's image, unless it is for no GPU.
pub fn add_image<'a>(bytes: &'a [u8], parts: &mut Vec<Part<'a>>) -> Result<(), Error> {
    if !bytes.starts_with(offload::MAGIC) && add_container(bytes, parts).transpose()?.is_none() {
        parts.extend(machine_code(bytes).or_else(|| portable_language(bytes).map(Part::Portable)));
    }
    Ok(())
}

/// The bytes as a code object or a cubin, if they begin like one.
pub fn machine_code(bytes: &[u8]) -> Option<Part<'_>> {
    match Fields::new(bytes, "")
        .u16(ELF_MACHINE)
        .ok()
        .filter(|_| bytes.starts_with(&elf::ELFMAG))?
    {
        elf::EM_AMDGPU => Some(Part::CodeObject(bytes)),
        EM_CUDA => Some(Part::Cubin(bytes)),
        _ => None,
    }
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
