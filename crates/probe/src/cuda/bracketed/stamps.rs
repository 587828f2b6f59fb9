//! Puts a kernel that notes the time before and after each node of a graph, and reads the times back.

use gputally_nvidia::Result;
use gputally_nvidia::cuda::{Address, Cuda, Edge, Function, Graph, Node};
use gputally_spool::Span;
use rustc_hash::FxHashMap;

use super::calibration::Calibration;
use super::stopwatch::StampWords;

/// So many stamps come first, one after another. The distance between them is what a stamp costs in
/// this graph, which depends on how the driver runs it.
const LEADING: usize = 4;

/// Where a graph's stamps go.
pub struct Stamps {
    pub words: StampWords,
    /// How many of the words are used.
    pub count: usize,
    /// For each node with work, the stamps before and after it.
    around: Vec<[usize; 2]>,
}

impl Stamps {
    /// The most that so many nodes with work can need.
    pub fn most_for(work: usize) -> usize {
        LEADING + 2 * work
    }

    /// Changes `graphs`, of which the first holds the others, so that each of `work` is timed.
    pub fn insert(
        cuda: &Cuda,
        stamp: Function,
        words: StampWords,
        graphs: &[Graph],
        work: &[Node],
    ) -> Result<Self> {
        let places: FxHashMap<_, _> = work.iter().copied().zip(0..).collect();
        let mut stamps = Self { words, count: 0, around: vec![[0; 2]; work.len()] };
        for (index, graph) in graphs.iter().copied().enumerate() {
            let (nodes, old) = (cuda.nodes(graph)?, cuda.edges(graph)?);
            let leading = if index == 0 { LEADING } else { 0 };
            let new = stamps.rewire(&nodes, &old, leading, &places, |address| {
                cuda.add_one_thread(graph, stamp, address)
            })?;
            cuda.replace_edges(graph, &old, &new)?;
        }
        Ok(stamps)
    }

    /// The edges of one graph with its stamps. In a chain, one stamp ends a node and starts the next.
    fn rewire(
        &mut self,
        nodes: &[Node],
        old: &[Edge],
        leading: usize,
        places: &FxHashMap<Node, usize>,
        mut add_node: impl FnMut(Address) -> Result<Node>,
    ) -> Result<Vec<Edge>> {
        let mut new_stamp = |count: &mut usize| {
            *count += 1;
            add_node(Address(self.words.first.0 + 8 * (*count - 1))).map(|node| (node, *count - 1))
        };
        let lead = (0..leading).map(|_| new_stamp(&mut self.count)).collect::<Result<Vec<_>>>()?;
        let mut new: Vec<_> = lead.windows(2).map(|pair| Edge::new(pair[0].0, pair[1].0)).collect();
        let mut ends = FxHashMap::default();
        let mut before: FxHashMap<Node, Vec<Node>> = FxHashMap::default();
        let mut successors: FxHashMap<Node, usize> = FxHashMap::default();
        for node in nodes.iter().filter(|node| places.contains_key(node)) {
            let end = new_stamp(&mut self.count)?;
            ends.insert(*node, end);
            new.push(Edge::new(*node, end.0));
        }
        for edge in old {
            before.entry(edge.to).or_default().push(edge.from);
            *successors.entry(edge.from).or_default() += 1;
        }
        for node in nodes.iter().copied() {
            let before = before.get(&node).map_or(&[][..], Vec::as_slice);
            let mut entry = node;
            if let Some(&place) = places.get(&node) {
                let shared = match before {
                    [only] if successors[only] == 1 => ends.get(only).copied(),
                    _ => None,
                };
                let start = shared.map_or_else(|| new_stamp(&mut self.count), Ok)?;
                self.around[place] = [start.1, ends[&node].1];
                new.push(Edge::new(start.0, node));
                if shared.is_some() {
                    continue;
                }
                entry = start.0;
            }
            let exits = before.iter().map(|it| ends.get(it).map_or(*it, |end| end.0));
            let lead = lead.last().filter(|_| before.is_empty()).map(|stamp| stamp.0);
            new.extend(exits.chain(lead).map(|exit| Edge::new(exit, entry)));
        }
        Ok(new)
    }

    /// Each node's span, from the stamps of a replay whose last stamp was at `end_ns` on the host.
    pub fn spans<'a>(
        &'a self,
        stamps: &'a [u64],
        end_ns: u64,
        calibration: &Calibration,
    ) -> impl Iterator<Item = Span> + 'a {
        let steps_ns = stamps[1..LEADING].windows(2).map(|pair| pair[1].saturating_sub(pair[0]));
        let own_ns = steps_ns.min().filter(|_| !calibration.is_coarse);
        let stamp_ns = own_ns.unwrap_or(calibration.between_stamps_ns);
        let last = stamps.iter().copied().max().unwrap_or(0);
        self.around.iter().map(move |&[start, end]| {
            let duration_ns = stamps[end].saturating_sub(stamps[start] + stamp_ns).max(1);
            Span { start_ns: end_ns.saturating_sub(last - stamps[end] + duration_ns), duration_ns }
        })
    }
}
