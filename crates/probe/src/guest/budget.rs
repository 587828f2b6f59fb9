//! How much of the run may go into timing launches.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gputally_spool::{Mode, Settings};

/// What may be spent at once, so that a short program is timed whole.
const ALLOWANCE_NS: u64 = 2_000_000;

pub struct Budget {
    /// The run's time that pays for a nanosecond of cost; 0 if there is no limit.
    price: u64,
    /// When all that has been spent will be paid for.
    paid_at_ns: AtomicU64,
}

impl Budget {
    pub fn new(settings: &Settings) -> Self {
        let price = match settings.mode {
            Mode::Light => 200,
            Mode::Sampled if !settings.trace_all => 25,
            _ => 0,
        };
        Self { price, paid_at_ns: AtomicU64::new(0) }
    }

    /// Whether to time a launch now.
    pub fn wants_timing(&self, now_ns: u64) -> bool {
        self.paid_at_ns.load(Relaxed) <= now_ns + ALLOWANCE_NS * self.price
    }

    /// Notes what timing has cost the program.
    pub fn spend(&self, now_ns: u64, cost_ns: u64) {
        self.paid_at_ns.fetch_max(now_ns, Relaxed);
        self.paid_at_ns.fetch_add(cost_ns * self.price, Relaxed);
    }
}
