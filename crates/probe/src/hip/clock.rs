//! The runtime's ticks as the spool's times.

use gputally_rocm::{Hsa, Ticks};
use gputally_spool::{Span, now_ns};

/// A reading of both clocks that took longer than this was interrupted.
const SLOWEST_READING_NS: u64 = 2_000;

pub struct Clock {
    hsa: Hsa,
    frequency: u64,
    /// Work has no times before this, so earlier ones were never written.
    first_tick: u64,
    offset_ns: i128,
}

impl Clock {
    pub fn new(hsa: Hsa) -> Self {
        let (frequency, first_tick) = (hsa.frequency().max(1), hsa.now());
        let mut clock = Self { hsa, frequency, first_tick, offset_ns: 0 };
        clock.offset_ns = clock.reading().1;
        clock.follow();
        clock
    }

    /// Follows a change of the system's clock. Jitter is left alone, or launches would overlap.
    pub fn follow(&mut self) {
        let (took_ns, offset_ns) = self.reading();
        if took_ns <= SLOWEST_READING_NS && offset_ns.abs_diff(self.offset_ns) > took_ns.into() {
            self.offset_ns = offset_ns;
        }
    }

    pub fn span(&self, Ticks { start, end }: Ticks) -> Option<Span> {
        (start >= self.first_tick && end >= start).then(|| Span {
            start_ns: (self.nanoseconds(start) + self.offset_ns) as u64,
            duration_ns: self.nanoseconds(end - start) as u64,
        })
    }

    fn reading(&self) -> (u64, i128) {
        let (before_ns, ticks, after_ns) = (now_ns(), self.hsa.now(), now_ns());
        let middle_ns = i128::from(before_ns.midpoint(after_ns));
        (after_ns.abs_diff(before_ns), middle_ns - self.nanoseconds(ticks))
    }

    fn nanoseconds(&self, ticks: u64) -> i128 {
        let (seconds, rest) = (ticks / self.frequency, ticks % self.frequency);
        i128::from(seconds) * 1_000_000_000 + i128::from(rest * 1_000_000_000 / self.frequency)
    }
}
