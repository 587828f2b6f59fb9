//! Computing counters over a stream that the client has captured.

use gputally_amd::Select;
use rustc_hash::FxHashMap;

use super::context::OPEN;
use super::not_null;
use crate::boundary::{In, Out};
use crate::handles::Handle;
use crate::status::{Outcome, Refusal, Status};

/// `GpaSpmData`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SpmData {
    /// How many values each event has.
    pub timestamp_count: u32,
    event_count: u32,
    value_count: u32,
    bytes_per_value: u32,
    timestamps: In<u64>,
    events: In<SpmEvent>,
    values: In<u16>,
}

/// `GpaSpmCounterInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
struct SpmEvent {
    block: u32,
    instance: u32,
    /// The place of its first value.
    offset: u32,
    event: u32,
}

fn invalid(reason: &str) -> Refusal {
    Status::InvalidParameter.because(reason)
}

impl SpmData {
    /// Each event, with its value at each timestamp.
    pub fn series(&self) -> Outcome<Vec<(Select, Vec<u32>)>> {
        let (times, count) = (self.timestamp_count as usize, self.value_count as usize);
        if count == 0
            || u64::from(self.timestamp_count) * u64::from(self.event_count) != count as u64
        {
            return Err(invalid("a stream needs a value for each event at each timestamp"));
        }
        let values: Vec<u32> = match self.bytes_per_value {
            2 => self.values.all(count)?.into_iter().map(u32::from).collect(),
            4 => self.values.cast().all(count)?,
            _ => return Err(invalid("a value must have 2 or 4 bytes")),
        };
        let series = |SpmEvent { block, instance, offset, event }| {
            let own = values.get(offset as usize..)?.get(..times)?.to_vec();
            (offset % self.timestamp_count == 0).then_some((Select { block, instance, event }, own))
        };
        let all: Option<_> =
            self.events.all(self.event_count as usize)?.into_iter().map(series).collect();
        all.ok_or_else(|| invalid("an event's offset is not that of a series of values"))
    }
}

/// `GpaCounterlibComputeDerivedSpmCounterResults`: counter by counter, a value for each timestamp.
pub fn compute(
    id: Handle,
    data: In<SpmData>,
    count: u64,
    indices: In<u32>,
    out: Out<f64>,
) -> Outcome {
    out.check()?;
    let data = data.get()?;
    not_null(data.timestamps)?;
    not_null(data.events)?;
    not_null(data.values)?;
    not_null(indices)?;
    if count == 0 {
        return Err(invalid("no counters were given"));
    }
    let series: FxHashMap<_, _> = data.series()?.into_iter().collect();
    let context = OPEN.get(id)?;
    let mut results = Vec::new();
    for index in indices.all(count as usize)? {
        let entry = context.entry(index)?;
        let series_of =
            |event| series.get(&gputally_amd::select(context.catalog.hardware(), event)?);
        let inputs: Vec<_> = entry.inputs.iter().map(|event| series_of(*event)).collect();
        if !has_every_event(&entry.inputs, &inputs) {
            return Err(invalid("the stream lacks an event that a counter needs"));
        }
        for time in 0..data.timestamp_count as usize {
            // A stream has no series for an instance that is turned off, which counts nothing.
            let value_of = |input: usize| inputs[input].map_or(0.0, |values| values[time].into());
            results.push(entry.evaluate(&context, value_of)?);
        }
    }
    out.set_all(&results)
}

/// Whether each event is there on at least one of its instances.
fn has_every_event<T>(events: &[gputally_core::HardwareEvent], found: &[Option<T>]) -> bool {
    let mut is_there = FxHashMap::default();
    for (event, series) in events.iter().zip(found) {
        *is_there.entry((event.block, event.number)).or_insert(false) |= series.is_some();
    }
    is_there.into_values().all(|is_there| is_there)
}
