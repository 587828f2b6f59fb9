//! Which launches still lack fine samples, and when they will next run.

use super::tally::{Grade, Tally};
use crate::kinds::Kind;

/// Launches closer than this fall within one burst, and count as one visit.
const VISIT_GAP_NS: u64 = 10_000_000;
/// Longer launches do not fit a burst, and do not need one.
const MAX_DURATION_NS: f64 = 8e6;
/// A kind is read again once it has run this many times as often, as warm-up may be unlike it.
const STALE_FACTOR: u64 = 16;
/// After this many bursts in vain, it waits until it has run much more.
const MAX_TRIES: u32 = 5;
/// The trace comes this late, at most, while a program is busy.
const TRACE_LAG_NS: u64 = 120_000_000;

/// When a kind of launch runs.
#[derive(Clone, Debug, Default)]
pub(super) struct Rhythm {
    last_ns: u64,
    /// When its latest visits began, oldest first.
    visits: Vec<u64>,
}

impl Rhythm {
    pub fn note(&mut self, start_ns: u64) {
        if self.visits.is_empty() || start_ns > self.last_ns + VISIT_GAP_NS {
            self.visits.drain(..self.visits.len().saturating_sub(6));
            self.visits.push(start_ns);
        }
        self.last_ns = self.last_ns.max(start_ns);
    }

    /// When it should next run, if it still does.
    fn next(&self, now_ns: u64) -> Option<u64> {
        let visit = *self.visits.last()?;
        let mut periods: Vec<_> = self.visits.windows(2).map(|pair| pair[1] - pair[0]).collect();
        periods.sort_unstable();
        // The lower median, as the pauses of warm-up are long.
        let period = periods.get(periods.len().saturating_sub(1) / 2).copied();
        let silence = now_ns.saturating_sub(self.last_ns);
        match period {
            Some(period) if self.last_ns - visit < period => (silence <= 3 * period + TRACE_LAG_NS)
                .then(|| visit + now_ns.saturating_sub(visit).div_ceil(period) * period),
            _ => (silence <= TRACE_LAG_NS).then_some(now_ns),
        }
    }
}

/// When a kind that wants a burst should next run. `row_ns` is its row's total time.
pub(super) fn wanted_at(kind: &Kind<Tally>, row_ns: f64, now_ns: u64) -> Option<u64> {
    let tally = &kind.known;
    let read =
        tally.sums[Grade::Good as usize].launches + tally.sums[Grade::Overlapped as usize].launches;
    let lacking = read < 3 || tally.settled > STALE_FACTOR * tally.settled_when_read;
    let worthwhile = tally.settled >= 2
        && kind.time_ns <= MAX_DURATION_NS
        && kind.total_ns() >= 0.02 * row_ns
        && (tally.tries < MAX_TRIES || tally.settled >> tally.tries.min(63) > 8);
    (lacking && worthwhile).then(|| tally.rhythm.next(now_ns)).flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    fn rhythm(starts_ms: impl IntoIterator<Item = u64>) -> Rhythm {
        let mut rhythm = Rhythm::default();
        starts_ms.into_iter().for_each(|start| rhythm.note(start * MS));
        rhythm
    }

    #[test]
    fn a_kernel_that_runs_once_a_step_is_expected_a_step_later_despite_a_slow_warm_up() {
        let rhythm = rhythm([0, 900, 1100, 1300, 1500]);
        assert_eq!(rhythm.next(1750 * MS), Some(1900 * MS));
    }

    #[test]
    fn a_kernel_in_a_tight_loop_is_expected_at_once_until_it_falls_silent() {
        let rhythm = rhythm(100..400);
        assert_eq!(rhythm.next(450 * MS), Some(450 * MS));
        assert_eq!(rhythm.next(900 * MS), None);
    }
}
