//! How far a name's total time would move if the same program ran again.
//!
//! The two runs are laid side by side, stretch by stretch. What they share is the program's own:
//! growth, phases, sizes in turn. Noise is what is left: the scatter of their ratio, warm-up, a few
//! accidents, and what differs between runs but not within one, such as the clocks.

use super::partly_timed::{self, NEARLY_ALL, SiteCalls};
use super::stretches::{Course, Stretch, median};
use super::{Amount, Change, Untimed};

/// What differs between runs, on each side: a share of the time, and nanoseconds for each call.
pub(super) const GPU_MARGIN: (f64, f64) = (0.02, 100.0);
/// A further share for time that overlapped other work, and for how much more of it did in one run.
const OVERLAP_MARGIN: (f64, f64) = (0.02, 0.10);
/// With fewer calls than this, their scatter says little.
const FEW_CALLS: f64 = 5.0;
const FEW_CALLS_MARGIN: (f64, f64) = (0.40, 5000.0);
/// Cold caches and clocks slow only the first milliseconds.
const COLD_NS: f64 = 5e6;
/// A driver that runs on the CPU shares its cores with the whole machine.
pub(super) const CPU_MARGIN: (f64, f64) = (0.25, 50_000.0);
const CPU_FEW_CALLS_MARGIN: (f64, f64) = (1.0, 5e6);
pub(super) const STANDARD_ERRORS: f64 = 3.0;
/// The median distance between two normal values, in standard deviations.
pub(super) const MEDIAN_STEP: f64 = 0.954;
/// The first call and the stretch after it.
const WARM_UP_STRETCHES: usize = 2;
/// A call that takes this many times the longest of its stretch in the other run is a hitch.
const HITCH: f64 = 1.5;
/// Hitches pass as accidents up to this many standard errors of their sum, which is four equal
/// ones, and up to this share of the run's time on the GPU. The longest always does.
const ACCIDENTS: (f64, f64) = (2.0, 0.10);

/// One name's time in one run.
pub(super) struct Timing {
    /// Its total, with no band yet.
    pub total: Amount,
    pub calls: f64,
    pub timed_calls: f64,
    /// The standard error of the total, if its calls were independent.
    pub error_ns: f64,
    /// Empty if the profile keeps no launches.
    pub course: Course,
    /// Empty if both runs timed nearly all of its calls.
    pub sites: Vec<SiteCalls>,
    pub is_on_cpu: bool,
    /// The time of all names.
    pub run_ns: f64,
}

/// Both totals, each with its band.
pub(super) fn of_pair(before: &Timing, after: &Timing) -> Change {
    if before.has_sites() && after.has_sites() {
        return partly_timed::of_pair([before, after]);
    }
    let sides = Beside::new(before, &after.course).zip(Beside::new(after, &before.course));
    let Some((first, second)) = sides else {
        return Change { before: before.without_course(), after: after.without_course() };
    };
    let whole = Change { before: first.band(), after: second.band() };
    if whole.is_real() || before.is_on_cpu || after.is_on_cpu {
        return whole;
    }
    // Accidents in either run must not hide that the usual call has changed.
    let ratio = second.ratio * after.calls / before.calls;
    let usual_ns = before.total.value.min(after.total.value / ratio);
    let usual =
        Change { before: first.usual_band(usual_ns), after: second.usual_band(usual_ns * ratio) };
    if usual.is_real() { usual } else { whole }
}

/// The total of a name that the other run lacks, with its band.
pub(super) fn of_one(timing: &Timing) -> Amount {
    if timing.has_sites() {
        return partly_timed::of_one(timing);
    }
    let beside = Beside::new(timing, &timing.course.smoothed());
    beside.map_or_else(|| timing.without_course(), |it| it.band())
}

impl Timing {
    /// Whether it is judged by its timed calls, site by site.
    fn has_sites(&self) -> bool {
        let is_whole = !self.sites.is_empty() && !self.course.stretches.is_empty();
        is_whole && !self.is_on_cpu && self.timed_calls >= FEW_CALLS
    }

    /// What differs between runs on a GPU however many calls are timed, as a share on this side.
    pub fn margin(&self, other_overlapped: f64) -> f64 {
        let overlapped = self.course.overlapped;
        let overlap = OVERLAP_MARGIN.0 * overlapped
            + OVERLAP_MARGIN.1 * (overlapped - other_overlapped).abs();
        (GPU_MARGIN.0 + overlap).hypot(GPU_MARGIN.1 * self.calls / self.total.value.max(1.0))
    }

    fn without_course(&self) -> Amount {
        let (share, each_ns) = match (self.is_on_cpu, self.timed_calls < FEW_CALLS) {
            (true, true) => CPU_FEW_CALLS_MARGIN,
            (true, false) => (CPU_FEW_CALLS_MARGIN.0, CPU_MARGIN.1),
            (false, true) => {
                let cold = COLD_NS * self.calls / self.timed_calls.max(1.0) / self.total.value;
                (FEW_CALLS_MARGIN.0.min(GPU_MARGIN.0 + cold), FEW_CALLS_MARGIN.1)
            }
            (false, false) => (GPU_MARGIN.0 + OVERLAP_MARGIN.0, GPU_MARGIN.1),
        };
        // The spread of a few calls is as likely their pattern as their noise.
        let error_ns = if self.timed_calls < FEW_CALLS { 0.0 } else { self.error_ns };
        let amount = self.total.widened(share, each_ns * self.calls + STANDARD_ERRORS * error_ns);
        if self.is_on_cpu || self.calls < FEW_CALLS || self.timed_calls >= NEARLY_ALL * self.calls {
            return amount;
        }
        let least_band = self.margin(0.0) * amount.value;
        let error = (amount.high - amount.value - least_band).max(0.0) / STANDARD_ERRORS;
        Amount { untimed: Untimed { error, least_band }, ..amount }
    }
}

/// One run of a name, held against the other.
struct Beside<'a> {
    own: &'a Timing,
    /// Each stretch, and the same one of the other run.
    stretches: Vec<(Stretch, Stretch)>,
    other_overlapped: f64,
    /// The usual call's time over the other run's.
    ratio: f64,
    /// This run's half of the scatter of the totals' ratio, as a share.
    scatter: f64,
}

impl<'a> Beside<'a> {
    fn new(own: &'a Timing, other: &Course) -> Option<Self> {
        let stretches = own.course.stretches.iter().copied().zip(other.stretches.iter().copied());
        let stretches: Vec<_> = stretches.collect();
        let timed = || stretches.iter().skip(1).filter(|pair| are_timed(pair));
        let weighed = |(own, other): &(Stretch, Stretch)| {
            ((own.mean_ns() / other.mean_ns()).ln(), own.mean_ns().min(other.mean_ns()))
        };
        let logs: Vec<_> = timed().map(weighed).collect();
        if (logs.len() as f64) < FEW_CALLS - 1.0 {
            return None;
        }
        let errors = STANDARD_ERRORS * (1.0 + 3.0 / logs.len() as f64);
        let scatter = errors / 2.0 * standard_error(&logs)?;
        let ratio = weighted_median(logs)?.exp();
        Some(Self { own, stretches, other_overlapped: other.overlapped, ratio, scatter })
    }

    fn band(&self) -> Amount {
        let total = self.own.total;
        if self.own.is_on_cpu {
            let low = total.value * self.unloaded_share();
            return Amount { low, ..total }.widened(CPU_MARGIN.0, CPU_MARGIN.1 * self.own.calls);
        }
        let (longest_ns, error_ns) = self.hitches();
        let accidents_ns =
            longest_ns.max((ACCIDENTS.0 * error_ns).min(ACCIDENTS.1 * self.own.run_ns));
        let low = (total.value - accidents_ns - self.doubtful_ns()).max(0.0);
        // A run that has accidents could as well have had more.
        let high = total.value + STANDARD_ERRORS * error_ns;
        Amount { low, high, ..total }.widened(self.margin(1.0), 0.0)
    }

    /// The band of a total that is made of usual calls alone.
    fn usual_band(&self, total_ns: f64) -> Amount {
        const ERROR_OF_MEDIAN: f64 = 1.25;
        let amount = Amount { low: total_ns, high: total_ns, ..self.own.total };
        amount.widened(self.margin(ERROR_OF_MEDIAN), 0.0)
    }

    fn margin(&self, scatters: f64) -> f64 {
        self.own.margin(self.other_overlapped).hypot(scatters * self.scatter)
    }

    /// How much longer a stretch took than the other run leads one to expect.
    fn excess_ns(&self, (own, other): &(Stretch, Stretch)) -> f64 {
        (own.total_ns - self.ratio * other.mean_ns() * own.calls).max(0.0)
    }

    /// The excess in warm-up, and where either run timed nothing.
    fn doubtful_ns(&self) -> f64 {
        let stretches = self.stretches.iter().enumerate();
        let doubtful = stretches.filter(|&(at, pair)| at < WARM_UP_STRETCHES || !are_timed(pair));
        doubtful.map(|(_, pair)| self.excess_ns(pair)).sum()
    }

    /// The longest hitch that the other run lacks, and the standard error of their sum.
    fn hitches(&self) -> (f64, f64) {
        // Where only some calls are timed, a hitch stands for untimed calls too.
        let calls_for_each = self.own.calls / self.own.timed_calls;
        let hitch = |pair: &(Stretch, Stretch)| {
            let own_ns = pair.0.shortest_and_longest_ns?.1;
            let expected_ns = self.ratio * pair.1.shortest_and_longest_ns?.1;
            let hitch_ns = (calls_for_each * (own_ns - expected_ns)).min(self.excess_ns(pair));
            (own_ns > HITCH * expected_ns).then_some(hitch_ns)
        };
        let hitches = self.stretches.iter().skip(WARM_UP_STRETCHES).filter_map(hitch);
        hitches.fold((0.0, 0.0), |(longest, error), ns| (ns.max(longest), ns.hypot(error)))
    }

    /// The share of the total that load cannot explain. Load only adds time, and may last for most
    /// of a run, so the stretch whose fastest call compares best speaks for all.
    fn unloaded_share(&self) -> f64 {
        let ratio = |(own, other): &(Stretch, Stretch)| {
            Some(own.shortest_and_longest_ns?.0 / other.shortest_and_longest_ns?.0)
        };
        let least = self.stretches.iter().skip(1).filter_map(ratio).fold(f64::INFINITY, f64::min);
        let expected = self.stretches.iter().map(|(own, other)| own.calls * other.mean_ns());
        (least * expected.sum::<f64>() / self.own.total.value).min(1.0)
    }
}

fn are_timed((own, other): &(Stretch, Stretch)) -> bool {
    [own, other].iter().all(|it| it.shortest_and_longest_ns.is_some() && it.total_ns > 0.0)
}

/// Of a weighted mean. It goes by the steps between neighbours, so a trend or a jump adds nothing.
fn standard_error(values: &[(f64, f64)]) -> Option<f64> {
    let step = median(values.windows(2).map(|pair| (pair[1].0 - pair[0].0).abs()))?;
    let weights = || values.iter().map(|&(_, weight)| weight);
    Some(step / MEDIAN_STEP * weights().fold(0.0, f64::hypot) / weights().sum::<f64>())
}

fn weighted_median(mut values: Vec<(f64, f64)>) -> Option<f64> {
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut rest = values.iter().map(|&(_, weight)| weight).sum::<f64>() / 2.0;
    let middle = values.iter().find(|&&(_, weight)| {
        rest -= weight;
        rest <= 0.0
    });
    middle.map(|&(value, _)| value)
}
