//! Turns the GPU's timestamps into durations, and into times on the system's clock.

use std::time::{SystemTime, UNIX_EPOCH};

use gputally_core::Raw;

use crate::gl::query::Queries;

/// Reading the GPU's clock takes a varying time, so the quickest of several readings is kept.
const READINGS: usize = 5;

/// What is known of the GPU's clock while one list ran.
#[derive(Default)]
pub struct Clock {
    /// Whether the driver has said that the clock jumped.
    pub disjoint: bool,
    /// One moment on the GPU's clock, and since the Unix epoch.
    moment: Option<(u64, u64)>,
}

impl Clock {
    /// A clock that can place timestamps on the system's.
    pub fn calibrated(gl: Queries) -> Self {
        let now = || Some(SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_nanos() as u64);
        let readings = (0..READINGS).filter_map(|_| Some((now()?, gl.now()?, now()?)));
        let quickest = readings.min_by_key(|(before, _, after)| after.abs_diff(*before));
        let moment = quickest.map(|(before, gpu, after)| (gpu, before.midpoint(after)));
        Self { disjoint: false, moment }
    }

    /// The time between two timestamps of a counter that wraps after `bits` bits.
    pub fn duration(&self, start: u64, end: u64, bits: u32) -> Raw {
        let mask = u64::MAX >> (64 - bits);
        match end.wrapping_sub(start) & mask {
            _ if self.disjoint => Raw::Missing("the GPU's timer jumped (GL_GPU_DISJOINT)".into()),
            time if time > i64::MAX as u64 => Raw::Missing("the GPU's timer ran backwards".into()),
            time => Raw::Count(time),
        }
    }

    /// A later timestamp than the calibration's, in nanoseconds since the Unix epoch.
    pub fn since_epoch(&self, timestamp: u64, bits: u32) -> Raw {
        let Some((gpu, system)) = self.moment else {
            return Raw::Missing("this context cannot read the GPU's clock".into());
        };
        match self.duration(gpu, timestamp, bits) {
            Raw::Count(later) => Raw::Count(system + later),
            missing => missing,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_counter_may_wrap_within_a_span() {
        assert_eq!(Clock::default().duration((1 << 36) - 10, 5, 36), Raw::Count(15));
    }

    #[test]
    fn a_clock_that_jumped_or_ran_backwards_gives_no_time() {
        let disjoint = Clock { disjoint: true, moment: None };
        assert!(matches!(disjoint.duration(1, 2, 64), Raw::Missing(_)));
        assert!(matches!(Clock::default().duration(2, 1, 64), Raw::Missing(_)));
    }

    #[test]
    fn timestamps_are_placed_from_the_calibrated_moment() {
        let clock = Clock { disjoint: false, moment: Some((1_000, 7_000_000)) };
        assert_eq!(clock.since_epoch(1_250, 64), Raw::Count(7_000_250));
    }
}
