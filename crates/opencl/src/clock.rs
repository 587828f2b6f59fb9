//! Places a device's times on the host's clock.
//!
//! A command is stamped as queued within the call that enqueues it, so the host's time just before
//! that call, less the stamp, is a lower bound of the offset between the clocks. The best bound so
//! far is off only by the quickest way from a call's start to its stamp. This needs nothing of the
//! driver, and most have no `clGetDeviceAndHostTimer`.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::cl::Times;

/// Two clocks drift apart by less than one part in this many, so an old bound loses that much.
const DRIFT: i128 = 20_000;

/// The host's time, in nanoseconds since the Unix epoch.
pub fn now_ns() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

/// One device's clock.
#[derive(Default)]
pub struct Clock {
    /// The device's time at the last estimate, and the host's time less the device's then.
    last: Option<(u64, i128)>,
}

impl Clock {
    /// The host's time at a command's start. The host began to enqueue it at `enqueued_ns`, and
    /// had seen it complete by `seen_ns`.
    pub fn start_of(&mut self, times: Times, enqueued_ns: u64, seen_ns: u64) -> u64 {
        // A driver that has no stamp for the enqueue gives 0, or one after the start.
        let stamp =
            if (1..=times.start).contains(&times.queued) { times.queued } else { times.start };
        let least = i128::from(enqueued_ns) - i128::from(stamp);
        let most = i128::from(seen_ns) - i128::from(times.end);
        let aged =
            self.last.map(|(then, offset)| offset - i128::from(stamp.abs_diff(then)) / DRIFT);
        // A bound that contradicts what was seen is from before one of the clocks was set.
        let offset = aged.filter(|&aged| aged <= most).map_or(least, |aged| aged.max(least));
        self.last = Some((stamp, offset));
        (i128::from(times.start) + offset).clamp(0, u64::MAX.into()) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST_START: u64 = 1_700_000_000_000_000_000;

    /// The error for a command that the host begins at `at`, and that is stamped `latency` later.
    fn error(clock: &mut Clock, device: impl Fn(u64) -> u64, at: u64, latency: u64) -> u64 {
        let [queued, start, end] = [0, 20_000, 50_000].map(|later| device(at + latency + later));
        let seen = HOST_START + at + latency + 1_000_000;
        let placed = clock.start_of(Times { queued, start, end }, HOST_START + at, seen);
        placed.abs_diff(HOST_START + at + latency + 20_000)
    }

    #[test]
    fn a_slow_call_is_placed_by_the_quick_ones_on_a_drifting_clock() {
        for parts_per_million in [-30.0, 0.0, 30.0] {
            let device = |host: u64| 5_000 + (host as f64 * (1.0 + parts_per_million / 1e6)) as u64;
            let mut clock = Clock::default();
            for launch in 0..10_000 {
                let latency = if launch % 10 == 0 { 1_000 } else { 300_000 };
                assert!(error(&mut clock, device, launch * 1_000_000, latency) < 2_000);
            }
        }
    }

    #[test]
    fn a_clock_that_is_set_is_followed_at_once() {
        let mut clock = Clock::default();
        for (at, jump) in [(0, 9_000_000_000), (1_000_000, 20_000_000_000), (2_000_000, 1)] {
            assert_eq!(error(&mut clock, |host| host + jump, at, 1_000), 1_000);
        }
    }
}
