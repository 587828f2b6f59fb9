//! Nsight Compute's metrics that need no counting: facts of a launch, and of its device.

mod device;
mod launch;

use std::sync::{Arc, LazyLock};

use gputally_capture::sampling::{News, Observer};
use gputally_core::{Catalog, Counter, CounterRequest};
use gputally_nvidia::Driver;
use gputally_spool::Value;
use gputally_spool::{
    Api, Device, DeviceId, Estimate, Metric, MetricId, Record, Unavailable, Work, WorkId, WorkKind,
};
use rustc_hash::FxHashMap;

use launch::KernelLaunch;

/// Past this many rows, new ones get no facts.
const MAX_ROWS: usize = 50_000;

/// The facts alone.
pub fn catalog() -> &'static Catalog {
    static FACTS: LazyLock<Catalog> = LazyLock::new(|| {
        let mut catalog = Catalog::new();
        add_to(&mut catalog);
        catalog
    });
    &FACTS
}

pub fn add_to(catalog: &mut Catalog) {
    for (name, unit, about, _) in &launch::ENTRIES {
        let fact = Counter::of_fact(name).with_unit(*unit).with_description(*about);
        catalog.add(fact.with_group("Launch"));
    }
    for (_, name) in device::attributes() {
        let fact = Counter::of_fact(&format!("{}{name}", device::PREFIX)).with_group("Device");
        catalog.add(fact.with_description("An attribute of the device, from the CUDA driver"));
    }
}

/// Whether any of the counters is a fact of a launch, and not just of its device.
pub fn need_launches(request: &CounterRequest) -> bool {
    let names = request.spell_out(catalog(), []);
    names.iter().any(|name| matches!(Fact::find(name), Some(Fact::Launch(_))))
}

#[derive(Clone, Copy)]
enum Fact {
    Launch(&'static launch::Entry),
    Attribute(u32),
}

impl Fact {
    fn find(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        match name.strip_prefix(device::PREFIX) {
            Some(name) => {
                device::attributes().find(|it| it.1 == name).map(|it| Self::Attribute(it.0))
            }
            None => launch::ENTRIES.iter().find(|entry| entry.0 == name).map(Self::Launch),
        }
    }

    fn value(self, ordinal: Option<u32>, launch: Option<&KernelLaunch>) -> Value {
        let attribute = |number| Driver::load().ok()?.attribute(ordinal?, number).ok();
        let (number, reason) = match self {
            Self::Launch(entry) => (launch.map(entry.3), "this GPU's limits are not known"),
            Self::Attribute(number) => (attribute(number).map(f64::from), "this driver lacks it"),
        };
        number.filter(|it| it.is_finite()).map_or_else(|| Value::unavailable(reason), Value::exact)
    }
}

/// Gives each CUDA kernel the facts that were asked for.
pub struct Facts {
    asked: Vec<(Metric, Fact)>,
    /// Each with its ordinal in this process.
    devices: FxHashMap<DeviceId, (Arc<Device>, Option<u32>)>,
    rows: FxHashMap<WorkId, (Arc<Work>, Vec<Value>)>,
    pending: Vec<Record>,
}

impl Facts {
    /// `None` if none of the counters is a fact.
    pub fn among(request: &CounterRequest) -> Option<Self> {
        let found = |(name, id): (String, u32)| {
            let (fact, counter) = (Fact::find(&name)?, catalog().find(&name).ok()?);
            Some((Metric { additive: false, ..Metric::of(MetricId(id), &name, &counter) }, fact))
        };
        let names = request.spell_out(catalog(), []);
        let asked: Vec<_> = names.into_iter().zip(0..).filter_map(found).collect();
        let (devices, rows, pending) = Default::default();
        (!asked.is_empty()).then_some(Self { asked, devices, rows, pending })
    }

    fn add_device(&mut self, device: &Arc<Device>) {
        if device.api == Api::Cuda && !self.devices.contains_key(&device.id) {
            let gpus = Driver::start().and_then(Driver::gpus).unwrap_or_default();
            let ordinal = gpus.iter().find(|gpu| Some(gpu.uuid) == device.uuid).map(|it| it.index);
            if self.devices.is_empty() {
                self.pending.extend(metric_records(&self.asked));
            }
            self.pending.extend(device_records(&self.asked, device));
            self.devices.insert(device.id, (Arc::clone(device), ordinal));
        }
    }

    /// Learns of a row, for the first time or again.
    fn add_row(&mut self, work: &Arc<Work>) {
        let Some((device, ordinal)) = self.devices.get(&work.device) else { return };
        if work.kind != WorkKind::Kernel || self.rows.len() >= MAX_ROWS {
            return;
        }
        let launch = KernelLaunch::of(device, work);
        let values = self.asked.iter().map(|(_, fact)| fact.value(*ordinal, launch.as_ref()));
        let (_, known) = self.rows.entry(work.id).or_insert_with(|| {
            self.pending.push(Record::Work(Box::new(Work::clone(work))));
            (Arc::clone(work), values.clone().collect())
        });
        for (known, _) in known.iter_mut().zip(values).filter(|(known, value)| *known != value) {
            *known = Value::unavailable("it differs between the row's launches");
        }
        self.pending.extend(estimates(&self.asked, work.id, known));
    }

    /// A new window knows nothing of what was said before.
    fn repeat_all(&mut self) {
        if !self.devices.is_empty() {
            self.pending.extend(metric_records(&self.asked));
        }
        for (device, _) in self.devices.values() {
            self.pending.extend(device_records(&self.asked, device));
        }
        for (work, values) in self.rows.values() {
            self.pending.push(Record::Work(Box::new(Work::clone(work))));
            self.pending.extend(estimates(&self.asked, work.id, values));
        }
    }
}

impl Observer for Facts {
    fn hear(&mut self, news: &[News]) {
        for news in news {
            match news {
                News::Device(device) => self.add_device(device),
                News::Row(work) => self.add_row(work),
                News::WindowOpened => self.repeat_all(),
                _ => {}
            }
        }
    }

    fn results(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.pending)
    }
}

fn metric_records(asked: &[(Metric, Fact)]) -> impl Iterator<Item = Record> {
    asked.iter().map(|(metric, _)| Record::Metric(Box::new(metric.clone())))
}

fn device_records(asked: &[(Metric, Fact)], device: &Device) -> impl Iterator<Item = Record> {
    let lack = |(metric, _): &(Metric, Fact)| {
        let (metric, reason) = (metric.name.clone(), gputally_spool::Reason::OnlyKernels);
        Record::Unavailable(Unavailable { device: device.id, metric, reason })
    };
    [Record::Device(Box::new(device.clone()))].into_iter().chain(asked.iter().map(lack))
}

fn estimates(
    asked: &[(Metric, Fact)],
    work: WorkId,
    values: &[Value],
) -> impl Iterator<Item = Record> {
    asked.iter().zip(values).map(move |((metric, _), value)| {
        let (metric, value) = (metric.id, value.clone());
        Record::Estimate(Estimate {
            work,
            metric,
            value,
            launches: 1,
            uncertainty: None,
            remark: None,
        })
    })
}
