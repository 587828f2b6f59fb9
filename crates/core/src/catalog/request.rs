//! What `--counters` and `--catalog` ask for. It is parsed once, and means the same on any catalog.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::groups::DEFAULT_GROUP;
use super::{Catalog, notation};
use crate::Error;

/// A user's catalog file. Its text travels with it, so every process reads the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogFile {
    /// What messages call it.
    pub name: String,
    /// Its statements.
    pub text: String,
}

impl CatalogFile {
    /// Reads a file. Of one that is too long, it reads only enough to have it refused.
    pub fn read(path: &Path) -> io::Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)?.take(notation::MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(Self { name: path.display().to_string(), text: String::from_utf8_lossy(&bytes).into() })
    }

    /// The names of its counters, for whichever devices they are.
    pub fn counter_names(&self) -> impl Iterator<Item = &str> {
        notation::counter_names(&self.text)
    }
}

/// What a name in a [`CounterRequest`] stands for, and so who answers for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NameKind {
    /// A count that the API gives for each launch, or a formula over such counts.
    Query,
    /// A counter that needs the hardware's.
    Hardware,
    /// A fact of a launch or a device, which needs no counting.
    Fact,
    /// Several counters: whichever of a group or set the device has.
    Group,
    /// No catalog has been seen to have it. The device that the program uses may.
    Unchecked,
}

/// One name in a [`CounterRequest`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AskedName {
    /// As it was typed.
    pub name: String,
    /// What it stands for.
    pub kind: NameKind,
}

/// The counters to collect. Names replace the defaults, unless `default` is among them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CounterRequest {
    /// Each name once, in the order that was given.
    pub names: Vec<AskedName>,
    /// The user's own counters.
    pub catalogs: Vec<CatalogFile>,
}

/// What a request's files added to one catalog.
#[derive(Debug, Default)]
pub struct UserCounters {
    /// The counters that are for this device. Those of a file with a fault are missing, with that.
    pub names: Vec<String>,
    /// The fault of each file that has one.
    pub faults: Vec<Error>,
}

impl CounterRequest {
    /// Takes names as people type them: with spaces, gaps and repeats, in any letter case.
    pub fn new(
        names: impl IntoIterator<Item = impl AsRef<str>>,
        catalogs: Vec<CatalogFile>,
    ) -> Self {
        let mut request = Self { names: Vec::new(), catalogs };
        let (queries, _) = request.query_catalog();
        let mut seen = FxHashSet::default();
        for name in names {
            let name = name.as_ref().trim();
            if !name.is_empty() && seen.insert(name.to_lowercase()) {
                let kind = queries.kind_of(name).unwrap_or(NameKind::Unchecked);
                request.names.push(AskedName { name: name.into(), kind });
            }
        }
        request
    }

    /// Whether the counters that a run collects unasked are wanted.
    pub fn wants_defaults(&self) -> bool {
        self.names.is_empty() || self.names.iter().any(AskedName::is_default)
    }

    /// Whether any of what is wanted may need the hardware's counters.
    pub fn wants_hardware(&self) -> bool {
        let may_need = |asked: &AskedName| !matches!(asked.kind, NameKind::Query | NameKind::Fact);
        self.names.is_empty() || self.names.iter().any(may_need)
    }

    /// The names of single counters that need the hardware's, or may.
    pub fn hardware_names(&self) -> impl Iterator<Item = &str> {
        let needs =
            |asked: &&AskedName| matches!(asked.kind, NameKind::Hardware | NameKind::Unchecked);
        self.names.iter().filter(needs).map(|asked| asked.name.as_str())
    }

    /// Every query of the APIs, and the user's formulas over them.
    pub fn query_catalog(&self) -> (Catalog, UserCounters) {
        let mut catalog = Catalog::new();
        catalog.add_queries(|_| Ok(()));
        let users = self.define_in(&mut catalog);
        (catalog, users)
    }

    /// Adds the user's counters to a catalog, and notes why it lacks those that it does not take.
    pub fn define_in(&self, catalog: &mut Catalog) -> UserCounters {
        let mut users = UserCounters::default();
        for file in &self.catalogs {
            let fault = catalog.define(&file.name, &file.text).err();
            let reason = fault.as_ref().map(Error::to_string);
            for name in file.counter_names() {
                let is_here = catalog.listed(name).is_some();
                if !is_here {
                    let elsewhere = || format!("{} defines it only for other devices", file.name);
                    catalog.add_missing(name, &reason.clone().unwrap_or_else(elsewhere));
                }
                users.names.extend((is_here != fault.is_some()).then(|| name.to_owned()));
            }
            users.faults.extend(fault);
        }
        users
    }

    /// The single counters that are asked of a catalog, each once: a group gives its members there,
    /// and where the defaults are wanted, so are `defaults`. A name that the catalog lacks stays, to
    /// be explained.
    pub fn spell_out(
        &self,
        catalog: &Catalog,
        defaults: impl IntoIterator<Item = String>,
    ) -> Vec<String> {
        let mut names = Vec::new();
        for AskedName { name, kind } in self.names.iter().filter(|asked| !asked.is_default()) {
            let may_be_group = matches!(kind, NameKind::Group | NameKind::Unchecked);
            match may_be_group.then(|| catalog.group(name)).flatten() {
                Some(members) => names.extend(members.iter().map(|it| it.name().to_owned())),
                None => names.push(name.clone()),
            }
        }
        names.extend(self.wants_defaults().then_some(defaults).into_iter().flatten());
        let mut seen = FxHashSet::default();
        names.retain(|name| seen.insert(name.to_lowercase()));
        names
    }
}

impl AskedName {
    fn is_default(&self) -> bool {
        self.kind == NameKind::Group && self.name.eq_ignore_ascii_case(DEFAULT_GROUP)
    }
}
