//! The lines that launched a row.

use gputally_profile::{Figure, Row};
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use super::rows::{bare_cell, total_time};
use super::text;
use crate::sites::MainLine;
use crate::{Report, Rows};

const MOST_LINES: usize = 8;

/// The main line as the terminal shows it, where rows are not code themselves.
pub(super) fn main(report: &Report, row: &Row) -> Option<String> {
    let is_code = matches!(report.rows(), Rows::Code(_));
    MainLine::of(report, row).filter(|_| !is_code).map(|line| text(&line.where_it_is(), 80))
}

/// The busiest lines: where each is, what it does, its calls, and their time.
pub(super) fn all(report: &Report, row: &Row) -> Vec<Json> {
    let mut lines: FxHashMap<_, (MainLine, u64, Option<Figure>)> = FxHashMap::default();
    for (stack, part) in report.sites_of(row) {
        let Some(frame) = stack.telling().filter(|frame| frame.line.is_some()) else { continue };
        let key = (&frame.file, frame.line, stack.backward().is_some());
        let first = (MainLine { stack, frame, others: 0 }, 0, None);
        let (_, calls, sum) = lines.entry(key).or_insert(first);
        *calls += part.calls;
        if let Some(own) = total_time(&report.summary, part) {
            *sum = Some(sum.map_or(own, |mut sum| {
                sum.number += own.number;
                sum.margin = sum.margin.into_iter().chain(own.margin).reduce(|a, b| a + b);
                sum.quality = sum.quality.max(own.quality);
                sum
            }));
        }
    }
    let time = |sum: &Option<Figure>| sum.map_or(0.0, |it| it.number);
    let mut lines = Vec::from_iter(lines);
    lines.sort_by(|(a, one), (b, other)| time(&other.2).total_cmp(&time(&one.2)).then(a.cmp(b)));
    let json = lines.into_iter().take(MOST_LINES).map(|(_, (line, calls, sum))| {
        let time = bare_cell(sum);
        json!([text(&line.where_it_is(), 80), text(&line.what_it_does(), 100), calls, time])
    });
    json.collect()
}
