//! What the sampling loop needs of a vendor's hardware, and of time.

use std::time::Duration;

use gputally_attribution::sampled::{Nature, TracerCost};
use gputally_core::Plan;
use gputally_spool::{Device, Notice, Work};

/// Names a GPU, the same in every process and API.
pub type GpuUuid = [u8; 16];

/// Samples in order of time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Samples {
    /// Each one's start and end, in nanoseconds since the Unix epoch.
    pub spans: Vec<(u64, u64)>,
    /// For each in turn, a value for each metric.
    pub values: Vec<f64>,
}

/// Why counters cannot be had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Another tool holds them, so a later try may work.
    Busy(Notice),
    /// The hardware's buffer filled. The stream must be opened again.
    Overflow,
    /// Something is missing that the program may bring, once it uses the GPU.
    NeedsProgram(Notice),
    /// No later try will do better.
    Lasting(Notice),
}

impl Fault {
    /// The cause, and the fix.
    pub fn into_notice(self) -> Notice {
        match self {
            Self::Busy(notice) | Self::NeedsProgram(notice) | Self::Lasting(notice) => notice,
            Self::Overflow => Notice::without_fix("the sampler's buffer overflowed"),
        }
    }
}

/// The counters of one whole GPU over time: a vendor's sampler, or a recording of one.
pub trait CounterStream {
    /// The shortest time between samples.
    fn finest_interval(&self) -> Duration;

    /// Takes the hardware, with room for at most `capacity` samples between drains, and says how
    /// many it has room for. The interval holds until [`Self::close`]. It may take tenths of a second.
    fn open(&mut self, interval: Duration, capacity: usize) -> Result<usize, Fault>;

    /// Starts taking samples, once it is open.
    fn start(&mut self) -> Result<(), Fault>;

    /// Stops taking samples.
    fn stop(&mut self) -> Result<(), Fault>;

    /// Adds the samples taken so far, running or not. It may add some and still fail.
    fn drain(&mut self, samples: &mut Samples) -> Result<(), Fault>;

    /// Gives the hardware back, if it is open.
    fn close(&mut self);

    /// The bytes of the GPU's memory that all programs hold now. It needs no turn.
    fn memory_in_use(&self) -> Option<u64>;

    /// Takes the turn with the hardware, which gputally's processes share, if it is free. Otherwise
    /// its holder sees that someone waits.
    fn claim_turn(&mut self) -> bool;

    /// Takes the turn only if nobody has it or waits for it.
    fn take_spare_turn(&mut self) -> bool;

    /// Whether another waits for the turn that this one holds.
    fn is_turn_wanted(&self) -> bool;

    /// Gives up the turn, or stops waiting for it.
    fn leave_turn(&mut self);
}

/// What a vendor knows of a GPU, and an API may not say.
#[derive(Clone, Debug, Default)]
pub struct GpuFacts {
    /// The product's name.
    pub name: String,
    /// The occupancy calculator's target.
    pub arch: Option<String>,
    /// SMs or compute units.
    pub units: Option<u32>,
    /// Their highest clock.
    pub clock_hz: Option<u64>,
    /// The memory's highest bandwidth.
    pub peak_dram_bytes_per_s: Option<f64>,
}

/// A GPU's stream, and what its samples mean.
pub struct CounterSource {
    /// The GPU.
    pub gpu: GpuFacts,
    /// Its stream, not yet open.
    pub stream: Box<dyn CounterStream>,
    /// The name and nature of each of a sample's values.
    pub metrics: Vec<(String, Nature)>,
    /// How counters are computed from those.
    pub plan: Plan,
    /// Each name to report, and the place of its counter in the plan.
    pub columns: Vec<(String, usize)>,
    /// The counters that were asked for and cannot be sampled, each with the reason.
    pub missing: Vec<(String, String)>,
}

/// One vendor's GPUs on this machine, and the counters that are wanted of them.
pub trait CounterHardware: Send + Sync {
    /// The vendor's PCI id.
    fn vendor_id(&self) -> u32;

    /// The GPUs that a program started from here is likely to use, each with the vendor's ordinal.
    fn gpus(&self) -> Result<Vec<(u32, GpuUuid)>, Fault>;

    /// Chooses what to sample on a GPU. It may take a second.
    fn find(&self, gpu: GpuUuid) -> Result<CounterSource, Fault>;

    /// The counters that rows lack if nothing is found.
    fn counter_names(&self) -> Vec<String>;

    /// What tracing adds to each launch of some work, where it instruments it.
    fn tracer_cost(&self, device: &Device, work: &Work) -> TracerCost;
}

/// The time, on the clock of launches and samples.
pub trait Clock: Send + Sync {
    /// Nanoseconds since the Unix epoch.
    fn now_ns(&self) -> u64;

    /// Lets so many nanoseconds pass.
    fn sleep(&self, ns: u64);
}

/// The real time.
pub struct SystemClock;

impl Clock for SystemClock {
    fn now_ns(&self) -> u64 {
        gputally_spool::now_ns()
    }

    fn sleep(&self, ns: u64) {
        std::thread::sleep(Duration::from_nanos(ns));
    }
}

/// A millisecond, in nanoseconds.
pub(super) const MS: u64 = 1_000_000;
