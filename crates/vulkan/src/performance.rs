//! `VK_KHR_performance_query`: the driver's own counters, and its profiling lock.
//!
//! Each pass gets a pool that the driver can count in one go. So a program submits its work as it
//! always does, with no `VkPerformanceQuerySubmitInfoKHR`.

use std::ffi::CStr;
use std::mem::transmute;
use std::sync::Arc;

use ash::{khr, vk};
use gputally_core::{
    Catalog, Counter, DataType, DriverEvent, Error, Event, Raw, Result, Unit, Uuid,
};
use parking_lot::Mutex;

use crate::driver::{Driver, failed};

/// How long a session waits for another process to give up the profiling lock.
const LOCK_TIMEOUT_NS: u64 = 1_000_000_000;

pub(crate) struct Performance {
    driver: Arc<Driver>,
    counters: Vec<Listed>,
    passes: vk::PFN_vkGetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR,
    acquire: vk::PFN_vkAcquireProfilingLockKHR,
    release: vk::PFN_vkReleaseProfilingLockKHR,
    locked: Mutex<bool>,
    /// Whether a command buffer may use more than one pool.
    pub many_pools: bool,
}

struct Listed {
    name: String,
    category: String,
    description: String,
    unit: vk::PerformanceCounterUnitKHR,
    storage: vk::PerformanceCounterStorageKHR,
    scope: vk::PerformanceCounterScopeKHR,
    uuid: [u8; 16],
}

impl Performance {
    /// The driver's counters, or why it has none.
    pub fn open(driver: &Arc<Driver>) -> Result<Self, String> {
        let lacking = || driver.lacks(khr::performance_query::NAME);
        let features = driver.support.performance_query().ok_or_else(lacking)?;
        // SAFETY: the types are those of the names.
        let (acquire, release) = unsafe {
            let acquire = driver.function(c"vkAcquireProfilingLockKHR");
            acquire.zip(driver.function(c"vkReleaseProfilingLockKHR")).ok_or_else(lacking)?
        };
        // SAFETY: a function pointer is as wide as any other.
        let functions = khr::performance_query::InstanceFn::load(|name| unsafe {
            transmute(driver.support.functions.find(name))
        });
        let counters = list(driver, &functions).map_err(|error| error.to_string())?;
        if counters.is_empty() || features.performance_counter_query_pools == vk::FALSE {
            return Err(format!(
                "queue family {} has no performance counters",
                driver.family_index
            ));
        }
        Ok(Self {
            driver: Arc::clone(driver),
            counters,
            passes: functions.get_physical_device_queue_family_performance_query_passes_khr,
            acquire,
            release,
            locked: Mutex::new(false),
            many_pools: features.performance_counter_multiple_query_pools == vk::TRUE,
        })
    }

    pub fn catalog(self: &Arc<Self>) -> Catalog {
        let mut catalog = Catalog::new();
        for (index, listed) in (0..).zip(&self.counters) {
            if listed.scope != vk::PerformanceCounterScopeKHR::COMMAND {
                let reason = "the driver counts it only over a whole render pass or command buffer";
                catalog.add_missing(&listed.name, reason);
            } else if self.passes_for(&[index]) != 1 {
                catalog
                    .add_missing(&listed.name, "the driver needs several submissions for it alone");
            } else {
                catalog.add(listed.counter(index));
            }
        }
        catalog.set_driver(Arc::clone(self) as _);
        if self.driver.support.properties.vendor_id == gputally_core::vendor::AMD {
            // A driver that names its counters otherwise goes without these.
            catalog.define("radv.counters", include_str!("radv.counters")).ok();
        }
        catalog
    }

    fn passes_for(&self, indices: &[u32]) -> u32 {
        let info = vk::QueryPoolPerformanceCreateInfoKHR::default()
            .queue_family_index(self.driver.family_index)
            .counter_indices(indices);
        let mut passes = 0;
        // SAFETY: the indices are the driver's own.
        unsafe { (self.passes)(self.driver.support.handle, &info, &mut passes) };
        passes
    }

    /// Takes the profiling lock until the context closes. It cannot be given up sooner, since it
    /// must be held for as long as a sampled command buffer can be submitted.
    pub fn lock(&self) -> Result<()> {
        let mut locked = self.locked.lock();
        let info = vk::AcquireProfilingLockInfoKHR::default().timeout(LOCK_TIMEOUT_NS);
        if !*locked {
            // SAFETY: the device is live.
            match unsafe { (self.acquire)(self.driver.device.handle(), &info) } {
                vk::Result::SUCCESS => *locked = true,
                result => {
                    return Err(Error::Busy(format!(
                        "the driver refused the profiling lock (VK_{result:?}): close other \
                         profilers and contexts on this device"
                    )));
                }
            }
        }
        Ok(())
    }

    pub fn unlock(&self) {
        if std::mem::take(&mut *self.locked.lock()) {
            // SAFETY: the lock is held, and the sampled command buffers have finished.
            unsafe { (self.release)(self.driver.device.handle()) };
        }
    }

    /// Reads a `VkPerformanceCounterResultKHR`.
    pub fn decode(&self, index: u32, word: u64) -> Raw {
        use vk::PerformanceCounterStorageKHR as Storage;
        let [a, b, c, d, ..] = word.to_ne_bytes();
        let narrow = u32::from_ne_bytes([a, b, c, d]);
        match self.counters[index as usize].storage {
            Storage::UINT64 => Raw::Count(word),
            Storage::UINT32 => Raw::Count(narrow.into()),
            Storage::INT64 => Raw::Real(word as i64 as f64),
            Storage::INT32 => Raw::Real((narrow as i32).into()),
            Storage::FLOAT64 => Raw::Real(f64::from_bits(word)),
            Storage::FLOAT32 => Raw::Real(f32::from_bits(narrow).into()),
            other => Raw::Missing(format!("the driver stores it as {other:?}").into()),
        }
    }
}

impl gputally_core::Driver for Performance {
    fn passes(&self, events: &[Event]) -> Result<usize> {
        Ok(self.passes_for(&indices(events)) as usize)
    }
}

/// The driver's indices of those events that are its own counters.
pub(crate) fn indices(events: &[Event]) -> Vec<u32> {
    let index = |event: &Event| match event {
        Event::Driver(counter) => Some(counter.id as u32),
        _ => None,
    };
    events.iter().filter_map(index).collect()
}

fn list(driver: &Driver, functions: &khr::performance_query::InstanceFn) -> Result<Vec<Listed>> {
    let enumerate = |count: &mut u32, counters, descriptions| {
        let function =
            functions.enumerate_physical_device_queue_family_performance_query_counters_khr;
        // SAFETY: both arrays are null, or have room for `count`.
        unsafe {
            function(driver.support.handle, driver.family_index, count, counters, descriptions)
        }
        .result()
        .map_err(failed("vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR"))
    };
    let mut count = 0;
    enumerate(&mut count, std::ptr::null_mut(), std::ptr::null_mut())?;
    let mut counters = vec![vk::PerformanceCounterKHR::default(); count as usize];
    let mut texts = vec![vk::PerformanceCounterDescriptionKHR::default(); count as usize];
    enumerate(&mut count, counters.as_mut_ptr(), texts.as_mut_ptr())?;

    let text = |field: Result<&CStr, _>| field.unwrap_or_default().to_string_lossy().into_owned();
    let listed = counters.iter().zip(&texts).map(|(counter, texts)| Listed {
        name: text(texts.name_as_c_str()),
        category: text(texts.category_as_c_str()),
        description: text(texts.description_as_c_str()),
        unit: counter.unit,
        storage: counter.storage,
        scope: counter.scope,
        uuid: counter.uuid,
    });
    Ok(listed.collect())
}

impl Listed {
    fn counter(&self, index: u32) -> Counter {
        use vk::PerformanceCounterStorageKHR as Storage;
        let unit = self.unit();
        let additive = matches!(unit, Unit::Items | Unit::Cycles | Unit::Bytes | Unit::Nanoseconds);
        let whole = matches!(self.storage, Storage::UINT32 | Storage::UINT64);
        Counter::from_driver(DriverEvent {
            id: index.into(),
            name: self.name.as_str().into(),
            additive,
        })
        .with_group(self.category.as_str())
        .with_description(self.description.as_str())
        .with_unit(unit)
        .with_data_type(if whole { DataType::Uint64 } else { DataType::Float64 })
        .with_uuid(Uuid(u128::from_be_bytes(self.uuid)))
    }

    fn unit(&self) -> Unit {
        use vk::PerformanceCounterUnitKHR as Theirs;
        match self.unit {
            Theirs::PERCENTAGE => Unit::Percent,
            // RADV labels its cache hit ratios, which are percentages, as bytes.
            Theirs::BYTES if self.name.ends_with("hit ratio") => Unit::Percent,
            Theirs::BYTES => Unit::Bytes,
            Theirs::NANOSECONDS => Unit::Nanoseconds,
            Theirs::BYTES_PER_SECOND => Unit::BytesPerSecond,
            Theirs::KELVIN => Unit::Kelvin,
            Theirs::WATTS => Unit::Watts,
            Theirs::VOLTS => Unit::Volts,
            Theirs::AMPS => Unit::Amps,
            Theirs::HERTZ => Unit::Hertz,
            Theirs::CYCLES => Unit::Cycles,
            _ => Unit::Items,
        }
    }
}
