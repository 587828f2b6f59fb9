//! One GPU's counters in exact mode: taking them, measuring with them, and reporting.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gputally_attribution::exact::Rotation;
use gputally_attribution::{Columns, RowKey, Site};
use gputally_rocm::{Aqlprofile, Error, Gpu, Hsa, Packet, Result, Selection, Signal};
use gputally_spool::{Reason, Span, WorkId, now_ns};
use rustc_hash::FxHashMap;

use super::Measured;
use super::meter::{Counts, Passes};
use crate::guest::exact::{Counting, NOT_MEASURED, RERUN_PATIENCE, StateFile, Turn};
use crate::hip::notice;
use crate::hip::tracer::Tracer;
use crate::hip::works::FIRST_FREE_METRIC;

/// With nothing measured for so long, the open pass is joined.
const IDLE: Duration = Duration::from_millis(300);
const REPORT_EVERY: Duration = Duration::from_millis(700);
/// More than a rotation keeps.
const MOST_ROWS: usize = 200_000;

pub struct Counters {
    pub rotation: Rotation<Counts>,
    hsa: Hsa,
    gpu: u32,
    passes: Passes,
    columns: Columns,
    works: FxHashMap<RowKey, WorkId>,
    /// Falls to 0 when a launch's counts are in.
    counted: Signal,
    has_begun: bool,
    turn: Turn,
    state_file: Option<StateFile>,
    /// Why measuring has stopped.
    failure: Option<Arc<str>>,
    last_measured: Instant,
    last_reported: Instant,
}

impl Counting for Counters {
    type Counts = Counts;

    fn rotation(&mut self) -> &mut Rotation<Counts> {
        &mut self.rotation
    }
}

impl Counters {
    /// `None`, with a notice, if this GPU's counters cannot be had.
    pub fn ready(tracer: &Tracer, gpu: &Gpu) -> Option<Self> {
        let report = |error: &Error| {
            tracer.recorder.notice(notice("nothing was counted exactly", error));
            tracer.works.lacks_counters(gpu.index, &error.to_string());
        };
        Self::new(tracer, gpu).inspect_err(report).ok()
    }

    fn new(tracer: &Tracer, gpu: &Gpu) -> Result<Self> {
        let (hsa, settings) = (tracer.hsa, tracer.recorder.settings());
        let selection = Selection::new(gpu.catalog()?, &settings.counters)?;
        let passes = Passes::new(&hsa, gpu, Aqlprofile::load(&hsa)?, &selection)?;
        let run = crate::guest::run().filter(|_| settings.rerun);
        let state_file = run.and_then(|run| StateFile::claim(run, gpu.uuid));
        let rotation = state_file.as_ref().and_then(StateFile::load);

        let Selection { plan, columns, missing, .. } = selection;
        // Each GPU may be another chip, with other columns.
        let columns = Columns::new(plan, columns, FIRST_FREE_METRIC + (gpu.index << 16));
        tracer.recorder.send_all(columns.declarations());
        tracer.works.unavailable(gpu.index, columns.names(), NOT_MEASURED);
        for (name, why) in &missing {
            tracer.works.unavailable(gpu.index, [name.as_str()], why);
        }
        Ok(Self {
            rotation: rotation.unwrap_or_else(|| passes.new_rotation()),
            hsa,
            gpu: gpu.index,
            passes,
            columns,
            works: FxHashMap::default(),
            counted: hsa.new_signal().ok_or("the runtime gave no signal")?,
            has_begun: false,
            turn: Turn::new(gpu.uuid),
            state_file,
            failure: None,
            last_measured: Instant::now(),
            last_reported: Instant::now(),
        })
    }

    /// Notes where a row's results go, and says whether it is new.
    pub fn name_row(&mut self, row: RowKey, work: WorkId) -> bool {
        self.works.len() < MOST_ROWS && self.works.insert(row, work).is_none()
    }

    /// Whether the GPU has yet to run the packets of the last measured launch.
    pub fn is_counting(&self) -> bool {
        self.has_begun && self.hsa.value(self.counted) > 0
    }

    pub fn can_measure(&self) -> bool {
        self.failure.is_none() && !self.is_counting()
    }

    /// Says whether the launch is to be measured. If so, [`Self::bracket`] must follow.
    pub fn enter(&mut self, tracer: &Tracer, site: Site) -> bool {
        let is_rerun = tracer.recorder.settings().attempt > 0;
        let patience = if is_rerun { RERUN_PATIENCE } else { Duration::ZERO };
        if !(self.rotation.wants(site, now_ns()) && self.turn.wait(patience)) {
            return false;
        }
        let prepared = self.rotation.prepare(site, now_ns(), &mut self.passes);
        let is_measured = prepared.map_err(|error| self.fail(tracer, &error)) == Ok(true);
        if !is_measured {
            self.turn.leave();
        }
        is_measured
    }

    pub fn bracket(&mut self, dispatch: Packet) -> Vec<Packet> {
        self.hsa.rearm(self.counted);
        self.has_begun = true;
        self.passes.around(dispatch).chain([Packet::fence(self.counted)]).collect()
    }

    /// Takes a measured launch's counts. With no span of its own, it may not have run alone.
    pub fn leave(&mut self, tracer: &Tracer, measured: Measured, span: Option<Span>) {
        self.turn.leave();
        self.last_measured = Instant::now();
        match span.map(|span| self.passes.read(span.duration_ns, measured.invocations)) {
            Some(Ok(())) => self.rotation.measuring(measured.site, measured.call.0, now_ns()),
            Some(Err(error)) => self.fail(tracer, &error),
            None => {}
        }
    }

    /// The measured launch does not end while other work is held back.
    pub fn give_up(&mut self, row: RowKey) {
        self.rotation.exclude(row, Reason::HasPeers);
        self.turn.leave();
    }

    pub fn tick(&mut self, tracer: &Tracer) {
        if self.last_measured.elapsed() > IDLE
            && !self.is_counting()
            && self.rotation.can_close_pass()
        {
            self.close_pass(tracer);
        }
        if self.last_reported.elapsed() >= REPORT_EVERY {
            self.report(tracer, false);
        }
    }

    pub fn finish(mut self, tracer: &Tracer) {
        self.close_pass(tracer);
        self.report(tracer, true);
        let state_file = self.state_file.as_ref().filter(|_| self.failure.is_none());
        state_file.inspect(|file| file.store(&self.rotation, tracer.recorder));
        if !self.is_counting() {
            self.hsa.destroy(self.counted);
        }
    }

    fn close_pass(&mut self, tracer: &Tracer) {
        self.rotation
            .close_pass(&mut self.passes)
            .unwrap_or_else(|error| self.fail(tracer, &error));
    }

    /// What has been joined is kept, and the trace goes on.
    fn fail(&mut self, tracer: &Tracer, error: &Error) {
        tracer.recorder.notice(notice("exact counting stopped", error));
        tracer.works.unavailable(self.gpu, self.columns.names(), &error.to_string());
        self.failure = Some(error.to_string().into());
    }

    fn report(&mut self, tracer: &Tracer, every_row: bool) {
        for outcome in self.rotation.outcomes(every_row, Some(&self.passes), self.failure.as_ref())
        {
            if let Some(&work) = self.works.get(&outcome.row) {
                tracer.recorder.send_all(self.columns.records(work, &self.passes.pooled(outcome)));
            }
        }
        self.last_reported = Instant::now();
    }
}
