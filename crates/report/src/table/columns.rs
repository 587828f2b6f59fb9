//! Chooses the columns for a list of rows. One that no row has a number for is left out.

use gputally_occupancy::{Occupancy, Resource};
use gputally_profile::portable::*;
use gputally_profile::{
    Figure, Keyword, Metric, Quality, Resources, Row, Standing, Summary, WorkKind,
};

use super::grid::Column;
use super::legend::{Legend, MISSING};
use crate::names::ShortNames;
use crate::text::{fit, printable};
use crate::{occupancy, trust, units};

/// The metrics that are shown unasked, after the time and the memory traffic.
const USUAL: [(&str, &str); 7] = [
    (INSTRUCTIONS, "Instr."),
    (TENSOR_ACTIVE, "Tensor\nactive"),
    (INPUT_VERTICES, "Vertices"),
    (INPUT_PRIMITIVES, "Primitives"),
    (FRAGMENT_INVOCATIONS, "Fragments"),
    (SAMPLES_PASSED, "Samples\npassed"),
    (COMPUTE_INVOCATIONS, "Compute\ninvoc."),
];

/// A vendor's metric name is folded into lines of about this width.
const HEADING_COLUMNS: usize = 16;

pub(super) struct Columns<'a> {
    summary: &'a Summary,
    rows: &'a [&'a Row],
    legend: &'a mut Legend,
    columns: Vec<Column>,
    /// The metrics that have had their turn.
    done: Vec<usize>,
}

impl<'a> Columns<'a> {
    pub fn new(summary: &'a Summary, rows: &'a [&'a Row], legend: &'a mut Legend) -> Self {
        Self { summary, rows, legend, columns: Vec::new(), done: vec![0] }
    }

    /// The names, and the columns beside them.
    pub fn build(mut self, all_metrics: bool) -> (Column, Vec<Column>) {
        self.identity();
        self.time();
        self.memory();
        self.usual();
        self.occupancy();
        let run = &self.summary.run;
        for name in &run.counters {
            self.metric(name, &folded(name));
        }
        // A name that was asked for, and that no device declared, stands for a set of metrics.
        let unit = |name| self.summary.metric(name).map(|it| &*self.summary.metrics[it].unit);
        if all_metrics || run.counters.iter().any(|name| unit(name).is_none_or(str::is_empty)) {
            let is_wanted = |metric: &&Metric| all_metrics || metric.name != COMPUTE_INVOCATIONS;
            for metric in self.summary.metrics.iter().filter(is_wanted) {
                self.metric(&metric.name, &folded(&metric.name));
            }
        }
        if all_metrics {
            self.resources();
        }
        let heading = match self.rows[0].kind {
            WorkKind::Region => "Region",
            _ if self.rows.iter().any(|row| row.symbol.is_some()) => "Kernel",
            _ => "Name",
        };
        let names = ShortNames::new(&self.summary.rows);
        (Column::text(heading, self.rows.iter().map(|&row| names.of(row))), self.columns)
    }

    /// What tells rows of one name apart.
    fn identity(&mut self) {
        let (rows, first) = (self.rows, self.rows[0]);
        if rows.iter().any(|row| row.device != first.device) {
            self.columns.push(Column::numbers("GPU", rows.iter().map(|it| it.device.to_string())));
        }
        if rows.iter().any(|row| row.shape.is_some()) {
            let blocks = |row: &&Row| row.workgroups().map(units::count).unwrap_or_default();
            self.columns.push(Column::numbers("Blocks", rows.iter().map(blocks)));
        } else if rows.iter().any(|row| row.kind != first.kind) {
            self.columns.push(Column::text("Kind", rows.iter().map(|it| it.kind.keyword().into())));
        }
    }

    fn time(&mut self) {
        let summary = self.summary;
        self.values("Calls", units::count, |row| {
            let quality = if row.calls_estimated { Quality::Sampled } else { Quality::Exact };
            Some(Figure::new(row.calls as f64, quality))
        });
        self.values("Total\ntime", units::time, |row| {
            Some(summary.figure(row, 0)?.times(row.calls as f64))
        });
        let whole_ns = summary.total_time_ns();
        // A region holds other work, and the gaps between it.
        if whole_ns > 0.0 && self.rows[0].kind != WorkKind::Region {
            let share = |row: &&Row| match row.total_time_ns() {
                Some(ns) => units::percent(100.0 * ns / whole_ns),
                None => MISSING.into(),
            };
            self.columns.push(Column::numbers("Share", self.rows.iter().map(share)));
        }
        self.values("Time", units::time, |row| summary.figure(row, 0));
        self.explain(0);
    }

    fn memory(&mut self) {
        let summary = self.summary;
        if !self.values("DRAM\ntraffic", units::bytes, |row| summary.dram_bytes(row)) {
            self.metric(DRAM_READ, "DRAM\nread");
            self.metric(DRAM_WRITE, "DRAM\nwritten");
            return;
        }
        if !self.values("DRAM\nspeed\n/peak", units::percent, |it| summary.dram_percent_of_peak(it))
        {
            self.values("DRAM\nspeed", units::bandwidth, |row| summary.dram_bytes_per_s(row));
        }
        for metric in [DRAM_READ, DRAM_WRITE].iter().filter_map(|name| summary.metric(name)) {
            self.explain(metric);
        }
    }

    fn usual(&mut self) {
        // A kernel's threads follow from its shape.
        let has_shapes = self.summary.rows.iter().any(|row| row.shape.is_some());
        for (name, heading) in USUAL {
            if !(has_shapes && name == COMPUTE_INVOCATIONS) {
                self.metric(name, heading);
            }
        }
    }

    /// One narrow column, such as `~18/25% reg`: achieved, theoretical, and what limits that.
    fn occupancy(&mut self) {
        let summary = self.summary;
        let answers: Vec<_> = self.rows.iter().map(|row| occupancy::of(summary, row)).collect();
        if answers.iter().all(Option::is_none) {
            return self.metric(ACHIEVED_OCCUPANCY, "Achieved\noccupancy");
        }
        let is_measured =
            self.rows.iter().any(|it| summary.number(it, ACHIEVED_OCCUPANCY).is_some());
        let limiters: Vec<_> = answers.iter().map(|it| it.as_ref().map_or("", limiter)).collect();
        let width = limiters.iter().map(|word| word.len()).max().unwrap_or(0);
        let cells = self.rows.iter().zip(answers).zip(limiters).map(|((row, answer), limiter)| {
            let most = answer.map_or(MISSING.into(), |it| format!("{:.0}%", 100.0 * it.fraction()));
            let achieved = summary.named_figure(row, ACHIEVED_OCCUPANCY);
            let achieved = self.legend.mark(achieved, |percent| format!("{percent:.0}")) + "/";
            let has_either = answer.is_some() || summary.number(row, ACHIEVED_OCCUPANCY).is_some();
            let achieved = if is_measured && has_either { &achieved } else { "" };
            format!("{achieved}{most} {limiter:width$}")
        });
        self.done.extend(summary.metric(ACHIEVED_OCCUPANCY).filter(|_| is_measured));
        let heading = if is_measured { "Occupancy\ngot/max by" } else { "Occupancy\nmax by" };
        self.columns.push(Column::numbers(heading, cells));
    }

    fn resources(&mut self) {
        let exact =
            |amount: Option<u32>| amount.map(|amount| Figure::new(amount.into(), Quality::Exact));
        let shared =
            |it: Resources| it.shared_bytes?.checked_add(it.dynamic_shared_bytes.unwrap_or(0));
        self.values("Threads", units::count, |row| exact(row.workgroup()));
        self.values("Registers", units::count, |row| exact(row.resources.registers));
        self.values("SGPRs", units::count, |row| exact(row.resources.scalar_registers));
        self.values("Shared\nmemory", units::bytes, |row| exact(shared(row.resources)));
        self.values("Scratch", units::bytes, |row| exact(row.resources.scratch_bytes));
    }

    fn metric(&mut self, name: &str, heading: &str) {
        let Some(metric) = self.summary.metric(name).filter(|it| !self.done.contains(it)) else {
            return;
        };
        self.done.push(metric);
        let unit = &self.summary.metrics[metric].unit;
        let format = |number| units::quantity(number, unit);
        let summary = self.summary;
        self.values(heading, format, |row| summary.figure(row, metric));
        self.explain(metric);
    }

    /// Adds a column, unless no row has a number for it.
    fn values(
        &mut self,
        heading: &str,
        format: impl Fn(f64) -> String,
        value: impl Fn(&Row) -> Option<Figure>,
    ) -> bool {
        let values: Vec<_> = self.rows.iter().map(|row| value(row)).collect();
        let has_number = values.iter().any(Option::is_some);
        if values.iter().flatten().any(|figure| figure.standing() == Standing::PastPeak) {
            self.legend.explain(
                &heading
                    .replace("\n/", "/")
                    .replace("_\n", "_")
                    .replace(".\n", ".")
                    .replace('\n', " "),
                trust::PAST_PEAK,
            );
        }
        if has_number {
            let cells = values.iter().map(|value| self.legend.mark(*value, &format));
            self.columns.push(Column::numbers(heading, cells));
        }
        has_number
    }

    /// That a copy has no vertices needs no explaining.
    fn explain(&mut self, metric: usize) {
        let cells = self.rows.iter().map(|row| &row.cells[metric]);
        for reason in cells.filter(|it| !it.is_inapplicable()).filter_map(|it| it.value.reason()) {
            self.legend.explain(&self.summary.metrics[metric].name, reason);
        }
    }
}

/// A short word for the first resource that keeps a wave slot empty.
fn limiter(occupancy: &Occupancy) -> &'static str {
    let words = occupancy.limited_by().map(|resource| match resource {
        Resource::Waves | Resource::Warps => "size",
        Resource::Registers => "reg",
        Resource::Shared => "smem",
        Resource::Blocks => "blk",
        Resource::Barriers => "bar",
        Resource::Vgprs => "vgpr",
        Resource::Agprs => "agpr",
        Resource::Sgprs => "sgpr",
        other => other.name(),
    });
    words.take_while(|_| occupancy.fraction() < 1.0).min_by_key(|&it| it == "size").unwrap_or("")
}

/// A metric's name in several lines, broken after its underscores and dots.
fn folded(name: &str) -> String {
    let mut lines = vec![String::new()];
    for piece in fit(&printable(name), 10 * HEADING_COLUMNS).split_inclusive(['_', '.']) {
        match lines.last_mut() {
            Some(line) if line.is_empty() || line.len() + piece.len() <= HEADING_COLUMNS => {
                *line += piece;
            }
            _ => lines.push(piece.into()),
        }
    }
    lines.join("\n")
}
