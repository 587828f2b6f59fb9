//! What is known of an instantiated graph, and the stamped copy that runs in its place when it is timed.
//!
//! The program's own graph is never changed. Its changes are made to the copy as well.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gputally_nvidia::Result;
use gputally_nvidia::cuda::{Cuda, Graph, GraphExec, Node, NodeChange, NodeKind};
use gputally_spool::{BundleId, Member, StackId};
use rustc_hash::FxHashMap;

use super::pace::Pace;
use super::queues::QueueKey;
use super::stamps::Stamps;
use super::station::Station;
use super::survey::Survey;
use crate::cuda::works::{self, Works};
use crate::guest::Recorder;

pub const INIMITABLE: &str = "it has a graph that cannot be copied: one with conditions or allocations, or that kernels change";

/// A copy takes some kilobytes of the GPU's memory for each node. Past so many nodes in all, one is
/// ended after each use.
const MOST_KEPT_NODES: usize = 20_000;
static KEPT_NODES: AtomicUsize = AtomicUsize::new(0);

/// Fails, with the reason, if no copy could stand in for this graph.
pub fn check_copyable(cuda: &Cuda, graph: Graph, flags: u64) -> Result<()> {
    check_flags(flags)?;
    Survey::of(cuda, graph).map(drop)
}

fn check_flags(flags: u64) -> Result<()> {
    const DEVICE_LAUNCH: u64 = 4;
    if flags & DEVICE_LAUNCH == 0 { Ok(()) } else { Err(INIMITABLE.into()) }
}

/// One launch within a graph.
#[derive(Clone)]
pub struct Part {
    pub member: Member,
    pub lane: u32,
    pub is_enabled: bool,
}

pub struct Replayable {
    pub station: Arc<Station>,
    pub flags: u64,
    pub parts: Arc<Vec<Part>>,
    /// Where it was last launched.
    pub last_queue: Option<QueueKey>,
    pub pace: Arc<Pace>,
    cuda: &'static Cuda,
    /// Our clone of the graph, and then the graphs within it.
    graphs: Vec<Graph>,
    /// The node of each part, in the clone.
    nodes: Vec<Node>,
    /// For each of the program's nodes, its twin in the clone, and its part if it has one.
    twins: FxHashMap<Node, (Node, Option<usize>)>,
    bundle: Option<BundleId>,
    /// `Some(None)` if the clone could not be stamped, and is of no more use.
    stamps: Option<Option<Arc<Stamps>>>,
    copy: Option<GraphExec>,
}

impl Replayable {
    /// `stack_of` tells where the program made a node. The station's context is current.
    pub fn of(
        graph: Graph,
        flags: u64,
        station: Arc<Station>,
        works: &Works,
        stack_of: impl Fn(Node) -> Option<StackId>,
    ) -> Result<Self> {
        let cuda = station.cuda;
        let originals = cuda.nodes(graph)?;
        check_flags(flags)?;
        let clone = cuda.clone_graph(graph).map_err(|_| INIMITABLE)?;
        let (parts, pace, nodes, twins) = Default::default();
        let (last_queue, bundle, stamps, copy) = Default::default();
        let graphs = vec![clone];
        #[rustfmt::skip]
        let mut this = Self {
            station, flags, parts, last_queue, pace, cuda, graphs, nodes, twins, bundle, stamps, copy,
        };

        let survey = Survey::of(cuda, clone)?;
        let mut parts = Vec::new();
        for &(node, kind, lane) in &survey.work {
            this.nodes.push(node);
            parts.push(Part { member: this.member(kind, works)?, lane, is_enabled: true });
        }
        let places: FxHashMap<_, _> = this.nodes.iter().copied().zip(0..).collect();
        for original in originals {
            let twin = cuda.twin_of(original, clone)?;
            let place: Option<usize> = places.get(&twin).copied();
            place.into_iter().for_each(|place| parts[place].member.stack = stack_of(original));
            this.twins.insert(original, (twin, place));
        }
        (this.parts, this.graphs) = (parts.into(), survey.graphs);
        Ok(this)
    }

    fn member(&self, kind: NodeKind, works: &Works) -> Result<Member> {
        let Station { context, gpu, .. } = *self.station;
        let (work, counts) = match kind {
            NodeKind::Kernel(_, Some(other)) if other != context => {
                return Err("it has a graph with work for several GPUs".into());
            }
            NodeKind::Kernel(launch, _) => {
                (works.launched(self.cuda, context, gpu, launch)?.0, Vec::new())
            }
            NodeKind::Transfer(transfer) => {
                (works.transfer(gpu, self.cuda.route_of(transfer).0), works::copied(transfer.bytes))
            }
            _ => return Err(INIMITABLE.into()),
        };
        Ok(Member { work, stack: None, scope: None, counts })
    }

    pub fn enabled(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| part.is_enabled)
    }

    /// What a replay that is only counted stands for.
    pub fn bundle(&mut self, recorder: &Recorder) -> BundleId {
        let members = || self.enabled().map(|part| part.member.clone()).collect::<Vec<_>>();
        *self.bundle.insert(self.bundle.unwrap_or_else(|| recorder.bundle(&members())))
    }

    /// Follows a change of one of the program's nodes.
    pub fn change(&mut self, node: Node, change: Option<NodeChange>, works: &Works) -> Result<()> {
        let ((twin, place), change) =
            self.twins.get(&node).copied().zip(change).ok_or(UNFOLLOWED)?;
        change.apply(twin)?;
        if let Some(place) = place {
            let member = self.member(self.cuda.kind_of(twin)?, works)?;
            let old = &mut Arc::make_mut(&mut self.parts)[place].member;
            let member = Member { stack: old.stack, ..member };
            self.bundle.take_if(|_| std::mem::replace(old, member) != *old);
        }
        self.end_copy();
        Ok(())
    }

    pub fn enable(&mut self, node: Node, is_enabled: bool) -> Result<()> {
        let place = self.twins.get(&node).and_then(|(_, place)| *place).ok_or(UNFOLLOWED)?;
        Arc::make_mut(&mut self.parts)[place].is_enabled = is_enabled;
        self.bundle = None;
        self.end_copy();
        Ok(())
    }

    /// The stamped copy, if one can be had. The station's context is current.
    pub fn stamped(&mut self) -> Option<(GraphExec, Arc<Stamps>)> {
        const USE_NODE_PRIORITY: u64 = 8;
        if self.stamps.is_none() {
            let (stamp, words) = self.station.stamping(Stamps::most_for(self.nodes.len()))?;
            let stamps = Stamps::insert(self.cuda, stamp, words, &self.graphs, &self.nodes);
            self.stamps = Some(stamps.ok().map(Arc::new));
        }
        let stamps = self.stamps.clone()??;
        if self.copy.is_none() {
            let copy =
                self.cuda.instantiate(self.graphs[0], self.flags & USE_NODE_PRIORITY).ok()?;
            self.copy = Some(copy);
            KEPT_NODES.fetch_add(self.nodes.len(), Relaxed);
            let mut disabled = self.nodes.iter().zip(&*self.parts).filter(|(_, it)| !it.is_enabled);
            let disabled = disabled.try_for_each(|(node, _)| self.cuda.disable_node(copy, *node));
            if disabled.and_then(|()| self.station.upload(copy)).is_err() {
                self.end_copy();
            }
        }
        Some((self.copy?, stamps))
    }

    /// Called once the copy has been launched.
    pub fn spare_memory(&mut self) {
        if KEPT_NODES.load(Relaxed) > MOST_KEPT_NODES {
            self.end_copy();
        }
    }

    fn end_copy(&mut self) {
        if let Some(copy) = self.copy.take() {
            KEPT_NODES.fetch_sub(self.nodes.len(), Relaxed);
            if self.station.is_alive() {
                self.cuda.destroy_exec(copy);
            }
        }
    }
}

pub const UNFOLLOWED: &str = "it changes a graph in a way that gputally cannot repeat";

impl Drop for Replayable {
    fn drop(&mut self) {
        self.end_copy();
        if self.station.is_alive() {
            self.cuda.destroy_graph(self.graphs[0]);
        }
    }
}
