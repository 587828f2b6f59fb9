//! The rotation, on a simulated GPU whose kernels' counts are known by arithmetic.

use std::collections::BTreeMap;

use gputally_attribution::exact::{Meter, Metric, Rotation, Traced};
use gputally_attribution::{Outcome, RowKey, Site};
use gputally_core::Quality;
use gputally_spool::Reason;
use proptest::prelude::*;

/// Pass 0 counts instructions, pass 1 hits, and pass 2 lookups.
const PASSES: usize = 3;
const INSTRUCTIONS: usize = 0;
const HITS: usize = 1;
const HIT_RATE: usize = 2;
/// The greater of hits and lookups, which gives a number as soon as either is in.
const BUSIEST: usize = 3;

#[derive(Clone, Copy, Debug)]
struct Kernel {
    row: u64,
    time_ns: u64,
    counts: [f64; PASSES],
    in_graph: bool,
}

/// `work` makes everything larger, and the hit rate is `hits` in 10.
fn kernel(row: u64, work: u64, hits: u64) -> Kernel {
    let counts = [1000 * work, hits * work, 10 * work].map(|count| count as f64);
    Kernel { row, time_ns: 20_000 * work, counts, in_graph: false }
}

/// For each pass, a sum and the number of its terms.
type Counts = [(f64, f64); PASSES];

#[derive(Default)]
struct Gpu {
    pass: usize,
    ranges: Vec<f64>,
    passes_opened: usize,
    counts_bytes: usize,
    has_failed: bool,
}

fn metrics(counts: &Counts) -> Vec<f64> {
    let [instructions, hits, lookups] = counts.map(|(sum, terms)| sum / terms);
    vec![instructions, hits, hits / lookups, hits.max(lookups)]
}

impl Meter for Gpu {
    type Counts = Counts;
    type Error = &'static str;

    fn capacity(&self) -> usize {
        16
    }

    fn counts_bytes(&self) -> usize {
        self.counts_bytes
    }

    fn begin_pass(&mut self, pass: usize) -> Result<(), Self::Error> {
        (self.pass, self.ranges) = (pass, Vec::new());
        self.passes_opened += 1;
        Ok(())
    }

    fn end_pass(&mut self) -> Result<usize, Self::Error> {
        if self.has_failed { Err("the meter failed") } else { Ok(self.ranges.len()) }
    }

    fn values_of_range(&self, range: usize) -> Result<Vec<f64>, Self::Error> {
        let mut counts = None;
        self.join(range, &mut counts)?;
        self.values(&counts.unwrap())
    }

    fn join(&self, range: usize, counts: &mut Option<Counts>) -> Result<(), Self::Error> {
        let counts = counts.get_or_insert_default();
        counts[self.pass] = (counts[self.pass].0 + self.ranges[range], counts[self.pass].1 + 1.0);
        Ok(())
    }

    fn values(&self, counts: &Counts) -> Result<Vec<f64>, Self::Error> {
        Ok(metrics(counts))
    }

    fn values_of_sum(&self, parts: &[(&Counts, f64)]) -> Result<Vec<f64>, Self::Error> {
        let sum =
            |pass: usize| parts.iter().map(|(it, times)| times * it[pass].0 / it[pass].1).sum();
        Ok(metrics(&std::array::from_fn(|pass| (sum(pass), 1.0))))
    }
}

struct Program {
    rotation: Rotation<Counts>,
    gpu: Gpu,
    after: RowKey,
    launches: u32,
    now_ns: u64,
    measured: Vec<u64>,
}

impl Program {
    fn new() -> Self {
        Self::counting_hits(false)
    }

    fn counting_hits(slows_kernels: bool) -> Self {
        let additive = Metric { additive: true, ..Metric::default() };
        let metrics = vec![
            Metric { is_check: true, ..additive },
            Metric { slows_kernels, ..additive },
            Metric { bound: Some(1.0), ..Metric::default() },
            Metric { needs_every_pass: true, ..additive },
        ];
        Self::with(Rotation::new(PASSES, metrics))
    }

    fn with(rotation: Rotation<Counts>) -> Self {
        let (gpu, after, measured) = Default::default();
        Self { rotation, gpu, after, launches: 0, now_ns: 0, measured }
    }

    fn run(&mut self, step: &[Kernel], steps: usize) -> &mut Self {
        for kernel in step.iter().cycle().take(steps * step.len()) {
            let row = RowKey(kernel.row);
            let site = Site { row, after: std::mem::replace(&mut self.after, row) };
            self.launches += 1;
            self.now_ns += kernel.time_ns;
            let (mut duration_ns, in_graph) = (kernel.time_ns, kernel.in_graph);
            if !kernel.in_graph
                && self.rotation.arrive(site, self.now_ns)
                && self.rotation.prepare(site, self.now_ns, &mut self.gpu).unwrap()
            {
                self.gpu.ranges.push(kernel.counts[self.gpu.pass]);
                self.rotation.measuring(site, self.launches, self.now_ns);
                self.measured.push(kernel.row);
                if self.rotation.slows_kernels() && self.gpu.pass == HITS {
                    duration_ns *= 10;
                }
            }
            self.rotation.observe(Traced {
                site,
                correlation: self.launches,
                duration_ns,
                in_graph,
            });
        }
        self
    }

    fn end(&mut self) -> BTreeMap<u64, Outcome> {
        self.rotation.close_pass(&mut self.gpu).unwrap();
        let outcomes = self.rotation.outcomes(true, Some(&self.gpu), None);
        outcomes.into_iter().map(|outcome| (outcome.row.0, outcome)).collect()
    }
}

fn numbers(values: &[(f64, Quality)]) -> Vec<f64> {
    values.iter().map(|(number, _)| (number * 1e6).round() / 1e6).collect()
}

#[test]
fn a_hit_rate_over_its_bound_is_never_exact_and_far_over_it_is_withheld() {
    let with_hits = |row, hits| Kernel { counts: [1000.0, hits, 100.0], ..kernel(row, 1, 0) };
    let step = [with_hits(1, 100.0), with_hits(2, 104.0), with_hits(3, 150.0)];
    let rows = Program::new().run(&step, 20).end();
    assert_eq!(rows[&1].values[HIT_RATE], (1.0, Quality::Exact));
    assert_eq!(rows[&2].values[HIT_RATE], (1.0, Quality::Sampled));
    assert!(rows[&2].doubt.as_ref().unwrap().contains("more than is possible"));
    assert!(rows[&3].values[HIT_RATE].0.is_nan() && rows[&3].reason.text().contains("impossible"));
    assert_eq!(rows[&3].values[HITS], (150.0, Quality::Exact));
}

#[test]
fn a_ratio_of_accesses_that_a_kernel_does_not_make_is_unavailable_and_not_zero() {
    let additive = Metric { additive: true, ..Metric::default() };
    let ratio = Metric { is_void_at_zero: true, ..Metric::default() };
    let metrics = vec![Metric { is_check: true, ..additive }, additive, ratio, additive];
    let step = [kernel(1, 1, 0), kernel(2, 1, 5)];
    let rows = Program::with(Rotation::new(PASSES, metrics)).run(&step, 20).end();
    assert!(rows[&1].values[HIT_RATE].0.is_nan() && rows[&1].reason.text().contains("no accesses"));
    assert_eq!((rows[&1].values[HITS].0, rows[&2].values[HIT_RATE].0), (0.0, 0.5));
}

#[test]
fn a_few_launches_of_each_kind_are_measured_and_then_no_more() {
    let layers = [kernel(1, 1, 5), kernel(2, 3, 2)].repeat(6);
    let step = [layers, vec![kernel(3, 2, 9)]].concat();
    let mut program = Program::new();
    let measured_early = program.run(&step, 8).measured.len();
    let rows = program.run(&step, 100).end();

    assert_eq!(numbers(&rows[&2].values), [3000.0, 6.0, 0.2, 30.0]);
    assert!(rows.values().flat_map(|row| &row.values).all(|value| value.1 == Quality::Exact));
    // Four sites, each with its passes, and the first of those twice.
    assert!(measured_early <= 4 * (PASSES + 1) + 1, "{measured_early}");
    assert_eq!(program.measured.len(), measured_early);
    assert!(program.gpu.passes_opened <= 2 * PASSES, "{}", program.gpu.passes_opened);
}

#[test]
fn launches_of_one_shape_with_ten_times_the_work_are_never_joined() {
    let (small, large) = (kernel(1, 1, 8), kernel(1, 10, 2));
    let rows = Program::new().run(&[small, small, small, large], 50).end();

    let parts: Vec<_> =
        rows[&1].parts.iter().map(|part| (part.share, numbers(&part.values))).collect();
    assert_eq!(
        parts,
        [(0.75, vec![1000.0, 8.0, 0.8, 10.0]), (0.25, vec![10000.0, 20.0, 0.2, 100.0])]
    );
    // The row's ratio is that of its sums, (3 * 8 + 20) / (3 * 10 + 100), not a mean of ratios.
    assert_eq!(numbers(&rows[&1].values)[..3], [3250.0, 11.0, 0.338462]);
}

#[test]
fn launches_that_take_as_long_and_differ_in_instructions_are_not_joined_and_say_so() {
    let large = Kernel { time_ns: 20_000, ..kernel(1, 10, 2) };
    let row = &Program::new().run(&[kernel(1, 1, 8), large], 50).end()[&1];

    assert_eq!(row.values[INSTRUCTIONS].1, Quality::Sampled);
    assert!(row.values[HIT_RATE].0.is_nan() && row.reason.text().contains("not joined"));
    assert!(row.remark.as_ref().unwrap().contains("90% in instructions"));
}

#[test]
fn a_pass_that_slows_kernels_is_joined_by_site_unless_the_work_there_varies() {
    let (small, large) = (kernel(1, 1, 8), kernel(1, 10, 2));
    let by_site = [kernel(2, 1, 5), small, kernel(3, 1, 5), large];
    let rows = Program::counting_hits(true).run(&by_site, 50).end();
    assert_eq!(numbers(&rows[&1].values)[..2], [5500.0, 14.0]);
    assert!(rows[&1].values[HITS].1 == Quality::Exact && rows[&1].remark.is_none());

    let row = &Program::counting_hits(true).run(&[small, small, small, large], 50).end()[&1];
    assert!(row.values[HITS].0.is_nan() && row.reason.text().contains("cannot be told apart"));
}

#[test]
fn a_kind_that_never_comes_again_does_not_keep_the_others_from_their_passes() {
    let mut program = Program::new();
    program.rotation.observe(slow_start(1));
    program.rotation.observe(slow_start(2));
    let rows = program.run(&[kernel(2, 1, 5), kernel(1, 1, 5)], 12).end();

    assert_eq!(numbers(&rows[&2].values), [1000.0, 5.0, 0.5, 10.0]);
}

fn slow_start(call: u32) -> Traced {
    let site = Site { row: RowKey(1), after: RowKey(2) };
    Traced { site, correlation: u32::MAX - call, duration_ns: 900_000, in_graph: false }
}

#[test]
fn a_program_that_repeats_too_little_keeps_what_its_passes_gave() {
    let row = &Program::new().run(&[kernel(1, 1, 5)], 4).end()[&1];

    assert_eq!((row.values[INSTRUCTIONS].0, row.values[HITS].0), (1000.0, 5.0));
    assert!(row.values[HIT_RATE].0.is_nan() && row.values[BUSIEST].0.is_nan());
    assert!(row.reason.text().contains("2 of 3 passes") && row.reason.text().contains("--rerun"));
}

#[test]
fn a_failure_keeps_the_passes_before_it_and_is_the_reason_for_the_rest() {
    let mut program = Program::new();
    let Program { rotation, gpu, .. } = program.run(&[kernel(1, 1, 5)], 4);
    gpu.has_failed = true;
    let failure = rotation.close_pass(gpu).unwrap_err().into();
    let row = &rotation.outcomes(true, Some(gpu), Some(&failure))[0];

    assert_eq!(row.values[INSTRUCTIONS], (1000.0, Quality::Exact));
    assert!(row.values[HITS].0.is_nan() && row.reason.text() == "the meter failed");
}

#[test]
fn kernels_that_run_once_get_every_pass_from_one_more_run_for_each() {
    let step = [kernel(1, 1, 5), kernel(2, 4, 1), kernel(2, 40, 3)];
    let mut program = Program::new();
    let (mut rows, mut runs) = (program.run(&step, 1).end(), 1);
    while program.rotation.wants_rerun() {
        let stored = postcard::to_stdvec(&program.rotation).unwrap();
        program =
            Program::with(postcard::from_bytes::<Rotation<Counts>>(&stored).unwrap().resume());
        (rows, runs) = (program.run(&step, 1).end(), runs + 1);
    }

    assert_eq!(runs, 1 + PASSES);
    assert_eq!(numbers(&rows[&1].values), [1000.0, 5.0, 0.5, 10.0]);
    assert_eq!(numbers(&rows[&2].values)[..2], [22_000.0, 62.0]);
}

#[test]
fn kernels_with_peers_or_in_graphs_are_never_measured_and_say_why() {
    let mut program = Program::new();
    program.rotation.exclude(RowKey(1), Reason::HasPeers);
    let step = [kernel(1, 1, 5), Kernel { in_graph: true, ..kernel(2, 1, 5) }, kernel(3, 1, 5)];
    let rows = program.run(&step, 20).end();

    assert!(program.measured.iter().all(|row| *row == 3) && !program.rotation.wants_rerun());
    assert_eq!((&rows[&1].reason, &rows[&2].reason), (&Reason::HasPeers, &Reason::InAGraph));
}

#[test]
fn more_kinds_than_fit_in_memory_are_measured_in_rounds() {
    let step: Vec<_> = (1..=30).map(|row| kernel(row, row, 5)).collect();
    let mut program = Program::new();
    program.gpu.counts_bytes = 24 << 20;
    // The probe closes a pass in which nothing has been measured for a while.
    let first_round = program.run(&step, 10).end();
    let rows = (0..4).map(|_| program.run(&step, 10).end()).last().unwrap();

    assert_eq!(first_round.values().filter(|outcome| outcome.launches > 0).count(), 8);
    assert!(rows.iter().all(|(row, outcome)| outcome.values[BUSIEST].0 == 10.0 * *row as f64));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_repeating_program_gets_each_rows_true_mean(
        launches in prop::collection::vec((1..6_u64, prop::sample::select(vec![1_u64, 3, 10])), 1..25),
    ) {
        let step: Vec<_> = launches.iter().map(|(row, work)| kernel(*row, *work, *row)).collect();
        for (row, outcome) in Program::new().run(&step, 200).end() {
            let own: Vec<_> = step.iter().filter(|kernel| kernel.row == row).collect();
            let mean = own.iter().map(|kernel| kernel.counts[HITS]).sum::<f64>() / own.len() as f64;
            prop_assert!((outcome.values[HITS].0 / mean - 1.0).abs() < 1e-9, "{outcome:?}");
            prop_assert!((outcome.values[HIT_RATE].0 - row as f64 / 10.0).abs() < 1e-9);
            prop_assert_eq!(outcome.values[HIT_RATE].1, Quality::Exact);
        }
    }
}
