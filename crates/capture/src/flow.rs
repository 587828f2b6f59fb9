//! The way from a file's records to those who keep them: the registry, the timeline, the windows.

use crate::registry::Registry;
use crate::sampling::News;
use crate::sink::Sink;
use crate::source::{Execution, Joined};
use crate::timeline::{Context, Outlook, Timeline};
use crate::window::{Event, Window};

pub(crate) struct Flow {
    pub registry: Registry,
    pub timeline: Timeline,
    /// The first is the run's own.
    pub windows: Vec<Window>,
    pub sinks: Vec<Box<dyn Sink>>,
    /// What the observers have yet to hear; `None` if there are none.
    pub news: Option<Vec<News>>,
}

impl Flow {
    pub fn new(registry: Registry, timeline: Timeline, window: Window) -> Self {
        Self { registry, timeline, windows: vec![window], sinks: Vec::new(), news: None }
    }

    pub fn tell(&mut self, news: impl FnOnce() -> News) {
        if let Some(all) = &mut self.news {
            all.push(news());
        }
    }

    /// Gives the windows something that need not wait for the timeline.
    pub fn show(&mut self, event: &Event) {
        self.windows.iter_mut().for_each(|window| window.take(event, &self.registry));
        self.sinks.iter_mut().for_each(|sink| sink.take(event, &self.registry));
    }

    pub fn add(&mut self, file: usize, joined: Joined) {
        let mut context = Context { file, registry: &self.registry, news: self.news.as_mut() };
        if let Some(call) = self.timeline.add(joined, &mut context) {
            self.show(&Event::Call(call));
        }
    }

    /// Adds a launch that has no call.
    #[inline]
    pub fn add_execution(&mut self, file: usize, execution: Execution) {
        let mut context = Context { file, registry: &self.registry, news: self.news.as_mut() };
        self.timeline.add_execution(execution, &mut context);
    }

    pub fn settle(&mut self, outlook: &Outlook) {
        let Self { registry, timeline, windows, sinks, news } = self;
        timeline.settle(outlook, registry, news.as_mut(), |event| {
            windows.iter_mut().for_each(|window| window.take(event, registry));
            sinks.iter_mut().for_each(|sink| sink.take(event, registry));
        });
        if outlook.horizon_ns < u64::MAX {
            windows.iter_mut().for_each(|window| window.settle(timeline.settled_ns(), registry));
            sinks.iter_mut().for_each(|sink| sink.settle(timeline.settled_ns(), registry));
        }
    }
}
