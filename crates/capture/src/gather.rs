//! What all the files of a spool have said so far, with each device, metric and row held once.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use gputally_occupancy::demangle;
use gputally_spool as spool;
use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::{Stretches, covering};
use super::tally::Tally;
use crate::stacks::Stacks;
use gputally_profile::{
    Activity, Api, Cell, Device, Instruction, Launch, Metric, Notice, Process, Reason, Row, Run,
    Scope, Shape, Summary, WorkKind, portable,
};

/// What makes two declarations one row: device, kind, name, symbol and shape.
type WorkKey = (usize, WorkKind, Arc<str>, Option<Arc<str>>, Option<Shape>, Option<u64>);

#[derive(Default)]
pub(super) struct Gathered {
    pub stacks: Stacks,
    pub sites: gputally_profile::SiteSums,
    summary: Summary,
    /// By name in lower case.
    metric_places: FxHashMap<String, usize>,
    process_places: FxHashMap<(u32, String, Option<u32>), usize>,
    tallies: Vec<Tally>,
    tally_places: FxHashMap<WorkKey, usize>,
    /// How many tallies have been launched. Work that never ran gets no row.
    rows: usize,
    /// Each symbol's demangled name.
    names: FxHashMap<Arc<str>, Arc<str>>,
    scopes: FxHashMap<Scope, usize>,
    stretches: Stretches,
    /// Why a device lacks a metric.
    reasons: FxHashMap<(usize, usize), Reason>,
    instructions: BTreeMap<(Arc<str>, u64), Instruction>,
    notices: FxHashSet<Notice>,
    pub notices_if_empty: Vec<Notice>,
}

impl Gathered {
    pub fn new() -> Self {
        let mut gathered = Self::default();
        gathered.summary.run.version = env!("CARGO_PKG_VERSION").into();
        gathered.add_portable_metrics(Api::Cuda);
        gathered
    }

    /// A program that is run again for more passes keeps the times of its first run.
    pub fn begin_run(&mut self, run: spool::Start) {
        let spool::Start { command, mode, counters, host, rank, start_ns } = run;
        if self.summary.run.start_ns.is_none_or(|earlier| start_ns < earlier) {
            let (start_ns, rest) = (Some(start_ns), std::mem::take(&mut self.summary.run));
            self.summary.run = Run { command, mode, counters, host, rank, start_ns, ..rest };
        }
    }

    pub fn end_run(&mut self, exit: spool::Exit) {
        let run = &mut self.summary.run;
        if run.end_ns.is_none_or(|earlier| exit.end_ns < earlier) {
            (run.end_ns, run.exit_status) = (Some(exit.end_ns), Some(exit.status));
        }
    }

    pub fn process(&mut self, process: &spool::Process) -> usize {
        let spool::Process { pid, name, rank } = process.clone();
        let processes = &mut self.summary.processes;
        *self.process_places.entry((pid, name.clone(), rank)).or_insert_with(|| {
            processes.push(Process { pid, name, rank, ..Process::default() });
            processes.len() - 1
        })
    }

    /// A later declaration fills in what an earlier one did not know.
    pub fn device(&mut self, new: spool::Device) -> usize {
        self.add_portable_metrics(new.api);
        let uuid = new.uuid.map(|bytes| format!("{:032x}", u128::from_be_bytes(bytes)));
        let devices = &mut self.summary.devices;
        let same = |old: &Device| old.api == new.api && old.uuid == uuid && old.name == new.name;
        let place = devices.iter().position(same).unwrap_or(devices.len());
        if place == devices.len() {
            devices.push(Device {
                api: new.api,
                name: new.name,
                uuid,
                vendor_id: new.vendor_id,
                arch: None,
                driver: new.driver,
                units: None,
                clock_hz: None,
                peak_dram_bytes_per_s: None,
                count: 1,
            });
        }
        let device = &mut devices[place];
        device.arch = device.arch.take().or(new.arch);
        device.units = device.units.or(new.units);
        device.clock_hz = device.clock_hz.or(new.clock_hz);
        device.peak_dram_bytes_per_s = device.peak_dram_bytes_per_s.or(new.peak_dram_bytes_per_s);
        place
    }

    /// A declaration without a unit only lists the name. The first spelling of a name stays.
    pub fn metric(&mut self, metric: spool::Metric) -> usize {
        let spool::Metric { name, unit, description, additive, .. } = metric;
        let place = self.metric_named(&name);
        if place > 0 && !unit.is_empty() {
            let known = &mut self.summary.metrics[place];
            (known.unit, known.description, known.additive) = (unit, description, additive);
        }
        place
    }

    pub fn work(&mut self, device: usize, work: spool::Work) -> usize {
        let (symbol, demangled) = work.symbol.as_deref().map(|it| self.demangled(it)).unzip();
        let name = demangled.filter(|_| work.name.is_empty()).unwrap_or_else(|| work.name.into());
        let key =
            (device, work.kind, name.clone(), symbol.clone(), work.shape, work.resources.code);
        let place = *self.tally_places.entry(key).or_insert(self.tallies.len());
        if place == self.tallies.len() {
            self.tallies.push(Tally::new(Row {
                device,
                kind: work.kind,
                name,
                symbol,
                shape: work.shape,
                resources: work.resources,
                calls: 0,
                calls_estimated: false,
                time_range_ns: None,
                cells: Vec::new(),
                variants: Vec::new(),
            }));
        }
        self.tallies[place].learn(work.resources);
        place
    }

    pub fn tally(&mut self, place: usize) -> &mut Tally {
        &mut self.tallies[place]
    }

    /// The place of a tally's row, which it gets at its first launch.
    pub fn row(&mut self, tally: usize) -> usize {
        *self.tallies[tally].place.get_or_insert_with(|| {
            self.rows += 1;
            self.rows - 1
        })
    }

    /// Returns the stretch of activity that the launch completes, if it does.
    pub fn launch(&mut self, tally: usize, launch: &Launch) -> Option<Activity> {
        let tally = &mut self.tallies[tally];
        tally.add(launch, &self.summary.metrics);
        self.sites.add(launch);
        let process = &mut self.summary.processes[launch.process];
        tally.charge(process, 1, launch.span.map_or(0.0, |span| span.duration_ns as f64));
        process.gpu_span = process.gpu_span.into_iter().chain(launch.span).reduce(covering);
        self.stretches.add(tally.working_device()?, launch)
    }

    /// The stretches of activity that no launch has completed.
    pub fn last_activity(&mut self) -> impl Iterator<Item = Activity> {
        std::mem::take(&mut self.stretches).finish()
    }

    /// A scope's id. A new one is stored first.
    pub fn scope<E>(
        &mut self,
        scope: Scope,
        store: impl FnOnce(usize, &Scope) -> Result<(), E>,
    ) -> Result<usize, E> {
        let next = self.scopes.len();
        match self.scopes.entry(scope) {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(new) => store(next, new.key()).map(|()| *new.insert(next)),
        }
    }

    pub fn unavailable(&mut self, device: usize, record: spool::Unavailable) {
        let metric = self.metric_named(&record.metric);
        self.reasons.entry((device, metric)).or_insert_with(|| record.reason);
    }

    pub fn instruction(&mut self, record: spool::Instruction) {
        let spool::Instruction { symbol, offset, source, stalls } = record;
        let (symbol, name) = self.demangled(&symbol);
        let new =
            Instruction { symbol: symbol.clone(), name, offset, source: None, stalls: vec![] };
        let instruction = self.instructions.entry((symbol, offset)).or_insert(new);
        instruction.source = instruction.source.take().or(source);
        instruction.add_stalls(stalls);
    }

    pub fn notice(&mut self, notice: Notice) {
        if self.notices.insert(notice.clone()) {
            self.summary.notices.push(notice);
        }
    }

    pub fn dropped(&mut self, count: u64) {
        self.summary.run.dropped = self.summary.run.dropped.saturating_add(count);
    }

    pub fn into_summary(mut self, losses: Vec<Notice>) -> Summary {
        let mut tallies = std::mem::take(&mut self.tallies);
        tallies.retain(|tally| tally.place.is_some());
        tallies.sort_by_key(|tally| tally.place);
        let not_collected = Reason::NotCollected;
        for tally in tallies {
            tally.charge_totals(&mut self.summary.processes);
            let row =
                tally.into_row(&self.summary, |row, metric| self.gap(row, metric, &not_collected));
            self.summary.rows.push(row);
        }
        let mut summary = self.summary;
        if summary.rows.is_empty() {
            summary.notices.extend(self.notices_if_empty);
        }
        for process in &mut summary.processes {
            process.rank = process.rank.or(summary.run.rank);
        }
        summary.instructions = self.instructions.into_values().collect();
        summary.notices.extend(dropped_notice(summary.run.dropped).into_iter().chain(losses));
        summary
    }

    /// Why a row lacks a metric, when no record speaks of the row itself.
    fn gap(&self, row: &Row, metric: usize, otherwise: &Reason) -> Cell {
        let name = &self.summary.metrics[metric].name;
        // What a device says of other kinds of work is no reason for this one.
        let fits =
            |reason: &&Reason| !reason.only_of().is_some_and(|kinds| kinds.contains(&row.kind));
        let of_device = self.reasons.get(&(row.device, metric)).filter(fits);
        match (portable::inapplicable(name, row.kind), of_device) {
            (Some(reason), _) => Cell::unavailable(reason),
            (None, None) if metric == 0 => Cell::unavailable(Reason::NotTimed),
            (None, reason) => Cell::unavailable(reason.unwrap_or(otherwise).clone()),
        }
    }

    fn add_portable_metrics(&mut self, api: Api) {
        for metric in portable::metrics(api) {
            let place = self.metric_named(&metric.name);
            match &mut self.summary.metrics[place] {
                undeclared if undeclared.unit.is_empty() => *undeclared = metric,
                declared => declared.name = metric.name,
            }
        }
    }

    /// The place of a metric, which stays without a unit until it is declared.
    fn metric_named(&mut self, name: &str) -> usize {
        let metrics = &mut self.summary.metrics;
        *self.metric_places.entry(name.to_ascii_lowercase()).or_insert_with(|| {
            let (unit, description) = Default::default();
            metrics.push(Metric {
                name: name.into(),
                unit,
                description,
                additive: false,
                follows_time: false,
            });
            metrics.len() - 1
        })
    }

    fn demangled(&mut self, symbol: &str) -> (Arc<str>, Arc<str>) {
        if let Some((symbol, name)) = self.names.get_key_value(symbol) {
            return (symbol.clone(), name.clone());
        }
        let (symbol, name) = (Arc::<str>::from(symbol), Arc::<str>::from(demangle(symbol)));
        self.names.insert(symbol.clone(), name.clone());
        (symbol, name)
    }
}

fn dropped_notice(count: u64) -> Option<Notice> {
    (count > 0).then(|| {
        Notice::new(
            format!(
                "{count} records were dropped to bound memory, so calls and totals are too low"
            ),
            "write the profile to a faster disk, or use `gputally run --light`",
        )
    })
}
