//! The fit on streams made by arithmetic.

use std::collections::BTreeMap;

use gputally_attribution::sampled::{
    Attribution, Claim, Nature, StackKey, TimedLaunch, TracerCost,
};
use gputally_attribution::{Outcome, RowKey};
use gputally_core::Quality;
use gputally_spool::Reason;
use proptest::prelude::*;

const US: u64 = 1000;

fn launch(row: u64, start_ns: u64, end_ns: u64) -> TimedLaunch {
    let (claim, overlapped, tracer) = (Claim::Whole, false, TracerCost::Known(0.0));
    TimedLaunch {
        row: RowKey(row),
        stack: StackKey(0),
        start_ns,
        end_ns,
        claim,
        overlapped,
        tracer,
    }
}

fn outcomes(mut attribution: Attribution) -> BTreeMap<u64, Outcome> {
    attribution.settle(u64::MAX);
    attribution.outcomes(true).into_iter().map(|outcome| (outcome.row.0, outcome)).collect()
}

/// Work counts from a launch's start until this long before its traced end, as on an H100.
const TAIL_NS: u64 = 450;

fn made((launch, rate): &(TimedLaunch, f64)) -> f64 {
    rate * (launch.end_ns - TAIL_NS - launch.start_ns) as f64
}

/// That the row's interval holds `truth`, and is no wider than this share of it on either side.
#[track_caller]
fn assert_holds(outcome: &Outcome, truth: f64, share: f64) {
    let (value, error) = (outcome.values[0].0, outcome.errors[0]);
    assert!(
        (value - truth).abs() <= error && error <= share * truth,
        "{value} ± {error} for {truth}"
    );
}

/// Steps of kernels that follow each other at once, each given as its row, time and rate.
fn repeated(step: &[(u64, u64, f64)], steps: u64) -> Vec<(TimedLaunch, f64)> {
    let (mut work, mut end_ns) = (Vec::new(), 30 * US);
    for (index, &(row, duration_ns, rate)) in (0..steps).flat_map(|_| step).enumerate() {
        let start_ns = end_ns + 40 + index as u64 * 37 % 101;
        end_ns = start_ns + duration_ns;
        work.push((launch(row, start_ns, end_ns), rate));
    }
    work
}

const LIGHT_AMONG_HEAVY: [(u64, u64, f64); 3] = [(1, 9300, 800.0), (2, 900, 1.0), (3, 2100, 90.0)];

/// Samples of one metric over work that counts at a steady rate, of which `traced` is known.
fn sampled(
    nature: Nature,
    work: &[(TimedLaunch, f64)],
    traced: usize,
    interval_ns: u64,
) -> Attribution {
    let mut attribution = Attribution::new(vec![nature]);
    let end_ns = work.iter().map(|(launch, _)| launch.end_ns).max().unwrap() + 2 * interval_ns;
    let mut amounts = vec![0.0; (end_ns / interval_ns) as usize + 1];
    for (launch, rate) in work {
        let (from, to) = (launch.start_ns, launch.end_ns - TAIL_NS);
        for sample in from / interval_ns..=to / interval_ns {
            let within = to.min((sample + 1) * interval_ns) - from.max(sample * interval_ns);
            amounts[sample as usize] += rate * within as f64;
        }
    }
    for (start, amount) in (0..).step_by(interval_ns as usize).zip(amounts) {
        attribution.add_samples(&[(start, start + interval_ns)], &[amount]);
    }
    work[..traced].iter().for_each(|(launch, _)| attribution.add_launch(*launch));
    attribution
}

#[test]
fn a_lone_kernel_gets_all_of_a_coarse_sample() {
    let work = [(launch(1, 450 * US, 470 * US), 2.0)];
    let row = &outcomes(sampled(Nature::Count, &work, 1, 200 * US))[&1];
    assert!((row.values[0].0 / made(&work[0]) - 1.0).abs() < 1e-3, "{row:?}");
}

#[test]
fn a_long_kernel_is_read_from_coarse_samples_despite_many_short_ones_beside_it() {
    let step: Vec<_> =
        [(0, 9_300_000, 50.0)].into_iter().chain((1..60).map(|row| (row, 1500, 90.0))).collect();
    let work = repeated(&step, 10);
    let rows = outcomes(sampled(Nature::Instructions, &work, work.len(), 1000 * US));
    assert_holds(&rows[&0], made(&work[0]), 0.1);
    assert!(rows[&30].values[0].0.is_nan());
}

#[test]
fn a_light_kernel_is_told_from_neighbours_with_ten_thousand_times_its_work() {
    let work = repeated(&LIGHT_AMONG_HEAVY, 100);
    let rows = outcomes(sampled(Nature::Instructions, &work, work.len(), US));
    work[..3].iter().for_each(|it| assert_holds(&rows[&it.0.row.0], made(it), 0.3));
}

#[test]
fn a_kernel_that_starts_early_and_waits_takes_none_of_its_predecessors_work() {
    let work = repeated(&[(1, 9300, 800.0), (2, 2100, 90.0)], 100);
    let mut attribution = sampled(Nature::Instructions, &work, 0, US);
    for (index, (launch, _)) in (0..).zip(&work) {
        let early_ns = if launch.row.0 == 2 { 700 + index * 53 % 400 } else { 0 };
        attribution.add_launch(TimedLaunch { start_ns: launch.start_ns - early_ns, ..*launch });
    }
    let rows = outcomes(attribution);
    work[..2].iter().for_each(|it| assert_holds(&rows[&it.0.row.0], made(it), 0.35));
}

#[test]
fn each_stack_has_its_own_mean_and_untimed_launches_weigh_in_the_rows() {
    let mut work = repeated(&[(1, 9300, 100.0), (1, 9300, 300.0)], 40);
    (0..).zip(&mut work).for_each(|(index, (launch, _))| launch.stack = StackKey(1 + index % 2));
    let mut attribution = sampled(Nature::Instructions, &work, work.len(), US);
    (0..320).for_each(|index| attribution.add_untimed(RowKey(1), StackKey(2), (2000 + index) * US));
    attribution.settle(u64::MAX);
    let stacks: BTreeMap<_, _> = attribution.stack_outcomes().into_iter().collect();
    assert_holds(&stacks[&StackKey(1)], made(&work[0]), 0.03);
    assert_holds(&stacks[&StackKey(2)], made(&work[1]), 0.03);
    assert_holds(&outcomes(attribution)[&1], 0.1 * made(&work[0]) + 0.9 * made(&work[1]), 0.03);
}

#[test]
fn an_unmeasured_tracer_widens_the_interval_to_hold_the_kernels_own_instructions() {
    const WARPS: f64 = 10_000.0;
    let work = repeated(&[(1, 9300, 100.0)], 40);
    let mut attribution = sampled(Nature::Instructions, &work, 0, US);
    let tracer = TracerCost::Unknown { warps: WARPS };
    work.iter().for_each(|(launch, _)| attribution.add_launch(TimedLaunch { tracer, ..*launch }));
    let row = &outcomes(attribution)[&1];
    for added in [3.0, 13.0] {
        assert_holds(row, made(&work[0]) - added * WARPS, 0.1);
    }
}

#[test]
fn a_region_takes_none_of_the_untraced_work_around_it() {
    let region = TimedLaunch { claim: Claim::InProportion, ..launch(1, 101 * US, 303 * US) };
    let work = [(region, 2.0), (launch(8, 0, 101 * US), 3.0), (launch(9, 303 * US, 500 * US), 3.0)];
    assert_holds(&outcomes(sampled(Nature::Count, &work, 1, 4 * US))[&1], made(&work[0]), 0.05);
}

#[test]
fn a_sample_without_a_number_is_left_out() {
    let work = repeated(&[(1, 9300, 100.0)], 40);
    let mut attribution = sampled(Nature::Instructions, &work, work.len(), US);
    attribution.add_launch(launch(1, 900 * US, 909 * US));
    attribution.add_samples(&[(903 * US, 904 * US)], &[f64::NAN]);
    assert_holds(&outcomes(attribution)[&1], made(&work[0]), 0.03);
}

#[test]
fn a_thousand_kinds_are_each_fitted() {
    let kernel = |row: u64| (row, 2000 + row * 7919 % 3000, 10.0 + (row * 104_729 % 90) as f64);
    let work = repeated(&(0..1000).map(kernel).collect::<Vec<_>>(), 6);
    let rows = outcomes(sampled(Nature::Instructions, &work, work.len(), US));
    let is_good = |it: &&(TimedLaunch, f64)| {
        let row = &rows[&it.0.row.0];
        (row.values[0].0 - made(it)).abs() <= row.errors[0] && row.errors[0] <= 0.2 * made(it)
    };
    let good = work[..1000].iter().filter(is_good).count();
    assert!(good >= 850, "{good}");
}

#[test]
fn a_kernel_lost_in_a_coarse_sample_is_unavailable_and_not_zero() {
    let work = [(launch(1, 10 * US, 150 * US), 1.0), (launch(2, 150 * US, 160 * US), 9.0)];
    let row = &outcomes(sampled(Nature::Count, &work, 2, 200 * US))[&2];
    assert!(row.values[0].0.is_nan() && row.reason == Reason::NotSampled, "{row:?}");
}

#[test]
fn kernels_that_run_side_by_side_are_shared() {
    let work = [(launch(1, 10 * US, 110 * US), 1.0), (launch(2, 20 * US, 120 * US), 1.0)];
    let rows = outcomes(sampled(Nature::Count, &work, 2, 4 * US));
    assert!(rows.values().all(|row| row.values[0].1 == Quality::Shared));
}

#[test]
fn instructions_between_the_launches_show_another_process() {
    let own = [(launch(1, 0, 100 * US), 50.0), (launch(1, 900 * US, 1000 * US), 50.0)];
    let work = [&own[..], &[(launch(9, 300 * US, 700 * US), 50.0)]].concat();
    let quality = |work| outcomes(sampled(Nature::Instructions, work, 2, 4 * US))[&1].values[0].1;
    assert_eq!((quality(&own), quality(&work)), (Quality::Sampled, Quality::Shared));
}

#[test]
fn a_burst_is_wanted_until_a_repeating_kernel_has_fine_samples() {
    let step = |at: u64| {
        [(launch(1, at, at + 30 * US), 1.0), (launch(2, at + 30 * US, at + 60 * US), 2.0)]
    };
    let work: Vec<_> = (1..=10).flat_map(|index| step(index * 60 * US)).collect();
    let wanted = |interval_ns| {
        let mut attribution = sampled(Nature::Count, &work, work.len(), interval_ns);
        attribution.settle(u64::MAX);
        attribution.next_wanted(1000 * US, |_| true)
    };
    assert_eq!((wanted(200 * US), wanted(4 * US)), (Some(1000 * US), None));
}

#[test]
fn a_burst_waits_a_little_for_the_costliest_kernel_that_none_has_caught() {
    const MS: u64 = 1000 * US;
    // A short kernel begins each step, and a long one lies in its middle.
    let aimed_at = |step_ns: u64, has_caught_long: bool| {
        let mut attribution = Attribution::new(vec![Nature::Count]);
        for at in (1..10).map(|step| step * step_ns) {
            attribution.add_launch(launch(1, at, at + 30 * US));
            attribution.add_launch(launch(2, at + step_ns / 2, at + step_ns / 2 + 300 * US));
        }
        if has_caught_long {
            let starts =
                (0..100).map(|sample| 8 * step_ns + step_ns / 2 - 40 * US + sample * 4 * US);
            let spans: Vec<_> = starts.map(|start| (start, start + 4 * US)).collect();
            attribution.add_samples(&spans, &[1.0; 100]);
        }
        attribution.settle(10 * step_ns - MS);
        attribution.next_wanted(10 * step_ns - MS, |_| true).unwrap() % step_ns
    };
    assert_eq!(aimed_at(100 * MS, false), 50 * MS);
    assert_eq!(aimed_at(100 * MS, true), 0);
    assert_eq!(aimed_at(800 * MS, false), 0);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn kernels_that_run_once_each_get_about_their_own(
        kernels in prop::collection::vec((0..9 * US, 60 * US..200 * US, 1.0..3.0_f64), 1..20),
    ) {
        let (mut work, mut end_ns) = (Vec::new(), 8 * US);
        for (row, (gap_ns, duration_ns, rate)) in (0..).zip(kernels) {
            end_ns += gap_ns + duration_ns;
            work.push((launch(row, end_ns - duration_ns, end_ns), rate));
        }
        let rows = outcomes(sampled(Nature::Count, &work, work.len(), 4 * US));
        for it in &work {
            let (value, own) = (rows[&it.0.row.0].values[0].0, made(it));
            prop_assert!((value / own - 1.0).abs() < 0.03, "{value} for {own}");
        }
    }
}
