//! One spool file: reads its records, and translates its ids into the profile's.

use std::path::{Path, PathBuf};

use gputally_spool::{self as spool, DeviceId, MetricId, Reader, Record, ScopeId, WorkId};
use rustc_hash::FxHashMap;

use super::gather::Gathered;
use super::tally::Origin;
use gputally_profile::{Cell, Draft, Launch, Range, Sample, Scope, StorageError, Value, Variant};

/// Why a record was not taken in.
enum Refusal {
    /// It uses an id that the file has not declared, or a number that cannot be.
    Senseless,
    Storage(StorageError),
}

impl From<StorageError> for Refusal {
    fn from(error: StorageError) -> Self {
        Self::Storage(error)
    }
}

pub(super) struct Source {
    path: PathBuf,
    /// Tells this file's estimates from other files'.
    number: usize,
    /// Open while more may come; a job can have more processes than we may have open files.
    reader: Option<Reader>,
    ended: bool,
    failure: Option<String>,
    records: u64,
    senseless: u64,
    identity: spool::Process,
    process: Option<usize>,
    devices: FxHashMap<DeviceId, usize>,
    metrics: FxHashMap<MetricId, usize>,
    work: FxHashMap<WorkId, usize>,
    scopes: FxHashMap<ScopeId, usize>,
}

impl Source {
    pub fn new(path: &Path, number: usize) -> Self {
        let (devices, metrics, work, scopes) = Default::default();
        Self {
            path: path.to_owned(),
            number,
            reader: None,
            ended: false,
            failure: None,
            records: 0,
            senseless: 0,
            identity: spool::Process::default(),
            process: None,
            devices,
            metrics,
            work,
            scopes,
        }
    }

    /// Takes in the records that have come since the last call.
    pub fn read(&mut self, gathered: &mut Gathered, draft: &mut Draft) -> Result<(), StorageError> {
        while let Some(record) = self.next_record() {
            self.records += 1;
            match self.take(record, gathered, draft) {
                Ok(()) => {}
                Err(Refusal::Senseless) => self.senseless += 1,
                Err(Refusal::Storage(error)) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn has_records(&self) -> bool {
        self.records > 0
    }

    /// What is wrong with the file, beginning with its name.
    pub fn fault(&self) -> Option<String> {
        let senseless = || format!("{} of its records make no sense", self.senseless);
        let fault = self.failure.clone().or_else(|| (self.senseless > 0).then(senseless))?;
        Some(format!("{}: {fault}", self.file_name()))
    }

    /// Its writer, if that stopped without finishing the file.
    pub fn cut_off(&self) -> Option<String> {
        (!self.ended && self.failure.is_none()).then(|| match &self.identity {
            spool::Process { pid: 0, .. } => self.file_name(),
            spool::Process { pid, name, .. } => format!("process {pid} ({name})"),
        })
    }

    fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn next_record(&mut self) -> Option<Record> {
        if self.reader.is_none() && !self.ended && self.failure.is_none() {
            match Reader::open(&self.path) {
                Ok(reader) => self.reader = Some(reader),
                Err(error) => self.failure = Some(error.to_string()),
            }
        }
        match self.reader.as_mut()?.next_record() {
            Ok(Some(record)) => return Some(record),
            Ok(None) if !self.ended => return None,
            Ok(None) => {}
            Err(error) => self.failure = Some(error.to_string()),
        }
        self.reader = None;
        None
    }

    fn take(
        &mut self,
        record: Record,
        all: &mut Gathered,
        draft: &mut Draft,
    ) -> Result<(), Refusal> {
        match record {
            Record::Ran(launch) | Record::RanWithin(launch) => self.launch(launch, all, draft)?,
            Record::Range(range) => draft.add_range(&self.range(range, all)?)?,
            Record::Sample(sample) => draft.add_sample(&self.sample(sample)?)?,
            Record::Start(run) => all.begin_run(*run),
            Record::Exit(exit) => all.end_run(exit),
            Record::Process(process) => (self.identity, self.process) = (*process, None),
            Record::Device(device) => drop(self.devices.insert(device.id, all.device(*device))),
            Record::Metric(metric) => drop(self.metrics.insert(metric.id, all.metric(*metric))),
            Record::Work(work) => {
                let device = find(&self.devices, work.device)?;
                self.work.insert(work.id, all.work(device, *work));
            }
            Record::Scope(scope) => self.scope(scope, all, draft)?,
            Record::Totals(totals) => self.totals(totals, all)?,
            Record::Estimate(estimate) => self.estimate(estimate, all)?,
            Record::Variant(variant) => self.variant(*variant, all)?,
            Record::Unavailable(it) => all.unavailable(find(&self.devices, it.device)?, it),
            Record::Instruction(instruction) => all.instruction(*instruction),
            Record::Notice(notice) => all.notice(notice),
            Record::IfEmpty(notice) => all.notices_if_empty.push(notice),
            Record::Dropped(count) => all.dropped(count),
            Record::Module(module) => all.stacks.add_module(self.number, *module),
            Record::Frame(frame) => all.stacks.add_frame(self.number, *frame),
            Record::Bundle(_)
            | Record::TraceSource(_)
            | Record::Call(_)
            | Record::BundleRan(_)
            | Record::Mark(_)
            | Record::MemoryInUse(_)
            | Record::Gap(_)
            | Record::Settled(_) => {}
            Record::End => self.ended = true,
        }
        Ok(())
    }

    fn process(&mut self, all: &mut Gathered) -> usize {
        *self.process.get_or_insert_with(|| all.process(&self.identity))
    }

    fn origin(&self, work: WorkId) -> Origin {
        (self.number, work)
    }

    fn launch(
        &mut self,
        launch: spool::Ran,
        all: &mut Gathered,
        draft: &mut Draft,
    ) -> Result<(), Refusal> {
        let tally = find(&self.work, launch.work)?;
        let scope = launch.scope.map(|scope| find(&self.scopes, scope)).transpose()?;
        let counts = self.translate(launch.counts)?;
        let launch = Launch {
            row: all.row(tally),
            process: self.process(all),
            queue: launch.queue,
            scope,
            span: launch.span,
            overlapped: launch.overlapped,
            counts,
            stack: launch.stack.and_then(|id| all.stacks.place(self.number, id)),
            ..Launch::default()
        };
        draft.add_launch(&launch)?;
        Ok(all.launch(tally, &launch).map_or(Ok(()), |activity| draft.add_activity(&activity))?)
    }

    fn range(&mut self, range: spool::Range, all: &mut Gathered) -> Result<Range, Refusal> {
        let scope = find(&self.scopes, range.scope)?;
        Ok(Range { scope, process: self.process(all), thread: range.thread, span: range.span })
    }

    fn sample(&self, sample: spool::Sample) -> Result<Sample, Refusal> {
        let finite = sample.values.into_iter().filter(|(_, value)| value.is_finite());
        let values = self.translate(finite.map(|(metric, value)| (metric, value.into())))?;
        Ok(Sample { device: find(&self.devices, sample.device)?, span: sample.span, values })
    }

    fn scope(
        &mut self,
        it: spool::Scope,
        all: &mut Gathered,
        draft: &mut Draft,
    ) -> Result<(), Refusal> {
        let parent = it.parent.map(|parent| find(&self.scopes, parent)).transpose()?;
        let id =
            all.scope(Scope { parent, name: it.name }, |id, scope| draft.add_scope(id, scope))?;
        self.scopes.insert(it.id, id);
        Ok(())
    }

    fn totals(&mut self, totals: spool::Totals, all: &mut Gathered) -> Result<(), Refusal> {
        let tally = find(&self.work, totals.work)?;
        sensible(&[totals.time_ns, totals.time_squared])?;
        if totals.traced > 0 || totals.estimated_calls > 0 {
            let process = self.process(all);
            all.row(tally);
            all.tally(tally).totals.insert(self.origin(totals.work), (process, totals));
        }
        Ok(())
    }

    fn estimate(&self, estimate: spool::Estimate, all: &mut Gathered) -> Result<(), Refusal> {
        let key = (find(&self.metrics, estimate.metric)?, self.origin(estimate.work));
        let remark = estimate.remark.map(Into::into);
        let cell = Cell {
            remark,
            uncertainty: estimate.uncertainty,
            ..cell(estimate.value, estimate.launches)
        };
        all.tally(find(&self.work, estimate.work)?).estimates.insert(key, cell);
        Ok(())
    }

    fn variant(&self, variant: spool::Variant, all: &mut Gathered) -> Result<(), Refusal> {
        let spool::Variant { work, index, share, time_ns, values } = variant;
        sensible(&[share, time_ns])?;
        let cells = self.translate(values.into_iter().map(|(id, value)| (id, cell(value, 0))))?;
        let variants = &mut all.tally(find(&self.work, work)?).variants;
        variants.insert((self.origin(work), index), Variant { share, time_ns, cells });
        Ok(())
    }

    fn translate<T>(
        &self,
        values: impl IntoIterator<Item = (MetricId, T)>,
    ) -> Result<Vec<(usize, T)>, Refusal> {
        values.into_iter().map(|(id, value)| Ok((find(&self.metrics, id)?, value))).collect()
    }
}

fn find<K: std::hash::Hash + Eq>(ids: &FxHashMap<K, usize>, id: K) -> Result<usize, Refusal> {
    ids.get(&id).copied().ok_or(Refusal::Senseless)
}

fn sensible(amounts: &[f64]) -> Result<(), Refusal> {
    let in_range = |amount: &f64| (0.0..1e100).contains(amount);
    if amounts.iter().all(in_range) { Ok(()) } else { Err(Refusal::Senseless) }
}

fn cell(value: Value, launches: u64) -> Cell {
    match value {
        Value::Measured(mean, quality) => Cell::measured(mean, quality, launches),
        Value::Unavailable(reason) => Cell::unavailable(reason),
    }
}
