//! The gate where only some calls were timed: it trips, passes, or says that it cannot tell.

use gputally_profile::diff::Verdict;
use gputally_spool::*;

use crate::common::*;
use crate::dice::Dice;
use crate::diff::{Run, judge, run_of};
use crate::gate::nth;

const CALLS: u32 = 1200;

#[derive(Debug, PartialEq)]
enum Outcome {
    Trips,
    Passes,
    Undecided,
}

/// The first calls, the powers of 2, and 6 in each 100, which begin where `window` says.
fn is_timed(call: u32, window: u32) -> bool {
    call < 18 || (call + 1).is_power_of_two() || (call + window) % 100 < 6
}

/// One kernel's calls, with 1% between them. The seed places the windows too.
fn calls_of(seed: u32, mut time_ns: impl FnMut(u32, &mut Dice) -> f64) -> Vec<Record> {
    let dice = &mut Dice::new(seed.into());
    let ran = |call| {
        let ns = time_ns(call, dice) * (1.0 + 0.01 * dice.normal());
        nth(call, 0, is_timed(call, 37 * seed).then_some(ns as u64))
    };
    [kernel(0, "k", 1)].into_iter().chain((0..CALLS).map(ran)).collect()
}

fn of(seed: u32, time_ns: impl FnMut(u32, &mut Dice) -> f64) -> Run {
    run_of(Api::Cuda, calls_of(seed, time_ns))
}

fn verdict(before: &Run, after: &Run) -> Verdict {
    judge(before, after, "time_ns>+5%").unwrap()
}

fn outcome(before: &Run, after: &Run) -> Outcome {
    match verdict(before, after) {
        it if it.tripped() => Outcome::Trips,
        it if it.doubt.is_some() => Outcome::Undecided,
        _ => Outcome::Passes,
    }
}

#[test]
fn a_slowdown_of_one_phase_is_weighed_by_its_time() {
    // 300 calls of 1 ms and 900 of 0.1 ms: half more in the second phase is 45 ms on 390.
    let phases = |seed, late_ns| of(seed, move |call, _| if call < 300 { 1e6 } else { late_ns });
    let percent = verdict(&phases(1, 1e5), &phases(2, 1.5e5)).breaches[0].change.percent();
    assert!((percent - 11.5).abs() < 2.5, "{percent}");
    assert_eq!(outcome(&phases(1, 1e5), &phases(2, 1e5)), Outcome::Passes);
    assert!(judge(&phases(1, 1.5e5), &phases(2, 1e5), "time_ns<-5%").unwrap().tripped());
}

#[test]
fn a_phase_that_lasts_longer_or_is_new_trips() {
    let until = |seed, end| of(seed, move |call, _| if call < end { 1e6 } else { 1e5 });
    assert_eq!(outcome(&until(1, 300), &until(2, 700)), Outcome::Trips);
    let late = of(2, |call, _| if call < 850 { 1e5 } else { 2e5 });
    assert_eq!(outcome(&of(1, |_, _| 1e5), &late), Outcome::Trips);
}

#[test]
fn a_change_that_only_the_last_window_saw_does_not_pass() {
    // Its windows are the calls 26 to 31 of each hundred, and the other run's are 63 to 68.
    let late = of(2, |call, _| if call < 1100 { 1e5 } else { 4e5 });
    assert_ne!(outcome(&of(1, |_, _| 1e5), &late), Outcome::Passes);
    // Here the baseline timed nothing so late, so it may have done the same.
    let late = of(1, |call, _| if call < 1150 { 1e5 } else { 6e5 });
    assert_eq!(outcome(&of(2, |_, _| 1e5), &late), Outcome::Undecided);
}

#[test]
fn one_slow_layer_of_six_is_caught_and_unlike_layers_are_no_noise() {
    let layers = |seed, last_ns| {
        of(seed, move |call, _| [1e5, 1.3e5, 1e5, 1.3e5, 1e5, last_ns][call as usize % 6])
    };
    assert_eq!(outcome(&layers(1, 1.3e5), &layers(2, 1.3e5)), Outcome::Passes);
    assert_eq!(outcome(&layers(1, 3e5), &layers(2, 3e5)), Outcome::Passes);
    assert_ne!(outcome(&layers(1, 1.3e5), &layers(2, 2.1e5)), Outcome::Passes);
    assert_eq!(outcome(&layers(1, 1.3e5), &layers(2, 3e5)), Outcome::Trips);
}

#[test]
fn one_hitch_passes_a_few_are_undecided_and_many_trip() {
    let every =
        |period| of(2, move |call, _| if call % period == 228 % period { 5e6 } else { 1e5 });
    let outcomes = [CALLS, 400, 7].map(|it| outcome(&of(1, |_, _| 1e5), &every(it)));
    assert_eq!(outcomes, [Outcome::Passes, Outcome::Undecided, Outcome::Trips]);
}

#[test]
fn hitches_in_the_baseline_hide_no_slowdown_of_the_usual_call() {
    let before = of(2, |call, _| if call % 400 == 228 { 5e6 } else { 1e5 });
    assert_eq!(outcome(&before, &of(1, |_, _| 1.1e5)), Outcome::Trips);
}

#[test]
fn a_time_that_wanders_by_chance_raises_no_alarm_and_does_not_pass_when_slower() {
    let wandering = |seed, factor: f64| {
        let mut level = 0.0;
        of(seed, move |_, dice| {
            level = 0.9 * level + 0.1 * dice.normal();
            factor * 1e5 * level.exp()
        })
    };
    let mut passed = 0;
    for seed in 0..20 {
        let before = wandering(3 * seed, 1.0);
        assert_ne!(outcome(&before, &wandering(3 * seed + 1, 1.0)), Outcome::Trips, "{seed}");
        passed += u32::from(outcome(&before, &wandering(3 * seed + 2, 1.1)) == Outcome::Passes);
    }
    assert!(passed <= 1, "{passed}");
}

#[test]
fn doubt_is_an_error_only_about_work_that_matters() {
    let beside = |seed, other_ns| {
        let erratic = calls_of(seed, |_, dice| 1e5 * (0.6 * dice.normal()).exp());
        let other = [kernel(1, "other", 1), nth(CALLS, 1, Some(other_ns))];
        run_of(Api::Cuda, erratic.into_iter().chain(other))
    };
    let [large, small] = [1 << 28, 1 << 33].map(|ns| verdict(&beside(1, ns), &beside(2, ns)));
    assert!(large.doubt.unwrap().to_string().contains("--trace-all"));
    assert_eq!((small.undecided.len(), small.doubt), (1, None));
}

#[test]
fn a_short_kernel_has_a_wider_margin_only_where_it_is_minor() {
    let beside = |seed, short_ns: f64, other_ns| {
        let other = [kernel(1, "other", 1), nth(CALLS, 1, Some(other_ns))];
        run_of(Api::Cuda, calls_of(seed, |_, _| short_ns).into_iter().chain(other))
    };
    // Its 6 ms are 11% of the first run, and 1% of the others.
    let outcomes = [(5500.0, 50_000_000), (5500.0, 600_000_000), (6250.0, 600_000_000)]
        .map(|(ns, other_ns)| outcome(&beside(1, 5000.0, other_ns), &beside(2, ns, other_ns)));
    assert_eq!(outcomes, [Outcome::Trips, Outcome::Passes, Outcome::Trips]);
}

#[test]
fn sites_of_one_row_count_by_their_calls_however_unevenly_they_were_timed() {
    let of = |often: u32, factor: u64| {
        let frames = [0, 1].map(|site| frame(site, None, "model.py", 10 + site + often, "forward"));
        let ran = |call: u32| {
            let (site, number) = (call % 2, call / 2);
            let is_timed = number % if site == often { 5 } else { 70 } == 0;
            let stack = Some(StackId(site));
            match nth(call, 0, is_timed.then_some(factor * [170, 500][site as usize])) {
                Record::Ran(it) => Record::Ran(Ran { stack, ..it }),
                Record::Call(it) => Record::Call(Call { stack, ..it }),
                other => other,
            }
        };
        run_of(Api::Cuda, frames.into_iter().chain([kernel(0, "k", 1)]).chain((0..CALLS).map(ran)))
    };
    assert_eq!(outcome(&of(0, 100), &of(1, 100)), Outcome::Passes);
    let change = verdict(&of(1, 100), &of(0, 110)).breaches[0].change;
    assert_eq!(
        [change.before, change.after].map(|it| it.value.round()),
        [40_200_000.0, 44_220_000.0]
    );
}

#[test]
fn a_slowdown_is_caught_under_a_new_name_or_shape_too() {
    let growing = |seed, head, factor: f64| {
        let mut records = calls_of(seed, |call, _| factor * (2e4 + 150.0 * f64::from(call)));
        records[0] = head;
        run_of(Api::Cuda, records)
    };
    let before = growing(1, kernel(0, "k", 1), 1.0);
    for head in [kernel(0, "renamed", 1), kernel(0, "k", 2)] {
        assert_eq!(outcome(&before, &growing(2, head.clone(), 1.0)), Outcome::Passes);
        assert_eq!(outcome(&before, &growing(2, head, 1.1)), Outcome::Trips);
    }
}

#[test]
fn a_shape_that_only_one_run_timed_is_no_change_but_is_in_doubt() {
    let with = |time_ns| {
        let large = [kernel(1, "k", 9000), nth(CALLS, 1, time_ns)];
        run_of(Api::Cuda, calls_of(1, |_, _| 1e5).into_iter().chain(large))
    };
    assert_eq!(outcome(&with(None), &with(Some(50_000_000))), Outcome::Undecided);
    assert_eq!(outcome(&with(None), &with(Some(500_000))), Outcome::Passes);
}

#[test]
fn a_name_that_one_run_could_not_time_is_an_error_only_if_it_matters() {
    let with = |calls, time_ns| {
        let other = (0..calls).map(|call| nth(CALLS + call, 1, time_ns));
        let records = calls_of(1, |_, _| 1e5).into_iter().chain([kernel(1, "other", 1)]);
        run_of(Api::Cuda, records.chain(other))
    };
    assert_eq!(verdict(&with(1, Some(100_000)), &with(1, None)).unchecked, 1);
    assert!(judge(&with(1, Some(100_000)), &with(200, None), "time_ns>+5%").is_err());
    assert!(judge(&with(1, Some(20_000_000)), &with(1, None), "time_ns>+5%").is_err());
}
