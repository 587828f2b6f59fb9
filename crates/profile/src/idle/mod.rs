//! Why the GPU waits: each gap in its work, put down to a cause and a place in the program.
//!
//! [`Profile::launches_and_gaps`] gives them one by one, and [`Profile::idle`] added up.

mod host;
mod merge;
mod stacks;
mod sums;
mod sweep;

pub use merge::IdleSum;
use serde::{Deserialize, Serialize};
pub use stacks::{innermost_python, is_data_loader};

use crate::{Error, HostCallKind, Launch, Mode, Profile, Span};

/// Why a GPU had no work.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    /// The host ran the program's own code, or slept.
    Host,
    /// The host had yet to return from waiting for the GPU.
    Synchronisation,
    /// The host staged a copy from or to pageable memory.
    PageableCopy,
    /// The host compiled or loaded code.
    Load,
    /// The host allocated or freed the GPU's memory.
    Allocate,
    /// The host presented a frame, or waited for the display.
    Display,
    /// Another GPU or another process had to finish first.
    Peer,
    /// The cost of a launch: the host's short way to its call, the call, and its start.
    Launch,
    /// The driver had the work, and did not start it for long.
    Queued,
    /// The profile does not have the call that ended the gap.
    Unknown,
}

impl Cause {
    /// Each of them.
    pub const ALL: [Self; 10] = [
        Self::Host,
        Self::Synchronisation,
        Self::PageableCopy,
        Self::Load,
        Self::Allocate,
        Self::Display,
        Self::Peer,
        Self::Launch,
        Self::Queued,
        Self::Unknown,
    ];

    /// A few words for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Host => "the host's own work",
            Self::Synchronisation => "a synchronisation",
            Self::PageableCopy => "a pageable copy",
            Self::Load => "compiling or loading",
            Self::Allocate => "allocating",
            Self::Display => "the display",
            Self::Peer => "a peer",
            Self::Launch => "the cost of launches",
            Self::Queued => "held by the driver",
            Self::Unknown => "not known",
        }
    }

    fn of_call(kind: HostCallKind) -> Self {
        match kind {
            HostCallKind::Launch => Self::Launch,
            HostCallKind::Wait => Self::Synchronisation,
            HostCallKind::PageableCopy => Self::PageableCopy,
            HostCallKind::Load => Self::Load,
            HostCallKind::Allocate => Self::Allocate,
            HostCallKind::Display => Self::Display,
            HostCallKind::Sample => Self::Host,
        }
    }
}

/// A time without work on a GPU, or the part of one that has a single cause.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// The device.
    pub device: usize,
    /// The process whose launch ended it.
    pub process: usize,
    /// The thread that was late.
    pub thread: Option<u32>,
    /// When.
    pub span: Span,
    /// Why.
    pub cause: Cause,
    /// Where that thread was.
    pub stack: Option<usize>,
    /// Whether no sample tells that, so that `stack` is of the launch that the thread made next.
    pub is_before: bool,
    /// Whether a launch at either end was not timed.
    pub is_estimate: bool,
}

/// A run's idle time, added up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Idle {
    /// From each GPU's first launch to its last.
    pub whole: Elapsed,
    /// In the steps after warm-up, or else between the first and the last tenth of the work. `None`
    /// if there are too few launches to have such a state.
    pub steady: Option<Elapsed>,
    /// How many steps that is, if it is steps.
    pub steps: Option<usize>,
    /// By falling time.
    pub blames: Vec<Blame>,
    /// By falling idle time.
    pub holds: Vec<Hold>,
    /// The few longest gaps, each as a whole, under the cause of its longest part.
    pub longest: Vec<Gap>,
}

/// Some time of all the GPUs together. What was not recorded is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Elapsed {
    /// All of it, but for `ours_ns`.
    pub time_ns: f64,
    /// The part in which the program gave no work.
    pub idle_ns: f64,
    /// The idle time that measuring caused.
    pub ours_ns: f64,
}

/// The idle time of one cause at one path through the user's code, and one line of Python.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blame {
    /// The cause.
    pub cause: Cause,
    /// Of the stacks on that path, the one with the most time.
    pub stack: Option<usize>,
    /// Whether that stack is only of the launch that came next.
    pub is_before: bool,
    /// Over the whole run.
    pub whole: Portion,
    /// In the steady state.
    pub steady: Portion,
    /// Whether any launch around its gaps was not timed, or samples stand for gaps that had none.
    pub is_estimate: bool,
}

/// Some idle time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Portion {
    /// How long.
    pub time_ns: f64,
    /// In how many gaps.
    pub gaps: u64,
}

/// The calls from one stack that held the host until the GPU had done its work, in the steady state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// The stack.
    pub stack: Option<usize>,
    /// How many they are.
    pub calls: u64,
    /// How long they took.
    pub held_ns: f64,
    /// The idle time in and after them that the host would have avoided by running ahead instead.
    pub idle_ns: f64,
}

/// What a GPU did.
#[derive(Clone, Copy, Debug)]
pub enum Happening<'a> {
    /// It worked.
    Launch(&'a Launch),
    /// It waited.
    Gap(&'a Gap),
}

impl Profile {
    /// Visits the launches and the parts of each gap, roughly in order. What measuring caused, and
    /// what was not recorded, is no gap. Only the default mode leaves a program's gaps as they were.
    pub fn launches_and_gaps(&self, mut visit: impl FnMut(Happening)) -> Result<(), Error> {
        match self.summary().run.mode {
            Mode::Sampled => sweep::run(self, &mut visit).map(drop),
            _ => self.launches().try_for_each(|it| it.map(|it| visit(Happening::Launch(&it)))),
        }
    }

    /// The sums of the gaps; `None` in other modes, and where no launch has a time.
    pub fn idle(&self) -> Result<Option<&Idle>, Error> {
        if self.idle.get().is_none() {
            let is_natural = self.summary().run.mode == Mode::Sampled;
            _ = self.idle.set(if is_natural { sums::add_up(self)? } else { None });
        }
        Ok(self.idle.get().and_then(Option::as_ref))
    }
}
