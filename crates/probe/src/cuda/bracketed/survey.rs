//! Lists the launches in a graph, in an order in which they can run.

use std::collections::VecDeque;

use gputally_nvidia::cuda::{Cuda, Edge, Graph, Node, NodeKind};
use gputally_nvidia::{Error, Result};
use rustc_hash::{FxHashMap, FxHashSet};

/// More branches than this share lanes.
const MOST_LANES: u32 = 256;
/// A stamp behind a kernel blocks one of the driver's channels, and it has so many.
const MOST_SIDE_BY_SIDE: usize = 8;

/// A graph's work, that of its child graphs included.
#[derive(Default)]
pub struct Survey {
    /// Each node that gives the GPU work, with its lane. The nodes of a lane never overlap.
    pub work: Vec<(Node, NodeKind, u32)>,
    /// The graph itself, and then its descendants.
    pub graphs: Vec<Graph>,
    lanes: u32,
}

/// Where a node lies in its graph.
#[derive(Clone, Copy)]
struct Place {
    lane: u32,
    /// The longest chain of nodes before it.
    depth: u32,
}

impl Survey {
    pub fn of(cuda: &Cuda, graph: Graph) -> Result<Self> {
        let mut survey = Self::default();
        if survey.add(cuda, graph, 0)? > MOST_SIDE_BY_SIDE {
            let most = MOST_SIDE_BY_SIDE;
            return Err(Error::new(format!(
                "it has a graph with over {most} kernels side by side"
            )));
        }
        Ok(survey)
    }

    /// Gives the most kernels that lie at one depth.
    fn add(&mut self, cuda: &Cuda, graph: Graph, first_lane: u32) -> Result<usize> {
        self.graphs.push(graph);
        let edges = cuda.edges(graph)?;
        if edges.iter().any(Edge::orders_only_starts) {
            return Err("it has a graph whose kernels wait for each other's start".into());
        }
        let mut widths: FxHashMap<u32, usize> = FxHashMap::default();
        for (node, Place { lane, depth }) in self.in_order(cuda.nodes(graph)?, &edges, first_lane) {
            *widths.entry(depth).or_default() += match cuda.kind_of(node)? {
                NodeKind::Child(child) => self.add(cuda, child, lane)?,
                NodeKind::Ordering => 0,
                NodeKind::Inimitable => return Err(super::graphs::INIMITABLE.into()),
                kind => {
                    self.work.push((node, kind, lane));
                    usize::from(matches!(kind, NodeKind::Kernel(..)))
                }
            };
        }
        Ok(widths.into_values().max().unwrap_or(0))
    }

    /// A node goes on in the lane of a predecessor, unless another has.
    fn in_order(
        &mut self,
        nodes: Vec<Node>,
        edges: &[Edge],
        first_lane: u32,
    ) -> Vec<(Node, Place)> {
        let mut before: FxHashMap<Node, Vec<Node>> = FxHashMap::default();
        let mut after: FxHashMap<Node, Vec<Node>> = FxHashMap::default();
        for edge in edges {
            before.entry(edge.to).or_default().push(edge.from);
            after.entry(edge.from).or_default().push(edge.to);
        }
        let mut waiting: FxHashMap<_, _> =
            before.iter().map(|(node, it)| (*node, it.len())).collect();
        let mut ready: VecDeque<_> =
            nodes.into_iter().filter(|it| !before.contains_key(it)).collect();
        let mut places: FxHashMap<Node, Place> = FxHashMap::default();
        let (mut order, mut continued) = (Vec::new(), FxHashSet::default());
        while let Some(node) = ready.pop_front() {
            let free = before.get(&node).into_iter().flatten().find(|it| continued.insert(**it));
            let lane = match free {
                Some(predecessor) => places[predecessor].lane,
                None if order.is_empty() => first_lane,
                None => {
                    self.lanes += 1;
                    self.lanes % MOST_LANES
                }
            };
            let depths = before.get(&node).into_iter().flatten().map(|it| places[it].depth + 1);
            let place = Place { lane, depth: depths.max().unwrap_or(0) };
            places.insert(node, place);
            order.push((node, place));
            for next in after.get(&node).into_iter().flatten() {
                let count = waiting.entry(*next).or_insert(1);
                *count -= 1;
                ready.extend((*count == 0).then_some(*next));
            }
        }
        order
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_branches_of_a_diamond_get_a_lane_each_and_its_end_comes_last() {
        let edges =
            [(1, 2), (1, 3), (3, 4), (2, 4)].map(|(from, to)| Edge::new(Node(from), Node(to)));
        let order = Survey::default().in_order([4, 3, 2, 1].map(Node).into(), &edges, 0);
        let order = Vec::from_iter(order.iter().map(|(node, it)| (node.0, it.lane, it.depth)));
        assert_eq!(order, [(1, 0, 0), (2, 0, 1), (3, 1, 1), (4, 1, 2)]);
    }
}
