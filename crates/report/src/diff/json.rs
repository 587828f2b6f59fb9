//! A comparison for scripts.

use std::io::{self, Write};

use gputally_profile::diff::{Breach, Change, Comparison, Pair, Subject, Verdict};
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::Outcome;
use crate::json::{List, number};

/// Writes every name, and each rule's result.
pub fn write(outcome: Outcome, out: &mut dyn Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a, Rows> {
        tripped: bool,
        warnings: &'a [String],
        rules: Vec<Json>,
        rows: Rows,
    }
    let comparison = outcome.comparison;
    let document = Document {
        tripped: outcome.tripped(),
        warnings: &comparison.warnings,
        rules: outcome.verdicts.iter().map(|verdict| rule(comparison, verdict)).collect(),
        rows: List(comparison.pairs.iter().map(|pair| row(outcome, pair))),
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}

fn rule(comparison: &Comparison, verdict: &Verdict) -> Json {
    let breach = |breach: &Breach| {
        let pair = match breach.subject {
            Subject::Name(pair) => Some(&comparison.pairs[pair]),
            _ => None,
        };
        json!({
            "name": pair.map(|pair| &pair.name), kind_key(comparison): pair.map(|pair| &pair.kind),
            "before": number(Some(breach.change.before.value)),
            "after": number(Some(breach.change.after.value)), "percent": breach.change.percent(),
        })
    };
    json!({
        "rule": verdict.rule.to_string(), "tripped": verdict.tripped(),
        "checked": verdict.checked, "unchecked": verdict.unchecked,
        "breaches": Json::from_iter(verdict.breaches.iter().map(breach)),
        "excused": Json::from_iter(verdict.excused.iter().map(breach)),
    })
}

fn row(outcome: Outcome, pair: &Pair) -> Json {
    let status = match (&pair.before, &pair.after) {
        (None, _) => "new",
        (_, None) => "vanished",
        _ if outcome.changed(pair).is_empty() => "same",
        _ => "changed",
    };
    let metrics = outcome.comparison.metrics.iter().enumerate().map(|(place, metric)| {
        let ([before, after], change) = (pair.amounts(place), pair.change(place));
        let values = json!({
            "before": number(before.map(|it| it.value)), "after": number(after.map(|it| it.value)),
            "before_band": before.map(|it| [it.low, it.high]),
            "after_band": after.map(|it| [it.low, it.high]),
            "percent": change.as_ref().map(Change::percent),
            "real": change.as_ref().map(Change::is_real),
        });
        (metric.name.as_str(), values)
    });
    json!({
        "name": pair.name, kind_key(outcome.comparison): pair.kind, "status": status,
        "metrics": Json::from_iter(metrics),
    })
}

fn kind_key(comparison: &Comparison) -> &'static str {
    if comparison.of_binaries { "arch" } else { "kind" }
}
