//! Chooses the columns for a list of rows. One that no row has a number for is left out.

use gputally_profile::portable::*;
use gputally_profile::{Figure, Keyword, Quality, Resources, Row, Standing, Summary, WorkKind};

use super::grid::Column;
use super::legend::{Legend, MISSING};
use crate::names::ShortNames;
use crate::occupancy::limiter;
use crate::{Rows, headings, occupancy, trust, units};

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
    pub fn build(mut self, by: Rows, all_metrics: bool) -> (Column, Vec<Column>) {
        self.identity();
        self.time();
        self.memory();
        self.usual();
        self.occupancy();
        let summary = self.summary;
        summary.run.counters.iter().for_each(|name| self.metric(name));
        headings::members_of_sets(summary).for_each(|metric| self.metric(&metric.name));
        if all_metrics {
            summary.metrics.iter().for_each(|metric| self.metric(&metric.name));
            self.resources();
        }
        let heading = headings::of_names(self.rows, by);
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
        self.values(headings::CALLS, units::count, |row| {
            let quality = if row.calls_estimated { Quality::Sampled } else { Quality::Exact };
            Some(Figure::new(row.calls as f64, quality))
        });
        self.values(headings::TOTAL_TIME, units::time, |row| {
            Some(summary.figure(row, 0)?.times(row.calls as f64))
        });
        let whole_ns = summary.total_time_ns();
        // A region holds other work, and the gaps between it.
        if whole_ns > 0.0 && self.rows[0].kind != WorkKind::Region {
            let share = |row: &&Row| match row.total_time_ns() {
                Some(ns) => units::percent(100.0 * ns / whole_ns),
                None => MISSING.into(),
            };
            self.columns.push(Column::numbers(headings::SHARE, self.rows.iter().map(share)));
        }
        self.values(headings::MEAN_TIME, units::time, |row| summary.figure(row, 0));
        self.explain(0);
    }

    fn memory(&mut self) {
        let summary = self.summary;
        if !self.values(headings::DRAM_TRAFFIC, units::bytes, |row| summary.dram_bytes(row)) {
            self.metric(DRAM_READ);
            self.metric(DRAM_WRITE);
            return;
        }
        if !self
            .values(headings::DRAM_OF_PEAK, units::percent, |it| summary.dram_percent_of_peak(it))
        {
            self.values(headings::DRAM_SPEED, units::bandwidth, |row| {
                summary.dram_bytes_per_s(row)
            });
        }
        for metric in [DRAM_READ, DRAM_WRITE].iter().filter_map(|name| summary.metric(name)) {
            self.explain(metric);
        }
    }

    fn usual(&mut self) {
        // A kernel's threads follow from its shape.
        let has_shapes = self.summary.rows.iter().any(|row| row.shape.is_some());
        for (name, _) in headings::USUAL {
            // A render pass counts 0 of what only dispatches have.
            let is_empty = |row: &&Row| {
                row.kind == WorkKind::Region && self.summary.number(row, name) == Some(0.0)
            };
            if !(has_shapes && name == COMPUTE_INVOCATIONS || self.rows.iter().all(is_empty)) {
                self.metric(name);
            }
        }
    }

    /// One narrow column, such as `~18/25% reg`: achieved, theoretical, and what limits that.
    fn occupancy(&mut self) {
        let summary = self.summary;
        let answers: Vec<_> = self.rows.iter().map(|row| occupancy::of(summary, row)).collect();
        if answers.iter().all(Option::is_none) {
            return self.metric(ACHIEVED_OCCUPANCY);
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
        let heading =
            if is_measured { headings::BOTH_OCCUPANCIES } else { headings::MOST_OCCUPANCY };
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

    fn metric(&mut self, name: &str) {
        let Some(metric) = self.summary.metric(name).filter(|it| !self.done.contains(it)) else {
            return;
        };
        self.done.push(metric);
        let unit = &self.summary.metrics[metric].unit;
        let format = |number| units::quantity(number, unit);
        let summary = self.summary;
        self.values(&headings::of_metric(summary, name), format, |row| summary.figure(row, metric));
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
            self.legend.explain(&headings::in_one_line(heading), trust::PAST_PEAK);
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
