//! Where in time a launch's work may lie: five parts, each with an unknown amount at a steady rate.

use std::array;

pub(super) const PARTS: usize = 5;

/// A number for each part of a launch.
pub(super) type Parts = [f64; PARTS];

/// Work begins at a launch's traced start, and ends some 450 ns before its traced end. So the quiet
/// moment between two launches lies about this long before their boundary.
pub(super) const QUIET_NS: f64 = 250.0;

/// The parts begin this long before the traced start, and end this long before the traced end.
const LEAD_NS: f64 = 100.0;
const TAIL_NS: f64 = 300.0;

/// The bounds of a launch's parts. They are narrow at both ends, where samples mix launches.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape([f64; PARTS + 1]);

impl Shape {
    /// `freed_ns` is when its predecessor ended. Until then it can only have run its prologue.
    pub fn new(start_ns: f64, freed_ns: f64, end_ns: f64) -> Self {
        const NARROWEST_NS: f64 = 300.0;
        let (start_ns, freed_ns, end_ns) =
            (start_ns - LEAD_NS, freed_ns - LEAD_NS, end_ns - TAIL_NS);
        let last = end_ns.max(start_ns + NARROWEST_NS);
        let first = freed_ns.max(start_ns).min(last - NARROWEST_NS);
        let fifth = (last - first) / 5.0;
        let (outer, inner) = (fifth.min(500.0), (2.0 * fifth).min(1500.0));
        Self([start_ns, first + outer, first + inner, last - inner, last - outer, last])
    }

    /// Reaches into the pauses beside it, since timing from outside places a launch less sharply.
    pub fn widened(mut self, pause_before_ns: f64, pause_after_ns: f64) -> Self {
        let reach = |pause_ns: f64| (pause_ns / 2.0 - 100.0).clamp(0.0, 800.0);
        self.0[0] -= reach(pause_before_ns);
        self.0[PARTS] += reach(pause_after_ns);
        self
    }

    /// Each part's share of the time of a launch that takes this long.
    pub fn widths(duration_ns: f64) -> Parts {
        let Self(bounds) = Self::new(0.0, 0.0, duration_ns);
        array::from_fn(|part| (bounds[part + 1] - bounds[part]) / (bounds[PARTS] - bounds[0]))
    }

    pub fn start_ns(&self) -> f64 {
        self.0[0]
    }

    pub fn end_ns(&self) -> f64 {
        self.0[PARTS]
    }

    /// How long it runs within a stretch of time.
    pub fn overlap_ns(&self, from_ns: f64, to_ns: f64) -> f64 {
        (to_ns.min(self.end_ns()) - from_ns.max(self.start_ns())).max(0.0)
    }

    /// The share of each part that lies in a stretch of time.
    pub fn shares(&self, from_ns: f64, to_ns: f64) -> Parts {
        array::from_fn(|part| {
            let (start, end) = (self.0[part], self.0[part + 1]);
            (to_ns.min(end) - from_ns.max(start)).max(0.0) / (end - start)
        })
    }

    /// The share of each part that may be counted on the wrong side of a sample's edge: what lies
    /// within the clocks' jitter, and some of the part that is cut, whose rate is not truly steady.
    pub fn doubt_at(&self, edge_ns: f64) -> Parts {
        const JITTER_NS: f64 = 150.0;
        let near = self.shares(edge_ns - JITTER_NS, edge_ns + JITTER_NS);
        let before = self.shares(f64::MIN, edge_ns);
        array::from_fn(|part| near[part] + 0.3 * before[part] * (1.0 - before[part]))
    }
}

pub(super) fn dot(a: &[f32; PARTS], b: &Parts) -> f64 {
    a.iter().zip(b).map(|(a, b)| f64::from(*a) * b).sum()
}
