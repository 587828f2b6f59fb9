//! The cost of one answer, and of what is derived from it.

use std::hint::black_box;

use gputally_occupancy::chart::Chart;
use gputally_occupancy::{Kernel, Occupancy, Target};

const TARGETS: [&str; 2] = ["gfx942", "sm_90"];

fn main() {
    divan::main();
}

fn answer(target: &str) -> Occupancy {
    let mut kernel = Kernel::new(256);
    (kernel.registers, kernel.shared_bytes) = (104, 8192);
    Target::find(target).unwrap().occupancy(&kernel).unwrap()
}

#[divan::bench(args = TARGETS)]
fn occupancy(bencher: divan::Bencher, target: &str) {
    let answer = answer(target);
    bencher.bench(|| answer.target().occupancy(black_box(answer.kernel())));
}

#[divan::bench(args = TARGETS)]
fn steps(bencher: divan::Bencher, target: &str) {
    let answer = answer(target);
    bencher.bench(|| black_box(&answer).steps());
}

#[divan::bench(args = TARGETS)]
fn charts(bencher: divan::Bencher, target: &str) {
    let answer = answer(target);
    bencher.bench(|| Chart::all(black_box(&answer)).iter().map(Chart::svg).collect::<String>());
}
