//! A plan's passes on one GPU, as a rotation uses them.
//!
//! The rotation's metrics are the plan's slots, and after them the instructions of all instances.
//! Its pass 0 is the one that counts those, so that dead counters show before anything is kept.

use std::ops::Range;

use gputally_attribution::Outcome;
use gputally_attribution::exact::{Meter, Metric, Rotation};
use gputally_core::{Event, Plan, Query};
use gputally_rocm::{Aqlprofile, CounterPass, Error, Gpu, Hsa, Packet, Result, Selection};
use serde::{Deserialize, Serialize};

const RANGES_IN_A_PASS: usize = 256;

/// The sums of the launches that were joined.
#[derive(Serialize, Deserialize)]
pub struct Counts {
    sums: Vec<f64>,
    /// For each pass.
    launches: Vec<u32>,
}

struct Pass {
    packets: CounterPass,
    events: Vec<Event>,
    slots: Range<usize>,
}

pub struct Passes {
    plan: Plan,
    all: Vec<Pass>,
    /// The places of the instructions' instances in pass 0.
    check: Range<usize>,
    open: usize,
    /// The counts of each launch of the open pass.
    ranges: Vec<Vec<f64>>,
}

impl Passes {
    pub fn new(
        hsa: &Hsa,
        gpu: &Gpu,
        aqlprofile: Aqlprofile,
        selection: &Selection,
    ) -> Result<Self> {
        let (plan, (check_pass, check)) = (selection.plan.clone(), selection.check.clone());
        let mut all: Vec<Pass> = Vec::new();
        for events in plan.passes().iter().map(|pass| pass.events()) {
            let first = all.last().map_or(0, |before| before.slots.end);
            let packets = aqlprofile.pass(hsa, gpu, plan.hardware(), events)?;
            all.push(Pass { packets, events: events.into(), slots: first..first + events.len() });
        }
        all.swap(0, check_pass);
        Ok(Self { plan, all, check, open: 0, ranges: Vec::new() })
    }

    pub fn new_rotation(&self) -> Rotation<Counts> {
        let count = Metric { additive: true, ..Metric::default() };
        let mut metrics = vec![count; self.plan.slots()];
        metrics.push(Metric { is_check: true, ..count });
        Rotation::new(self.all.len(), metrics)
    }

    pub fn around(&mut self, dispatch: Packet) -> impl Iterator<Item = Packet> {
        self.all[self.open].packets.around(dispatch)
    }

    /// Adds the launch that has just run to the open pass.
    pub fn read(&mut self, duration_ns: u64, invocations: u64) -> Result<()> {
        let pass = &self.all[self.open];
        let mut counts = pass.packets.counts()?;
        if self.open == 0 && counts[self.check.clone()].iter().all(|&count| count == 0.0) {
            return Err(Error::new(
                "the counters read 0 for a kernel that ran, as they do at some power levels",
                "run `sudo amd-smi set --perf-level STABLE_STD` first",
            ));
        }
        for (count, event) in counts.iter_mut().zip(&pass.events) {
            match event {
                Event::Hardware(_) => {}
                Event::Query(Query::TimeNs) => *count = duration_ns as f64,
                Event::Query(Query::ComputeInvocations) => *count = invocations as f64,
                _ => *count = f64::NAN,
            }
        }
        self.ranges.push(counts);
        Ok(())
    }

    /// An event's instances err together, though a formula's interval takes its inputs to be
    /// independent. Each one's error grows to make up for that.
    pub fn pooled(&self, mut outcome: Outcome) -> Outcome {
        let events = self.plan.passes().iter().flat_map(|pass| pass.events());
        outcome.errors.truncate(self.plan.slots());
        for (error, event) in outcome.errors.iter_mut().zip(events) {
            if let Event::Hardware(event) = event {
                *error *= f64::from(self.plan.hardware().block(*event).instances).sqrt();
            }
        }
        outcome
    }

    /// The metrics, from each slot's value.
    fn with_check(&self, mut slots: Vec<f64>) -> Vec<f64> {
        slots.push(slots[self.all[0].slots.clone()][self.check.clone()].iter().sum());
        slots
    }
}

impl Meter for Passes {
    type Counts = Counts;
    type Error = Error;

    fn capacity(&self) -> usize {
        RANGES_IN_A_PASS
    }

    /// The rotation keeps a kind's means beside its sums.
    fn counts_bytes(&self) -> usize {
        2 * size_of::<f64>() * self.plan.slots()
    }

    fn begin_pass(&mut self, pass: usize) -> Result<()> {
        self.open = pass;
        self.ranges.clear();
        Ok(())
    }

    fn end_pass(&mut self) -> Result<usize> {
        Ok(self.ranges.len())
    }

    fn values_of_range(&self, range: usize) -> Result<Vec<f64>> {
        let mut slots = vec![f64::NAN; self.plan.slots()];
        slots[self.all[self.open].slots.clone()].copy_from_slice(&self.ranges[range]);
        Ok(self.with_check(slots))
    }

    fn join(&self, range: usize, counts: &mut Option<Counts>) -> Result<()> {
        let Counts { sums, launches } = counts.get_or_insert_with(|| Counts {
            sums: vec![0.0; self.plan.slots()],
            launches: vec![0; self.all.len()],
        });
        let sums = &mut sums[self.all[self.open].slots.clone()];
        sums.iter_mut().zip(&self.ranges[range]).for_each(|(sum, count)| *sum += count);
        launches[self.open] += 1;
        Ok(())
    }

    fn values(&self, counts: &Counts) -> Result<Vec<f64>> {
        let mut means = counts.sums.clone();
        // A pass with no launch gives NaN.
        for (pass, &launches) in self.all.iter().zip(&counts.launches) {
            means[pass.slots.clone()].iter_mut().for_each(|sum| *sum /= f64::from(launches));
        }
        Ok(self.with_check(means))
    }

    fn values_of_sum(&self, parts: &[(&Counts, f64)]) -> Result<Vec<f64>> {
        let mut total = vec![0.0; self.plan.slots() + 1];
        for (counts, times) in parts {
            let values = self.values(counts)?;
            total.iter_mut().zip(values).for_each(|(total, value)| *total += times * value);
        }
        Ok(total)
    }
}
