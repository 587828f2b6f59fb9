//! Adds up each name of a profile over its launch shapes and devices.

use std::collections::{BTreeMap, BTreeSet};

use super::{Amount, CALLS, Comparison, Known, Side, noise, pair_up};
use crate::{Error, Keyword, Metric, Profile, Quality, Reason, Row, Summary, WorkKind, portable};

/// A name has a total if the rows with a number take this share of its time.
const ENOUGH_COVERAGE: f64 = 0.95;

impl Comparison {
    /// Compares two profiles. Regions are left out, since they hold other work.
    pub fn of_profiles(before: &Profile, after: &Profile) -> Result<Self, Error> {
        let summaries = [before.summary(), after.summary()];
        let metrics = all_metrics(summaries);
        let pairs = pair_up(side(before, &metrics)?, side(after, &metrics)?);
        Ok(Self { of_binaries: false, metrics, pairs, warnings: warnings(summaries) })
    }
}

fn all_metrics(summaries: [&Summary; 2]) -> Vec<Metric> {
    let mut metrics: Vec<Metric> = Vec::new();
    for metric in summaries.iter().flat_map(|summary| &summary.metrics) {
        if !metrics.iter().any(|known| known.name.eq_ignore_ascii_case(&metric.name)) {
            metrics.push(metric.clone());
        }
    }
    let (name, unit, description) = (CALLS.into(), "count".into(), "Executions".into());
    metrics.push(Metric { name, unit, description, additive: true, follows_time: false });
    metrics
}

/// A row, and the mean times of its stretches.
type Part<'a> = (&'a Row, Vec<f64>);

fn side(profile: &Profile, metrics: &[Metric]) -> Result<Side, Error> {
    let summary = profile.summary();
    let mut names: BTreeMap<_, Vec<Part>> = BTreeMap::new();
    for (row, stretches) in summary.rows.iter().zip(noise::stretches(profile)?) {
        if row.kind != WorkKind::Region {
            let key = (row.name.clone(), row.kind.keyword().into());
            names.entry(key).or_default().push((row, stretches));
        }
    }
    let values = |parts: &[Part]| {
        let counters =
            metrics[..metrics.len() - 1].iter().map(|it| known(summary, parts, &it.name));
        let calls = parts.iter().map(|(row, _)| noise::total(Amount::exact(1.0), row));
        counters.chain(calls.reduce(Amount::plus).map(Known::Amount)).collect()
    };
    Ok(names.into_iter().map(|(key, parts)| (key, values(&parts))).collect())
}

fn known(summary: &Summary, parts: &[Part], name: &str) -> Known {
    let missing = |reason: Option<&str>| match portable::inapplicable(name, parts[0].0.kind) {
        Some(_) => Known::Inapplicable,
        None => Known::Unavailable(reason.unwrap_or(Reason::NotCollected.text()).into()),
    };
    let Some(place) = summary.metric(name) else { return missing(None) };
    let metric = &summary.metrics[place];
    let is_timed = parts.iter().all(|(row, _)| row.time_ns().is_some_and(|ns| ns > 0.0));
    let weight = |row: &Row| row.total_time_ns().filter(|_| is_timed).unwrap_or(row.calls as f64);
    let whole: f64 = parts.iter().map(|(row, _)| weight(row)).sum();
    let (mut sum, mut covered, mut reason) = (Amount::exact(0.0), 0.0, None);
    for (row, stretches) in parts {
        let each = match place {
            0 => noise::time(row, stretches, &summary.devices[row.device]),
            _ => noise::counter(&row.cells[place], metric),
        };
        let Some(each) = each else {
            reason = reason.or(row.cells[place].value.reason());
            continue;
        };
        sum = sum.plus(if metric.additive {
            noise::total(each, row)
        } else {
            each.times(weight(row))
        });
        covered += weight(row);
    }
    if covered == 0.0 || covered < ENOUGH_COVERAGE * whole {
        return missing(reason);
    }
    let amount = sum.times(if metric.additive { whole / covered } else { 1.0 / covered });
    if reason.is_none() {
        return Known::Amount(amount);
    }
    let quality = amount.quality.max(Quality::Sampled);
    Known::Amount(Amount { quality, ..amount.widened(1.0 - covered / whole, 0.0) })
}

fn warnings(summaries: [&Summary; 2]) -> Vec<String> {
    let mut warnings = Vec::new();
    let used = |summary: &Summary| BTreeSet::from_iter(summary.rows.iter().map(|row| row.device));
    let describe = |summary: &Summary, what: fn(&crate::Device) -> &str| {
        let texts = used(summary).into_iter().map(|device| what(&summary.devices[device]));
        Vec::from_iter(BTreeSet::from_iter(texts)).join(", ")
    };
    let aspects = [
        ("devices", summaries.map(|summary| describe(summary, |device| &device.name))),
        ("drivers", summaries.map(|summary| describe(summary, |device| &device.driver))),
        ("modes", summaries.map(|summary| summary.run.mode.keyword().into())),
    ];
    for (aspect, [before, after]) in aspects {
        if before != after && !before.is_empty() && !after.is_empty() {
            warnings
                .push(format!("the profiles are from different {aspect}: {before} and {after}"));
        }
    }
    for (summary, which) in summaries.into_iter().zip(["first", "second"]) {
        if summary.rows.is_empty() {
            warnings.push(format!("the {which} profile holds no GPU work"));
        }
        if summary.run.dropped > 0 {
            warnings.push(format!("the {which} profile lost records, so its totals are too low"));
        }
        if let Some(status) = summary.run.exit_status.filter(|&status| status != 0) {
            warnings.push(format!("the {which} profile's program ended with status {status}"));
        }
    }
    if summaries.iter().any(|it| used(it).iter().any(|&at| noise::is_software(&it.devices[at]))) {
        warnings.push("on a CPU driver only large changes of time show; gate on counts".into());
    }
    warnings
}
