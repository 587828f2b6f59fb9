//! The gate on made-up runs: what it catches, and what it lets pass as noise.

use gputally_profile::Value;
use gputally_spool::*;

use crate::common::*;
use crate::diff::{Run, judge, run_of, trips};

/// A run's launch of this number, which has a time if it was timed.
pub fn nth(number: u32, work: u32, time_ns: Option<u64>) -> Record {
    let after_ns = 100_000_000 * u64::from(number);
    let kind = CallKind::Untimed { issued: Issued::Work(WorkId(work)), queue: 7 };
    let (id, span) = (CallId(number), span(after_ns, 1));
    let call = Call { id, thread: 1, span, kind, stack: None, scope: None, added_ns: 0 };
    time_ns.map_or(Record::Call(call), |ns| launch(work, after_ns, ns))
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
