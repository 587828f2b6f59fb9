//! GPU time by NVTX range or debug label.

use gputally_profile::{Error, Grouping, LackCause, Merger, NO_RANGE, Row};
use serde_json::{Value as Json, json};

use super::rows::{bare_cell, total_time};
use super::text;
use crate::{Report, Rows};

const MOST_RANGES: usize = 12;

/// `None` if the rows are the ranges already, or no launch is known to be in one.
pub(super) fn of(report: &Report) -> Result<Option<Json>, Error> {
    let lacks_launches = report.light.is_some() || report.summary.coverage.has(LackCause::Trimmed);
    if matches!(report.rows(), Rows::Ranges(_))
        || lacks_launches
        || report.profile.scopes()?.is_empty()
    {
        return Ok(None);
    }
    let mut merger = Merger::new(Grouping::Name);
    report.each_profile(|profile| profile.by_range(usize::MAX).map(|it| _ = merger.add(&it)))?;
    let summary = merger.finish();
    let ranges = summary.work();
    let json = |row: &&Row| {
        let time = bare_cell(total_time(&summary, row));
        json!({"name": text(&row.name, 200), "calls": row.calls, "time": time})
    };
    Ok(ranges.iter().any(|row| &*row.name != NO_RANGE).then(|| {
        let (shown, rest) = ranges.split_at(ranges.len().min(MOST_RANGES));
        json!({"shown": Json::from_iter(shown.iter().map(json)), "others": rest.len()})
    }))
}
