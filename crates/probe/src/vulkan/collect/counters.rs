//! The metrics of a run on one device: counts for each launch, and formulas over a row's means.

use std::sync::Arc;

use gputally_core::{
    Catalog, Counter, Event, Plan, PlanOptions, Quality, Query, Raw, Unit, ZeroDivision,
};
use gputally_spool::{
    Device, Estimate, Metric, MetricId, Mode, Notice, Record, Unavailable, WorkId,
};

use super::Output;
use super::results::{self, COLUMNS, Counts, TIME};
use crate::vulkan::record::{Kind, Missing};
use crate::vulkan::setup::Abilities;

/// Its hardware counters come from the launcher's sampler, which answers for their names.
const NVIDIA: u32 = 0x10de;

const PIXELS: &str = "render_area_pixels";
const HARDWARE: [&str; 3] = ["dram_read_bytes", "dram_write_bytes", "instructions"];

#[derive(Default)]
pub struct Counters {
    /// The metric that each column is reported as.
    direct: [Option<MetricId>; COLUMNS],
    pixels: Option<MetricId>,
    formulas: Vec<Formula>,
}

struct Formula {
    metric: MetricId,
    plan: Plan,
    /// The column of each of the plan's inputs.
    columns: Vec<usize>,
}

impl Counters {
    /// Declares what the run asks for, and says why the device lacks what it lacks.
    pub fn declare(output: &Output, device: &Device, abilities: &Abilities) -> Self {
        let mut counters = Self::default();
        let declarations = Declarations { output, device };
        let mut catalog = Catalog::new();
        catalog.add_queries(|query| availability(abilities, query).map_err(String::from));
        let own = define_users(&mut catalog, output);
        let mut names = output.settings.counters.clone();
        if names.is_empty() && output.settings.mode != Mode::Light {
            names = defaults().chain(own).collect();
            counters.pixels = Some(declarations.pixels());
        }
        for name in names.iter().filter(|name| *name != "time_ns") {
            let added = catalog
                .find(name)
                .and_then(|counter| counters.add(&declarations, &catalog, name, counter));
            match added {
                Err(gputally_core::Error::CounterUnavailable { reason, .. }) => {
                    declarations.lacks(name, &reason)
                }
                Err(_) if device.vendor_id == NVIDIA || HARDWARE.contains(&name.as_str()) => {}
                Err(error) => declarations.lacks(name, &error.to_string()),
                Ok(()) => {}
            }
        }
        if device.vendor_id != NVIDIA {
            HARDWARE
                .iter()
                .for_each(|name| declarations.lacks(name, "this driver has no hardware counters"));
        }
        counters
    }

    pub fn needs(&self, kind: Kind) -> bool {
        let read = |column| self.formulas.iter().any(|formula| formula.columns.contains(&column));
        results::columns(kind).any(|column| self.direct[column].is_some() || read(column))
    }

    pub fn metric(&self, column: usize) -> Option<MetricId> {
        self.direct[column]
    }

    pub fn of_launch(&self, counts: &Counts, pixels: Option<u64>) -> Vec<(MetricId, u64)> {
        let mut values = Vec::with_capacity(COLUMNS);
        values.extend(self.direct.iter().zip(counts).filter_map(|(id, count)| id.zip(count.ok())));
        values.extend(self.pixels.zip(pixels));
        values
    }

    pub fn estimates(&self, work: WorkId, means: &Means) -> impl Iterator<Item = Estimate> {
        self.formulas.iter().map(move |Formula { metric, plan, columns }| {
            let inputs: Vec<_> = columns.iter().map(|&column| means.mean(column)).collect();
            let shared = means.overlapped && columns.contains(&TIME);
            let quality = if shared { Quality::Shared } else { Quality::Exact };
            let value = mean_of(plan, 0, &inputs).into_value(quality);
            let launches = columns.iter().map(|&column| means.total(column).1).min().unwrap_or(1);
            Estimate { work, metric: *metric, value, launches, remark: None }
        })
    }

    fn add(
        &mut self,
        declarations: &Declarations,
        catalog: &Catalog,
        name: &str,
        counter: Arc<Counter>,
    ) -> gputally_core::Result<()> {
        let plan = Plan::new(catalog, vec![counter.clone()], &PlanOptions::default())?;
        let column =
            |event: &Event| results::queries().position(|query| *event == Event::Query(query));
        let columns: Vec<_> = plan.passes()[0].events().iter().filter_map(column).collect();
        let metric = declarations.metric(name, &counter);
        match columns[..] {
            [column] if column != TIME && is_raw(&counter) && self.direct[column].is_none() => {
                self.direct[column] = Some(metric);
                let only = if results::columns(Kind::DispatchStatistics).contains(&column) {
                    "dispatches"
                } else {
                    "draws"
                };
                declarations.lacks(name, &format!("only {only} have it"));
            }
            _ => self.formulas.push(Formula { metric, plan, columns }),
        }
        Ok(())
    }
}

/// A counter's value from the means of its inputs. It is not rounded, as one call's count would be.
pub fn mean_of(plan: &Plan, position: usize, inputs: &[Raw]) -> Raw {
    match plan.compute(inputs, ZeroDivision::Unavailable).swap_remove(position) {
        missing @ Raw::Missing(_) => missing,
        _ => {
            let inputs: Vec<_> = inputs.iter().map(Raw::to_f64).collect();
            Raw::Real(plan.evaluate(&inputs, ZeroDivision::Unavailable)[position])
        }
    }
}

fn is_raw(counter: &Counter) -> bool {
    results::queries().any(|query| query.to_string() == counter.formula())
}

/// The names of the layer's own counts.
fn defaults() -> impl Iterator<Item = String> {
    let mut all = Catalog::new();
    all.add_queries(|_| Ok(()));
    let raw = all.counters().iter().filter(|counter| is_raw(counter));
    raw.map(|counter| counter.name().to_owned()).collect::<Vec<_>>().into_iter()
}

fn availability(abilities: &Abilities, query: Query) -> Result<(), &'static str> {
    match query {
        Query::TimeNs => Ok(()),
        Query::SamplesPassed => abilities.occlusion,
        _ if results::queries().any(|own| own == query) => abilities.statistics,
        _ => Err("only the library's sessions count it"),
    }
}

/// Adds the counters of the user's catalogs, and returns their names.
fn define_users(catalog: &mut Catalog, output: &Output) -> Vec<String> {
    let built_in = catalog.counters().len();
    for path in &output.settings.catalogs {
        let file = path.display().to_string();
        let text = std::fs::read_to_string(path).map_err(|error| format!("{file}: {error}"));
        let defined =
            text.and_then(|text| catalog.define(&file, &text).map_err(|error| error.to_string()));
        if let Err(cause) = defined {
            output.spool.notice(Notice::without_fix(format!(
                "Vulkan work has none of a catalog's counters: {cause}"
            )));
        }
    }
    catalog.counters()[built_in..].iter().map(|counter| counter.name().to_owned()).collect()
}

struct Declarations<'a> {
    output: &'a Output,
    device: &'a Device,
}

impl Declarations<'_> {
    fn metric(&self, name: &str, counter: &Counter) -> MetricId {
        let (unit, additive) = match counter.unit() {
            Unit::Items => ("count".into(), true),
            Unit::Nanoseconds => ("ns".into(), true),
            unit @ (Unit::Cycles | Unit::Milliseconds | Unit::Bytes | Unit::Kilobytes) => {
                (unit.to_string(), true)
            }
            unit => (unit.to_string(), false),
        };
        self.send(name, unit, counter.description(), additive)
    }

    fn pixels(&self) -> MetricId {
        self.lacks(PIXELS, "only render passes have it");
        self.send(PIXELS, "count".into(), "Pixels in a render pass's area, over all views.", true)
    }

    fn send(&self, name: &str, unit: String, description: &str, additive: bool) -> MetricId {
        let id = self.output.new_metric();
        let metric =
            Metric { id, name: name.into(), unit, description: description.into(), additive };
        self.output.spool.send(Record::Metric(Box::new(metric)));
        id
    }

    fn lacks(&self, name: &str, reason: &str) {
        let lack =
            Unavailable { device: self.device.id, metric: name.into(), reason: reason.into() };
        self.output.spool.send(Record::Unavailable(lack));
    }
}

/// A row's counts, over the calls that have each.
#[derive(Default)]
pub struct Means {
    totals: [(f64, u64); COLUMNS],
    missing: [Option<Missing>; COLUMNS],
    overlapped: bool,
}

impl Means {
    pub fn add(&mut self, counts: &Counts, overlapped: bool) {
        self.overlapped |= overlapped;
        for (((sum, calls), missing), count) in
            self.totals.iter_mut().zip(&mut self.missing).zip(counts)
        {
            match count {
                Ok(count) => (*sum, *calls) = (*sum + *count as f64, *calls + 1),
                Err(why) => *missing = Some(*why),
            }
        }
    }

    /// A column's sum, and the calls that are in it.
    pub fn total(&self, column: usize) -> (f64, u64) {
        self.totals[column]
    }

    fn mean(&self, column: usize) -> Raw {
        match self.totals[column] {
            (_, 0) => {
                let reason = self.missing[column].and_then(Missing::reason);
                Raw::Missing(reason.unwrap_or("this kind of work lacks one of its inputs").into())
            }
            (sum, calls) => Raw::Real(sum / calls as f64),
        }
    }
}
