//! The state that gputally was started in, which the program must start in too.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;
use std::{mem, ptr};

static AT_START: OnceLock<Inherited> = OnceLock::new();

/// Runs before Rust's runtime, which ignores SIGPIPE and reopens closed standard streams.
#[used]
#[unsafe(link_section = ".init_array")]
static CAPTURE: extern "C" fn() = {
    extern "C" fn capture() {
        Inherited::get();
    }
    capture
};

/// What `exec` hands on, and gputally or a driver that it loads may change.
pub struct Inherited {
    ignored: libc::sigset_t,
    blocked: libc::sigset_t,
    closed_streams: [bool; 3],
    open_files: libc::rlimit,
}

impl Inherited {
    pub fn get() -> &'static Self {
        // SAFETY: all these structures are valid when zeroed, and the calls only read state.
        AT_START.get_or_init(|| unsafe {
            let mut state: Self = mem::zeroed();
            for signal in 1..=libc::SIGRTMAX() {
                let mut action: libc::sigaction = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut action);
                if action.sa_sigaction == libc::SIG_IGN {
                    libc::sigaddset(&mut state.ignored, signal);
                }
            }
            libc::sigprocmask(libc::SIG_BLOCK, ptr::null(), &mut state.blocked);
            state.closed_streams = [0, 1, 2].map(|stream| libc::fcntl(stream, libc::F_GETFD) < 0);
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut state.open_files);
            state
        })
    }

    /// Whether `signal` would have had no effect, being ignored or blocked.
    pub fn is_deaf_to(&self, signal: i32) -> bool {
        contains(&self.ignored, signal) || contains(&self.blocked, signal)
    }

    /// Makes `command` start in this state. With such a step it is started by `execvp`, which runs a
    /// script that has no `#!` line, as shells do.
    pub fn hand_on(&'static self, command: &mut Command) {
        let last_signal = libc::SIGRTMAX();
        // SAFETY: the calls are plain system calls, on the child's own state.
        unsafe {
            command.pre_exec(move || {
                for signal in 1..=last_signal {
                    let is_ignored = contains(&self.ignored, signal);
                    libc::signal(signal, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL });
                }
                libc::sigprocmask(libc::SIG_SETMASK, &self.blocked, ptr::null_mut());
                for stream in (0..3).filter(|&stream| self.closed_streams[stream as usize]) {
                    libc::close(stream);
                }
                libc::setrlimit(libc::RLIMIT_NOFILE, &self.open_files);
                Ok(())
            });
        }
    }
}

fn contains(signals: &libc::sigset_t, signal: i32) -> bool {
    // SAFETY: the set is initialised.
    unsafe { libc::sigismember(signals, signal) == 1 }
}
