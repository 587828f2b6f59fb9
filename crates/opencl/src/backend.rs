//! Times each sample between two barriers on the program's queue.

use std::sync::{Arc, Mutex, PoisonError};

use gputally_core::backend::{Backend, Collector, Readings, Recorder};
use gputally_core::{Catalog, Error, ListKind, Plan, Query, Raw, Result, SampleType, Settings};

use crate::cl::{Event, Object, OwnedQueue, PROFILING, Progress, Queue, Word};
use crate::clock::{Clock, now_ns};

pub fn catalog() -> Catalog {
    let mut catalog = Catalog::new();
    catalog.add_queries(|query| match query {
        Query::TimeNs => Ok(()),
        Query::ComputeInvocations => {
            Err("OpenCL has no such query; `gputally run` reports it".into())
        }
        _ => Err("OpenCL has no graphics pipeline".into()),
    });
    catalog
}

/// The back end of one queue.
pub struct QueueBackend(Arc<Timer>);

struct Timer {
    queue: OwnedQueue,
    /// Has the times, where the program's queue was made without profiling.
    sibling: Option<OwnedQueue>,
    /// Clearing this is the least work that has times: NVIDIA gives barriers and markers none.
    word: Word,
    clock: Mutex<Clock>,
}

impl QueueBackend {
    pub fn new(queue: Object<Queue>) -> Result<Self> {
        let has_profiling = queue.properties()? & PROFILING != 0;
        let sibling = (!has_profiling).then(|| queue.sibling_with_profiling()).transpose()?;
        let (word, clock) = (queue.new_word()?, Mutex::default());
        Ok(Self(Arc::new(Timer { queue: queue.share()?, sibling, word, clock })))
    }
}

impl Backend for QueueBackend {
    fn catalog(&self, sample_type: SampleType) -> Result<Catalog> {
        match sample_type {
            SampleType::Discrete => Ok(catalog()),
            other => Err(Error::Unsupported(format!(
                "this OpenCL driver has no {other} samples: use discrete ones"
            ))),
        }
    }

    fn start(&self, plan: &Plan, _: &Settings) -> Result<Box<dyn Collector>> {
        Ok(Box::new(Session { timer: Arc::clone(&self.0), plan: plan.clone() }))
    }
}

struct Session {
    timer: Arc<Timer>,
    plan: Plan,
}

impl Collector for Session {
    fn begin_list(&self, pass: usize, _: u64, kind: ListKind) -> Result<Box<dyn Recorder>> {
        if kind == ListKind::Secondary {
            return Err(Error::Unsupported("OpenCL has no secondary command lists".into()));
        }
        let events = self.plan.passes()[pass].events().to_vec();
        Ok(Box::new(List { timer: Arc::clone(&self.timer), events, edges: Vec::new() }))
    }
}

/// A point in the queue, between all earlier commands and all later ones.
struct Edge {
    event: Event,
    enqueued_ns: u64,
}

impl Timer {
    fn edge(&self) -> Result<Edge> {
        let queue = self.queue.get();
        let reached = queue.barrier(None)?;
        let sibling = self.sibling.as_ref().map(OwnedQueue::get);
        // An event must have been flushed before another queue may wait for it.
        sibling.map(|_| queue.flush()).transpose()?;
        let enqueued_ns = now_ns();
        let event = sibling.unwrap_or(queue).clear(&self.word, &reached)?;
        sibling.map(|sibling| sibling.flush()).transpose()?;
        queue.barrier(Some(&event))?;
        Ok(Edge { event, enqueued_ns })
    }

    /// When a complete edge was passed: on the device's clock, and on the host's.
    fn times(&self, edge: &Edge) -> Result<(u64, u64)> {
        if edge.event.progress() == Progress::Failed {
            return Err(Error::Driver("a command in or before the sample failed".into()));
        }
        let mut times = edge.event.times()?;
        times.start = times.end;
        let mut clock = self.clock.lock().unwrap_or_else(PoisonError::into_inner);
        match times.end {
            0 => Err(Error::Driver("this driver does not time its commands".into())),
            end => Ok((end, clock.start_of(times, edge.enqueued_ns, now_ns()))),
        }
    }
}

struct List {
    timer: Arc<Timer>,
    events: Vec<gputally_core::Event>,
    /// Each span's beginning, then its end.
    edges: Vec<Edge>,
}

impl List {
    fn value(event: &gputally_core::Event, [begin, end]: [(u64, u64); 2]) -> Result<u64> {
        let backwards = || Error::Driver("the driver's clock ran backwards".into());
        let duration = end.0.checked_sub(begin.0).ok_or_else(backwards)?;
        match event {
            gputally_core::Event::Query(Query::TimeNs) => Ok(duration),
            gputally_core::Event::Query(Query::StartNs) => Ok(begin.1),
            gputally_core::Event::Query(Query::EndNs) => Ok(begin.1.saturating_add(duration)),
            _ => Err(Error::Unsupported("OpenCL measures only time".into())),
        }
    }
}

impl Recorder for List {
    fn begin_span(&mut self) -> Result<()> {
        self.timer.edge().map(|edge| self.edges.push(edge))
    }

    fn end_span(&mut self) -> Result<()> {
        self.timer.edge().map(|edge| self.edges.push(edge))
    }

    /// Without a flush, a program that only waits for the results could wait forever.
    fn end(&mut self) -> Result<()> {
        self.timer.queue.get().flush()
    }

    fn read(&mut self) -> Result<Option<Readings>> {
        if self.edges.iter().rev().any(|edge| edge.event.progress() == Progress::Pending) {
            return Ok(None);
        }
        let mut values = Vec::new();
        for span in self.edges.chunks_exact(2) {
            let times = self
                .timer
                .times(&span[0])
                .and_then(|begin| Ok([begin, self.timer.times(&span[1])?]));
            values.extend(self.events.iter().map(|event| {
                let value = times.clone().and_then(|times| Self::value(event, times));
                value.map_or_else(|error| Raw::Missing(error.to_string().into()), Raw::Count)
            }));
        }
        Ok(Some(Readings::exact(values)))
    }
}
