//! The kernels in a binary: a code object, cubin, fatbin or offload bundle, or an executable,
//! library, archive, wheel or folder that holds them.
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
mod embedded;
mod fatbin;
mod fields;
mod files;
mod host;
mod image;
mod listing;
mod offload;
mod parallel;
mod payload;
mod selection;
mod triton;
mod unlinked;

use std::io;
use std::path::Path;

use self::host::Contents;
use self::image::Image;
use self::selection::Wanted;
use self::triton::TritonLaunch;
use crate::Row;

/// Which kernels to list, and what to assume of their launches.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Keep only the code that these targets or products would run; all if empty. `gfx90a` keeps
    /// `gfx90a:xnack+` too, and `sm_89` keeps the `sm_86` code of kernels that have none better.
    pub targets: Vec<String>,
    /// Keep only kernels whose name or symbol holds one of these, in any letter case; all if empty.
    pub kernels: Vec<String>,
    /// The workgroup size to assume, as far as each kernel allows. Without it, that is the
    /// kernel's launch bound, or else 256.
    pub workgroup: Option<u32>,
    /// The dynamic shared memory or LDS to assume, which no binary states. If it is 0, a Triton
    /// kernel has its own.
    pub dynamic_shared_bytes: u32,
    /// NVIDIA's carve-out to assume, in percent.
    pub carveout: Option<u32>,
}

impl Options {
    /// Whether `targets` names this target.
    #[doc(hidden)]
    pub fn keeps_target(&self, arch: &str) -> bool {
        self.targets.is_empty() || self.wanted().any(|wanted| wanted.names(arch))
    }

    fn may_run(&self, arch: &str) -> bool {
        self.targets.is_empty() || self.wanted().any(|wanted| wanted.suitability(arch).is_some())
    }

    fn wanted(&self) -> impl Iterator<Item = Wanted<'_>> {
        self.targets.iter().map(|name| Wanted::new(name))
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
    /// Those of the options' `targets` that would run some of the file's machine code.
    pub served: Vec<String>,
    /// What the file holds that has no rows or no answer, and why.
    pub notes: Vec<String>,
}

impl Listing {
    /// Adds the listing of the file with this name. The rows are then out of order.
    #[doc(hidden)]
    pub fn add(&mut self, name: &str, other: Self) {
        let file = Some(name.into());
        let named = |row: Row| Row { file: row.file.clone().or_else(|| file.clone()), ..row };
        self.rows.extend(other.rows.into_iter().map(named));
        self.notes.extend(other.notes.iter().map(|note| format!("{name}: {note}")));
        for (all, more) in [(&mut self.targets, other.targets), (&mut self.served, other.served)] {
            for target in more {
                all.extend((!all.contains(&target)).then_some(target));
            }
        }
    }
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
    /// The fault lies with another file: one in the folder or archive, or one beside the binary.
    #[error("{name}: {cause}")]
    #[non_exhaustive]
    Within {
        /// That file's path.
        name: String,
        /// What is wrong with it.
        cause: Box<Error>,
    },
}

impl Error {
    fn corrupt(what: impl ToString) -> Self {
        Self::Corrupt(what.to_string())
    }

    fn within(self, name: impl ToString) -> Self {
        Self::Within { name: name.to_string(), cause: Box::new(self) }
    }
}

/// Lists the kernels of a file, or of all files under a folder. Each is mapped, so it must not
/// change meanwhile. A binary from Triton's cache gets its launch from the JSON file beside it.
pub fn read(path: &Path, options: &Options) -> Result<Listing, Error> {
    files::read(path, options)
}

/// Lists the kernels of a binary in memory.
pub fn parse(bytes: &[u8], options: &Options) -> Result<Listing, Error> {
    list(bytes, None, options)
}

fn list(bytes: &[u8], launch: Option<&TritonLaunch>, options: &Options) -> Result<Listing, Error> {
    if bytes.starts_with(files::ZIP_MAGIC) {
        return files::parse_zip(bytes, options);
    }
    let Contents { compilations, embedded } = Contents::of(bytes)?;
    let numbered = compilations.iter().chain(&embedded).enumerate();
    let parts: Vec<_> =
        numbered.flat_map(|(index, parts)| parts.iter().map(move |part| (index, part))).collect();
    let read = parallel::try_map(&parts, |&(index, part)| match part.images(options) {
        Err(error) if index >= compilations.len() => Ok(vec![Image::Unreadable(format!(
            "what looks like GPU code in its data is left out: {error}"
        ))]),
        images => images,
    })?;

    let mut images: Vec<Vec<Image>> = Vec::new();
    images.resize_with(compilations.len() + embedded.len(), Vec::new);
    for ((index, _), read) in parts.iter().zip(read) {
        images[*index].extend(read);
    }
    if let Some(launch) = launch {
        images.iter_mut().flatten().for_each(|image| launch.apply_to(image));
    }
    listing::build(&images, options)
}
