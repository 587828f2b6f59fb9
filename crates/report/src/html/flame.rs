//! The sites that the page makes its flame graph of.

use gputally_profile::portable::TENSOR_ACTIVE;
use gputally_profile::{Figure, Frame, Origin, Row, Stack};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{rounded, text};
use crate::names::ShortNames;
use crate::{Report, sites};

/// About the most bytes that the graph adds to a page.
const BUDGET: usize = 700_000;

/// Of a deeper stack, the middle is left out.
const MAX_DEPTH: usize = 96;

#[derive(Default, Serialize)]
pub(super) struct Flame {
    /// Each is a name, a place and a kind.
    frames: Vec<(String, String, &'static str)>,
    sites: Vec<Json>,
    /// The time of the sites that did not fit.
    omitted_ns: f64,
    /// Why there is no graph, or no lines in it.
    note: Option<String>,
    #[serde(skip)]
    places: FxHashMap<(String, String, &'static str), usize>,
    #[serde(skip)]
    bytes: usize,
}

impl Flame {
    pub fn of(report: &Report) -> Self {
        let all = report.summary.work().into_iter().flat_map(|row| report.sites_of(row));
        let mut all: Vec<_> = all.filter_map(|it| Some((it.1.total_time_ns()?, it))).collect();
        all.sort_by(|a, b| b.0.total_cmp(&a.0));
        if all.iter().all(|(_, (stack, _))| stack.frames.is_empty()) {
            let note = match report.rows() {
                crate::Rows::Ranges(_) => "The page without --group-by range has the flame graph.",
                _ => "No timed launch here has a stack, so there is no flame graph.",
            };
            return Self { note: Some(note.into()), ..Self::default() };
        }
        let note =
            sites::why_no_line(all[0].1.0).map(|why| text(&format!("No lines: {why}."), 400));
        let mut flame = Self { note, ..Self::default() };
        let names = ShortNames::new(&report.summary.rows);
        for (time_ns, (stack, part)) in all {
            if flame.bytes < BUDGET {
                flame.add(report, stack, part, &names.of(part));
            } else {
                flame.omitted_ns += time_ns;
            }
        }
        flame
    }

    fn add(&mut self, report: &Report, stack: &Stack, part: &Row, name: &str) {
        let shown: Vec<_> = stack.frames.iter().filter_map(|it| Some((it, kind(it)?))).collect();
        let cut = MAX_DEPTH / 2..shown.len().saturating_sub(MAX_DEPTH / 2);
        let mut path = Vec::new();
        for (depth, (frame, kind)) in shown.into_iter().enumerate() {
            if !cut.contains(&depth) {
                let name = frame.autograd_node().map_or_else(|| sites::name(frame), String::from);
                path.push(self.frame(&name, &sites::place(frame), kind));
            } else if depth == cut.start {
                path.push(self.frame("…", "", "library"));
            }
        }
        path.push(self.frame(name, "", "work"));

        let known = |figure: Option<Figure>| {
            let (number, rank) = super::rows::shown(figure)?;
            Some(json!([rounded(number, 4), rank]))
        };
        let tensor = report.summary.named_figure(part, TENSOR_ACTIVE);
        let site = json!({
            "path": path, "calls": part.calls,
            "time": known(report.summary.figure(part, 0).map(|it| it.times(part.calls as f64))),
            "dram": known(report.summary.dram_percent_of_peak(part)), "tensor": known(tensor),
        });
        self.bytes += site.to_string().len();
        self.sites.push(site);
    }

    fn frame(&mut self, name: &str, place: &str, kind: &'static str) -> usize {
        let frame = (text(name, 120), text(place, 80), kind);
        *self.places.entry(frame).or_insert_with_key(|frame| {
            self.bytes += frame.0.len() + frame.1.len() + 20;
            self.frames.push(frame.clone());
            self.frames.len() - 1
        })
    }
}

/// `None` for a library's native frames, which are too many and say little.
fn kind(frame: &Frame) -> Option<&'static str> {
    match frame.origin {
        Origin::User => Some("user"),
        Origin::Backward => Some("backward"),
        _ if frame.autograd_node().is_some() => Some("backward"),
        _ => frame.first_line.map(|_| "library"),
    }
}
