//! How often each site has been called, so that its first calls are timed.

use gputally_nvidia::Context;
use gputally_nvidia::cuda::KernelLaunch;
use gputally_spool::{Issued, StackId, WorkId};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::guest::mix;

const MOST_SITES: usize = 200_000;

/// A row or a bundle, a class of sizes, and where the call is made.
type Site = (u32, u32, Option<StackId>);

/// A launch as the driver is given it, and where from, in few words to hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KernelSite(usize, usize, u64, u64, u64, u64);

impl KernelSite {
    /// With no stack yet.
    pub fn new(context: Context, launch: KernelLaunch) -> Self {
        let KernelLaunch { function, grid, block, dynamic_shared_bytes, .. } = launch;
        let [x, y, z] = [0, 1, 2].map(|axis| pair(grid[axis], block[axis]));
        Self(context.0, function.0, x, y, z, dynamic_shared_bytes.into()).with_stack(None)
    }

    pub fn with_stack(mut self, stack: Option<StackId>) -> Self {
        self.5 = pair(self.5 as u32, stack.map_or(u32::MAX, |stack| stack.0));
        self
    }

    /// One word that tells it from all others, with the era of its row and its stack's outline.
    #[inline(always)]
    pub fn key(self, era: u32, outline: u64) -> u64 {
        let Self(context, function, x, y, z, rest) = self;
        [context as u64, function as u64, x, y, z, rest, era.into()].into_iter().fold(outline, mix)
    }
}

#[inline(always)]
fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

#[derive(Default)]
pub struct Sightings {
    kernels: Mutex<FxHashMap<KernelSite, Sighting>>,
    others: Mutex<FxHashMap<Site, u64>>,
}

/// It has the site's row too, so that a usual launch takes one look-up.
struct Sighting {
    work: WorkId,
    era: u32,
    count: u64,
}

/// Each of these counts a call, and gives its number; 0 if there are too many sites to tell.
impl Sightings {
    /// `None` if the site's row is not known in this era, or `takes` refuses the number. Then the
    /// call is not counted.
    #[inline]
    pub fn count_known(
        &self,
        site: KernelSite,
        era: u32,
        takes: impl Fn(u64) -> bool,
    ) -> Option<(WorkId, u64)> {
        let mut sites = self.kernels.lock();
        let known =
            sites.get_mut(&site).filter(|known| known.era == era && takes(known.count + 1))?;
        known.count += 1;
        Some((known.work, known.count))
    }

    /// Adds the calls that a thread has counted by itself.
    pub fn count_late(&self, site: KernelSite, calls: u64) {
        self.kernels.lock().entry(site).and_modify(|known| known.count += calls);
    }

    pub fn count_new(&self, site: KernelSite, work: WorkId, era: u32) -> u64 {
        let mut sites = self.kernels.lock();
        let count = match sites.get(&site) {
            None if sites.len() >= MOST_SITES => return 0,
            Some(known) if known.work == work => known.count + 1,
            _ => 1,
        };
        sites.insert(site, Sighting { work, era, count });
        count
    }

    pub fn count(&self, issued: Issued, stack: Option<StackId>) -> u64 {
        // Copies of unlike sizes are unlike work.
        let (id, class) = match issued {
            Issued::Work(work) => (work.0, 0),
            Issued::Copy(work, bytes) => (work.0, bytes.checked_ilog2().unwrap_or(0)),
            Issued::Bundle(bundle) => (bundle.0, u32::MAX),
        };
        let mut sites = self.others.lock();
        if sites.len() >= MOST_SITES && !sites.contains_key(&(id, class, stack)) {
            return 0;
        }
        let count = sites.entry((id, class, stack)).or_default();
        *count += 1;
        *count
    }
}
