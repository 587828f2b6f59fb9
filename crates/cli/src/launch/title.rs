//! Shows in the terminal's title that a long run is alive, which leaves the program's output alone.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use gputally_capture::Remote;
use gputally_report::text::counted;

use crate::platform;

const FIRST_AFTER: Duration = Duration::from_secs(5);
const EVERY: Duration = Duration::from_secs(2);
/// xterm's controls, which other terminals follow or pass over.
const SAVE: &str = "\x1b[22;2t";
const RESTORE: &str = "\x1b]2;\x07\x1b[23;2t";

/// Gives the terminal its title back when it is dropped.
pub struct Title(Option<(Sender<()>, JoinHandle<()>)>);

impl Title {
    /// `None` unless stderr is a terminal that has a title.
    pub fn start(remote: &Remote) -> Option<Self> {
        let has_title =
            std::env::var("TERM").is_ok_and(|it| !matches!(&*it, "" | "dumb" | "linux"));
        if !has_title || !io::stderr().is_terminal() {
            return None;
        }
        let ((stop, stopped), remote, began) = (mpsc::channel(), remote.clone(), Instant::now());
        let thread = thread::spawn(move || {
            let (mut pause, mut save) = (FIRST_AFTER, SAVE);
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                pause = EVERY;
                let Some(launches) = remote.ask(|follower| follower.launches()) else { break };
                let seconds = began.elapsed().as_secs();
                let time =
                    format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
                let launches = counted(launches, "launch", "launches");
                if write(&format!("{save}\x1b]2;gputally: {launches} in {time}\x07")) {
                    save = "";
                }
            }
            if save.is_empty() {
                write(RESTORE);
            }
        });
        Some(Self(Some((stop, thread))))
    }
}

impl Drop for Title {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// A job in the background leaves the title to the one in front.
fn write(text: &str) -> bool {
    platform::is_in_foreground() && io::stderr().write_all(text.as_bytes()).is_ok()
}
