//! The kernels in a binary: a code object, cubin, fatbin or offload bundle, or an executable,
//! library or archive that holds them.
//!
//! ```no_run
//! use gputally_occupancy::binary;
//!
//! for row in binary::read("libkernels.so".as_ref(), &binary::Options::default())?.rows {
//!     println!("{} on {}: {:?}", row.name, row.arch, row.occupancy.map(|it| it.fraction()));
//! }
//! # Ok::<(), binary::Error>(())
//! ```

mod bundle;
mod code_object;
mod cubin;
mod fatbin;
mod fields;
mod host;
mod image;
mod listing;
mod parallel;
mod payload;

use std::fs::File;
use std::io;
use std::path::Path;

use crate::{Row, Target};

/// Which kernels to list, and what to assume of their launches.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Keep only these targets or products; all if empty. `gfx90a` keeps `gfx90a:xnack+` too.
    pub targets: Vec<String>,
    /// Keep only kernels whose name or symbol holds one of these, in any letter case; all if empty.
    pub kernels: Vec<String>,
    /// The workgroup size to assume, as far as each kernel allows. Without it, that is the
    /// kernel's launch bound, or else 256.
    pub workgroup: Option<u32>,
    /// The dynamic shared memory or LDS to assume, which no binary states.
    pub dynamic_shared_bytes: u32,
    /// NVIDIA's carve-out to assume, in percent.
    pub carveout: Option<u32>,
}

impl Options {
    /// Whether `targets` keeps the rows of this target.
    #[doc(hidden)]
    pub fn keeps_target(&self, arch: &str) -> bool {
        let matches = |wanted: &String| {
            let is_exact =
                wanted.contains(':') || wanted.starts_with("sm_") && wanted.ends_with(['a', 'f']);
            wanted.eq_ignore_ascii_case(arch)
                || arch.split(':').next().is_some_and(|bare| wanted.eq_ignore_ascii_case(bare))
                || !is_exact && Target::find(wanted).is_ok_and(|it| Target::find(arch) == Ok(it))
        };
        self.targets.is_empty() || self.targets.iter().any(matches)
    }

    /// Whether `kernels` keeps the rows of a kernel with this name or symbol.
    #[doc(hidden)]
    pub fn keeps_kernel(&self, name: &str) -> bool {
        self.kernels.is_empty() || {
            let name = name.to_lowercase();
            self.kernels.iter().any(|wanted| name.contains(&wanted.to_lowercase()))
        }
    }
}

/// What a binary holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Listing {
    /// Each kernel on each target that the options keep, the worst first. A template that was
    /// compiled in several source files is in the binary, and here, once for each.
    pub rows: Vec<Row>,
    /// Every target that the file has machine code for, kept or not.
    pub targets: Vec<String>,
    /// What the file holds that has no rows or no answer, and why.
    pub notes: Vec<String>,
}

/// Why a binary cannot be listed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file cannot be opened or mapped.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The bytes begin like no format that is read here.
    #[error("it is not a code object, cubin, fatbin, offload bundle, executable or library")]
    UnknownFormat,
    /// The file is sound, but has no machine code for a GPU. The text says what it has.
    #[error("{0}")]
    NoKernels(String),
    /// The file is cut short, or its parts disagree.
    #[error("it is truncated or corrupt ({0}); copy or build it again")]
    Corrupt(String),
    /// One compressed code object or cubin states a size over the limit of 1 GiB.
    #[error("a compressed part expands to {0} bytes, past the limit of {max} bytes", max = payload::LARGEST)]
    TooLarge(u64),
}

impl Error {
    fn corrupt(what: impl ToString) -> Self {
        Self::Corrupt(what.to_string())
    }
}

/// Lists a file's kernels. The file is mapped, so it must not change meanwhile.
pub fn read(path: &Path, options: &Options) -> Result<Listing, Error> {
    let file = File::open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file; name the binary itself").into());
    }
    // SAFETY: the mapping is read-only and ends with this call. As with any mapped input, another
    // process must not rewrite the file meanwhile.
    let bytes = unsafe { memmap2::Mmap::map(&file)? };
    parse(&bytes, options)
}

/// Lists the kernels of a binary in memory.
pub fn parse(bytes: &[u8], options: &Options) -> Result<Listing, Error> {
    let parts = host::parts(bytes)?;
    let images = parallel::try_map(&parts, |part| part.images(options))?;
    listing::build(images.into_iter().flatten().collect(), options)
}
