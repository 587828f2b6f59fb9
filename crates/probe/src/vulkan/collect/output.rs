//! What all of this process's Vulkan devices share.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use gputally_spool::{Api, DeviceId, MetricId, Settings};
use parking_lot::Mutex;

use crate::guest::{Issuing, PerProcess, Recorder};
use crate::vulkan::device::Meter;

pub struct Output {
    pub recorder: &'static Recorder,
    pub settings: &'static Settings,
    pub submitting: Issuing,
    meters: Mutex<Vec<Arc<Meter>>>,
    devices: AtomicU32,
    metrics: AtomicU32,
}

impl Output {
    /// `None` outside a run. A forked child gets one of its own.
    pub fn current() -> Option<&'static Self> {
        static CURRENT: PerProcess<OnceLock<Option<&'static Output>>> = PerProcess::new();
        *CURRENT.get().get_or_init(Self::open)
    }

    fn open() -> Option<&'static Self> {
        let recorder = Recorder::open(Api::Vulkan)?;
        let (settings, (submitting, meters, devices, metrics)) =
            (recorder.settings(), Default::default());
        let output: &Self =
            Box::leak(Box::new(Self { recorder, settings, submitting, meters, devices, metrics }));
        recorder.on_tick(|| output.settle(false, |meter| meter.collector.collect(meter)));
        recorder.on_flush(|| output.settle(true, |meter| meter.collector.flush(meter)));
        recorder.on_exit(|| output.settle(true, |meter| _ = meter.collector.close(meter)));
        Some(output)
    }

    fn settle(&self, must: bool, collect: impl Fn(&Meter)) {
        self.submitting.settle(self.recorder, must, || {
            let meters = self.meters.lock().clone();
            let oldest_ns = |meter: &Arc<Meter>| {
                collect(meter);
                meter.memory.catch_up(self.recorder);
                meter.collector.oldest_unreported_ns(meter)
            };
            meters.iter().filter_map(oldest_ns).min()
        });
    }

    pub fn add(&self, meter: &Arc<Meter>) {
        self.meters.lock().push(meter.clone());
    }

    pub fn remove(&self, meter: &Arc<Meter>) {
        // In a forked child, the parent's list may be locked for ever.
        if self.recorder.is_on() {
            self.meters.lock().retain(|other| !Arc::ptr_eq(meter, other));
        }
    }

    pub fn new_device(&self) -> DeviceId {
        DeviceId(self.devices.fetch_add(1, Ordering::Relaxed))
    }

    pub fn new_metric(&self) -> MetricId {
        MetricId(self.metrics.fetch_add(1, Ordering::Relaxed))
    }
}
