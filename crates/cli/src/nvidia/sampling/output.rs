//! A sampler's own spool file. It stays empty unless the program uses that GPU.

use gputally_attribution::sampled::{Nature, Tracks};
use gputally_attribution::{Columns, Outcome, RowKey};
use gputally_nvidia::cupti::Samples;
use gputally_nvidia::{Error, Gpu};
use gputally_spool::{
    Api, Device, DeviceId, Mode, Notice, Record, Sample, Unavailable, Work, WorkId, Writer,
};
use rustc_hash::FxHashMap;

use crate::messages;
use crate::nvidia::Run;

/// As many as the attribution keeps.
const MAX_ROWS: usize = 50_000;

pub struct Output<'r> {
    run: &'r Run,
    uuid: [u8; 16],
    gpu: Option<Gpu>,
    writer: Option<Writer>,
    pending: Vec<Record>,
    /// The GPU is a device for each API that it is used through. An id is an index here.
    apis: Vec<Api>,
    /// Each with whether it has been declared.
    rows: FxHashMap<RowKey, (Work, bool)>,
    columns: Option<(Columns, Tracks)>,
    missing: Vec<(String, String)>,
    failure: Option<Notice>,
    has_sampled: bool,
    has_waited: bool,
}

impl<'r> Output<'r> {
    pub fn new(run: &'r Run, uuid: [u8; 16]) -> Self {
        Self {
            run,
            uuid,
            gpu: None,
            writer: None,
            pending: Vec::new(),
            apis: Vec::new(),
            rows: FxHashMap::default(),
            columns: None,
            missing: Vec::new(),
            failure: None,
            has_sampled: false,
            has_waited: false,
        }
    }

    pub fn set_columns(
        &mut self,
        columns: Columns,
        natures: Vec<Nature>,
        missing: Vec<(String, String)>,
    ) {
        self.pending.extend(columns.declarations());
        (self.columns, self.missing) = (Some((columns, Tracks::new(natures))), missing);
    }

    /// Keeps what CUDA knows of the GPU, and Vulkan and OpenCL do not say.
    pub fn set_gpu(&mut self, gpu: Gpu) {
        self.gpu = Some(gpu);
    }

    pub fn add_device(&mut self, mut device: Device) {
        if let Some(gpu) = &self.gpu {
            (device.arch, device.units) = (Some(gpu.arch.clone()), Some(gpu.sms));
            (device.clock_hz, device.peak_dram_bytes_per_s) =
                (gpu.clock_hz, gpu.peak_dram_bytes_per_s);
        }
        if !self.apis.contains(&device.api) {
            let id = DeviceId(self.apis.len() as u32);
            self.apis.push(device.api);
            self.pending.push(Record::Device(Box::new(Device { id, ..device })));
        }
    }

    pub fn add_row(&mut self, key: RowKey, api: Api, work: Work) {
        let id = WorkId(self.rows.len() as u32);
        let device = self.apis.iter().position(|known| *known == api);
        if let Some(device) = device.filter(|_| self.rows.len() < MAX_ROWS) {
            self.rows
                .entry(key)
                .or_insert((Work { id, device: DeviceId(device as u32), ..work }, false));
        }
    }

    pub fn add_outcome(&mut self, outcome: &Outcome) {
        // With no samples at all, the device's reason says more than the row's.
        let row = self.rows.get_mut(&outcome.row).filter(|_| self.has_sampled);
        let Some(((work, declared), (columns, _))) = row.zip(self.columns.as_ref()) else { return };
        if !std::mem::replace(declared, true) {
            self.pending.push(Record::Work(Box::new(work.clone())));
        }
        self.pending.extend(columns.records(work.id, outcome));
    }

    pub fn add_to_tracks(&mut self, samples: &Samples) {
        self.has_sampled |= !samples.spans.is_empty();
        let Some((columns, tracks)) = self.columns.as_mut().filter(|_| !self.apis.is_empty())
        else {
            return;
        };
        for (span, raw) in tracks.add(&samples.spans, &samples.values) {
            let known = columns.numbers(&raw).filter(|(_, value)| value.is_finite());
            let values = known.map(|(metric, value)| (metric, value as f32)).collect();
            self.pending.push(Record::Sample(Sample { device: DeviceId(0), span, values }));
        }
    }

    pub fn fail(&mut self, error: &Error) {
        self.failure = Some(Notice { cause: error.cause.clone(), fix: error.fix.clone() });
    }

    /// Notes that another gputally had the sampler when we wanted it.
    pub fn note_waiting(&mut self) {
        self.has_waited = true;
    }

    pub fn flush(&mut self) {
        if self.apis.is_empty() || self.pending.is_empty() {
            return;
        }
        if let Err(error) = self.write_pending() {
            messages::say(format_args!("the sampled counters cannot be written: {error}"));
            // What follows a lost declaration could not be read.
            (self.columns, self.apis) = (None, Vec::new());
        }
    }

    /// Says why what is missing is so, and ends the file.
    pub fn end(mut self) {
        let waited = self.has_waited && !self.has_sampled;
        let busy = || {
            Notice::new(
                "another gputally had the GPU's counters throughout",
                "run for longer, or one at a time",
            )
        };
        let failure = self.failure.take().or_else(|| waited.then(busy));
        let is_probes = |api: &Api| *api == Api::Cuda && self.run.settings.mode == Mode::Exact;
        let devices: Vec<_> = (0..)
            .zip(&self.apis)
            .filter(|(_, api)| !is_probes(api))
            .map(|(id, _)| DeviceId(id))
            .collect();
        let reason =
            failure.as_ref().map_or("the program ended before it was sampled", |it| &it.cause);
        let mut names: Vec<&str> = gputally_nvidia::default_counters().collect();
        names.extend(
            self.run
                .settings
                .counters
                .iter()
                .map(String::as_str)
                .filter(|name| name.contains("__") && !gputally_nvidia::is_fact(name)),
        );
        let others = names.into_iter().filter(|name| self.missing.iter().all(|it| it.0 != *name));
        let reasons =
            others.map(|name| (name, reason)).chain(self.missing.iter().map(|it| (&*it.0, &*it.1)));
        for (metric, reason) in reasons {
            self.pending.extend(devices.iter().map(|device| {
                Record::Unavailable(Unavailable {
                    device: *device,
                    metric: metric.into(),
                    reason: reason.into(),
                })
            }));
        }
        if let Some(Notice { cause, fix }) = failure.filter(|_| !devices.is_empty()) {
            let what = if self.has_sampled {
                "sampling was interrupted"
            } else {
                "no counters were sampled"
            };
            self.pending.push(Record::Notice(Notice { cause: format!("{what}: {cause}"), fix }));
        }
        self.pending.push(Record::End);
        self.flush();
    }

    fn write_pending(&mut self) -> std::io::Result<()> {
        let stem = format!("sampler-{:032x}", u128::from_be_bytes(self.uuid));
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(Writer::create(&self.run.folder, &stem)?),
        };
        writer.write(self.pending.drain(..))
    }
}
