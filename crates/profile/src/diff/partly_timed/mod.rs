//! How a name's total time changed, where only some of its calls were timed.
//!
//! Each run's own estimate of the total is far less certain than their ratio need be: neither knows
//! just where a phase ends, or what the data did between its timed calls, but both have the same
//! phases and data. So the ratio is taken from like calls, and comes with its standard error.

mod alike;
mod levels;
mod same_calls;
mod sites;

use alike::Totals;
use levels::Levels;
use same_calls::SameCalls;
pub(super) use sites::{SiteCalls, Sites};

use super::time_noise::{STANDARD_ERRORS, Timing};
use super::{Amount, Change, Untimed};

/// With this share of its calls timed in both runs, a name counts as timed in full.
pub(super) const NEARLY_ALL: f64 = 0.9;
/// The same calls decide if they are this many times as precise as either run is by itself.
const SHARED_PATTERN: f64 = 1.5;
/// But not if the other timed calls contradict them by this many standard errors.
const CONTRADICTION: f64 = 2.5;
/// What a minor kernel differs by between equal runs, on each side, though it is steady within each.
/// On an H200, three of a language model's did: by up to 30%, 0.9 µs a call and 0.2% of the run. The
/// margin is the least of a share of its own time, nanoseconds for each call, and a share of the run's.
const MINOR_MARGIN: (f64, f64, f64) = (0.15, 500.0, 0.0015);

/// A name's time in both runs, and the standard error of their difference.
#[derive(Clone, Copy)]
struct Estimate {
    ns: [f64; 2],
    error_ns: f64,
}

impl Estimate {
    fn ratio(&self) -> f64 {
        self.ns[1] / self.ns[0]
    }

    /// The time by which it disagrees with another about the change.
    fn apart_ns(&self, other: &Self) -> f64 {
        (self.ratio() - other.ratio()).abs() * self.ns[0]
    }
}

/// Both totals, each with its band.
pub(super) fn of_pair(runs: [&Timing; 2]) -> Change {
    let levels = runs.map(|run| levels::of_sites(&run.sites));
    let twins = sites::twins(runs.map(|run| &run.sites[..]));
    let totals =
        |twin: &[Option<usize>; 2]| Totals::of([0, 1].map(|it| Some(&levels[it][twin[it]?])));
    let of_sites: Vec<_> = twins.iter().map(totals).collect();
    let usual = of_sites.iter().copied().fold(Totals::default(), Totals::plus);
    let extras = levels.each_ref().map(|levels| Extras::of(levels));
    let whole = Totals::plus(
        usual,
        Totals {
            ns: extras.map(|it| it.hitches_ns),
            variances: extras.map(|it| it.variance),
            unmatched_ns: 0.0,
        },
    );
    let few = few(runs[0].timed_calls.min(runs[1].timed_calls));
    let [usual, mut best] = [(usual, 0.0), (whole, whole.unmatched_ns)].map(|(it, doubt_ns)| {
        Estimate { ns: it.ns, error_ns: (few * it.error_ns()).hypot(doubt_ns) }
    });
    let least_own_ns = whole.variances[0].min(whole.variances[1]).sqrt();
    let same = of_same_calls(runs, &twins, &of_sites, whole.ns[0]);
    if SHARED_PATTERN * same.error_ns < least_own_ns
        && best.apart_ns(&same) < CONTRADICTION * best.error_ns
    {
        best = same;
    }
    let change = |it: Estimate| banded(runs, it, extras.map(|it| it.once_ns));
    let [whole, mut usual_change] = [best, usual].map(change);
    if whole.is_real() || !usual_change.is_real() {
        return whole;
    }
    // Hitches must not hide that the usual call has changed, but they may still hide more.
    let doubt = (usual.apart_ns(&best) / 2.0 + best.error_ns) / usual.ns[0];
    usual_change.after.untimed.error = doubt * usual_change.before.value;
    usual_change
}

/// The total of a name that the other run lacks, with its band.
pub(super) fn of_one(run: &Timing) -> Amount {
    let levels = levels::of_sites(&run.sites);
    let usual = levels.iter().map(|it| Totals::of([Some(it), None]));
    let (usual, extras) = (usual.fold(Totals::default(), Totals::plus), Extras::of(&levels));
    let value = usual.ns[0] + extras.hitches_ns;
    let least_band = least_band_ns(run, run, value);
    let error = few(run.timed_calls) * (usual.variances[0] + extras.variance).sqrt();
    // Two such bands together span three standard errors of the difference.
    let band_ns = least_band.hypot(STANDARD_ERRORS * error / 2_f64.sqrt());
    let untimed = Untimed { error, least_band };
    let (low, value) = ((value - band_ns).max(0.0), value + extras.once_ns);
    Amount { value, low, high: value + band_ns, untimed, ..run.total }
}

/// What no number of timed calls takes off a total's band.
fn least_band_ns(own: &Timing, other: &Timing, total_ns: f64) -> f64 {
    let (share, each_ns, share_of_run) = MINOR_MARGIN;
    let minor_ns = (share * total_ns).min(each_ns * own.calls).min(share_of_run * own.run_ns);
    minor_ns.hypot(total_ns * own.margin(other.course.overlapped))
}

/// What a standard error is multiplied by, as it is itself uncertain: Student's, near three errors.
fn few(calls: f64) -> f64 {
    1.0 + 3.0 / calls.max(1.0)
}

/// What a name's calls took beyond their levels, in one run.
#[derive(Clone, Copy, Default)]
struct Extras {
    /// First calls and the longest hitch, which stand for no other call.
    once_ns: f64,
    /// The other hitches, each for its share of the untimed calls too.
    hitches_ns: f64,
    variance: f64,
}

impl Extras {
    fn of(sites: &[Levels]) -> Self {
        let hitches = sites.iter().flat_map(|site| {
            site.hitches_ns.iter().map(|&ns| (ns, ns * site.calls / site.timed_calls))
        });
        let mut hitches: Vec<_> = hitches.collect();
        hitches.sort_by(|a, b| a.1.total_cmp(&b.1));
        let longest_ns = hitches.pop().map_or(0.0, |it| it.0);
        Self {
            once_ns: longest_ns + sites.iter().map(|site| site.cold_ns).sum::<f64>(),
            hitches_ns: hitches.iter().map(|it| it.1).sum(),
            variance: hitches.iter().map(|it| it.1.powi(2)).sum(),
        }
    }
}

/// A site that has too few calls in common keeps the estimate of its levels.
fn of_same_calls(
    runs: [&Timing; 2],
    twins: &[[Option<usize>; 2]],
    of_sites: &[Totals],
    before_ns: f64,
) -> Estimate {
    let (mut sum, mut count) = (Totals::default(), 0);
    for (twin, &totals) in twins.iter().zip(of_sites) {
        let site = twin[0].zip(twin[1]).map(|(a, b)| (&runs[0].sites[a], &runs[1].sites[b]));
        let same = site.and_then(|(before, after)| {
            let same = SameCalls::of(before, after)?;
            let (ratio, error) = same.ratio();
            let unchanged_ns = totals.ns[0] * after.calls as f64 / before.calls as f64;
            count += same.count();
            let variances = [0.0, (error * unchanged_ns).powi(2)];
            Some(Totals { ns: [totals.ns[0], ratio * unchanged_ns], variances, unmatched_ns: 0.0 })
        });
        sum = sum.plus(same.unwrap_or(totals));
    }
    // The calls that weigh most are about a third.
    let (scale, few) = (before_ns / sum.ns[0], few(count as f64 / 3.0));
    let error_ns = scale * (few * sum.error_ns()).hypot(sum.unmatched_ns);
    Estimate { ns: sum.ns.map(|ns| scale * ns), error_ns }
}

/// Of what happens only once, the part that both runs have is counted, and changes as the rest does.
fn banded(runs: [&Timing; 2], estimate: Estimate, once_ns: [f64; 2]) -> Change {
    let scale = 1.0 + (once_ns[0] / estimate.ns[0]).min(once_ns[1] / estimate.ns[1]);
    let error_ns = scale * estimate.error_ns;
    let errors = standard_errors(estimate.ns[0] / runs[0].run_ns);
    let [before, after] = [0, 1].map(|side| {
        let value = scale * estimate.ns[side];
        let least_band = least_band_ns(runs[side], runs[1 - side], value);
        let untimed = Untimed { error: error_ns / 2_f64.sqrt(), least_band };
        let amount = Amount { value, low: value, high: value, untimed, ..runs[side].total };
        amount.widened(0.0, least_band.hypot(errors * error_ns / 2.0))
    });
    Change { before, after }
}

/// How many make a change real, for a name with this share of the run's time. A program has many
/// small names, so each gets only its share of the chance of a false alarm.
fn standard_errors(share: f64) -> f64 {
    const LARGE_SHARE: f64 = 0.1;
    (STANDARD_ERRORS.powi(2) + 2.0 * (LARGE_SHARE / share).clamp(1.0, 1e3).ln()).sqrt()
}
