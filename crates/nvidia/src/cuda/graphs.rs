//! Graphs: reading their nodes and edges, and making a changed copy.

use std::ptr;

use super::{Cuda, Graph, GraphExec, KernelLaunch, Node, Stream, Transfer, answer, call};
use crate::driver::check;
use crate::{Context, Driver, Result};

/// What a node does.
#[derive(Clone, Copy, Debug)]
pub enum NodeKind {
    /// It launches a kernel, in this context if it names one.
    Kernel(KernelLaunch, Option<Context>),
    /// It copies or fills.
    Transfer(Transfer),
    /// It runs a graph that it owns.
    Child(Graph),
    /// It gives the GPU no work of its own: it waits, signals, or calls the host.
    Ordering,
    /// A copy of it would not do the same: it owns memory, is conditional, or kernels change it.
    Inimitable,
}

/// `CUgraphEdgeData`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct EdgeData {
    from_port: u8,
    rest: [u8; 7],
}

/// One node's wait for another.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The node that is waited for.
    pub from: Node,
    /// The node that waits.
    pub to: Node,
    data: EdgeData,
}

impl Edge {
    /// A wait until the other node has ended.
    pub fn new(from: Node, to: Node) -> Self {
        Self { from, to, data: EdgeData::default() }
    }

    /// Whether it waits only until the other has started, so that the two may count on each other.
    pub fn orders_only_starts(&self) -> bool {
        const LAUNCH_ORDER: u8 = 2;
        self.data.from_port == LAUNCH_ORDER
    }
}

/// A change that the program has made to a node of an instantiated graph.
pub struct NodeChange {
    function: &'static str,
    argument: usize,
}

impl NodeChange {
    /// # Safety
    /// The driver's `function` takes a graph's node and then `argument`, which outlives this.
    pub unsafe fn new(function: &'static str, argument: usize) -> Self {
        Self { function, argument }
    }

    /// Makes the same change to a node of a graph.
    pub fn apply(&self, node: Node) -> Result<()> {
        // SAFETY: by the contract of `new`.
        unsafe {
            let change: unsafe extern "C" fn(Node, usize) -> u32 =
                Driver::load()?.function(self.function)?;
            check(self.function, change(node, self.argument))
        }
    }
}

impl Cuda {
    /// An empty graph.
    pub fn new_graph(&self) -> Result<Graph> {
        // SAFETY: as in cuda.h.
        answer(|it| unsafe { call!(self, cuGraphCreate(it, 0)) })
    }

    /// A copy of a graph.
    pub fn clone_graph(&self, graph: Graph) -> Result<Graph> {
        // SAFETY: as in cuda.h.
        answer(|it| unsafe { call!(self, cuGraphClone(it, graph)) })
    }

    /// Ends a graph of our own.
    pub fn destroy_graph(&self, graph: Graph) {
        // SAFETY: as in cuda.h.
        unsafe { (self.0.cuGraphDestroy)(graph) };
    }

    /// The node that stands for `original` in a copy of its graph.
    pub fn twin_of(&self, original: Node, clone: Graph) -> Result<Node> {
        // SAFETY: as in cuda.h.
        answer(|it| unsafe { call!(self, cuGraphNodeFindInClone(it, original, clone)) })
    }

    /// A graph's nodes.
    pub fn nodes(&self, graph: Graph) -> Result<Vec<Node>> {
        // SAFETY: as in cuda.h; the list is as long as it is said to be.
        unsafe {
            let mut count = answer(|it| call!(self, cuGraphGetNodes(graph, ptr::null_mut(), it)))?;
            let mut nodes = vec![Node::default(); count];
            if count > 0 {
                call!(self, cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count))?;
            }
            Ok(nodes)
        }
    }

    /// A graph's edges.
    pub fn edges(&self, graph: Graph) -> Result<Vec<Edge>> {
        let ask = |from, to, data, count: &mut usize| {
            // SAFETY: as in cuda.h; the lists are null, or as long as they are said to be.
            unsafe { call!(self, cuGraphGetEdges_v2(graph, from, to, data, count)) }
        };
        let mut count = answer(|it| ask(ptr::null_mut(), ptr::null_mut(), ptr::null_mut(), it))?;
        let [mut from, mut to] = [(); 2].map(|()| vec![Node::default(); count]);
        let mut data = vec![EdgeData::default(); count];
        if count > 0 {
            ask(from.as_mut_ptr(), to.as_mut_ptr(), data.as_mut_ptr(), &mut count)?;
        }
        Ok((0..count).map(|it| Edge { from: from[it], to: to[it], data: data[it] }).collect())
    }

    /// Takes the `old` edges out of a graph, and puts the `new` ones in.
    pub fn replace_edges(&self, graph: Graph, old: &[Edge], new: &[Edge]) -> Result<()> {
        let changes =
            [(old, self.0.cuGraphRemoveDependencies_v2), (new, self.0.cuGraphAddDependencies_v2)];
        for (edges, change) in changes.into_iter().filter(|(edges, _)| !edges.is_empty()) {
            let (from, to, data): (Vec<_>, Vec<_>, Vec<_>) =
                edges.iter().map(|edge| (edge.from, edge.to, edge.data)).collect();
            // SAFETY: as in cuda.h; the lists are as long as they are said to be.
            let code =
                unsafe { change(graph, from.as_ptr(), to.as_ptr(), data.as_ptr(), edges.len()) };
            check("changing a graph's edges", code)?;
        }
        Ok(())
    }

    /// What a node does.
    pub fn kind_of(&self, node: Node) -> Result<NodeKind> {
        const DEVICE_UPDATABLE: u32 = 13;
        // SAFETY: as in cuda.h, whose `CUgraphNodeType` these numbers are.
        unsafe {
            Ok(match answer(|it| call!(self, cuGraphNodeGetType(node, it)))? {
                0 => {
                    let (launch, context) = self.launch_of(node)?;
                    if self.attribute_of(node, DEVICE_UPDATABLE) == 0 {
                        NodeKind::Kernel(launch, context)
                    } else {
                        NodeKind::Inimitable
                    }
                }
                1 => NodeKind::Transfer(self.copy_of(node)?),
                2 => NodeKind::Transfer(self.fill_of(node)?),
                4 => NodeKind::Child(answer(|it| {
                    call!(self, cuGraphChildGraphNodeGetGraph(node, it))
                })?),
                3 | 5..=9 | 12 => NodeKind::Ordering,
                _ => NodeKind::Inimitable,
            })
        }
    }

    /// Makes a graph ready to launch.
    pub fn instantiate(&self, graph: Graph, flags: u64) -> Result<GraphExec> {
        // SAFETY: as in cuda.h.
        answer(|it| unsafe { call!(self, cuGraphInstantiateWithFlags(it, graph, flags)) })
    }

    /// Has launches pass over a node.
    pub fn disable_node(&self, exec: GraphExec, node: Node) -> Result<()> {
        // SAFETY: as in cuda.h.
        unsafe { call!(self, cuGraphNodeSetEnabled(exec, node, 0)) }
    }

    /// Does now what the first launch would have to.
    pub fn upload(&self, exec: GraphExec, stream: Stream) -> Result<()> {
        // SAFETY: as in cuda.h.
        unsafe { call!(self, cuGraphUpload(exec, stream)) }
    }

    /// Launches a graph of our own.
    pub fn launch_graph(&self, exec: GraphExec, stream: Stream) -> Result<()> {
        // SAFETY: as in cuda.h.
        unsafe { call!(self, cuGraphLaunch(exec, stream)) }
    }

    /// Ends an instantiated graph of our own, once its launches have run.
    pub fn destroy_exec(&self, exec: GraphExec) {
        // SAFETY: as in cuda.h.
        unsafe { (self.0.cuGraphExecDestroy)(exec) };
    }
}
