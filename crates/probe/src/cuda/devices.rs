//! Declares each GPU once the program uses it, which is the launcher's sign to sample it.

use std::sync::OnceLock;

use gputally_nvidia::{Driver, Gpu, Result};
use gputally_spool::{Api, Device, DeviceId, Mode, Record, Unavailable};

use crate::guest::{Allocations, Recorder};

pub struct Devices {
    driver: &'static Driver,
    recorder: &'static Recorder,
    /// Each with its memory, from its declaration on. Read early, as the driver may be gone at exit.
    gpus: OnceLock<Vec<(Gpu, OnceLock<Allocations>)>>,
}

impl Devices {
    pub fn new(recorder: &'static Recorder) -> Result<Self> {
        Ok(Self { driver: Driver::load()?, recorder, gpus: OnceLock::new() })
    }

    /// Declares the GPUs that have a context by now.
    pub fn poll(&self) {
        for (gpu, declared) in self.all() {
            if declared.get().is_none() && self.driver.is_in_use(gpu.index) {
                self.declare(gpu.index);
            }
        }
    }

    pub fn driver_has_started(&self) -> bool {
        self.gpus.get().is_some()
    }

    pub fn any_in_use(&self) -> bool {
        self.memories().next().is_some()
    }

    /// The memory of each GPU that is declared.
    pub fn memories(&self) -> impl Iterator<Item = &Allocations> {
        self.gpus.get().into_iter().flatten().filter_map(|(_, memory)| memory.get())
    }

    pub fn memory_of(&self, index: u32) -> Option<&Allocations> {
        self.declare(index)?;
        self.all()[index as usize].1.get()
    }

    /// The GPU with this ordinal, which is its id in the spool.
    pub fn declare(&self, index: u32) -> Option<&Gpu> {
        let (gpu, declared) = self.all().get(index as usize)?;
        declared.get_or_init(|| {
            self.send(gpu);
            Allocations::new(DeviceId(index))
        });
        Some(gpu)
    }

    fn send(&self, gpu: &Gpu) {
        let (major, minor) = self.driver.version().unwrap_or_default();
        self.recorder.send(Record::Device(Box::new(Device {
            id: DeviceId(gpu.index),
            api: Api::Cuda,
            name: gpu.name.clone(),
            uuid: Some(gpu.uuid),
            vendor_id: gputally_core::vendor::NVIDIA,
            arch: Some(gpu.arch.clone()),
            driver: format!("CUDA {major}.{minor}"),
            units: Some(gpu.sms),
            clock_hz: gpu.clock_hz,
            peak_dram_bytes_per_s: gpu.peak_dram_bytes_per_s,
        })));
        let no_counters = match self.recorder.settings().mode {
            Mode::Light => "--light keeps only times",
            Mode::Instructions => "--instructions has the counters to itself",
            Mode::Sampled | Mode::Exact => return,
        };
        self.recorder.send_all(unavailable(
            gpu.index,
            gputally_nvidia::default_counters(),
            no_counters,
        ));
    }

    /// None until the driver has started.
    fn all(&self) -> &[(Gpu, OnceLock<Allocations>)] {
        if let Some(Ok(gpus)) = self.gpus.get().is_none().then(|| self.driver.gpus()) {
            _ = self.gpus.set(gpus.into_iter().map(|gpu| (gpu, OnceLock::new())).collect());
        }
        self.gpus.get().map_or(&[], Vec::as_slice)
    }
}

/// Says why a GPU's rows lack these counters.
pub fn unavailable<'a>(
    gpu: u32,
    counters: impl IntoIterator<Item = &'a str>,
    reason: &str,
) -> impl Iterator<Item = Record> {
    counters.into_iter().map(move |name| {
        let (metric, reason) = (name.into(), reason.into());
        Record::Unavailable(Unavailable { device: DeviceId(gpu), metric, reason })
    })
}
