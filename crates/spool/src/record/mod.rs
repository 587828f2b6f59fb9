//! What a spool says. Each file stands alone: an id is declared in it before its first use.
//!
//! Times are nanoseconds since the Unix epoch, the clock that CUPTI uses.

mod events;
mod pipelines;
mod stacks;

use gputally_core::{Counter, Event, Query, Unit};
use serde::{Deserialize, Serialize};

use crate::{Mode, Reason, Value};
pub use events::*;
pub use pipelines::*;
pub use stacks::*;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);
    )*};
}

ids! {
    /// Names a [`Device`] within one file.
    DeviceId,
    /// Names a [`Metric`] within one file.
    MetricId,
    /// Names a [`Work`] within one file.
    WorkId,
    /// Names a [`Scope`] within one file.
    ScopeId,
    /// Names a [`Call`] within one file.
    CallId,
    /// Names a [`Bundle`] within one file.
    BundleId,
    /// Names a stack, by its innermost [`Frame`], within one file.
    StackId,
    /// Names a [`Module`] within one file.
    ModuleId,
}

/// One fact about a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each payload is documented")]
pub enum Record {
    Start(Box<Start>),
    Exit(Exit),
    Process(Box<Process>),
    Device(Box<Device>),
    Metric(Box<Metric>),
    /// The profile computes this metric from each row's means, by this
    /// [formula](gputally_core::QueryFormula).
    Formula(MetricId, String),
    Work(Box<Work>),
    Scope(Scope),
    /// Labels of this [pattern](crate::label_patterns) differ by a counter, so it names them all.
    LabelPattern(String),
    Pipeline(Box<Pipeline>),
    /// The SPIR-V or source text of the [`Shader`] with this hash.
    ShaderCode(u64, Vec<u8>),
    Module(Box<Module>),
    Frame(Box<Frame>),
    Bundle(Bundle),
    Call(Call),
    /// A timed call has so many more [`Ran`]s than it said, if it did. This comes before any of them.
    Amendment(CallId, i32),
    Ran(Ran),
    /// Its span is only an upper bound, as for a copy that held the host.
    RanWithin(Ran),
    TraceSource(TraceSource),
    BundleRan(BundleRan),
    UntimedStretch(UntimedStretch),
    Mark(Mark),
    MemoryInUse(MemoryInUse),
    Gap(Gap),
    /// All work whose call began before this time has been reported.
    Settled(u64),
    Range(Range),
    Estimate(Estimate),
    /// The same for those of the row's launches that one stack issued. Only an observer of the run
    /// makes these, and the number is the run's own for the stack.
    SiteEstimate(u32, Box<Estimate>),
    Variant(Box<Variant>),
    Unavailable(Unavailable),
    Sample(Sample),
    Instruction(Box<Instruction>),
    Notice(Notice),
    /// A notice that the profile keeps only if it has no rows: what would explain that.
    IfEmpty(Notice),
    /// The writer finished; without this, the file's last second may be missing.
    End,
}

/// What was run. The launcher writes it before the program starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// How it was measured.
    pub mode: Mode,
    /// The counters asked for by name; empty for the default set.
    pub counters: Vec<String>,
    /// The machine's name.
    pub host: String,
    /// The launcher's rank, when it runs under `torchrun`, `mpirun` or the like.
    pub rank: Option<u32>,
    /// How many ranks that job has.
    pub ranks: Option<u32>,
    /// The id that its launcher gave it.
    pub job: Option<String>,
    /// When the program was started.
    pub start_ns: u64,
}

/// How the program ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    /// Its exit status, or 128 + N for signal N.
    pub status: i32,
    /// When it ended.
    pub end_ns: u64,
}

/// The process whose launches this file holds. The launcher's own files have none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// Its process id.
    pub pid: u32,
    /// Its executable's name.
    pub name: String,
    /// Its rank in a distributed job.
    pub rank: Option<u32>,
}

/// The API through which a device is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names are the APIs'")]
pub enum Api {
    Cuda,
    Vulkan,
    OpenCl,
    OpenGl,
    Hip,
}

impl Api {
    /// The name as its makers write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "CUDA",
            Self::Vulkan => "Vulkan",
            Self::OpenCl => "OpenCL",
            Self::OpenGl => "OpenGL",
            Self::Hip => "HIP",
        }
    }

    /// Whether it draws, and so has the portable metrics of graphics.
    pub fn draws(self) -> bool {
        matches!(self, Self::Vulkan | Self::OpenGl)
    }
}

/// A device, as one API sees it. Files mean the same device when `api`, `uuid` and `name` agree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    /// Its id in this file.
    pub id: DeviceId,
    /// The API that it is used through.
    pub api: Api,
    /// The product's name.
    pub name: String,
    /// The same under CUDA, Vulkan and OpenCL for one NVIDIA GPU.
    pub uuid: Option<[u8; 16]>,
    /// The PCI vendor id.
    pub vendor_id: u32,
    /// The occupancy calculator's target, such as `sm_90` or `gfx1100`.
    pub arch: Option<String>,
    /// The driver's name and version.
    pub driver: String,
    /// SMs or compute units.
    pub units: Option<u32>,
    /// The highest clock of those units.
    pub clock_hz: Option<u64>,
    /// The memory's highest bandwidth.
    pub peak_dram_bytes_per_s: Option<f64>,
}

/// A counter. Files mean the same one when the names agree. `time_ns` is never declared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    /// Its id in this file.
    pub id: MetricId,
    /// The portable name, or the vendor's as it was asked for.
    pub name: String,
    /// Such as `bytes`, `percent` or `count`.
    pub unit: String,
    /// What a value means.
    pub description: String,
    /// Whether calls add up, as bytes do. Otherwise, as for a percentage, they average by time.
    pub additive: bool,
    /// Whether it is formed from the time, and so varies from run to run as that does.
    pub follows_time: bool,
}

impl Metric {
    /// A catalog's counter, under this name.
    pub fn of(id: MetricId, name: &str, counter: &Counter) -> Self {
        let (unit, additive) = match counter.unit() {
            Unit::Items => ("count".into(), true),
            Unit::Nanoseconds => ("ns".into(), true),
            unit @ (Unit::Bytes | Unit::Kilobytes | Unit::Cycles | Unit::Milliseconds) => {
                (unit.to_string(), true)
            }
            unit => (unit.to_string(), false),
        };
        // A driver's own rates and percentages are mostly over elapsed cycles.
        let follows_time = counter.inputs().iter().any(|event| match event {
            Event::Driver(event) => !event.additive,
            event => *event == Event::Query(Query::TimeNs),
        });
        let description = counter.description().into();
        Self { id, name: name.into(), unit, description, additive, follows_time }
    }
}

/// What sort of GPU work a row is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum WorkKind {
    /// A graphics draw.
    Draw,
    /// A Vulkan compute dispatch.
    Dispatch,
    /// A CUDA or OpenCL kernel.
    Kernel,
    /// A copy, fill, clear, blit or resolve.
    Copy,
    /// Any other work on a queue, such as the build of an acceleration structure.
    Other,
    /// A labelled region or render pass. It contains other work, so totals leave it out.
    Region,
}

/// A row of the profile. Files mean the same one when the device, `kind`, `name`, `symbol`,
/// `shape`, code and pipeline agree; two ids in one file may too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// Its id in this file.
    pub id: WorkId,
    /// Where it runs.
    pub device: DeviceId,
    /// What sort of work it is.
    pub kind: WorkKind,
    /// Labels or another stable name. Empty for a kernel, whose `symbol` the profile demangles.
    pub name: String,
    /// A kernel's mangled name.
    pub symbol: Option<String>,
    /// A kernel's launch shape.
    pub shape: Option<Shape>,
    /// What its shader or kernel uses.
    pub resources: Resources,
}

/// The size of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// Blocks, or workgroups.
    pub grid: [u32; 3],
    /// Threads in each.
    pub block: [u32; 3],
}

/// The inputs of the occupancy calculator, where the driver reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Resources {
    /// Threads in a workgroup, for work that has no [`Shape`].
    pub workgroup: Option<u32>,
    /// NVIDIA's registers or AMD's VGPRs, for each thread.
    pub registers: Option<u32>,
    /// AMD's SGPRs.
    pub scalar_registers: Option<u32>,
    /// Static shared memory or LDS for each workgroup, without NVIDIA's reserved 1 KiB.
    pub shared_bytes: Option<u32>,
    /// Shared memory given at launch.
    pub dynamic_shared_bytes: Option<u32>,
    /// The size of the shared memory pool that the driver chose for an SM.
    pub shared_pool_bytes: Option<u32>,
    /// Scratch or local memory for each thread.
    pub scratch_bytes: Option<u32>,
    /// Lanes in a wave.
    pub wave_size: Option<u32>,
    /// Tells apart builds of one name: a hash of the source and options, or of the binary. It is
    /// equal in every process, and part of a row's identity.
    pub code: Option<u64>,
    /// The key of its [`Pipeline`]. A label has a row for each, which reports add up.
    pub pipeline: Option<u64>,
}

/// A nest of NVTX ranges or debug labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// Its id in this file.
    pub id: ScopeId,
    /// The scope that holds it.
    pub parent: Option<ScopeId>,
    /// The program's own text.
    pub name: String,
}

/// A stretch of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// Its start.
    pub start_ns: u64,
    /// Its length.
    pub duration_ns: u64,
}

impl Span {
    /// From one time to another; empty if they are out of order.
    pub fn between(start_ns: u64, end_ns: u64) -> Self {
        let duration_ns = end_ns.saturating_sub(start_ns);
        Self { start_ns, duration_ns }
    }

    /// Its end.
    pub fn end_ns(self) -> u64 {
        self.start_ns.saturating_add(self.duration_ns)
    }
}

/// One visit of a host thread to a scope.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    /// The scope visited.
    pub scope: ScopeId,
    /// The thread.
    pub thread: u32,
    /// When.
    pub span: Span,
}

/// A metric's mean for one call, from sampling or from joined passes. Replaces the file's earlier
/// estimate for that work and metric. Among files the best quality wins, and equals are averaged
/// by `launches`; an unavailable one gives the reason when no file has a number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The row.
    pub work: WorkId,
    /// The column.
    pub metric: MetricId,
    /// The mean, or why there is none.
    pub value: Value,
    /// The launches that it was measured on.
    pub launches: u64,
    /// Half the width of its 90% interval, over the value, if it was sampled.
    pub uncertainty: Option<f64>,
    /// What a reader should know about the number; shown after its quality.
    pub remark: Option<String>,
}

/// Launches of one row that do the same work, where the row holds several such kinds. Replaces the
/// file's earlier variant with that work and index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    /// The row.
    pub work: WorkId,
    /// Its place among the row's variants.
    pub index: u32,
    /// Its share of the row's calls, from 0 to 1.
    pub share: f64,
    /// Its mean time.
    pub time_ns: f64,
    /// Its own means.
    pub values: Vec<(MetricId, Value)>,
}

/// Why rows on a device lack a metric, when nothing says more about the row itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unavailable {
    /// The device.
    pub device: DeviceId,
    /// The metric's name; it need not be declared, and may be `time_ns`.
    pub metric: String,
    /// Why.
    pub reason: Reason,
}

/// A point on a device's counter tracks: the sum over `span` if additive, else the mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The device.
    pub device: DeviceId,
    /// The time that it covers.
    pub span: Span,
    /// The values.
    pub values: Vec<(MetricId, f32)>,
}

/// Program counter samples at one instruction, of every row with this symbol. Repeats add up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instruction {
    /// The mangled name of the function.
    pub symbol: String,
    /// Bytes from the function's start.
    pub offset: u64,
    /// The source file and line, where the binary has line tables.
    pub source: Option<(String, u32)>,
    /// Samples for each state that a warp was found in, such as `long_scoreboard` or `selected`.
    pub stalls: Vec<(String, u64)>,
}

/// Something that could not be measured, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Notice {
    /// What happened.
    pub cause: String,
    /// The command or change that mends it.
    pub fix: Option<String>,
}

impl Notice {
    /// A cause with a known fix.
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: Some(fix.into()) }
    }

    /// A cause that the user cannot mend.
    pub fn without_fix(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: None }
    }
}
