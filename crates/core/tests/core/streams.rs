//! Streaming samples, cut from a device-wide source.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use gputally_core::backend::{RawStream, RunningStream, StreamSource, WithStream};
use gputally_core::{
    Catalog, Context, Error, Plan, Quality, Raw, Result, Results, SampleId, SampleType, Settings,
    Value,
};

use crate::simulated::{self, Device, Gpu, Simulated};

/// Reads every 10 ns: `x1` is the time, and `x2` is 100. It has room for `stream_memory` readings.
struct Sampler(u64);

impl StreamSource for Sampler {
    fn catalog(&self) -> Result<Catalog> {
        let mut catalog = simulated::catalog();
        catalog.define("test", "counter share = x2 / x1\n unit ratio")?;
        Ok(catalog)
    }

    fn start(&self, _: &Plan, settings: &Settings) -> Result<Box<dyn RunningStream>> {
        Ok(Box::new(Self(settings.stream_memory.unwrap_or(self.0))))
    }
}

impl RunningStream for Sampler {
    fn between(&mut self, start: u64, end: u64) -> Result<Option<RawStream>> {
        let timestamps: Vec<_> =
            (start / 10 + 1..=(end / 10).min(self.0)).map(|tick| tick * 10).collect();
        let values =
            timestamps.iter().flat_map(|time| [Raw::Count(*time), Raw::Count(100)]).collect();
        Ok(Some(RawStream {
            timestamps,
            values,
            overflowed: end / 10 > self.0,
            ..RawStream::default()
        }))
    }
}

fn open() -> (Context<Simulated>, Arc<Gpu>) {
    let gpu = Arc::new(Gpu::default());
    (Context::new(WithStream { backend: Device(Arc::clone(&gpu)), source: Sampler(1000) }), gpu)
}

/// `share`, over samples that last these times in turn.
fn stream(settings: &Settings, times: &[u64]) -> Results {
    let (context, gpu) = open();
    let session = context
        .session_with(&context.plan_for(SampleType::Streaming, ["share"]).unwrap(), settings)
        .unwrap();
    let pass = session.passes().next().unwrap();
    let mut list = pass.command_list(1).unwrap();
    for (id, time) in (0..).zip(times) {
        list.sample(SampleId(id), || gpu.work(1, *time)).unwrap();
    }
    list.end().unwrap();
    assert_eq!(pass.is_complete(), Ok(false), "the stream runs until the session ends");
    let results = session.end().unwrap().wait(Duration::from_secs(5)).unwrap();
    assert_eq!(gpu.live_recorders.load(SeqCst), 0);
    results
}

#[test]
fn each_sample_has_its_own_intervals_and_a_total_from_summed_inputs() {
    let results = stream(&Settings::default(), &[30, 20]);
    let sample = results.sample(SampleId(1)).unwrap();
    let sampled = |number| vec![Value::Measured(number, Quality::Sampled)];
    let stream = sample.stream().unwrap();
    assert_eq!((stream.timestamps(), stream.overflowed()), (&[40, 50][..], false));
    assert_eq!(stream.intervals().collect::<Vec<_>>(), [sampled(2.5), sampled(2.0)]);
    assert_eq!(sample.values(), sampled(200.0 / 90.0));
}

#[test]
fn an_overflow_is_reported_and_gives_no_total() {
    let mut settings = Settings::default();
    settings.stream_memory = Some(2);
    let results = stream(&settings, &[50]);
    let sample = results.sample(SampleId(0)).unwrap();
    assert!(sample.stream().unwrap().overflowed());
    assert_eq!(sample.stream().unwrap().intervals().len(), 2);
    assert!(sample.values()[0].reason().unwrap().contains("overflowed"));
}

#[test]
fn work_between_two_readings_is_unavailable_and_not_0() {
    let values = stream(&Settings::default(), &[3]).sample(SampleId(0)).unwrap().values();
    assert_eq!(values, [Value::unavailable("the work was shorter than the interval")]);
}

#[test]
fn a_counter_that_would_need_a_second_pass_is_refused_and_not_added() {
    let (context, _) = open();
    let refusal = Error::NeedsSecondPass { counter: "x3".into() };
    assert_eq!(
        context.plan_for(SampleType::Streaming, ["x1", "x2", "x3", "share"]).err(),
        Some(refusal.clone())
    );
    let session = context.create_session(SampleType::Streaming).unwrap();
    session.enable("share").unwrap();
    assert_eq!(session.enable("x3"), Err(refusal));
    session.enable("x1").unwrap();
    assert_eq!((session.enabled().len(), session.pass_count()), (2, Ok(1)));
}
