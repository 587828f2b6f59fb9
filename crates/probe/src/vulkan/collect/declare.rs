//! Finds the counters that a run asks for on one device, and says why it lacks those that it lacks.

use std::sync::Arc;

use gputally_core::{Catalog, Counter, Error, Event, Query, QueryFormula, Source, vendor};
use gputally_spool::{
    Device, Metric, MetricId, Mode, Notice, Portable, Reason, Record, Unavailable,
};

use super::Output;
use super::counters::Counters;
use super::results::{self, TIME};
use crate::vulkan::exact::{Hardware, Joiner, Rotation};
use crate::vulkan::record::Kind;
use crate::vulkan::setup::Abilities;

const PIXELS: &str = Portable::RenderAreaPixels.name();
const BYTES: &str = Portable::CopyBytes.name();
/// The portable hardware counters, with RADV's names for them.
const PORTABLE_HARDWARE: [(&str, &str); 3] = [
    ("dram_read_bytes", "VRAM read size"),
    ("dram_write_bytes", "VRAM write size"),
    ("instructions", "Instructions"),
];
/// Of a driver that lists counters of its own, `--exact` takes this many unless it is told which.
const DEFAULT_OF_DRIVER: usize = 32;

pub struct Declared {
    pub counters: Counters,
    pub exact: Option<(Rotation, Joiner)>,
}

/// `hardware` is the device's hardware counters, or why the run has none.
pub fn declare(
    output: &'static Output,
    device: &Device,
    abilities: &Abilities,
    hardware: Result<Hardware, String>,
) -> Declared {
    let catalog =
        hardware.as_ref().map_or_else(|_| query_catalog(abilities), |it| it.catalog.clone());
    let mut declarer =
        Declarer { output, device, catalog, counters: Counters::default(), rotated: Vec::new() };
    let users = declarer.define_users();
    let request = &output.settings.counters;
    // Light mode counts nothing unasked.
    let has_defaults = request.wants_defaults()
        && (output.settings.mode != Mode::Light || !request.names.is_empty());
    let defaults = declarer.defaults().into_iter().chain(users).filter(|_| has_defaults);
    let names = request.spell_out(&declarer.catalog, defaults);
    if has_defaults {
        declarer.add_pixels();
    }
    let is_bytes = |name: &str| name.eq_ignore_ascii_case(BYTES);
    if has_defaults || names.iter().any(|name| is_bytes(name)) {
        declarer.add_bytes();
    }
    let no_hardware = hardware.as_ref().err().map(String::as_str);
    for name in names.iter().filter(|name| !name.eq_ignore_ascii_case("time_ns") && !is_bytes(name))
    {
        declarer.add(name).unwrap_or_else(|error| declarer.explain(name, &error, no_hardware));
    }
    for (name, _) in PORTABLE_HARDWARE {
        _ = declarer.find(name).inspect_err(|error| declarer.explain(name, error, no_hardware));
    }
    let exact = hardware.ok().and_then(|hardware| declarer.rotate(hardware));
    Declared { counters: declarer.counters, exact }
}

struct Declarer<'a> {
    output: &'static Output,
    device: &'a Device,
    catalog: Catalog,
    counters: Counters,
    /// The counters that need the hardware, with the names that were asked for.
    rotated: Vec<(String, Arc<Counter>)>,
}

impl Declarer<'_> {
    /// Adds the counters of the user's catalogs, and returns their names.
    fn define_users(&mut self) -> Vec<String> {
        let users = self.output.settings.counters.define_in(&mut self.catalog);
        for fault in users.faults {
            let cause = format!("Vulkan work has none of a catalog's counters: {fault}");
            self.output.recorder.notice(Notice::without_fix(cause));
        }
        users.names
    }

    /// The layer's own counts, the portable hardware counters, and those that a driver lists.
    fn defaults(&self) -> Vec<String> {
        let mut every_query = Catalog::new();
        every_query.add_queries(|_| Ok(()));
        let own = every_query.counters().iter().filter(|counter| column_of(counter).is_some());
        let portable = PORTABLE_HARDWARE
            .map(|(name, _)| name)
            .into_iter()
            .filter(|name| self.find(name).is_ok());
        let listed = self.catalog.counters().iter().filter(|counter| {
            matches!(counter.inputs()[..], [Event::Driver(_)])
                && counter.source() == Source::Hardware
                && !PORTABLE_HARDWARE.iter().any(|(_, alias)| *alias == counter.name())
        });
        let others = own.chain(listed.take(DEFAULT_OF_DRIVER)).map(|counter| counter.name());
        others.chain(portable).map(String::from).collect()
    }

    fn find(&self, name: &str) -> Result<Arc<Counter>, Error> {
        let portable = PORTABLE_HARDWARE.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
        let aliased = portable.and_then(|(_, alias)| self.catalog.find(alias).ok());
        aliased.map_or_else(|| self.catalog.find(name), Ok)
    }

    fn add(&mut self, name: &str) -> Result<(), Error> {
        let counter = self.find(name)?;
        if let Some(column) = column_of(&counter) {
            self.count(name, &counter, column);
            return Ok(());
        }
        let text = QueryFormula::text_of(&counter);
        let Some((formula, text)) = text.and_then(|it| Some((QueryFormula::parse(&it)?, it)))
        else {
            self.rotated.push((name.into(), counter));
            return Ok(());
        };
        // The profile computes it from its inputs.
        for input in formula.inputs() {
            let counter = self.catalog.find(input)?;
            match column_of(&counter) {
                Some(column) => self.count(input, &counter, column),
                None => self.rotated.push((input.to_string(), counter)),
            }
        }
        self.output.recorder.send(Record::Formula(self.metric(name, &counter), text));
        Ok(())
    }

    /// Has each launch report a column, unless it does so under another name.
    fn count(&mut self, name: &str, counter: &Counter, column: usize) {
        if column != TIME && self.counters.direct[column].is_none() {
            self.counters.direct[column] = Some(self.metric(name, counter));
            let computes = results::columns(Kind::DispatchStatistics).contains(&column);
            self.lacks(name, if computes { Reason::OnlyDispatches } else { Reason::OnlyDraws });
        }
    }

    fn add_pixels(&mut self) {
        self.lacks(PIXELS, Reason::OnlyRenderPasses);
        let description = "Pixels in a render pass's area, over all layers or views.";
        self.counters.pixels = Some(self.size(PIXELS, "count", description));
    }

    fn add_bytes(&mut self) {
        self.lacks(BYTES, Reason::OnlyCopies);
        self.counters.bytes =
            Some(self.size(BYTES, "bytes", "Bytes that a copy or a fill writes."));
    }

    fn size(&self, name: &str, unit: &str, description: &str) -> MetricId {
        let [name, unit, description] = [name, unit, description].map(String::from);
        let id = self.output.new_metric();
        self.send(Metric { id, name, unit, description, additive: true, follows_time: false })
    }

    fn rotate(&self, hardware: Hardware) -> Option<(Rotation, Joiner)> {
        let settings = self.output.settings;
        let mut distinct: Vec<Arc<Counter>> = Vec::new();
        let mut place = |counter: &Arc<Counter>| {
            distinct.iter().position(|other| other.name() == counter.name()).unwrap_or_else(|| {
                distinct.push(counter.clone());
                distinct.len() - 1
            })
        };
        let metrics: Vec<_> =
            self.rotated.iter().map(|(name, it)| (self.metric(name, it), place(it))).collect();
        if metrics.is_empty() {
            return None;
        }
        let started = hardware.start(&self.catalog, distinct, settings.skip > 0);
        let reason = started
            .as_ref()
            .err()
            .map_or("no pass of hardware counters counted it".into(), Error::to_string);
        self.rotated.iter().for_each(|(name, _)| self.lacks(name, &reason));
        let notice = |error: &Error| {
            Notice::without_fix(format!("Vulkan work has no hardware counters: {error}"))
        };
        let rotation =
            started.inspect_err(|error| self.output.recorder.notice(notice(error))).ok()?;
        let joiner = Joiner::new(rotation.plan.clone(), metrics.into_iter(), settings);
        Some((rotation, joiner))
    }

    /// The launcher has refused names that no device knows, so an unknown one is some hardware's.
    fn explain(&self, name: &str, error: &Error, no_hardware: Option<&str>) {
        match (error, no_hardware) {
            (Error::CounterUnavailable { reason, .. }, _) => self.lacks(name, reason),
            // Its hardware counters come from the launcher's sampler, which answers for their names.
            _ if self.device.vendor_id == vendor::NVIDIA => {}
            (Error::UnknownCounter { .. }, Some(reason)) => self.lacks(name, reason),
            (Error::UnknownCounter { .. }, None) => {
                self.lacks(name, "this driver has no such counter")
            }
            _ => self.lacks(name, error.to_string()),
        }
    }

    fn metric(&self, name: &str, counter: &Counter) -> MetricId {
        self.send(Metric::of(self.output.new_metric(), name, counter))
    }

    fn send(&self, metric: Metric) -> MetricId {
        let id = metric.id;
        self.output.recorder.send(Record::Metric(Box::new(metric)));
        id
    }

    fn lacks(&self, name: &str, reason: impl Into<Reason>) {
        let lack =
            Unavailable { device: self.device.id, metric: name.into(), reason: reason.into() };
        self.output.recorder.send(Record::Unavailable(lack));
    }
}

/// The column of a counter that is one of the layer's queries and no more.
fn column_of(counter: &Counter) -> Option<usize> {
    results::queries().position(|query| query.to_string() == counter.formula())
}

fn query_catalog(abilities: &Abilities) -> Catalog {
    let availability = |query| match query {
        Query::TimeNs => Ok(()),
        Query::SamplesPassed => abilities.occlusion,
        _ if results::queries().any(|own| own == query) => abilities.statistics,
        _ => Err("only the library's sessions count it"),
    };
    let mut catalog = Catalog::new();
    catalog.add_queries(|query| availability(query).map_err(String::from));
    catalog
}
