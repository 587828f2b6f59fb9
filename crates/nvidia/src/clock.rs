//! CUPTI's times as Unix time, which they are everywhere but under WSL.

use crate::platform;

/// No machine has been up for twenty years, and Unix time is past that.
const LONGEST_UPTIME_NS: u64 = 20 * 365 * 24 * 3600 * 1_000_000_000;

/// Turns CUPTI's times into Unix time. Under WSL they count from the machine's start, by
/// `CLOCK_MONOTONIC_RAW`. That clock drifts, so take a new one of these now and then.
#[derive(Clone, Copy, Debug)]
pub struct UnixClock {
    boot_ns: u64,
}

impl UnixClock {
    /// As the two clocks stand now.
    pub fn now() -> Self {
        Self { boot_ns: platform::boot_time_ns() }
    }

    /// One of CUPTI's times, in nanoseconds since the Unix epoch. 0, for no time, stays so.
    pub fn convert(self, cupti_ns: u64) -> u64 {
        if (1..LONGEST_UPTIME_NS).contains(&cupti_ns) { cupti_ns + self.boot_ns } else { cupti_ns }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::*;

    #[test]
    fn a_time_since_boot_becomes_unix_time_and_unix_time_stays() {
        let unix_ns = || UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
        let (before, since_boot, after) = (unix_ns(), platform::raw_uptime_ns(), unix_ns());
        let clock = UnixClock::now();
        let slack = unix_ns() - before + 1_000_000;
        assert!((before - slack..after + slack).contains(&clock.convert(since_boot)));
        assert_eq!((clock.convert(before), clock.convert(0)), (before, 0));
    }
}
