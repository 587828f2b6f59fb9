//! How long a site's launches take just now, going by the latest of them that were timed.

use serde::{Deserialize, Serialize};

/// A longer burst of timed launches forgets its oldest.
const MEMORY: u32 = 256;
/// A launch has stalled if it takes so many times the level, and so much longer.
const STALL: (f64, f64) = (8.0, 500_000.0);

/// The mean of a burst: of launches that were timed one after another.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Level {
    mean_ns: f64,
    /// The launches in that mean.
    count: u32,
    is_in_burst: bool,
    /// Whether a second launch has shown what the very first is worth.
    is_warm: bool,
    has_stalled: bool,
}

impl Level {
    /// How far past the level this launch is, if it is the site's first to stall. That one is likely
    /// another process's turn on the GPU, and so is left out of the level.
    #[inline]
    pub fn first_stall_ns(&self, duration_ns: f64) -> Option<f64> {
        let excess_ns = duration_ns - self.mean_ns;
        let is_stall = excess_ns > STALL.1 && duration_ns > STALL.0 * self.mean_ns;
        (is_stall && self.count > 0 && !self.has_stalled).then_some(excess_ns)
    }

    /// Adds a timed launch. Returns whether it shows the very first to have been a slow start.
    #[inline]
    pub fn add(&mut self, duration_ns: f64) -> bool {
        if self.first_stall_ns(duration_ns).is_some() {
            self.has_stalled = true;
            return false;
        }
        let was_cold = !self.is_warm && self.count > 0 && self.mean_ns > 2.0 * duration_ns;
        self.is_warm |= self.count > 0;
        let goes_on = std::mem::replace(&mut self.is_in_burst, true) && !was_cold;
        self.count = if goes_on { (self.count + 1).min(MEMORY) } else { 1 };
        self.mean_ns += (duration_ns - self.mean_ns) / f64::from(self.count);
        was_cold
    }

    /// Notes an untimed launch. Returns whether that ends a burst.
    #[inline]
    pub fn skip(&mut self) -> bool {
        std::mem::take(&mut self.is_in_burst)
    }

    pub fn mean_ns(&self) -> Option<f64> {
        (self.count > 0).then_some(self.mean_ns)
    }

    pub fn count(&self) -> u32 {
        self.count
    }
}
