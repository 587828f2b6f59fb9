//! Has a probe that times only some launches time those that a burst will see.

use std::sync::{Mutex, PoisonError};

use super::news::LaunchNews;
use super::stream::MS;

/// Launches are timed for bursts at most one part in so many of the time.
const PARTS: u64 = 25;
/// Another GPU's burst may share a stretch of timing that began this lately.
const JOIN_WITHIN_NS: u64 = 8 * MS;
/// For a probe to turn its tracing on, and for launches that come sooner or later than expected.
const SLACK_NS: u64 = 2 * MS;
/// Lags are remembered for between one and two of these.
const MEMORY_NS: u64 = 500 * MS;
const LONGEST_LAG_NS: u64 = 1000 * MS;
/// Where lags differ by more, the longest are taken for accidents.
const WIDEST_SPREAD_NS: u64 = 30 * MS;

/// The right to have every launch timed, which all of a run's GPUs share.
pub struct TimingBudget {
    ask: Box<dyn Fn(u64) + Send + Sync>,
    /// When the latest stretch of timing began and ends.
    latest: Mutex<(u64, u64)>,
}

impl TimingBudget {
    /// `ask` has the probes time every launch whose call begins before a time.
    pub fn new(ask: impl Fn(u64) + Send + Sync + 'static) -> Self {
        Self { ask: Box::new(ask), latest: Mutex::new((0, 0)) }
    }

    /// Asks for timing from now on, unless that would take more than its share of the time.
    pub(super) fn ask(&self, now_ns: u64, until_ns: u64) -> bool {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let (from_ns, to_ns) = *latest;
        // The clock may have been set back.
        *latest = match now_ns.abs_diff(from_ns) {
            ..=JOIN_WITHIN_NS => (from_ns, to_ns.max(until_ns)),
            since_ns if since_ns >= PARTS * to_ns.saturating_sub(from_ns) => (now_ns, until_ns),
            _ => return false,
        };
        (self.ask)(latest.1);
        true
    }
}

/// How long before its work a call is made on one GPU, and whether any work goes untimed there.
#[derive(Default)]
pub(super) struct Lag {
    /// The latest period first.
    periods: [Period; 2],
    latest_began_ns: u64,
}

#[derive(Clone, Copy, Default)]
struct Period {
    /// The shortest and the longest.
    lags_ns: Option<(u64, u64)>,
    has_untimed: bool,
}

/// When timing must begin and may end, for a burst.
#[derive(Clone, Copy)]
pub(super) struct Warning {
    /// From asking to the burst's start.
    pub ahead_ns: u64,
    /// How much longer than the burst the timing lasts.
    pub extra_ns: u64,
}

impl Lag {
    pub fn note(&mut self, launch: &LaunchNews) {
        let start_ns = launch.span.start_ns;
        if start_ns > self.latest_began_ns + MEMORY_NS {
            (self.periods, self.latest_began_ns) = ([Period::default(), self.periods[0]], start_ns);
        }
        let period = &mut self.periods[0];
        period.has_untimed |= !launch.timed;
        // Work that began before a burst must be timed too, if it ends within it.
        let lags =
            |at_ns| (start_ns.saturating_sub(at_ns), launch.span.end_ns().saturating_sub(at_ns));
        period.lags_ns = widest(period.lags_ns, launch.issued_ns.map(lags));
    }

    /// `None` if every launch is timed anyway.
    pub fn warning(&self) -> Option<Warning> {
        let [latest, before] = self.periods;
        let (least_ns, most_ns) = widest(latest.lags_ns, before.lags_ns).unwrap_or_default();
        let spread_ns = most_ns.saturating_sub(least_ns).min(WIDEST_SPREAD_NS);
        let ahead_ns = least_ns.min(LONGEST_LAG_NS) + spread_ns + SLACK_NS;
        let warning = Warning { ahead_ns, extra_ns: spread_ns + 2 * SLACK_NS };
        (latest.has_untimed || before.has_untimed).then_some(warning)
    }
}

fn widest(a: Option<(u64, u64)>, b: Option<(u64, u64)>) -> Option<(u64, u64)> {
    a.zip(b).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))).or(a).or(b)
}
