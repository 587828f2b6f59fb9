//! Rules on the changes between two profiles.

use gputally_profile::diff::{Comparison, Rule, RuleError, Verdict};
use gputally_profile::{Profile, Value};
use gputally_spool::*;

use crate::common::*;

/// Keeps its folder alive.
pub struct Run(pub Profile, #[allow(dead_code)] Spool);

pub fn run_of(api: Api, records: impl IntoIterator<Item = Record>) -> Run {
    let spool = Spool::of([gpu(api, 1)].into_iter().chain(records));
    Run(spool.build(), spool)
}

pub fn judge(before: &Run, after: &Run, rule: &str) -> Result<Verdict, RuleError> {
    Comparison::of_profiles(&before.0, &after.0).unwrap().judge(&rule.parse()?)
}

pub fn trips(before: &Run, after: &Run, rule: &str) -> bool {
    judge(before, after, rule).unwrap().tripped()
}

/// Dispatches of one name, with these invocations.
fn dispatches(name: &str, invocations: &[u64]) -> Run {
    let head = [metric(0, "compute_invocations", "count"), work(0, WorkKind::Dispatch, name)];
    let launches = invocations.iter().map(|&count| counted(0, 1000, &[(0, count)]));
    run_of(Api::Vulkan, head.into_iter().chain(launches))
}

/// 180 calls of two sizes in turn, with 8% of jitter, a slow first call, and a clock that is up to
/// 2% off for the whole run.
fn noisy(seed: u64, slowdown: f64) -> Run {
    let mut state = seed;
    let mut uniform = move || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    };
    let (warm_up, clock) = (100.0 + 90.0 * uniform(), 1.0 + 0.02 * uniform());
    let launches = (0..180).map(|call| {
        let size = [warm_up, 1.0, 4.0][if call == 0 { 0 } else { 1 + call % 2 }];
        launch(0, 0, (1e5 * size * clock * slowdown * (1.0 + 0.08 * uniform())) as u64)
    });
    run_of(Api::Cuda, [kernel(0, "gemm", 132)].into_iter().chain(launches))
}

fn with_traffic(bytes: Value) -> Run {
    let head = [metric(0, "dram_read_bytes", "bytes"), kernel(0, "k", 1), kernel(1, "other", 1)];
    let estimates = [estimate(0, 0, bytes, 1), estimate(1, 0, sampled(1e9), 1)];
    run_of(
        Api::Cuda,
        head.into_iter().chain([launch(0, 0, 1000), launch(1, 0, 1000)]).chain(estimates),
    )
}

#[test]
fn a_fifth_more_work_trips_and_the_same_work_passes() {
    let (rule, base) = ("compute_invocations>+5%", dispatches("blur", &[1000; 5]));
    assert!(!trips(&base, &dispatches("blur", &[1000; 5]), rule));
    assert!(trips(&base, &dispatches("blur", &[1200; 5]), rule));
    assert!(trips(&base, &dispatches("blur", &[1000; 6]), rule), "more calls are more work");
    assert!(!trips(&base, &dispatches("blur", &[2500; 2]), rule), "the total is what counts");
}

#[test]
fn the_spread_of_an_exact_count_excuses_nothing() {
    let (before, after) = (dispatches("blur", &[1, 9000, 1]), dispatches("blur", &[1, 9001, 1]));
    assert!(trips(&before, &after, "compute_invocations>+0%"));
    assert!(trips(&after, &before, "compute_invocations<-0.5"));
}

#[test]
fn a_change_right_at_the_limit_trips_only_with_an_equals_sign() {
    let (before, after) =
        (dispatches("blur", &[100, 100, 100]), dispatches("blur", &[100, 100, 115]));
    assert!(!trips(&before, &after, "compute_invocations>+5%"));
    assert!(trips(&before, &after, " Compute_Invocations >= 5 % "));
    assert!(!trips(&before, &after, "compute_invocations<-5%"));
    let nothing = dispatches("blur", &[0]);
    assert!(!trips(&nothing, &nothing, "compute_invocations>=+5%"));
    assert!(trips(&nothing, &after, "compute_invocations>+500%"));
}

#[test]
fn a_kernels_shapes_are_added_up() {
    let of = |blocks: &[u32]| {
        let rows = (0..).zip(blocks).flat_map(|(id, &n)| [kernel(id, "k", n), launch(id, 0, 10)]);
        run_of(Api::Cuda, rows)
    };
    assert!(!trips(&of(&[10, 30]), &of(&[15, 25]), "compute_invocations>+0%"));
    assert!(trips(&of(&[10, 30]), &of(&[48]), "compute_invocations>+5%"));
}

#[test]
fn a_renamed_row_passes_unless_it_does_more() {
    let (rule, base) = ("compute_invocations>+5%", dispatches("old", &[1000]));
    assert!(!trips(&base, &dispatches("new", &[1000]), rule));
    assert!(trips(&base, &dispatches("new", &[1200]), rule));
}

#[test]
fn ten_pairs_of_noisy_runs_raise_no_alarm_and_a_fifth_more_time_does() {
    let mut excused = 0;
    for seed in 0..10 {
        let before = noisy(seed, 1.0);
        let verdict = judge(&before, &noisy(100 + seed, 1.0), "time_ns>+5%").unwrap();
        assert!(!verdict.tripped(), "{verdict:?}");
        excused += verdict.excused.len();
        assert!(trips(&before, &noisy(seed, 1.2), "time_ns>+5%"));
    }
    assert!(excused > 0, "without the noise, some pair would have tripped");
}

#[test]
fn a_sampled_value_has_noise_and_the_same_exact_one_has_none() {
    let rule = "dram_read_bytes>+5%";
    assert!(!trips(&with_traffic(sampled(1e9)), &with_traffic(sampled(1.08e9)), rule));
    assert!(trips(&with_traffic(sampled(1e9)), &with_traffic(sampled(1.2e9)), rule));
    assert!(trips(&with_traffic(Value::exact(1e9)), &with_traffic(Value::exact(1.08e9)), rule));
}

#[test]
fn a_rule_on_what_was_not_measured_is_an_error() {
    let error = |before, after, rule| judge(before, after, rule).unwrap_err().to_string();
    let (blur, empty) = (dispatches("blur", &[1]), run_of(Api::Vulkan, []));
    assert!(error(&blur, &blur, "dram_read_bytes>+5%").contains("it was not collected"));
    assert!(error(&blur, &blur, "input_vertices>+5%").contains("no row of the first"));
    assert!(error(&blur, &empty, "time_ns>+5%").contains("no row of the second"));
    assert!(error(&blur, &blur, "time>+5%").contains("the nearest are time_ns"));
    let (known, lost) = (with_traffic(sampled(1e9)), with_traffic(Value::unavailable("busy")));
    assert!(
        error(&known, &lost, "dram_read_bytes>+5%")
            .ends_with("second file lacks the metric for k: busy")
    );
}

#[test]
fn a_renamed_kernel_that_was_not_measured_before_is_no_rise_from_0() {
    let of = |name, bytes| {
        let head = [metric(0, "dram_read_bytes", "bytes"), kernel(0, name, 1), kernel(1, "k", 1)];
        let rest = [launch(0, 0, 10), launch(1, 0, 1000), estimate(1, 0, sampled(1e9), 1)];
        run_of(Api::Cuda, head.into_iter().chain(rest).chain([estimate(0, 0, bytes, 1)]))
    };
    let (before, after) = (of("old", Value::unavailable("too brief")), of("new", sampled(1e8)));
    let verdict = judge(&before, &after, "dram_read_bytes>+5%").unwrap();
    assert_eq!((verdict.tripped(), verdict.checked, verdict.unchecked), (false, 1, 1));
}

#[test]
fn a_rule_that_could_mean_two_things_is_refused() {
    for (rule, hint) in [
        ("time_ns", "quote it"),
        ("time_ns<5%", "needs a sign"),
        ("time_ns>1000", "needs a sign"),
        ("time_ns>+2,5%", "decimal point"),
        ("time_ns>+1kB", "no unit"),
        ("step.median>16", "needs a unit"),
        ("step.tail>+5%", "step.p99"),
        ("time_ns>+NaN", "plain number"),
    ] {
        assert!(rule.parse::<Rule>().unwrap_err().to_string().contains(hint), "{rule}");
    }
}

#[test]
fn different_devices_and_modes_are_compared_with_a_warning() {
    let Record::Device(mut other) = gpu(Api::Cuda, 2) else { unreachable!() };
    other.name = "Other GPU".into();
    let work = || [kernel(0, "k", 1), launch(0, 0, 10)];
    let before = run_of(Api::Cuda, work());
    let after =
        run_of(Api::Cuda, [run(Mode::Exact, &[]), Record::Device(other)].into_iter().chain(work()));
    let comparison = Comparison::of_profiles(&before.0, &after.0).unwrap();
    assert_eq!(
        comparison.warnings,
        [
            "the profiles are from different devices: Test GPU and Other GPU",
            "the profiles are from different modes: sampled and exact",
        ]
    );
    assert!(comparison.pairs[0].is_matched());
}

#[test]
fn a_kernel_that_takes_more_registers_loses_occupancy() {
    use gputally_occupancy::{Kernel, Row, Target};
    let binary = |registers| {
        let mut kernel = Kernel::new(256);
        kernel.registers = registers;
        [Row::from(Target::find("sm_90").unwrap().occupancy(&kernel).unwrap())]
    };
    let comparison = Comparison::of_binaries(&binary(32), &binary(64));
    let judge = |rule: &str| comparison.judge(&rule.parse().unwrap());
    // 65,536 registers hold 2,048 threads at 32 each, and 1,024 at 64.
    let change = judge("occupancy<-10%").unwrap().breaches[0].change;
    assert_eq!((change.before.value, change.after.value), (1.0, 0.5));
    assert!(!judge("registers>+32").unwrap().tripped());
    assert!(judge("vgprs>+0").is_err() && judge("occupancy>50%").is_err());
}

#[test]
fn a_total_follows_the_calls_only_if_each_call_does_the_same() {
    let follows = |after: &[u64]| {
        let (before, after) = (dispatches("blur", &[70; 3]), dispatches("blur", after));
        let comparison = Comparison::of_profiles(&before.0, &after.0).unwrap();
        let metric = comparison.metrics.iter().position(|it| it.name == "compute_invocations");
        comparison.follows_calls(&comparison.pairs[0], metric.unwrap())
    };
    assert_eq!([&[70; 7][..], &[71; 7], &[71; 3]].map(follows), [true, false, false]);
}
