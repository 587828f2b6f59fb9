//! Which sequences of untimed launches become bundles. A reader keeps each bundle for good, and a
//! game's frames may all differ, so only those do that come again, and only so many.

use std::hash::BuildHasher;

use gputally_spool::Member;
use rustc_hash::{FxBuildHasher, FxHashSet};

const MOST_MEMBERS: usize = 1 << 18;
const MOST_CANDIDATES: usize = 1 << 14;

/// Sequences, by their hashes.
#[derive(Default)]
pub struct Repeats {
    seen_once: FxHashSet<u64>,
    admitted: FxHashSet<u64>,
    members: usize,
}

impl Repeats {
    pub fn admit(&mut self, members: &[Member]) -> bool {
        let hash = FxBuildHasher.hash_one(members);
        if self.admitted.contains(&hash) {
            return true;
        }
        if self.seen_once.len() == MOST_CANDIDATES {
            self.seen_once.clear();
        }
        let fits = self.members + members.len() <= MOST_MEMBERS;
        if !fits || self.seen_once.insert(hash) {
            return false;
        }
        self.members += members.len();
        self.admitted.insert(hash)
    }
}

#[cfg(test)]
mod tests {
    use gputally_spool::WorkId;

    use super::*;

    #[test]
    fn only_frames_that_come_again_are_admitted_and_only_so_many() {
        let member = |n| Member { work: WorkId(n), stack: None, scope: None, counts: Vec::new() };
        let (mut repeats, frame) = (Repeats::default(), |n| vec![member(n); MOST_MEMBERS / 4]);
        let admitted =
            [0, 1, 0, 1, 2, 2, 3, 3, 4, 4, 0].map(|n| u8::from(repeats.admit(&frame(n))));
        assert_eq!(admitted, [0, 0, 1, 1, 0, 1, 0, 1, 0, 0, 1]);
    }
}
