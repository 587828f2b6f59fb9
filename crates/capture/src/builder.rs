//! Turns a spool folder into a profile, in one pass over its records.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::gather::Gathered;
use crate::source::Source;
use gputally_profile::{Draft, Error, Fault, Notice, Profile};

/// Makes the profile `destination` from a spool folder, and opens it.
pub fn build(spool: &Path, destination: &Path) -> Result<Profile, Error> {
    Builder::create(spool, destination)?.finish()
}

/// Opens a profile, or a spool folder by way of a temporary profile.
pub fn open(path: &Path) -> Result<Profile, Error> {
    if !path.is_dir() {
        return Profile::open(path);
    }
    let scratch = TempDir::new().map_err(|it| Fault::unwritable(it).at(&std::env::temp_dir()))?;
    Ok(build(path, &scratch.path().join("profile"))?.standing_for(path, scratch))
}

/// Makes a profile from a spool that may still be growing. Dropped early, it leaves no file.
pub struct Builder {
    spool: PathBuf,
    destination: PathBuf,
    draft: Draft,
    sources: BTreeMap<PathBuf, Source>,
    gathered: Gathered,
}

impl Builder {
    /// Fails if `destination` cannot be written, or is some other kind of file.
    pub fn create(spool: &Path, destination: &Path) -> Result<Self, Error> {
        Ok(Self {
            spool: spool.to_owned(),
            destination: destination.to_owned(),
            draft: Draft::create(destination)?,
            sources: BTreeMap::new(),
            gathered: Gathered::new(),
        })
    }

    /// Takes in what has been written so far. Called now and then while the program runs, it
    /// leaves [`finish`](Self::finish) only the last moments, however long the run. After an error,
    /// drop the builder; the spool is unharmed.
    pub fn catch_up(&mut self) -> Result<(), Error> {
        let paths = gputally_spool::files(&self.spool);
        for path in paths.map_err(|error| Fault::unreadable(error).at(&self.spool))? {
            let number = self.sources.len();
            let source = self.sources.entry(path).or_insert_with_key(|it| Source::new(it, number));
            let read = source.read(&mut self.gathered, &mut self.draft);
            read.map_err(|error| Fault::unwritable(error).at(&self.destination))?;
        }
        Ok(())
    }

    /// Takes in the rest, gives the profile its name, and opens it.
    pub fn finish(mut self) -> Result<Profile, Error> {
        self.catch_up()?;
        if !self.sources.values().any(Source::has_records) {
            let fault = self.sources.values().find_map(Source::fault);
            let why = fault.unwrap_or_else(|| "it holds no records".into());
            return Err(Fault::NoSpool(why).at(&self.spool));
        }
        let stored = self.gathered.last_activity().try_for_each(|it| self.draft.add_activity(&it));
        stored.map_err(|error| Fault::unwritable(error).at(&self.destination))?;
        let losses = self.losses();
        let (frames, sums) =
            (self.gathered.stacks.frames(), std::mem::take(&mut self.gathered.sites));
        let summary = self.gathered.into_summary(losses);
        let stored = self.draft.add_sites(&frames, &sums.sites(&summary));
        stored.map_err(|error| Fault::unwritable(error).at(&self.destination))?;
        self.draft.commit(&summary).map_err(|fault| fault.at(&self.destination))?;
        drop(summary);
        Profile::open(&self.destination)
    }

    /// What the spool lacks.
    fn losses(&self) -> Vec<Notice> {
        let damage = self.sources.values().filter_map(Source::fault).map(|fault| {
            Notice::without_fix(format!("part of the spool is lost, and the rest is kept: {fault}"))
        });
        let cut_off: Vec<_> = self.sources.values().filter_map(Source::cut_off).collect();
        let cut_off = cut_off.first().map(|first| {
            let others = match cut_off.len() - 1 {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            Notice::without_fix(format!(
                "the records of {first}{others} are cut off, as after a kill or a crash, so the \
                 last second may be missing"
            ))
        });
        damage.chain(cut_off).collect()
    }
}
