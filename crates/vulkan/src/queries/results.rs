//! Reads query results without waiting, and turns them into a pass's raw values.

use std::ops::Range;

use ash::vk;
use gputally_core::{ListKind, Raw, Result};

use super::QueryPass;
use super::clock::{Calibration, ticks_between};
use super::layout::{Kind, Output};
use super::slots::SlotRun;
use super::stock::{Inbox, Pool};
use crate::driver::failed;

const NOT_COPIED: &str = "the driver's own counters cannot be copied from a secondary command list";

/// One pool's results for some spans: a row for each view of each span, ending in its availability.
pub(super) struct Table {
    words: Vec<u64>,
    row: usize,
    views: usize,
}

impl Table {
    /// A span's rows. It is not known how many views it had, but only those became available.
    fn rows(&self, span: usize) -> impl Iterator<Item = &[u64]> {
        let rows = self.words[span * self.row * self.views..].chunks_exact(self.row);
        rows.take(self.views).take_while(|row| row.last() != Some(&0))
    }

    fn sum(&self, span: usize, word: usize) -> u64 {
        self.rows(span).fold(0, |sum, row| sum.wrapping_add(row[word]))
    }

    fn is_complete(&self) -> bool {
        self.words.chunks_exact(self.row * self.views).all(|span| span[self.row - 1] != 0)
    }

    /// Takes the spans that were not available before. The first value that a query gives is the one
    /// to keep: Mesa 22's CPU driver inflates its fragment invocations each time that they are read.
    fn fill_from(&mut self, fresh: &Self) {
        let span = self.row * self.views;
        for (known, fresh) in self.words.chunks_exact_mut(span).zip(fresh.words.chunks_exact(span))
        {
            if known[self.row - 1] == 0 {
                known.copy_from_slice(fresh);
            }
        }
    }
}

/// The size of a run's copy: for each pool in turn, a row for each span.
pub(super) fn copied_words(run: &SlotRun) -> usize {
    run.block.pools.iter().map(|pool| pool.kind.words() * run.used as usize).sum()
}

impl QueryPass {
    /// Brings the run's tables, one for each pool, up to date, and says whether they are complete.
    pub(super) fn read_run(
        &self,
        run: &SlotRun,
        recorded_on: ListKind,
        tables: &mut Vec<Table>,
    ) -> Result<bool> {
        let spans = run.first..run.first + run.used;
        for (index, pool) in run.block.pools.iter().enumerate() {
            if tables.get(index).is_some_and(Table::is_complete) {
                continue;
            }
            if recorded_on == ListKind::Secondary && matches!(pool.kind, Kind::Performance(_)) {
                let row = pool.kind.words();
                if tables.len() == index {
                    tables.push(Table { words: vec![0; row * spans.len()], row, views: 1 });
                }
                continue;
            }
            let fresh = match pool.kind {
                Kind::Performance(_) => self.performance_table(pool, spans.clone())?,
                _ => self.query_table(pool, spans.clone())?,
            };
            match tables.get_mut(index) {
                Some(known) => known.fill_from(&fresh),
                None => tables.push(fresh),
            }
            if !tables[index].is_complete() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives a table for each pool, if the device has made the copy.
    pub(super) fn read_copy(
        &self,
        run: &SlotRun,
        inbox: &Inbox,
        tables: &mut Vec<Table>,
    ) -> Result<bool> {
        // SAFETY: the event is ours.
        let done = unsafe { self.stock.driver.device.get_event_status(inbox.event) };
        if !done.map_err(failed("vkGetEventStatus"))? {
            return Ok(false);
        }
        // SAFETY: the event is set, and the inbox was taken for this run.
        let mut rest = unsafe { inbox.words(copied_words(run)) };
        let copies = run.block.pools.iter().map(|pool| {
            let (row, words);
            row = pool.kind.words();
            (words, rest) = rest.split_at(row * run.used as usize);
            let copied = !matches!(pool.kind, Kind::Performance(_));
            Table {
                words: if copied { words.to_vec() } else { vec![0; words.len()] },
                row,
                views: 1,
            }
        });
        *tables = copies.collect();
        Ok(true)
    }

    fn query_table(&self, pool: &Pool, spans: Range<u32>) -> Result<Table> {
        let (row, views) = (pool.kind.words(), self.stock.driver.options.views);
        let mut words = vec![0; row * spans.len() * views as usize];
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WITH_AVAILABILITY;
        self.fetch(pool, spans.start * views, &mut words, row, flags)?;
        Ok(Table { words, row, views: views as usize })
    }

    /// Performance queries have no availability word, so each is asked for alone.
    fn performance_table(&self, pool: &Pool, spans: Range<u32>) -> Result<Table> {
        let (row, views) = (pool.kind.words(), self.stock.driver.options.views);
        let mut words = vec![0; row * spans.len()];
        for (span, words) in spans.zip(words.chunks_exact_mut(row)) {
            let ready =
                self.fetch(pool, span * views, words, row, vk::QueryResultFlags::empty())?;
            words[row - 1] = ready.into();
        }
        Ok(Table { words, row, views: 1 })
    }

    /// Fills rows from successive queries, and says whether all were ready.
    fn fetch(
        &self,
        pool: &Pool,
        first: u32,
        words: &mut [u64],
        row: usize,
        flags: vk::QueryResultFlags,
    ) -> Result<bool> {
        let device = &self.stock.driver.device;
        let (count, bytes) = ((words.len() / row) as u32, size_of_val(words));
        let (get, data) = (device.fp_v1_0().get_query_pool_results, words.as_mut_ptr().cast());
        // SAFETY: the queries are in the pool and have been reset, and a row holds one result.
        match unsafe {
            get(device.handle(), pool.handle, first, count, bytes, data, 8 * row as u64, flags)
        } {
            vk::Result::SUCCESS => Ok(true),
            vk::Result::NOT_READY => Ok(false),
            result => Err(failed("vkGetQueryPoolResults")(result)),
        }
    }

    /// Appends one span's value for each of the pass's events.
    pub(super) fn decode(
        &self,
        tables: &[Table],
        span: usize,
        now: Option<Calibration>,
        values: &mut Vec<Raw>,
    ) {
        let driver = &self.stock.driver;
        values.extend(self.layout.outputs.iter().map(|output| match *output {
            Output::Count { pool, word } => Raw::Count(tables[pool].sum(span, word)),
            Output::Overflow { pool } => {
                Raw::Count((tables[pool].sum(span, 1) > tables[pool].sum(span, 0)).into())
            }
            Output::Duration { start, end } => {
                let views = tables[start].rows(span).zip(tables[end].rows(span));
                let ticks =
                    views.map(|(start, end)| ticks_between(driver, start[0], end[0]) as f64);
                Raw::Real(
                    ticks.sum::<f64>()
                        * f64::from(driver.support.properties.limits.timestamp_period),
                )
            }
            Output::Moment { pool } => {
                match (self.began.zip(now), tables[pool].rows(span).next()) {
                    (Some((began, now)), Some(row)) => Raw::Count(began.place(now, driver, row[0])),
                    _ => Raw::Missing("the device's clock was not read".into()),
                }
            }
            Output::Performance { pool, word, index } => {
                match (&self.performance, tables[pool].rows(span).next()) {
                    (Some(performance), Some(row)) => performance.decode(index, row[word]),
                    _ => Raw::Missing(NOT_COPIED.into()),
                }
            }
        }));
    }
}
