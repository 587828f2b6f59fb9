//! Streaming counters (SPM) and thread traces (SQTT).

use std::ffi::c_void;
use std::time::Duration;

use gputally_core::backend::RawStream;
use gputally_core::{
    DataType, Error, Event, Interval, ListHandle, ListKind, Plan, Raw, SampleId, SampleType,
    Settings, ZeroDivision,
};
use rustc_hash::FxHashMap;

use super::results;
use super::session::{self, Session};
use crate::boundary::{In, Out, null};
use crate::client::Client;
pub use crate::counters::spm::SpmData;
use crate::describe::result_bits;
use crate::handles::Handle;
use crate::logging::{Level, log};
use crate::status::{Outcome, Status};

/// The id under which a capture is recorded. The ABI has none for it.
const CAPTURE: SampleId = SampleId(0);

/// What an entry is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Capture {
    /// `GpaSpm*`.
    Stream,
    /// `GpaSqtt*`.
    Trace,
    /// `GpaSqttSpm*`.
    Both,
}

impl Capture {
    fn sample_type(self) -> SampleType {
        match self {
            Self::Stream => SampleType::Streaming,
            Self::Trace => SampleType::Instructions,
            Self::Both => SampleType::StreamingAndInstructions,
        }
    }

    /// Refuses a session of any other type than this one, or than both if `or_both`.
    fn check(self, session: &Session, or_both: bool) -> Outcome {
        let sample_type = session.handle.sample_type();
        if sample_type == self.sample_type() || or_both && sample_type == Self::Both.sample_type() {
            return Ok(());
        }
        Err(Error::WrongSampleType { sample_type, what: "use for this call" }.into())
    }
}

/// A capture that has begun.
pub struct OpenCapture {
    commands: u64,
    list: ListHandle,
}

/// `GpaSqttGetInstructionMask` and `GpaSqttGetComputeUnitId`.
pub fn trace_settings(id: Handle) -> Outcome<Settings> {
    let session = session::get(id)?;
    Capture::Trace.check(&session, true)?;
    Ok(session.handle.settings())
}

/// Each entry that changes a setting.
pub fn configure(id: Handle, capture: Capture, change: impl FnOnce(&mut Settings)) -> Outcome {
    let session = session::get(id)?;
    capture.check(&session, true)?;
    Ok(session.handle.configure(change)?)
}

/// `GpaSpmSetSampleInterval`.
pub fn set_interval(id: Handle, clocks: u32) -> Outcome {
    configure(id, Capture::Stream, |it| it.interval = Some(Interval::Clocks(clocks)))
}

/// `GpaSpmSetDuration`. 0 stands for as long as there is memory.
pub fn set_duration(id: Handle, nanoseconds: u32) -> Outcome {
    let duration = Some(Duration::from_nanos(nanoseconds.into())).filter(|it| !it.is_zero());
    configure(id, Capture::Stream, |it| it.stream_duration = duration)
}

/// `GpaSpmBegin`, `GpaSqttBegin` and `GpaSqttSpmBegin`: one sample on a list of its own.
pub fn begin(id: Handle, capture: Capture, commands: *mut c_void) -> Outcome {
    let session = session::get(id)?;
    capture.check(&session, false)?;
    let commands = match session.context.native.has_command_lists {
        true if commands.is_null() => return Err(null("the command list")),
        true => commands as u64,
        false => 0,
    };
    let mut open = session.capture.lock();
    if open.is_some() {
        return Err(Status::SampleAlreadyStarted.because("a capture is open: end it first"));
    }
    let list = session.handle.begin_list(0, commands, ListKind::Primary)?;
    // A further capture is a further part of the same sample.
    match list.begin_sample(CAPTURE) {
        Err(Error::DuplicateSample(_)) => list.continue_sample(CAPTURE),
        begun => begun,
    }
    .inspect_err(|_| drop(list.end()))?;
    *open = Some(OpenCapture { commands, list });
    Ok(())
}

/// `GpaSpmEnd`, `GpaSqttEnd` and `GpaSqttSpmEnd`.
pub fn end(id: Handle, capture: Capture, commands: *mut c_void) -> Outcome {
    let session = session::get(id)?;
    capture.check(&session, false)?;
    let mut open = session.capture.lock();
    let Some(OpenCapture { commands: begun_on, list }) = &*open else {
        return Err(Status::SampleNotStarted.because("no capture is open"));
    };
    if *begun_on != 0 && *begun_on != commands as u64 {
        let reason = "a capture must end on the command list that it began on";
        return Err(Status::InvalidParameter.because(reason));
    }
    list.end_sample()?;
    list.end()?;
    *open = None;
    Ok(())
}

/// `GpaSpmGetSampleResultSize` and `GpaSqttGetSampleResultSize`.
pub fn size(client: Client, id: Handle, capture: Capture, out: Out<usize>) -> Outcome {
    let session = session::get(id)?;
    capture.check(&session, true)?;
    out.check()?;
    out.set(bytes(client, &session, capture, CAPTURE)?.len())
}

/// `GpaSpmGetSampleResult` and `GpaSqttGetSampleResult`.
pub fn result(client: Client, id: Handle, capture: Capture, room: usize, out: Out<u8>) -> Outcome {
    let session = session::get(id)?;
    capture.check(&session, true)?;
    out.check()?;
    results::hand_over(&bytes(client, &session, capture, CAPTURE)?, room, out)
}

/// What `GpaGetSampleResult` gives for a sample that is not discrete.
pub fn sample_bytes(client: Client, session: &Session, sample: SampleId) -> Outcome<Vec<u8>> {
    let traces = session.handle.sample_type().traces();
    bytes(client, session, if traces { Capture::Trace } else { Capture::Stream }, sample)
}

/// The driver's own data where it has any, as GPUPerfAPI hands it over, or else a table.
fn bytes(client: Client, session: &Session, capture: Capture, id: SampleId) -> Outcome<Vec<u8>> {
    let results = results::wait(session, id)?;
    let sample = results.sample(id)?;
    let (bytes, overflowed) = if capture == Capture::Trace {
        let parts = sample.instructions()?;
        let traces: Vec<_> = parts.iter().map(|part| &part.thread_trace[..]).collect();
        (traces.concat(), parts.iter().any(|part| part.overflowed))
    } else {
        let stream = sample.stream()?;
        let raw = stream.raw();
        let own = || table(client, results.plan(), raw);
        (if raw.driver_data.is_empty() { own()? } else { raw.driver_data.clone() }, raw.overflowed)
    };
    if overflowed {
        log(Level::Message, "the capture filled its memory, so the end of it is missing");
    }
    Ok(bytes)
}

/// 8-byte words: how many intervals and counters there are, when each interval ended, and then
/// each counter's values.
fn table(client: Client, plan: &Plan, stream: &RawStream) -> Outcome<Vec<u8>> {
    let rows: Vec<_> =
        stream.values.chunks(plan.slots().max(1)).map(|row| evaluate(plan, row)).collect();
    // A float that is missing is NaN, but a count has no such mark.
    let values = rows.iter().flat_map(|row| plan.counters().iter().zip(row));
    let mut counts = values.filter(|(counter, _)| counter.data_type() == DataType::Uint64);
    counts.try_for_each(|(counter, value)| results::check_measured(counter, value))?;

    let sizes = [stream.timestamps.len() as u64, plan.counters().len() as u64];
    let words = sizes.into_iter().chain(stream.timestamps.iter().copied());
    Ok(words.chain(by_counter(client, plan, &rows)).flat_map(u64::to_ne_bytes).collect())
}

fn evaluate(plan: &Plan, events: &[Raw]) -> Vec<Raw> {
    plan.compute(events, ZeroDivision::Zero)
}

fn by_counter(client: Client, plan: &Plan, rows: &[Vec<Raw>]) -> Vec<u64> {
    let release = client.release();
    let series = plan.counters().iter().enumerate().flat_map(|(position, counter)| {
        rows.iter().map(move |row| result_bits(counter, &row[position], release))
    });
    series.collect()
}

/// `GpaSpmCalculateDerivedCounters`: each enabled counter at each timestamp, counter by counter.
pub fn calculate(
    client: Client,
    id: Handle,
    data: In<SpmData>,
    count: u32,
    out: Out<u64>,
) -> Outcome {
    let session = session::get(id)?;
    Capture::Stream.check(&session, true)?;
    out.check()?;
    let (plan, data) = (session.handle.plan()?, data.get()?);
    let (times, counters) = (data.timestamp_count as usize, plan.counters().len());
    if count as usize != times * counters {
        let reason = format_args!("{count} results are not {counters} counters at {times} times");
        return Err(Status::Failed.because(reason));
    }
    let series = event_series(&plan, &data)?;
    let row = |time: usize| series.iter().map(|it| Raw::Count(it[time].into())).collect::<Vec<_>>();
    let rows: Vec<_> = (0..times).map(|time| evaluate(&plan, &row(time))).collect();
    out.set_all(&by_counter(client, &plan, &rows))
}

/// The values of each of the plan's events, in the plan's order.
fn event_series(plan: &Plan, data: &SpmData) -> Outcome<Vec<Vec<u32>>> {
    let all: FxHashMap<_, _> = data.series()?.into_iter().collect();
    let series = |event: &Event| {
        let Event::Hardware(event) = event else {
            return Err(Status::ApiNotSupported.because("this device's streams come computed"));
        };
        let own = gputally_amd::select(plan.hardware(), *event).and_then(|it| all.get(&it));
        let reason = "the stream lacks an event of an enabled counter";
        own.cloned().ok_or_else(|| Status::InvalidParameter.because(reason))
    };
    plan.passes()[0].events().iter().map(series).collect()
}

#[cfg(test)]
mod tests {
    use gputally_core::{Catalog, Counter, DriverEvent, PlanOptions};

    use super::*;
    use crate::client::door;

    /// The words of the table of a count and a float, over intervals that end at 100 and 200.
    fn words(values: [Raw; 4]) -> Outcome<Vec<u64>> {
        let mut catalog = Catalog::new().into_own(SampleType::Streaming);
        for (id, name, data_type) in
            [(0, "count", DataType::Uint64), (1, "float", DataType::Float64)]
        {
            let event = DriverEvent { id, name: name.into(), additive: true };
            catalog.add(Counter::from_driver(event).with_data_type(data_type));
        }
        let plan = Plan::new(&catalog, catalog.counters().to_vec(), &PlanOptions::default())?;
        let stream =
            RawStream { timestamps: vec![100, 200], values: values.into(), ..Default::default() };
        let bytes = table(Client::at(door::TABLE_4), &plan, &stream)?;
        Ok(bytes.chunks(8).map(|word| u64::from_ne_bytes(word.try_into().unwrap())).collect())
    }

    #[test]
    fn a_computed_stream_is_laid_out_counter_by_counter() {
        let words =
            words([Raw::Count(1), Raw::Real(0.5), Raw::Count(2), Raw::Missing("lost".into())])
                .unwrap();
        assert_eq!(words[..7], [2, 2, 100, 200, 1, 2, 0.5f64.to_bits()]);
        assert!(words.len() == 8 && f64::from_bits(words[7]).is_nan());
    }

    #[test]
    fn a_missing_count_fails_the_stream_and_is_not_passed_off_as_0() {
        let refusal =
            words([Raw::Missing("lost".into()), Raw::Real(0.5), Raw::Count(2), Raw::Real(1.0)]);
        assert_eq!(refusal.unwrap_err().status, Status::ReadingSampleResult);
    }
}
