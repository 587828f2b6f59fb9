//! Declares each GPU once the program uses it, which is the launcher's sign to sample it.

use gputally_nvidia::{Driver, Gpu};
use gputally_spool::{Api, Device, DeviceId, Record, Unavailable};

use crate::guest::Recorder;

pub struct Devices {
    driver: &'static Driver,
    spool: &'static Recorder,
    /// Each with whether it is declared. Read early, as the driver may be gone at exit.
    gpus: Vec<(Gpu, bool)>,
    /// Why this mode has no counters, if it has none.
    no_counters: Option<&'static str>,
}

impl Devices {
    pub fn new(
        driver: &'static Driver,
        spool: &'static Recorder,
        no_counters: Option<&'static str>,
    ) -> Self {
        Self { driver, spool, gpus: Vec::new(), no_counters }
    }

    /// Declares the GPUs that have a context by now.
    pub fn poll(&mut self) {
        for index in 0..self.all().len() as u32 {
            if !self.gpus[index as usize].1 && self.driver.is_in_use(index) {
                self.declare(index);
            }
        }
    }

    pub fn driver_has_started(&self) -> bool {
        !self.gpus.is_empty()
    }

    pub fn any_in_use(&self) -> bool {
        self.gpus.iter().any(|(_, declared)| *declared)
    }

    /// The GPU with this ordinal, which is its id in the spool.
    pub fn declare(&mut self, index: u32) -> Option<&Gpu> {
        self.all();
        let (gpu, declared) = self.gpus.get_mut(index as usize)?;
        if !std::mem::replace(declared, true) {
            let (major, minor) = self.driver.version().unwrap_or_default();
            self.spool.send(Record::Device(Box::new(Device {
                id: DeviceId(index),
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
            if let Some(reason) = self.no_counters {
                self.spool.send_all(unavailable(
                    index,
                    gputally_nvidia::default_counters(),
                    reason,
                ));
            }
        }
        Some(gpu)
    }

    fn all(&mut self) -> &[(Gpu, bool)] {
        if self.gpus.is_empty() {
            let gpus = self.driver.gpus().unwrap_or_default();
            self.gpus = gpus.into_iter().map(|gpu| (gpu, false)).collect();
        }
        &self.gpus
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
