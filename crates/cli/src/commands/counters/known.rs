//! Whether any device could know a counter, for when it is not yet known which one a program uses.

use std::path::{Path, PathBuf};

use gputally_amd::Gpu;
use gputally_core::{Catalog, Error, SampleType};

use super::Target;
use super::target::read_catalog;
use crate::commands::devices::Api;

/// The names that no catalog has, each with the names near it. It fails on a user's catalog that
/// fits no device.
pub fn unknown_counters(
    names: &[String],
    user_catalogs: &[PathBuf],
) -> anyhow::Result<Vec<(String, Vec<String>)>> {
    let mut search = Search {
        names: names.iter().map(|name| (name.clone(), Vec::new())).collect(),
        files: user_catalogs.iter().map(|path| UserFile::read(path)).collect::<Result<_, _>>()?,
    };
    let archs = ["queries"].into_iter().chain(Gpu::targets());
    let without_gpu = archs.filter_map(|arch| Target::of_arch(arch, SampleType::Discrete).ok());
    // NVIDIA's names are known by their form and checked elsewhere, and each miss here takes long.
    search.look_in(without_gpu, |name| !name.contains("__") || !user_catalogs.is_empty());
    let is_not_nvidias =
        |name: &str| !name.contains("__") && !gputally_nvidia::is_portable_or_set(name);
    search.look_in(present_devices(), is_not_nvidias);
    match search.files.into_iter().find_map(|file| file.fault.filter(|_| !file.fits)) {
        Some(fault) => Err(fault.into()),
        None => Ok(search.names),
    }
}

/// Their drivers list counters that no built-in catalog has.
fn present_devices() -> impl Iterator<Item = Target> {
    let devices = Api::ALL.into_iter().flat_map(Api::devices).flatten();
    devices.filter_map(|opened| Target::of_device(opened, SampleType::Discrete).ok())
}

struct Search {
    /// Those that are still unknown.
    names: Vec<(String, Vec<String>)>,
    files: Vec<UserFile>,
}

struct UserFile {
    name: String,
    text: String,
    /// Whether any catalog has taken it.
    fits: bool,
    /// The fault that lies furthest in, of those that catalogs have found.
    fault: Option<Error>,
}

impl UserFile {
    fn read(path: &Path) -> anyhow::Result<Self> {
        Ok(Self {
            name: path.display().to_string(),
            text: read_catalog(path)?,
            fits: false,
            fault: None,
        })
    }
}

impl Search {
    /// Takes targets only while a file fits none, or a name that `matters` is unknown.
    fn look_in(
        &mut self,
        mut targets: impl Iterator<Item = Target>,
        matters: impl Fn(&str) -> bool,
    ) {
        while self.names.iter().any(|(name, _)| matters(name))
            || self.files.iter().any(|file| !file.fits)
        {
            let Some(mut target) = targets.next() else { return };
            for file in &mut self.files {
                match target.catalog.define(&file.name, &file.text) {
                    Ok(()) => file.fits = true,
                    Err(fault) => file.fault = Some(furthest(file.fault.take(), fault)),
                }
            }
            self.names.retain_mut(|(name, near)| is_unknown(&target.catalog, name, near));
        }
    }
}

fn furthest(earlier: Option<Error>, later: Error) -> Error {
    let line = |error: &Error| if let Error::BadCatalog { line, .. } = error { *line } else { 0 };
    earlier.filter(|earlier| line(earlier) > line(&later)).unwrap_or(later)
}

fn is_unknown(catalog: &Catalog, name: &str, near: &mut Vec<String>) -> bool {
    match catalog.find(name) {
        Ok(_) => return false,
        Err(Error::UnknownCounter { near: more, .. }) => {
            let new: Vec<_> = more.into_iter().filter(|name| !near.contains(name)).collect();
            near.extend(new);
            near.truncate(6);
        }
        Err(_) => {}
    }
    true
}
