//! LLVM's offload binaries, in which OpenMP and Clang's newer CUDA and HIP drivers keep GPU code.

use super::fields::{Budget, Fields};
use super::image::Part;
use super::{Error, host};

pub const MAGIC: &[u8] = &[0x10, 0xff, 0x10, 0xad];
const HEADER: u64 = 32;
const ENTRY: u64 = 40;

/// Adds the images of the offload binary that `bytes` begin with, and returns what follows it.
pub fn add_images<'a>(bytes: &'a [u8], parts: &mut Vec<Part<'a>>) -> Result<&'a [u8], Error> {
    let header = Fields::new(bytes, "an offload binary");
    // Version 1 has one entry, and its size where version 2 has their number.
    let count = match header.u32(4)? {
        1 => 1,
        2 => header.u64(24)?,
        other => {
            return Err(Error::corrupt(format!(
                "an offload binary has the unknown version {other}"
            )));
        }
    };
    let size = header.u64(8)?.max(HEADER);
    let own_bytes = header.slice(0, size)?;
    let (whole, mut budget) =
        (Fields::new(own_bytes, "an offload binary"), Budget::for_file(own_bytes));
    let entries = whole.slice(whole.u64(16)?, count.saturating_mul(ENTRY))?;
    for entry in entries.chunks_exact(ENTRY as usize) {
        let entry = Fields::new(entry, "an offload binary's entry");
        let image = budget.spend(whole.slice(entry.u64(24)?, entry.u64(32)?)?)?;
        // Other images are for the host's own processor.
        host::add_image(image, parts)?;
    }
    header.rest(size)
}
