//! The series, and Prometheus's text format for them. A series that is not known is left out.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

/// The upper bounds of the steps' buckets. They are close around 60, 30 and 24 frames a second.
const STEP_SECONDS: [f64; 24] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.0125, 0.017, 0.025, 0.034,
    0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0,
];

#[derive(Clone, Default)]
pub(super) struct Page {
    pub works: Vec<WorkSeries>,
    pub devices: BTreeMap<usize, DeviceSeries>,
    /// `None` where no program is followed.
    pub run: Option<RunSeries>,
}

#[derive(Clone)]
pub(super) struct WorkSeries {
    pub labels: Arc<str>,
    pub calls: u64,
    pub time_ns: u64,
}

#[derive(Clone, Default)]
pub(super) struct RunSeries {
    pub timed_calls: u64,
    pub added_ns: u64,
    pub losses: u64,
    /// The steps in each bucket, and last those beyond them all.
    steps: [u64; STEP_SECONDS.len() + 1],
    steps_seconds: f64,
}

#[derive(Clone, Default)]
pub(super) struct DeviceSeries {
    labels: String,
    info: String,
    pub busy_ns: Option<u64>,
    pub memory_bytes: Option<u64>,
    sampled_seconds: Option<f64>,
    dram_read_bytes: Option<f64>,
    dram_write_bytes: Option<f64>,
    sm_active_seconds: Option<f64>,
    tensor_active_seconds: Option<f64>,
}

/// What a device's counters showed over some time.
pub(super) struct Counters {
    pub seconds: f64,
    pub dram_read_bytes: Option<f64>,
    pub dram_write_bytes: Option<f64>,
    pub sm_active_percent: Option<f64>,
    pub tensor_active_percent: Option<f64>,
}

impl DeviceSeries {
    pub fn new(number: impl Display, name: &str, uuid: Option<&str>) -> Self {
        let number = number.to_string();
        let info = labels(&[("device", &number), ("model", name), ("uuid", uuid.unwrap_or(""))]);
        Self { labels: labels(&[("device", &number)]), info, ..Self::default() }
    }

    pub fn add_counters(&mut self, counters: &Counters) {
        let seconds = |percent: Option<f64>| percent.map(|it| it / 100.0 * counters.seconds);
        for (total, amount) in [
            (&mut self.sampled_seconds, Some(counters.seconds)),
            (&mut self.dram_read_bytes, counters.dram_read_bytes),
            (&mut self.dram_write_bytes, counters.dram_write_bytes),
            (&mut self.sm_active_seconds, seconds(counters.sm_active_percent)),
            (&mut self.tensor_active_seconds, seconds(counters.tensor_active_percent)),
        ] {
            amount.inspect(|amount| *total.get_or_insert(0.0) += amount.max(0.0));
        }
    }
}

impl RunSeries {
    pub fn add_step(&mut self, duration_ns: u64) {
        let seconds = duration_ns as f64 / 1e9;
        self.steps[STEP_SECONDS.partition_point(|&bound| bound < seconds)] += 1;
        self.steps_seconds += seconds;
    }
}

/// Labels with their braces. A value stays text, whatever it holds.
pub(super) fn labels(pairs: &[(&str, &str)]) -> String {
    let escaped =
        |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let pairs = pairs.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value)));
    format!("{{{}}}", pairs.collect::<Vec<_>>().join(","))
}

type DeviceValue = fn(&DeviceSeries) -> Option<f64>;

const OF_DEVICES: [(&str, &str, DeviceValue); 7] = [
    ("busy_seconds_total", "Time in which the device ran the program's work.", |it| {
        Some(it.busy_ns? as f64 / 1e9)
    }),
    ("memory_bytes", "Device memory that the program holds, or from top all programs.", |it| {
        Some(it.memory_bytes? as f64)
    }),
    (
        "sampled_seconds_total",
        "Time that the device's counters cover. Divide their rates by its rate.",
        |it| it.sampled_seconds,
    ),
    ("dram_read_bytes_total", "Bytes read from device memory in the sampled time.", |it| {
        it.dram_read_bytes
    }),
    ("dram_write_bytes_total", "Bytes written to device memory in the sampled time.", |it| {
        it.dram_write_bytes
    }),
    (
        "sm_active_seconds_total",
        "The part of the sampled time in which an average SM had work.",
        |it| it.sm_active_seconds,
    ),
    (
        "tensor_active_seconds_total",
        "The part of the sampled time in which the tensor cores worked.",
        |it| it.tensor_active_seconds,
    ),
];

impl Display for Page {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let works = |value: fn(&WorkSeries) -> f64| {
            self.works.iter().map(move |it| (&*it.labels, value(it)))
        };
        family(f, "calls_total", "Launches, counted exactly.", works(|it| it.calls as f64))?;
        let help = "Their time on the GPU, which is estimated for those that were not timed.";
        family(f, "time_seconds_total", help, works(|it| it.time_ns as f64 / 1e9))?;
        let devices = || self.devices.values();
        family(
            f,
            "device_info",
            "Which device a number stands for.",
            devices().map(|it| (&*it.info, 1.0)),
        )?;
        for (name, help, value) in OF_DEVICES {
            let series = devices().filter_map(|it| Some((&*it.labels, value(it)?)));
            family(f, &format!("device_{name}"), help, series)?;
        }
        self.run.as_ref().map_or(Ok(()), |run| run.fmt(f))
    }
}

impl Display for RunSeries {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (name, help, value) in [
            ("timed_calls_total", "Launches that were timed.", self.timed_calls as f64),
            (
                "added_seconds_total",
                "What measuring added to the program's threads.",
                self.added_ns as f64 / 1e9,
            ),
            (
                "losses_total",
                "Times that launches went missing, so that the totals are too low.",
                self.losses as f64,
            ),
        ] {
            family(f, name, help, [("", value)].into_iter())?;
        }
        let name = "gputally_step_seconds";
        writeln!(f, "# HELP {name} The times of steps or frames.\n# TYPE {name} histogram")?;
        let (bounds, mut count) =
            (STEP_SECONDS.iter().map(f64::to_string).chain(["+Inf".into()]), 0);
        for (bound, steps) in bounds.zip(self.steps) {
            count += steps;
            writeln!(f, "{name}_bucket{{le=\"{bound}\"}} {count}")?;
        }
        writeln!(f, "{name}_sum {}\n{name}_count {count}", self.steps_seconds)
    }
}

fn family<'a>(
    f: &mut Formatter<'_>,
    name: &str,
    help: &str,
    series: impl Iterator<Item = (&'a str, f64)>,
) -> fmt::Result {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    series.enumerate().try_for_each(|(place, (labels, value))| {
        if place == 0 {
            writeln!(f, "# HELP gputally_{name} {help}\n# TYPE gputally_{name} {kind}")?;
        }
        writeln!(f, "gputally_{name}{labels} {value}")
    })
}
