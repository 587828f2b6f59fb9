//! Where the program made each node of its graphs.

use gputally_nvidia::cuda::{Graph, Node};
use gputally_spool::StackId;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// Past so many nodes in graphs that are not destroyed, all are forgotten.
const MOST_NODES: usize = 1 << 20;

type NodeStacks = FxHashMap<Node, StackId>;

#[derive(Default)]
pub struct Origins {
    /// With a count of the nodes in them.
    graphs: Mutex<(FxHashMap<Graph, NodeStacks>, usize)>,
    /// By CUPTI's id for the node of an instantiated graph.
    instances: Mutex<FxHashMap<u64, StackId>>,
}

impl Origins {
    pub fn add(&self, graph: Graph, node: Node, stack: Option<StackId>) {
        let (graphs, count) = &mut *self.graphs.lock();
        if *count >= MOST_NODES {
            (*graphs, *count) = Default::default();
        }
        if let Some(stack) = stack {
            *count += usize::from(graphs.entry(graph).or_default().insert(node, stack).is_none());
        }
    }

    pub fn of(&self, graph: Graph, node: Node) -> Option<StackId> {
        self.graphs.lock().0.get(&graph)?.get(&node).copied()
    }

    pub fn forget(&self, graph: Graph) {
        let (graphs, count) = &mut *self.graphs.lock();
        *count -= graphs.remove(&graph).map_or(0, |nodes| nodes.len());
    }

    pub fn add_instance(&self, id: u64, stack: StackId) {
        let mut instances = self.instances.lock();
        if instances.len() >= MOST_NODES {
            instances.clear();
        }
        instances.insert(id, stack);
    }

    pub fn of_instance(&self, id: u64) -> Option<StackId> {
        self.instances.lock().get(&id).copied()
    }
}
