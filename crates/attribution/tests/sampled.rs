//! Samples laid over launches: on recordings of an H100, and on streams made by arithmetic.

use std::collections::BTreeMap;
use std::io::Read;

use gputally_attribution::sampled::{Attribution, Claim, Launch, Nature, StackKey, TracerCost};
use gputally_attribution::{Outcome, RowKey};
use gputally_core::Quality;
use proptest::prelude::*;

const US: u64 = 1000;

fn launch(row: u64, start_ns: u64, end_ns: u64) -> Launch {
    let (claim, overlapped, tracer) = (Claim::Whole, false, TracerCost::Known(0.0));
    Launch { row: RowKey(row), stack: StackKey(0), start_ns, end_ns, claim, overlapped, tracer }
}

fn outcomes(mut attribution: Attribution) -> BTreeMap<u64, Outcome> {
    attribution.settle(u64::MAX);
    attribution.outcomes(true).into_iter().map(|outcome| (outcome.row.0, outcome)).collect()
}

/// For each metric that Nsight Compute gave, the sorted errors of the shapes. The format is in
/// docs/development.md.
fn errors(recording: &str) -> Vec<Vec<f64>> {
    let mut lines = recording.lines().map(|line| line.split(' ').collect::<Vec<_>>());
    let natures: Vec<_> =
        lines.next().unwrap()[1..].iter().map(|it| Nature::of_nvidia(it)).collect();
    let (mut attribution, mut expected) = (Attribution::new(natures.clone()), Vec::new());
    for words in lines {
        let whole = |index: usize| words[index].parse::<u64>().unwrap();
        let numbers =
            |from: usize| words[from..].iter().map(|it| it.parse().unwrap()).collect::<Vec<f64>>();
        match words[0] {
            "sample" => attribution.add_samples(&[(whole(1), whole(2))], &numbers(3)),
            "launch" => attribution.add_launch(Launch {
                tracer: TracerCost::Known(numbers(4)[0]),
                ..launch(whole(1), whole(2), whole(3))
            }),
            "expect" => expected.push((whole(1), numbers(2))),
            _ => {}
        }
    }
    let rows = outcomes(attribution);
    let errors_of = |metric: usize| {
        let floor = if natures[metric] == Nature::Count { 1_048_576.0 } else { 1.0 };
        let error = |(row, values): &(u64, Vec<f64>)| {
            (rows[row].values[metric].0 - values[metric]).abs() / values[metric].max(floor)
        };
        let mut errors: Vec<_> = expected.iter().map(error).collect();
        errors.sort_by(f64::total_cmp);
        errors
    };
    (0..expected[0].1.len()).map(errors_of).collect()
}

#[test]
fn recorded_bursts_agree_with_nsight_compute() {
    for packed in [
        &include_bytes!("recordings/train_step.txt.gz")[..],
        include_bytes!("recordings/convnet.txt.gz"),
    ] {
        let mut recording = String::new();
        flate2::read::GzDecoder::new(packed).read_to_string(&mut recording).unwrap();
        for errors in errors(&recording) {
            let share = |share: f64| errors[(share * (errors.len() - 1) as f64).round() as usize];
            assert!(errors.len() > 30 && share(1.0).is_finite(), "{errors:?}");
            assert!(share(0.5) <= 0.03 && share(0.9) <= 0.1, "{errors:?}");
        }
    }
}

/// Samples of one metric over work that counts at a steady rate, of which `traced` is known.
fn sampled(nature: Nature, work: &[(Launch, f64)], traced: usize, interval_ns: u64) -> Attribution {
    let mut attribution = Attribution::new(vec![nature]);
    let end_ns = work.iter().map(|(launch, _)| launch.end_ns).max().unwrap() + 2 * interval_ns;
    for start in (0..end_ns).step_by(interval_ns as usize) {
        let end = start + interval_ns;
        let within = |(launch, rate): &(Launch, f64)| {
            rate * launch.end_ns.min(end).saturating_sub(launch.start_ns.max(start)) as f64
        };
        attribution.add_samples(&[(start, end)], &[work.iter().map(within).sum()]);
    }
    work[..traced].iter().for_each(|(launch, _)| attribution.add_launch(*launch));
    attribution
}

#[test]
fn a_lone_kernel_gets_all_of_a_coarse_sample() {
    let rows =
        outcomes(sampled(Nature::Count, &[(launch(1, 450 * US, 470 * US), 2.0)], 1, 200 * US));
    assert_eq!(rows[&1].values, [(40_000.0, Quality::Sampled)]);
}

#[test]
fn a_kernel_lost_in_a_coarse_sample_is_unavailable_and_not_zero() {
    let work = [(launch(1, 10 * US, 150 * US), 1.0), (launch(2, 150 * US, 160 * US), 9.0)];
    let row = &outcomes(sampled(Nature::Count, &work, 2, 200 * US))[&2];
    assert!(row.values[0].0.is_nan() && row.reason.text().contains("--exact"));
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

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_count_goes_to_one_launch_and_each_gets_about_its_own(
        kernels in prop::collection::vec((0..9 * US, 60 * US..200 * US, 1.0..3.0_f64), 1..20),
    ) {
        let (mut work, mut end_ns) = (Vec::new(), 8 * US);
        for (row, (gap_ns, duration_ns, rate)) in (0..).zip(kernels) {
            end_ns += gap_ns + duration_ns;
            work.push((launch(row, end_ns - duration_ns, end_ns), rate));
        }
        let rows = outcomes(sampled(Nature::Count, &work, work.len(), 4 * US));
        let (mut given, mut made) = (0.0, 0.0);
        for (launch, rate) in work {
            let (value, own) = (rows[&launch.row.0].values[0].0, rate * (launch.end_ns - launch.start_ns) as f64);
            prop_assert!((value / own - 1.0).abs() < 0.03, "{value} for {own}");
            (given, made) = (given + value, made + own);
        }
        prop_assert!((given / made - 1.0).abs() < 1e-9);
    }
}
