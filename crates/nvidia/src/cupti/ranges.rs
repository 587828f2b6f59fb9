//! Exact counters for chosen kernels or ranges, one pass at a time and with no replay.
//!
//! This uses the `cuptiProfiler*` session, deprecated since 13.0, because it alone can leave kernels
//! out of an open pass: with `cuptiRangeProfiler*` every launch in a pass is serialised.

use std::ffi::CString;
use std::sync::Arc;

use super::images::{Combiner, ImageMaker};
use super::{Blob, Config, abi};
use crate::driver::Context;
use crate::{Error, Result};

/// The only mode in which any pass can be asked for at any time.
const APPLICATION_REPLAY: u32 = 1;
/// The most memory for the ranges of one pass. Each takes 30 KB to a few MB.
const MAX_PASS_BYTES: usize = 64 << 20;

/// What is counted as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranges {
    /// Each kernel between [`RangeProfiler::enter`] and [`RangeProfiler::leave`].
    Kernels = 1,
    /// All work between those two.
    Spans = 2,
}

/// The raw counts of one kind of work, from any passes. Repeats of a pass are averaged.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Counts(Blob);

/// The counters of one CUDA context, which must outlive it.
pub struct RangeProfiler {
    config: Arc<Config>,
    context: Context,
    ranges: Ranges,
    capacity: usize,
    nothing: Counts,
    session: Option<Session>,
    in_pass: bool,
    has_evaluated: bool,
    /// The names of the open pass's ranges. Those of one name would be averaged.
    names: Vec<CString>,
}

/// The memory that CUPTI uses while we have the GPU's counters.
struct Session {
    /// Each pass is decoded into this, which is made blank again for the next.
    image: Blob,
    /// Copying this takes a tenth of the time that CUPTI takes to make it.
    blank: Blob,
    scratch: Blob,
}

impl RangeProfiler {
    /// Readies a context for at most about `capacity` ranges in each pass.
    pub fn new(
        config: &Arc<Config>,
        context: Context,
        ranges: Ranges,
        capacity: usize,
    ) -> Result<Self> {
        let cupti = config.cupti;
        let mut nothing = ImageMaker::open(config, context)?.image(1)?;
        let capacity = capacity.min(MAX_PASS_BYTES / nothing.len).max(1);
        let name = [c"work".as_ptr()];
        // SAFETY: the image is initialised, and the name is live.
        unsafe {
            let combiner = Combiner::open(cupti, &mut nothing)?;
            cupti.call(abi::CombinerRange {
                pCounterDataCombiner: combiner.object,
                numDescriptions: 1,
                ppDescriptions: name.as_ptr(),
                ..<_>::default()
            })?;
        }
        Ok(Self {
            config: Arc::clone(config),
            context,
            ranges,
            capacity,
            nothing: Counts(nothing),
            session: None,
            in_pass: false,
            has_evaluated: false,
            names: Vec::new(),
        })
    }

    /// How many ranges a pass holds.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Opens a pass, taking the GPU's counters if need be. Work runs as ever until [`Self::enter`].
    pub fn begin_pass(&mut self, pass: usize) -> Result<()> {
        let (cupti, ctx) = (self.config.cupti, self.context);
        match &mut self.session {
            Some(session) => session.clear(&self.config)?,
            None => self.session = Some(self.begin_session()?),
        }
        // SAFETY: the context is in a session, and we keep the configuration alive.
        unsafe {
            cupti.call(abi::SetConfig {
                ctx,
                pConfig: self.config.image.as_ptr(),
                configSize: self.config.image.len,
                minNestingLevel: 1,
                numNestingLevels: 1,
                passIndex: pass,
                targetNestingLevel: 1,
                ..<_>::default()
            })?;
            cupti.call(abi::BeginPass { ctx, ..<_>::default() })?;
        }
        (self.in_pass, self.names) = (true, Vec::new());
        Ok(())
    }

    /// Starts counting. A kernel launched now waits for all earlier work, and runs alone.
    pub fn enter(&mut self) -> Result<()> {
        let (cupti, ctx) = (self.config.cupti, self.context);
        let name = CString::new(format!("range{}", self.names.len())).unwrap_or_default();
        // SAFETY: the name is kept until the next pass.
        unsafe {
            cupti.call(abi::Enable { ctx, ..<_>::default() })?;
            if self.ranges == Ranges::Spans {
                cupti.call(abi::PushRange { ctx, pRangeName: name.as_ptr(), ..<_>::default() })?;
            }
        }
        self.names.push(name);
        Ok(())
    }

    /// Stops counting.
    pub fn leave(&mut self) -> Result<()> {
        let (cupti, ctx) = (self.config.cupti, self.context);
        // SAFETY: the blocks hold no pointers.
        unsafe {
            if self.ranges == Ranges::Spans {
                cupti.call(abi::PopRange { ctx, ..<_>::default() })?;
            }
            cupti.call(abi::Disable { ctx, ..<_>::default() }).map(drop)
        }
    }

    /// Closes the pass and says how many ranges it holds, numbered from 0 until the next begins.
    pub fn end_pass(&mut self) -> Result<usize> {
        let (cupti, ctx) = (self.config.cupti, self.context);
        self.in_pass = false;
        let image = self.image()?;
        // SAFETY: the session's image and scratch buffer are live.
        let ranges = unsafe {
            cupti.call(abi::EndPass { ctx, ..<_>::default() })?;
            let flushed = cupti.call(abi::Flush { ctx, ..<_>::default() })?;
            cupti.call(abi::UnsetConfig { ctx, ..<_>::default() })?;
            if flushed.numRangesDropped + flushed.numTraceBytesDropped > 0 {
                return Err(Error::new("CUPTI dropped part of a pass"));
            }
            let count = abi::RangeCount {
                pCounterDataImage: image.as_ptr(),
                counterDataImageSize: image.len,
                ..<_>::default()
            };
            cupti.call(count)?.numTotalRanges
        };
        // CUPTI learns the GPU's size from a decoded image, and gives joined counts no value before.
        if ranges > 0 && !std::mem::replace(&mut self.has_evaluated, true) {
            self.values_of_range(0)?;
        }
        Ok(ranges)
    }

    /// Gives the GPU's counters and most of the memory back, until the next pass. Ranges that have
    /// not been joined are lost.
    pub fn release(&mut self) {
        if self.in_pass {
            let _ = self.end_pass();
        }
        if let Some(_kept_until_the_end) = self.session.take() {
            let end = abi::EndSession { ctx: self.context, ..<_>::default() };
            // SAFETY: the block holds no pointers.
            let _ = unsafe { self.config.cupti.call(end) };
        }
    }

    /// The memory that one [`Counts`] takes.
    pub fn counts_bytes(&self) -> usize {
        self.nothing.0.len
    }

    /// Counts that hold no pass yet.
    pub fn no_counts(&self) -> Counts {
        self.nothing.clone()
    }

    /// Joins one range of the last pass to `counts`, which were made for the same metrics.
    pub fn join(&self, range: usize, counts: &mut Counts) -> Result<()> {
        let combiner = self.combiner(counts)?;
        let accumulate = abi::Accumulate {
            pCounterDataCombiner: combiner.object,
            dstMultiplier: 1,
            pCounterDataSrc: self.image()?.as_ptr(),
            rangeIndexSrc: range,
            srcMultiplier: 1,
            ..<_>::default()
        };
        // SAFETY: both images are initialised.
        unsafe { self.config.cupti.call(accumulate) }.map(drop)
    }

    /// The metrics of one range of the last pass alone: NaN where that pass is not enough.
    pub fn values_of_range(&self, range: usize) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        self.config.evaluate(self.image()?, range, &mut values).map(|()| values)
    }

    /// The metrics of some counts: NaN where a pass is missing.
    pub fn values(&self, counts: &Counts) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        self.config.evaluate(&counts.0, 0, &mut values).map(|()| values)
    }

    /// The sum of several counts, each taken so many times. Its ratios are those of summed inputs.
    pub fn sum(&self, parts: &[(&Counts, f64)]) -> Result<Counts> {
        let mut sum = self.no_counts();
        let combiner = self.combiner(&mut sum)?;
        for (counts, times) in parts {
            let add = abi::WeightedSum {
                pCounterDataCombiner: combiner.object,
                dstMultiplier: 1.0,
                pCounterDataSrc: counts.0.as_ptr(),
                srcMultiplier: *times,
                ..<_>::default()
            };
            // SAFETY: both images are initialised.
            unsafe { self.config.cupti.call(add) }?;
        }
        drop(combiner);
        Ok(sum)
    }

    fn combiner<'c>(&self, counts: &'c mut Counts) -> Result<Combiner<'c>> {
        if counts.0.len != self.nothing.0.len {
            return Err(Error::new("counts of other metrics, or of another GPU, cannot be joined"));
        }
        // SAFETY: every `Counts` starts as a copy of an initialised image.
        unsafe { Combiner::open(self.config.cupti, &mut counts.0) }
    }

    fn image(&self) -> Result<&Blob> {
        self.session.as_ref().map(|session| &session.image).ok_or(Error::new("no pass was taken"))
    }

    fn begin_session(&self) -> Result<Session> {
        let mut session = Session::new(&self.config, self.context, self.capacity)?;
        let launches = match self.ranges {
            Ranges::Kernels => self.capacity,
            Ranges::Spans => 16_384.max(self.capacity),
        };
        let begin = abi::BeginSession {
            ctx: self.context,
            counterDataImageSize: session.image.len,
            pCounterDataImage: session.image.as_mut_ptr(),
            counterDataScratchBufferSize: session.scratch.len,
            pCounterDataScratchBuffer: session.scratch.as_mut_ptr(),
            range: self.ranges as u32,
            replayMode: APPLICATION_REPLAY,
            maxRangesPerPass: self.capacity,
            maxLaunchesPerPass: launches,
            ..<_>::default()
        };
        // SAFETY: both buffers stay where they are until the session ends, at the latest on drop.
        unsafe { self.config.cupti.call(begin) }.map(|_| session)
    }
}

impl Session {
    fn new(config: &Config, context: Context, capacity: usize) -> Result<Self> {
        let mut blank = ImageMaker::open(config, context)?.image(capacity)?;
        let size = abi::ScratchSize {
            counterDataImageSize: blank.len,
            pCounterDataImage: blank.as_mut_ptr(),
            ..<_>::default()
        };
        // SAFETY: the image is initialised.
        let scratch =
            Blob::zeroed(unsafe { config.cupti.call(size) }?.counterDataScratchBufferSize);
        let mut session = Self { image: Blob::zeroed(blank.len), blank, scratch };
        session.clear(config).map(|()| session)
    }

    fn clear(&mut self, config: &Config) -> Result<()> {
        self.image.words.copy_from_slice(&self.blank.words);
        let clear = abi::Scratch {
            counterDataImageSize: self.image.len,
            pCounterDataImage: self.image.as_mut_ptr(),
            counterDataScratchBufferSize: self.scratch.len,
            pCounterDataScratchBuffer: self.scratch.as_mut_ptr(),
            ..<_>::default()
        };
        // SAFETY: the image is initialised, and the buffer has the size that was given for it.
        unsafe { config.cupti.call(clear) }.map(drop)
    }
}

impl Drop for RangeProfiler {
    fn drop(&mut self) {
        self.release();
    }
}
