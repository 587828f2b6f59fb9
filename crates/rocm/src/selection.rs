//! What a run counts on one GPU.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use gputally_core::{
    Catalog, CounterRequest, Error, NameKind, PORTABLE_HARDWARE, Plan, PlanOptions,
};

use crate::Result;

/// Always counted: it shows whether passes did the same work, and whether the counters run at all.
const CHECK: &str = "instructions";

/// The counters of a run on one GPU.
pub struct Selection {
    /// Their passes.
    pub plan: Plan,
    /// Each name to report, and the place of its counter in the plan.
    pub columns: Vec<(String, usize)>,
    /// The counters that this GPU lacks, each with the reason.
    pub missing: Vec<(String, String)>,
    /// The pass that counts instructions, and the places of their instances among its events.
    pub check: (usize, Range<usize>),
}

impl Selection {
    /// Chooses what the hardware must count. What the runtime tells of a launch is left to others.
    pub fn new(mut catalog: Catalog, request: &CounterRequest) -> Result<Self> {
        let users = request.define_in(&mut catalog).names;
        let defaults = PORTABLE_HARDWARE.map(String::from).into_iter().chain(users);
        let (queries, _) = request.query_catalog();
        let is_others = |name: &str| {
            let mut asked = request.names.iter().filter(|it| it.name.eq_ignore_ascii_case(name));
            queries.kind_of(name).is_some() || asked.any(|it| it.kind == NameKind::Group)
        };

        let (mut chosen, mut missing) = (Vec::new(), Vec::new());
        for name in request.spell_out(&catalog, defaults).into_iter().filter(|it| !is_others(it)) {
            match catalog.find(&name) {
                Ok(counter) => chosen.push((name, counter)),
                Err(Error::CounterUnavailable { reason, .. }) => missing.push((name, reason)),
                Err(error) => missing.push((name, error.to_string())),
            }
        }
        let mut seen = HashSet::new();
        let counters = chosen.iter().map(|(_, counter)| Arc::clone(counter));
        let counters = counters.chain([catalog.find(CHECK)?]);
        let counters = counters.filter(|counter| seen.insert(counter.name().to_owned()));
        let plan = Plan::new(&catalog, counters.collect(), &PlanOptions::default())?;

        let places = plan.locations(plan.position(CHECK)?);
        let check = (places[0].0, places[0].1..places[0].1 + places.len());
        let columns = chosen.into_iter().map(|(name, it)| Ok((name, plan.position(it.name())?)));
        Ok(Self { columns: columns.collect::<Result<_>>()?, plan, missing, check })
    }
}
