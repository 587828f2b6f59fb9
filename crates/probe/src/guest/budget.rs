//! How much of the run may go into timing launches.
//!
//! A share of the program's active time is credited, and timing spends it. It is spent in windows,
//! so that neighbours are timed together. A pause earns little, or its credit would slow what follows.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};

use gputally_spool::{Mode, Settings};

/// The most that the time between two calls counts for.
const LONGEST_PAUSE_NS: u64 = 1_000_000;
/// With more debt than this, not even a rare launch is timed. It takes ever new kernels to get here.
const MOST_DEBT_NS: i64 = 250_000_000;
/// With more than this, the calls between the powers of 2 are not. They come before windows, so they
/// take their credit, but add no more than this to a run.
const MOST_DEBT_BETWEEN_NS: i64 = 2_000_000;
/// Earlier ones lie close enough together.
const FIRST_BETWEEN: u64 = 32;

#[derive(Clone, Copy)]
struct Terms {
    /// The active time that earns a nanosecond.
    price: u64,
    /// The credit at the start, so that a short program is timed whole, and the most that is saved.
    allowance_ns: i64,
    /// The credit at which a window opens.
    window_ns: i64,
    /// Whatever the credit, a site's call is timed if its number is a power of 2 to this.
    rarity: u32,
}

const DEFAULT: Terms =
    Terms { price: 100, allowance_ns: 10_000_000, window_ns: 1_000_000, rarity: 1 };
const LIGHT: Terms = Terms { price: 250, allowance_ns: 2_000_000, window_ns: 300_000, rarity: 3 };

/// Threads may race for it, which only blurs the share.
pub struct Budget {
    /// `None` if everything is timed.
    terms: Option<Terms>,
    credit_ns: AtomicI64,
    is_in_window: AtomicBool,
    earned_until_ns: AtomicU64,
    /// The GPU's work that has been seen to end since then.
    worked_ns: AtomicU64,
}

impl Budget {
    pub fn new(settings: &Settings) -> Self {
        let terms = match settings.mode {
            Mode::Light => Some(LIGHT),
            Mode::Sampled if !settings.trace_all => Some(DEFAULT),
            _ => None,
        };
        let credit_ns = terms.map_or(0, |terms| terms.allowance_ns).into();
        let (earned_until_ns, worked_ns) = Default::default();
        Self { terms, credit_ns, is_in_window: true.into(), earned_until_ns, worked_ns }
    }

    /// Whether to time a launch now. Ask for each one, since that is how credit is earned.
    pub fn wants_timing(&self, now_ns: u64) -> bool {
        let Some(terms) = self.terms else { return true };
        self.earn(terms, now_ns, LONGEST_PAUSE_NS);
        let least_ns = if self.is_in_window.load(Relaxed) { 1 } else { terms.window_ns };
        let is_in_window = self.credit_ns.load(Relaxed) >= least_ns;
        self.is_in_window.store(is_in_window, Relaxed);
        is_in_window
    }

    /// Whether to time a site's call with this number, from 1, so that no rare kernel is missed,
    /// and so that two runs time some of the same calls.
    #[inline]
    pub fn is_rare(&self, number: u64) -> bool {
        // Past the number's three leading bits, at most its last two are set.
        number & !3 & (u64::MAX >> 3).wrapping_shr(number.leading_zeros()) == 0
            && self.is_rare_round(number)
    }

    /// Three calls lie between two powers of 2, at each quarter. They are 1, 2 and 3 calls late, or
    /// they would all fall on the same one of layers that take turns.
    #[cold]
    fn is_rare_round(&self, number: u64) -> bool {
        let rarity = self.terms.map_or(1, |terms| terms.rarity);
        let credit_ns = self.credit_ns.load(Relaxed);
        if number.is_power_of_two() {
            return number.ilog2().is_multiple_of(rarity) && credit_ns > -MOST_DEBT_NS;
        }
        rarity == 1
            && number > FIRST_BETWEEN
            && (number >> (number.ilog2() - 2)) % 4 == number % 4
            && credit_ns > -MOST_DEBT_BETWEEN_NS
    }

    /// Notes that a call has held the program from one time to another, which is active time.
    pub fn waited(&self, from_ns: u64, to_ns: u64) {
        if let Some(terms) = self.terms {
            self.earn(terms, to_ns, to_ns.saturating_sub(from_ns) + LONGEST_PAUSE_NS);
        }
    }

    /// Notes work of the GPU's. That is active time too, though the program may wait for it unseen.
    pub fn worked(&self, duration_ns: u64) {
        self.worked_ns.store(self.worked_ns.load(Relaxed).saturating_add(duration_ns), Relaxed);
    }

    /// Notes what timing has cost the program.
    pub fn spend(&self, now_ns: u64, cost_ns: u64) {
        if let Some(terms) = self.terms {
            self.earn(terms, now_ns, LONGEST_PAUSE_NS);
            let left_ns = self.credit_ns.load(Relaxed).saturating_sub_unsigned(cost_ns);
            self.credit_ns.store(left_ns.max(-MOST_DEBT_NS), Relaxed);
        }
    }

    fn earn(&self, terms: Terms, now_ns: u64, at_most_ns: u64) {
        let at_most_ns = at_most_ns.saturating_add(self.worked_ns.load(Relaxed));
        self.worked_ns.store(0, Relaxed);
        let active_ns = now_ns.saturating_sub(self.earned_until_ns.load(Relaxed)).min(at_most_ns);
        self.earned_until_ns.store(now_ns, Relaxed);
        let credit_ns =
            self.credit_ns.load(Relaxed).saturating_add_unsigned(active_ns / terms.price);
        self.credit_ns.store(credit_ns.min(terms.allowance_ns), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a million launches that is timed, at 5 µs each, with a pause after each hundred.
    fn timed_share(mode: Mode, gap_ns: u64, pause_ns: u64) -> f64 {
        let budget = Budget::new(&Settings { mode, ..Settings::default() });
        let mut now_ns = 0;
        let timed = (0..1_000_000).filter(|launch| {
            now_ns += if launch % 100 == 0 { gap_ns + pause_ns } else { gap_ns };
            budget.wants_timing(now_ns).then(|| budget.spend(now_ns, 5000)).is_some()
        });
        timed.count() as f64 / 1e6
    }

    #[test]
    fn timing_takes_its_share_of_a_busy_program_and_all_launches_where_that_is_cheap() {
        assert!((timed_share(Mode::Sampled, 100_000, 0) - 0.2).abs() < 0.005);
        assert!((timed_share(Mode::Light, 25_000, 0) - 0.02).abs() < 0.001);
        assert_eq!(timed_share(Mode::Sampled, 600_000, 0), 1.0);
        assert_eq!(timed_share(Mode::Exact, 1000, 0), 1.0);
    }

    #[test]
    fn a_long_pause_earns_no_more_than_a_short_one() {
        let [short, long] =
            [1_000_000, 9_000_000_000].map(|it| timed_share(Mode::Sampled, 100_000, it));
        assert_eq!(short, long);
    }

    #[test]
    fn long_kernels_are_all_timed_although_they_come_together_and_no_wait_is_seen() {
        let budget = Budget::new(&Settings::default());
        for now_ns in (0..100).map(|step| step * 400_000_000) {
            for _ in 0..300 {
                assert!(budget.wants_timing(now_ns));
                budget.spend(now_ns, 12_000);
            }
            budget.worked(390_000_000);
        }
    }

    #[test]
    fn a_sites_first_calls_are_timed_and_later_ones_ever_more_seldom() {
        let rare = |mode, spent_ns| {
            let budget = Budget::new(&Settings { mode, ..Settings::default() });
            budget.spend(0, spent_ns);
            (0..200).filter(|number| budget.is_rare(*number)).collect::<Vec<_>>()
        };
        let with_quarters = [1, 2, 4, 8, 16, 32, 41, 50, 59, 64, 81, 98, 115, 128, 161, 194];
        assert_eq!(rare(Mode::Sampled, 11_000_000), with_quarters);
        assert_eq!(rare(Mode::Sampled, 13_000_000), [1, 2, 4, 8, 16, 32, 64, 128], "in debt");
        assert_eq!(rare(Mode::Light, 0), [1, 8, 64]);
    }
}
