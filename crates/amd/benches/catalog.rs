//! Opening, planning and evaluating all of a device's counters.

use divan::{Bencher, black_box};
use gputally_amd::Gpu;
use gputally_core::{Catalog, Plan, PlanOptions, Raw, SampleType, ZeroDivision};

/// The Radeon RX 5700 XT, 6900 XT, 7900 XTX and 9070 XT.
const DEVICES: [&str; 4] = ["731f", "73bf", "744c", "7550"];

fn main() {
    divan::main();
}

fn catalog(device: &str) -> Catalog {
    let gpu = Gpu::from_ids(u32::from_str_radix(device, 16).unwrap(), None).unwrap();
    gpu.catalog(SampleType::Discrete).unwrap()
}

fn plan_all(catalog: &Catalog) -> Plan {
    Plan::new(catalog, catalog.counters().to_vec(), &PlanOptions::default()).unwrap()
}

#[divan::bench(args = DEVICES)]
fn open(device: &str) -> Catalog {
    catalog(black_box(device))
}

#[divan::bench(args = DEVICES)]
fn plan(bencher: Bencher, device: &str) {
    let catalog = catalog(device);
    bencher.bench_local(|| plan_all(black_box(&catalog)));
}

/// As a session does it: from the driver's 64-bit counts to each counter's value.
#[divan::bench(args = DEVICES, sample_count = 1000)]
fn evaluate(bencher: Bencher, device: &str) {
    let plan = plan_all(&catalog(device));
    let raw: Vec<_> =
        (0..plan.slots() as u64).map(|slot| Raw::Count(slot * 7919 % 100_003)).collect();
    bencher.bench_local(|| plan.compute(black_box(&raw), ZeroDivision::Unavailable));
}
