//! Catalogs: the counters of one device for one sample type.

mod counter;
mod define;
mod event;
mod groups;
mod hardware;
mod notation;
mod queries;
mod query_formula;
mod request;
mod tags;

use std::fmt;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

pub use counter::{Counter, DataType, Source, Unit, Uuid};
pub(crate) use event::EventRun;
pub use event::{DriverEvent, Event, HardwareEvent, Query};
pub use groups::DEFAULT_GROUP;
pub use hardware::{Block, EventName, Hardware, Stage};
pub use query_formula::QueryFormula;
pub use request::{AskedName, CatalogFile, CounterRequest, NameKind, UserCounters};

use crate::formula::Constant;
use crate::{Error, Plan, PlanOptions, Result, SampleType};

/// The portable metrics that only hardware counters give.
pub const PORTABLE_HARDWARE: [&str; 3] = ["dram_read_bytes", "dram_write_bytes", "instructions"];

/// A driver that alone knows its counters and their limits.
pub trait Driver: Send + Sync + 'static {
    /// How many passes these events, all of them [`Event::Driver`], need together.
    fn passes(&self, events: &[Event]) -> Result<usize>;

    /// Whether the driver spreads any events over passes itself, so that they all make one
    /// [`DriverJob`](crate::DriverJob). If not, the planner makes jobs of as few passes as it can.
    fn spreads_passes(&self) -> bool {
        false
    }

    /// Counters beyond those added to the catalog. Called at most once, when they are first needed.
    fn list(&self) -> Vec<Counter> {
        Vec::new()
    }

    /// A counter by name, in any letter case, without the cost of [`Self::list`], or that is not in
    /// that list. On `None`, the list is searched.
    fn find(&self, _name: &str) -> Option<Counter> {
        None
    }
}

/// A counter that other devices have, and why this one does not.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MissingCounter {
    /// Its name.
    pub name: String,
    /// Its name in GPUPerfAPI.
    pub gpa_name: Option<String>,
    /// The cause, and the fix if there is one.
    pub reason: String,
}

/// The counters of one device for one sample type.
///
/// Indices run over [`Self::counters`], and then over every raw event of the hardware.
#[derive(Clone)]
pub struct Catalog {
    sample_type: SampleType,
    /// Shared by the catalogs of one device, whatever is added to them later.
    identity: Arc<()>,
    own: Listing,
    /// `own`, then the driver's.
    all: OnceLock<Listing>,
    driver: Option<Arc<dyn Driver>>,
    hardware: Arc<Hardware>,
    /// By name in lower case.
    constants: FxHashMap<Box<str>, Constant>,
    tags: Vec<String>,
    /// Each with the names of its members.
    sets: Vec<(String, Vec<String>)>,
    missing: Vec<MissingCounter>,
}

#[derive(Clone, Default)]
struct Listing {
    counters: Vec<Arc<Counter>>,
    /// By each name in lower case.
    indices: FxHashMap<Box<str>, usize>,
}

fn key(name: &str) -> Box<str> {
    name.to_ascii_lowercase().into()
}

impl Listing {
    fn add(&mut self, counter: Arc<Counter>) {
        if !self.indices.contains_key(&key(counter.name())) {
            for name in counter.names() {
                self.indices.entry(key(name)).or_insert(self.counters.len());
            }
            self.counters.push(counter);
        }
    }

    fn find(&self, name: &str) -> Option<&Arc<Counter>> {
        self.indices.get(&key(name)).map(|index| &self.counters[*index])
    }
}

impl Default for Catalog {
    fn default() -> Self {
        Self::new()
    }
}

/// How a back end puts a catalog together.
#[doc(hidden)]
impl Catalog {
    /// An empty catalog, of discrete samples until a device takes it or it is told otherwise.
    pub fn new() -> Self {
        Self {
            sample_type: SampleType::Discrete,
            identity: Arc::new(()),
            own: Listing::default(),
            all: OnceLock::new(),
            driver: None,
            hardware: Arc::default(),
            constants: FxHashMap::default(),
            tags: Vec::new(),
            sets: Vec::new(),
            missing: Vec::new(),
        }
    }

    /// This catalog as that of one device for `sample_type`, whose plans fit no other.
    pub fn into_own(self, sample_type: SampleType) -> Self {
        Self { sample_type, identity: Arc::new(()), ..self }
    }

    /// Adds a counter, unless its name is taken.
    pub fn add(&mut self, counter: Counter) {
        self.all.take();
        self.own.add(Arc::new(counter));
    }

    /// Notes why a counter that users may ask for is not here.
    pub fn add_missing(&mut self, name: &str, reason: &str) {
        self.missing.push(MissingCounter {
            name: name.into(),
            gpa_name: None,
            reason: reason.into(),
        });
    }

    /// Notes as missing each added counter that the blocks cannot count, or that is to stream and
    /// needs more than one pass.
    pub fn remove_uncountable(&mut self) {
        let lacking = |counter: &Arc<Counter>| {
            let alone = || Plan::new(self, vec![Arc::clone(counter)], &PlanOptions::default());
            let too_large = || self.sample_type.streams() && alone().is_err();
            self.uncountable(counter)
                .or_else(|| too_large().then(|| "its inputs do not stream in one pass".into()))
        };
        let reasons: Vec<_> = self.own.counters.iter().map(lacking).collect();
        if reasons.iter().all(Option::is_none) {
            return;
        }
        self.all.take();
        for (counter, reason) in std::mem::take(&mut self.own).counters.into_iter().zip(reasons) {
            match reason {
                None => self.own.add(counter),
                Some(reason) => self.missing.push(MissingCounter {
                    name: counter.name().into(),
                    gpa_name: counter.gpa_name().map(String::from),
                    reason,
                }),
            }
        }
    }

    /// Gives the added counter `name`, if there is one, the name and id that it has in GPUPerfAPI.
    pub fn set_gpa_identity(&mut self, name: &str, gpa_name: &str, uuid: Uuid) {
        let Some(&index) = self.own.indices.get(&key(name)) else { return };
        self.all.take();
        let counter = Arc::make_mut(&mut self.own.counters[index]);
        (counter.gpa_name, counter.uuid) = (Some(gpa_name.into()), uuid);
        self.own.indices.entry(key(gpa_name)).or_insert(index);
    }

    /// Gives formulas a constant of the device.
    pub fn add_constant(&mut self, name: &str, value: f64) {
        self.constants.insert(key(name), Constant::new(value));
    }

    /// Changes a constant, if there is one of this name, in every formula and plan that has it.
    pub fn correct_constant(&self, name: &str, value: f64) {
        self.constants.get(&key(name)).inspect(|constant| constant.set(value));
    }

    /// Makes the sections of catalog files that say `when TAG` apply.
    pub fn add_tag(&mut self, tag: &str) {
        self.tags.push(tag.into());
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|own| own.eq_ignore_ascii_case(tag))
    }

    pub fn set_driver(&mut self, driver: Arc<dyn Driver>) {
        self.all.take();
        self.driver = Some(driver);
    }

    /// Sets the blocks. Do so before any formula names an event.
    pub fn set_hardware(&mut self, hardware: Hardware) {
        self.hardware = Arc::new(hardware);
    }

    /// The blocks, of which there are none where only the driver knows them.
    pub fn hardware(&self) -> &Arc<Hardware> {
        &self.hardware
    }

    /// The names in formulas of sorted events. Successive instances of one event get one name.
    pub fn event_names(&self, events: &[Event]) -> Vec<String> {
        let runs = events.chunk_by(|a, b| match (a, b) {
            (Event::Hardware(a), Event::Hardware(b)) => {
                HardwareEvent { instance: a.instance + 1, ..*a } == *b
            }
            _ => false,
        });
        runs.map(|run| self.run_name(&EventRun { first: run[0].clone(), count: run.len() as u16 }))
            .collect()
    }

    /// Each hardware event that has a name, summed over its instances.
    pub fn named_events(&self) -> Vec<Arc<Counter>> {
        let hardware = &self.hardware;
        let summed = |first| hardware.counter(first, hardware.block(first).instances);
        hardware.named_events().filter_map(summed).map(Arc::new).collect()
    }
}

impl Catalog {
    /// What the samples of these counters hold.
    pub fn sample_type(&self) -> SampleType {
        self.sample_type
    }

    /// Every counter but the raw events of the hardware. The first call may ask the driver.
    pub fn counters(&self) -> &[Arc<Counter>] {
        &self.listing().counters
    }

    /// The counters of one source. Those of the hardware include each raw event on each instance.
    pub fn with_source(&self, source: Source) -> impl Iterator<Item = Arc<Counter>> {
        let raw_events = if source == Source::Hardware { self.hardware.event_count() } else { 0 };
        let all = (0..self.counters().len() + raw_events).filter_map(|index| self.get(index).ok());
        all.filter(move |counter| counter.source == source)
    }

    /// How many indices there are: the counters, and then the raw events.
    pub fn len(&self) -> usize {
        self.counters().len() + self.hardware.event_count()
    }

    /// Whether there is nothing to count.
    pub fn is_empty(&self) -> bool {
        self.own.counters.is_empty() && self.len() == 0
    }

    /// The counter at an index.
    pub fn get(&self, index: usize) -> Result<Arc<Counter>> {
        if let Some(counter) = self.own.counters.get(index).or_else(|| self.counters().get(index)) {
            return Ok(Arc::clone(counter));
        }
        let event = self.hardware.event_at(index - self.counters().len());
        let counter = event.and_then(|event| self.hardware.counter(event, 1)).map(Arc::new);
        counter.ok_or_else(|| Error::IndexOutOfRange { what: "counter", index, len: self.len() })
    }

    /// A counter's index. One that is found by name only, as a sum of raw events is, has none.
    pub fn index_of(&self, counter: &Counter) -> Option<usize> {
        let name = key(counter.name());
        let listed = self.own.indices.get(&name).or_else(|| self.listing().indices.get(&name));
        listed.copied().or_else(|| {
            let (event, 1) = self.hardware.find_run(counter.gpa_name()?)? else { return None };
            Some(self.counters().len() + self.hardware.index_of(event))
        })
    }

    /// The counter with this name, in any letter case: a portable name, the vendor's, or a raw event.
    pub fn find(&self, name: &str) -> Result<Arc<Counter>> {
        let name = name.trim();
        self.lookup(name).ok_or_else(|| self.explain_miss(name))
    }

    /// The counters with these names, in their order. The name of a [group](Self::group) gives
    /// those of its members that are not named otherwise.
    pub fn find_all(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Arc<Counter>>> {
        let (mut counters, mut taken) = (Vec::new(), FxHashSet::default());
        for name in names {
            match self.group(name.as_ref()) {
                Some(members) => counters.extend(members.into_iter().map(|it| (it, true))),
                None => {
                    let counter = self.find(name.as_ref())?;
                    taken.insert(key(counter.name()));
                    counters.push((counter, false));
                }
            }
        }
        counters.retain(|(counter, is_member)| !is_member || taken.insert(key(counter.name())));
        Ok(counters.into_iter().map(|(counter, _)| counter).collect())
    }

    /// The names of the events that a counter reads. One name stands for all of its instances.
    pub fn inputs(&self, counter: &Counter) -> Vec<String> {
        counter.expr.runs().iter().map(|run| self.run_name(run)).collect()
    }

    /// The counters that this device lacks, each with the reason.
    pub fn missing(&self) -> &[MissingCounter] {
        &self.missing
    }

    pub(crate) fn identity(&self) -> &Arc<()> {
        &self.identity
    }

    pub(crate) fn driver(&self) -> Option<&dyn Driver> {
        self.driver.as_deref()
    }

    /// Why one of a counter's events cannot be counted, if so.
    pub(crate) fn uncountable(&self, counter: &Counter) -> Option<String> {
        let mut reason = None;
        counter.expr.visit_runs(&mut |run| {
            if let (None, Event::Hardware(event)) = (&reason, &run.first) {
                reason = self.hardware.uncountable(*event);
            }
        });
        reason
    }

    fn run_name(&self, run: &EventRun) -> String {
        match &run.first {
            Event::Query(query) => query.to_string(),
            Event::Hardware(first) => self.hardware.run_name(*first, run.count),
            Event::Driver(event) => event.name.to_string(),
        }
    }

    fn listing(&self) -> &Listing {
        let Some(driver) = &self.driver else { return &self.own };
        self.all.get_or_init(|| {
            let mut all = self.own.clone();
            driver.list().into_iter().for_each(|counter| all.add(Arc::new(counter)));
            all
        })
    }

    fn listed(&self, name: &str) -> Option<&Arc<Counter>> {
        self.own.find(name)
    }

    fn lookup(&self, name: &str) -> Option<Arc<Counter>> {
        let unlisted = || self.hardware.find_counter(name).or_else(|| self.driver()?.find(name));
        (self.listed(name).cloned())
            .or_else(|| unlisted().map(Arc::new))
            .or_else(|| self.listing().find(name).cloned())
    }

    fn explain_miss(&self, name: &str) -> Error {
        let is_it = |own: &String| own.eq_ignore_ascii_case(name);
        let missing = (self.missing.iter())
            .find(|missing| is_it(&missing.name) || missing.gpa_name.as_ref().is_some_and(is_it));
        let reason = missing.map(|missing| missing.reason.clone());
        match reason.or_else(|| self.explain_raw_miss(name)) {
            Some(reason) => Error::CounterUnavailable { name: name.into(), reason },
            None => Error::UnknownCounter { name: name.into(), near: self.near_names(name) },
        }
    }

    /// Why a block's event, given by number or with an instance, is not there.
    fn explain_raw_miss(&self, name: &str) -> Option<String> {
        let (block, event) = name.split_once('.')?;
        let block = &self.hardware.blocks[usize::from(self.hardware.find_block(block)?)];
        let named = |(all, _)| self.hardware.find_run(all).is_some();
        let by_number = event.starts_with(|first: char| first.is_ascii_digit());
        (by_number || name.split_once('[').is_some_and(named)).then(|| {
            let Block { name, events, instances, .. } = block;
            format!("{name} has {events} events and {instances} instances, each numbered from 0")
        })
    }

    fn near_names(&self, name: &str) -> Vec<String> {
        let events: Vec<_> = self.hardware.named_events().map(|e| self.hardware.name(e)).collect();
        let counters = self.counters().iter().flat_map(|counter| counter.names());
        nearest(name, counters.chain(events.iter().map(String::as_str)))
    }
}

/// Up to four candidates that are spelt much like `name`, or contain it.
fn nearest<'c>(name: &str, candidates: impl Iterator<Item = &'c str>) -> Vec<String> {
    let folded = |name: &str| name.chars().take(120).collect::<String>().to_lowercase();
    let wanted = folded(name);
    let mut scored: Vec<(f64, &str)> = candidates
        .map(|candidate| (likeness(&wanted, &folded(candidate)), candidate))
        .filter(|(score, _)| *score >= 0.55)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut seen = FxHashSet::default();
    let names = scored.into_iter().map(|(_, name)| name).filter(|name| seen.insert(*name));
    names.take(4).map(String::from).collect()
}

fn likeness(wanted: &str, candidate: &str) -> f64 {
    let spelling = strsim::normalized_damerau_levenshtein(wanted, candidate);
    if wanted.len() >= 3 && candidate.contains(wanted) { 0.6 + 0.4 * spelling } else { spelling }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog").field("sample_type", &self.sample_type).finish_non_exhaustive()
    }
}
