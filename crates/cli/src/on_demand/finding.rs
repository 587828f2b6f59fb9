//! Finds a run's spool from any of its processes, through `/proc`.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use gputally_spool::FOLDER_VARIABLE;

use crate::launch::parent_of;

/// A spool by the name that its run knows, and by one that holds outside the run's container too.
pub(super) struct FoundSpool {
    pub named: PathBuf,
    pub reachable: PathBuf,
}

pub(super) fn spool_of(pid: u32) -> anyhow::Result<FoundSpool> {
    match fs::read_dir(format!("/proc/{pid}/fd")).map_err(|error| error.kind()) {
        Err(ErrorKind::PermissionDenied) => return Err(not_ours(pid)),
        Err(_) => bail!("there is no process {pid}"),
        Ok(_) => {}
    }
    let ancestors = std::iter::successors(Some(pid), |&pid| parent_of(pid).filter(|&it| it > 0));
    for process in ancestors.map(|pid| PathBuf::from(format!("/proc/{pid}"))) {
        // A program may write over its variables to change its title.
        let named = [held_by, mapped_by, named_to].iter().find_map(|find| find(&process).ok()?);
        if let Some(named) = named {
            let reachable = process.join("root").join(named.strip_prefix("/").unwrap_or(&named));
            return Ok(FoundSpool { named, reachable });
        }
    }
    bail!("process {pid} is no part of a run; start the program with `gputally run --armed`")
}

pub(super) fn not_ours(pid: u32) -> anyhow::Error {
    anyhow!("process {pid} is another user's; only that user, or root, can ask for a capture")
}

/// gputally itself keeps its spool's lock open.
fn held_by(process: &Path) -> io::Result<Option<PathBuf>> {
    let mut files =
        fs::read_dir(process.join("fd"))?.flatten().flat_map(|it| fs::read_link(it.path()));
    Ok(files.find_map(|file| spool_around(&file, "lock")))
}

fn named_to(process: &Path) -> io::Result<Option<PathBuf>> {
    let (variables, prefix) = (fs::read(process.join("environ"))?, format!("{FOLDER_VARIABLE}="));
    let value =
        variables.split(|&byte| byte == 0).find_map(|it| it.strip_prefix(prefix.as_bytes()));
    Ok(value.map(|value| OsStr::from_bytes(value).into()))
}

fn mapped_by(process: &Path) -> io::Result<Option<PathBuf>> {
    let maps = fs::read(process.join("maps"))?;
    let mut paths = maps.split(|&byte| byte == b'\n').filter_map(|line| {
        Some(Path::new(OsStr::from_bytes(&line[line.iter().position(|&byte| byte == b'/')?..])))
    });
    Ok(paths.find_map(|path| spool_around(path, "control")))
}

fn spool_around(file: &Path, name: &str) -> Option<PathBuf> {
    let folder = file.parent().filter(|it| it.extension().is_some_and(|it| it == "spool"));
    folder.filter(|_| file.ends_with(name)).map(Path::to_owned)
}
