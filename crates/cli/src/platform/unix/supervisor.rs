//! Runs the program so that signals and its exit status pass through gputally.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;
use std::{io, mem, ptr, thread};

use libc::{
    SIGABRT, SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGPWR, SIGQUIT, SIGTERM, SIGURG, SIGUSR1, SIGUSR2,
    SIGWINCH, SIGXCPU, SIGXFSZ,
};
use signal_hook::flag;
use signal_hook::iterator::Signals;

use super::inherited::Inherited;
use super::witness::Witness;

const ASKING_TO_STOP: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// The other signals that people and schedulers send, beside the real-time ones.
const OTHERS: [i32; 8] = [SIGUSR1, SIGUSR2, SIGALRM, SIGABRT, SIGXCPU, SIGPWR, SIGURG, SIGWINCH];

/// How long a sender is given to reach the rest of the group, as `timeout` does in a second call.
const SETTLING: Duration = Duration::from_millis(10);

/// Holds back the signals that would end gputally, from its creation on.
pub struct Supervisor {
    signals: Signals,
    interruptible: Arc<AtomicBool>,
    /// The last signal that asked for an end, or 0.
    stop_signal: Arc<AtomicUsize>,
    /// The signal that ended the program's last run.
    fatal_signal: Option<i32>,
}

impl Supervisor {
    /// Starts to catch signals.
    pub fn new() -> io::Result<Self> {
        let interruptible = Arc::new(AtomicBool::new(false));
        let stop_signal = Arc::new(AtomicUsize::new(0));
        // Under `nohup`, say, a signal asks for nothing. It is still passed on, since the program
        // may set a handler of its own.
        for signal in ASKING_TO_STOP.into_iter().filter(|&it| !Inherited::get().is_deaf_to(it)) {
            if matches!(signal, SIGINT | SIGQUIT) {
                flag::register_conditional_default(signal, interruptible.clone())?;
            }
            flag::register_usize(signal, stop_signal.clone(), signal as usize)?;
        }
        // Past `ulimit -f`, a write should fail instead of ending gputally.
        flag::register(SIGXFSZ, Arc::default())?;
        let signals = Signals::new(ASKING_TO_STOP.into_iter().chain(OTHERS).chain([SIGCHLD]))?;
        for signal in libc::SIGRTMIN()..=libc::SIGRTMAX() {
            // Emulators keep some of these for themselves.
            let _ = signals.add_signal(signal);
        }
        unblock_signals();
        Ok(Self { signals, interruptible, stop_signal, fatal_signal: None })
    }

    /// Runs the program to its end, and calls `started` with its id. Returns its exit status, or
    /// 128 + N for signal N.
    pub fn run(&mut self, command: &mut Command, started: impl FnOnce(u32)) -> io::Result<i32> {
        Inherited::get().hand_on(command);
        let mut program = command.spawn()?;
        // It starts second, so that a signal from before the program's start is passed on.
        let mut witness = Witness::start();
        started(program.id());
        loop {
            if let Some(status) = program.try_wait()? {
                self.fatal_signal = status.signal();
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
        self.stop_signal.load(Ordering::SeqCst) != 0
    }

    /// Ends gputally as the program ended. A shell leaves its loop at Ctrl-C only if its child dies
    /// of the signal.
    pub fn end_like_program(self, status: i32) -> ExitCode {
        self.fatal_signal.into_iter().for_each(die_of);
        ExitCode::from(status as u8)
    }

    /// Ends gputally by the signal that asked for an end, if one did.
    pub fn obey_stop(self) {
        if self.asked_to_stop() {
            die_of(self.stop_signal.load(Ordering::SeqCst) as i32);
        }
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

fn unblock_signals() {
    // SAFETY: a zeroed set is an empty one.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut()) };
}

/// Returns only in a container's first process, which its own signals cannot end.
fn die_of(signal: i32) {
    // SAFETY: these calls have no preconditions.
    unsafe {
        // A core dump of ours would replace the program's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0_usize);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
