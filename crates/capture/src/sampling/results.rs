//! Turns what sampling has learnt of one GPU in one window into records.

use std::sync::Arc;

use gputally_attribution::sampled::Tracks;
use gputally_attribution::{Columns, Outcome};
use gputally_spool::{Device, DeviceId, Notice, Record, Sample, Unavailable, Work, WorkId};
use rustc_hash::FxHashSet;

use super::stream::{GpuFacts, Samples};

/// No record is made unless the program uses the GPU.
#[derive(Default)]
pub struct WindowResults {
    pending: Vec<Record>,
    /// The GPU is a device for each API that it is used through.
    devices: Vec<DeviceId>,
    rows: FxHashSet<WorkId>,
    has_columns: bool,
    has_sampled: bool,
    /// Another gputally had the hardware when it was wanted.
    pub has_waited: bool,
    pub failure: Option<Notice>,
}

/// Why the rows of some devices lack counters, where nothing says more about a row itself.
pub struct Lacks<'a> {
    pub devices: Vec<DeviceId>,
    pub names: Vec<String>,
    /// Those that have a reason of their own.
    pub missing: &'a [(String, String)],
}

impl WindowResults {
    /// Declares what is new among the devices, with what the vendor knows of them.
    pub fn declare(&mut self, devices: &[Arc<Device>], found: Option<(&GpuFacts, &Columns)>) {
        for device in &devices[self.devices.len()..] {
            let mut device = Device::clone(device);
            if let Some((gpu, _)) = found {
                device.arch = gpu.arch.clone().or(device.arch);
                device.units = gpu.units.or(device.units);
                device.clock_hz = gpu.clock_hz.or(device.clock_hz);
                device.peak_dram_bytes_per_s =
                    gpu.peak_dram_bytes_per_s.or(device.peak_dram_bytes_per_s);
            }
            self.devices.push(device.id);
            self.pending.push(Record::Device(Box::new(device)));
        }
        if let Some((_, columns)) = found.filter(|_| !devices.is_empty() && !self.has_columns) {
            self.has_columns = true;
            self.pending.extend(columns.declarations());
        }
    }

    pub fn add_to_tracks(&mut self, samples: &Samples, tracks: &mut Tracks, columns: &Columns) {
        self.has_sampled |= !samples.spans.is_empty();
        let Some(&device) = self.devices.first() else { return };
        for (span, raw) in tracks.add(&samples.spans, &samples.values) {
            let known = columns.numbers(&raw).filter(|(_, value)| value.is_finite());
            let values = known.map(|(metric, value)| (metric, value as f32)).collect();
            self.pending.push(Record::Sample(Sample { device, span, values }));
        }
    }

    /// That of a row, or of the launches of it that one stack issued.
    pub fn add_outcome(
        &mut self,
        work: &Work,
        stack: Option<u32>,
        outcome: &Outcome,
        columns: &Columns,
    ) {
        // With no samples at all, the device's reason says more than the row's.
        if self.has_sampled {
            if self.rows.insert(work.id) {
                self.pending.push(Record::Work(Box::new(work.clone())));
            }
            let of_stack = |record| match (record, stack) {
                (record, None) => Some(record),
                (Record::Estimate(it), Some(stack)) => Some(Record::SiteEstimate(stack, it.into())),
                _ => None,
            };
            self.pending.extend(columns.records(work.id, outcome).into_iter().filter_map(of_stack));
        }
    }

    pub fn take(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.pending)
    }

    /// The last records, which say why what is missing is so.
    pub fn end(mut self, Lacks { devices, names, missing }: Lacks<'_>) -> Vec<Record> {
        let busy = || {
            Notice::new(
                "another gputally had the GPU's counters throughout",
                "run for longer, or one at a time",
            )
        };
        let failure = self.failure.or_else(|| (self.has_waited && !self.has_sampled).then(busy));
        let reason =
            failure.as_ref().map_or("the program ended before it was sampled", |it| &it.cause);
        let others = names.iter().filter(|name| missing.iter().all(|it| it.0 != **name));
        let own = missing.iter().map(|(name, reason)| (name, reason.as_str()));
        for (metric, reason) in others.map(|name| (name, reason)).chain(own) {
            self.pending.extend(devices.iter().map(|&device| {
                let (metric, reason) = (metric.clone(), reason.into());
                Record::Unavailable(Unavailable { device, metric, reason })
            }));
        }
        if let Some(Notice { cause, fix }) = failure.filter(|_| !devices.is_empty()) {
            let what = match self.has_sampled {
                true => "sampling was interrupted",
                false => "no counters were sampled",
            };
            self.pending.push(Record::Notice(Notice { cause: format!("{what}: {cause}"), fix }));
        }
        self.pending
    }
}
