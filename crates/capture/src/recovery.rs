//! Makes a profile of a spool that no one follows any more, or that someone else does.

use std::path::Path;

use gputally_profile::{Error, Fault, Profile};
use gputally_spool::{self as spool, Reader, now_ns};
use tempfile::TempDir;

use crate::checkpoint;

/// Makes the profile `destination` from a spool folder, and opens it. The spool is not changed.
pub fn build(spool: &Path, destination: &Path) -> Result<Profile, Error> {
    let _readers_lock = checkpoint::hold(spool);
    if let Some(mut engine) = checkpoint::resume(spool, destination)? {
        engine.flow.windows[0].draft.hurry();
        engine.open_new_files()?;
        // A run that goes on may write faster than this reads.
        let until_ns = if is_live(spool) { now_ns() } else { u64::MAX };
        engine.read(now_ns(), until_ns, |_| {});
        engine.drain();
        engine.check_has_records()?;
        let (lacks, window) = (engine.further_lacks(), engine.flow.windows.remove(0));
        let registry = engine.into_registry();
        window.close(&registry, &lacks).map_err(|fault| fault.at(destination))?;
    }
    Profile::open(destination)
}

/// Opens a profile, or a spool folder by way of a temporary profile.
pub fn open(path: &Path) -> Result<Profile, Error> {
    if !path.is_dir() {
        return Profile::open(path);
    }
    let scratch = TempDir::new().map_err(|it| Fault::unwritable(it).at(&std::env::temp_dir()))?;
    Ok(build(path, &scratch.path().join("profile"))?.standing_for(path, scratch))
}

/// Whether any process may still write to this spool.
pub fn is_live(spool: &Path) -> bool {
    let is_written = |path: &std::path::PathBuf| Reader::open(path).is_ok_and(|it| it.has_writer());
    spool::files(spool).unwrap_or_default().iter().any(is_written)
}
