//! Writes spools as the probes do. The tests of profiles and of reports share it.

#![allow(dead_code)]

use std::path::{Path, PathBuf};

use gputally_profile::{Profile, Quality, Value};
use gputally_spool::*;
use tempfile::TempDir;

/// When the runs of these tests start.
pub const START_NS: u64 = 1_800_000_000_000_000_000;

/// A spool folder, and beside it the place for a profile.
pub struct Spool(TempDir);

impl Spool {
    pub fn new() -> Self {
        let spool = Self(TempDir::new().unwrap());
        std::fs::create_dir(spool.folder()).unwrap();
        spool
    }

    /// With one finished file.
    pub fn of(records: impl IntoIterator<Item = Record>) -> Self {
        let spool = Self::new();
        spool.file("probe", records);
        spool
    }

    pub fn folder(&self) -> PathBuf {
        self.path("spool")
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn writer(&self, stem: &str) -> Writer {
        Writer::create(&self.folder(), stem).unwrap()
    }

    /// Adds a finished file.
    pub fn file(&self, stem: &str, records: impl IntoIterator<Item = Record>) -> &Self {
        self.writer(stem).write(records.into_iter().chain([Record::End])).unwrap();
        self
    }

    pub fn build(&self) -> Profile {
        gputally_capture::build(&self.folder(), &self.path("profile")).unwrap()
    }
}

pub fn run(mode: Mode, counters: &[&str]) -> Record {
    Record::Start(Box::new(Start {
        command: vec!["python".into(), "train.py".into()],
        mode,
        counters: counters.iter().map(|&name| name.into()).collect(),
        host: "node".into(),
        rank: None,
        ranks: None,
        job: None,
        start_ns: START_NS,
    }))
}

pub fn process(pid: u32, rank: Option<u32>) -> Record {
    Record::Process(Box::new(Process { pid, name: "python".into(), rank }))
}

/// Device 0 of a file: the machine's GPU with this serial number.
pub fn gpu(api: Api, serial: u8) -> Record {
    Record::Device(Box::new(Device {
        id: DeviceId(0),
        api,
        name: "Test GPU".into(),
        uuid: Some([serial; 16]),
        vendor_id: 0x10de,
        arch: Some("sm_90".into()),
        driver: "test 1.0".into(),
        units: Some(132),
        clock_hz: Some(1_980_000_000),
        peak_dram_bytes_per_s: Some(4e12),
    }))
}

pub fn metric(id: u32, name: &str, unit: &str) -> Record {
    Record::Metric(Box::new(Metric {
        id: MetricId(id),
        name: name.into(),
        unit: unit.into(),
        description: format!("About {name}"),
        additive: unit != "percent",
        follows_time: false,
    }))
}

/// A kernel with blocks of 256 threads, which use 32 registers each.
pub fn kernel(id: u32, symbol: &str, blocks: u32) -> Record {
    let resources =
        Resources { registers: Some(32), shared_bytes: Some(0), ..Resources::default() };
    kernel_using(id, symbol, blocks, resources)
}

pub fn kernel_using(id: u32, symbol: &str, blocks: u32, resources: Resources) -> Record {
    Record::Work(Box::new(Work {
        id: WorkId(id),
        device: DeviceId(0),
        kind: WorkKind::Kernel,
        name: String::new(),
        symbol: Some(symbol.into()),
        shape: Some(Shape { grid: [blocks, 1, 1], block: [256, 1, 1] }),
        resources,
    }))
}

pub fn work(id: u32, kind: WorkKind, name: &str) -> Record {
    Record::Work(Box::new(Work {
        id: WorkId(id),
        device: DeviceId(0),
        kind,
        name: name.into(),
        symbol: None,
        shape: None,
        resources: Resources::default(),
    }))
}

pub fn scope(id: u32, parent: Option<u32>, name: &str) -> Record {
    Record::Scope(Scope { id: ScopeId(id), parent: parent.map(ScopeId), name: name.into() })
}

/// A stack: a line of a function that begins at line 1, on top of its caller's stack.
pub fn frame(id: u32, caller: Option<u32>, file: &str, line: u32, function: &str) -> Record {
    let (file, function) = (file.into(), function.into());
    let code = Code::Source { file, function, line: Some(line), first_line: Some(1) };
    Record::Frame(Box::new(Frame { id: StackId(id), caller: caller.map(StackId), code }))
}

/// A span that starts this long after the run does.
pub fn span(after_ns: u64, duration_ns: u64) -> Span {
    Span { start_ns: START_NS + after_ns, duration_ns }
}

pub fn plain_launch(work: u32, after_ns: u64, duration_ns: u64) -> Ran {
    let span = Some(span(after_ns, duration_ns));
    Ran {
        work: WorkId(work),
        queue: 7,
        call: None,
        stack: None,
        scope: None,
        span,
        overlapped: false,
        counts: vec![],
    }
}

pub fn launch(work: u32, after_ns: u64, duration_ns: u64) -> Record {
    Record::Ran(plain_launch(work, after_ns, duration_ns))
}

/// So many launches found no room.
pub fn dropped(count: u64) -> Record {
    Record::Gap(Gap {
        cause: GapCause::Overflow,
        from_ns: START_NS + count,
        to_ns: None,
        missing: Some(count),
    })
}

pub fn counted(work: u32, duration_ns: u64, counts: &[(u32, u64)]) -> Record {
    let counts = counts.iter().map(|&(metric, count)| (MetricId(metric), count)).collect();
    Record::Ran(Ran { counts, ..plain_launch(work, 0, duration_ns) })
}

pub fn estimate(work: u32, metric: u32, value: Value, launches: u64) -> Record {
    let (work, metric) = (WorkId(work), MetricId(metric));
    Record::Estimate(Estimate { work, metric, value, launches, uncertainty: None, remark: None })
}

pub fn sampled(number: f64) -> Value {
    Value::Measured(number, Quality::Sampled)
}

pub fn instruction(symbol: &str, offset: u64, line: u32, stalls: &[(&str, u64)]) -> Record {
    Record::Instruction(Box::new(Instruction {
        symbol: symbol.into(),
        offset,
        source: Some(("/src/blur.cu".into(), line)),
        stalls: stalls.iter().map(|&(state, samples)| (state.into(), samples)).collect(),
    }))
}

/// A small run with every kind of record.
pub fn everything() -> Spool {
    let spool = Spool::new();
    let exit = Record::Exit(Exit { status: 0, end_ns: START_NS + 2_000_000_000 });
    spool.file("launcher", [run(Mode::Sampled, &["lts__t_sector_hit_rate.pct"]), exit]);
    let in_forward = |launch| Record::Ran(Ran { scope: Some(ScopeId(1)), ..launch });
    spool.file(
        "probe",
        [
            process(41, None),
            gpu(Api::Cuda, 1),
            kernel(0, "_Z4blurPfi", 1024),
            kernel(1, "_ZN2ml5scaleIfEEvPT_", 8),
            work(2, WorkKind::Copy, "copy host to device"),
            work(3, WorkKind::Region, "step"),
            scope(0, None, "step"),
            scope(1, Some(0), "forward"),
            Record::Range(Range { scope: ScopeId(0), thread: 41, span: span(0, 5_000_000) }),
            Record::Range(Range { scope: ScopeId(1), thread: 41, span: span(500, 3_000_000) }),
            launch(2, 1000, 200_000),
            in_forward(plain_launch(0, 300_000, 900_000)),
            in_forward(plain_launch(1, 1_300_000, 4000)),
            launch(0, 2_000_000, 1_100_000),
            launch(3, 1000, 3_099_000),
            instruction("_Z4blurPfi", 0x40, 12, &[("long_scoreboard", 60), ("selected", 10)]),
            instruction("_Z4blurPfi", 0x50, 12, &[("selected", 10)]),
            instruction("_Z4blurPfi", 0x90, 15, &[("barrier", 20)]),
            Record::Notice(Notice::new("the sampler was busy for 1 s", "stop dcgm")),
        ],
    );
    let variant = |index, time_ns, bytes| {
        let values = vec![(MetricId(0), sampled(bytes))];
        Record::Variant(Box::new(Variant { work: WorkId(9), index, share: 0.5, time_ns, values }))
    };
    let sample = |after_ns, bytes| {
        let values = vec![(MetricId(0), bytes), (MetricId(2), 12.5)];
        Record::Sample(Sample { device: DeviceId(0), span: span(after_ns, 1_000_000), values })
    };
    spool.file(
        "sampler",
        [
            gpu(Api::Cuda, 1),
            metric(0, "dram_read_bytes", "bytes"),
            metric(1, "dram_write_bytes", "bytes"),
            metric(2, "tensor_active_percent", "percent"),
            metric(3, "lts__t_sector_hit_rate.pct", "percent"),
            kernel(9, "_Z4blurPfi", 1024),
            estimate(9, 0, sampled(2e9), 2),
            estimate(9, 1, sampled(1e9), 2),
            estimate(9, 2, sampled(0.0), 2),
            estimate(9, 3, Value::exact(42.0), 1),
            variant(0, 900_000.0, 1.8e9),
            variant(1, 1_100_000.0, 2.2e9),
            sample(0, 1.5e9),
            sample(1_000_000, 0.5e9),
            Record::Unavailable(Unavailable {
                device: DeviceId(0),
                metric: "instructions".into(),
                reason: "this chip cannot sample it".into(),
            }),
        ],
    );
    spool
}
