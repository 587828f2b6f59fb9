//! Watches the program's processes from outside, to follow those that it leaves in the background,
//! and to say why a profile lacks work that the probe never got to see.

mod causes;
mod evidence;
mod family;
mod procfs;

use std::io::{self, IsTerminal};
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use gputally_spool::Record;

use crate::messages::say;
use evidence::RunVariables;
use family::Family;

const SHORTEST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// The process that started this one, or has taken it over.
#[cfg(unix)]
pub fn parent_of(pid: u32) -> Option<u32> {
    procfs::stat(pid).map(|stat| stat.parent)
}

/// The watch over one run of the program.
pub struct Watch {
    unstarted: Option<Family>,
    running: Option<(Sender<()>, JoinHandle<Family>)>,
}

impl Watch {
    /// Called just before `program` starts.
    pub fn new(program: &Command) -> Self {
        let variables = program.get_envs().filter_map(|(name, value)| {
            Some((name.to_string_lossy().into_owned(), value?.to_string_lossy().into_owned()))
        });
        Self { unstarted: Some(Family::new(RunVariables::new(variables.collect()))), running: None }
    }

    /// Starts to watch the program.
    pub fn follow(&mut self, pid: u32) {
        let Some(mut family) = self.unstarted.take_if(|family| family.found(pid)) else { return };
        let (stop, stopped) = mpsc::channel();
        let began = Instant::now();
        let pause = move || (began.elapsed() / 16).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let thread = thread::Builder::new().spawn(move || {
            family.look();
            while stopped.recv_timeout(pause()) == Err(RecvTimeoutError::Timeout) {
                family.look();
            }
            family
        });
        self.running = thread.ok().map(|thread| (stop, thread));
    }

    /// Called when the program has ended. Waits for work that it has left in the background, unless
    /// `is_cancelled`, and returns the notices for the profile.
    pub fn finish(self, is_cancelled: impl Fn() -> bool) -> Vec<Record> {
        let Some((stop, thread)) = self.running else { return Vec::new() };
        drop(stop);
        let Ok(mut family) = thread.join() else { return Vec::new() };
        family.forget_pauses();
        wait_for_background(&mut family, is_cancelled);
        family.into_records()
    }
}

/// A server must not hold the run up for ever, so the wait ends when those left are idle. It has a
/// limit too, unless they are being recorded and someone is there to press Ctrl-C.
fn wait_for_background(family: &mut Family, is_cancelled: impl Fn() -> bool) {
    const IDLE_LIMIT: Duration = Duration::from_secs(2);
    const UNATTENDED_LIMIT: Duration = Duration::from_secs(10);
    const SILENCE_LIMIT: Duration = Duration::from_millis(500);
    const BUSY_CPU_TIME: u64 = 5;

    let began = Instant::now();
    let (mut last_busy, mut cpu_time, mut has_told) = (began, 0, false);
    loop {
        look_until_complete(family);
        // Until one has been seen to record, any of them may be about to use the GPU.
        let awaited =
            family.members().filter(|it| it.evidence.is_recorded || !family.has_recorded());
        let awaited: Vec<_> = awaited.collect();
        let Some(first) = awaited.first().filter(|_| !is_cancelled()) else { return };

        cpu_time += awaited.iter().map(|it| it.recent_cpu_time).sum::<u64>();
        if cpu_time >= BUSY_CPU_TIME || awaited.iter().any(|it| it.stat.is_working) {
            (last_busy, cpu_time) = (Instant::now(), 0);
        }
        let is_attended = family.has_recorded() && io::stderr().is_terminal();
        if last_busy.elapsed() > IDLE_LIMIT || (!is_attended && began.elapsed() > UNATTENDED_LIMIT)
        {
            return;
        }
        if !has_told && began.elapsed() > SILENCE_LIMIT {
            let (pid, name) = (first.evidence.pid, &first.evidence.name);
            say(format_args!(
                "the program has ended; waiting for process {pid} ({name}), until Ctrl-C"
            ));
            has_told = true;
        }
        thread::sleep((began.elapsed() / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}

/// A daemon is born by forks and exits in quick succession, which one look may fall between.
fn look_until_complete(family: &mut Family) {
    const MOST_LOOKS: usize = 50;
    for earlier_looks in 0..MOST_LOOKS {
        if family.look() {
            return;
        }
        if earlier_looks > 0 {
            thread::sleep(SHORTEST_PAUSE);
        }
    }
}
