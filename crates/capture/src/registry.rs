//! All that a run's files have declared, with each device, metric, work and scope held once.

use std::collections::BTreeMap;
use std::sync::Arc;

use gputally_core::QueryFormula;
use gputally_occupancy::demangle;
use gputally_profile::{
    Api, Device, Instruction, Member, Metric, Notice, Pipelines, Portable, Process, Reason,
    Resources, Run, Scope, Shape, WorkKind, larger_needs, portable,
};
use gputally_spool as spool;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::coverage::Lacks;
use crate::stacks::Stacks;

/// What makes two declarations one row.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub device: usize,
    pub kind: WorkKind,
    pub name: Arc<str>,
    pub symbol: Option<Arc<str>>,
    pub shape: Option<Shape>,
    pipeline: Option<u64>,
    pub code: Option<u64>,
}

/// Work that has been declared. It is a row of each window in which it runs.
#[derive(Serialize, Deserialize)]
pub(crate) struct KnownWork {
    pub identity: Arc<Identity>,
    pub resources: Resources,
    is_mixed: bool,
}

/// Until they reach a window, launches and members name a place in [`Registry::works`] as their row.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Registry {
    pub run: Run,
    pub processes: Vec<Process>,
    process_places: FxHashMap<(u32, String, Option<u32>), usize>,
    pub devices: Vec<Device>,
    /// For each device, the first one that is the same GPU, through whichever API.
    pub gpus: Vec<usize>,
    pub metrics: Vec<Metric>,
    /// By name in lower case.
    metric_places: FxHashMap<String, usize>,
    pub works: Vec<KnownWork>,
    work_places: FxHashMap<Arc<Identity>, usize>,
    /// Each symbol's demangled name.
    names: FxHashMap<Arc<str>, Arc<str>>,
    pub scopes: FxHashMap<Scope, usize>,
    /// Those of the labels that hold a counter.
    pub label_patterns: FxHashSet<String>,
    pub pipelines: Pipelines,
    pub stacks: Stacks,
    pub bundles: Vec<Arc<[Member]>>,
    bundle_places: FxHashMap<Arc<[Member]>, usize>,
    /// Why a device lacks a metric.
    pub reasons: FxHashMap<(usize, usize), Reason>,
    pub instructions: BTreeMap<(Arc<str>, u64), Instruction>,
    pub notices: Vec<Notice>,
    known_notices: FxHashSet<Notice>,
    pub notices_if_empty: Vec<Notice>,
    pub lacks: Lacks,
    /// The bytes that a process holds on a device.
    memory: FxHashMap<(usize, usize), u64>,
}

impl Registry {
    pub fn new() -> Self {
        let mut registry = Self::default();
        registry.run.version = env!("CARGO_PKG_VERSION").into();
        registry.add_portable_metrics(Api::Cuda);
        registry
    }

    /// A program that is run again for more passes keeps the times of its first run.
    pub fn begin_run(&mut self, start: spool::Start) {
        let spool::Start { command, mode, counters, host, rank, ranks, job, start_ns } = start;
        if self.run.start_ns.is_none_or(|earlier| start_ns < earlier) {
            let (start_ns, rest) = (Some(start_ns), std::mem::take(&mut self.run));
            self.run = Run { command, mode, counters, host, rank, ranks, job, start_ns, ..rest };
        }
    }

    pub fn end_run(&mut self, exit: spool::Exit) {
        if self.run.end_ns.is_none_or(|earlier| exit.end_ns < earlier) {
            (self.run.end_ns, self.run.exit_status) = (Some(exit.end_ns), Some(exit.status));
        }
    }

    pub fn process(&mut self, process: &spool::Process) -> usize {
        let spool::Process { pid, name, rank } = process.clone();
        *self.process_places.entry((pid, name.clone(), rank)).or_insert_with(|| {
            self.processes.push(Process { pid, name, rank, ..Process::default() });
            self.processes.len() - 1
        })
    }

    /// A later declaration fills in what an earlier one did not know.
    pub fn device(&mut self, new: &spool::Device) -> usize {
        self.add_portable_metrics(new.api);
        let uuid = new.uuid.map(|bytes| format!("{:032x}", u128::from_be_bytes(bytes)));
        let same = |old: &Device| old.api == new.api && old.uuid == uuid && old.name == new.name;
        let place = self.devices.iter().position(same).unwrap_or(self.devices.len());
        if place == self.devices.len() {
            let same_gpu = |old: &Device| uuid.is_some() && old.uuid == uuid;
            self.gpus.push(self.devices.iter().position(same_gpu).unwrap_or(place));
            self.devices.push(Device {
                api: new.api,
                name: new.name.clone(),
                uuid,
                vendor_id: new.vendor_id,
                arch: None,
                driver: new.driver.clone(),
                units: None,
                clock_hz: None,
                peak_dram_bytes_per_s: None,
                count: 1,
            });
        }
        let device = &mut self.devices[place];
        device.arch = device.arch.take().or_else(|| new.arch.clone());
        device.units = device.units.or(new.units);
        device.clock_hz = device.clock_hz.or(new.clock_hz);
        device.peak_dram_bytes_per_s = device.peak_dram_bytes_per_s.or(new.peak_dram_bytes_per_s);
        place
    }

    /// A declaration without a unit only lists the name. The first spelling of a name stays.
    pub fn metric(&mut self, metric: spool::Metric) -> usize {
        let spool::Metric { name, unit, description, additive, follows_time, .. } = metric;
        let place = self.metric_named(&name);
        if place > 0 && !unit.is_empty() {
            let known = &mut self.metrics[place];
            (known.unit, known.description, known.additive) = (unit, description, additive);
            known.follows_time = follows_time;
        }
        place
    }

    pub fn formula(&mut self, metric: usize, text: String) {
        let reads_time = |it: QueryFormula| it.inputs().contains(&Portable::TimeNs.name());
        if let Some(known) = self.metrics.get_mut(metric).filter(|_| metric > 0) {
            known.follows_time |= QueryFormula::parse(&text).is_some_and(reads_time);
            known.formula = Some(text);
        }
    }

    /// The place of a metric, which stays without a unit until it is declared.
    pub fn metric_named(&mut self, name: &str) -> usize {
        *self.metric_places.entry(name.to_ascii_lowercase()).or_insert_with(|| {
            let (unit, description, additive, follows_time, formula) = Default::default();
            self.metrics.push(Metric {
                name: name.into(),
                unit,
                description,
                additive,
                follows_time,
                formula,
            });
            self.metrics.len() - 1
        })
    }

    /// Where declarations disagree, a kernel keeps the larger need. A label over several pipelines
    /// has no resources.
    pub fn work(&mut self, device: usize, work: &spool::Work) -> usize {
        let &spool::Work { kind, shape, resources, .. } = work;
        let (symbol, demangled) = work.symbol.as_deref().map(|it| self.demangled(it)).unzip();
        let name = demangled.filter(|_| work.name.is_empty());
        let name = name.unwrap_or_else(|| work.name.as_str().into());
        let Resources { code, pipeline, .. } = resources;
        let identity = Arc::new(Identity { device, kind, name, symbol, shape, code, pipeline });
        let place = *self.work_places.entry(identity.clone()).or_insert_with(|| {
            self.works.push(KnownWork { identity, resources, is_mixed: false });
            self.works.len() - 1
        });
        let known = &mut self.works[place];
        let (old, unknown) = (known.resources, Resources { code, pipeline, ..<_>::default() });
        known.is_mixed |=
            shape.is_none() && old != resources && old != unknown && resources != unknown;
        known.resources = if known.is_mixed { unknown } else { larger_needs(old, resources) };
        place
    }

    #[inline]
    pub fn identity(&self, work: usize) -> &Identity {
        &self.works[work].identity
    }

    pub fn scope(&mut self, scope: Scope) -> usize {
        let next = self.scopes.len();
        *self.scopes.entry(scope).or_insert(next)
    }

    /// A label or a row's name as the profile has it. A probe finds a counter only after some labels.
    pub fn without_counters(&self, name: &str) -> String {
        spool::without_counters(name, |pattern| self.label_patterns.contains(pattern))
    }

    pub fn bundle(&mut self, members: Arc<[Member]>) -> usize {
        *self.bundle_places.entry(members.clone()).or_insert_with(|| {
            self.bundles.push(members);
            self.bundles.len() - 1
        })
    }

    pub fn unavailable(&mut self, device: usize, record: spool::Unavailable) {
        let metric = self.metric_named(&record.metric);
        self.reasons.entry((device, metric)).or_insert(record.reason);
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
        if self.known_notices.insert(notice.clone()) {
            self.notices.push(notice);
        }
    }

    /// One of a process's holdings on a device changes. Returns the sum of them all.
    pub fn hold_memory(&mut self, process: usize, device: usize, old: u64, new: u64) -> u64 {
        let bytes = self.memory.entry((process, device)).or_default();
        *bytes = bytes.saturating_sub(old).saturating_add(new);
        *bytes
    }

    /// For each process and device, the bytes that are held now.
    pub fn memory(&self) -> impl Iterator<Item = ((usize, usize), u64)> {
        self.memory.iter().map(|(&holder, &bytes)| (holder, bytes))
    }

    fn add_portable_metrics(&mut self, api: Api) {
        for metric in portable::metrics(api) {
            let place = self.metric_named(&metric.name);
            match &mut self.metrics[place] {
                undeclared if undeclared.unit.is_empty() => *undeclared = metric,
                declared => declared.name = metric.name,
            }
        }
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
