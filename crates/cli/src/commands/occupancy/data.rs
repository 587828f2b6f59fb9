//! Every row, for scripts and spreadsheets.

use std::io::{self, Write};

use gputally_occupancy::Row;
use gputally_report::csv::text;
use serde_json::Value;

const CSV_COLUMNS: &str = "name symbol arch workgroup workgroup_source occupancy resident_groups \
    resident_waves wave_slots compiler_waves_per_simd limited_by vgprs agprs sgprs lds_bytes \
    registers shared_bytes dynamic_shared_bytes scratch_bytes vgpr_spills sgpr_spills wave_size \
    mode reason file built_for allotted_vgprs compiler";

/// One row a line, so that `grep` and `diff` work on it.
pub fn write_json(rows: &[Row], notes: &[String], out: &mut dyn Write) -> io::Result<()> {
    // Serializing into a vector spares a dynamic call for each token.
    let mut line = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        line.clear();
        line.extend(if index == 0 { &b"{\"rows\": [\n"[..] } else { b",\n" });
        serde_json::to_writer(&mut line, row)?;
        out.write_all(&line)?;
    }
    writeln!(out, "\n], \"notes\": {}}}", serde_json::to_string(notes)?)
}

pub fn write_csv(rows: &[Row], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", CSV_COLUMNS.replace(' ', ","))?;
    for row in rows {
        let (fields, mut line) = (serde_json::to_value(row)?, csv::Writer::from_writer(Vec::new()));
        line.write_record(CSV_COLUMNS.split(' ').map(|column| cell(&fields[column])))?;
        out.write_all(&line.into_inner().map_err(|error| error.into_error())?)?;
    }
    Ok(())
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(string) => text(string),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        number => number.to_string(),
    }
}
