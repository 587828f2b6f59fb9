//! Gives any API the streaming samples of a device-wide source, such as NVIDIA's sampler.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Backend, Collector, RawStream, Readings, Recorder};
use crate::{
    Catalog, ClockMode, Error, ListKind, PassPlan, Plan, Quality, Raw, Result, SampleType, Settings,
};

/// Counters that stream from the whole device, whatever API does the work.
pub trait StreamSource: Send + Sync + 'static {
    /// The counters that can stream, or [`Error::Unsupported`] with the cause and the fix.
    fn catalog(&self) -> Result<Catalog>;

    /// Starts streaming the events of the plan's one pass, until the result is dropped.
    fn start(&self, plan: &Plan, settings: &Settings) -> Result<Box<dyn RunningStream>>;
}

/// A stream that has been started.
pub trait RunningStream: Send {
    /// The intervals that overlap this time, in nanoseconds since the Unix epoch, or `None` while
    /// they are not all in. It is asked only after the session has ended and all of its work is
    /// done, so the first call may stop the stream.
    fn between(&mut self, start_ns: u64, end_ns: u64) -> Result<Option<RawStream>>;
}

/// A back end whose streaming samples are cut from a [`StreamSource`].
///
/// For such a session, `backend` is started with a discrete plan of two events,
/// [`Query::StartNs`](crate::Query::StartNs) and [`Query::EndNs`](crate::Query::EndNs).
pub struct WithStream<B, S> {
    /// Records the lists, and serves every other sample type.
    pub backend: B,
    /// Gives the values.
    pub source: S,
}

impl<B: Backend, S: StreamSource> Backend for WithStream<B, S> {
    fn catalog(&self, sample_type: SampleType) -> Result<Catalog> {
        match sample_type {
            SampleType::Streaming => self.source.catalog(),
            other => self.backend.catalog(other),
        }
    }

    fn start(&self, plan: &Plan, settings: &Settings) -> Result<Box<dyn Collector>> {
        if plan.sample_type() != SampleType::Streaming {
            return self.backend.start(plan, settings);
        }
        let times = self.backend.start(&Plan::of_span_times(), settings)?;
        let stream = self.source.start(plan, settings)?;
        let shared = Shared { stream, ended: false, lists_pending: 0 };
        Ok(Box::new(StreamCollector { times, shared: Arc::new(Mutex::new(shared)) }))
    }

    fn accepts(&self, pass: &PassPlan) -> bool {
        self.backend.accepts(pass)
    }

    fn set_clock_mode(&self, mode: ClockMode) -> Result<()> {
        self.backend.set_clock_mode(mode)
    }
}

struct Shared {
    stream: Box<dyn RunningStream>,
    ended: bool,
    /// Lists that have a span, and whose times are not in yet.
    lists_pending: usize,
}

struct StreamCollector {
    times: Box<dyn Collector>,
    shared: Arc<Mutex<Shared>>,
}

impl Collector for StreamCollector {
    fn begin_list(&self, pass: usize, commands: u64, kind: ListKind) -> Result<Box<dyn Recorder>> {
        if kind == ListKind::Secondary {
            return Err(Error::Unsupported("streaming samples need a primary command list".into()));
        }
        let times = self.times.begin_list(pass, commands, kind)?;
        let shared = Arc::clone(&self.shared);
        Ok(Box::new(StreamRecorder { times, shared, has_span: false, spans: None, cut: vec![] }))
    }

    fn end(&self) -> Result<()> {
        self.times.end()?;
        self.shared.lock().ended = true;
        Ok(())
    }
}

struct StreamRecorder {
    times: Box<dyn Recorder>,
    shared: Arc<Mutex<Shared>>,
    has_span: bool,
    /// Each span's start and end, once they are in.
    spans: Option<Vec<Raw>>,
    cut: Vec<RawStream>,
}

impl Recorder for StreamRecorder {
    fn begin_span(&mut self) -> Result<()> {
        self.times.begin_span()?;
        if !std::mem::replace(&mut self.has_span, true) {
            self.shared.lock().lists_pending += 1;
        }
        Ok(())
    }

    fn end_span(&mut self) -> Result<()> {
        self.times.end_span()
    }

    fn end(&mut self) -> Result<()> {
        self.times.end()
    }

    fn read(&mut self) -> Result<Option<Readings>> {
        let mut shared = self.shared.lock();
        if self.spans.is_none() {
            self.spans = self.times.read()?.map(|readings| readings.values);
            shared.lists_pending -= usize::from(self.spans.is_some());
        }
        let (Some(spans), true, 0) = (&self.spans, shared.ended, shared.lists_pending) else {
            return Ok(None);
        };
        for span in spans.chunks_exact(2).skip(self.cut.len()) {
            match shared.stream.between(nanoseconds(&span[0])?, nanoseconds(&span[1])?)? {
                Some(stream) => self.cut.push(stream),
                None => return Ok(None),
            }
        }
        let streams = std::mem::take(&mut self.cut);
        Ok(Some(Readings { streams, quality: Quality::Sampled, ..Readings::default() }))
    }
}

fn nanoseconds(time: &Raw) -> Result<u64> {
    match time {
        Raw::Count(time) => Ok(*time),
        Raw::Real(time) => Ok(*time as u64),
        Raw::Missing(reason) => {
            Err(Error::Driver(format!("a sample cannot be placed in the stream: {reason}")))
        }
    }
}
