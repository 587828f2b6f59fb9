//! What Linux's `/proc` tells of a process. Elsewhere there are no processes to be seen.

use std::collections::{HashMap, HashSet};
use std::fs;

/// The id of every process.
pub fn pids() -> Vec<u32> {
    let entries = cfg!(target_os = "linux").then(|| fs::read_dir("/proc").ok()).flatten();
    entries
        .into_iter()
        .flatten()
        .filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok())
        .collect()
}

/// The facts that anyone may read, and that cost the process nothing.
pub struct Stat {
    pub name: String,
    pub parent: u32,
    pub has_ended: bool,
    /// On a CPU, or waiting for one or for a disk.
    pub is_working: bool,
    /// In hundredths of a second.
    pub cpu_time: u64,
    pub is_kernel_thread: bool,
}

pub fn stat(pid: u32) -> Option<Stat> {
    const KERNEL_THREAD: u64 = 0x20_0000;
    let text = read(pid, "stat")?;
    let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<_> = rest.split(' ').collect();
    // As proc_pid_stat(5) numbers them.
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    Some(Stat {
        name: name.into(),
        parent: field(4)?.try_into().ok()?,
        has_ended: matches!(fields[0], "Z" | "X") && field(20)? <= 1,
        is_working: matches!(fields[0], "R" | "D"),
        cpu_time: field(14)? + field(15)?,
        is_kernel_thread: field(9)? & KERNEL_THREAD != 0,
    })
}

/// Its effective user.
pub fn user(pid: u32) -> Option<u32> {
    let status = read(pid, "status")?;
    status
        .lines()
        .find_map(|line| line.strip_prefix("Uid:"))?
        .split_whitespace()
        .nth(1)?
        .parse()
        .ok()
}

/// The variables that a process was started with.
pub enum Environment {
    Read(HashMap<String, String>),
    /// It is in the middle of `exec` or `exit`, where it seems to have none.
    Changing,
    Forbidden,
}

pub fn environment(pid: u32) -> Environment {
    let command = read(pid, "cmdline").unwrap_or_default();
    let Some(text) = read(pid, "environ") else { return Environment::Forbidden };
    if command.is_empty() || read(pid, "cmdline") != Some(command) {
        return Environment::Changing;
    }
    let variables = text.split('\0').filter_map(|variable| variable.split_once('='));
    Environment::Read(variables.map(|(name, value)| (name.into(), value.into())).collect())
}

/// The libraries, devices and other files that it has mapped.
pub fn mapped_files(pid: u32) -> HashSet<String> {
    let maps = read(pid, "maps").unwrap_or_default();
    maps.lines().filter_map(|line| Some(line[line.find('/')?..].into())).collect()
}

fn read(pid: u32, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).ok()?).into_owned())
}
