//! What a Vulkan session costs: for each sample, as it grows, and in waiting for its results.
//!
//!     cargo bench -p gputally-vulkan

use std::time::{Duration, Instant};

use gputally_conformance::vulkan::VulkanRig;
use gputally_conformance::{Rig, Workload};
use gputally_core::{ListKind, Pending, Plan, SampleId};
use gputally_vulkan::ash::vk;
use gputally_vulkan::{Adapter, Options, Vulkan};

const TIMEOUT: Duration = Duration::from_secs(120);
const COUNTERS: [&str; 2] = ["time_ns", "compute_invocations"];

fn main() {
    let arguments: Vec<_> = std::env::args().collect();
    if let Some(samples) = arguments.iter().find_map(|it| it.strip_prefix("--grow=")) {
        return grow(samples.parse().unwrap());
    }
    // `cargo test --all-targets` starts a benchmark without this flag.
    if !arguments.contains(&"--bench".into()) {
        return;
    }
    let rig = rig();
    println!("{}", Adapter::best().unwrap().name());
    overhead(&rig);
    latency(&rig);
    println!("{:>8} {:>10} {:>12} {:>12}", "samples", "ms", "us/sample", "KiB/sample");
    for samples in [1_000, 10_000, 100_000] {
        // Each in a process of its own, so that the peak of memory is its own.
        std::process::Command::new(&arguments[0])
            .arg(format!("--grow={samples}"))
            .status()
            .unwrap();
    }
}

fn rig() -> VulkanRig {
    VulkanRig::new(Adapter::best().unwrap().open().unwrap(), &Options::default()).unwrap()
}

/// An ended session, its command buffer, and the time that recording its samples took.
fn record(
    rig: &VulkanRig,
    plan: &Plan,
    samples: u32,
    work: impl Fn(vk::CommandBuffer),
) -> (Pending<Vulkan>, vk::CommandBuffer, Duration) {
    let session = rig.context().session(plan).unwrap();
    let commands = rig.begin(ListKind::Primary).unwrap();
    let mut list = session.passes().next().unwrap().command_list(commands).unwrap();
    let start = Instant::now();
    for id in 0..samples {
        list.sample(SampleId(id), || work(commands)).unwrap();
    }
    let took = start.elapsed();
    list.end().unwrap();
    rig.end(commands).unwrap();
    (session.end().unwrap(), commands, took)
}

/// Records the same queries by hand. The command buffer is never submitted.
fn record_by_hand(rig: &VulkanRig, samples: u32) -> Duration {
    let (device, stage) = (rig.device(), vk::PipelineStageFlags::BOTTOM_OF_PIPE);
    let info = vk::QueryPoolCreateInfo::default().query_count(2 * samples);
    let statistics = info
        .query_type(vk::QueryType::PIPELINE_STATISTICS)
        .pipeline_statistics(vk::QueryPipelineStatisticFlags::COMPUTE_SHADER_INVOCATIONS);
    let commands = rig.begin(ListKind::Primary).unwrap();
    // SAFETY: the command buffer is being recorded, and each query is in its pool.
    unsafe {
        let times =
            device.create_query_pool(&info.query_type(vk::QueryType::TIMESTAMP), None).unwrap();
        let counts = device.create_query_pool(&statistics, None).unwrap();
        let start = Instant::now();
        for query in 0..samples {
            device.cmd_begin_query(commands, counts, query, vk::QueryControlFlags::empty());
            device.cmd_write_timestamp(commands, stage, times, 2 * query);
            device.cmd_write_timestamp(commands, stage, times, 2 * query + 1);
            device.cmd_end_query(commands, counts, query);
        }
        let took = start.elapsed();
        [times, counts].into_iter().for_each(|pool| device.destroy_query_pool(pool, None));
        took
    }
}

fn overhead(rig: &VulkanRig) {
    const SAMPLES: u32 = 2_000;
    let plan = rig.context().plan(COUNTERS).unwrap();
    let round = |_| {
        let (pending, commands, took) = record(rig, &plan, SAMPLES, |_| {});
        rig.submit(commands).unwrap();
        pending.wait(TIMEOUT).unwrap();
        (took, record_by_hand(rig, SAMPLES))
    };
    let (ours, by_hand): (Vec<_>, Vec<_>) = (0..21).map(round).unzip();
    let [ours, by_hand] = [ours, by_hand].map(|times| percentile(times, 50) / SAMPLES);
    println!(
        "begin and end of a sample: {ours:?}, of which the driver's {by_hand:?} and ours {:?}",
        ours.saturating_sub(by_hand)
    );
}

/// From the work's fence being signalled, on one thread, to the wait returning on another.
fn latency(rig: &VulkanRig) {
    let plan = rig.context().plan(COUNTERS).unwrap();
    let round = |round: u64| {
        let work = |commands| rig.record(commands, &Workload::Dispatch { groups: [16, 1, 1] });
        let (pending, commands, _) = record(rig, &plan, 10, work);
        std::thread::scope(|scope| {
            let submitter = scope.spawn(|| {
                std::thread::sleep(Duration::from_micros(2_000 + 37 * round));
                rig.submit(commands).unwrap();
                Instant::now()
            });
            pending.wait(TIMEOUT).unwrap();
            Instant::now().saturating_duration_since(submitter.join().unwrap())
        })
    };
    let late: Vec<_> = (0..100).map(round).collect();
    let [median, high] = [50, 90].map(|rank| percentile(late.clone(), rank));
    println!("a wait returns after the work by: {median:?}, or {high:?} at the 90th percentile");
}

fn grow(samples: u32) {
    let rig = rig();
    let plan = rig.context().plan(COUNTERS).unwrap();
    let (before, start) = (peak_kib(), Instant::now());
    let (pending, commands, _) = record(&rig, &plan, samples, |_| {});
    rig.submit(commands).unwrap();
    let results = pending.wait(TIMEOUT).unwrap();
    let read = results.samples().filter(|sample| sample.values()[1].number() == Some(0.0)).count();
    assert_eq!(read, samples as usize);
    let (seconds, each) = (start.elapsed().as_secs_f64(), f64::from(samples));
    let memory = (peak_kib() - before) / each;
    println!("{samples:>8} {:>10.1} {:>12.2} {memory:>12.2}", 1e3 * seconds, 1e6 * seconds / each);
}

/// NaN where there is no `/proc`.
fn peak_kib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    peak.and_then(|peak| peak.parse().ok()).unwrap_or(f64::NAN)
}

fn percentile(mut times: Vec<Duration>, rank: usize) -> Duration {
    times.sort();
    times[times.len() * rank / 100]
}
