//! Follows a spool as it grows, so that however long the run, little is left for its end.

mod windows;

use std::path::{Path, PathBuf};

use gputally_profile::Error;
use gputally_spool::{Control, Settings, now_ns};

use self::windows::SideWindow;
pub use self::windows::{WindowEnd, WindowRefusal};

use crate::checkpoint::{self, Checkpoints};
use crate::engine::Engine;
use crate::observers::Observers;
use crate::prometheus::RunMetrics;
use crate::sampling::Observer;

/// How often the folder is listed, and the writers are looked for, without a sign of change.
const ROUNDS_NS: u64 = 100_000_000;

/// Makes a run's profile inside its spool, and deletes the segments that it no longer needs. If it
/// is dropped or killed, [`build`](crate::build) goes on where it stopped.
pub struct Follower {
    engine: Engine,
    observers: Observers,
    checkpoints: Checkpoints,
    control: Option<Control>,
    settings: Settings,
    /// Whether the observers have a window open.
    is_observing: bool,
    has_ended: bool,
    side_window: Option<SideWindow>,
    writers: u64,
    next_rounds_ns: u64,
}

impl Follower {
    /// Starts to follow a spool folder.
    pub fn new(
        spool: &Path,
        settings: &Settings,
        observers: Vec<Box<dyn Observer>>,
    ) -> Result<Self, Error> {
        let (checkpoints, mut engine) = Checkpoints::begin(spool, settings.max_bytes)?;
        let (observers, control) =
            (Observers::new(observers, &mut engine), Control::open(spool).ok());
        let is_observing =
            control.as_ref().is_none_or(Control::is_open) && !settings.light_between_captures;
        Ok(Self {
            engine,
            observers,
            checkpoints,
            control,
            settings: settings.clone(),
            is_observing,
            has_ended: false,
            side_window: None,
            writers: 0,
            next_rounds_ns: 0,
        })
    }

    /// Counts the launches from now on for a scrape too.
    pub fn count_for(&mut self, metrics: RunMetrics) {
        self.engine.flow.sinks.push(Box::new(metrics));
    }

    /// How many launches the run's profile has so far.
    pub fn launches(&self) -> u64 {
        self.engine.flow.windows[0].state.launches()
    }

    /// Takes in what has been written so far. `now_ns` is the time on the spool's clock.
    pub fn catch_up(&mut self, now_ns: u64) {
        self.shut_window_if_due(now_ns);
        let writers = self.control.as_ref().map_or(0, Control::writers);
        let makes_rounds = now_ns >= self.next_rounds_ns;
        if std::mem::replace(&mut self.writers, writers) != writers || makes_rounds {
            // A folder that is gone is met again, and told, at the end.
            let _ = self.engine.open_new_files();
        }
        self.read(now_ns, now_ns);
        self.observers.collect(&mut self.engine);
        if makes_rounds {
            self.next_rounds_ns = now_ns.saturating_add(ROUNDS_NS);
            self.engine.notice_departures();
        }
        self.close_window_if_settled(now_ns);
        if self.checkpoints.is_due(&self.engine) {
            self.checkpoint();
        }
    }

    /// Makes all that has been read safe from a kill, and deletes it from the spool.
    pub fn checkpoint(&mut self) {
        self.checkpoints.make(&mut self.engine);
    }

    /// Tells the observers the rest, ends them and closes a side window, once the program has ended.
    pub fn end_program(&mut self) {
        self.read_to_the_end();
        self.engine.notice_departures();
        self.engine.flush();
        self.observers.finish(&mut self.engine);
        self.has_ended = true;
        self.close_window(WindowEnd::ProgramEnded);
    }

    /// Takes in the rest, and returns the path of the whole profile, which lies in the spool.
    pub fn finish(mut self) -> Result<PathBuf, Error> {
        self.end_program();
        let mut engine = self.engine;
        engine.drain();
        engine.check_has_records()?;
        let (path, lacks) = (checkpoint::draft_path(&engine.spool), engine.further_lacks());
        let window = engine.flow.windows.remove(0);
        window.close(&engine.into_registry(), &lacks).map_err(|fault| fault.at(&path))?;
        Ok(path)
    }

    fn read_to_the_end(&mut self) {
        let _ = self.engine.open_new_files();
        let is_written = |it: &crate::source::Source| it.is_probes() && it.has_writer();
        let goes_on = self.engine.sources.iter().any(is_written);
        self.read(now_ns(), if goes_on { now_ns() } else { u64::MAX });
    }

    fn read(&mut self, now_ns: u64, until_ns: u64) {
        self.engine.read(now_ns, until_ns, |engine| self.observers.tell(engine));
        self.observers.tell(&mut self.engine);
    }
}
