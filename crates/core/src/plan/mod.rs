//! Plans: which events each pass collects, and how the counters follow from them.

mod blocks;
mod compute;
mod driver;
mod limit;
mod packing;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use limit::Limit;

use crate::catalog::EventRun;
use crate::formula::{Program, ProgramBuilder};
use crate::{Catalog, Counter, Error, Event, Hardware, Query, Result, SampleType, Stage};

/// How passes are planned.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlanOptions {
    /// The most hardware events in a pass, counting each instance's, beside the hardware's own
    /// limits. The instances of one event are never parted, so one event alone may exceed it.
    pub max_events_per_pass: Option<usize>,
}

impl PlanOptions {
    /// Passes no larger than GPUPerfAPI's, which stops at 120 events.
    pub fn capped_like_gpa() -> Self {
        Self { max_events_per_pass: Some(120) }
    }
}

/// Counters, and the passes that collect them. Clones share it.
#[derive(Clone)]
pub struct Plan(Arc<Planned>);

struct Planned {
    sample_type: SampleType,
    identity: Arc<()>,
    hardware: Arc<Hardware>,
    counters: Vec<Arc<Counter>>,
    passes: Vec<PassPlan>,
    /// For each counter, where its inputs are among the events of all passes.
    inputs: Vec<Vec<Range<usize>>>,
    program: Program,
}

/// What one repetition of the work collects.
#[derive(Clone, Debug, Default)]
pub struct PassPlan {
    events: Vec<Event>,
    first_slot: usize,
    counters: Vec<usize>,
    stage: Option<Stage>,
    timing: bool,
    job: Option<DriverJob>,
    limit: Option<Limit>,
}

/// Driver counters that are set up as one. Nearly always they take one pass; where they take more,
/// the passes follow one another, and the values are those of the last.
#[derive(Clone, Debug)]
pub struct DriverJob {
    /// All of the job's events, each an [`Event::Driver`].
    pub events: Arc<[Event]>,
    /// Which of the job's passes this is, from 0.
    pub pass: usize,
    /// How many passes the job takes.
    pub passes: usize,
}

impl PassPlan {
    /// The events whose values this pass gives, sorted: queries, hardware events, driver counters.
    #[doc(hidden)]
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// The stage mask of the shader blocks, if the pass uses any.
    #[doc(hidden)]
    pub fn stage(&self) -> Option<Stage> {
        self.stage
    }

    /// The driver's counters that are active in this pass.
    #[doc(hidden)]
    pub fn driver_job(&self) -> Option<&DriverJob> {
        self.job.as_ref()
    }

    /// The counters that have an input in this pass, as indices into [`Plan::counters`].
    pub fn counters(&self) -> &[usize] {
        &self.counters
    }

    /// The limit that keeps this pass's events out of the earlier ones. The first pass has none.
    pub fn forced_by(&self) -> Option<&Limit> {
        self.limit.as_ref()
    }
}

/// For each counter, the pass of each of its inputs.
type Homes = Vec<FxHashMap<EventRun, usize>>;

impl Plan {
    /// Plans counters of `catalog`, each named once.
    #[doc(hidden)]
    pub fn new(
        catalog: &Catalog,
        counters: Vec<Arc<Counter>>,
        options: &PlanOptions,
    ) -> Result<Self> {
        let sample_type = catalog.sample_type();
        check_counters(sample_type, &counters)?;
        let demands: Vec<_> = counters.iter().map(|counter| counter.expr.runs()).collect();
        for counter in &counters {
            if let Some(reason) = catalog.uncountable(counter) {
                return Err(Error::CounterUnavailable { name: counter.name().into(), reason });
            }
        }
        let (mut passes, homes) = schedule(catalog, &demands, options)?;
        if sample_type.streams() && passes.len() > 1 {
            let counter = counters[first_too_many(catalog, &demands, options)].name().into();
            return Err(Error::NeedsSecondPass { counter });
        }
        fill_passes(&mut passes, &homes);
        let (program, inputs) = compile(&counters, &passes, &homes);
        let (identity, hardware) = (Arc::clone(catalog.identity()), Arc::clone(catalog.hardware()));
        Ok(Self(Arc::new(Planned {
            sample_type,
            identity,
            hardware,
            counters,
            passes,
            inputs,
            program,
        })))
    }

    /// One pass that gives each span's start and end, and no counters.
    pub(crate) fn of_span_times() -> Self {
        let events = [Query::StartNs, Query::EndNs].map(Event::Query).into();
        Self(Arc::new(Planned {
            sample_type: SampleType::Discrete,
            identity: Arc::default(),
            hardware: Arc::default(),
            counters: Vec::new(),
            passes: vec![PassPlan { events, ..PassPlan::default() }],
            inputs: Vec::new(),
            program: Program::default(),
        }))
    }

    pub(crate) fn is_from(&self, catalog: &Catalog) -> bool {
        Arc::ptr_eq(&self.0.identity, catalog.identity())
    }

    /// What the samples hold.
    pub fn sample_type(&self) -> SampleType {
        self.0.sample_type
    }

    /// The counters, in the order of their values.
    pub fn counters(&self) -> &[Arc<Counter>] {
        &self.0.counters
    }

    /// The place of the counter with this name among [`Self::counters`].
    pub fn position(&self, name: &str) -> Result<usize> {
        let name = name.trim();
        let position =
            |name: &str| self.counters().iter().position(|counter| counter.is_named(name));
        let as_raw_event = || position(self.0.hardware.find_counter(name)?.name());
        position(name).or_else(as_raw_event).ok_or_else(|| Error::NotEnabled(name.into()))
    }

    /// The passes, of which there is at least one.
    pub fn passes(&self) -> &[PassPlan] {
        &self.0.passes
    }

    /// One pass.
    pub fn pass(&self, index: usize) -> Result<&PassPlan> {
        let len = self.passes().len();
        self.passes().get(index).ok_or(Error::IndexOutOfRange { what: "pass", index, len })
    }

    /// The blocks that the hardware events belong to.
    #[doc(hidden)]
    pub fn hardware(&self) -> &Hardware {
        &self.0.hardware
    }

    /// How many raw values a sample has: those of the first pass's events, then the second's...
    #[doc(hidden)]
    pub fn slots(&self) -> usize {
        self.passes().last().map_or(0, |last| last.first_slot + last.events.len())
    }

    /// For each of [`Counter::inputs`] of the counter at `position`: its pass, and its place among
    /// that pass's events.
    #[doc(hidden)]
    pub fn locations(&self, position: usize) -> Vec<(usize, usize)> {
        let mut seen = FxHashSet::default();
        let slots = self.0.inputs[position].iter().cloned().flatten();
        let located = slots.map(|slot| {
            let pass = self.passes().partition_point(|pass| pass.first_slot <= slot) - 1;
            (pass, slot - self.passes()[pass].first_slot)
        });
        located.filter(|(pass, index)| seen.insert(&self.passes()[*pass].events[*index])).collect()
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.counters().iter().map(|counter| counter.name()).collect();
        f.debug_struct("Plan")
            .field("counters", &names)
            .field("passes", &self.passes().len())
            .finish()
    }
}

fn check_counters(sample_type: SampleType, counters: &[Arc<Counter>]) -> Result<()> {
    match (sample_type == SampleType::Instructions, counters.is_empty()) {
        (true, false) => return Err(Error::WrongSampleType { sample_type, what: "counters" }),
        (false, true) => return Err(Error::NoCounters),
        _ => {}
    }
    let mut seen = FxHashSet::default();
    match counters.iter().find(|counter| !seen.insert(counter.name())) {
        Some(repeated) => Err(Error::AlreadyEnabled(repeated.name().into())),
        None => Ok(()),
    }
}

/// The passes, as yet without their events, and where each counter's inputs go.
fn schedule(
    catalog: &Catalog,
    demands: &[Vec<EventRun>],
    options: &PlanOptions,
) -> Result<(Vec<PassPlan>, Homes)> {
    let mut homes = vec![FxHashMap::default(); demands.len()];
    let mut passes = blocks::schedule(catalog.hardware(), demands, options, &mut homes);
    driver::schedule(catalog.driver(), demands, &mut passes, &mut homes)?;
    for (demand, homes) in demands.iter().zip(&mut homes) {
        for run in demand.iter().filter(|run| matches!(run.first, Event::Query(_))) {
            homes.insert(run.clone(), pass_for_queries(&mut passes));
        }
    }
    if passes.is_empty() {
        passes.push(PassPlan::default());
    }
    Ok((passes, homes))
}

/// Queries go with anything but the hardware's timers.
fn pass_for_queries(passes: &mut Vec<PassPlan>) -> usize {
    passes.iter().position(|pass| !pass.timing).unwrap_or_else(|| {
        let limit = (!passes.is_empty()).then_some(Limit::Timing);
        passes.push(PassPlan { limit, ..PassPlan::default() });
        passes.len() - 1
    })
}

/// The first counter that does not fit one pass with those before it.
fn first_too_many(catalog: &Catalog, demands: &[Vec<EventRun>], options: &PlanOptions) -> usize {
    let fit = |last: &usize| {
        schedule(catalog, &demands[..=*last], options).is_ok_and(|(passes, _)| passes.len() == 1)
    };
    (0..demands.len() - 1).collect::<Vec<_>>().partition_point(fit)
}

fn fill_passes(passes: &mut [PassPlan], homes: &Homes) {
    let mut runs = vec![Vec::new(); passes.len()];
    for (counter, homes) in homes.iter().enumerate() {
        for (run, pass) in homes {
            runs[*pass].push(run);
            let job_passes = match (&run.first, &passes[*pass].job) {
                (Event::Driver(_), Some(job)) => job.passes,
                _ => 1,
            };
            for pass in &mut passes[pass + 1 - job_passes..=*pass] {
                if pass.counters.last() != Some(&counter) {
                    pass.counters.push(counter);
                }
            }
        }
    }
    let mut first_slot = 0;
    for (pass, mut runs) in passes.iter_mut().zip(runs) {
        runs.sort_unstable();
        runs.dedup();
        pass.events = runs.into_iter().flat_map(EventRun::events).collect();
        pass.events.sort();
        pass.events.dedup();
        pass.first_slot = first_slot;
        first_slot += pass.events.len();
    }
}

fn compile(
    counters: &[Arc<Counter>],
    passes: &[PassPlan],
    homes: &Homes,
) -> (Program, Vec<Vec<Range<usize>>>) {
    let mut program = ProgramBuilder::default();
    let inputs = counters.iter().zip(homes).map(|(counter, homes)| {
        let slot_of = |run: &EventRun| {
            let pass = &passes[homes[run]];
            pass.first_slot + pass.events.partition_point(|event| *event < run.first)
        };
        program.add(&counter.expr, &|run| slot_of(run) as u32);
        let range_of = |run: &EventRun| slot_of(run)..slot_of(run) + usize::from(run.count);
        counter.expr.runs().iter().map(range_of).collect()
    });
    let inputs = inputs.collect();
    (program.finish(), inputs)
}
