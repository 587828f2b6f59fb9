//! This process's spool of Vulkan work, which all of its devices share.

use std::sync::atomic::{AtomicU32, Ordering};

use gputally_spool::{DeviceId, MetricId, ScopeId, Settings, WorkId};
use parking_lot::Mutex;

use crate::guest::{self, Recorder};
use crate::vulkan::device::{DEVICES, Meter};

pub struct Output {
    pub spool: &'static Recorder,
    pub settings: &'static Settings,
    devices: AtomicU32,
    metrics: AtomicU32,
    scopes: AtomicU32,
    work: AtomicU32,
}

impl Output {
    /// `None` outside a run. A forked child gets one of its own.
    pub fn current() -> Option<&'static Self> {
        static CURRENT: Mutex<(u32, Option<&'static Output>)> = Mutex::new((0, None));
        let mut current = CURRENT.lock();
        if current.0 != std::process::id() {
            *current = (std::process::id(), Self::open());
        }
        current.1
    }

    fn open() -> Option<&'static Self> {
        let settings = &guest::run()?.settings;
        let spool = Recorder::open(gputally_spool::Api::Vulkan)?;
        let each = move |work: fn(&Meter)| {
            let meters = DEVICES.all().into_iter().filter_map(|device| device.meter.clone());
            meters.filter(|meter| std::ptr::eq(meter.spool, spool)).for_each(|meter| work(&meter));
        };
        spool.on_tick(move || each(|meter| meter.collector.collect(meter)));
        spool.on_exit(move || each(|meter| _ = meter.collector.close(meter)));
        let [devices, metrics, scopes, work] = Default::default();
        Some(Box::leak(Box::new(Self { spool, settings, devices, metrics, scopes, work })))
    }

    pub fn new_device(&self) -> DeviceId {
        DeviceId(self.devices.fetch_add(1, Ordering::Relaxed))
    }

    pub fn new_metric(&self) -> MetricId {
        MetricId(self.metrics.fetch_add(1, Ordering::Relaxed))
    }

    pub fn new_scope(&self) -> ScopeId {
        ScopeId(self.scopes.fetch_add(1, Ordering::Relaxed))
    }

    pub fn new_work(&self) -> WorkId {
        WorkId(self.work.fetch_add(1, Ordering::Relaxed))
    }
}
