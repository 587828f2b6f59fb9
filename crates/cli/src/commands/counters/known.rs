//! Whether any device could know a counter, for when it is not yet known which one a program uses.

use std::path::PathBuf;

use gputally_amd::Gpu;
use gputally_core::{Catalog, Error, SampleType};

use super::Target;
use super::target::read_catalog;

/// The names that no catalog has, each with the names near it. It fails on a user's catalog that
/// fits no device.
pub fn unknown_counters(
    names: &[String],
    user_catalogs: &[PathBuf],
) -> anyhow::Result<Vec<(String, Vec<String>)>> {
    let mut files = Vec::new();
    for path in user_catalogs {
        files.push((path.to_string_lossy(), read_catalog(path)?));
    }
    let mut unknown: Vec<_> = names.iter().map(|name| (name.clone(), Vec::new())).collect();
    // For each file, the fault that lies furthest in, until a catalog takes the file.
    let mut faults: Vec<Option<Option<Error>>> = vec![Some(None); files.len()];
    let mut catalogs = every_catalog();
    while !unknown.is_empty() || faults.iter().any(Option::is_some) {
        let Some(mut catalog) = catalogs.next() else { break };
        for ((name, text), fault) in files.iter().zip(&mut faults) {
            *fault = match catalog.define(name, text) {
                Ok(()) => None,
                Err(error) => fault.take().map(|earlier| Some(furthest(earlier, error))),
            };
        }
        unknown.retain_mut(|(name, near)| is_unknown(&catalog, name, near));
    }
    match faults.into_iter().flatten().flatten().next() {
        Some(fault) => Err(fault.into()),
        None => Ok(unknown),
    }
}

/// Made one by one, the cheapest first, since the first nearly always settles it.
fn every_catalog() -> impl Iterator<Item = Catalog> {
    let archs = ["queries"].into_iter().chain(Gpu::targets());
    archs.filter_map(|arch| Some(Target::of_arch(arch, SampleType::Discrete).ok()?.catalog))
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
