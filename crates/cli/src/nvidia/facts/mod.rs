//! Nsight Compute's metrics that need no counting: facts of a launch, and of its device.

mod device;
mod launch;

use std::io;
use std::path::Path;

use gputally_attribution::RowKey;
use gputally_core::Value;
use gputally_nvidia::Driver;
use gputally_spool::{
    Api, Device, DeviceId, Estimate, Metric, MetricId, Record, Unavailable, Work, WorkId, WorkKind,
    Writer,
};
use rustc_hash::FxHashMap;

use launch::Launch;

/// Past this many rows, new ones get no facts.
const MAX_ROWS: usize = 50_000;

/// The name of every fact.
pub fn names() -> impl Iterator<Item = String> {
    let of_devices = device::attributes().map(|(_, name)| format!("{}{name}", device::PREFIX));
    launch::ENTRIES.iter().map(|entry| entry.0.into()).chain(of_devices)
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

    fn declaration(self, id: MetricId, name: &str) -> Record {
        let (unit, description) = match self {
            Self::Launch((_, unit, description, _)) => (*unit, *description),
            Self::Attribute(_) => ("count", "An attribute of the device, from the CUDA driver"),
        };
        let (name, unit, description) = (name.into(), unit.into(), description.into());
        Record::Metric(Box::new(Metric { id, name, unit, description, additive: false }))
    }

    fn value(self, ordinal: Option<u32>, launch: Option<&Launch>) -> Value {
        let attribute = |number| Driver::load().ok()?.attribute(ordinal?, number).ok();
        let (number, reason) = match self {
            Self::Launch(entry) => (launch.map(entry.3), "this GPU's limits are not known"),
            Self::Attribute(number) => (attribute(number).map(f64::from), "this driver lacks it"),
        };
        number.filter(|it| it.is_finite()).map_or_else(|| Value::unavailable(reason), Value::exact)
    }
}

/// The facts that were asked for, for each CUDA kernel, in a spool file of their own.
pub struct Facts {
    asked: Vec<(String, Fact)>,
    /// Each GPU's id in the file, and its ordinal in this process.
    devices: FxHashMap<Option<[u8; 16]>, (DeviceId, Option<u32>)>,
    rows: FxHashMap<(DeviceId, RowKey), (WorkId, Vec<Value>)>,
    pending: Vec<Record>,
    writer: Option<Writer>,
}

impl Facts {
    /// `None` if none of the counters is a fact.
    pub fn among(counters: &[String]) -> Option<Self> {
        let found = |name: &String| Some((name.clone(), Fact::find(name)?));
        let asked: Vec<_> = counters.iter().filter_map(found).collect();
        let declare =
            |(id, (name, fact)): (u32, &(String, Fact))| fact.declaration(MetricId(id), name);
        let pending = (0..).zip(&asked).map(declare).collect();
        let (devices, rows) = Default::default();
        (!asked.is_empty()).then_some(Self { asked, devices, rows, pending, writer: None })
    }

    /// Learns of a row, for the first time or again.
    pub fn add(&mut self, device: &Device, key: RowKey, work: &Work) {
        if device.api != Api::Cuda || self.rows.len() >= MAX_ROWS {
            return;
        }
        let (device_id, ordinal) = self.declare(device);
        if work.kind != WorkKind::Kernel {
            return;
        }
        let launch = Launch::of(device, work);
        let values = self.asked.iter().map(|(_, fact)| fact.value(ordinal, launch.as_ref()));
        let next_id = WorkId(self.rows.len() as u32);
        let (id, known) = self.rows.entry((device_id, key)).or_insert_with(|| {
            let work = Work { id: next_id, device: device_id, ..work.clone() };
            self.pending.push(Record::Work(Box::new(work)));
            (next_id, values.clone().collect())
        });
        for ((metric, known), value) in (0..).map(MetricId).zip(known).zip(values) {
            if *known != value {
                *known = Value::unavailable("it differs between the row's launches");
            }
            let (work, value) = (*id, known.clone());
            self.pending.push(Record::Estimate(Estimate {
                work,
                metric,
                value,
                launches: 1,
                uncertainty: None,
                remark: None,
            }));
        }
    }

    /// Writes what has been learnt; at the `last`, it ends the file.
    pub fn write(&mut self, folder: &Path, last: bool) -> io::Result<()> {
        self.pending.extend(last.then_some(Record::End));
        if self.devices.is_empty() || self.pending.is_empty() {
            return Ok(());
        }
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(Writer::create(folder, "facts")?),
        };
        writer.write(self.pending.drain(..))
    }

    fn declare(&mut self, device: &Device) -> (DeviceId, Option<u32>) {
        let id = DeviceId(self.devices.len() as u32);
        *self.devices.entry(device.uuid).or_insert_with(|| {
            self.pending.push(Record::Device(Box::new(Device { id, ..device.clone() })));
            self.pending.extend(self.asked.iter().map(|(name, _)| {
                let (metric, reason) = (name.clone(), "only kernels have it".into());
                Record::Unavailable(Unavailable { device: id, metric, reason })
            }));
            let gpus = Driver::start().and_then(Driver::gpus).unwrap_or_default();
            (id, gpus.iter().find(|gpu| Some(gpu.uuid) == device.uuid).map(|gpu| gpu.index))
        })
    }
}
