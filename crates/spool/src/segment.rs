//! The files that hold a writer's bytes, each named after where it starts among them.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use memmap2::MmapMut;

use crate::{mapping, platform};

const EXTENSION: &str = "segment";

/// A job may have thousands of processes that do little.
pub(crate) const SMALLEST_BYTES: usize = 32 << 10;
pub(crate) const LARGEST_BYTES: usize = 4 << 20;
/// Where files may not be even this long, there is no room.
const USEFUL_BYTES: usize = 512;

pub(crate) fn path_of(head: &Path, start: u64) -> PathBuf {
    head.with_extension(format!("{start}.{EXTENSION}"))
}

/// The segments of the writer that has this head, in order.
pub fn segments(head: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(starts(head)?.into_iter().map(|start| path_of(head, start)).collect())
}

/// Where each segment that is still there starts, in order.
pub(crate) fn starts(head: &Path) -> io::Result<Vec<u64>> {
    let start_of = |path: PathBuf| {
        let start = Path::new(path.file_stem()?).extension()?.to_str()?.parse().ok()?;
        (path.file_name() == path_of(head, start).file_name()).then_some(start)
    };
    let entries = fs::read_dir(head.with_file_name("."))?;
    let mut starts: Vec<_> = entries.filter_map(|entry| start_of(entry.ok()?.path())).collect();
    starts.sort_unstable();
    Ok(starts)
}

/// Makes and maps a segment of up to so many bytes.
pub(crate) fn create(path: &Path, bytes: usize) -> io::Result<MmapMut> {
    let file = File::options().read(true).write(true).create(true).truncate(true).open(path)?;
    let bytes = bytes.min(platform::file_size_limit()).max(USEFUL_BYTES);
    let mapping = mapping::allocate(&file, bytes).inspect_err(|_| drop(fs::remove_file(path)))?;
    platform::keep_from_children(&mapping);
    Ok(mapping)
}
