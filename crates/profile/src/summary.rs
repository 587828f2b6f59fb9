//! All of a profile but its timeline. Its size follows the distinct kernels, not the launches.

use std::sync::Arc;

use crate::{Api, Cell, Coverage, Mode, Notice, Pipelines, Row, Span, WorkKind};

/// What ran, where, and each row's means.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// What was run; of merged profiles, the first.
    pub run: Run,
    /// The processes that used a GPU.
    pub processes: Vec<Process>,
    /// The devices.
    pub devices: Vec<Device>,
    /// The metrics. The first is `time_ns`.
    pub metrics: Vec<Metric>,
    /// The rows, regions among them, in the order of their first launch.
    pub rows: Vec<Row>,
    /// What the rows ran.
    pub pipelines: Pipelines,
    /// The sampled instructions, in order of symbol and offset.
    pub instructions: Vec<Instruction>,
    /// What could not be measured, and what to do about it.
    pub notices: Vec<Notice>,
    /// What the profile lacks.
    pub coverage: Coverage,
}

impl Summary {
    /// A metric's place in `metrics` and in each row's `cells`. Letter case does not matter.
    pub fn metric(&self, name: &str) -> Option<usize> {
        self.metrics.iter().position(|metric| metric.name.eq_ignore_ascii_case(name))
    }

    /// A row's cell for the metric of this name.
    pub fn cell<'a>(&self, row: &'a Row, metric: &str) -> Option<&'a Cell> {
        row.cells.get(self.metric(metric)?)
    }

    /// A row's mean for the metric of this name, if it was measured.
    pub fn number(&self, row: &Row, metric: &str) -> Option<f64> {
        self.cell(row, metric)?.value.number()
    }

    /// The rows but the regions, by falling total time.
    pub fn work(&self) -> Vec<&Row> {
        self.ranked(|row| row.kind != WorkKind::Region)
    }

    /// The labelled regions and render passes, by falling total time.
    pub fn regions(&self) -> Vec<&Row> {
        self.ranked(|row| row.kind == WorkKind::Region)
    }

    /// The time of all the work that was timed. Regions are left out, since they hold other work.
    pub fn total_time_ns(&self) -> f64 {
        let work = self.rows.iter().filter(|row| row.kind != WorkKind::Region);
        work.filter_map(Row::total_time_ns).fold(0.0, |sum, time| sum + time)
    }

    /// From the start of the first launch to the end of the last.
    pub fn gpu_span(&self) -> Option<Span> {
        let spans = || self.processes.iter().filter_map(|process| process.gpu_span);
        let start_ns = spans().map(|span| span.start_ns).min()?;
        Some(Span::between(start_ns, spans().map(Span::end_ns).max()?))
    }

    fn ranked(&self, keep: impl Fn(&Row) -> bool) -> Vec<&Row> {
        let time = |row: &Row| row.total_time_ns().unwrap_or(-1.0);
        let mut rows: Vec<_> = self.rows.iter().filter(|row| keep(row)).collect();
        rows.sort_by(|a, b| time(b).total_cmp(&time(a)).then(b.calls.cmp(&a.calls)));
        rows
    }
}

/// What was run, and how it ended.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Run {
    /// The release of gputally that made the profile.
    pub version: String,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// How it was measured.
    pub mode: Mode,
    /// The counters asked for by name; empty for the default set.
    pub counters: Vec<String>,
    /// The machine's name.
    pub host: String,
    /// The launcher's rank in a distributed job.
    pub rank: Option<u32>,
    /// How many ranks that job has.
    pub ranks: Option<u32>,
    /// The id that the job's launcher gave it.
    pub job: Option<String>,
    /// When the program started, in nanoseconds since the Unix epoch.
    pub start_ns: Option<u64>,
    /// When it ended.
    pub end_ns: Option<u64>,
    /// Its exit status, or 128 + N for signal N.
    pub exit_status: Option<i32>,
    /// Records that were dropped to keep the probe's memory bounded.
    pub dropped: u64,
}

impl Run {
    /// How long the program ran.
    pub fn duration_ns(&self) -> Option<u64> {
        self.end_ns?.checked_sub(self.start_ns?)
    }
}

/// A process that used a GPU.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Process {
    /// Its process id.
    pub pid: u32,
    /// Its executable's name.
    pub name: String,
    /// The machine that it ran on.
    pub host: String,
    /// Its rank in a distributed job.
    pub rank: Option<u32>,
    /// Its launches, without regions.
    pub calls: u64,
    /// Their time.
    pub time_ns: f64,
    /// The part of that time in collectives.
    pub collective_ns: f64,
    /// How many of its launches were timed, where that is known.
    pub timed_calls: Option<u64>,
    /// What measuring added to its threads' time, where that is known.
    pub added_ns: Option<u64>,
    /// From the start of its first launch to the end of its last.
    pub gpu_span: Option<Span>,
}

/// A device, as one API sees it.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Device {
    /// The API that it was used through.
    pub api: Api,
    /// The product's name.
    pub name: String,
    /// Its UUID in hexadecimal; `None` too where it stands for several.
    pub uuid: Option<String>,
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
    /// How many devices of this model it stands for: 1, unless merged.
    pub count: usize,
}

/// A counter.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Metric {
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
    /// How it is computed from a row's other metrics, if it is.
    pub formula: Option<String>,
}

/// Program counter samples at one instruction, of every row with this symbol.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Instruction {
    /// The mangled name of the function.
    pub symbol: Arc<str>,
    /// Its demangled name.
    pub name: Arc<str>,
    /// Bytes from the function's start.
    pub offset: u64,
    /// The source file and line, where the binary has line tables.
    pub source: Option<(String, u32)>,
    /// Samples for each state that a warp was found in, most first.
    pub stalls: Vec<(String, u64)>,
}

impl Instruction {
    /// Its samples in all states.
    pub fn samples(&self) -> u64 {
        self.stalls.iter().fold(0, |sum, &(_, samples)| sum.saturating_add(samples))
    }

    /// Adds samples, and keeps the states in order.
    pub fn add_stalls(&mut self, stalls: impl IntoIterator<Item = (String, u64)>) {
        self.stalls.extend(stalls);
        self.stalls.sort();
        self.stalls.dedup_by(|repeat, kept| {
            let same = repeat.0 == kept.0;
            if same {
                kept.1 = kept.1.saturating_add(repeat.1);
            }
            same
        });
        self.stalls.sort_by_key(|&(_, samples)| std::cmp::Reverse(samples));
    }
}
