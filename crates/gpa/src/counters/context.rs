//! One chip's counters by index: GPUPerfAPI's derived ones, and then every raw event.

use std::sync::{Arc, OnceLock};

use gputally_core::{
    Catalog, Counter, Event, HardwareEvent, Plan, PlanOptions, Source, ZeroDivision,
};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::info::Info;
use super::not_null;
use crate::boundary::{In, Out};
use crate::describe::Described;
use crate::handles::{Handle, Registry};
use crate::stamp::Release;
use crate::status::{Outcome, Status};

pub static OPEN: Registry<Context> = Registry::new("counter context", Status::ContextNotOpen);

pub struct Context {
    pub release: Release,
    pub catalog: Catalog,
    derived: Vec<Arc<Counter>>,
    raw_events: usize,
    /// Those that have been asked about. The client may keep pointers into them.
    entries: Mutex<FxHashMap<u32, Arc<Entry>>>,
}

/// A counter, with what has been worked out about it.
pub struct Entry {
    pub described: Described,
    /// In the order in which the client is told of them, and gives their values.
    pub inputs: Vec<HardwareEvent>,
    info: OnceLock<Info>,
    formula: OnceLock<Formula>,
}

/// A plan of one counter.
struct Formula {
    plan: Plan,
    /// For each of its slots, the input that goes there.
    inputs: Vec<usize>,
}

impl Context {
    pub fn new(
        release: Release,
        catalog: Catalog,
        with_derived: bool,
        with_raw_events: bool,
    ) -> Self {
        let is_listed = |counter: &&Arc<Counter>| with_derived && counter.gpa_name().is_some();
        let derived = catalog.counters().iter().filter(is_listed).cloned().collect();
        let raw_events = if with_raw_events { catalog.hardware().event_count() } else { 0 };
        Self { release, catalog, derived, raw_events, entries: Mutex::default() }
    }

    pub fn len(&self) -> u32 {
        (self.derived.len() + self.raw_events) as u32
    }

    pub fn counter(&self, index: u32) -> Outcome<Arc<Counter>> {
        if index >= self.len() {
            let reason = format_args!("there is no counter {index}: there are {}", self.len());
            return Err(Status::CounterNotFound.because(reason));
        }
        Ok(match (index as usize).checked_sub(self.derived.len()) {
            None => Arc::clone(&self.derived[index as usize]),
            Some(event) => self.catalog.get(self.catalog.counters().len() + event)?,
        })
    }

    /// The index that a raw event has, or would have if they were listed.
    pub fn index_of_event(&self, event: HardwareEvent) -> u32 {
        (self.derived.len() + self.catalog.hardware().index_of(event)) as u32
    }

    pub fn index_of(&self, counter: &Counter) -> Option<u32> {
        match (counter.source(), counter.inputs().as_slice()) {
            (Source::Hardware, [Event::Hardware(event)]) => Some(self.index_of_event(*event)),
            _ => (0..)
                .zip(&self.derived)
                .find(|(_, own)| own.name() == counter.name())
                .map(|it| it.0),
        }
    }

    pub fn entry(&self, index: u32) -> Outcome<Arc<Entry>> {
        let mut entries = self.entries.lock();
        if let Some(entry) = entries.get(&index) {
            return Ok(Arc::clone(entry));
        }
        let counter = self.counter(index)?;
        let inputs = hardware_events(&counter.inputs()).collect();
        let (info, formula) = Default::default();
        let entry = Entry { described: Described::new(counter), inputs, info, formula };
        Ok(Arc::clone(entries.entry(index).or_insert(Arc::new(entry))))
    }

    /// `GpaCounterSampleType`.
    pub fn sample_type_code(&self) -> u32 {
        match self.release {
            Release(3, ..14) => 0,
            _ if self.catalog.sample_type().streams() => 2,
            _ => 1,
        }
    }
}

pub fn hardware_events(events: &[Event]) -> impl Iterator<Item = HardwareEvent> {
    events
        .iter()
        .filter_map(|event| if let Event::Hardware(event) = event { Some(*event) } else { None })
}

impl Entry {
    pub fn is_derived(&self) -> bool {
        self.described.counter.source() != Source::Hardware
    }

    pub fn info(&self, context: &Context) -> &Info {
        self.info.get_or_init(|| Info::new(self, context))
    }

    /// The counter's value, from that of each of its inputs.
    pub fn evaluate(&self, context: &Context, value_of: impl Fn(usize) -> f64) -> Outcome<f64> {
        let formula = match self.formula.get() {
            Some(formula) => formula,
            None => {
                let formula = self.compile(context)?;
                self.formula.get_or_init(|| formula)
            }
        };
        let raw: Vec<_> = formula.inputs.iter().map(|input| value_of(*input)).collect();
        Ok(formula.plan.evaluate(&raw, ZeroDivision::Zero)[0])
    }

    fn compile(&self, context: &Context) -> Outcome<Formula> {
        let counter = Arc::clone(&self.described.counter);
        let plan = Plan::new(&context.catalog, vec![counter], &PlanOptions::default())?;
        let places: FxHashMap<_, _> = self.inputs.iter().zip(0..).collect();
        let events = plan.passes().iter().flat_map(|pass| hardware_events(pass.events()));
        let inputs = events.map(|event| places[&event]).collect();
        Ok(Formula { plan, inputs })
    }
}

/// Each entry that tells one thing about the counter at an index.
pub fn tell(id: Handle, index: u32, answer: impl FnOnce(&Entry, &Context) -> Outcome) -> Outcome {
    let context = OPEN.get(id)?;
    answer(&*context.entry(index)?, &context)
}

/// `GpaCounterLibComputeDerivedCounterResult`.
pub fn compute(id: Handle, index: u32, counts: In<u64>, count: u32, out: Out<f64>) -> Outcome {
    if count == 0 {
        return Err(Status::InvalidParameter.because("no values were given"));
    }
    out.check()?;
    not_null(counts)?;
    let context = OPEN.get(id)?;
    let entry = context.entry(index).ok().filter(|entry| entry.is_derived());
    let entry =
        entry.ok_or_else(|| Status::Failed.because("that is no derived counter's index"))?;
    if count as usize != entry.inputs.len() {
        let reason = format_args!("{count} values were given for {} inputs", entry.inputs.len());
        return Err(Status::Failed.because(reason));
    }
    let counts = counts.all(entry.inputs.len())?;
    out.set(entry.evaluate(&context, |input| counts[input] as f64)?)
}
