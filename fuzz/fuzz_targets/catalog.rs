//! Any text is a catalog whose counters can be planned and computed, or is refused.

#![no_main]

use std::sync::LazyLock;

use gputally_core::{Block, Catalog, Hardware, Plan, PlanOptions, QueryFormula, Raw, ZeroDivision};

static BASE: LazyLock<Catalog> = LazyLock::new(|| {
    let block = |name: &str, instances| Block {
        name: name.into(),
        instances,
        counters: 2,
        events: 9,
        ..Block::default()
    };
    let mut catalog = Catalog::new();
    catalog.set_hardware(Hardware {
        blocks: vec![block("A", 1), block("B", 6)],
        max_shader_events: 8,
        ..Hardware::default()
    });
    catalog.add_queries(|_| Ok(()));
    catalog
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut catalog = BASE.clone();
    let _ = catalog.find(text);
    if let Some(formula) = QueryFormula::parse(text) {
        formula.compute(&vec![1.0; formula.inputs().len()]);
    }
    if catalog.define("fuzz", text).is_ok() {
        let plan =
            Plan::new(&catalog, catalog.counters().to_vec(), &PlanOptions::default()).unwrap();
        let raw: Vec<_> =
            (0..plan.slots() as u64).map(|slot| Raw::Count(slot << (slot % 60))).collect();
        assert_eq!(plan.compute(&raw, ZeroDivision::Unavailable).len(), catalog.counters().len());
    }
});
