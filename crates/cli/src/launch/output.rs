//! The place of a profile and of its spool, checked and claimed before the program starts.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use gputally_profile::Replacement;
use gputally_spool::Notice;

use crate::messages::say;
use crate::platform;

/// Locked while a run uses the spool. It also shows that the folder is one of ours.
const LOCK_FILE: &str = "lock";

/// A disk with less room than this counts as full.
const LEAST_ROOM_BYTES: usize = 256 << 10;

/// A profile's path, and its spool folder, which no other run can take while this lives.
pub struct Output {
    profile: PathBuf,
    spool: PathBuf,
    /// An empty folder in the spool, whose name no other run has.
    entrance: PathBuf,
    _lock: File,
}

impl Output {
    /// Claims the path that the user named.
    pub fn claim(path: &Path) -> anyhow::Result<Self> {
        let profile = &if path.is_symlink() { follow(path)? } else { path.to_owned() };
        check_replaceable(profile)?;
        match Self::try_claim(profile)? {
            Some(output) => Ok(output),
            None => bail!(
                "another gputally is writing {}; give each its own name, as in -o 'run-{{rank}}.gputally'",
                profile.display()
            ),
        }
    }

    /// Claims the first of `STEM.gputally`, `STEM-2.gputally` and so on that is not in use.
    pub fn claim_unused(stem: &str) -> anyhow::Result<Self> {
        let mut profile = PathBuf::from(format!("{stem}.gputally"));
        for serial in 2_u64.. {
            let unused = !exists(&profile) && !exists(&with_suffix(&profile, ".spool"));
            if unused && let Some(output) = Self::try_claim(&profile)? {
                return Ok(output);
            }
            profile = format!("{stem}-{serial}.gputally").into();
        }
        unreachable!("a folder cannot hold every name")
    }

    /// Where the profile goes.
    pub fn profile(&self) -> &Path {
        &self.profile
    }

    /// The spool folder, as an absolute path.
    pub fn spool(&self) -> &Path {
        &self.spool
    }

    /// The spool folder, by a path that leads nowhere once this run is over. A process that outlives
    /// the run thus cannot write into a later run's spool of the same name.
    pub fn spool_for_program(&self) -> PathBuf {
        self.entrance.join("..")
    }

    /// Whether the spool was removed or moved during the run, as by a program that cleans a folder.
    pub fn spool_is_gone(&self) -> bool {
        !self.spool.join(LOCK_FILE).exists()
    }

    /// What to tell the user then.
    pub fn spool_removed_notice(&self) -> Notice {
        let (profile, spool) = (self.profile.display(), self.spool.display());
        Notice::new(
            format!(
                "{profile} was not written: {spool} was removed during the run, so its records are lost"
            ),
            "give -o a place that the program does not clean",
        )
    }

    /// Removes the spool, once the profile is made or the run is refused.
    pub fn remove_spool(self) {
        // NFS cannot remove a folder that holds an open file.
        drop(self._lock);
        if let Err(error) = fs::remove_dir_all(&self.spool) {
            say(format_args!("cannot remove {}: {error}", self.spool.display()));
        }
    }

    /// Returns `None` if another run has the spool.
    fn try_claim(profile: &Path) -> anyhow::Result<Option<Self>> {
        let unwritable = |error: io::Error| {
            let fix = match error.kind() {
                io::ErrorKind::NotFound => "make its folder first",
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some space",
                io::ErrorKind::FileTooLarge => "raise `ulimit -f`",
                _ => "use a folder that you can write to",
            };
            anyhow::anyhow!(
                "cannot write {}: {error}; {fix}, or name another with -o",
                profile.display()
            )
        };
        let spool = std::path::absolute(with_suffix(profile, ".spool")).map_err(unwritable)?;
        check_is_ours(&spool)?;
        let lock = open_lock(&spool).map_err(unwritable)?;
        if platform::is_locked_by_another(&lock) {
            return Ok(None);
        }
        platform::keep_as_private_as(&spool, profile);
        let entrance = spool.join(format!("run-{:x}", gputally_spool::now_ns()));
        let output = Self { profile: profile.to_owned(), spool, entrance, _lock: lock };
        output.set_leftovers_aside().map_err(unwritable)?;
        if let Err(error) =
            check_room(&output.spool).and_then(|()| fs::create_dir(&output.entrance))
        {
            output.remove_spool();
            return Err(unwritable(error));
        }
        Ok(Some(output))
    }

    /// A killed run leaves its spool, which may be the only record of hours of work.
    fn set_leftovers_aside(&self) -> io::Result<()> {
        let mut leftovers = fs::read_dir(&self.spool)?.collect::<io::Result<Vec<_>>>()?;
        leftovers.retain(|entry| entry.file_name() != LOCK_FILE);
        if leftovers.is_empty() {
            return Ok(());
        }
        let mut names =
            (1_u64..).map(|serial| with_suffix(&self.profile, &format!(".{serial}.spool")));
        let aside = names.find(|name| !exists(name)).ok_or(io::ErrorKind::AlreadyExists)?;
        fs::create_dir(&aside)?;
        platform::keep_as_private_as(&aside, &self.spool);
        for entry in leftovers {
            fs::rename(entry.path(), aside.join(entry.file_name()))?;
        }
        let aside = aside.display();
        say(format_args!(
            "moved the spool of an unfinished run; `gputally report {aside}` reads it"
        ));
        Ok(())
    }
}

/// Gives a finished profile its name.
pub fn install(draft: &Path, profile: &Path) -> anyhow::Result<()> {
    // The program may have put something there while it ran.
    gputally_profile::check_destination(profile)?;
    Replacement::move_into_place(draft, profile).context("it cannot take that name")?;
    gputally_profile::remove_stale_logs(profile);
    Ok(())
}

fn follow(link: &Path) -> anyhow::Result<PathBuf> {
    fs::canonicalize(link).with_context(|| format!("the link {} leads nowhere", link.display()))
}

/// Only a profile may be replaced, or an empty file such as `mktemp` makes.
fn check_replaceable(profile: &Path) -> anyhow::Result<()> {
    let name = profile.display();
    let names_folder = profile.to_string_lossy().ends_with(std::path::is_separator);
    ensure!(!names_folder && !profile.is_dir(), "{name} is a folder; give -o the name of a file");
    Ok(gputally_profile::check_destination(profile)?)
}

fn check_is_ours(spool: &Path) -> anyhow::Result<()> {
    let is_empty = || fs::read_dir(spool).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(
        !exists(spool) || is_empty() || spool.join(LOCK_FILE).exists(),
        "{} is in the way of the run's spool; name another file with -o, or remove it",
        spool.display()
    );
    Ok(())
}

fn open_lock(spool: &Path) -> io::Result<File> {
    match fs::create_dir(spool) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    OpenOptions::new().read(true).append(true).create(true).open(spool.join(LOCK_FILE)).inspect_err(
        |_| {
            let _ = fs::remove_dir(spool);
        },
    )
}

/// Only writing shows a quota or a limit, as well as a full disk.
fn check_room(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(&vec![0xff; LEAST_ROOM_BYTES])
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
