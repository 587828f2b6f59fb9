//! When a run records, and what goes on beside the program for that: a timed window, captures on
//! demand, metrics, and a sign of life.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use gputally_capture::prometheus::{Board, RunMetrics};
use gputally_capture::{Follower, Remote, WindowEnd};
use gputally_report::names::LiveNames;
use gputally_report::text::shell_words;
use gputally_spool::{Notice, Record, Settings};

use super::output::{self, Output};
use super::title::Title;
use crate::messages::say;
use crate::on_demand::Desk;

/// The choices of a run that only gputally itself needs.
#[derive(Default)]
pub struct Plan {
    pub delay_ns: Option<u64>,
    pub duration_ns: Option<u64>,
    pub is_armed: bool,
    pub listen: Option<String>,
}

/// What became of the time that `--delay` and `--duration` gave.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    NeverBegan,
    /// The run's own profile is the one to keep.
    LastedToTheEnd,
    /// Its profile has been written.
    Written,
}

/// A plan being carried out.
pub struct Underway {
    timer: Option<(Sender<()>, JoinHandle<Outcome>)>,
    desk: Option<Desk>,
    title: Option<Title>,
    is_light: bool,
}

impl Plan {
    /// Whether the probes record from the start.
    pub fn begins_open(&self, settings: &Settings) -> bool {
        self.delay_ns.is_none() && (!self.is_armed || settings.light_between_captures)
    }

    /// Whether it must be able to close the gate.
    pub fn needs_control(&self) -> bool {
        self.is_armed || self.delay_ns.or(self.duration_ns).is_some()
    }

    /// Called just before the program starts.
    pub fn begin(
        &self,
        settings: &Settings,
        output: &Output,
        board: Option<Board>,
        remote: &Remote,
    ) -> anyhow::Result<Underway> {
        let desk = self.is_armed.then(|| Desk::open(output.spool(), remote)).transpose()?;
        if let Some(board) = board {
            let mut names = LiveNames::default();
            let metrics =
                RunMetrics::new(board, move |name, symbol, build| names.of(name, symbol, build));
            remote.ask(|follower| follower.count_for(metrics));
        }
        let timer = self.delay_ns.or(self.duration_ns).map(|_| {
            let timer = Timer {
                delay_ns: self.delay_ns,
                duration_ns: self.duration_ns,
                draft: output.spool().join("window"),
                profile: output.profile().to_owned(),
                remote: remote.clone(),
            };
            timer.start()
        });
        let (title, is_light) = (Title::start(remote), settings.light_between_captures);
        Ok(Underway { timer, desk, title, is_light })
    }
}

impl Underway {
    /// Called when the program has ended and the follower knows. Returns what the profile
    /// should say, and whether the profile is written already.
    pub fn end(self) -> (Option<Record>, bool) {
        drop(self.title);
        let was_asked = self.desk.map(Desk::close);
        let outcome = self.timer.and_then(|(stop, thread)| {
            drop(stop);
            thread.join().ok()
        });
        let notice = match (outcome, was_asked) {
            (Some(Outcome::NeverBegan), _) => Some(Notice::new(
                "the program ended before --delay had passed",
                "give a shorter delay",
            )),
            (Some(_), _) => Some(Notice::without_fix(
                "only the time that --delay and --duration give was recorded",
            )),
            (_, Some(false)) if !self.is_light => Some(Notice::new(
                "the run was armed, and no capture was asked for",
                "while it runs, use `gputally capture --pid PID --duration 3`",
            )),
            _ => None,
        };
        let of_captures = (was_asked == Some(true) && !self.is_light)
            .then(|| Notice::without_fix("the run was armed, so this holds only its captures"));
        let record = notice.map(Record::IfEmpty).or(of_captures.map(Record::Notice));
        (record, outcome == Some(Outcome::Written))
    }
}

struct Timer {
    delay_ns: Option<u64>,
    duration_ns: Option<u64>,
    draft: PathBuf,
    profile: PathBuf,
    remote: Remote,
}

type Answer = Receiver<Result<WindowEnd, gputally_profile::Error>>;

impl Timer {
    fn start(self) -> (Sender<()>, JoinHandle<Outcome>) {
        let (stop, stopped) = mpsc::channel();
        // Without a delay, the window must be open before the program's first call.
        let opened = self.delay_ns.is_none().then(|| self.open());
        let thread = thread::spawn(move || {
            let delay = Duration::from_nanos(self.delay_ns.unwrap_or(0));
            let is_due = || stopped.recv_timeout(delay) == Err(RecvTimeoutError::Timeout);
            match opened.or_else(|| is_due().then(|| self.open())) {
                None => Outcome::NeverBegan,
                Some(answer) => answer.map_or(Outcome::LastedToTheEnd, |it| self.keep(&it)),
            }
        });
        (stop, thread)
    }

    /// Opens the gate, and if it is to close again a window.
    fn open(&self) -> Option<Answer> {
        let (draft, duration_ns) = (self.draft.clone(), self.duration_ns);
        let open = move |follower: &mut Follower| {
            let opened = duration_ns.map(|ns| follower.open_window(&draft, Some(ns)));
            follower.begin_late();
            opened
        };
        self.remote
            .ask(open)??
            .inspect_err(|error| say(format_args!("--duration is ignored: {error}")))
            .ok()
    }

    /// After a fault the run's own profile still holds the window, and is written at the end.
    fn keep(&self, answer: &Answer) -> Outcome {
        let written = match answer.recv() {
            Ok(Ok(WindowEnd::AsAsked)) => output::install(&self.draft, &self.profile),
            Ok(Err(error)) => Err(error.into()),
            Ok(Ok(WindowEnd::ProgramEnded)) | Err(_) => return Outcome::LastedToTheEnd,
        };
        let name = name_of(&self.profile);
        match written {
            Ok(()) => {
                say(format_args!("wrote {name}; the program runs on, and is no longer recorded"))
            }
            Err(ref error) => {
                say(format_args!("{name} will be written when the program ends: {error:#}"))
            }
        }
        if written.is_ok() { Outcome::Written } else { Outcome::LastedToTheEnd }
    }
}

fn name_of(path: &Path) -> String {
    shell_words(&[path.display().to_string()])
}
