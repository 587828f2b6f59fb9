//! The back end: one context's catalog, and its sessions' lists.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use gputally_core::backend::{Backend, Collector, Recorder};
use gputally_core::{Catalog, ClockMode, Error, ListKind, Plan, Result, SampleType, Settings};
use parking_lot::Mutex;

use crate::gl::{Current, Gl};
use crate::monitor::MonitorCounters;
use crate::recorder::{ListRecorder, Objects, PassSetup};
use crate::support;

const DEFAULT_CLOCKS: u32 = 0;

/// What the lists of one context share.
pub struct Shared {
    /// The context.
    pub gl: Gl,
    /// Its hardware counters.
    pub counters: MonitorCounters,
    /// A context has one active monitor at most.
    pub monitor_active: AtomicBool,
    jumps: AtomicU64,
    /// The objects of lists that were dropped while the context was not current.
    orphans: Mutex<Vec<Objects>>,
    clocks_set: AtomicBool,
}

impl Shared {
    /// How many times the timer has been seen to jump. The driver tells of each only once.
    pub fn timer_jumps(&self, gl: Current) -> u64 {
        let jumped = u64::from(gl.queries().is_some_and(|gl| gl.take_disjoint()));
        self.jumps.fetch_add(jumped, Relaxed) + jumped
    }

    /// Deletes a list's objects: now, or when the context is next current.
    pub fn discard(&self, objects: Objects) {
        self.orphans.lock().push(objects);
        self.release_orphans();
    }

    fn release_orphans(&self) {
        if let Ok(gl) = self.gl.current() {
            self.orphans.lock().drain(..).for_each(|objects| objects.release(gl, self));
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.release_orphans();
        if self.clocks_set.load(Relaxed) {
            self.gl.current().ok().and_then(|gl| gl.monitors()?.set_clocks(DEFAULT_CLOCKS));
        }
    }
}

/// Counts on one context.
pub struct GlBackend {
    shared: Arc<Shared>,
    /// Made at the start, because a catalog may be asked for on any thread.
    catalog: Catalog,
}

impl GlBackend {
    /// Asks a context, which is current, what it can count.
    pub fn new(gl: Gl, counters: MonitorCounters) -> Result<Self> {
        let current = gl.current()?;
        let mut catalog = counters.catalog();
        catalog.add_queries(|query| support::method(current, query).map(drop));
        let shared = Shared {
            gl,
            counters,
            monitor_active: false.into(),
            jumps: 0.into(),
            orphans: Mutex::default(),
            clocks_set: false.into(),
        };
        Ok(Self { shared: Arc::new(shared), catalog })
    }
}

impl Backend for GlBackend {
    fn catalog(&self, sample_type: SampleType) -> Result<Catalog> {
        match sample_type {
            SampleType::Discrete => Ok(self.catalog.clone()),
            SampleType::Streaming => {
                Err(Error::Unsupported("on OpenGL, only NVIDIA's driver streams counters".into()))
            }
            _ => Err(Error::Unsupported(
                "OpenGL cannot trace instructions: use CUDA, or Vulkan on AMD's own driver".into(),
            )),
        }
    }

    fn start(&self, plan: &Plan, settings: &Settings) -> Result<Box<dyn Collector>> {
        let gl = self.shared.gl.current()?;
        let setup = |pass| PassSetup::new(gl, &self.shared, pass, settings).map(Arc::new);
        let passes = plan.passes().iter().map(setup).collect::<Result<_>>()?;
        Ok(Box::new(GlCollector { shared: Arc::clone(&self.shared), passes }))
    }

    fn set_clock_mode(&self, mode: ClockMode) -> Result<()> {
        let left = |cause| Error::Unsupported(format!("the clocks are left as they are: {cause}"));
        let number = match mode {
            ClockMode::Profiling => 2,
            ClockMode::MinMemory => 3,
            ClockMode::MinEngine => 4,
            ClockMode::Peak => 5,
            _ => DEFAULT_CLOCKS,
        };
        match self.shared.gl.current()?.monitors().and_then(|gl| gl.set_clocks(number)) {
            None => Err(left("on OpenGL, only AMD's own driver sets them")),
            Some(false) => Err(left("the driver refused; on Linux it needs root")),
            Some(true) => {
                self.shared.clocks_set.store(number != DEFAULT_CLOCKS, Relaxed);
                Ok(())
            }
        }
    }
}

struct GlCollector {
    shared: Arc<Shared>,
    passes: Vec<Arc<PassSetup>>,
}

impl Collector for GlCollector {
    fn begin_list(&self, pass: usize, commands: u64, kind: ListKind) -> Result<Box<dyn Recorder>> {
        if (commands, kind) != (0, ListKind::Primary) {
            return Err(Error::Unsupported("OpenGL has only its one implicit list".into()));
        }
        let gl = self.shared.gl.current()?;
        self.shared.release_orphans();
        let (shared, setup) = (Arc::clone(&self.shared), Arc::clone(&self.passes[pass]));
        Ok(Box::new(ListRecorder::new(gl, shared, setup)))
    }
}
