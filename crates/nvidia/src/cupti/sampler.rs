//! The hardware's sampler: counters of the whole device, at a fixed interval.

use std::sync::Arc;
use std::time::Duration;

use super::chip::pointers;
use super::{Blob, Config, abi};
use crate::Result;

/// The most that a sample takes in the hardware's buffer. Measured on GH100.
const BUFFER_BYTES_PER_SAMPLE: usize = 11 << 10;
/// The most memory for decoded samples. Each takes 3 to 40 KB.
const MAX_IMAGE_BYTES: usize = 256 << 20;
const IMAGE_FULL: u32 = 1;

/// The time between samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// So much time.
    Time(Duration),
    /// So many system clocks, whose rate varies.
    Clocks(u32),
}

/// Samples in order of time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Samples {
    /// Each one's start and end, in nanoseconds since the Unix epoch.
    pub spans: Vec<(u64, u64)>,
    /// For each in turn, a value for each metric.
    pub values: Vec<f64>,
}

/// One GPU's sampler. A GPU has one, and an interval cannot change: open it again for another.
pub struct Sampler {
    config: Arc<Config>,
    object: abi::Object,
    image: Blob,
    capacity: usize,
    running: bool,
    /// The first sample after a start, or after a loss, has a meaningless span.
    skip_next: bool,
}

impl Sampler {
    /// The memory that the hardware's buffer takes for so many samples.
    pub fn buffer_bytes(samples: usize) -> usize {
        (samples * BUFFER_BYTES_PER_SAMPLE).next_multiple_of(1 << 20)
    }

    /// Takes the sampler of the GPU with this ordinal, with room for about `capacity` samples
    /// between one [`Self::drain`] and the next. It takes some tenths of a second.
    pub fn open(config: &Arc<Config>, gpu: u32, period: Period, capacity: usize) -> Result<Self> {
        let cupti = config.cupti;
        // SAFETY: the block holds no pointers.
        let opened = unsafe {
            cupti.call(abi::SamplerOpen { deviceIndex: gpu as usize, ..<_>::default() })
        }?;
        let mut sampler = Self {
            config: Arc::clone(config),
            object: opened.pPmSamplingObject,
            image: Blob::default(),
            capacity,
            running: false,
            skip_next: true,
        };
        let (trigger, interval) = trigger(&config.chip, period);
        let configure = abi::SamplerConfig {
            pPmSamplingObject: sampler.object,
            configSize: config.image.len,
            pConfig: config.image.as_ptr(),
            hardwareBufferSize: Self::buffer_bytes(capacity),
            samplingInterval: interval,
            triggerMode: trigger,
            ..<_>::default()
        };
        // SAFETY: the object is live, and the sampler keeps the configuration alive.
        unsafe { cupti.call(configure) }?;
        let wanted = sampler.image_bytes()?;
        sampler.capacity = capacity.min(capacity * MAX_IMAGE_BYTES / wanted.max(1));
        sampler.image = Blob::zeroed(sampler.image_bytes()?);
        sampler.clear_image()?;
        Ok(sampler)
    }

    /// How many samples it holds.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Whether it is taking samples.
    pub fn is_running(&self) -> bool {
        self.running
    }

    /// Starts taking samples.
    pub fn start(&mut self) -> Result<()> {
        let start = abi::SamplerStart { pPmSamplingObject: self.object, ..<_>::default() };
        // SAFETY: the object is live.
        unsafe { self.config.cupti.call(start) }?;
        (self.running, self.skip_next) = (true, true);
        Ok(())
    }

    /// Stops taking samples, if it was.
    pub fn stop(&mut self) -> Result<()> {
        if std::mem::take(&mut self.running) {
            let stop = abi::SamplerStop { pPmSamplingObject: self.object, ..<_>::default() };
            // SAFETY: the object is live.
            unsafe { self.config.cupti.call(stop) }?;
        }
        Ok(())
    }

    /// Adds the samples taken so far, running or not, and says whether none was lost. After an
    /// [overflow](crate::Error::is_overflow) the sampler is of no more use.
    pub fn drain(&mut self, samples: &mut Samples) -> Result<bool> {
        let full = self.decode()?;
        let count = abi::SampleCount {
            pCounterDataImage: self.image.as_ptr(),
            counterDataImageSize: self.image.len,
            ..<_>::default()
        };
        // SAFETY: the image is initialised.
        let count = unsafe { self.config.cupti.call(count) }?.numCompletedSamples;
        for index in 0..count {
            let (start, end) = self.span(index)?;
            if !std::mem::take(&mut self.skip_next) && start < end {
                self.config.evaluate(&self.image, index, &mut samples.values)?;
                samples.spans.push((start, end));
            }
        }
        if full {
            // The rest cannot be had; decoding again clears it out of the hardware's buffer.
            self.decode()?;
            self.skip_next = true;
        }
        self.clear_image()?;
        Ok(!full)
    }

    fn decode(&mut self) -> Result<bool> {
        let decode = abi::SamplerDecode {
            pPmSamplingObject: self.object,
            pCounterDataImage: self.image.as_mut_ptr(),
            counterDataImageSize: self.image.len,
            ..<_>::default()
        };
        // SAFETY: the image was initialised for this object.
        Ok(unsafe { self.config.cupti.call(decode) }?.decodeStopReason == IMAGE_FULL)
    }

    fn span(&self, index: usize) -> Result<(u64, u64)> {
        let ask = abi::SampleTimes {
            pPmSamplingObject: self.object,
            pCounterDataImage: self.image.as_ptr(),
            counterDataImageSize: self.image.len,
            sampleIndex: index,
            ..<_>::default()
        };
        // SAFETY: the image holds this sample.
        unsafe { self.config.cupti.call(ask) }
            .map(|times| (times.startTimestamp, times.endTimestamp))
    }

    fn image_bytes(&self) -> Result<usize> {
        let names = pointers(&self.config.names);
        let ask = abi::SamplerImageSize {
            pPmSamplingObject: self.object,
            pMetricNames: names.as_ptr(),
            numMetrics: names.len(),
            maxSamples: self.capacity as u32,
            ..<_>::default()
        };
        // SAFETY: the object and the names are live.
        Ok(unsafe { self.config.cupti.call(ask) }?.counterDataSize)
    }

    fn clear_image(&mut self) -> Result<()> {
        let clear = abi::SamplerImage {
            pPmSamplingObject: self.object,
            counterDataSize: self.image.len,
            pCounterData: self.image.as_mut_ptr(),
            ..<_>::default()
        };
        // SAFETY: the image has the size that this object last gave.
        unsafe { self.config.cupti.call(clear) }.map(drop)
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        let _ = self.stop();
        let close = abi::SamplerClose { pPmSamplingObject: self.object, ..<_>::default() };
        // SAFETY: the object is ours, and is not used again.
        let _ = unsafe { self.config.cupti.call(close) };
    }
}

/// CUPTI's trigger mode and interval. Turing and GA100 have no timer, so there a nanosecond
/// stands for a clock, which is about as long.
fn trigger(chip: &str, period: Period) -> (u32, u64) {
    let has_timer = !(chip.starts_with("TU") || chip == "GA100");
    match period {
        Period::Time(time) => (u32::from(has_timer), time.as_nanos() as u64),
        Period::Clocks(clocks) => (0, clocks.into()),
    }
}
