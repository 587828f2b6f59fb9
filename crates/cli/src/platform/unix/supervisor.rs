//! Runs the program so that signals and its exit status pass through gputally.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, mem, ptr, thread};

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use signal_hook::flag;
use signal_hook::iterator::Signals;

use super::witness::Witness;

/// The signals that people and schedulers send, and that would otherwise end gputally.
const PASSED_ON: [i32; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
const ASKING_TO_STOP: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// How long a sender is given to reach the rest of the group, as `timeout` does in a second call.
const SETTLING: Duration = Duration::from_millis(10);

/// Holds back the signals that would end gputally, from its creation on.
pub struct Supervisor {
    signals: Signals,
    interruptible: Arc<AtomicBool>,
    asked_to_stop: Arc<AtomicBool>,
}

impl Supervisor {
    /// Starts to catch signals.
    pub fn new() -> io::Result<Self> {
        // What is ignored stays so, since the program must inherit that, as under `nohup`.
        let caught: Vec<i32> =
            PASSED_ON.into_iter().filter(|&signal| !is_ignored(signal)).collect();
        let interruptible = Arc::new(AtomicBool::new(false));
        for &signal in caught.iter().filter(|&&signal| matches!(signal, SIGINT | SIGQUIT)) {
            flag::register_conditional_default(signal, interruptible.clone())?;
        }
        let asked_to_stop = Arc::new(AtomicBool::new(false));
        for &signal in caught.iter().filter(|signal| ASKING_TO_STOP.contains(signal)) {
            flag::register(signal, asked_to_stop.clone())?;
        }
        // Past `ulimit -f`, a write should fail instead of ending gputally.
        if !is_ignored(SIGXFSZ) {
            flag::register(SIGXFSZ, Arc::default())?;
        }
        let signals = Signals::new(caught.into_iter().chain([SIGCHLD]))?;
        Ok(Self { signals, interruptible, asked_to_stop })
    }

    /// Runs the program to its end. Returns its exit status, or 128 + N for signal N.
    pub fn run(&mut self, command: &mut Command) -> io::Result<i32> {
        let mut program = command.spawn()?;
        // It starts second, so that a signal from before the program's start is passed on.
        let mut witness = Witness::start();
        loop {
            if let Some(status) = program.try_wait()? {
                return Ok(status.code().unwrap_or(128 + status.signal().unwrap_or(0)));
            }
            let arrived: Vec<i32> =
                self.signals.wait().filter(|&signal| signal != SIGCHLD).collect();
            if !arrived.is_empty() {
                self.pass_on(arrived, &program, &mut witness);
            }
        }
    }

    /// Whether the user has sent a signal that asks for an end.
    pub fn asked_to_stop(&self) -> bool {
        self.asked_to_stop.load(Ordering::SeqCst)
    }

    /// From now on Ctrl-C ends gputally. A launcher's SIGTERM still lets it finish the profile.
    pub fn allow_interrupt(&self) {
        self.interruptible.store(true, Ordering::SeqCst);
    }

    fn pass_on(&mut self, mut arrived: Vec<i32>, program: &Child, witness: &mut Option<Witness>) {
        thread::sleep(SETTLING);
        arrived.extend(self.signals.pending().filter(|&signal| signal != SIGCHLD));
        arrived.sort_unstable();
        arrived.dedup();

        let seen = mem::replace(witness, Witness::start());
        let pid = program.id() as libc::pid_t;
        // SAFETY: these calls have no preconditions.
        let in_our_group = unsafe { libc::getpgid(pid) == libc::getpgrp() };
        for signal in arrived {
            if !(in_our_group && seen.as_ref().is_some_and(|seen| seen.has_seen(signal))) {
                // SAFETY: the program has not been reaped, so the id is still its own.
                unsafe { libc::kill(pid, signal) };
            }
        }
    }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: a zeroed action is valid, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
