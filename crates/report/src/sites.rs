//! What every output says of sites: a frame's label, a row's main line, and why one has none.

use std::sync::Arc;

use gputally_profile::{Frame, NoLine, Origin, Row, Stack};
use serde::Serialize;

use crate::Report;

/// The line that launched the most of a row's time.
#[derive(Clone, Debug)]
pub struct MainLine<'a> {
    /// The busiest of the stacks that pass through it.
    pub stack: &'a Stack,
    /// Its frame.
    pub frame: &'a Frame,
    /// How many other lines launch the row.
    pub others: usize,
}

impl<'a> MainLine<'a> {
    /// Of one of the report's own rows; `None` unless one of its sites has a line.
    pub fn of(report: &'a Report, row: &'a Row) -> Option<Self> {
        let mut lines = rustc_hash::FxHashMap::default();
        for (stack, part) in report.sites_of(row) {
            let Some(frame) = stack.telling().filter(|frame| frame.line.is_some()) else {
                continue;
            };
            let (order, key) = (lines.len(), (&frame.file, frame.line, stack.backward().is_some()));
            let line = lines.entry(key).or_insert((0.0, order, stack, frame));
            line.0 += part.total_time_ns().unwrap_or(part.calls as f64);
        }
        let main = lines.values().max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        main.map(|&(.., stack, frame)| Self { stack, frame, others: lines.len() - 1 })
    }

    /// Such as `train.py:31 backward +2`.
    pub fn where_it_is(&self) -> String {
        let pass = if self.stack.backward().is_some() { " backward" } else { "" };
        let others = if self.others > 0 { format!(" +{}", self.others) } else { String::new() };
        format!("{}{pass}{others}", place(self.frame))
    }

    /// Its function, and what it calls for: an autograd node, or a library's innermost function.
    pub fn what_it_does(&self) -> String {
        let innermost = self.stack.frames.iter().rev().find(|frame| frame.first_line.is_some());
        let library =
            innermost.filter(|frame| frame.origin == Origin::Library && ***frame != *self.frame);
        let library = library.and_then(|frame| frame.function.as_deref());
        let called = self.stack.autograd_node().or(library);
        name(self.frame) + &called.map(|it| format!(" > {it}")).unwrap_or_default()
    }
}

/// Such as `train.py:31`, `prog+0x1a2b` or `libtorch_cpu.so`.
pub fn place(frame: &Frame) -> String {
    match (frame.line, frame.address) {
        (Some(line), _) => format!("{}:{line}", frame.file_name()),
        (None, Some(address)) => format!("{}+{address:#x}", frame.file_name()),
        (None, None) => frame.file_name().into(),
    }
}

/// Its function, or else where it is.
pub fn name(frame: &Frame) -> String {
    match &frame.function {
        _ if frame.origin == Origin::Backward => "(backward of)".into(),
        Some(function) => function.to_string(),
        None => place(frame),
    }
}

/// Such as `step (train.py:31)`.
pub fn label(frame: &Frame) -> String {
    match frame.function {
        Some(_) => format!("{} ({})", name(frame), place(frame)),
        None => name(frame),
    }
}

/// Why a stack has no line of the user's, and what to do about it, where that is known.
pub fn why_no_line(stack: &Stack) -> Option<String> {
    let runs_python = |it: &Arc<Frame>| it.function.as_deref() == Some("_PyEval_EvalFrameDefault");
    let has_lines = |it: &Arc<Frame>| it.first_line.is_some();
    if stack.frames.iter().any(runs_python) && !stack.frames.iter().any(has_lines) {
        return Some("this Python's version is not known, or it exports no symbols".into());
    }
    let frame = stack.own()?;
    let name = frame.file_name();
    Some(match frame.no_line? {
        NoLine::NoDebugInformation => {
            format!("{name} has no debug information; build it with -g, and do not strip it")
        }
        NoLine::FileChanged => {
            format!("{name} was replaced by another build while it was profiled")
        }
        NoLine::FileUnreadable => format!("{name} was gone, or could not be read, after the run"),
    })
}

/// The fields that tell where a site or a cause of idle time is.
#[derive(Serialize)]
pub(crate) struct JsonStack<'a> {
    file: Option<&'a str>,
    line: Option<u32>,
    function: Option<&'a str>,
    backward: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    autograd_node: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    why_no_line: Option<String>,
    stack: Vec<JsonFrame<'a>>,
}

#[derive(Serialize)]
struct JsonFrame<'a> {
    file: Option<&'a str>,
    line: Option<u32>,
    function: Option<&'a str>,
    origin: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<u64>,
}

impl<'a> JsonStack<'a> {
    pub fn of(stack: &'a Stack) -> Self {
        let frame = |frame: &'a Arc<Frame>| JsonFrame {
            file: frame.file.as_deref(),
            line: frame.line,
            function: frame.function.as_deref(),
            origin: frame.origin.into(),
            module: frame.module.as_deref(),
            address: frame.address,
        };
        let own = stack.own();
        Self {
            file: own.and_then(|own| own.file.as_deref()),
            line: own.and_then(|own| own.line),
            function: own.and_then(|own| own.function.as_deref()),
            backward: stack.backward().is_some(),
            autograd_node: stack.autograd_node(),
            why_no_line: why_no_line(stack),
            stack: stack.frames.iter().map(frame).collect(),
        }
    }
}
