//! Follows a program without CUPTI: every launch is counted in its hook, and some are timed.
//!
//! A plain launch is timed between two events. A graph is timed by running a copy of it that has a
//! stamp between each two nodes. Nothing is added to the program's kernels, and a launch that is not
//! timed reaches the driver just as it would without us.

mod arena;
mod calibration;
mod channels;
mod graphs;
mod habits;
mod holds;
mod issuing;
mod pace;
mod pending;
mod queues;
mod repeats;
mod sightings;
mod stamps;
mod station;
mod stopwatch;
mod survey;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use gputally_nvidia::cuda::{Cuda, Graph, GraphExec, Node, NodeChange, Stream};
use gputally_nvidia::{Context, Error, Result};
use gputally_spool::{Record, StackId, TraceSource};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::works::Works;
use crate::guest::Recorder;
use channels::Channels;
use graphs::{Replayable, UNFOLLOWED};
pub use issuing::Issuing;
use sightings::Sightings;
use station::Station;

pub struct Bracketed {
    cuda: &'static Cuda,
    recorder: &'static Recorder,
    works: &'static Works,
    stations: RwLock<Vec<Arc<Station>>>,
    /// An error says why a graph's launches cannot be followed.
    graphs: Mutex<FxHashMap<GraphExec, Result<Arc<Mutex<Replayable>>>>>,
    sightings: Sightings,
    pub channels: Channels,
    /// While the program's own profiler traces, it must not see our kernels, nor we its cost.
    is_paused: AtomicBool,
}

impl Bracketed {
    /// Fails if this process is not one that can be followed so. It does not call the driver.
    pub fn new(recorder: &'static Recorder, works: &'static Works) -> Result<Self> {
        let number = |name| std::env::var(name).ok()?.trim().parse::<u32>().ok();
        if number("CUDA_LAUNCH_BLOCKING").is_some_and(|it| it > 0) {
            return Err("CUDA_LAUNCH_BLOCKING is set".into());
        }
        let channels = Channels::new(number("CUDA_DEVICE_MAX_CONNECTIONS"))?;
        let (stations, graphs, sightings, is_paused) = Default::default();
        Ok(Self {
            cuda: Cuda::load()?,
            recorder,
            works,
            stations,
            graphs,
            sightings,
            channels,
            is_paused,
        })
    }

    #[inline]
    fn station(&self, context: Context) -> Result<Arc<Station>> {
        self.known_station(context).map_or_else(|| self.open_station(context), Ok)
    }

    #[inline]
    fn known_station(&self, context: Context) -> Option<Arc<Station>> {
        self.stations.read().iter().find(|it| it.context == context).cloned()
    }

    #[cold]
    fn open_station(&self, context: Context) -> Result<Arc<Station>> {
        static OPENING: Mutex<()> = Mutex::new(());
        let _alone = OPENING.lock();
        if let Some(station) = self.known_station(context) {
            return Ok(station);
        }
        let station = Arc::new(Station::open(self.cuda, context)?);
        self.works.devices.declare(station.gpu).ok_or("the driver does not list its GPU")?;
        if station.calibration.is_coarse {
            self.recorder.send(Record::TraceSource(TraceSource::CoarselyBracketed));
        }
        self.stations.write().push(Arc::clone(&station));
        self.recorder.exit_before_drivers();
        Ok(station)
    }

    fn stations(&self) -> Vec<Arc<Station>> {
        self.stations.read().clone()
    }

    pub fn forget_stream(&self, stream: Stream) {
        self.channels.remove_stream();
        self.stations.read().iter().for_each(|station| station.queues.forget(stream));
    }

    /// Whether work runs that has outlasted a [`Self::drain`].
    pub fn is_draining(&self) -> bool {
        self.stations().iter().any(|station| station.is_draining())
    }

    /// Waits for all work, and says whether it was done in time. No graph is being captured.
    pub fn drain(&self, deadline: Instant) -> bool {
        self.stations().iter().all(|station| station.drain(deadline))
    }

    pub fn set_paused(&self, is_paused: bool) {
        self.is_paused.store(is_paused, Relaxed);
    }

    /// Reports the launches that have finished.
    pub fn harvest(&self) {
        self.stations().iter().for_each(|station| station.harvest(self.recorder));
    }

    /// When the oldest call began whose work is not reported.
    pub fn unsettled_since_ns(&self) -> Option<u64> {
        self.stations().iter().filter_map(|station| station.unsettled_since_ns()).min()
    }

    pub fn finish(&self) {
        self.harvest();
        self.stations().iter().for_each(|station| station.abandon(self.recorder));
    }

    /// Called before a call that ends this context, or may end a primary one.
    pub fn before_ending(&self, context: Option<Context>) -> Ending {
        let mut stations = self.stations();
        stations.retain(|station| context.is_none_or(|context| station.context == context));
        stations.iter().for_each(|station| station.before_ending(self.recorder));
        Ending { stations, is_certain: context.is_some() }
    }

    pub fn after_ending(&self, mut ending: Ending, has_succeeded: bool) {
        let was_destroyed = ending.is_certain && has_succeeded;
        ending.stations.retain(|station| !station.after_ending(was_destroyed, self.recorder));
        if !ending.stations.is_empty() {
            let mut stations = self.stations.write();
            stations.retain(|station| station.is_alive());
            self.works.forget_functions();
            let has_ended = |gpu: &u32| stations.iter().all(|station| station.gpu != *gpu);
            let gpus = ending.stations.iter().map(|station| station.gpu).filter(has_ended);
            gpus.filter_map(|gpu| self.works.devices.memory_of(gpu))
                .for_each(|it| it.clear(self.recorder));
        }
    }
}

/// The contexts that a call under way may end.
pub struct Ending {
    stations: Vec<Arc<Station>>,
    is_certain: bool,
}

/// The program's graphs.
impl Bracketed {
    /// Why a graph cannot be followed, if it is a valid one.
    pub fn objection_to(&self, graph: Graph, flags: u64) -> Option<Error> {
        self.cuda.nodes(graph).ok()?;
        graphs::check_copyable(self.cuda, graph, flags).err()
    }

    pub fn instantiated(
        &self,
        exec: GraphExec,
        graph: Graph,
        flags: u64,
        stack_of: impl Fn(Node) -> Option<StackId>,
    ) {
        let context = self.cuda.current_context().ok_or(Error::from(UNFOLLOWED));
        let known = context.and_then(|it| self.survey(graph, flags, self.station(it)?, stack_of));
        self.remember(exec, known.map(|it| Arc::new(Mutex::new(it))));
    }

    pub fn updated(
        &self,
        exec: GraphExec,
        graph: Graph,
        stack_of: impl Fn(Node) -> Option<StackId>,
    ) {
        self.follow(exec, |old| {
            // Disabled nodes stay so, and only the driver knows which of the new ones they are.
            if old.enabled().count() < old.parts.len() {
                return Err(UNFOLLOWED.into());
            }
            let mut new = self.survey(graph, old.flags, Arc::clone(&old.station), stack_of)?;
            (new.last_queue, new.pace) = (old.last_queue, Arc::clone(&old.pace));
            *old = new;
            Ok(())
        });
    }

    pub fn changed_node(&self, exec: GraphExec, node: Node, change: Option<NodeChange>) {
        self.follow(exec, |graph| graph.change(node, change, self.works));
    }

    pub fn enabled_node(&self, exec: GraphExec, node: Node, is_enabled: bool) {
        self.follow(exec, |graph| graph.enable(node, is_enabled));
    }

    pub fn forget_graph(&self, exec: GraphExec) {
        let known = self.graphs.lock().remove(&exec);
        let _current = known.iter().flatten().next().and_then(|it| it.lock().station.enter());
        drop(known);
    }

    fn survey(
        &self,
        graph: Graph,
        flags: u64,
        station: Arc<Station>,
        stack_of: impl Fn(Node) -> Option<StackId>,
    ) -> Result<Replayable> {
        let _current = station.enter();
        Replayable::of(graph, flags, station, self.works, stack_of)
    }

    fn graph(&self, exec: GraphExec) -> Result<Arc<Mutex<Replayable>>> {
        let unseen = || Err("it has a graph that was made out of gputally's sight".into());
        self.graphs.lock().get(&exec).cloned().unwrap_or_else(unseen)
    }

    fn follow(&self, exec: GraphExec, change: impl FnOnce(&mut Replayable) -> Result<()>) {
        let Ok(graph) = self.graph(exec) else { return };
        let _current = graph.lock().station.enter();
        let changed = change(&mut graph.lock());
        changed.unwrap_or_else(|error| self.remember(exec, Err(error)));
    }

    fn remember(&self, exec: GraphExec, graph: Result<Arc<Mutex<Replayable>>>) {
        // The old one is dropped outside the lock, since that calls the driver.
        let _old = self.graphs.lock().insert(exec, graph);
    }
}
