//! What a run collects on one chip.

use std::collections::HashSet;
use std::sync::Arc;

use gputally_core::{
    Catalog, Counter, CounterRequest, Error, Event, NameKind, Plan, PlanOptions, Result,
};

use crate::catalog::event_names;
use crate::portable::{default_counters, is_portable, portable_twin};

/// Always counted if it fits: it shows whether passes did the same work, and whether another
/// process was on the GPU.
const CHECK: &str = "instructions";
/// Trying whether one more counter fits a pass takes tens of milliseconds, so a stream gives up on
/// the rest after so many that did not.
const MAX_MISFITS: usize = 16;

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

type Chosen = Vec<(String, Arc<Counter>)>;

impl Selection {
    /// Chooses from a chip's catalog what the hardware must count. Counts that the API gives, and
    /// facts of a launch, are left to others.
    pub fn new(catalog: &Catalog, request: &CounterRequest) -> Result<Self> {
        Self::among(catalog, request, |_| true)
    }

    /// The same, of only those counters that sampling can stand in for when they cannot be counted
    /// exactly.
    pub fn of_stand_ins(catalog: &Catalog, request: &CounterRequest) -> Result<Self> {
        Self::among(catalog, request, |name| is_portable(name) || portable_twin(name).is_some())
    }

    /// Why each counter that is missing is so.
    pub fn reasons(&self) -> Vec<(String, String)> {
        let reason = |(name, error): &(String, Error)| match error {
            Error::CounterUnavailable { reason, .. } => (name.clone(), reason.clone()),
            other => (name.clone(), other.to_string()),
        };
        self.missing.iter().map(reason).collect()
    }

    fn among(
        catalog: &Catalog,
        request: &CounterRequest,
        matters: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let mut catalog = catalog.clone();
        catalog.add_queries(|_| Ok(()));
        let users = request.define_in(&mut catalog).names;
        let defaults = default_counters().map(String::from).chain(users);
        let (queries, _) = request.query_catalog();
        let is_others = |name: &str| {
            let is_it = |own: &str| own.eq_ignore_ascii_case(name);
            queries.kind_of(name).is_some()
                || request.names.iter().any(|asked| {
                    matches!(asked.kind, NameKind::Fact | NameKind::Group) && is_it(&asked.name)
                })
        };

        let (mut wanted, mut missing) = (Chosen::new(), Vec::new());
        for name in request.spell_out(&catalog, defaults) {
            if !is_others(&name) && matters(&name) {
                match find(&catalog, &name) {
                    Ok(counter) => wanted.push((reported_name(name, &counter), counter)),
                    Err(error) => missing.push((name, error)),
                }
            }
        }
        let mut chosen = match catalog.sample_type().streams() {
            true => fill_one_pass(&catalog, wanted, |name| {
                missing.push((name.clone(), Error::NeedsSecondPass { counter: name }));
            }),
            false => wanted,
        };
        let reported = chosen.len();
        chosen.push((CHECK.into(), catalog.find(CHECK)?));
        let plan = plan(&catalog, &chosen).or_else(|_| plan(&catalog, &chosen[..reported]))?;
        chosen.truncate(reported);

        let metrics = plan.passes().iter().flat_map(|pass| event_names(pass.events())).collect();
        let column =
            |(name, counter): (String, Arc<Counter>)| Ok((name, plan.position(counter.name())?));
        let columns = chosen.into_iter().map(column).collect::<Result<_>>()?;
        Ok(Self { plan, columns, metrics, missing })
    }
}

fn find(catalog: &Catalog, name: &str) -> Result<Arc<Counter>> {
    let counter = catalog.find(name)?;
    match counter.inputs().iter().find(|input| matches!(input, Event::Query(_))) {
        Some(Event::Query(query)) => Err(Error::CounterUnavailable {
            name: name.into(),
            reason: format!("on NVIDIA, a formula cannot join {query} with hardware counters"),
        }),
        _ => Ok(counter),
    }
}

/// A vendor's metric stands under the name that was asked for, and a portable one under its own.
fn reported_name(asked: String, counter: &Counter) -> String {
    if is_portable(&asked) { counter.name().into() } else { asked }
}

/// Takes counters in their order while they fit a stream, and names the others to `left_out`.
fn fill_one_pass(catalog: &Catalog, wanted: Chosen, mut left_out: impl FnMut(String)) -> Chosen {
    if wanted.len() <= 4 * MAX_MISFITS && plan(catalog, &wanted).is_ok() {
        return wanted;
    }
    let (mut chosen, mut misfits) = (Chosen::new(), 0);
    for next in wanted {
        chosen.push(next);
        if misfits >= MAX_MISFITS || plan(catalog, &chosen).is_err() {
            misfits += 1;
            chosen.pop().into_iter().for_each(|(name, _)| left_out(name));
        }
    }
    chosen
}

fn plan(catalog: &Catalog, chosen: &[(String, Arc<Counter>)]) -> Result<Plan> {
    let mut seen = HashSet::new();
    let counters = chosen.iter().map(|(_, counter)| Arc::clone(counter));
    let counters = counters.filter(|counter| seen.insert(counter.name().to_owned()));
    Plan::new(catalog, counters.collect(), &PlanOptions::default())
}
