//! The steps' figures, the times to chart, and the slowest steps.

use gputally_profile::Error;
use gputally_profile::steps::SlowStep;
use serde_json::{Value as Json, json};

use crate::Report;
use crate::steps::StepView;

const MOST_BARS: usize = 600;

/// A slow step's start counts from the timeline's.
pub(super) fn of(report: &Report) -> Result<Option<Json>, Error> {
    let Some(view) = StepView::of(report)? else { return Ok(None) };
    let (steps, whole) = (view.steps, report.profile.summary().gpu_span());
    let place = |ns: u64| whole.map(|it| ns.wrapping_sub(it.start_ns) as i64);
    let slow = |step: &SlowStep| {
        json!({
            "index": step.index, "time_ns": step.span.duration_ns, "launches": step.launches,
            "start_ns": place(step.span.start_ns),
            "gpu_ns": step.gpu_ns.round(), "is_timed": step.is_timed,
            "why": view.why(step).strip_prefix(": "), "cause": view.cause(step),
        })
    };
    let in_a_bar = steps.times_ns.len().div_ceil(MOST_BARS).max(1);
    let bars = steps.times_ns.chunks(in_a_bar).map(|times| times.iter().max().copied());
    Ok(Some(json!({
        "noun": view.noun(), "whose": view.whose(),
        "sentences": view.sentences(), "is_estimate": steps.is_estimate,
        "median_ns": steps.quantile_ns(0.5), "p99_ns": steps.quantile_ns(0.99),
        "span": [place(steps.span().start_ns), place(steps.span().end_ns())],
        "set_aside": steps.set_aside,
        "bars": Json::from_iter(bars), "in_a_bar": in_a_bar,
        "slowest": Json::from_iter(steps.slowest.iter().map(slow)),
    })))
}
