//! The GPU's idle time, by cause and line.

use gputally_profile::Error;
use serde_json::{Value as Json, json};

use super::{figure, text};
use crate::idle::{IdleLine, IdleView};
use crate::{Report, sites};

const MOST_LINES: usize = 10;
const MOST_FRAMES: usize = 12;

pub(super) fn of(report: &Report) -> Result<Option<Json>, Error> {
    let Some(view) = IdleView::of(report)? else { return Ok(None) };
    let json = |line: &IdleLine| {
        let frames = line.stack.frames.iter().rev().filter(|frame| frame.line.is_some());
        let stack = frames.take(MOST_FRAMES).map(|frame| text(&sites::label(frame), 100));
        json!({
            "cause": line.cause.label(), "kind": <&str>::from(line.cause), "place": line.place,
            "time_ns": figure(line.time_ns), "percent": figure(line.percent),
            "gaps": line.gaps, "is_estimate": line.is_estimate, "stack": Json::from_iter(stack),
        })
    };
    let lines = view.lines();
    let (shown, rest) = lines.split_at(lines.len().min(MOST_LINES));
    Ok((!shown.is_empty()).then(|| {
        json!({
            "heading": view.heading(), "lines": Json::from_iter(shown.iter().map(json)),
            "other_percent": rest.iter().map(|line| line.percent).sum::<f64>(),
        })
    }))
}
