//! What a session costs of its own, over a back end that does nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use divan::Bencher;
use divan::counter::ItemsCount;
use gputally_core::backend::{Backend, Collector, Readings, Recorder};
use gputally_core::{
    Api, Catalog, Context, ListKind, Plan, Raw, Result, SampleId, SampleType, Session, Settings,
};

#[global_allocator]
static ALLOCATOR: divan::AllocProfiler = divan::AllocProfiler::system();

const SAMPLES: [u32; 4] = [1000, 10_000, 100_000, 1_000_000];

#[derive(Clone)]
struct Idle {
    start: Instant,
    /// How long after `start` the results are ready.
    ready_after_ns: Arc<AtomicU64>,
    spans: usize,
}

impl Api for Idle {
    type Commands = ();

    fn raw((): ()) -> u64 {
        0
    }
}

impl Backend for Idle {
    fn catalog(&self, _: SampleType) -> Result<Catalog> {
        let mut catalog = Catalog::new();
        catalog.add_queries(|_| Ok(()));
        Ok(catalog)
    }

    fn start(&self, _: &Plan, _: &Settings) -> Result<Box<dyn Collector>> {
        Ok(Box::new(self.clone()))
    }
}

impl Collector for Idle {
    fn begin_list(&self, _: usize, _: u64, _: ListKind) -> Result<Box<dyn Recorder>> {
        Ok(Box::new(self.clone()))
    }
}

impl Recorder for Idle {
    fn begin_span(&mut self) -> Result<()> {
        self.spans += 1;
        Ok(())
    }

    fn end_span(&mut self) -> Result<()> {
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Readings>> {
        let ready =
            self.start.elapsed().as_nanos() >= self.ready_after_ns.load(Ordering::Relaxed).into();
        Ok(ready.then(|| Readings::exact(vec![Raw::Count(7); 2 * self.spans])))
    }
}

fn idle() -> Idle {
    Idle { start: Instant::now(), ready_after_ns: Arc::default(), spans: 0 }
}

fn recorded(backend: Idle, samples: u32) -> Session<Idle> {
    let context = Context::<Idle>::new(backend);
    let session = context.session(&context.plan(["time_ns", "input_vertices"]).unwrap()).unwrap();
    let mut list = session.passes().next().unwrap().command_list(()).unwrap();
    for id in 0..samples {
        list.sample(SampleId(id.wrapping_mul(2_654_435_761)), || ()).unwrap();
    }
    list.end().unwrap();
    session
}

/// Each item is the begin and the end of one sample, with ids in no order.
#[divan::bench(args = SAMPLES, sample_count = 10)]
fn record(bencher: Bencher, samples: u32) {
    bencher.counter(ItemsCount::new(samples)).bench_local(|| recorded(idle(), samples));
}

/// The same, and then ending the session and reading every value.
#[divan::bench(args = SAMPLES, sample_count = 10)]
fn record_and_read(bencher: Bencher, samples: u32) {
    bencher.counter(ItemsCount::new(samples)).bench_local(|| {
        let results = recorded(idle(), samples).end().unwrap().wait(Duration::MAX).unwrap();
        results.samples().map(|sample| sample.values().len()).sum::<usize>()
    });
}

/// How long after the results are ready a wait returns.
fn lateness(wait: Duration) -> Duration {
    let backend = idle();
    let pending = recorded(backend.clone(), 1).end().unwrap();
    let ready = backend.start.elapsed() + wait;
    backend.ready_after_ns.store(ready.as_nanos() as u64, Ordering::Relaxed);
    pending.wait(Duration::MAX).unwrap();
    backend.start.elapsed() - ready
}

fn main() {
    divan::main();
    let mut late: Vec<_> =
        (0..200).map(|step| lateness(Duration::from_micros(1000 + 37 * step))).collect();
    late.sort();
    println!("a wait returns late by: median {:?}, 99th percentile {:?}", late[100], late[197]);
}
