//! Counters for a program to read.

use std::io::{self, Write};

use gputally_core::{Block, Catalog, Counter};
use serde_json::{Value, json};

use super::Found;

pub(super) fn write(found: &Found, out: &mut dyn Write) -> io::Result<()> {
    let catalog = &found.target.catalog;
    let missing = catalog.missing().iter().map(|it| json!({"name": it.name, "reason": it.reason}));
    let document = json!({
        "target": found.target.name,
        "sample_type": catalog.sample_type().to_string(),
        "rows": found.counters.iter().map(|counter| row(catalog, counter)).collect::<Value>(),
        "missing": missing.collect::<Value>(),
        "blocks": catalog.hardware().blocks.iter().map(block).collect::<Value>(),
    });
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}

fn row(catalog: &Catalog, counter: &Counter) -> Value {
    json!({
        "name": counter.name(),
        "gpa_name": counter.gpa_name(),
        "group": counter.group(),
        "description": counter.description(),
        "unit": counter.unit().to_string(),
        "data_type": counter.data_type().to_string(),
        "source": counter.source().to_string(),
        "uuid": counter.uuid().to_string(),
        "formula": counter.formula(),
        "inputs": catalog.inputs(counter),
    })
}

fn block(block: &Block) -> Value {
    json!({
        "name": &*block.name,
        "instances": block.instances,
        "events": block.events,
        "counters": block.counters,
    })
}
