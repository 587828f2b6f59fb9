//! Why a plan has a further pass.

use std::fmt;
use std::sync::Arc;

/// A limit that keeps some events out of a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// A block counts only so many different events at once.
    #[non_exhaustive]
    Block {
        /// The block's name.
        block: Arc<str>,
        /// How many events it counts at once.
        counters: usize,
        /// How many different events of it the plan needs.
        needed: usize,
    },
    /// The shader blocks count only this many different events in a pass.
    ShaderEvents(usize),
    /// The shader blocks have one stage mask for the whole pass.
    StageMask,
    /// A one-stage mask would filter the texture and cache blocks too.
    Isolated,
    /// Timers share a pass with nothing else.
    Timing,
    /// Timers from the top of the pipe and from its bottom do not share a pass.
    TimingKind,
    /// The caller allows only this many events in a pass.
    Cap(usize),
    /// The driver cannot count these at once, and does not say why.
    Driver,
}

impl Limit {
    /// A short name that does not change, for programs to match.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Block { .. } => "block",
            Self::ShaderEvents(_) => "shader_events",
            Self::StageMask => "stage_mask",
            Self::Isolated => "isolated",
            Self::Timing => "timing",
            Self::TimingKind => "timing_kind",
            Self::Cap(_) => "cap",
            Self::Driver => "driver",
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Block { block, counters, needed } => {
                write!(
                    f,
                    "{block} counts {counters} at a time, and {needed} of its events are needed"
                )
            }
            Self::ShaderEvents(most) => {
                write!(f, "the shader blocks count {most} events in a pass")
            }
            Self::StageMask => f.write_str("the shader blocks have one stage mask for a pass"),
            Self::Isolated => {
                f.write_str("a one-stage mask would filter the texture and cache blocks")
            }
            Self::Timing => f.write_str("timers share a pass with nothing else"),
            Self::TimingKind => {
                f.write_str("top-to-bottom and bottom-to-bottom timers do not share a pass")
            }
            Self::Cap(most) => write!(f, "a pass is capped at {most} events"),
            Self::Driver => f.write_str("the driver cannot count these with the earlier ones"),
        }
    }
}
