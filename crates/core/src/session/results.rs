//! What a session measured.

use std::fmt;
use std::sync::Arc;

use super::list::{Samples, Span};
use super::{SampleId, SampleType};
use crate::backend::{RawStream, Readings};
use crate::{Error, Plan, Quality, Raw, Result, Value, ZeroDivision};

/// Every sample of a session. Clones share them.
#[derive(Clone)]
pub struct Results {
    plan: Plan,
    passes: Arc<[PassResults]>,
}

pub(super) struct PassResults {
    pub samples: Samples,
    pub lists: Vec<Readings>,
}

impl PassResults {
    fn spans(&self, id: SampleId) -> impl Iterator<Item = (&Readings, usize)> {
        let spans = self.samples.readable(id).into_iter().flatten();
        spans.map(|Span { list, index }| (&self.lists[list as usize], index as usize))
    }
}

impl Results {
    pub(super) fn new(plan: Plan, passes: Arc<[PassResults]>) -> Self {
        Self { plan, passes }
    }

    pub(super) fn first_pass_samples(&self) -> &Samples {
        &self.passes[0].samples
    }

    /// The plan, whose counters are in the order of a sample's values.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The sample with this id.
    pub fn sample(&self, id: SampleId) -> Result<Sample<'_>> {
        self.first_pass_samples().readable(id).map(|_| Sample { results: self, id })
    }

    /// The samples in the order begun in the first pass, without those on secondary lists.
    pub fn samples(&self) -> impl Iterator<Item = Sample<'_>> {
        self.first_pass_samples().ids().iter().filter_map(|id| self.sample(*id).ok())
    }
}

impl fmt::Debug for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Results").field("samples", &self.samples().count()).finish_non_exhaustive()
    }
}

/// What was measured of one piece of work.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'r> {
    results: &'r Results,
    id: SampleId,
}

impl<'r> Sample<'r> {
    /// The id that the caller gave it.
    pub fn id(&self) -> SampleId {
        self.id
    }

    /// A value for each counter, in the order enabled. For a stream, these are over all of it.
    pub fn values(&self) -> Vec<Value> {
        let quality = self.quality();
        let numbers = self.numbers(ZeroDivision::Unavailable);
        numbers.into_iter().map(|number| number.into_value(quality)).collect()
    }

    /// The value of one counter.
    pub fn value(&self, name: &str) -> Result<Value> {
        let position = self.results.plan.position(name)?;
        Ok(self.values().swap_remove(position))
    }

    /// The value of a `u64` counter, exact over all 64 bits. `None` if it is unavailable, or the
    /// counter is an `f64`.
    pub fn count(&self, name: &str) -> Result<Option<u64>> {
        let position = self.results.plan.position(name)?;
        Ok(match self.numbers(ZeroDivision::Unavailable)[position] {
            Raw::Count(count) => Some(count),
            _ => None,
        })
    }

    /// Each counter in its own data type, in the order enabled.
    #[doc(hidden)]
    pub fn numbers(&self, zero_division: ZeroDivision) -> Vec<Raw> {
        self.results.plan.compute(&self.raw(), zero_division)
    }

    /// The value of each event of each pass, with the sample's parts added up.
    #[doc(hidden)]
    pub fn raw(&self) -> Vec<Raw> {
        let plan = &self.results.plan;
        if let Ok(stream) = self.stream() {
            return stream.total();
        }
        let mut raw = Vec::with_capacity(plan.slots());
        for (pass, planned) in self.results.passes.iter().zip(plan.passes()) {
            let width = planned.events().len();
            let parts = pass.spans(self.id).map(|(list, at)| &list.values[at * width..][..width]);
            plan.add_up(planned, parts, &mut raw);
        }
        raw
    }

    fn quality(&self) -> Quality {
        let spans = self.results.passes.iter().flat_map(|pass| pass.spans(self.id));
        spans.map(|(list, _)| list.quality).max().unwrap_or(Quality::Exact)
    }

    /// The values over time, of a streaming sample.
    pub fn stream(&self) -> Result<Stream<'r>> {
        self.require(SampleType::streams, "stream")?;
        let mut raw = RawStream::default();
        for (list, at) in self.results.passes[0].spans(self.id) {
            let part = &list.streams[at];
            raw.timestamps.extend(&part.timestamps);
            raw.values.extend_from_slice(&part.values);
            raw.driver_data.extend(&part.driver_data);
            raw.overflowed |= part.overflowed;
        }
        Ok(Stream { plan: &self.results.plan, raw, quality: self.quality() })
    }

    /// Where in the code the time went: one entry for each command list that the sample was on.
    pub fn instructions(&self) -> Result<Vec<&'r Instructions>> {
        self.require(SampleType::traces, "instruction-level data")?;
        Ok(self.results.passes[0].spans(self.id).map(|(list, at)| &list.instructions[at]).collect())
    }

    fn require(&self, has: fn(SampleType) -> bool, what: &'static str) -> Result<()> {
        let sample_type = self.results.plan.sample_type();
        has(sample_type).then_some(()).ok_or(Error::WrongSampleType { sample_type, what })
    }
}

/// A streaming sample's values over time.
#[derive(Clone, Debug)]
pub struct Stream<'r> {
    plan: &'r Plan,
    raw: RawStream,
    quality: Quality,
}

impl Stream<'_> {
    /// When each interval ended: in nanoseconds, or in clocks where the interval is set in clocks.
    pub fn timestamps(&self) -> &[u64] {
        &self.raw.timestamps
    }

    /// Whether intervals were lost: raise the memory limit, or lengthen the interval.
    pub fn overflowed(&self) -> bool {
        self.raw.overflowed
    }

    /// For each interval, a value for each counter in the order enabled.
    pub fn intervals(&self) -> impl ExactSizeIterator<Item = Vec<Value>> {
        self.rows().map(|row| {
            let numbers = self.plan.compute(row, ZeroDivision::Unavailable);
            numbers.into_iter().map(|number| number.into_value(self.quality)).collect()
        })
    }

    /// The events as the back end gave them.
    #[doc(hidden)]
    pub fn raw(&self) -> &RawStream {
        &self.raw
    }

    fn rows(&self) -> impl ExactSizeIterator<Item = &[Raw]> {
        let width = self.plan.slots();
        (0..self.raw.timestamps.len()).map(move |row| &self.raw.values[row * width..][..width])
    }

    fn total(&self) -> Vec<Raw> {
        let reason = match self.raw {
            RawStream { overflowed: true, .. } => {
                "the stream overflowed: raise its memory limit, or lengthen its interval"
            }
            _ if self.raw.timestamps.is_empty() => "the work was shorter than the interval",
            _ => {
                let mut total = Vec::new();
                self.plan.add_up(&self.plan.passes()[0], self.rows(), &mut total);
                return total;
            }
        };
        vec![Raw::Missing(reason.into()); self.plan.slots()]
    }
}

/// Where in the code the time went.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Instructions {
    /// Samples of the program counter, on NVIDIA.
    pub hits: Vec<InstructionHit>,
    /// A thread trace as the driver gives it, on AMD.
    pub thread_trace: Vec<u8>,
    /// Whether data was lost because the memory limit was reached.
    pub overflowed: bool,
}

/// How often one instruction was seen in one state.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct InstructionHit {
    /// The function's symbol.
    pub function: Arc<str>,
    /// The instruction's offset in the function, in bytes.
    pub offset: u64,
    /// Its source file and line, where the binary has line tables.
    pub source: Option<(Arc<str>, u32)>,
    /// Why the warp was stalled, or that it was not.
    pub stall_reason: Arc<str>,
    /// How many times it was seen so.
    pub samples: u64,
}
