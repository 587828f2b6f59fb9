//! Opens and closes windows while the run goes on: one at a time, beside the run's own.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};

use gputally_profile::{Draft, Error, MemoryInUse};
use gputally_spool::now_ns;

use super::Follower;
use crate::sampling::News;
use crate::window::{Event, Window, WindowState};

/// How long a window that has ended waits for its launches to finish, and then for its counters.
const LAUNCHES_PATIENCE_NS: u64 = 1_000_000_000;
const OBSERVERS_PATIENCE_NS: u64 = 3_000_000_000;

/// Why a window's profile ends where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowEnd {
    /// Its time was up, or it was told to end.
    AsAsked,
    /// The program ended first.
    ProgramEnded,
}

/// Why a window was not opened.
#[derive(Debug, thiserror::Error)]
pub enum WindowRefusal {
    /// One is open.
    #[error("another capture of this run is being taken; try again when it has ended")]
    Busy,
    /// There is nothing left to record.
    #[error("the program has ended")]
    Ended,
    /// Its file cannot be made.
    #[error(transparent)]
    Unwritable(#[from] Error),
}

pub(super) struct SideWindow {
    path: PathBuf,
    phase: Phase,
    answer: Sender<Result<WindowEnd, Error>>,
}

#[derive(Clone, Copy)]
enum Phase {
    Open { until_ns: u64 },
    AwaitingLaunches { to_ns: u64 },
    AwaitingObservers { since_ns: u64 },
}

impl Follower {
    /// Opens the gate of a run that began with it closed. The run's profile starts here, or with the
    /// window that has just been opened.
    pub fn begin_late(&mut self) {
        let opened_ns = self.open_gate();
        let windows = &mut self.engine.flow.windows;
        windows[0].state.from_ns = opened_ns.or_else(|| windows.get(1)?.state.from_ns);
    }

    /// Records from now on into a profile of its own too, for so long or until [`Self::end_window`].
    /// The answer comes when that profile is written.
    pub fn open_window(
        &mut self,
        path: &Path,
        duration_ns: Option<u64>,
    ) -> Result<Receiver<Result<WindowEnd, Error>>, WindowRefusal> {
        if self.has_ended || self.side_window.is_some() {
            return Err(if self.has_ended { WindowRefusal::Ended } else { WindowRefusal::Busy });
        }
        let (draft, mut state) = (Draft::create(path)?, WindowState::new(self.settings.max_bytes));
        self.control.iter().for_each(|control| control.set_capturing(true));
        let from_ns = self.open_gate().unwrap_or_else(now_ns);
        (state.from_ns, state.mode) = (Some(from_ns), Some(self.settings.mode));
        let (mut window, flow) = (Window::new(state, draft), &mut self.engine.flow);
        for ((process, device), bytes) in flow.registry.memory() {
            let held = MemoryInUse { device, process, at_ns: from_ns, bytes };
            window.keep(&Event::Memory(held), &flow.registry);
        }
        flow.windows.push(window);
        let until_ns = duration_ns.map_or(u64::MAX, |ns| from_ns.saturating_add(ns));
        let ((answer, answered), phase) = (mpsc::channel(), Phase::Open { until_ns });
        self.side_window = Some(SideWindow { path: path.to_owned(), phase, answer });
        Ok(answered)
    }

    /// Ends the window that is being written to `path` now.
    pub fn end_window(&mut self, path: &Path) {
        if self.side_window.as_ref().is_some_and(|window| window.path == path) {
            self.shut_window_if_due(u64::MAX);
        }
    }

    /// When the open window's time is up.
    pub(crate) fn next_deadline_ns(&self) -> Option<u64> {
        match self.side_window.as_ref()?.phase {
            Phase::Open { until_ns } => Some(until_ns),
            _ => None,
        }
    }

    pub(super) fn shut_window_if_due(&mut self, clock_ns: u64) {
        let Some(until_ns) = self.next_deadline_ns().filter(|&ns| ns <= clock_ns) else { return };
        let mut to_ns = now_ns();
        if let Some(control) = &self.control {
            control.set_capturing(false);
            if !self.settings.light_between_captures {
                control.set_open(false);
                to_ns = control.gate().1;
            }
            control.request_flush();
        }
        let to_ns = to_ns.min(until_ns);
        self.engine.flow.windows[1].state.to_ns = Some(to_ns);
        self.enter(Phase::AwaitingLaunches { to_ns });
    }

    pub(super) fn close_window_if_settled(&mut self, now_ns: u64) {
        match self.side_window.as_ref().map(|window| window.phase) {
            Some(Phase::AwaitingLaunches { to_ns }) => {
                let is_whole = self.engine.horizon_ns(now_ns) >= to_ns
                    && !self.engine.flow.timeline.holds_work_from_before(to_ns);
                if !is_whole && now_ns < to_ns + LAUNCHES_PATIENCE_NS {
                    return;
                } else if !is_whole {
                    self.engine.hurry(to_ns);
                }
                self.is_observing = false;
                self.engine.flow.tell(|| News::WindowClosed);
                self.observers.tell(&mut self.engine);
                self.enter(Phase::AwaitingObservers { since_ns: now_ns });
            }
            Some(Phase::AwaitingObservers { since_ns })
                if self.observers.are_settled() || now_ns > since_ns + OBSERVERS_PATIENCE_NS =>
            {
                self.observers.end_window(&mut self.engine);
                self.close_window(WindowEnd::AsAsked);
            }
            _ => {}
        }
    }

    /// Writes the side window's profile, if there is one.
    pub(super) fn close_window(&mut self, end: WindowEnd) {
        let Some(SideWindow { path, phase, answer }) = self.side_window.take() else { return };
        let end = if matches!(phase, Phase::Open { .. }) { end } else { WindowEnd::AsAsked };
        let (lacks, window) = (self.engine.further_lacks(), self.engine.flow.windows.remove(1));
        let written = window.close(&self.engine.flow.registry, &lacks);
        let _ = answer.send(written.map(|()| end).map_err(|fault| fault.at(&path)));
    }

    /// Returns when the gate opened, unless it was open already.
    fn open_gate(&mut self) -> Option<u64> {
        if !std::mem::replace(&mut self.is_observing, true) {
            self.engine.flow.tell(|| News::WindowOpened);
            self.observers.tell(&mut self.engine);
        }
        let control = self.control.as_ref().filter(|control| !control.is_open())?;
        control.set_open(true);
        Some(control.gate().1)
    }

    fn enter(&mut self, phase: Phase) {
        self.side_window.iter_mut().for_each(|window| window.phase = phase);
    }
}
