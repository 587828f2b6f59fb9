//! The libraries that this binary carries, and the private folder that they are unpacked to.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::bail;

use crate::platform;

/// The library with GPUPerfAPI's C ABI.
pub static GPA: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/gpa"));

static PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe"));

/// Each build has a folder of its own, so that it never replaces a library that is in use.
const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("GPUTALLY_PROBE_HASH"));

/// The probe on disk.
pub struct Probe {
    /// The folder of this build's files.
    pub folder: PathBuf,
    /// The library in it.
    pub library: PathBuf,
}

/// The same in every build.
pub fn probe_file_name() -> String {
    format!("{DLL_PREFIX}gputally_probe{DLL_SUFFIX}")
}

/// Writes the probe into the first cache folder that can hold it.
pub fn unpack_probe() -> anyhow::Result<Probe> {
    let mut faults = Vec::new();
    for cache in cache_folders() {
        match unpack_into(&cache) {
            Ok(probe) => return Ok(probe),
            Err(error) => faults.push(format!("{}: {error}", cache.display())),
        }
    }
    bail!(
        "cannot unpack the probe ({}); set GPUTALLY_CACHE to a folder that only you can write to",
        faults.join("; ")
    )
}

/// Makes `path` hold `bytes`. A concurrent reader sees the whole file or none.
pub fn install(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|present| present == bytes) {
        return Ok(());
    }
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// Containers and compute nodes often have no writable home, so a temporary folder comes last.
fn cache_folders() -> Vec<PathBuf> {
    match env::var_os("GPUTALLY_CACHE").filter(|chosen| !chosen.is_empty()) {
        Some(chosen) => vec![chosen.into()],
        None => platform::cache_folders(),
    }
}

fn unpack_into(cache: &Path) -> io::Result<Probe> {
    let folder = std::path::absolute(cache)?.join(BUILD);
    if env::join_paths([&folder]).is_err() {
        return Err(io::Error::other("its name cannot stand in a list of paths"));
    }
    platform::make_library_folder(&folder)?;
    let library = folder.join(probe_file_name());
    install(&library, PROBE)?;
    Ok(Probe { folder, library })
}
