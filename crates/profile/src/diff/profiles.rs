//! Adds up each name of two profiles over its launch shapes and devices, and pairs them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::partly_timed::{NEARLY_ALL, SiteCalls};
use super::stretches::{self, Course, Cut};
use super::time_noise::{self, Timing};
use super::{Amount, CALLS, Comparison, Known, RunSteps, Side, noise, pair_up, warnings};
use crate::{Error, Keyword, Metric, Profile, Quality, Reason, Row, Summary, WorkKind, portable};

/// A name has a total if the rows with a number take this share of its time.
const ENOUGH_COVERAGE: f64 = 0.95;

/// For each name and kind, its rows in each profile.
type Names<'a> = BTreeMap<(Arc<str>, Arc<str>), [Vec<&'a Row>; 2]>;

impl Comparison {
    /// Compares two profiles. Regions are left out, since they hold other work. Profiles that were
    /// cut to their [steps](crate::Part::StepsBetween) are compared for one step.
    pub fn of_profiles(before: &Profile, after: &Profile) -> Result<Self, Error> {
        let summaries = [before.summary(), after.summary()];
        let (metrics, names) = (all_metrics(summaries), all_names(summaries));
        let run_ns = summaries.map(Summary::total_time_ns);
        let courses = courses(before, 0, &names)?.into_iter().zip(courses(after, 1, &names)?);
        let mut sides = [Side::new(), Side::new()];
        for ((key, rows), courses) in names.into_iter().zip(courses) {
            let name = |side: usize, course| {
                NameInRun::new(summaries[side], &rows[side], &metrics, course, run_ns[side])
            };
            let mut runs = [name(0, courses.0), name(1, courses.1)];
            add_noise_of_time(&mut runs, &metrics);
            for (side, run) in sides.iter_mut().zip(runs) {
                side.extend(run.map(|run| (key.clone(), run.values)));
            }
        }
        let [first, second] = sides;
        let mut comparison = Self {
            steps: [RunSteps::of(before)?, RunSteps::of(after)?],
            metrics,
            pairs: pair_up(first, second),
            warnings: warnings::about(summaries),
            losses: summaries.map(warnings::loss),
            ..Self::default()
        };
        comparison.divide_by_steps([before, after]);
        Ok(comparison)
    }
}

fn all_metrics(summaries: [&Summary; 2]) -> Vec<Metric> {
    let mut metrics: Vec<Metric> = Vec::new();
    for metric in summaries.iter().flat_map(|summary| &summary.metrics) {
        match metrics.iter_mut().find(|known| known.name.eq_ignore_ascii_case(&metric.name)) {
            Some(known) => known.follows_time |= metric.follows_time,
            None => metrics.push(metric.clone()),
        }
    }
    let (name, unit, description) = (CALLS.into(), "count".into(), "Executions".into());
    metrics.push(Metric {
        name,
        unit,
        description,
        additive: true,
        follows_time: false,
        formula: None,
    });
    metrics
}

fn key(row: &Row) -> (Arc<str>, Arc<str>) {
    (row.name.clone(), row.kind.keyword().into())
}

fn all_names(summaries: [&Summary; 2]) -> Names<'_> {
    let mut names = Names::new();
    for (side, summary) in summaries.into_iter().enumerate() {
        for row in summary.rows.iter().filter(|row| row.kind != WorkKind::Region) {
            names.entry(key(row)).or_default()[side].push(row);
        }
    }
    names
}

fn courses(
    profile: &Profile,
    side: usize,
    names: &Names,
) -> Result<Vec<(Course, Vec<SiteCalls>)>, Error> {
    let places: BTreeMap<_, _> = names.keys().zip(0..).collect();
    let place = |row| places.get(&key(row)).copied().unwrap_or_default();
    let name_of_row: Vec<_> = profile.summary().rows.iter().map(place).collect();
    let cut = |rows: &[Vec<&Row>; 2]| {
        let timed = rows.iter().map(|rows| sum(rows, |row| row.cells[0].launches));
        let fewest_timed = timed.filter(|&calls| calls > 0).min().unwrap_or(0);
        let is_partly_timed = rows.iter().any(|rows| is_partly_timed(rows));
        Cut { calls: sum(&rows[side], |row| row.calls), fewest_timed, is_partly_timed }
    };
    stretches::courses(profile, &name_of_row, &Vec::from_iter(names.values().map(cut)))
}

fn is_partly_timed(rows: &[&Row]) -> bool {
    (sum(rows, |row| row.cells[0].launches) as f64) < NEARLY_ALL * sum(rows, |row| row.calls) as f64
}

fn sum(rows: &[&Row], count: impl Fn(&Row) -> u64) -> u64 {
    rows.iter().fold(0, |sum, row| sum.saturating_add(count(row)))
}

/// One name in one of the runs.
struct NameInRun {
    /// A value for each metric, and last the calls.
    values: Vec<Known>,
    /// For each metric, whether it came from a formula and not from each launch's own count.
    is_derived: Vec<bool>,
    timing: Option<Timing>,
}

impl NameInRun {
    fn new(
        summary: &Summary,
        rows: &[&Row],
        metrics: &[Metric],
        course: (Course, Vec<SiteCalls>),
        run_ns: f64,
    ) -> Option<Self> {
        let calls = rows.iter().map(|row| noise::calls(row, &summary.devices[row.device]));
        let calls = calls.reduce(Amount::plus)?;
        let counters = || metrics[..metrics.len() - 1].iter().map(|metric| metric.name.as_str());
        let values = counters().map(|name| known(summary, rows, name));
        let values: Vec<_> = values.chain([Known::Amount(calls)]).collect();
        let is_derived =
            |name| summary.cell(rows[0], name).is_some_and(|it| it.deviation.is_none());
        let timing = values[0].amount().map(|it| timing(summary, rows, it, course, run_ns));
        Some(Self { values, is_derived: counters().map(is_derived).collect(), timing })
    }

    /// A metric's value for one call, or its mean if it does not add up.
    fn each(&self, place: usize, metric: &Metric) -> Option<f64> {
        let calls = if metric.additive { self.timing.as_ref()?.calls } else { 1.0 };
        Some(self.values[place].amount()?.value / calls)
    }
}

fn timing(
    summary: &Summary,
    rows: &[&Row],
    total: Amount,
    (course, sites): (Course, Vec<SiteCalls>),
    run_ns: f64,
) -> Timing {
    let (calls, timed_calls) = (sum(rows, |it| it.calls), sum(rows, |it| it.cells[0].launches));
    let error = |row: &&Row| {
        /// The standard errors in half a 90% interval.
        const INTERVAL: f64 = 1.645;
        let cell = &row.cells[0];
        let of_calls = cell.deviation.unwrap_or(0.0) / (cell.launches.max(1) as f64).sqrt();
        // The interval knows the row's sites, which differ far more than one site's calls do.
        let interval = cell.uncertainty.zip(row.time_ns()).filter(|_| cell.launches < row.calls);
        row.calls as f64 * interval.map_or(of_calls, |(share, ns)| share * ns / INTERVAL)
    };
    // Timed calls may crowd in one part of the run, so each stretch stands for its own calls.
    let is_timed_in_part = timed_calls < calls && rows.iter().all(|row| row.time_ns().is_some());
    let total = match course.total_ns() {
        ns if ns > 0.0 && is_timed_in_part && total.value > 0.0 => total.times(ns / total.value),
        _ => total,
    };
    Timing {
        total,
        calls: calls as f64,
        timed_calls: timed_calls as f64,
        error_ns: rows.iter().map(error).fold(0.0, f64::hypot),
        course,
        sites,
        is_on_cpu: rows.iter().any(|row| noise::is_software(&summary.devices[row.device])),
        run_ns,
    }
}

/// Gives the time its band, and a like one to each counter that is made from it.
fn add_noise_of_time(runs: &mut [Option<NameInRun>; 2], metrics: &[Metric]) {
    let times = match runs.each_ref().map(|run| run.as_ref()?.timing.as_ref()) {
        [Some(before), Some(after)] => {
            let change = time_noise::of_pair(before, after);
            [Some(change.before), Some(change.after)]
        }
        timings => timings.map(|timing| timing.map(time_noise::of_one)),
    };
    for place in 1..metrics.len() - 1 {
        if noise::follows_time(&metrics[place]) || moved_with_time(runs, place, metrics) {
            for (run, time) in runs.iter_mut().zip(times) {
                if let (Some(run), Some(time)) = (run, time) {
                    run.values[place].change(|amount| amount.widened(time.spread(), 0.0));
                }
            }
        }
    }
    for (run, time) in runs.iter_mut().zip(times) {
        if let (Some(run), Some(time)) = (run, time) {
            run.values[0] = Known::Amount(time);
        }
    }
}

/// Format 1 does not say which formulas read the time, but such a one moves just as the time does.
fn moved_with_time(runs: &[Option<NameInRun>; 2], place: usize, metrics: &[Metric]) -> bool {
    const ROUNDING: f64 = 1e-3;
    let [Some(before), Some(after)] = runs else { return false };
    let movement = |place: usize| {
        let metric = &metrics[place];
        Some((after.each(place, metric)? / before.each(place, metric)?).ln().abs())
    };
    let is_derived = before.is_derived[place] && after.is_derived[place];
    let movements = movement(0).zip(movement(place)).filter(|_| is_derived);
    movements.is_some_and(|(time, counter)| (counter - time).abs() < ROUNDING * time)
}

fn known(summary: &Summary, rows: &[&Row], name: &str) -> Known {
    let missing = |reason: Option<&str>| match portable::inapplicable(name, rows[0].kind) {
        Some(_) => Known::Inapplicable,
        None => Known::Unavailable(reason.unwrap_or(Reason::NotCollected.text()).into()),
    };
    let Some(place) = summary.metric(name) else { return missing(None) };
    let metric = &summary.metrics[place];
    let is_timed = rows.iter().all(|row| row.time_ns().is_some_and(|ns| ns > 0.0));
    let weight = |row: &Row| row.total_time_ns().filter(|_| is_timed).unwrap_or(row.calls as f64);
    let whole: f64 = rows.iter().map(|row| weight(row)).sum();
    let (mut sum, mut covered, mut reason) = (Amount::exact(0.0), 0.0, None);
    for row in rows {
        let cell = &row.cells[place];
        let each = noise::counter(cell, metric, row);
        // The noise of a time is that of the whole name, and is added later.
        let each = each.map(|it| if place == 0 { it.without_band() } else { it });
        let Some(each) = each else {
            reason = reason.or(cell.value.reason());
            continue;
        };
        sum = sum.plus(match metric.additive {
            true => each.for_each_of(noise::calls(row, &summary.devices[row.device])),
            false => each.times(weight(row)),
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
