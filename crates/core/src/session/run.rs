//! A session from its beginning until its results are in.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashSet;

use super::list::Samples;
use super::results::PassResults;
use super::{ListHandle, ListKind, Results, SampleType};
use crate::backend::{Collector, RawStream, Readings};
use crate::{Error, Plan, Result};

pub(super) struct SessionRun {
    plan: Plan,
    passes: Vec<PassRun>,
    open_lists: Arc<Mutex<FxHashSet<u64>>>,
    collector: Box<dyn Collector>,
    collected: bool,
}

#[derive(Default)]
struct PassRun {
    lists: Mutex<Vec<ListHandle>>,
    /// How many of the first lists are known to be complete, so that a poll need not ask again.
    complete: Mutex<usize>,
    samples: Arc<Mutex<Samples>>,
}

impl SessionRun {
    pub fn new(plan: Plan, collector: Box<dyn Collector>) -> Self {
        let passes = plan.passes().iter().map(|_| PassRun::default()).collect();
        Self { plan, passes, open_lists: Arc::default(), collector, collected: false }
    }

    pub fn begin_list(&self, pass: usize, commands: u64, kind: ListKind) -> Result<ListHandle> {
        self.plan.pass(pass)?;
        if !self.open_lists.lock().insert(commands) {
            return Err(Error::ListAlreadyStarted);
        }
        let recorder = self.collector.begin_list(pass, commands, kind).inspect_err(|_| {
            self.open_lists.lock().remove(&commands);
        })?;
        let mut lists = self.passes[pass].lists.lock();
        let list = ListHandle::new(
            recorder,
            (commands, kind),
            lists.len() as u32,
            Arc::clone(&self.passes[pass].samples),
            Arc::clone(&self.open_lists),
        );
        lists.push(list.clone());
        Ok(list)
    }

    pub fn end(&self) -> Result<()> {
        if let Some(pass) = self.passes.iter().position(|pass| pass.lists.lock().is_empty()) {
            return Err(Error::MissingPass { pass, passes: self.passes.len() });
        }
        for (index, pass) in self.passes.iter().enumerate() {
            pass.lists.lock().iter().try_for_each(|list| list.check_finished(index))?;
        }
        self.check_passes_agree()?;
        self.check_jobs_keep_their_order()?;
        self.collector.end()
    }

    fn check_passes_agree(&self) -> Result<()> {
        let first = self.first_pass_samples();
        for (index, pass) in self.passes.iter().enumerate().skip(1) {
            let other = pass.samples.lock();
            if let Some(sample) = first.first_not_in(&other) {
                return Err(Error::PassesDiffer { sample, present: 0, absent: index });
            }
            if let Some(sample) = other.first_not_in(&first) {
                return Err(Error::PassesDiffer { sample, present: index, absent: 0 });
            }
        }
        Ok(())
    }

    /// A driver that takes several passes for one job knows no ids, and joins spans by their order.
    fn check_jobs_keep_their_order(&self) -> Result<()> {
        let goes_on =
            |pass: &usize| self.plan.passes()[*pass].driver_job().is_some_and(|job| job.pass > 0);
        for pass in (1..self.passes.len()).filter(goes_on) {
            let [before, own] = [pass - 1, pass].map(|pass| {
                let samples = self.passes[pass].samples.lock();
                let spans = samples.in_span_order().into_iter().map(|(_, id)| id);
                [samples.ids().to_vec(), spans.collect()]
            });
            for (before, own) in before.iter().zip(&own) {
                let same = before.iter().zip(own).take_while(|(a, b)| a == b).count();
                if let Some(sample) = own.get(same).or(before.get(same)) {
                    return Err(Error::PassOrderDiffers { sample: *sample, pass });
                }
            }
        }
        Ok(())
    }

    pub fn first_pass_samples(&self) -> MutexGuard<'_, Samples> {
        self.passes[0].samples.lock()
    }

    pub fn poll_pass(&self, pass: usize) -> Result<bool> {
        let events = self.plan.pass(pass)?.events().len();
        let check = |readings: &Readings, spans| {
            check_shape(readings, self.plan.sample_type(), spans, events)
        };
        let lists = self.passes[pass].lists.lock();
        let mut complete = self.passes[pass].complete.lock();
        let mut all = !lists.is_empty();
        for list in &lists[*complete..] {
            all &= list.poll(check)?;
            *complete += usize::from(all);
        }
        Ok(all)
    }

    /// The results of the ended session, once. They leave the run empty.
    pub fn collect(&mut self) -> Result<Option<Results>> {
        for pass in 0..self.passes.len() {
            if !self.poll_pass(pass)? {
                return Ok(None);
            }
        }
        self.collected = true;
        let passes = self.passes.iter().map(|pass| {
            let lists = pass.lists.lock().iter().map(ListHandle::take_readings).collect();
            PassResults { lists, samples: std::mem::take(&mut pass.samples.lock()) }
        });
        Ok(Some(Results::new(self.plan.clone(), passes.collect())))
    }
}

impl Drop for SessionRun {
    fn drop(&mut self) {
        for pass in &mut self.passes {
            pass.lists.get_mut().iter().for_each(|list| list.release(self.collected));
        }
    }
}

/// Refuses readings that do not match what was recorded, which would give values to other samples.
fn check_shape(
    readings: &Readings,
    sample_type: SampleType,
    spans: usize,
    events: usize,
) -> Result<()> {
    let whole = |stream: &RawStream| stream.values.len() == stream.timestamps.len() * events;
    let right = (sample_type != SampleType::Discrete || readings.values.len() == spans * events)
        && (!sample_type.streams() || readings.streams.len() == spans)
        && (!sample_type.traces() || readings.instructions.len() == spans)
        && readings.streams.iter().all(whole);
    right.then_some(()).ok_or_else(|| {
        Error::Driver(format!("the results do not fit the {spans} samples that were recorded"))
    })
}
