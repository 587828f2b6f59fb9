//! Puts a context's timestamps on the spool's clock.

use gputally_opengl::raw::Queries;
use gputally_spool::{Span, now_ns};

/// Clocks drift apart by some tens of microseconds a second.
const FRESH_NS: u64 = 50_000_000;
/// A time that is longer than the call has been pending, by more than this, is a jump of the timer.
const SLACK_NS: u64 = 1_000_000;

#[derive(Default)]
pub struct Clock {
    /// One moment on the GPU's clock and on ours.
    moment: Option<(u64, u64)>,
    read_ns: u64,
    pub latest_end_ns: u64,
}

impl Clock {
    /// Reads both clocks, unless that was done of late.
    pub fn calibrate(&mut self, gl: Queries, at_ns: u64) {
        if at_ns.abs_diff(self.read_ns) > FRESH_NS {
            let readings = (0..3).filter_map(|_| Some((now_ns(), gl.now()?, now_ns())));
            let quickest = readings.min_by_key(|(before, _, after)| after.abs_diff(*before));
            let moment = quickest.map(|(before, ticks, after)| (ticks, before.midpoint(after)));
            (self.moment, self.read_ns) = (moment.or(self.moment), at_ns);
        }
    }

    /// When work ran that was pending for all of `within`. `None` if the timer jumped: asking
    /// OpenGL ES about that would take the answer from the program.
    pub fn span(&mut self, [start, end]: [u64; 2], bits: u32, within: Span) -> Option<Span> {
        let between =
            |from: u64, to: u64| (to.wrapping_sub(from) << (64 - bits)) as i64 >> (64 - bits);
        let duration_ns = u64::try_from(between(start, end)).ok()?;
        if duration_ns > within.duration_ns + within.duration_ns / 100 + SLACK_NS {
            return None;
        }
        let (ticks, ns) = *self.moment.get_or_insert((start, within.start_ns));
        let start_ns = ns.saturating_add_signed(between(ticks, start));
        let start_ns = start_ns.min(within.end_ns().saturating_sub(duration_ns));
        let span =
            Span { start_ns: start_ns.max(within.start_ns).max(self.latest_end_ns), duration_ns };
        self.latest_end_ns = span.end_ns().min(within.end_ns());
        Some(span)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PENDING: Span = Span { start_ns: 5_000, duration_ns: 10_000 };

    #[test]
    fn a_short_counter_may_wrap_within_a_span() {
        let mut clock = Clock { moment: Some((2_000, 9_000)), ..Clock::default() };
        let span = clock.span([(1 << 32) - 100, 50], 32, PENDING);
        assert_eq!(span, Some(Span { start_ns: 6_900, duration_ns: 150 }));
    }

    #[test]
    fn a_timer_that_jumps_either_way_gives_no_time() {
        assert_eq!(Clock::default().span([9, 8], 64, PENDING), None);
        assert_eq!(Clock::default().span([9, 5_000_000], 64, PENDING), None);
    }
}
