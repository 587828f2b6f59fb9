//! Tells a signal sent to gputally alone from one sent to its whole process group.
//!
//! The program stays in gputally's group, so that the terminal and job schedulers treat it as they
//! would without gputally. It then gets Ctrl-C or `killpg` by itself, and a second copy would tell
//! many programs to quit without cleaning up. A signal does not say whom else it was sent to, so an
//! idle process in the group blocks all signals, and shows those that it was sent.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::{fs, mem, ptr};

/// An idle member of this process group. It ends with gputally, when its input closes.
pub struct Witness(Child);

impl Witness {
    /// Starts one, if the system has `cat`.
    pub fn start() -> Option<Self> {
        let mut idle = Command::new("cat");
        idle.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // SAFETY: both calls are async-signal-safe, and a zeroed set is valid.
        unsafe {
            idle.pre_exec(|| {
                let mut all = mem::zeroed();
                libc::sigfillset(&mut all);
                libc::sigprocmask(libc::SIG_BLOCK, &all, ptr::null_mut());
                Ok(())
            });
        }
        idle.spawn().ok().map(Self)
    }

    /// Whether it has been sent `signal` since it started.
    pub fn has_seen(&self, signal: i32) -> bool {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()));
        let pending = status.ok().and_then(|status| {
            let mask = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?;
            u64::from_str_radix(mask.trim(), 16).ok()
        });
        pending.is_some_and(|mask| (mask >> (signal - 1)) & 1 == 1)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
