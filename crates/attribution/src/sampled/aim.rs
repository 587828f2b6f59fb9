//! Which launches would gain from a burst, and when they will next run.

/// Launches closer than this fall within one burst, and count as one visit.
const VISIT_GAP_NS: u64 = 10_000_000;
/// The visits that are remembered hold two cycles of so many.
const MAX_VISITS_IN_A_CYCLE: usize = 3;
/// Cycles are even if they differ by at most one part in so many.
const EVEN_PARTS: u64 = 20;
/// A site is read again once it has run this many times as often, as warm-up may be unlike it.
const STALE_FACTOR: u64 = 16;
/// After this many bursts in vain, it waits until it has run much more.
const MAX_TRIES: u32 = 5;
/// The bursts that a site gets before it is stale. One more would narrow its interval by 6%.
const MAX_BURSTS: u32 = 8;
/// The trace comes this late, at most, while a program is busy.
const TRACE_LAG_NS: u64 = 120_000_000;
/// A burst is put off so long for a launch that needs it more. Decoding one takes twice that.
pub(super) const WORTH_WAITING_NS: u64 = 250_000_000;

/// From this length on, steady samples show a launch well enough, and bursts only a few or a part.
pub(super) const LONG_NS: f64 = 1e6;
/// Steady samples are wanted until they have held so many of a site's long launches.
const ENOUGH_SEEN: u32 = 2;
/// A site that has not run for so long is taken to have ended.
const ENDED_AFTER_NS: u64 = 2_000_000_000;

/// When a site runs.
#[derive(Clone, Debug, Default)]
pub(super) struct Rhythm {
    last_ns: u64,
    /// When its latest visits began, oldest first.
    visits: Vec<u64>,
}

impl Rhythm {
    pub fn note(&mut self, start_ns: u64) {
        if self.visits.is_empty() || start_ns > self.last_ns + VISIT_GAP_NS {
            self.visits.drain(..self.visits.len().saturating_sub(2 * MAX_VISITS_IN_A_CYCLE));
            self.visits.push(start_ns);
        }
        self.last_ns = self.last_ns.max(start_ns);
    }

    pub fn is_going_on(&self, now_ns: u64) -> bool {
        now_ns < self.last_ns + ENDED_AFTER_NS
    }

    /// When it should next run, if it still does.
    fn next(&self, now_ns: u64) -> Option<u64> {
        let (visit, silence) = (*self.visits.last()?, now_ns.saturating_sub(self.last_ns));
        match self.cycle() {
            Some((visits, period)) if self.last_ns - visit < period => {
                let again = |at: &u64| at + now_ns.saturating_sub(*at).div_ceil(period) * period;
                let next = self.visits.iter().rev().take(visits).map(again).min();
                next.filter(|_| silence <= 3 * period + TRACE_LAG_NS)
            }
            _ => (silence <= TRACE_LAG_NS).then_some(now_ns),
        }
    }

    /// After how many visits its rhythm repeats, and in what time. A step may visit it unevenly.
    fn cycle(&self) -> Option<(usize, u64)> {
        let periods = |visits: usize| {
            let mut all: Vec<_> =
                self.visits.windows(visits + 1).map(|it| it[visits] - it[0]).collect();
            all.sort_unstable();
            all
        };
        // The lower median, as the pauses of warm-up are long.
        let usual = |all: &[u64]| all.get(all.len().saturating_sub(1) / 2).copied();
        let is_even = |visits: &usize| {
            let all = periods(*visits);
            all.len() > *visits && all[all.len() - 1] - all[0] <= all[0] / EVEN_PARTS
        };
        let visits = (1..=MAX_VISITS_IN_A_CYCLE).find(is_even).unwrap_or(1);
        Some((visits, usual(&periods(visits))?))
    }
}

/// What the bursts so far have left to be desired at a site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Need {
    /// Fine samples have hardly seen it, or more of them would narrow its interval.
    #[default]
    Unmet,
    Met,
}

/// One site's claim to bursts.
#[derive(Clone, Debug, Default)]
pub(super) struct Aim {
    pub rhythm: Rhythm,
    pub need: Need,
    /// Its calls when a burst last caught it.
    calls_when_caught: u64,
    pub catches: u32,
    /// The bursts aimed at it since.
    tries: u32,
    /// Its long launches that were sampled from start to end.
    pub seen_whole: u32,
}

impl Aim {
    /// When it should next run, if it wants a burst.
    pub fn wanted_at(&self, calls: u64, now_ns: u64) -> Option<u64> {
        let is_stale = calls > STALE_FACTOR * self.calls_when_caught && self.catches > 0;
        let lacks = is_stale || self.need != Need::Met && self.catches < MAX_BURSTS;
        let is_worth_it = calls >= 2 && (self.tries < MAX_TRIES || calls >> self.tries.min(63) > 8);
        (lacks && is_worth_it).then(|| self.rhythm.next(now_ns)).flatten()
    }

    pub fn lacks_whole_launches(&self) -> bool {
        self.seen_whole < ENOUGH_SEEN
    }

    pub fn note_try(&mut self) {
        self.tries += 1;
    }

    /// Notes that a burst held some of its launches.
    pub fn note_catch(&mut self, calls: u64) {
        (self.calls_when_caught, self.catches, self.tries) = (calls, self.catches + 1, 0);
    }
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
    fn a_kernel_that_runs_twice_in_a_step_is_expected_only_at_those_places() {
        let rhythm = rhythm([24, 78, 224, 278, 424, 478, 624]);
        let next = [650, 700, 830].map(|now| rhythm.next(now * MS).unwrap() / MS);
        assert_eq!(next, [678, 824, 878]);
    }

    #[test]
    fn a_kernel_in_a_tight_loop_is_expected_at_once_until_it_falls_silent() {
        let rhythm = rhythm(100..400);
        assert_eq!(rhythm.next(450 * MS), Some(450 * MS));
        assert_eq!(rhythm.next(900 * MS), None);
    }
}
