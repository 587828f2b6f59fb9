//! What a run collects: the counters that were asked for, and each default that costs no pass.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use gputally_core::{Catalog, Counter, Error, Plan, PlanOptions, Result, SampleType};

use crate::catalog::event_names;
use crate::portable::{PORTABLE, default_counters, is_fact, sets, spelt_out};

/// The counters of a run on one chip.
pub struct Selection {
    /// How their values are computed from [`Self::metrics`].
    pub plan: Plan,
    /// Each name to report, and the place of its counter in the plan. Two may share one.
    pub columns: Vec<(String, usize)>,
    /// CUPTI's metrics, in the order of the plan's slots.
    pub metrics: Vec<String>,
    /// The counters that this chip cannot give in this way, each with the reason.
    pub missing: Vec<(String, Error)>,
}

/// Adds users' catalog files to a chip's catalog. The launcher has reported their faults, so one
/// that does not fit this chip or this way of counting only leaves its counters missing.
pub fn define_all(catalog: &mut Catalog, files: &[PathBuf]) {
    for file in files {
        if let Ok(bytes) = std::fs::read(file) {
            let _ = catalog.define(&file.display().to_string(), &String::from_utf8_lossy(&bytes));
        }
    }
}

type Chosen = Vec<(String, Arc<Counter>)>;

impl Selection {
    /// Chooses from a chip's catalog. Sets are spelt out, without the members that the chip lacks.
    pub fn new(catalog: &Catalog, asked: &[String]) -> Result<Self> {
        let asked: Vec<_> = asked.iter().filter(|name| !is_fact(name)).collect();
        let mut missing = Vec::new();
        let mut find = |names: Vec<String>| -> Chosen {
            let mut found = Vec::new();
            for name in names.into_iter().filter(|name| !name.eq_ignore_ascii_case("time_ns")) {
                match catalog.find(sampled_twin(catalog, &name).unwrap_or(&name)) {
                    Ok(counter) => found.push((reported_name(name, &counter), counter)),
                    Err(error) => missing.push((name, error)),
                }
            }
            found
        };

        let wanted = find(asked.iter().flat_map(|name| members(catalog, name)).collect());
        let defaults = find(default_counters().map(String::from).collect());

        let mut chosen = Chosen::new();
        if catalog.sample_type().streams() {
            fill(catalog, &mut chosen, wanted, 1, |name| {
                missing.push((name.clone(), Error::NeedsSecondPass { counter: name }));
            });
        } else {
            let check = ("instructions".into(), catalog.find("instructions")?);
            fill(catalog, &mut chosen, [wanted, vec![check]].concat(), usize::MAX, drop);
        }
        let passes = match (asked.is_empty() && !catalog.sample_type().streams(), &*chosen) {
            (true, _) => usize::MAX,
            (false, []) => 1,
            (false, chosen) => plan(catalog, chosen)?.passes().len(),
        };
        fill(catalog, &mut chosen, defaults, passes, |name| {
            let reason = "it would cost another pass: ask for it with --exact --counters".into();
            missing.push((name.clone(), Error::CounterUnavailable { name, reason }));
        });

        let plan = plan(catalog, &chosen)?;
        let metrics = plan.passes().iter().flat_map(|pass| event_names(pass.events())).collect();
        let column =
            |(name, counter): (String, Arc<Counter>)| Ok((name, plan.position(counter.name())?));
        let columns = chosen.into_iter().map(column).collect::<Result<_>>()?;
        Ok(Self { plan, columns, metrics, missing })
    }

    /// Why each of NVIDIA's counters that is missing is so. An unknown name may be another API's.
    pub fn reasons(&self) -> Vec<(String, String)> {
        let reason = |(name, error): &(String, Error)| match error {
            Error::UnknownCounter { .. } if !name.contains("__") => None,
            Error::CounterUnavailable { reason, .. } => Some((name.clone(), reason.clone())),
            other => Some((name.clone(), other.to_string())),
        };
        self.missing.iter().filter_map(reason).collect()
    }

    /// Those of the names that sampling can stand in for when they cannot be counted exactly.
    pub fn with_sampled_twins(asked: &[String]) -> Vec<String> {
        asked.iter().filter(|name| portable_twin(name).is_some()).cloned().collect()
    }
}

fn members(catalog: &Catalog, name: &str) -> Vec<String> {
    match sets().into_iter().find(|(set, _)| set.eq_ignore_ascii_case(name)) {
        Some((_, members)) => members.into_iter().filter(|it| catalog.find(it).is_ok()).collect(),
        None => vec![name.into()],
    }
}

/// The sampler has its own metrics for what the portable ones count.
fn sampled_twin(catalog: &Catalog, name: &str) -> Option<&'static str> {
    portable_twin(name).filter(|_| catalog.sample_type() == SampleType::Streaming)
}

fn portable_twin(name: &str) -> Option<&'static str> {
    let is_it = |formula: &&str| spelt_out(formula).eq_ignore_ascii_case(name);
    PORTABLE.iter().find(|portable| portable.for_ranges.iter().any(is_it)).map(|it| it.name)
}

/// A vendor's metric stands under the name that was asked for, and a portable one under its own.
fn reported_name(asked: String, counter: &Counter) -> String {
    let is_portable = PORTABLE.iter().any(|portable| portable.name.eq_ignore_ascii_case(&asked));
    if is_portable { counter.name().into() } else { asked }
}

/// Adds those of `more` that keep the plan within `passes`, and names the others to `left_out`.
fn fill(
    catalog: &Catalog,
    chosen: &mut Chosen,
    more: Chosen,
    passes: usize,
    mut left_out: impl FnMut(String),
) {
    let fits = |all: &Chosen| plan(catalog, all).is_ok_and(|plan| plan.passes().len() <= passes);
    let all_fit = passes == usize::MAX || fits(&[chosen.as_slice(), &more].concat());
    for (name, counter) in more {
        if chosen.iter().all(|(taken, _)| *taken != name) {
            chosen.push((name, counter));
            if !all_fit && !fits(chosen) {
                chosen.pop().into_iter().for_each(|(name, _)| left_out(name));
            }
        }
    }
}

fn plan(catalog: &Catalog, chosen: &[(String, Arc<Counter>)]) -> Result<Plan> {
    let mut seen = HashSet::new();
    let counters = chosen.iter().map(|(_, counter)| Arc::clone(counter));
    let counters = counters.filter(|counter| seen.insert(counter.name().to_owned()));
    Plan::new(catalog, counters.collect(), &PlanOptions::default())
}
