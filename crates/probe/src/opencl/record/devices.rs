//! Declares each device, and what cannot be measured on it.

use gputally_core::vendor::NVIDIA;
use gputally_core::{NameKind, PORTABLE_HARDWARE};
use gputally_opencl::DeviceInfo;
use gputally_opencl::cl::{self, Object};
use gputally_spool::{Api, DeviceId, Metric, MetricId, Record, Unavailable};

use crate::guest::{self, Allocations, Recorder};

pub const INVOCATIONS: MetricId = MetricId(0);

const MEASURED: [&str; 2] = ["time_ns", "compute_invocations"];
const ONLY_MEASURED: &str = "on this device, OpenCL work has only time_ns and compute_invocations";

pub struct Device {
    pub id: DeviceId,
    pub vendor_id: u32,
    pub object: Object<cl::Device>,
    pub memory: Allocations,
}

/// What holds for every device of this process.
pub fn declare_run(recorder: &Recorder) {
    recorder.send(Record::Metric(Box::new(Metric {
        id: INVOCATIONS,
        name: MEASURED[1].into(),
        unit: "count".into(),
        description: "Compute shader invocations, threads or work-items.".into(),
        additive: true,
        follows_time: false,
    })));
}

impl Device {
    pub fn declare(recorder: &Recorder, id: u32, object: Object<cl::Device>) -> Self {
        let (id, info) = (DeviceId(id), DeviceInfo::read(object).unwrap_or_default());
        let device = Self { id, vendor_id: info.vendor_id, object, memory: Allocations::new(id) };
        let reason = match (info.vendor_id, info.uuid) {
            (NVIDIA, Some(_)) => None,
            (NVIDIA, None) => Some("the driver gives no UUID, by which to find the GPU's sampler"),
            _ => Some("this OpenCL driver has no hardware counters"),
        };
        recorder.send(Record::Device(Box::new(gputally_spool::Device {
            id,
            api: Api::OpenCl,
            name: info.name,
            uuid: info.uuid,
            vendor_id: info.vendor_id,
            arch: info.arch,
            driver: info.driver,
            units: info.compute_units,
            clock_hz: info.clock_hz,
            peak_dram_bytes_per_s: None,
        })));
        if let Some(reason) = reason {
            let asked = guest::run().into_iter().flat_map(|run| &run.settings.counters.names);
            let others = asked
                .filter(|asked| asked.kind != NameKind::Group)
                .map(|asked| asked.name.as_str())
                .filter(|name| !MEASURED.contains(name) && !PORTABLE_HARDWARE.contains(name));
            let hardware = PORTABLE_HARDWARE.into_iter().map(|name| (name, reason));
            recorder.send_all(hardware.chain(others.map(|name| (name, ONLY_MEASURED))).map(
                |(name, reason)| {
                    Record::Unavailable(Unavailable {
                        device: id,
                        metric: name.into(),
                        reason: reason.into(),
                    })
                },
            ));
        }
        device
    }
}
