//! Finds how far a burst's clock is from the trace's. Two processes convert the GPU's time, each
//! by itself.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::evidence::Placed;
use super::stream::{Nature, Stream};

/// The offset is sought this far on either side of the last one.
const REACH_NS: f64 = 12_000.0;
const COARSE_STEP_NS: f64 = 400.0;
const FINE_STEP_NS: f64 = 50.0;
/// A launch's last instruction is at least this long before its traced end.
const SILENT_TAIL_NS: f64 = 400.0;
const MAX_LAUNCHES: usize = 400;

/// What to add to the samples' times, if the launches show it. `origin_ns` is the launches' zero.
pub(super) fn offset_ns(
    stream: &Stream,
    samples: Range<usize>,
    origin_ns: u64,
    launches: &[Placed],
    last_ns: f64,
) -> Option<f64> {
    let metric = stream.metric(Nature::Instructions)?;
    let time = |ns: u64| ns.wrapping_sub(origin_ns).cast_signed() as f64;
    let burst = Burst {
        spans: samples
            .clone()
            .map(|it| stream.spans[it])
            .map(|(a, b)| (time(a), time(b)))
            .collect(),
        amounts: samples.map(|sample| stream.amounts(sample)[metric].max(0.0)).collect(),
        launches: &launches[..launches.len().min(MAX_LAUNCHES)],
    };
    let least = |around_ns: f64, reach_ns: f64, step_ns: f64| {
        let steps = (reach_ns / step_ns) as i32;
        let offsets = (-steps..=steps).map(|step| around_ns + f64::from(step) * step_ns);
        offsets.map(|offset| (offset, burst.misfit(offset))).collect::<Vec<_>>()
    };
    let best = |tried: &[(f64, f64)]| tried.iter().copied().min_by(|a, b| a.1.total_cmp(&b.1));
    let tried = least(last_ns, REACH_NS, COARSE_STEP_NS);
    let (lowest, highest) = (best(&tried)?.1, tried.iter().map(|it| it.1).fold(0.0, f64::max));
    if highest <= 1.3 * lowest {
        return None;
    }
    // A program of one short kernel fits as well one launch further on.
    let is_as_good = |tried: &&[(f64, f64)]| {
        tried[1].1 <= tried[0].1.min(tried[2].1).min(lowest + 0.05 * (highest - lowest))
    };
    let valleys = tried.windows(3).filter(is_as_good).map(|tried| tried[1].0);
    let near_ns = valleys.min_by(|a, b| (a - last_ns).abs().total_cmp(&(b - last_ns).abs()))?;
    let tried = least(near_ns - 200.0, 600.0, FINE_STEP_NS);
    // Kernels start abruptly and fade out, so only an offset that is too early shows clearly. The
    // first that fits is still a little early in samples of 1 µs, and a little late in longer ones.
    let (lowest, too_early) = (best(&tried)?.1, tried[0].1);
    let onset = tried.iter().find(|it| it.1 <= lowest + 0.1 * (too_early - lowest))?;
    Some(onset.0 + 200.0 - 0.1 * (burst.spans[0].1 - burst.spans[0].0).min(4000.0))
}

struct Burst<'a> {
    spans: Vec<(f64, f64)>,
    amounts: Vec<f64>,
    launches: &'a [Placed],
}

impl Burst<'_> {
    /// How badly a rough model of each kind explains the samples, above all those that it calls
    /// quieter than they are.
    fn misfit(&self, offset_ns: f64) -> f64 {
        let (terms, unknowns) = self.terms(offset_ns);
        let floor = 3e-4 * self.amounts.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let mut rates = vec![1.0; unknowns];
        let mut expected = vec![0.0; self.spans.len()];
        for round in 0.. {
            expected.fill(0.0);
            terms.iter().for_each(|&(sample, unknown, ns)| expected[sample] += ns * rates[unknown]);
            if round == 5 {
                break;
            }
            let mut sums = vec![(0.0, f64::MIN_POSITIVE); unknowns];
            for &(sample, unknown, ns) in &terms {
                sums[unknown].0 += ns * self.amounts[sample] / expected[sample].max(1e-30);
                sums[unknown].1 += ns;
            }
            rates.iter_mut().zip(sums).for_each(|(rate, (gain, ns))| *rate *= gain / ns);
        }
        let end_ns = self.launches.last().map_or(0.0, |launch| launch.start_ns) - 2.0 * REACH_NS;
        let judged = self.spans.partition_point(|span| span.1 < end_ns);
        let judged = if self.launches.len() < MAX_LAUNCHES { self.spans.len() } else { judged };
        let misfit = |(amount, expected): (&f64, &f64)| {
            let excess = ((amount + floor) / (expected + floor)).ln();
            excess * excess * if excess > 0.0 { 1.0 } else { 0.3 }
        };
        self.amounts[..judged].iter().zip(&expected).map(misfit).sum()
    }

    /// For each sample and third of a kind, how long they overlap; and the number of thirds.
    fn terms(&self, offset_ns: f64) -> (Vec<(usize, usize, f64)>, usize) {
        let (mut terms, mut places) = (Vec::new(), FxHashMap::default());
        for launch in self.launches {
            let known = places.len();
            let place = 3 * *places.entry(launch.kind).or_insert(known);
            let start = launch.start_ns - offset_ns;
            let end = (launch.end_ns - offset_ns - SILENT_TAIL_NS).max(start + 300.0);
            let outer = ((end - start) / 3.0).min(700.0);
            let bounds = [start, start + outer, end - outer, end];
            let first = self.spans.partition_point(|span| span.1 <= start);
            for (sample, span) in self.spans.iter().enumerate().skip(first) {
                if span.0 >= end {
                    break;
                }
                for (third, bounds) in bounds.windows(2).enumerate() {
                    let ns = span.1.min(bounds[1]) - span.0.max(bounds[0]);
                    terms.extend((ns > 0.0).then_some((sample, place + third, ns)));
                }
            }
        }
        (terms, 3 * places.len())
    }
}
