//! How often the gate trips on simulated runs, with all calls timed and with those that the budget picks.

use gputally_profile::diff::{Breach, Comparison, Subject};
use gputally_spool::*;

use crate::budget::Budget;
use crate::common::*;
use crate::dice::Dice;
use crate::diff::{Run, run_of};
use crate::gate::nth;

/// A kernel's name, and the time of the call that lies at some share of the run.
type Pattern = (&'static str, fn(f64, &mut Dice) -> f64);

const PATTERNS: [Pattern; 7] = [
    ("steady", |_, _| 1e5),
    ("short", |_, _| 5e3),
    ("growing", |at, _| 2e4 + 1.8e5 * at),
    ("two phases", |at, _| if at < 0.25 { 1e6 } else { 1e5 }),
    ("by its data", |at, _| 1e5 * (1.1 + (1e6 * at * at).sin())),
    ("noisy", |_, dice| 1e5 * (0.1 * dice.normal()).exp()),
    ("interrupted", |_, dice| if dice.uniform() < 0.005 { 3e5 } else { 1e5 }),
];

/// The pace of `train_step.py` on an H200: a step of 9.2 ms has 6 layers of 59 launches, each from a
/// site of its own, and timing one costs 8.5 µs. The patterns are seven of those sites.
const LAYERS: u32 = 6;
const SITES: u32 = 59;
const LAUNCH_NS: f64 = 26_000.0;
const TIMING_NS: f64 = 8500.0;

#[derive(Clone, Copy, Debug)]
struct Profiling {
    steps: u32,
    trace_all: bool,
}

const ALL_CALLS: Profiling = Profiling { steps: 50, trace_all: true };
/// As long as `train_step.py` runs, which is 3 s.
const DEFAULT: Profiling = Profiling { steps: 300, trace_all: false };

/// 1% between calls, a slow first call, and a clock that is up to 1.5% off for the whole run. The
/// host's pace differs by up to 5% too, so that no two runs have the same windows.
fn simulated(seed: u64, slowdown: f64, profiling: Profiling) -> Run {
    let dice = &mut Dice::new(seed);
    let (clock, host) = (0.985 + 0.03 * dice.uniform(), 0.95 + 0.1 * dice.uniform());
    let budget = Budget::new(&Settings { trace_all: profiling.trace_all, ..Settings::default() });
    let mut records: Vec<_> = (0..).zip(PATTERNS).map(|(id, it)| kernel(id, it.0, 132)).collect();
    let (calls, mut now_ns) = (profiling.steps * LAYERS, 0);
    for (call, site) in (0..calls).flat_map(|call| (0..SITES).map(move |site| (call, site))) {
        now_ns += (LAUNCH_NS * host) as u64;
        let is_timed = budget.wants_timing(now_ns) | budget.is_rare(u64::from(call) + 1);
        if is_timed {
            budget.spend(now_ns, (TIMING_NS * (0.5 + dice.uniform())) as u64);
        }
        let id = site / 8;
        if let Some((_, time_ns)) = PATTERNS.get(id as usize).filter(|_| site % 8 == 0) {
            let cold = if call == 0 { 1.5 + 2.0 * dice.uniform() } else { 1.0 };
            let noise = cold * clock * (1.0 + 0.01 * dice.normal());
            let ns = slowdown * noise * time_ns(f64::from(call) / f64::from(calls), dice);
            records.push(nth(call * SITES + site, id, is_timed.then_some(ns as u64)));
        }
    }
    run_of(Api::Cuda, records)
}

/// For each pattern, the pairs of runs in which it trips `time_ns>+5%`, and is undecided.
#[derive(Debug, Default, PartialEq)]
struct Alarms {
    tripped: [u64; PATTERNS.len()],
    undecided: [u64; PATTERNS.len()],
}

impl Alarms {
    fn add(&mut self, before: &Run, after: &Run) {
        let comparison = Comparison::of_profiles(&before.0, &after.0).unwrap();
        let verdict = comparison.judge(&"time_ns>+5%".parse().unwrap()).unwrap();
        let pattern = |breach: &Breach| {
            let Subject::Name(pair) = breach.subject else { panic!("{breach:?}") };
            PATTERNS.iter().position(|it| it.0 == &*comparison.pairs[pair].name).unwrap()
        };
        verdict.breaches.iter().for_each(|it| self.tripped[pattern(it)] += 1);
        verdict.undecided.iter().for_each(|it| self.undecided[pattern(it)] += 1);
    }

    /// The fewest pairs in which a pattern did not pass. The short one takes 0.6% of the time, and by
    /// default a tenth more of that is within the margin for minor kernels.
    fn fewest_stopped(&self) -> u64 {
        let major = (0..PATTERNS.len()).filter(|&it| PATTERNS[it].0 != "short");
        major.map(|it| self.tripped[it] + self.undecided[it]).min().unwrap()
    }
}

/// Of equal runs, and of runs that are 10% slower.
fn alarms(pairs: u64, profiling: Profiling) -> [Alarms; 2] {
    let mut alarms = [Alarms::default(), Alarms::default()];
    for seed in (0..pairs).map(|pair| 3 * pair) {
        let before = simulated(seed, 1.0, profiling);
        alarms[0].add(&before, &simulated(seed + 1, 1.0, profiling));
        alarms[1].add(&before, &simulated(seed + 2, 1.1, profiling));
    }
    alarms
}

#[test]
fn with_all_calls_timed_equal_runs_pass_and_twice_the_limit_trips_in_19_pairs_of_20() {
    let [equal, slower] = alarms(20, ALL_CALLS);
    assert_eq!(equal, Alarms::default());
    assert!(slower.tripped.iter().all(|&pairs| pairs >= 19), "{slower:?}");
}

#[test]
fn by_default_equal_runs_do_not_trip_and_twice_the_limit_does_not_pass() {
    let [equal, slower] = alarms(8, DEFAULT);
    assert_eq!(equal.tripped, [0; PATTERNS.len()]);
    assert_eq!(slower.fewest_stopped(), 8, "{slower:?}");
}

#[test]
#[ignore = "the benchmark behind the gate's rows in docs/figures.md"]
fn rates_of_alarms() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |it| it.parse().unwrap());
    let (pairs, steps) = (u64::from(setting("PAIRS", 40)), setting("STEPS", DEFAULT.steps));
    println!("of {pairs} pairs: {:?}", PATTERNS.map(|pattern| pattern.0));
    for profiling in [Profiling { steps, ..DEFAULT }, ALL_CALLS] {
        let [equal, slower] = alarms(pairs, profiling);
        println!("{profiling:?}\n  equal: {equal:?}\n  10% slower: {slower:?}");
        assert!(equal.tripped.iter().sum::<u64>() <= pairs / 100);
        assert!(slower.fewest_stopped() >= pairs * 95 / 100);
    }
}
