//! How long a site's launches take just now, going by the latest of them that were timed.

use serde::{Deserialize, Serialize};

/// A longer burst of timed launches forgets its oldest.
const MEMORY: u32 = 256;

/// The mean of a burst: of launches that were timed one after another.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Level {
    mean_ns: f64,
    /// The launches in that mean.
    count: u32,
    is_in_burst: bool,
    /// Whether a second launch has shown what the very first is worth.
    is_warm: bool,
}

impl Level {
    /// Adds a timed launch. Returns whether it shows the very first to have been a slow start.
    #[inline]
    pub fn add(&mut self, duration_ns: f64) -> bool {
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
