//! The small types that describe a session.

use std::fmt;
use std::time::Duration;

use crate::{Error, Result};

/// The caller's name for one piece of work. Ids may come in any order, with gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SampleId(pub u32);

impl fmt::Display for SampleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sample {}", self.0)
    }
}

/// What a session's samples hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SampleType {
    /// A value for each counter, over any number of passes.
    Discrete,
    /// Values over time, in one pass.
    Streaming,
    /// Where in the code the time went, in one pass, with no counters.
    Instructions,
    /// Both of the last two.
    StreamingAndInstructions,
}

impl SampleType {
    /// Whether samples hold values over time.
    pub fn streams(self) -> bool {
        matches!(self, Self::Streaming | Self::StreamingAndInstructions)
    }

    /// Whether samples hold instruction-level data.
    pub fn traces(self) -> bool {
        matches!(self, Self::Instructions | Self::StreamingAndInstructions)
    }
}

impl fmt::Display for SampleType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Discrete => "discrete",
            Self::Streaming => "streaming",
            Self::Instructions => "instruction-level",
            Self::StreamingAndInstructions => "streaming and instruction-level",
        })
    }
}

/// Whether a command list is submitted itself, or executed from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ListKind {
    /// Submitted to a queue.
    Primary,
    /// Executed from a primary list. Its samples are read through copies.
    Secondary,
}

/// How often a stream or an instruction sampler takes a reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interval {
    /// Every so many clocks of the GPU.
    Clocks(u32),
    /// Every so much time.
    Time(Duration),
}

/// Settings of streaming and instruction-level sessions. `None` leaves the choice to the device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// The time between readings.
    pub interval: Option<Interval>,
    /// The most memory that a stream may fill, in bytes.
    pub stream_memory: Option<u64>,
    /// How long a stream is expected to run.
    pub stream_duration: Option<Duration>,
    /// The most memory that instruction-level data may fill, in bytes.
    pub trace_memory: Option<u64>,
    /// Which instructions an AMD thread trace has in detail. 0 is none.
    pub instruction_mask: u32,
    /// The compute unit whose instructions an AMD thread trace has in detail.
    pub compute_unit: u32,
    /// Whether a value that is only a bound is unavailable, for a caller that cannot show quality.
    #[doc(hidden)]
    pub without_bounds: bool,
}

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        let refuse = |what: &str| Err(Error::BadSetting(format!("{what} must be more than 0")));
        if matches!(self.interval, Some(Interval::Clocks(0) | Interval::Time(Duration::ZERO))) {
            return refuse("the interval");
        }
        if self.stream_memory == Some(0) || self.trace_memory == Some(0) {
            return refuse("a memory limit");
        }
        Ok(())
    }
}

/// How the device's clocks are held while it is profiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ClockMode {
    /// As the driver likes.
    Default,
    /// Steady, at rates that the device can keep up.
    Profiling,
    /// The memory clock at its lowest.
    MinMemory,
    /// The engine clock at its lowest.
    MinEngine,
    /// Both at their highest, while power and heat allow.
    Peak,
}
