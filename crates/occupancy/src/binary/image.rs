//! What the readers hand on: first the parts of a file, then the kernels in each part.

use super::{Error, Options, bundle, code_object, cubin, fatbin};
use crate::{Kernel, Vendor};

/// A stretch of a file that can be read by itself, on any thread.
pub enum Part<'a> {
    CodeObject(&'a [u8]),
    Cubin(&'a [u8]),
    Bundle(bundle::Plain<'a>),
    CompressedBundle(bundle::Compressed<'a>),
    FatbinEntry(fatbin::Entry<'a>),
    /// Code that a driver or linker has yet to compile, such as `PTX`.
    Portable(&'static str),
}

impl Part<'_> {
    pub fn images(&self, options: &Options) -> Result<Vec<Image>, Error> {
        match self {
            Self::CodeObject(bytes) => Ok(vec![code_object::read(bytes, None)?]),
            Self::Cubin(bytes) => Ok(vec![cubin::read(bytes, None)?]),
            Self::Bundle(bundle) => bundle.images(),
            Self::CompressedBundle(bundle) => bundle.images(),
            Self::FatbinEntry(entry) => entry.images(options),
            Self::Portable(language) => Ok(vec![Image::Portable { language, arch: None }]),
        }
    }
}

/// One compilation for one target.
pub enum Image {
    Machine {
        arch: String,
        vendor: Vendor,
        kernels: Vec<Found>,
    },
    Portable {
        language: &'static str,
        arch: Option<String>,
    },
    /// Machine code in a form that is not read; the text says which, and what to do.
    Unreadable(String),
}

/// A kernel as its binary describes it. `kernel.workgroup` is yet to be chosen.
pub struct Found {
    pub symbol: String,
    pub kernel: Kernel,
    pub required_workgroup: Option<u32>,
    /// What it needs that a linker has yet to add, such as `it calls f()`.
    pub unlinked: Option<String>,
    pub scratch_bytes: Option<u32>,
    pub vgpr_spills: Option<u32>,
    pub sgpr_spills: Option<u32>,
}

/// The threads in a workgroup of these dimensions; `None` if one is 0, which means unstated.
pub fn threads(dimensions: [u32; 3]) -> Option<u32> {
    Some(dimensions.into_iter().fold(1, u32::saturating_mul)).filter(|&threads| threads > 0)
}
