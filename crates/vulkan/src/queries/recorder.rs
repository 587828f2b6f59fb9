//! Records a list's queries, and the copies of a secondary list's.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ash::vk;
use gputally_core::backend::{Readings, Recorder};
use gputally_core::{Error, Event, ListKind, Raw, Result};

use super::clock::Calibration;
use super::layout::{Kind, Layout, Output};
use super::results::{Table, copied_words};
use super::slots::{SlotRun, Slots};
use super::stock::{Inbox, Pool, Stock};
use crate::backend::Source;
use crate::performance::Performance;

/// Each run is as long as the list so far, up to this, so that little is leased and left unused.
const LONGEST_RUN: u32 = 256;
/// Both ends of a span wait for the work before them, so the times of successive spans add up.
const TIMESTAMP_STAGE: vk::PipelineStageFlags = vk::PipelineStageFlags::BOTTOM_OF_PIPE;

const RAN_AGAIN: &str = "the secondary command list was executed twice, and its queries can be reset only \
    outside a render pass: record it anew for each execution, or else make every copy outside a render \
    pass and set GPUTALLY_COPIES_OUTSIDE_RENDER_PASS=1 (in Rust, drop `secondaries_run_once`)";

/// The queries of one pass.
pub(crate) struct QueryPass {
    pub(super) stock: Arc<Stock>,
    pub(super) layout: Layout,
    pub(super) performance: Option<Arc<Performance>>,
    /// When the session began, if its spans are to be placed in time.
    pub(super) began: Option<Calibration>,
    slots: Slots,
}

impl QueryPass {
    pub fn new(
        stock: &Arc<Stock>,
        performance: Option<&Arc<Performance>>,
        events: &[Event],
    ) -> Result<Self> {
        let layout = match stock.driver.support.properties.device_type {
            vk::PhysicalDeviceType::CPU => Layout::of(events).with_second_timestamps(),
            _ => Layout::of(events),
        };
        let counts_performance =
            layout.kinds.iter().any(|kind| matches!(kind, Kind::Performance(_)));
        let performance = performance.filter(|_| counts_performance).cloned();
        performance.as_deref().map(Performance::lock).transpose()?;
        let placed = layout.outputs.iter().any(|output| matches!(output, Output::Moment { .. }));
        let began = placed.then(|| Calibration::now(&stock.driver)).transpose()?;
        let one_block = performance.as_ref().is_some_and(|driver| !driver.many_pools);
        let slots = Slots::new(stock, &layout.kinds, one_block)?;
        Ok(Self { stock: Arc::clone(stock), layout, performance, began, slots })
    }
}

impl Source for QueryPass {
    fn begin_list(
        self: Arc<Self>,
        commands: vk::CommandBuffer,
        kind: ListKind,
    ) -> Result<Box<dyn Recorder>> {
        Ok(Box::new(QueryRecorder {
            pass: self,
            commands,
            kind,
            parts: Vec::new(),
            parts_read: 0,
            spans: 0,
            copied: false,
            ran_again: Arc::default(),
            tables: Vec::new(),
            values: Vec::new(),
        }))
    }
}

pub(crate) struct QueryRecorder {
    pass: Arc<QueryPass>,
    commands: vk::CommandBuffer,
    kind: ListKind,
    parts: Vec<Part>,
    parts_read: usize,
    spans: u32,
    /// Whether another list has taken over watching this one's queries.
    copied: bool,
    /// Whether it was executed again after it had lent its queries, which overwrote them.
    ran_again: Arc<AtomicBool>,
    /// What is known so far of the first part that has not been read.
    tables: Vec<Table>,
    /// The values of the parts that have been read.
    values: Vec<Raw>,
}

/// Successive spans of the list.
struct Part {
    run: SlotRun,
    origin: Origin,
}

enum Origin {
    Own,
    /// A secondary list's, which the device copies to here and resets.
    Copied(Inbox),
    /// A secondary list's, which are read where they are. The flag is that list's `ran_again`.
    Lent(Arc<AtomicBool>),
}

impl Origin {
    fn is_overwritten(&self) -> bool {
        matches!(self, Self::Lent(ran_again) if ran_again.load(Relaxed))
    }
}

impl QueryRecorder {
    /// The pools that this list records, and the first query of its newest span.
    fn newest_span(&self) -> Result<(impl DoubleEndedIterator<Item = &Pool> + Clone, u32)> {
        let run = &self.parts.last().ok_or(Error::SampleNotStarted)?.run;
        // Performance queries can be neither copied nor reset where a secondary list is executed.
        let recorded = |pool: &&Pool| {
            self.kind == ListKind::Primary || !matches!(pool.kind, Kind::Performance(_))
        };
        let query = (run.first + run.used - 1) * self.pass.stock.driver.options.views;
        Ok((run.block.pools.iter().filter(recorded), query))
    }

    /// Records the copy of a run's first views, and its reset for the next execution.
    fn record_copy(&self, run: &SlotRun, inbox: Inbox) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage, QueryResultFlags as Flags};
        let (device, views) =
            (&self.pass.stock.driver.device, self.pass.stock.driver.options.views);
        let flags = Flags::TYPE_64 | Flags::WAIT | Flags::WITH_AVAILABILITY;
        let visible = vk::MemoryBarrier::default()
            .src_access_mask(Access::TRANSFER_WRITE)
            .dst_access_mask(Access::HOST_READ);
        let (commands, mut offset) = (self.commands, inbox.offset);
        // SAFETY: by the context's contract the list is outside a render pass, and the queries have
        // just been executed. The inbox has room for `copied_words`.
        unsafe {
            for pool in &run.block.pools {
                let bytes = 8 * pool.kind.words() as u64;
                if !matches!(pool.kind, Kind::Performance(_)) {
                    for span in 0..run.used {
                        let (query, at) =
                            ((run.first + span) * views, offset + u64::from(span) * bytes);
                        device.cmd_copy_query_pool_results(
                            commands,
                            pool.handle,
                            query,
                            1,
                            inbox.buffer,
                            at,
                            bytes,
                            flags,
                        );
                    }
                    let queries = run.queries();
                    device.cmd_reset_query_pool(
                        commands,
                        pool.handle,
                        queries.start,
                        queries.len() as u32,
                    );
                }
                offset += u64::from(run.used) * bytes;
            }
            let none = vk::DependencyFlags::empty();
            device.cmd_pipeline_barrier(
                commands,
                Stage::TRANSFER,
                Stage::HOST,
                none,
                &[visible],
                &[],
                &[],
            );
            device.cmd_set_event(commands, inbox.event, Stage::ALL_COMMANDS);
        }
    }

    /// Takes over a secondary list's queries. Vulkan cannot be asked whether a list is inside a
    /// render pass, where no command may copy or reset them.
    fn borrow_spans(&mut self, secondary: &mut Self) -> Result<()> {
        if std::mem::replace(&mut secondary.copied, true) {
            secondary.ran_again.store(true, Relaxed);
            return Err(Error::WrongList(RAN_AGAIN));
        }
        self.parts.extend(secondary.parts.iter().map(|part| Part {
            run: part.run.share(),
            origin: Origin::Lent(Arc::clone(&secondary.ran_again)),
        }));
        Ok(())
    }

    /// Takes the values of the parts that have finished, in order, and says whether all have.
    fn collect(&mut self) -> Result<bool> {
        let pass = &self.pass;
        while let Some(Part { run, origin }) = self.parts.get(self.parts_read) {
            let finished = match origin {
                Origin::Own => pass.read_run(run, ListKind::Primary, &mut self.tables)?,
                Origin::Copied(inbox) => pass.read_copy(run, inbox, &mut self.tables)?,
                Origin::Lent(_) => pass.read_run(run, ListKind::Secondary, &mut self.tables)?,
            };
            if !finished {
                return Ok(false);
            }
            let now = pass.began.map(|_| Calibration::now(&pass.stock.driver)).transpose()?;
            let first = self.values.len();
            for span in 0..run.used as usize {
                pass.decode(&self.tables, span, now, &mut self.values);
            }
            if origin.is_overwritten() {
                self.values[first..].fill(Raw::Missing(RAN_AGAIN.into()));
            }
            self.tables.clear();
            self.parts_read += 1;
        }
        Ok(true)
    }

    /// Readies the queries of a list that has been read for its next execution.
    fn rearm(&mut self) -> Result<()> {
        self.parts_read = 0;
        let stock = &self.pass.stock;
        self.parts.iter().try_for_each(|Part { run, origin }| match origin {
            Origin::Copied(inbox) => stock.reset_inbox(inbox),
            Origin::Own | Origin::Lent(_) => {
                run.block.pools.iter().try_for_each(|pool| stock.reset_on_host(pool, run.queries()))
            }
        })
    }

    /// # Safety
    /// That of [`record_reset`](crate::record_reset).
    pub unsafe fn record_reset(&self, commands: vk::CommandBuffer) {
        let device = &self.pass.stock.driver.device;
        // A copy resets its own queries.
        for Part { run, .. } in
            self.parts.iter().filter(|part| !matches!(part.origin, Origin::Copied(_)))
        {
            let queries = run.queries();
            for pool in &run.block.pools {
                // SAFETY: the caller's contract.
                unsafe {
                    device.cmd_reset_query_pool(
                        commands,
                        pool.handle,
                        queries.start,
                        queries.len() as u32,
                    )
                };
            }
        }
    }
}

impl Recorder for QueryRecorder {
    fn begin_span(&mut self) -> Result<()> {
        match self.parts.last_mut() {
            Some(Part { run, origin: Origin::Own }) if run.used < run.room => run.used += 1,
            _ => {
                let run = self.pass.slots.lease(self.spans.min(LONGEST_RUN))?;
                self.parts.push(Part { run: SlotRun { used: 1, ..run }, origin: Origin::Own });
            }
        }
        self.spans += 1;
        let (driver, commands) = (&self.pass.stock.driver, self.commands);
        let (pools, query) = self.newest_span()?;
        let plain = vk::QueryControlFlags::empty();
        // SAFETY: the list is being recorded, and these queries are reset and this span's alone.
        unsafe {
            for Pool { handle, kind, .. } in pools.clone() {
                match (kind, &driver.transform_feedback) {
                    _ if kind.is_written_at_start() || kind.is_written_at_end() => {}
                    (Kind::Stream(stream), Some(streams)) => {
                        let stream = u32::from(*stream);
                        (streams.cmd_begin_query_indexed_ext)(
                            commands, *handle, query, plain, stream,
                        );
                    }
                    (Kind::Occlusion(flags), _) => {
                        driver.device.cmd_begin_query(commands, *handle, query, *flags)
                    }
                    _ => driver.device.cmd_begin_query(commands, *handle, query, plain),
                }
            }
            // Last here and first at the end, so that the time leaves out the other queries.
            for pool in pools.filter(|pool| pool.kind.is_written_at_start()) {
                driver.device.cmd_write_timestamp(commands, TIMESTAMP_STAGE, pool.handle, query);
            }
        }
        Ok(())
    }

    fn end_span(&mut self) -> Result<()> {
        let (driver, commands) = (&self.pass.stock.driver, self.commands);
        let (pools, query) = self.newest_span()?;
        // SAFETY: the list is being recorded, and these queries were begun on it.
        unsafe {
            for pool in pools.clone().filter(|pool| pool.kind.is_written_at_end()) {
                driver.device.cmd_write_timestamp(commands, TIMESTAMP_STAGE, pool.handle, query);
            }
            for Pool { handle, kind, .. } in pools.rev() {
                match (kind, &driver.transform_feedback) {
                    _ if kind.is_written_at_start() || kind.is_written_at_end() => {}
                    (Kind::Stream(stream), Some(streams)) => {
                        (streams.cmd_end_query_indexed_ext)(
                            commands,
                            *handle,
                            query,
                            (*stream).into(),
                        );
                    }
                    _ => driver.device.cmd_end_query(commands, *handle, query),
                }
            }
        }
        Ok(())
    }

    fn copy_spans(&mut self, secondary: &mut dyn Any) -> Result<()> {
        let foreign = Error::WrongList("the secondary list is of another pass");
        let secondary = secondary.downcast_mut::<Self>().ok_or(foreign)?;
        if self.pass.stock.driver.options.secondaries_run_once {
            return self.borrow_spans(secondary);
        }
        let inboxes =
            secondary.parts.iter().map(|part| self.pass.stock.take_inbox(copied_words(&part.run)));
        let inboxes = inboxes.collect::<Result<Vec<_>>>()?;
        for (part, inbox) in secondary.parts.iter().zip(inboxes) {
            self.record_copy(&part.run, inbox);
            self.parts.push(Part { run: part.run.share(), origin: Origin::Copied(inbox) });
        }
        secondary.copied = true;
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Readings>> {
        if !self.collect()? {
            return Ok(None);
        }
        if self.pass.stock.driver.options.resubmitted {
            self.rearm()?;
        }
        Ok(Some(Readings::exact(std::mem::take(&mut self.values))))
    }
}

impl Drop for QueryRecorder {
    /// Lets the queries be used again, if the device has finished with them.
    fn drop(&mut self) {
        let finished = self.copied
            || self.pass.stock.driver.options.resubmitted
            || (self.kind == ListKind::Primary && self.collect() == Ok(true));
        let is_free = |part: &Part| finished && !part.origin.is_overwritten();
        for Part { run, origin } in self.parts.drain(..).filter(is_free) {
            run.finish();
            if let Origin::Copied(inbox) = origin {
                self.pass.stock.return_inbox(inbox);
            }
        }
    }
}
