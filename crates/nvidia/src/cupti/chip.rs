//! A chip's metrics: their names and descriptions, their passes, and their values. No GPU is needed.

use std::ffi::{CString, c_char};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Blob, Cupti, abi, breakdown, text, texts};
use crate::driver::Context;
use crate::{Error, Result};

/// The two ways in which the hardware counts. Each has its own list of metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    /// For one kernel or range, over any number of passes.
    Ranges = 0,
    /// For the whole device over time, in one pass.
    Samples = 1,
}

/// What CUPTI says of a metric.
#[derive(Clone, Debug)]
pub struct MetricInfo {
    /// NVIDIA's description.
    pub description: String,
    /// The hardware unit that counts it, such as `dram`.
    pub hardware_unit: String,
    /// Its dimension, such as `byte/second`.
    pub dimension: String,
    /// What sort of metric it is.
    pub(crate) class: Class,
}

impl MetricInfo {
    /// Whether it is the highest of several percentages, and so too low until all are counted.
    pub fn is_throughput(&self) -> bool {
        self.class == Class::Throughput
    }
}

/// `CUpti_MetricType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Counter = 0,
    Ratio = 1,
    Throughput = 2,
}

const CLASSES: [Class; 3] = [Class::Counter, Class::Ratio, Class::Throughput];

/// One chip's metrics, for one way of counting.
pub struct Chip {
    cupti: &'static Cupti,
    name: CString,
    collection: Collection,
    /// Which counters this very GPU has, if there is a GPU to ask.
    availability: Option<Blob>,
    host: Mutex<Host>,
    /// Scheduling takes tens of milliseconds, and a plan's last try is what is then counted.
    last_config: Mutex<Option<Arc<Config>>>,
}

/// A host object. Metrics added to one cannot be taken out, so each configuration has its own.
struct Host {
    cupti: &'static Cupti,
    object: abi::Object,
}

impl Chip {
    /// A chip by name, such as `GH100`.
    pub fn named(cupti: &'static Cupti, name: &str, collection: Collection) -> Result<Self> {
        Self::new(cupti, name, collection, None)
    }

    /// The chip of the GPU with this ordinal, for sampling it.
    pub fn for_samples(cupti: &'static Cupti, gpu: u32) -> Result<Self> {
        let name = cupti.chip_name(gpu)?;
        let availability = availability(|bytes, image| {
            let ask = abi::SamplerAvailability {
                deviceIndex: gpu as usize,
                counterAvailabilityImageSize: bytes,
                pCounterAvailabilityImage: image,
                ..<_>::default()
            };
            // SAFETY: the image is null, or has this size.
            Ok(unsafe { cupti.call(ask) }?.counterAvailabilityImageSize)
        })?;
        Self::new(cupti, &name, Collection::Samples, availability)
    }

    /// The chip of a live context on the GPU with this ordinal, for counting its ranges.
    pub fn for_ranges(cupti: &'static Cupti, context: Context, gpu: u32) -> Result<Self> {
        let name = cupti.chip_name(gpu)?;
        let availability = availability(|bytes, image| {
            let ask = abi::RangeAvailability {
                ctx: context,
                counterAvailabilityImageSize: bytes,
                pCounterAvailabilityImage: image,
                ..<_>::default()
            };
            // SAFETY: the image is null, or has this size.
            Ok(unsafe { cupti.call(ask) }?.counterAvailabilityImageSize)
        })?;
        Self::new(cupti, &name, Collection::Ranges, availability)
    }

    fn new(
        cupti: &'static Cupti,
        name: &str,
        collection: Collection,
        availability: Option<Blob>,
    ) -> Result<Self> {
        let name = c_name(name)?;
        let host = Host::open(cupti, &name, collection, availability.as_ref())?;
        let (host, last_config) = (Mutex::new(host), Mutex::new(None));
        Ok(Self { cupti, name, collection, availability, host, last_config })
    }

    /// Its name, such as `GH100`.
    pub fn name(&self) -> &str {
        self.name.to_str().unwrap_or_default()
    }

    /// The way of counting that its metrics are for.
    pub fn collection(&self) -> Collection {
        self.collection
    }

    /// Every metric, with the suffix that is most often wanted.
    pub fn metrics(&self) -> Vec<String> {
        let host = self.host.lock();
        let mut names = Vec::new();
        for class in CLASSES {
            let suffix = match class {
                Class::Counter => ".sum",
                Class::Ratio => ".pct",
                Class::Throughput => ".avg.pct_of_peak_sustained_elapsed",
            };
            let (object, class) = (host.object, class as u32);
            let ask = abi::BaseMetrics { pHostObject: object, metricType: class, ..<_>::default() };
            // SAFETY: the object is live, and the names are its own.
            let bases = unsafe {
                self.cupti.call(ask).map(|bases| texts(bases.ppMetricNames, bases.numMetrics))
            };
            names.extend(bases.unwrap_or_default().into_iter().map(|base| base + suffix));
        }
        names
    }

    /// Describes a metric that is named in full, suffix and all.
    pub fn describe(&self, name: &str) -> Option<MetricInfo> {
        let info = self.describe_any(name)?;
        self.suffixes(name).iter().any(|suffix| name.ends_with(suffix)).then_some(info)
    }

    /// The suffixes that complete a metric's base name.
    pub fn suffixes(&self, name: &str) -> Vec<String> {
        let (Some(info), Ok(name)) = (self.describe_any(name), c_name(name)) else { return vec![] };
        let host = self.host.lock();
        let ask = abi::SubMetrics {
            pHostObject: host.object,
            metricType: info.class as u32,
            pMetricName: name.as_ptr(),
            ..<_>::default()
        };
        // SAFETY: the object and the name are live, and the suffixes are the object's own.
        unsafe { self.cupti.call(ask).map(|all| texts(all.ppSubMetrics, all.numOfSubmetrics)) }
            .unwrap_or_default()
    }

    pub(crate) fn describe_any(&self, name: &str) -> Option<MetricInfo> {
        let (host, name) = (self.host.lock(), c_name(name).ok()?);
        let ask = abi::Properties {
            pHostObject: host.object,
            pMetricName: name.as_ptr(),
            ..<_>::default()
        };
        // SAFETY: the object and the name are live, and the texts are the object's own.
        unsafe {
            let answer = self.cupti.call(ask).ok()?;
            Some(MetricInfo {
                description: text(answer.pDescription),
                hardware_unit: text(answer.pHwUnit),
                dimension: text(answer.pDimUnit),
                class: *CLASSES.get(answer.metricType as usize)?,
            })
        }
    }

    /// Schedules metrics onto the hardware.
    pub fn configure(&self, metrics: &[impl AsRef<str>]) -> Result<Arc<Config>> {
        let names: Vec<_> =
            metrics.iter().map(|name| c_name(name.as_ref())).collect::<Result<_>>()?;
        let mut last = self.last_config.lock();
        let config = match last.take().filter(|last| last.names == names) {
            Some(same) => same,
            None => self.schedule(names)?,
        };
        Ok(Arc::clone(last.insert(config)))
    }

    /// The metrics that a throughput is the highest of, with its suffix; none for another metric.
    pub fn breakdown(&self, name: &str) -> Result<Vec<String>> {
        let (base, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
        let parts = breakdown::of(self.cupti, &self.name, &c_name(base)?)?;
        Ok(parts.into_iter().map(|part| part + suffix).collect())
    }

    fn schedule(&self, names: Vec<CString>) -> Result<Arc<Config>> {
        let cupti = self.cupti;
        let host = Host::open(cupti, &self.name, self.collection, self.availability.as_ref())?;
        let mut in_order = names.clone();
        in_order.sort_by_key(|name| urgency(name.to_str().unwrap_or_default()));
        let pointers = pointers(&in_order);
        // SAFETY: the object and the names are live, and the image has the size that was given.
        unsafe {
            cupti.call(abi::AddMetrics {
                pHostObject: host.object,
                ppMetricNames: pointers.as_ptr(),
                numMetrics: pointers.len(),
                ..<_>::default()
            })?;
            let sized =
                cupti.call(abi::ConfigSize { pHostObject: host.object, ..<_>::default() })?;
            let mut image = Blob::zeroed(sized.configImageSize);
            cupti.call(abi::ConfigImage {
                pHostObject: host.object,
                configImageSize: image.len,
                pConfigImage: image.as_mut_ptr(),
                ..<_>::default()
            })?;
            let ask = abi::Passes {
                configImageSize: image.len,
                pConfigImage: image.as_ptr(),
                ..<_>::default()
            };
            let (passes, chip) = (cupti.call(ask)?.numOfPasses.max(1), self.name().into());
            Ok(Arc::new(Config { cupti, chip, host: Mutex::new(host), names, image, passes }))
        }
    }
}

impl Host {
    fn open(
        cupti: &'static Cupti,
        chip: &CString,
        collection: Collection,
        availability: Option<&Blob>,
    ) -> Result<Self> {
        let open = abi::HostOpen {
            profilerType: collection as u32,
            pChipName: chip.as_ptr(),
            pCounterAvailabilityImage: availability.map_or(std::ptr::null(), Blob::as_ptr),
            ..<_>::default()
        };
        // SAFETY: the name and the image are live.
        unsafe { cupti.call(open) }.map(|opened| Self { cupti, object: opened.pHostObject })
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and is not used again.
        let _ = unsafe {
            self.cupti.call(abi::HostClose { pHostObject: self.object, ..<_>::default() })
        };
    }
}

/// Metrics as they are scheduled onto a chip.
pub struct Config {
    pub(super) cupti: &'static Cupti,
    pub(super) chip: String,
    pub(super) names: Vec<CString>,
    pub(super) image: Blob,
    host: Mutex<Host>,
    passes: usize,
}

impl Config {
    /// How many passes they need.
    pub fn passes(&self) -> usize {
        self.passes
    }

    /// Adds the value of each metric in one range or sample to `values`: NaN if it was not counted.
    pub(super) fn evaluate(&self, data: &Blob, index: usize, values: &mut Vec<f64>) -> Result<()> {
        let (host, names, first) = (self.host.lock(), pointers(&self.names), values.len());
        values.resize(first + names.len(), f64::NAN);
        let evaluate = abi::Evaluate {
            pHostObject: host.object,
            pCounterDataImage: data.as_ptr(),
            counterDataImageSize: data.len,
            rangeIndex: index,
            ppMetricNames: names.as_ptr(),
            numMetrics: names.len(),
            pMetricValues: values[first..].as_mut_ptr(),
            ..<_>::default()
        };
        // SAFETY: `data` is an image of these metrics, and there is room for a value of each.
        unsafe { self.cupti.call(evaluate) }.map(drop).inspect_err(|_| values.truncate(first))
    }
}

/// Asking what is available fails while the counters are in use, and most metrics work without it.
/// `ask` fills an image of some size, or given none, says the size.
fn availability(ask: impl Fn(usize, *mut u8) -> Result<usize>) -> Result<Option<Blob>> {
    let availability = ask(0, std::ptr::null_mut()).and_then(|bytes| {
        let mut image = Blob::zeroed(bytes);
        ask(bytes, image.as_mut_ptr()).map(|_| image)
    });
    match availability {
        Err(error) if error.is_forbidden() => Err(error),
        other => Ok(other.ok()),
    }
}

/// CUPTI fills passes in the order that metrics are added. The basic ones go first, so that they
/// share the first pass, and then the throughputs, which have the most counters to place.
fn urgency(metric: &str) -> usize {
    let first = [
        "gpu__time",
        "dram__bytes",
        "__inst_executed.",
        "sm__warps_active",
        "sm__throughput",
        "_throughput",
    ];
    first.iter().position(|part| metric.contains(part)).unwrap_or(first.len())
}

pub(super) fn pointers(names: &[CString]) -> Vec<*const c_char> {
    names.iter().map(|name| name.as_ptr()).collect()
}

fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| Error::new(format!("{name:?} holds a null character")))
}
