//! A number with how it is known, or the reason why there is none.

use std::fmt;
use std::sync::Arc;

use gputally_core::Quality;
use serde::{Deserialize, Serialize};

use crate::WorkKind;

/// A metric's value. It is the library's [`gputally_core::Value`], with a reason that code can read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    /// A number, and how it is known.
    Measured(f64, Quality),
    /// Not measured, for this reason.
    Unavailable(Reason),
}

impl Value {
    /// A number counted for this work alone.
    pub fn exact(number: f64) -> Self {
        Self::Measured(number, Quality::Exact)
    }

    /// No number, for this reason.
    pub fn unavailable(reason: impl Into<Reason>) -> Self {
        Self::Unavailable(reason.into())
    }

    /// The number, if there is one.
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Measured(number, _) => Some(*number),
            Self::Unavailable(_) => None,
        }
    }

    /// How the number is known, if there is one.
    pub fn quality(&self) -> Option<Quality> {
        match self {
            Self::Measured(_, quality) => Some(*quality),
            Self::Unavailable(_) => None,
        }
    }

    /// Why there is no number, if there is none.
    pub fn why(&self) -> Option<&Reason> {
        match self {
            Self::Measured(..) => None,
            Self::Unavailable(reason) => Some(reason),
        }
    }

    /// The same in words, to be shown.
    pub fn reason(&self) -> Option<&str> {
        self.why().map(Reason::text)
    }
}

impl From<gputally_core::Value> for Value {
    fn from(value: gputally_core::Value) -> Self {
        match value.number().zip(value.quality()) {
            Some((number, quality)) => Self::Measured(number, quality),
            None => Self::unavailable(value.reason().unwrap_or_default()),
        }
    }
}

/// Why a value is missing. Profiles store each one's name, in snake case, so names never change.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumIter,
)]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "`text` has each one's words")]
pub enum Reason {
    #[default]
    NotCollected,
    NotTimed,
    NotFinite,
    NotSampled,
    DividesByZero,
    OnlyDraws,
    OnlyDispatches,
    OnlyKernels,
    OnlyKernelsAndDispatches,
    OnlyCopies,
    OnlyRenderPasses,
    InAGraph,
    HasPeers,
    /// Words that are only ever shown, such as a driver's.
    Other(Arc<str>),
}

impl Reason {
    /// What follows `unavailable: `.
    pub fn text(&self) -> &str {
        match self {
            Self::NotCollected => "it was not collected in this run",
            Self::NotTimed => "no call could be timed",
            Self::NotFinite => "the measurement was not a finite number",
            Self::NotSampled => {
                "it ran too briefly or too seldom to be sampled; run for longer, or use --exact \
                 --rerun"
            }
            Self::DividesByZero => "its formula divides by zero here",
            Self::OnlyDraws => "only draws have it",
            Self::OnlyDispatches => "only dispatches have it",
            Self::OnlyKernels => "only kernels have it",
            Self::OnlyKernelsAndDispatches => "only kernels and dispatches have it",
            Self::OnlyCopies => "only copies have it",
            Self::OnlyRenderPasses => "only render passes have it",
            Self::InAGraph => "it runs inside a graph, where nothing can be counted exactly",
            Self::HasPeers => {
                "it runs beside other work and may wait for it, so it is never run alone to be \
                 counted"
            }
            Self::Other(text) => text,
        }
    }

    /// The kinds of work that have the value, if this says that others cannot.
    pub fn only_of(&self) -> Option<&'static [WorkKind]> {
        Some(match self {
            Self::OnlyDraws => &[WorkKind::Draw],
            Self::OnlyDispatches => &[WorkKind::Dispatch],
            Self::OnlyKernelsAndDispatches => &[WorkKind::Kernel, WorkKind::Dispatch],
            Self::OnlyCopies => &[WorkKind::Copy],
            Self::OnlyRenderPasses => &[],
            _ => return None,
        })
    }

    /// Whether exact mode leaves a row with this reason to the sampler.
    pub fn leaves_it_to_the_sampler(&self) -> bool {
        matches!(self, Self::InAGraph | Self::HasPeers)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.text())
    }
}

macro_rules! from_text {
    ($($text:ty),*) => {$(
        impl From<$text> for Reason {
            fn from(text: $text) -> Self {
                Self::Other(text.into())
            }
        }
    )*};
}

from_text!(&str, String, Arc<str>);

impl From<&String> for Reason {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}
