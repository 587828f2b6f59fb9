//! Which library this copy is, and which release of GPUPerfAPI its client was built against.

use crate::stamp::{self, Library, Release, Stamp};

static STAMP: stamp::Bytes = stamp::BLANK;

fn stamp() -> Option<Stamp> {
    // SAFETY: a static is valid to read. The read is volatile because the bytes are changed in
    // the file after compiling.
    Stamp::read(&unsafe { (&raw const STAMP).read_volatile() })
}

/// The library that this copy was written as.
pub fn library() -> Option<Library> {
    stamp().map(|stamp| stamp.library)
}

/// The release that `gputally gpa --release` named.
pub fn named() -> Option<Release> {
    stamp()?.release
}
