//! The gate on simulated runs: what it catches, and what it lets pass as noise.

use gputally_profile::Value;
use gputally_profile::diff::{Comparison, Subject};
use gputally_spool::*;

use crate::common::*;
use crate::dice::Dice;
use crate::diff::{Run, judge, run_of, trips};

/// A kernel's name, and the time of the call that lies at some share of the run.
type Pattern = (&'static str, fn(f64, &mut Dice) -> f64);

const CALLS: u32 = 300;
const PATTERNS: [Pattern; 7] = [
    ("steady", |_, _| 1e5),
    ("short", |_, _| 5e3),
    ("growing", |at, _| 2e4 + 1.8e5 * at),
    ("two phases", |at, _| if at < 0.25 { 1e6 } else { 1e5 }),
    ("by its data", |at, _| 1e5 * (1.1 + (1e6 * at * at).sin())),
    ("noisy", |_, dice| 1e5 * (0.1 * dice.normal()).exp()),
    ("interrupted", |_, dice| if dice.uniform() < 0.005 { 3e5 } else { 1e5 }),
];

/// A run's launch of this number, which has a time if it was timed.
fn nth(number: u32, work: u32, time_ns: Option<u64>) -> Record {
    let after_ns = 100_000_000 * u64::from(number);
    let kind = CallKind::Untimed { issued: Issued::Work(WorkId(work)), queue: 7 };
    let (id, span) = (CallId(number), span(after_ns, 1));
    let call = Call { id, thread: 1, span, kind, stack: None, scope: None, added_ns: 0 };
    time_ns.map_or(Record::Call(call), |ns| launch(work, after_ns, ns))
}

/// 1% between calls, a slow first call, and a clock that is up to 1.5% off for the whole run.
fn simulated(seed: u64, slowdown: f64, timed_share: f64) -> Run {
    let dice = &mut Dice::new(seed);
    let clock = 0.985 + 0.03 * dice.uniform();
    let mut records = Vec::new();
    for (id, (name, time_ns)) in (0..).zip(PATTERNS) {
        records.push(kernel(id, name, 132));
        for call in 0..CALLS {
            let cold = if call == 0 { 1.5 + 2.0 * dice.uniform() } else { 1.0 };
            let noise = cold * clock * (1.0 + 0.01 * dice.normal());
            let ns = slowdown * noise * time_ns(f64::from(call) / f64::from(CALLS), dice);
            let is_timed = call < 30 || dice.uniform() < timed_share;
            records.push(nth(id * CALLS + call, id, is_timed.then_some(ns as u64)));
        }
    }
    run_of(Api::Cuda, records)
}

/// For each pattern, the pairs of runs in which it trips `time_ns>+5%`.
fn alarms(pairs: u64, slowdown: f64, timed_share: f64) -> [u64; PATTERNS.len()] {
    let mut alarms = [0; PATTERNS.len()];
    for seed in 0..pairs {
        let before = simulated(2 * seed, 1.0, timed_share);
        let after = simulated(2 * seed + 1, slowdown, timed_share);
        let comparison = Comparison::of_profiles(&before.0, &after.0).unwrap();
        for breach in comparison.judge(&"time_ns>+5%".parse().unwrap()).unwrap().breaches {
            let Subject::Name(pair) = breach.subject else { panic!("{breach:?}") };
            let name = &*comparison.pairs[pair].name;
            alarms[PATTERNS.iter().position(|pattern| pattern.0 == name).unwrap()] += 1;
        }
    }
    alarms
}

#[test]
fn twenty_pairs_of_equal_runs_raise_no_alarm() {
    assert_eq!(alarms(20, 1.0, 1.0), [0; PATTERNS.len()]);
    assert_eq!(alarms(20, 1.0, 0.2), [0; PATTERNS.len()], "a fifth of the calls timed");
}

#[test]
fn a_slowdown_of_twice_the_limit_is_caught_in_19_pairs_of_20() {
    let caught = alarms(20, 1.1, 1.0);
    assert!(caught.iter().all(|&pairs| pairs >= 19), "{caught:?}");
}

#[test]
#[ignore = "the benchmark behind the table in docs/diff.md"]
fn rates_of_alarms() {
    const PAIRS: u64 = 200;
    println!("alarms in {PAIRS} pairs: {:?}", PATTERNS.map(|pattern| pattern.0));
    for (slowdown, timed_share) in [(1.0, 1.0), (1.1, 1.0), (1.0, 0.2), (1.1, 0.2)] {
        let alarms = alarms(PAIRS, slowdown, timed_share);
        println!("{slowdown} times as slow, {timed_share} of the calls timed: {alarms:?}");
        let is_right = |&it: &u64| if slowdown > 1.0 { it >= PAIRS * 95 / 100 } else { it == 0 };
        assert!(timed_share < 1.0 || alarms.iter().all(is_right));
    }
}

/// 200 calls of one kernel; `None` for one that was not timed.
fn calls_of(name: &str, time_ns: impl Fn(u64) -> Option<u64>) -> Run {
    let ran = |call| nth(call, 0, time_ns(call.into()));
    run_of(Api::Cuda, [kernel(0, name, 1)].into_iter().chain((0..200).map(ran)))
}

fn with_hitches(calls: &[u64]) -> Run {
    calls_of("k", |call| Some(if calls.contains(&call) { 50_000_000 } else { 1_000_000 }))
}

#[test]
fn hitches_that_add_up_trip_and_one_accident_or_a_slow_start_does_not() {
    let (rule, even) = ("time_ns>+10%", with_hitches(&[]));
    for hitches in [&[100, 101, 102, 103, 104][..], &[20, 60, 100, 140, 199], &[50, 150]] {
        assert!(trips(&even, &with_hitches(hitches), rule), "{hitches:?}");
    }
    for accidents in [&[100][..], &[0, 1, 2]] {
        let verdict = judge(&even, &with_hitches(accidents), rule).unwrap();
        assert_eq!((verdict.tripped(), verdict.excused.len()), (false, 1), "{accidents:?}");
    }
    let (three, five) = (with_hitches(&[30, 90, 170]), with_hitches(&[20, 60, 100, 140, 199]));
    assert!(!trips(&three, &five, rule), "on a machine with accidents, their number varies");
}

#[test]
fn a_slowdown_of_one_phase_is_caught() {
    let of = |late_ns| calls_of("k", |call| Some(if call < 170 { 100_000 } else { late_ns }));
    assert!(trips(&of(100_000), &of(200_000), "time_ns>+10%"));
    assert!(trips(&of(200_000), &of(100_000), "time_ns<-10%"));
}

#[test]
fn a_growing_kernel_is_judged_alike_whichever_of_its_calls_were_timed() {
    let of = |factor: u64, is_timed: fn(u64) -> bool| {
        calls_of("k", |call| is_timed(call).then_some(factor * (200 + 9 * call)))
    };
    let (mostly_early, evenly) = (|call| call < 80 || call % 25 == 24, |call| call % 5 == 0);
    assert!(!trips(&of(100, mostly_early), &of(100, evenly), "time_ns>+5%"));
    assert!(trips(&of(100, evenly), &of(110, mostly_early), "time_ns>+5%"));
    assert!(!trips(&of(100, |call| call < 80), &of(100, evenly), "time_ns>+5%"));
}

#[test]
fn a_growing_kernel_is_caught_under_a_new_name_too() {
    let of = |name, factor: u64| calls_of(name, |call| Some(factor * (200 + 9 * call)));
    assert!(trips(&of("old", 100), &of("new", 110), "time_ns>+5%"));
    assert!(!trips(&of("old", 100), &of("new", 101), "time_ns>+0.5%"));
}

/// Kernels of 1 ms, each with its calls and its value of one metric.
fn with_metric(name: &str, unit: &str, kernels: &[(&str, usize, f64)]) -> Run {
    let records = kernels.iter().zip(0..).flat_map(|(&(name, calls, value), id)| {
        let rest = [estimate(id, 0, Value::exact(value), 1)];
        [&[kernel(id, name, 1)][..], &vec![launch(id, 0, 1_000_000); calls], &rest].concat()
    });
    run_of(Api::Cuda, [metric(0, name, unit)].into_iter().chain(records))
}

#[test]
fn a_percentage_is_followed_into_another_name() {
    let of = |kernels: &[_]| with_metric("tensor", "percent", kernels);
    let (rule, before) = ("tensor<-10", of(&[("mma", 10, 80.0), ("fma", 2, 0.0)]));
    assert!(trips(&before, &of(&[("simt", 10, 0.0), ("fma", 2, 0.0)]), rule));
    assert!(trips(&before, &of(&[("fma", 12, 0.0)]), rule));
    assert!(trips(&before, &of(&[("mma", 1, 80.0), ("simt", 9, 0.0), ("fma", 2, 0.0)]), rule));
    assert!(!trips(&before, &of(&[("mma2", 10, 79.0), ("fma", 2, 0.0)]), rule));
    assert!(!trips(&before, &of(&[("mma", 20, 80.0), ("fma", 4, 0.0)]), rule));
}

#[test]
fn a_rule_can_name_a_counter_with_spaces() {
    let of = |value| with_metric("VALU Busy", "percent", &[("k", 1, value)]);
    for rule in ["VALU Busy>+5", " valu  busy > +5 ", "\"VALU Busy\">+5"] {
        assert!(trips(&of(50.0), &of(90.0), rule), "{rule}");
    }
}

#[test]
fn a_counter_made_from_time_has_the_noise_of_time() {
    let of = |time_ns: u64, items: f64| {
        let head = [metric(0, "rate", "percent"), kernel(0, "k", 1)];
        let rate = estimate(0, 0, Value::exact(items / time_ns as f64), 20);
        run_of(Api::Cuda, [&head[..], &vec![launch(0, 0, time_ns); 20], &[rate]].concat())
    };
    let (rule, before) = ("rate<-1%", of(100_000, 1e6));
    assert!(!trips(&before, &of(102_000, 1e6), rule));
    assert!(trips(&before, &of(110_000, 1e6), rule));
    assert!(trips(&before, &of(100_000, 0.9e6), rule));
}

#[test]
fn a_counter_that_is_declared_to_read_the_time_has_its_noise_whatever_its_formula() {
    let of = |time_ns: u64, follows_time| {
        let Record::Metric(rate) = metric(0, "rate", "percent") else { unreachable!() };
        let head = [Record::Metric(Box::new(Metric { follows_time, ..*rate })), kernel(0, "k", 1)];
        let rate = estimate(0, 0, Value::exact(1e6 / (time_ns as f64 + 5e4)), 20);
        run_of(Api::Cuda, [&head[..], &vec![launch(0, 0, time_ns); 20], &[rate]].concat())
    };
    let trips = |declared| trips(&of(100_000, declared), &of(103_000, declared), "rate<-1%");
    assert_eq!([true, false].map(trips), [false, true]);
}

#[test]
fn a_sampled_value_is_judged_by_its_own_interval() {
    let of = |bytes, uncertainty| {
        let Record::Estimate(it) = estimate(0, 0, sampled(bytes), 1) else { unreachable!() };
        let it = Record::Estimate(Estimate { uncertainty: Some(uncertainty), ..it });
        run_of(Api::Cuda, [metric(0, "read", "bytes"), kernel(0, "k", 1), launch(0, 0, 9), it])
    };
    assert!(!trips(&of(1e9, 0.2), &of(1.3e9, 0.2), "read>+5%"));
    assert!(trips(&of(1e9, 0.01), &of(1.07e9, 0.01), "read>+5%"));
}

#[test]
fn a_rule_that_lost_records_could_hide_never_passes() {
    let of = |calls, lost: &[Record]| {
        run_of(Api::Cuda, [&[kernel(0, "k", 1)][..], &vec![launch(0, 0, 10); calls], lost].concat())
    };
    let lost = Gap { cause: GapCause::NoRoom, from_ns: START_NS, to_ns: None, missing: None };
    let (whole, lossy) = (of(3, &[]), |calls| of(calls, &[Record::Gap(lost)]));
    let error = judge(&whole, &lossy(3), "calls>+0").unwrap_err().to_string();
    assert!(error.contains("the second profile is incomplete"), "{error}");
    assert!(judge(&lossy(3), &whole, "calls<-0").is_err());
    assert!(trips(&whole, &lossy(4), "calls>+0"), "what is left is already too much");
    assert!(!trips(&lossy(3), &whole, "calls>+0"), "the baseline can only have been higher");
}
