//! A site's timed calls, cut where their time changes by more than chance.
//!
//! Timed calls crowd at the start and come in bursts. A steady site stays one level, in which all
//! count alike. In one that grows or has phases, each level stands only for the calls nearest to it.

use super::sites::{SiteCalls, TimedCall};
use crate::diff::stretches::median;
use crate::diff::time_noise::MEDIAN_STEP;

/// A clock's ticks can make calls look more alike than they are.
const LEAST_SCATTER: f64 = 0.005;
/// With fewer steps between timed calls than this, a site has the scatter of its whole name.
const ENOUGH_STEPS: usize = 8;
/// The standard deviation of a call that has no like, as a share.
const LONE_SCATTER: f64 = 0.13;
/// A call is a hitch if it is so many standard deviations longer than both its neighbours.
const HITCH_DEVIATIONS: f64 = 4.0;
/// It bounds the time of the search for levels.
const MOST_CUTS_DEEP: u32 = 24;

/// From one place in a site's calls to another, where 0 is its start and 1 its end.
pub type Extent = (f64, f64);

#[derive(Clone, Copy, Debug)]
pub struct Level {
    /// From its first timed call to its last.
    pub timed: Extent,
    /// The calls that are nearer to it than to any other.
    pub nearest: Extent,
    pub mean_ns: f64,
    /// The standard error of that.
    pub error_ns: f64,
}

/// One site in one run.
#[derive(Clone, Debug)]
pub struct Levels {
    pub calls: f64,
    pub timed_calls: f64,
    /// At least one.
    pub levels: Vec<Level>,
    /// What each hitch took beyond its neighbours. The levels leave them out.
    pub hitches_ns: Vec<f64>,
    /// The same of the first call.
    pub cold_ns: f64,
}

/// The levels of each of a name's sites.
pub fn of_sites(sites: &[SiteCalls]) -> Vec<Levels> {
    let of_name = scatter(sites.iter().flat_map(steps)).unwrap_or(LONE_SCATTER);
    let levels = |site: &SiteCalls| match site.timed.len() {
        0 => Levels::guessed(site),
        1 => Levels::new(site, of_name.max(LONE_SCATTER)),
        timed if timed <= ENOUGH_STEPS => Levels::new(site, of_name),
        _ => Levels::new(site, scatter(steps(site)).unwrap_or(of_name)),
    };
    sites.iter().map(levels).collect()
}

fn steps(site: &SiteCalls) -> impl Iterator<Item = f64> {
    site.timed.windows(2).map(|pair| f64::from(pair[1].ns / pair[0].ns).ln().abs())
}

/// The standard deviation of a call, as a share. Neither phases nor hitches add to it.
fn scatter(steps: impl Iterator<Item = f64>) -> Option<f64> {
    Some((median(steps)? / MEDIAN_STEP).max(LEAST_SCATTER))
}

impl Levels {
    fn new(site: &SiteCalls, scatter: f64) -> Self {
        let (cold_ns, warm) = match &site.timed[..] {
            [first, rest @ ..] if first.number == 0 && !rest.is_empty() => {
                (f64::from(first.ns - rest[0].ns).max(0.0), rest)
            }
            all => (0.0, all),
        };
        let (usual, hitches_ns) = without_hitches(warm, scatter);
        let mut parts = Vec::new();
        cut(&usual, scatter, MOST_CUTS_DEEP, &mut parts);
        let (calls, deviation) = (site.calls as f64, deviation(&parts, scatter));
        let mut levels: Vec<_> = parts.iter().map(|it| Level::new(it, calls, deviation)).collect();
        for at in 1..levels.len() {
            let middle = f64::midpoint(levels[at - 1].timed.1, levels[at].timed.0);
            (levels[at - 1].nearest.1, levels[at].nearest.0) = (middle, middle);
        }
        Self { calls, timed_calls: site.timed.len() as f64, levels, hitches_ns, cold_ns }
    }

    /// A site with no timed call may differ from its row by as much as that takes.
    fn guessed(site: &SiteCalls) -> Self {
        let (mean_ns, all) = (site.row_ns.unwrap_or(0.0).max(1.0), (0.0, 1.0));
        let levels = vec![Level { timed: all, nearest: all, mean_ns, error_ns: mean_ns }];
        Self {
            calls: site.calls as f64,
            timed_calls: 0.0,
            levels,
            hitches_ns: vec![],
            cold_ns: 0.0,
        }
    }

    /// From its first timed call to its last.
    pub fn timed(&self) -> Extent {
        (self.levels[0].timed.0, self.levels[self.levels.len() - 1].timed.1)
    }

    /// The mean time of some of its calls, and its standard error. `share` gives how much of an
    /// extent is among them.
    pub fn mean_ns(&self, share: impl Fn(Extent) -> f64) -> (f64, f64) {
        /// A level less the mean of its neighbours has 1.5 times the variance of one.
        const OF_NEIGHBOURS: f64 = 1.5;
        let (mut sum_ns, mut variance) = (0.0, 0.0);
        for (at, level) in self.levels.iter().enumerate() {
            let [earlier, later] = [at.wrapping_sub(1), at + 1].map(|it| self.levels.get(it));
            let step_ns = |to: Option<&Level>| to.map_or(0.0, |it| level.mean_ns - it.mean_ns);
            // Its untimed calls may be like the next level's. On an even slope the two sides cancel.
            let misplaced_ns = share((level.nearest.0, level.timed.0)) * step_ns(earlier.or(later))
                + share((level.timed.1, level.nearest.1)) * step_ns(later.or(earlier));
            let weight = share(level.nearest);
            sum_ns += weight * level.mean_ns;
            variance += (weight * level.error_ns).powi(2) + misplaced_ns.powi(2) / OF_NEIGHBOURS;
        }
        let whole = share((0.0, 1.0));
        (sum_ns / whole, variance.sqrt() / whole)
    }
}

impl Level {
    fn new(calls: &[TimedCall], of_calls: f64, deviation: f64) -> Self {
        let (mean_ns, count) = (mean_ns(calls), calls.len() as f64);
        // The calls of one burst may be alike, and then tell less than their number says.
        let bursts = || calls.chunk_by(|a, b| b.number - a.number <= 2);
        let excess_ns = |burst: &[TimedCall]| burst.len() as f64 * (self::mean_ns(burst) - mean_ns);
        let squared_shares: f64 = bursts().map(|it| (it.len() as f64 / count).powi(2)).sum();
        let of_bursts_ns = bursts().map(excess_ns).fold(0.0, f64::hypot) / count;
        let of_bursts_ns = of_bursts_ns / (1.0 - squared_shares).max(0.25).sqrt();
        let place = |call: TimedCall, past: f64| (f64::from(call.number) + past) / of_calls;
        Self {
            timed: (place(calls[0], 0.0), place(calls[calls.len() - 1], 1.0)),
            nearest: (0.0, 1.0),
            mean_ns,
            error_ns: of_bursts_ns.max(mean_ns * deviation / count.sqrt()),
        }
    }
}

fn mean_ns(calls: &[TimedCall]) -> f64 {
    calls.iter().map(|call| f64::from(call.ns)).sum::<f64>() / calls.len() as f64
}

/// The standard deviation within levels, as a share. Where they have few calls, `scatter` fills in.
fn deviation(parts: &[&[TimedCall]], scatter: f64) -> f64 {
    const CALLS_OF_SCATTER: f64 = 3.0;
    let (mut squares, mut freedom) = (CALLS_OF_SCATTER * scatter.powi(2), CALLS_OF_SCATTER);
    for calls in parts {
        let mean_ns = mean_ns(calls);
        squares += calls.iter().map(|it| (f64::from(it.ns) / mean_ns - 1.0).powi(2)).sum::<f64>();
        freedom += calls.len() as f64 - 1.0;
    }
    (squares / freedom).sqrt()
}

fn without_hitches(calls: &[TimedCall], scatter: f64) -> (Vec<TimedCall>, Vec<f64>) {
    let most = (HITCH_DEVIATIONS * scatter).exp();
    let (mut usual, mut hitches_ns) = (Vec::with_capacity(calls.len()), Vec::new());
    for (at, call) in calls.iter().enumerate() {
        let neighbours = calls.get(at.wrapping_sub(1)).zip(calls.get(at + 1));
        match neighbours.map(|(a, b)| f64::from(a.ns.max(b.ns))) {
            Some(ns) if f64::from(call.ns) > most * ns => hitches_ns.push(f64::from(call.ns) - ns),
            _ => usual.push(*call),
        }
    }
    (usual, hitches_ns)
}

/// Cuts the calls where the two sides differ most, for as long as that is more than chance.
fn cut<'a>(calls: &'a [TimedCall], scatter: f64, depth: u32, parts: &mut Vec<&'a [TimedCall]>) {
    let (count, log) = (calls.len() as f64, |call: &TimedCall| f64::from(call.ns).ln());
    let mean = calls.iter().map(log).sum::<f64>() / count;
    let (mut excess, mut best) = (0.0, (0.0, 0));
    for (before, call) in (1..calls.len()).zip(calls) {
        excess += log(call) - mean;
        let gain = excess * excess * count / (before as f64 * (count - before as f64));
        best = if gain > best.0 { (gain, before) } else { best };
    }
    // Three standard errors, and more where there are many places to try.
    let chance = (9.0 + 2.0 * count.ln()) * scatter.powi(2);
    if depth == 0 || best.0 <= chance {
        return parts.push(calls);
    }
    let (earlier, later) = calls.split_at(best.1);
    cut(earlier, scatter, depth - 1, parts);
    cut(later, scatter, depth - 1, parts);
}
