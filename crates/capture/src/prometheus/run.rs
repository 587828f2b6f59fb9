//! Counts a run's launches for a scrape.

use std::sync::Arc;

use gputally_profile::{Keyword, Launch, Portable, Sample, Span, WorkKind};
use rustc_hash::FxHashMap;

use super::Board;
use super::page::{Counters, DeviceSeries, Page, RunSeries, WorkSeries, labels};
use super::steps::LiveSteps;
use crate::registry::{Identity, Registry};
use crate::sink::Sink;
use crate::window::Event;

/// The first so many names, of a kind and on a device, get series of their own.
const MOST_NAMES: usize = 500;
const OTHERS: &str = "(other)";

/// Makes a label of a row's name, symbol and build, which no other work gets.
type Shorten = dyn FnMut(&str, Option<&str>, Option<u64>) -> String + Send;
/// A row's name, symbol and build. Its launch shapes share a series.
type Name = (Arc<str>, Option<Arc<str>>, Option<u64>);

/// Keeps a [`Board`] up to date with a run.
pub struct RunMetrics {
    board: Board,
    shorten: Box<Shorten>,
    /// The board's next page, which is put up when the timeline settles.
    page: Page,
    /// For each work, its place among the page's.
    places: Vec<Option<usize>>,
    /// By device, kind and name, which is `None` for the others.
    series: FxHashMap<(usize, WorkKind, Option<Name>), usize>,
    /// For each device, when its latest work ends.
    busy_until_ns: Vec<u64>,
    steps: LiveSteps,
}

impl RunMetrics {
    /// Starts with no launches.
    pub fn new(
        board: Board,
        shorten: impl FnMut(&str, Option<&str>, Option<u64>) -> String + Send + 'static,
    ) -> Self {
        let page = Page { run: Some(RunSeries::default()), ..Page::default() };
        board.0.lock().clone_from(&page);
        let (places, series, busy_until_ns, steps) = Default::default();
        Self { board, shorten: Box::new(shorten), page, places, series, busy_until_ns, steps }
    }

    fn run(&mut self) -> &mut RunSeries {
        self.page.run.get_or_insert_default()
    }

    fn device(&mut self, place: usize, registry: &Registry) -> &mut DeviceSeries {
        let device = &registry.devices[place];
        let new = || DeviceSeries::new(place, &device.name, device.uuid.as_deref());
        self.page.devices.entry(place).or_insert_with(new)
    }

    fn add_launch(&mut self, launch: &Launch, registry: &Registry) {
        let identity = registry.identity(launch.row);
        if identity.kind == WorkKind::Region {
            return;
        }
        let place = self.place(launch.row, registry);
        let series = &mut self.page.works[place];
        series.calls += 1;
        series.time_ns =
            series.time_ns.saturating_add(launch.place().map_or(0, |it| it.duration_ns));
        self.run().timed_calls += u64::from(launch.span.is_some());
        self.run().added_ns += u64::from(launch.added_ns);
        launch.place().inspect(|&span| self.occupy(identity.device, span, registry));
        self.steps.add_launch(launch, identity);
    }

    /// Work that overlaps counts once.
    fn occupy(&mut self, device: usize, span: Span, registry: &Registry) {
        self.busy_until_ns.resize(registry.devices.len(), 0);
        let from_ns = self.busy_until_ns[device].max(span.start_ns);
        self.busy_until_ns[device] = span.end_ns().max(from_ns);
        let busy_ns = self.device(device, registry).busy_ns.get_or_insert(0);
        *busy_ns = busy_ns.saturating_add(span.end_ns().saturating_sub(from_ns));
    }

    fn add_sample(&mut self, sample: &Sample, registry: &Registry) {
        let value = |name: &str| {
            sample.values.iter().find(|it| registry.metrics[it.0].name == name).map(|it| it.1)
        };
        self.device(sample.device, registry).add_counters(&Counters {
            seconds: sample.span.duration_ns as f64 / 1e9,
            dram_read_bytes: value(Portable::DramReadBytes.name()),
            dram_write_bytes: value(Portable::DramWriteBytes.name()),
            sm_active_percent: value(Portable::SmActivePercent.name()),
            tensor_active_percent: value(Portable::TensorActivePercent.name()),
        });
    }

    fn place(&mut self, work: usize, registry: &Registry) -> usize {
        if let Some(&Some(place)) = self.places.get(work) {
            return place;
        }
        let Identity { device, kind, name, symbol, code, .. } = registry.identity(work);
        let mut key = (*device, *kind, Some((name.clone(), symbol.clone(), *code)));
        if self.series.len() >= MOST_NAMES && !self.series.contains_key(&key) {
            key.2 = None;
        }
        let place = *self.series.entry(key).or_insert_with_key(|(.., own)| {
            let name = match own {
                Some(_) => (self.shorten)(name, symbol.as_deref(), *code),
                None => OTHERS.into(),
            };
            // A program may give its own work the name of the others.
            let name = if own.is_some() && name == OTHERS { format!("{name} [own]") } else { name };
            let device = device.to_string();
            let labels = labels(&[("name", &name), ("kind", kind.keyword()), ("device", &device)]);
            self.page.works.push(WorkSeries { labels: labels.into(), calls: 0, time_ns: 0 });
            self.page.works.len() - 1
        });
        self.places.resize(registry.works.len(), None);
        self.places[work] = Some(place);
        place
    }
}

impl Sink for RunMetrics {
    fn take(&mut self, event: &Event, registry: &Registry) {
        match event {
            Event::Launch { launch, .. } => self.add_launch(&launch.launch, registry),
            Event::Replay { launches, .. } => {
                launches.iter().for_each(|it| self.add_launch(&it.launch, registry));
            }
            Event::Call(call) => {
                self.run().added_ns += u64::from(call.added_ns);
                self.steps.add_call(call);
            }
            Event::Mark(mark) => self.steps.add_mark(mark),
            Event::Sample(sample) => self.add_sample(sample, registry),
            _ => {}
        }
    }

    fn settle(&mut self, now_ns: u64, registry: &Registry) {
        let mut memory: FxHashMap<usize, u64> = FxHashMap::default();
        registry
            .memory()
            .for_each(|((_, device), bytes)| *memory.entry(device).or_default() += bytes);
        for (device, bytes) in memory {
            self.device(device, registry).memory_bytes = Some(bytes);
        }
        let run = self.page.run.get_or_insert_default();
        self.steps.settle(now_ns, registry, |duration_ns| run.add_step(duration_ns));
        run.losses = run.losses.max(registry.lacks.losses());
        self.board.0.lock().clone_from(&self.page);
    }
}
