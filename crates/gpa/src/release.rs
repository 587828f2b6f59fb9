//! Which library this copy is, and which release of GPUPerfAPI its client was built against.

use std::ops::RangeInclusive;

use parking_lot::Mutex;

use crate::stamp::{self, Library, Release, Stamp};

static STAMP: stamp::Bytes = stamp::BLANK;

/// The release that the client's own calls have shown.
static SHOWN: Mutex<Option<Release>> = Mutex::new(None);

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

/// Records that the client's calls fit only these releases. The named one is taken if it is
/// among them, and otherwise the newest.
pub fn narrow_to(candidates: RangeInclusive<Release>) {
    let named = named().filter(|release| candidates.contains(release));
    *SHOWN.lock() = Some(named.unwrap_or(*candidates.end()));
}

/// The client's release, if its function table or the stamp has told it.
pub fn known() -> Option<Release> {
    SHOWN.lock().or_else(named)
}

/// The release to answer as.
pub fn client() -> Release {
    known().unwrap_or(Release::NEWEST)
}
