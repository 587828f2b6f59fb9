//! Why a profile cannot be read or written, in words that name the fix.

use std::io;
use std::path::{Path, PathBuf};

use crate::SCHEMA_VERSION;

/// A fault, and the file or folder that has it.
#[derive(Debug, thiserror::Error)]
#[error("{} {fault}", path.display())]
#[non_exhaustive]
pub struct Error {
    /// The file or folder.
    pub path: PathBuf,
    /// What is wrong with it.
    pub fault: Fault,
}

/// What is wrong. Each message follows the path.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The system refused to read it.
    #[error("cannot be read: {0}")]
    Unreadable(String),
    /// The system refused to write it.
    #[error("cannot be written: {0}")]
    Unwritable(String),
    /// It has no bytes.
    #[error("is empty, so it is not a gputally profile; `gputally run -o FILE` makes one")]
    Empty,
    /// It is some other file.
    #[error("is not a gputally profile{0}")]
    Foreign(&'static str),
    /// Its end is missing.
    #[error("is a truncated profile: it has {found} of at least {expected} bytes; copy it again")]
    Truncated {
        /// Its length.
        found: u64,
        /// The length that its header gives.
        expected: u64,
    },
    /// A later release wrote it.
    #[error(
        "is a profile from a newer gputally (format {0}; this one reads up to {SCHEMA_VERSION}); \
         upgrade gputally"
    )]
    Newer(u32),
    /// Its contents break the schema.
    #[error("is a damaged profile ({0}); copy it again, or repeat the run")]
    Damaged(String),
    /// A folder holds no spool that can be read.
    #[error("is a folder, but not a spool that can be read: {0}")]
    NoSpool(String),
    /// It lacks the stretch or the step that was asked for.
    #[error("{0}")]
    NoPart(String),
    /// Another file of the merge holds the same run.
    #[error("holds the same run as {}, so its work would count twice; give one of them", .0.display())]
    Repeated(PathBuf),
    /// Another file of the merge holds the same rank, from another run.
    #[error(
        "and {} both hold rank {rank}, from two starts of the job; give the files of one start, \
         or compare the two by `gputally diff`",
        other.display()
    )]
    OtherStart {
        /// The rank.
        rank: u32,
        /// The other file.
        other: PathBuf,
    },
    /// Writing a profile there would destroy some other file.
    #[error("exists and is not a profile, so it is left alone; choose another name or remove it")]
    Occupied,
}

impl Fault {
    /// The fault, with the file or folder that has it.
    pub fn at(self, path: &Path) -> Error {
        Error { path: path.to_owned(), fault: self }
    }

    /// The system refused to read, for this reason.
    pub fn unreadable(error: impl ToString) -> Self {
        Self::Unreadable(error.to_string())
    }

    /// The system refused to write, for this reason.
    pub fn unwritable(error: impl ToString) -> Self {
        Self::Unwritable(error.to_string())
    }

    pub(crate) fn damaged(error: impl ToString) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
