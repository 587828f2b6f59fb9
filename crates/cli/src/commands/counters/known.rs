//! Whether any device could know a counter, for when it is not yet known which one a program uses.

use std::iter::once_with;

use anyhow::bail;
use gputally_core::{Catalog, CatalogFile, CounterRequest, Error, NameKind, SampleType};

use super::Target;
use crate::commands::devices::Api;
use crate::vendors::Vendors;

/// A name that is so few edits from a known one is a slip, and no name of its own.
const SLIP_EDITS: usize = 2;
const MAX_NEAR_NAMES: usize = 4;

/// Says what each of a run's names stands for. It fails on a name that no catalog has, and on a
/// user's catalog that fits no device.
pub fn check_names(request: &mut CounterRequest, vendors: &Vendors) -> anyhow::Result<()> {
    let CounterRequest { names, catalogs: files } = request;
    let mut files: Vec<_> = files.iter().map(FileTrial::new).collect();
    let mut searched = Vec::new();
    let mut catalogs = every_catalog(vendors);
    while names.iter().any(|asked| asked.kind == NameKind::Unchecked)
        || files.iter().any(|file| !file.fits)
    {
        let Some(mut catalog) = catalogs.next() else { break };
        files.iter_mut().for_each(|file| file.try_on(&mut catalog));
        for asked in names.iter_mut().filter(|asked| asked.kind == NameKind::Unchecked) {
            asked.kind = catalog.kind_of(&asked.name).unwrap_or(NameKind::Unchecked);
        }
        searched.push(catalog);
    }

    let may_be_unlisted = || vendors.iter().any(|vendor| vendor.has_unlisted_counters());
    if let Some(fault) =
        files.iter().filter(|file| !file.fits).find_map(|file| file.fault(&searched))
    {
        bail!("{fault}");
    }
    for name in names.iter().filter(|it| it.kind == NameKind::Unchecked).map(|it| &it.name) {
        let is_it = |own: &str| own.eq_ignore_ascii_case(name);
        let home = files.iter().find(|trial| trial.file.counter_names().any(is_it));
        let near = near_names(name, &searched);
        let is_slip = near.first().is_some_and(|near| edits(name, near) <= SLIP_EDITS);
        match home {
            _ if (home.is_some() || !is_slip) && may_be_unlisted() => {}
            Some(home) => match home.fault(&searched) {
                Some(fault) => bail!("{fault}"),
                None => {
                    bail!("{} defines {name} only for devices that are not here", home.file.name)
                }
            },
            None if near.is_empty() => {
                bail!("there is no counter named {name}; `gputally counters PATTERN` searches them")
            }
            None => bail!("there is no counter named {name}; did you mean {}?", near.join(", ")),
        }
    }
    Ok(())
}

/// Each is made when it is reached, the cheapest first. Present devices come last: their drivers
/// list counters that no built-in catalog has.
fn every_catalog(vendors: &Vendors) -> impl Iterator<Item = Catalog> {
    let of_arch = |arch| Some(Target::of_arch(arch, SampleType::Discrete).ok()?.catalog);
    let devices = Api::ALL.into_iter().flat_map(Api::devices).flatten();
    let of_device = |opened| Some(Target::of_device(opened, SampleType::Discrete).ok()?.catalog);
    (once_with(move || of_arch("queries")).flatten())
        .chain(vendors.iter().flat_map(|vendor| vendor.catalogs()))
        .chain(devices.filter_map(of_device))
}

/// How a user's file has fared on the catalogs so far.
struct FileTrial<'r> {
    file: &'r CatalogFile,
    fits: bool,
    /// The fault that each catalog found, in their order, with how many of the file's words it knew.
    faults: Vec<Option<(usize, Error)>>,
}

impl<'r> FileTrial<'r> {
    fn new(file: &'r CatalogFile) -> Self {
        Self { file, fits: false, faults: Vec::new() }
    }

    fn try_on(&mut self, catalog: &mut Catalog) {
        let fault = catalog.define(&self.file.name, &self.file.text).err();
        self.fits |= fault.is_none();
        self.faults.push(fault.map(|fault| (catalog.words_known(&self.file.text), fault)));
    }

    /// The fault of the catalog that knows most of the file, and then comes nearest to the rest.
    fn fault(&self, tried: &[Catalog]) -> Option<&Error> {
        let faults =
            || self.faults.iter().zip(tried).filter_map(|(it, on)| Some((it.as_ref()?, on)));
        let most = faults().map(|((known, _), _)| *known).max()?;
        let likely = faults().filter(|((known, _), _)| *known == most);
        let nearest = likely.min_by_key(|((_, fault), catalog)| self.edits_to_mend(fault, catalog));
        nearest.map(|((_, fault), _)| fault)
    }

    /// How far the names on a fault's line are from a catalog's.
    fn edits_to_mend(&self, fault: &Error, catalog: &Catalog) -> usize {
        const MOST_NAMES: usize = 8;
        let Error::BadCatalog { line, .. } = fault else { return 0 };
        let text = self.file.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let words = text.split(|it: char| !it.is_alphanumeric() && !"._".contains(it));
        let names = words.filter(|word| word.contains(['.', '_'])).take(MOST_NAMES);
        let distance = |name: &str| match catalog.find(name) {
            Err(Error::UnknownCounter { near, .. }) => {
                near.iter().map(|near| edits(name, near)).min().unwrap_or(name.len())
            }
            _ => 0,
        };
        names.map(distance).sum()
    }
}

fn near_names(name: &str, catalogs: &[Catalog]) -> Vec<String> {
    let near_in = |catalog: &Catalog| match catalog.find(name) {
        Err(Error::UnknownCounter { near, .. }) => near,
        _ => Vec::new(),
    };
    let mut near: Vec<_> = catalogs.iter().flat_map(near_in).collect();
    near.sort_by_cached_key(|near| (edits(name, near), near.clone()));
    near.dedup();
    if near.first().is_some_and(|best| edits(name, best) <= SLIP_EDITS) {
        near.retain(|near| edits(name, near) <= SLIP_EDITS);
    }
    near.truncate(MAX_NEAR_NAMES);
    near
}

fn edits(a: &str, b: &str) -> usize {
    strsim::damerau_levenshtein(&a.to_lowercase(), &b.to_lowercase())
}
