//! Counters that only the driver knows.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use gputally_core::{Catalog, Counter, Driver, Error, Event, Limit, Plan, Query, Result};

use crate::plan;
use crate::simulated::{self, driver_counter};

/// Has `metric0` to `metric2999`, of which it counts two at a time, and `metric0` in two passes.
#[derive(Default)]
struct Profiler {
    listings: AtomicUsize,
    spreads: bool,
}

impl Driver for Profiler {
    fn passes(&self, events: &[Event]) -> Result<usize> {
        let cost =
            |event: &Event| if matches!(event, Event::Driver(it) if it.id == 0) { 4 } else { 1 };
        Ok(events.iter().map(cost).sum::<usize>().div_ceil(2))
    }

    fn spreads_passes(&self) -> bool {
        self.spreads
    }

    fn list(&self) -> Vec<Counter> {
        self.listings.fetch_add(1, SeqCst);
        (0..3000).map(|id| driver_counter(&format!("metric{id}"), id)).collect()
    }

    fn find(&self, name: &str) -> Option<Counter> {
        Some(driver_counter(name, name.strip_prefix("metric")?.parse().ok()?))
    }
}

fn catalog_of(profiler: Profiler) -> (Catalog, Arc<Profiler>) {
    let (mut catalog, profiler) = (Catalog::new(), Arc::new(profiler));
    catalog.set_driver(profiler.clone());
    (catalog, profiler)
}

/// For each pass: which of its job's passes it is, and how many values it gives.
fn shape(plan: &Plan) -> Vec<(usize, usize)> {
    plan.passes()
        .iter()
        .map(|pass| (pass.driver_job().unwrap().pass, pass.events().len()))
        .collect()
}

#[test]
fn a_driver_is_asked_for_its_list_only_when_that_is_needed_and_once() {
    let (mut catalog, profiler) = catalog_of(Profiler::default());
    catalog.define("portable", "counter bytes = 32 * metric7\n unit bytes").unwrap();
    plan(&catalog, &["bytes", "metric8"]);
    assert_eq!(profiler.listings.load(SeqCst), 0);
    assert_eq!((catalog.len(), catalog.find("METRIC9").unwrap().name()), (3001, "metric9"));
    let Err(Error::UnknownCounter { near, .. }) = catalog.find("metrix2999") else { panic!() };
    assert_eq!((near[0].as_str(), profiler.listings.load(SeqCst)), ("metric2999", 1));
}

#[test]
fn a_counters_inputs_stay_in_one_pass_even_if_one_is_counted_twice() {
    let mut catalog = simulated::catalog();
    catalog
        .define("mine", "counter a = x1 / x2\n unit ratio\ncounter b = x3 / x2\n unit ratio")
        .unwrap();
    let plan = plan(&catalog, &["x1", "x3", "a", "b"]);
    assert_eq!(
        plan.passes().iter().map(|pass| pass.counters()).collect::<Vec<_>>(),
        [[0, 2], [1, 3]]
    );
    assert_eq!(plan.passes()[1].forced_by(), Some(&Limit::Driver));
}

#[test]
fn a_metric_that_needs_several_passes_gives_its_value_in_the_last() {
    let (catalog, _) = catalog_of(Profiler::default());
    assert_eq!(
        shape(&plan(&catalog, &["metric1", "metric0", "metric2"])),
        [(0, 0), (1, 1), (0, 2)]
    );
}

#[test]
fn a_driver_that_spreads_passes_itself_gets_one_job() {
    let (catalog, _) = catalog_of(Profiler { spreads: true, ..Profiler::default() });
    assert_eq!(shape(&plan(&catalog, &["metric1", "metric2", "metric3"])), [(0, 0), (1, 3)]);
}

#[test]
fn queries_share_the_drivers_first_pass() {
    let mut catalog = simulated::catalog();
    catalog.add_queries(|_| Ok(()));
    let plan = plan(&catalog, &["x1", "time_ns"]);
    assert_eq!(
        (plan.passes().len(), &plan.passes()[0].events()[0]),
        (1, &Event::Query(Query::TimeNs))
    );
}
