//! What one pass asks of AMD's driver, and how to read its answer.

use std::collections::HashMap;

use ash::vk;
use gputally_amd::{Timer, TimerPart};
use gputally_core::backend::{RawStream, Readings};
use gputally_core::{
    Error, Event, Hardware, Instructions, Interval, PassPlan, Raw, Result, SampleType, Settings,
};

use super::{Amd, ffi, rgp};
use crate::queries::clock::ticks_between;

const DEFAULT_INTERVAL: u32 = 4096;
const DEFAULT_STREAM_BYTES: u64 = 16 << 20;
const DEFAULT_TRACE_BYTES: u64 = 80 << 20;
/// The driver rounds a trace's buffer down to a multiple of this.
const TRACE_ALIGNMENT: u64 = 4096;

/// A pass has timers or counters, never both.
pub(super) struct Request {
    sample_type: SampleType,
    timers: Vec<Timer>,
    counters: Vec<ffi::Counter>,
    stage_mask: u32,
    interval: u32,
    stream_bytes: u64,
    trace_bytes_per_engine: u64,
    with_instructions: bool,
}

impl Request {
    pub fn new(
        amd: &Amd,
        hardware: &Hardware,
        pass: &PassPlan,
        sample_type: SampleType,
        settings: &Settings,
    ) -> Result<Self> {
        let events = pass.events().iter().filter_map(|event| match event {
            Event::Hardware(event) => Some(*event),
            _ => None,
        });
        let selects = events.clone().filter_map(|event| gputally_amd::select(hardware, event));
        let with_instructions = sample_type.traces() && settings.instruction_mask != 0;
        if with_instructions && settings.compute_unit != 0 {
            return Err(Error::BadSetting(
                "VK_AMD_gpa_interface traces the instructions of compute unit 0 only: choose that"
                    .into(),
            ));
        }
        let trace_bytes = settings.trace_memory.unwrap_or(DEFAULT_TRACE_BYTES);
        Ok(Self {
            sample_type,
            timers: events.filter_map(|event| gputally_amd::timer(hardware, event)).collect(),
            counters: selects
                .map(|it| ffi::Counter { block: it.block, instance: it.instance, event: it.event })
                .collect(),
            stage_mask: gputally_amd::stage_mask(pass.stage()),
            interval: if sample_type.streams() { interval(settings)? } else { 0 },
            stream_bytes: settings.stream_memory.unwrap_or(DEFAULT_STREAM_BYTES),
            // The driver gives each engine this much. To it, 0 would mean no limit.
            trace_bytes_per_engine: (trace_bytes / u64::from(amd.shader_engines))
                .max(TRACE_ALIGNMENT),
            with_instructions,
        })
    }

    /// It points into `self`.
    pub fn begin_info(&self) -> ffi::SampleBeginInfo {
        use vk::PipelineStageFlags as Stage;
        let from_top = self.timers.first().is_some_and(|timer| timer.from_top);
        let discrete = self.sample_type == SampleType::Discrete;
        ffi::SampleBeginInfo {
            sample_type: match (discrete, self.timers.is_empty()) {
                (true, true) => ffi::CUMULATIVE,
                (true, false) => ffi::TIMING,
                (false, _) => ffi::TRACE,
            },
            // Otherwise a sample's writes would be counted in the samples that evict them.
            flush_caches: discrete.into(),
            stage_mask_enabled: vk::TRUE,
            stage_mask: self.stage_mask,
            counter_count: self.counters.len() as u32,
            counters: self.counters.as_ptr(),
            stream_interval: self.interval,
            stream_bytes: self.stream_bytes,
            thread_trace: self.sample_type.traces().into(),
            suppress_instructions: (!self.with_instructions).into(),
            trace_bytes: self.trace_bytes_per_engine,
            timing_before: if from_top { Stage::TOP_OF_PIPE } else { Stage::BOTTOM_OF_PIPE },
            timing_after: Stage::BOTTOM_OF_PIPE,
            ..Default::default()
        }
    }

    /// Appends one sample, given the driver's bytes for it.
    pub fn decode(&self, amd: &Amd, bytes: Vec<u8>, readings: &mut Readings) -> Result<()> {
        let unreadable =
            |why: &str| Error::Driver(format!("the driver's result cannot be read: {why}"));
        if self.sample_type == SampleType::Discrete {
            return self.decode_values(amd, &bytes, &mut readings.values).map_err(unreadable);
        }
        if self.sample_type.streams() {
            readings.streams.push(self.decode_stream(amd, &bytes).map_err(unreadable)?);
        }
        if self.sample_type.traces() {
            let mut trace = Instructions::default();
            let longest = rgp::longest_thread_trace(&bytes).map_err(unreadable)? as u64;
            trace.overflowed = longest + TRACE_ALIGNMENT > self.trace_bytes_per_engine;
            trace.thread_trace = bytes;
            readings.instructions.push(trace);
        }
        Ok(())
    }

    fn decode_values(
        &self,
        amd: &Amd,
        bytes: &[u8],
        values: &mut Vec<Raw>,
    ) -> Result<(), &'static str> {
        let words: Vec<_> =
            bytes.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)).collect();
        match words[..] {
            [start, end] if !self.timers.is_empty() => {
                values.extend(self.timers.iter().map(|timer| match timer.part {
                    TimerPart::Duration => Raw::Count(ticks_between(&amd.driver, start, end)),
                    TimerPart::Start => Raw::Count(start),
                    TimerPart::End => Raw::Count(end),
                }));
            }
            _ if self.timers.is_empty() && words.len() == self.counters.len() => {
                values.extend(words.into_iter().map(Raw::Count));
            }
            _ => return Err("it is not of the size that was asked for"),
        }
        Ok(())
    }

    fn decode_stream(&self, amd: &Amd, bytes: &[u8]) -> Result<RawStream, &'static str> {
        let stream = rgp::stream(bytes)?;
        let by_counter: HashMap<_, _> = stream.series.iter().map(|it| (it.counter, it)).collect();
        let series: Vec<_> = self.counters.iter().map(|counter| by_counter.get(counter)).collect();
        let absent = Raw::Missing("the driver left it out of the stream".into());
        let row =
            |point| series.iter().map(move |series| series.map(|it| Raw::Count(it.at(point))));
        let values = (0..stream.timestamps.len()).flat_map(row);
        // The ring overwrites its oldest points and does not say so. A point is padded to 32 bytes
        // for each engine and for the rest of the chip, so this is the most that one can take.
        let point_bytes = 64 * u64::from(amd.shader_engines + 1)
            + 2 * stream.series.iter().map(|it| it.width as u64).sum::<u64>();
        Ok(RawStream {
            values: values.map(|value| value.unwrap_or_else(|| absent.clone())).collect(),
            overflowed: (stream.timestamps.len() as u64 + 1) * point_bytes > self.stream_bytes,
            timestamps: stream.timestamps.clone(),
            driver_data: bytes.to_vec(),
        })
    }
}

fn interval(settings: &Settings) -> Result<u32> {
    match settings.interval {
        None => Ok(DEFAULT_INTERVAL),
        Some(Interval::Clocks(clocks @ 32..=65535)) => Ok(clocks),
        Some(_) => Err(Error::BadSetting("AMD's interval is in clocks, from 32 to 65,535".into())),
    }
}
