//! Formulas over the counts that APIs give for each launch. A profile keeps their text, and computes
//! them from a row's means, so that a ratio comes from summed inputs however rows are added up.

use std::sync::{Arc, LazyLock};

use super::{Catalog, Counter, DataType, Event, Source};
use crate::{Plan, PlanOptions, ZeroDivision};

/// Around the whole of a formula's text, this drops any fraction.
const FLOOR: &str = "floor";

static QUERIES: LazyLock<Catalog> = LazyLock::new(|| {
    let mut catalog = Catalog::new();
    catalog.add_queries(|_| Ok(()));
    catalog
});

/// A formula over queries, ready to compute.
#[derive(Clone, Debug)]
pub struct QueryFormula {
    plan: Plan,
    inputs: Vec<&'static str>,
    is_whole: bool,
}

impl QueryFormula {
    /// A counter's formula, over the queries' portable names. `None` if it needs anything else.
    pub fn text_of(counter: &Counter) -> Option<String> {
        let text = counter.expr.written_out(&|event| name_of(event).map(String::from))?;
        // The queries' own sums are whole for each call, and their means are not.
        let is_whole =
            counter.data_type() == DataType::Uint64 && counter.source() == Source::Derived;
        Some(if is_whole { format!("{FLOOR}({text})") } else { text })
    }

    /// Reads what [`Self::text_of`] wrote.
    pub fn parse(text: &str) -> Option<Self> {
        let (is_whole, text) = text.strip_prefix(FLOOR).map_or((false, text), |rest| (true, rest));
        let mut catalog = QUERIES.clone();
        catalog.define("", &format!("counter it = {text}\nunit items")).ok()?;
        let counters = vec![Arc::clone(catalog.listed("it")?)];
        let plan = Plan::new(&catalog, counters, &PlanOptions::default()).ok()?;
        let events = plan.passes().iter().flat_map(|pass| pass.events());
        Some(Self { inputs: events.map(name_of).collect::<Option<_>>()?, plan, is_whole })
    }

    /// The portable name of the query that has this name, which may be GPUPerfAPI's.
    pub fn query_named(name: &str) -> Option<&'static str> {
        QUERIES.listed(name).filter(|counter| is_plain(counter)).map(|counter| counter.name())
    }

    /// The queries that it reads, by their portable names.
    pub fn inputs(&self) -> &[&'static str] {
        &self.inputs
    }

    /// Its value from one for each input. It is not finite if it divides by zero.
    pub fn compute(&self, inputs: &[f64]) -> f64 {
        let value = self.plan.evaluate(inputs, ZeroDivision::Unavailable)[0];
        if self.is_whole { value.trunc() } else { value }
    }
}

fn is_plain(counter: &Counter) -> bool {
    matches!(counter.inputs()[..], [Event::Query(query)] if query.to_string() == counter.formula())
}

fn name_of(event: &Event) -> Option<&'static str> {
    let Event::Query(query) = event else { return None };
    let formula = query.to_string();
    QUERIES.counters().iter().find(|counter| counter.formula() == formula).map(|it| it.name())
}
