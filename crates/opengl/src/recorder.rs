//! One list of samples: the queries and the monitor around each span.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use gputally_core::backend::{Readings, Recorder};
use gputally_core::{Error, PassPlan, Quality, Raw, Result, Settings};

use crate::backend::Shared;
use crate::clock::Clock;
use crate::gl::Current;
use crate::monitor::{MonitorSpans, Selection};
use crate::queries::{Layout, QuerySpans};
use crate::support::{self, Method};

/// Where one event's value comes from.
#[derive(Clone, Copy)]
enum Origin {
    Query(Method),
    /// This place in the monitor's selection.
    Monitor(usize),
}

/// How a pass's events are collected.
pub struct PassSetup {
    origins: Vec<Origin>,
    layout: Arc<Layout>,
    selection: Option<Arc<Selection>>,
    without_bounds: bool,
}

impl PassSetup {
    /// Finds a query or a monitor counter for each of the pass's events.
    pub fn new(gl: Current, shared: &Shared, pass: &PassPlan, settings: &Settings) -> Result<Self> {
        let (mut origins, mut addresses) = (Vec::new(), Vec::new());
        for event in pass.events() {
            origins.push(if let Some(query) = shared.counters.query(event) {
                Origin::Query(support::method(gl, query).map_err(Error::Unsupported)?)
            } else {
                let absent = || Error::Unsupported(format!("the driver cannot count {event:?}"));
                addresses.push(shared.counters.address(event).ok_or_else(absent)?);
                Origin::Monitor(addresses.len() - 1)
            });
        }
        let layout = Arc::new(Layout::new(gl, methods(&origins)));
        let monitors = gl.monitors().filter(|_| !addresses.is_empty());
        let selection = monitors.map(|gl| Arc::new(Selection::new(gl, addresses)));
        Ok(Self { origins, layout, selection, without_bounds: settings.without_bounds })
    }
}

fn methods(origins: &[Origin]) -> impl Iterator<Item = Method> {
    origins.iter().filter_map(|origin| match origin {
        Origin::Query(method) => Some(*method),
        Origin::Monitor(_) => None,
    })
}

/// The OpenGL objects of one list.
pub struct Objects {
    queries: QuerySpans,
    monitors: Option<MonitorSpans>,
}

impl Objects {
    fn new(setup: &PassSetup) -> Self {
        let monitors = setup.selection.clone().map(MonitorSpans::new);
        Self { queries: QuerySpans::new(Arc::clone(&setup.layout)), monitors }
    }

    /// The monitor goes outside, since starting and stopping it takes time on the GPU.
    fn begin(&mut self, gl: Current, shared: &Shared) -> Result<()> {
        if let Some((spans, gl)) = self.monitors.as_mut().zip(gl.monitors()) {
            if shared.monitor_active.swap(true, Relaxed) {
                let cause = "another session's sample has this context's one monitor: end it first";
                return Err(Error::Busy(cause.into()));
            }
            spans.begin(gl);
        }
        gl.queries().inspect(|gl| self.queries.begin(*gl));
        Ok(())
    }

    fn end(&mut self, gl: Current, shared: &Shared) {
        gl.queries().inspect(|gl| self.queries.end(*gl));
        if self.monitors.as_mut().zip(gl.monitors()).is_some_and(|(spans, gl)| spans.end(gl)) {
            shared.monitor_active.store(false, Relaxed);
        }
    }

    fn poll(&mut self, gl: Current) -> bool {
        gl.queries().is_none_or(|gl| self.queries.poll(gl))
            && self.monitors.as_mut().zip(gl.monitors()).is_none_or(|(spans, gl)| spans.poll(gl))
    }

    /// Ends what is open, and deletes everything.
    pub fn release(mut self, gl: Current, shared: &Shared) {
        self.end(gl, shared);
        gl.queries().inspect(|gl| self.queries.release(*gl));
        if let Some((spans, gl)) = self.monitors.as_mut().zip(gl.monitors()) {
            spans.release(gl);
        }
    }
}

/// One list.
pub struct ListRecorder {
    shared: Arc<Shared>,
    setup: Arc<PassSetup>,
    objects: Objects,
    spans: usize,
    clock: Clock,
    jumps_before: u64,
    flushed: bool,
}

impl ListRecorder {
    /// A list with no spans yet.
    pub fn new(gl: Current, shared: Arc<Shared>, setup: Arc<PassSetup>) -> Self {
        let placed = methods(&setup.origins).any(|it| matches!(it, Method::Start(_)));
        let clock = gl.queries().filter(|_| placed).map(Clock::calibrated).unwrap_or_default();
        let objects = Objects::new(&setup);
        let mut recorder =
            Self { shared, setup, objects, spans: 0, clock, jumps_before: 0, flushed: false };
        recorder.jumps_before = recorder.timer_jumps(gl);
        recorder
    }

    /// Asking clears the driver's flag, which the program may want, so only timed lists ask.
    fn timer_jumps(&self, gl: Current) -> u64 {
        let timed = |method| {
            !matches!(method, Method::Count(_) | Method::Needed(_) | Method::DoubtedOverflow(_))
        };
        if methods(&self.setup.origins).any(timed) { self.shared.timer_jumps(gl) } else { 0 }
    }

    fn value(&self, span: usize, origin: Origin) -> Raw {
        match (origin, &self.objects.monitors) {
            (Origin::Query(method), _)
                if self.setup.without_bounds && self.objects.queries.is_bound(span, method) =>
            {
                Raw::Missing("after an overflow, OpenGL gives only an upper bound of it".into())
            }
            (Origin::Query(method), _) => self.objects.queries.value(span, method, &self.clock),
            (Origin::Monitor(place), Some(monitors)) => monitors.value(span, place),
            (Origin::Monitor(_), None) => Raw::Missing("the driver has no monitors".into()),
        }
    }
}

impl Recorder for ListRecorder {
    fn begin_span(&mut self) -> Result<()> {
        self.objects.begin(self.shared.gl.current()?, &self.shared)?;
        self.spans += 1;
        Ok(())
    }

    fn end_span(&mut self) -> Result<()> {
        self.objects.end(self.shared.gl.current()?, &self.shared);
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Readings>> {
        let gl = self.shared.gl.current()?;
        if !std::mem::replace(&mut self.flushed, true) {
            gl.flush();
        }
        if !self.objects.poll(gl) {
            return Ok(None);
        }
        self.clock.disjoint = self.timer_jumps(gl) != self.jumps_before;
        let this = &*self;
        let row = |span| this.setup.origins.iter().map(move |origin| this.value(span, *origin));
        let readings = Readings::exact((0..self.spans).flat_map(row).collect());
        let has_bound =
            |span| methods(&this.setup.origins).any(|it| this.objects.queries.is_bound(span, it));
        let quality = if (0..self.spans).any(has_bound) { Quality::Shared } else { Quality::Exact };
        Ok(Some(Readings { quality, ..readings }))
    }
}

impl Drop for ListRecorder {
    fn drop(&mut self) {
        self.shared.discard(std::mem::replace(&mut self.objects, Objects::new(&self.setup)));
    }
}
