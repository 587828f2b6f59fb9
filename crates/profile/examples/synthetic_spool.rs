//! Writes the spool of a made-up training run, for `benchmarks/reports.sh`:
//! `synthetic_spool FOLDER LAUNCHES SHAPES [RANK]`.

#[path = "../tests/common/mod.rs"]
mod common;

use std::path::Path;

use common::*;
use gputally_spool::*;

const METRICS: [(&str, &str); 5] = [
    ("dram_read_bytes", "bytes"),
    ("dram_write_bytes", "bytes"),
    ("instructions", "count"),
    ("tensor_active_percent", "percent"),
    ("achieved_occupancy_percent", "percent"),
];
/// One launch starts every 50 µs, and the counters are sampled every millisecond.
const LAUNCH_NS: u64 = 50_000;
const SAMPLE_NS: u64 = 1_000_000;

fn main() -> std::io::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let number = |at: usize| arguments.get(at).map(|text| text.parse::<u32>().expect("a number"));
    let (launches, shapes) = number(1).zip(number(2)).expect("FOLDER LAUNCHES SHAPES [RANK]");
    let (folder, rank) = (Path::new(&arguments[0]), number(3));
    let end_ns = u64::from(launches) * LAUNCH_NS;

    let head =
        [run(Mode::Sampled, &[]), process(41, rank), gpu(Api::Cuda, rank.unwrap_or(0) as u8)];
    let metrics = (0..).zip(METRICS).map(|(id, (name, unit))| metric(id, name, unit));
    let kernels =
        (0..shapes).map(|id| kernel(id, &format!("_Z6kernelILi{}EEvPf", id % 200), id + 1));
    let estimates = (0..shapes).flat_map(|work| {
        let means = [2e7, 1e7, 5e6, 30.0, 60.0];
        (0..).zip(means).map(move |(metric, mean)| estimate(work, metric, sampled(mean), 9))
    });
    let launches = (0..u64::from(launches)).flat_map(|n| {
        let work = n % u64::from(shapes);
        let time_ns = 33_000 + work % 100 * 150 + n * 7919 % 1000;
        let settled = (n % 400 == 0).then_some(Record::Settled(START_NS + n * LAUNCH_NS));
        settled.into_iter().chain([launch(work as u32, n * LAUNCH_NS, time_ns)])
    });
    let samples = (0..end_ns / SAMPLE_NS).map(|n| {
        let wobble = 1.0 + (n * 7919 % 1000) as f32 / 7e3;
        let values =
            (0..).zip([4e8, 2e8, 1e8, 30.0, 60.0]).map(|(id, it)| (MetricId(id), it * wobble));
        let span = span(n * SAMPLE_NS, SAMPLE_NS);
        Record::Sample(Sample { device: DeviceId(0), span, values: values.collect() })
    });
    let end = [Record::Exit(Exit { status: 0, end_ns: START_NS + end_ns }), Record::End];

    std::fs::create_dir(folder)?;
    let declarations = head.into_iter().chain(metrics).chain(kernels).chain(estimates);
    Writer::create(folder, "run")?.write(declarations.chain(launches).chain(samples).chain(end))
}
