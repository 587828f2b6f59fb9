//! A comparison for scripts.

use std::io::{self, Write};

use gputally_profile::diff::{
    Amount, Breach, Change, Comparison, Pair, Statistic, Subject, Verdict,
};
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
        per_step: bool,
        steps: Option<Json>,
        rules: Vec<Json>,
        rows: Rows,
    }
    let comparison = outcome.comparison;
    let document = Document {
        tripped: outcome.tripped(),
        warnings: &comparison.warnings,
        per_step: comparison.is_per_step,
        steps: steps(comparison),
        rules: outcome.verdicts.iter().map(|verdict| rule(comparison, verdict)).collect(),
        rows: List(comparison.pairs.iter().map(|pair| row(outcome, pair))),
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}

fn steps(comparison: &Comparison) -> Option<Json> {
    let [before, after] = comparison.steps.each_ref().map(|it| Some(it.as_ref()?.steps.count));
    let time = |share| {
        let change = comparison.step_change(Statistic::Quantile(share))?;
        Some(values([Some(change.before), Some(change.after)]))
    };
    Some(json!({
        "count": {"before": before?, "after": after?}, "median_ns": time(0.5), "p99_ns": time(0.99),
    }))
}

fn values([before, after]: [Option<Amount>; 2]) -> Json {
    let change = before.zip(after).map(|(before, after)| Change { before, after });
    json!({
        "before": number(before.map(|it| it.value)), "after": number(after.map(|it| it.value)),
        "before_band": before.map(|it| [it.low, it.high]),
        "after_band": after.map(|it| [it.low, it.high]),
        "percent": change.as_ref().map(Change::percent),
        "real": change.as_ref().map(Change::is_real),
    })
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
        "undecided": Json::from_iter(verdict.undecided.iter().map(breach)),
        "error": verdict.doubt.as_ref().map(ToString::to_string),
    })
}

fn row(outcome: Outcome, pair: &Pair) -> Json {
    let status = match (&pair.before, &pair.after) {
        (None, _) => "new",
        (_, None) => "vanished",
        _ if outcome.changed(pair).is_empty() => "same",
        _ => "changed",
    };
    let metrics = outcome
        .comparison
        .metrics
        .iter()
        .enumerate()
        .map(|(place, metric)| (metric.name.as_str(), values(pair.amounts(place))));
    json!({
        "name": pair.name, kind_key(outcome.comparison): pair.kind, "status": status,
        "metrics": Json::from_iter(metrics),
    })
}

fn kind_key(comparison: &Comparison) -> &'static str {
    if comparison.of_binaries { "arch" } else { "kind" }
}
