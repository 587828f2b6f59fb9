//! GPU code that lies among a program's data, with no section of its own. GCC and older Clang put
//! OpenMP's there, and so do libraries that load their kernels from arrays of bytes.

use memchr::memmem;
use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::elf::FileHeader;

use super::image::Part;
use super::{bundle, fatbin, host, offload};

/// Data that begins this many containers wrongly is not searched further, which bounds the time.
const MOST_FALSE_STARTS: usize = 64;

/// Adds what the data holds: each container as a compilation, and bare images to `bare`.
pub fn add<'a>(data: &'a [u8], bare: &mut Vec<Part<'a>>, compilations: &mut Vec<Vec<Part<'a>>>) {
    let magics =
        [&elf::ELFMAG, fatbin::MAGIC, bundle::MAGIC, bundle::COMPRESSED_MAGIC, offload::MAGIC];
    let mut next_of_each = magics.map(|magic| memmem::find(data, magic));
    let mut false_starts = 0;
    while let Some(&start) = next_of_each.iter().flatten().min() {
        let (rest, mut parts) = (&data[start..], Vec::new());
        let length = if let Some(image) = gpu_elf(rest) {
            bare.extend(host::machine_code(image));
            image.len()
        } else if let Some(Ok(after)) = host::add_container(rest, &mut parts) {
            compilations.push(parts);
            rest.len() - after.len()
        } else {
            false_starts += usize::from(!rest.starts_with(&elf::ELFMAG));
            1
        };
        if false_starts > MOST_FALSE_STARTS {
            return;
        }
        let end = start + length;
        for (next, magic) in next_of_each.iter_mut().zip(magics) {
            if next.is_some_and(|next| next < end) {
                *next = memmem::find(&data[end..], magic).map(|offset| end + offset);
            }
        }
    }
}

/// The code object or cubin that `bytes` begin with. Both end with one of their two tables.
fn gpu_elf(bytes: &[u8]) -> Option<&[u8]> {
    host::machine_code(bytes)?;
    let header = FileHeader64::<Le>::parse(bytes).ok()?;
    let sections = size_of_val(header.section_headers(Le, bytes).ok()?) as u64;
    let segments = size_of_val(header.program_headers(Le, bytes).ok()?) as u64;
    let ends = [(header.e_shoff(Le), sections), (header.e_phoff(Le), segments)];
    let end = ends.iter().filter(|(_, size)| *size > 0).map(|(start, size)| start + size).max()?;
    bytes.get(..end as usize)
}
