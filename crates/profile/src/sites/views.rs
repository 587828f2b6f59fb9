//! Rows by the code that launched them: by line, or by function.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Frame, Origin, RowSite, SiteMerger, Sites, Stack};
use crate::formulas::Formulas;
use crate::sum::RowSum;
use crate::{Places, Profile, Resources, Row, Summary, WorkKind};

/// The name of the launches whose place in the code is not known.
pub const NO_SITE: &str = "(no line)";

/// A path of functions is cut at this depth.
const MAX_DEPTH: usize = 32;

/// Functions of libraries that only pass a call on.
const WRAPPERS: [&str; 12] = [
    "<module>",
    "_call_impl",
    "_wrapped_call_impl",
    "_engine_run_backward",
    "_fn",
    "_use_grad",
    "backward",
    "decorate_autocast",
    "decorate_context",
    "inner",
    "maybe_fallback",
    "wrapper",
];

/// What makes a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByCode {
    /// The innermost line of the user's code.
    Line,
    /// The path of the user's functions, down to this depth. Besides, each function of a stack, a
    /// library's too, is a region that holds all that was launched within it.
    Function(usize),
}

impl Profile {
    /// The summary with rows by code.
    pub fn by_code(&self, by: ByCode) -> Summary {
        let (summary, mut merger) = (self.summary(), SiteMerger::default());
        let [rows, metrics] = [summary.rows.len(), summary.metrics.len()].map(|n| (0..n).collect());
        merger.add(self, &Places { rows, metrics });
        merger.finish(summary).regroup(summary, by).0
    }
}

impl Sites {
    /// The summary with rows by code, and those rows' sites. Forward and backward are kept apart.
    pub fn regroup(&self, summary: &Summary, by: ByCode) -> (Summary, Sites) {
        let sites = || summary.work().into_iter().flat_map(|row| self.of(summary, row));
        let names = Names::of(sites().map(|(stack, _)| stack));
        let mut groups: BTreeMap<_, Vec<(&Stack, &Row)>> = BTreeMap::new();
        for (stack, part) in sites() {
            let (name, regions) = match by {
                ByCode::Line => (names.line(stack), BTreeSet::new()),
                ByCode::Function(depth) => (names.path(stack, depth), names.functions(stack)),
            };
            let all = regions.into_iter().map(|name| (true, name)).chain([(false, name)]);
            all.for_each(|key| groups.entry((key, part.device)).or_default().push((stack, part)));
        }
        let (mut rows, mut by_row) = (Vec::new(), Vec::new());
        for (((is_region, name), _), members) in groups {
            let row = sum(summary, members.iter().map(|it| it.1));
            let kind = if is_region { WorkKind::Region } else { row.kind };
            let resources = Resources::default();
            rows.push(Row { kind, name: name.into(), symbol: None, shape: None, resources, ..row });
            let site = |&(stack, part): &(&Stack, &Row)| RowSite {
                stack: stack.clone(),
                part: part.clone(),
            };
            by_row.push(members.iter().filter(|_| !is_region).map(site).collect());
        }
        (Summary { rows, ..summary.clone() }, Sites::new(by_row))
    }
}

/// It is of the kind of its busiest part. There must be one.
fn sum<'a>(summary: &Summary, parts: impl Iterator<Item = &'a Row> + Clone) -> Row {
    let time = |row: &&Row| row.total_time_ns().unwrap_or(0.0);
    let busiest = parts.clone().max_by(|a, b| time(a).total_cmp(&time(b))).expect("a part");
    let places: Vec<_> = (0..summary.metrics.len()).collect();
    let mut sum = RowSum::like(busiest, busiest.device);
    parts.for_each(|part| sum.add(part, summary, &places));
    let row = Row { variants: Vec::new(), ..sum.into_row(places.len()) };
    Formulas::among(&summary.metrics).applied_to(row)
}

/// Names that are short, and that tell apart files and functions of one name.
#[derive(Default)]
struct Names<'a> {
    /// By the file's own name.
    files: FxHashMap<&'a str, BTreeSet<&'a str>>,
    /// Where the functions of a name are.
    functions: FxHashMap<&'a str, BTreeSet<(&'a str, Option<u32>)>>,
}

impl<'a> Names<'a> {
    fn of(stacks: impl Iterator<Item = &'a Stack>) -> Self {
        let mut names = Self::default();
        for frame in stacks.flat_map(|stack| &stack.frames).filter(|it| is_listed(it)) {
            names.files.entry(frame.file_name()).or_default().insert(path(frame));
            if let Some(function) = &frame.function {
                names
                    .functions
                    .entry(function)
                    .or_default()
                    .insert((path(frame), frame.first_line));
            }
        }
        names
    }

    /// As much of the end of its path as no other file shares.
    fn file<'f>(&self, frame: &'f Frame) -> &'f str {
        let (path, alike) = (path(frame), self.files.get(frame.file_name()));
        let is_shared =
            |end: &str| alike.into_iter().flatten().any(|it| *it != path && it.ends_with(end));
        let mut ends = path.rmatch_indices('/').map(|(slash, _)| &path[slash..]);
        ends.find(|end| !is_shared(end)).map_or(path, |end| &end[1..])
    }

    fn line(&self, stack: &Stack) -> String {
        let line =
            stack.telling().map_or(NO_SITE.into(), |frame| match (frame.line, frame.address) {
                (Some(line), _) => format!("{}:{line}", self.file(frame)),
                (None, Some(address)) => format!("{}+{address:#x}", self.file(frame)),
                (None, None) => self.file(frame).into(),
            });
        in_pass(line, stack.backward().is_some())
    }

    fn function(&self, frame: &Frame) -> String {
        let Some(name) = frame.function.as_deref() else { return self.file(frame).into() };
        match (frame.autograd_node(), frame.first_line) {
            (Some(node), _) => node.into(),
            _ if self.functions.get(name).is_none_or(|alike| alike.len() == 1) => name.into(),
            (_, Some(line)) if name != "<module>" => {
                format!("{name} ({}:{line})", self.file(frame))
            }
            _ => format!("{name} ({})", self.file(frame)),
        }
    }

    fn path(&self, stack: &Stack, depth: usize) -> String {
        let own = |frames: &'_ [Arc<Frame>]| -> Vec<String> {
            let own: Vec<_> = frames.iter().filter(|frame| frame.origin == Origin::User).collect();
            let is_script =
                |it: &&Arc<Frame>| own.len() > 1 && it.function.as_deref() == Some("<module>");
            let skipped = usize::from(own.first().is_some_and(is_script));
            own[skipped..].iter().map(|frame| self.function(frame)).collect()
        };
        let (before, after) = stack.frames.split_at(stack.backward().unwrap_or(0));
        let mut path = Some(own(after)).filter(|it| !it.is_empty()).unwrap_or_else(|| own(before));
        path.dedup();
        path.truncate(depth.min(MAX_DEPTH));
        let elsewhere = || stack.telling().map_or(NO_SITE.into(), |frame| self.function(frame));
        let path = if path.is_empty() { elsewhere() } else { path.join(" / ") };
        in_pass(path, stack.backward().is_some())
    }

    fn functions(&self, stack: &Stack) -> BTreeSet<String> {
        let backward = stack.backward().unwrap_or(usize::MAX);
        let name = |(place, frame): (usize, &Arc<Frame>)| {
            let is_wrapper = frame.origin != Origin::User
                && frame.function.as_deref().is_some_and(|function| {
                    WRAPPERS.contains(&function.strip_prefix("Module.").unwrap_or(function))
                });
            let is_backward = place > backward && frame.autograd_node().is_none();
            (is_listed(frame) && !is_wrapper).then(|| in_pass(self.function(frame), is_backward))
        };
        stack.frames.iter().enumerate().filter_map(name).collect()
    }
}

/// A library's native frames are too many, and say little.
fn is_listed(frame: &Frame) -> bool {
    let is_python = frame.origin == Origin::Library && frame.first_line.is_some();
    frame.origin == Origin::User || is_python || frame.autograd_node().is_some()
}

fn path(frame: &Frame) -> &str {
    frame.file.as_deref().or(frame.module.as_deref()).unwrap_or_default()
}

fn in_pass(name: String, is_backward: bool) -> String {
    if is_backward { name + " (backward)" } else { name }
}
