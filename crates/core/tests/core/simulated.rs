//! A GPU on which work is a number, and the counter with id `n` counts `n` times the work.

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use gputally_core::backend::{Backend, Collector, Readings, Recorder};
use gputally_core::{
    Api, Block, Catalog, Context, Counter, DataType, Driver, DriverEvent, Error, Event, Hardware,
    Instructions, ListKind, PassPlan, Plan, Query, Raw, Result, SampleType, Settings,
};

pub struct Simulated;

impl Api for Simulated {
    type Commands = u64;

    fn raw(commands: u64) -> u64 {
        commands
    }
}

#[derive(Default)]
pub struct Gpu {
    /// The work recorded so far into each command list.
    work: Mutex<HashMap<u64, u64>>,
    pub stalled: AtomicBool,
    /// Makes the next span fail to begin.
    pub out_of_queries: AtomicBool,
    pub live_recorders: AtomicUsize,
    /// The most events in a pass that the driver takes, unless it is 0.
    pub largest_pass: AtomicUsize,
    pub settings: Mutex<Settings>,
}

impl Gpu {
    pub fn work(&self, commands: u64, amount: u64) {
        *self.work.lock().unwrap().entry(commands).or_default() += amount;
    }

    fn total(&self, commands: u64) -> u64 {
        self.work.lock().unwrap().get(&commands).copied().unwrap_or_default()
    }
}

pub fn open() -> (Context<Simulated>, Arc<Gpu>) {
    let gpu = Arc::new(Gpu::default());
    (Context::new(Device(Arc::clone(&gpu))), gpu)
}

pub fn driver_counter(name: &str, id: u64) -> Counter {
    let event = DriverEvent { id, name: name.into(), additive: name != "ratio" };
    Counter::from_driver(event).with_data_type(DataType::Uint64)
}

/// Counts two events at a time, and `slow` in two passes.
pub struct TwoAtATime;

impl Driver for TwoAtATime {
    fn passes(&self, events: &[Event]) -> Result<usize> {
        let is_slow = |event: &Event| matches!(event, Event::Driver(it) if &*it.name == "slow");
        Ok(events.len().div_ceil(2) + usize::from(events.iter().any(is_slow)))
    }
}

/// `x1` to `x4`, `ratio` and `slow` from the driver, and a block `B` of 100 instances.
pub fn catalog() -> Catalog {
    let mut catalog = Catalog::new();
    let block =
        Block { name: "B".into(), instances: 100, counters: 4, events: 8, ..Block::default() };
    catalog.set_hardware(Hardware { blocks: vec![block], ..Hardware::default() });
    (1..=4).for_each(|id| catalog.add(driver_counter(&format!("x{id}"), id)));
    catalog.add(driver_counter("ratio", 5));
    catalog.add(driver_counter("slow", 6));
    catalog.set_driver(Arc::new(TwoAtATime));
    catalog
}

pub struct Device(pub Arc<Gpu>);

impl Backend for Device {
    fn catalog(&self, sample_type: SampleType) -> Result<Catalog> {
        match sample_type {
            SampleType::Discrete => Ok(catalog()),
            SampleType::Instructions => Ok(Catalog::new()),
            _ => Err(Error::Unsupported("no streams".into())),
        }
    }

    fn start(&self, plan: &Plan, settings: &Settings) -> Result<Box<dyn Collector>> {
        *self.0.settings.lock().unwrap() = settings.clone();
        Ok(Box::new(Running(Arc::clone(&self.0), plan.clone())))
    }

    fn accepts(&self, pass: &PassPlan) -> bool {
        let largest = self.0.largest_pass.load(Ordering::SeqCst);
        largest == 0 || pass.events().len() <= largest
    }
}

struct Running(Arc<Gpu>, Plan);

impl Collector for Running {
    fn begin_list(&self, pass: usize, commands: u64, _: ListKind) -> Result<Box<dyn Recorder>> {
        self.0.live_recorders.fetch_add(1, Ordering::SeqCst);
        let (gpu, events) = (Arc::clone(&self.0), self.1.passes()[pass].events().to_vec());
        Ok(Box::new(List { gpu, events, commands, begun_at: None, ended: false, spans: vec![] }))
    }
}

/// It asserts what the traits promise a back end.
struct List {
    gpu: Arc<Gpu>,
    events: Vec<Event>,
    commands: u64,
    begun_at: Option<u64>,
    ended: bool,
    spans: Vec<(u64, u64)>,
}

impl Recorder for List {
    fn begin_span(&mut self) -> Result<()> {
        assert!(self.begun_at.is_none() && !self.ended);
        if self.gpu.out_of_queries.swap(false, Ordering::SeqCst) {
            return Err(Error::Driver("out of queries".into()));
        }
        self.begun_at = Some(self.gpu.total(self.commands));
        Ok(())
    }

    fn end_span(&mut self) -> Result<()> {
        self.spans.push((self.begun_at.take().unwrap(), self.gpu.total(self.commands)));
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        assert!(self.begun_at.is_none() && !std::mem::replace(&mut self.ended, true));
        Ok(())
    }

    fn copy_spans(&mut self, secondary: &mut dyn Any) -> Result<()> {
        let secondary: &Self = secondary.downcast_ref().unwrap();
        assert!(secondary.ended && secondary.events == self.events && self.begun_at.is_none());
        self.spans.extend(&secondary.spans);
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Readings>> {
        assert!(self.ended && !self.spans.is_empty());
        let mut readings = Readings::default();
        for (start, end) in &self.spans {
            readings.values.extend(self.events.iter().map(|event| match event {
                Event::Query(Query::StartNs) => Raw::Count(*start),
                Event::Query(Query::EndNs) => Raw::Count(*end),
                Event::Driver(event) => Raw::Count(event.id * (end - start)),
                _ => Raw::Count(end - start),
            }));
            let mut instructions = Instructions::default();
            instructions.thread_trace.push((end - start) as u8);
            readings.instructions.push(instructions);
        }
        Ok((!self.gpu.stalled.load(Ordering::SeqCst)).then_some(readings))
    }
}

impl Drop for List {
    fn drop(&mut self) {
        self.gpu.live_recorders.fetch_sub(1, Ordering::SeqCst);
    }
}
