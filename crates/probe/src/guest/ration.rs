//! Spends the budget on whole frames. Its credit comes as the program waits, so call by call it
//! would go to each frame's first draws, which say little of the rest.

use std::hash::{BuildHasher, Hash};

use gputally_spool::now_ns;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Gate, Recorder};

/// So many untimed calls are worth timing as a whole, even where they end no frame.
pub const LEAST_IN_STRETCH: u64 = 64;
/// Frames may take so many times a kernel's share, since their counts come only with their times.
const SHARES: u64 = 3;
/// Past so many, each site is new again.
const MOST_SITES: usize = 1 << 17;

#[derive(Default)]
pub struct Ration {
    frame: u64,
    /// Whether this frame is measured, once it has had work.
    is_chosen: Option<bool>,
    sites: FxHashMap<u64, Sighting>,
}

/// A site in the frames that are not measured.
#[derive(Default)]
struct Sighting {
    frames: u64,
    last_frame: u64,
    /// It holds for all of that frame, whatever becomes of the credit.
    is_chosen: bool,
}

impl Ration {
    /// Whether all of this frame is measured.
    #[inline]
    pub fn takes_frame(&mut self, gate: &Gate) -> bool {
        *self.is_chosen.get_or_insert_with(|| gate.budget().wants_timing(now_ns()))
    }

    /// Whether a site's calls are measured in a frame that is not, so that no rare one is missed.
    #[inline]
    pub fn takes_site(&mut self, gate: &Gate, site: impl Hash) -> bool {
        if self.sites.len() == MOST_SITES {
            self.sites.clear();
        }
        let seen = self.sites.entry(FxBuildHasher.hash_one(site)).or_default();
        if seen.frames == 0 || seen.last_frame != self.frame {
            let frames = seen.frames + 1;
            let is_chosen = gate.budget().is_rare(frames);
            *seen = Sighting { frames, last_frame: self.frame, is_chosen };
        }
        seen.is_chosen
    }

    pub fn end_frame(&mut self) {
        (self.frame, self.is_chosen) = (self.frame + 1, None);
    }
}

impl Recorder {
    /// Notes what measuring the work of a frame has cost the program.
    pub fn spend_on_frame(&self, at_ns: u64, cost_ns: u64) {
        let shares = if self.gate().is_light() { 1 } else { SHARES };
        self.gate().budget().spend(at_ns, cost_ns / shares);
    }
}
