//! How long a graph and its stamped copy last took, and so what timing its nodes costs.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Past so many times the stamps' own time, a difference is taken for a change in the graph's work.
const MOST_COST_IN_STAMPS: u64 = 8;

/// Each is 0 until it is timed.
#[derive(Default)]
pub struct Pace {
    original_ns: AtomicU64,
    copy_ns: AtomicU64,
    replay_ns: AtomicU64,
}

impl Pace {
    pub fn note_original(&self, duration_ns: u64) {
        self.original_ns.store(duration_ns, Relaxed);
        self.replay_ns.store(duration_ns, Relaxed);
    }

    /// `work_ns` is the part that the program's nodes took.
    pub fn note_copy(&self, duration_ns: u64, work_ns: u64) {
        self.copy_ns.store(duration_ns, Relaxed);
        self.replay_ns.store(work_ns, Relaxed);
    }

    /// About what a replay takes without us.
    pub fn replay_ns(&self) -> u64 {
        self.replay_ns.load(Relaxed)
    }

    /// How much longer the copy runs. Beside their own time, stamps cost the overlap of neighbours.
    pub fn cost_of_copy_ns(&self, stamps_ns: u64) -> u64 {
        match self.original_ns.load(Relaxed) {
            0 => stamps_ns,
            original_ns => (self.copy_ns.load(Relaxed).saturating_sub(original_ns))
                .clamp(stamps_ns, MOST_COST_IN_STAMPS * stamps_ns),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_costs_its_stamps_until_the_original_shows_more() {
        let pace = Pace::default();
        pace.note_copy(9800, 9500);
        assert_eq!((pace.cost_of_copy_ns(300), pace.replay_ns()), (300, 9500));
        pace.note_original(9200);
        assert_eq!((pace.cost_of_copy_ns(300), pace.replay_ns()), (600, 9200));
        pace.note_original(100);
        assert_eq!(pace.cost_of_copy_ns(300), 2400);
    }
}
