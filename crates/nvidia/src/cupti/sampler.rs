//! The hardware's sampler: counters of the whole device, at a fixed interval.

use std::sync::Arc;
use std::time::Duration;

use super::chip::pointers;
use super::{Blob, Config, abi};
use crate::{Error, Result, UnixClock};

/// The most that a sample takes in the hardware's buffer. Measured on GH100.
const BUFFER_BYTES_PER_SAMPLE: usize = 11 << 10;
/// The most memory for decoded samples. Each takes 3 to 40 KB.
const MAX_IMAGE_BYTES: usize = 256 << 20;
const IMAGE_FULL: u32 = 1;
/// The least intervals that Nsight Compute's guide gives: with a timer, and on the chips without.
const LEAST_NS: u64 = 1000;
const LEAST_CLOCKS_WITHOUT_TIMER: u64 = 20_000;
/// No chip without a timer has a faster clock.
const MOST_CLOCKS_PER_NS: u64 = 2;

/// The time between samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// So much time.
    Time(Duration),
    /// So many system clocks, whose rate varies.
    Clocks(u32),
}

impl Period {
    /// The shortest time between samples that a chip is sure to keep to.
    pub fn shortest(chip: &str) -> Duration {
        Duration::from_nanos(match has_timer(chip) {
            true => LEAST_NS,
            false => LEAST_CLOCKS_WITHOUT_TIMER / MOST_CLOCKS_PER_NS,
        })
    }

    /// At least this time, however fast the chip's clock runs, so that room for samples lasts.
    pub fn at_least(time: Duration, chip: &str) -> Self {
        let clocks = time.as_nanos() as u64 * MOST_CLOCKS_PER_NS;
        if has_timer(chip) { Self::Time(time) } else { Self::Clocks(clocks as u32) }
    }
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
    clock: UnixClock,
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
            clock: UnixClock::now(),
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
        (self.running, self.skip_next, self.clock) = (true, true, UnixClock::now());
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
    /// [overflow](Error::is_overflow) the sampler is of no more use, and what came before is added
    /// if CUPTI gives it.
    pub fn drain(&mut self, samples: &mut Samples) -> Result<bool> {
        let decoded = self.decode()?;
        let full = decoded.decodeStopReason == IMAGE_FULL;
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
        if decoded.overflow != 0 {
            return Err(Error::overflow());
        }
        if full {
            // The rest cannot be had; decoding again clears it out of the hardware's buffer.
            self.decode()?;
            self.skip_next = true;
        }
        self.clear_image()?;
        Ok(!full)
    }

    fn decode(&mut self) -> Result<abi::SamplerDecode> {
        let decode = abi::SamplerDecode {
            pPmSamplingObject: self.object,
            pCounterDataImage: self.image.as_mut_ptr(),
            counterDataImageSize: self.image.len,
            ..<_>::default()
        };
        // SAFETY: the image was initialised for this object.
        unsafe { self.config.cupti.call(decode) }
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
        let times = unsafe { self.config.cupti.call(ask) }?;
        Ok((self.clock.convert(times.startTimestamp), self.clock.convert(times.endTimestamp)))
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

fn has_timer(chip: &str) -> bool {
    !(chip.starts_with("TU") || chip == "GA100")
}

/// CUPTI's trigger mode and interval. Where there is no timer, a nanosecond stands for a clock,
/// which is about as long.
fn trigger(chip: &str, period: Period) -> (u32, u64) {
    match (period, has_timer(chip)) {
        (Period::Time(time), true) => (1, (time.as_nanos() as u64).max(LEAST_NS)),
        (Period::Clocks(clocks), true) => (0, clocks.into()),
        (Period::Time(time), false) => {
            (0, (time.as_nanos() as u64).max(LEAST_CLOCKS_WITHOUT_TIMER))
        }
        (Period::Clocks(clocks), false) => (0, u64::from(clocks).max(LEAST_CLOCKS_WITHOUT_TIMER)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_chip_is_asked_for_less_than_its_least_interval() {
        let finest = |chip| trigger(chip, Period::at_least(Period::shortest(chip), chip));
        assert_eq!(["TU104", "GA100", "GA102"].map(finest), [(0, 20_000), (0, 20_000), (1, 1000)]);
        assert_eq!(trigger("GA100", Period::Time(Duration::from_micros(4))), (0, 20_000));
        assert_eq!(trigger("TU116", Period::Clocks(4000)), (0, 20_000));
    }
}
