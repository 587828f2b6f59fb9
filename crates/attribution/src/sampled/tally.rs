//! What the samples have said of one kind of launch, and so of its row.

use gputally_core::Quality;

use super::aim::Rhythm;
use super::split::Reading;
use super::stream::Nature;
use crate::kinds::{Kind, Kinds};
use crate::{Outcome, RowKey};

/// Samples this short are as good as can be had.
const FINE_NS: f64 = 8000.0;
/// Longer samples are as good where they hold little else.
const PURE: f64 = 0.95;
/// Below this, longer samples say more of a launch's neighbours than of itself.
const TOO_MIXED: f64 = 0.4;
/// A launch this long is worth scaling up from a part.
const LONG_NS: f64 = 5e6;

/// Sums over the launches that were read equally well.
#[derive(Clone, Debug, Default)]
pub(super) struct Sums {
    pub launches: u64,
    time_ns: f64,
    purity: f64,
    amounts: Vec<f64>,
}

/// How well a launch was read, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grade {
    Good,
    Overlapped,
    Rough,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    pub sums: [Sums; 3],
    /// The launches that the samples have had their say on.
    pub settled: u64,
    /// That count when one was last read well.
    pub settled_when_read: u64,
    /// The bursts aimed at it since then.
    pub tries: u32,
    pub rhythm: Rhythm,
}

impl Tally {
    /// Counts a launch, and says whether its reading was of any use.
    pub fn add(&mut self, reading: &Reading, duration_ns: f64, overlapped: bool) -> bool {
        self.settled += 1;
        let Some(grade) = grade(reading, duration_ns, overlapped) else { return false };
        if grade != Grade::Rough {
            (self.settled_when_read, self.tries) = (self.settled, 0);
        }
        let sums = &mut self.sums[grade as usize];
        sums.launches += 1;
        sums.time_ns += duration_ns;
        sums.purity += reading.purity;
        sums.amounts.resize(reading.amounts.len(), 0.0);
        sums.amounts.iter_mut().zip(&reading.amounts).for_each(|(sum, amount)| *sum += amount);
        true
    }

    fn best(&self) -> Option<(Grade, &Sums)> {
        let graded = [Grade::Good, Grade::Overlapped, Grade::Rough].into_iter().zip(&self.sums);
        graded.into_iter().find(|(_, sums)| sums.launches > 0)
    }
}

fn grade(reading: &Reading, duration_ns: f64, overlapped: bool) -> Option<Grade> {
    let whole = reading.coverage >= 0.97;
    let fine = reading.interval_ns <= FINE_NS;
    if whole && overlapped && (fine || duration_ns >= 10.0 * reading.interval_ns) {
        Some(Grade::Overlapped)
    } else if whole && (fine || reading.purity >= PURE) {
        Some(Grade::Good)
    } else {
        let enough = whole || duration_ns >= LONG_NS && reading.coverage >= 0.02;
        (enough && reading.purity >= TOO_MIXED).then_some(Grade::Rough)
    }
}

/// The row's means. `crowded` says that other processes used the device.
pub(super) fn outcome(
    row: RowKey,
    kinds: &Kinds<Tally>,
    natures: &[Nature],
    crowded: bool,
) -> Outcome {
    // A rough reading is still better than one borrowed from unlike work.
    let read_well =
        |kind: &Kind<Tally>| kind.known.best().is_some_and(|best| best.0 < Grade::Rough);
    let well = kinds.blend(read_well).filter(|blend| !blend.is_stretched());
    let Some(blend) = well.or_else(|| kinds.blend(|kind| kind.known.best().is_some())) else {
        return Outcome::unavailable(row, natures.len(), gputally_spool::Reason::NotSampled);
    };
    let over_calls = |value: &dyn Fn(Grade, &Sums) -> f64| {
        blend.mean(|kind| {
            let best = kinds.0[kind].known.best();
            best.map_or(0.0, |(grade, sums)| value(grade, sums) / sums.launches as f64)
        })
    };
    let time_ns = over_calls(&|_, sums| sums.time_ns);
    let time_share =
        |of: Grade| over_calls(&|grade, sums| f64::from(grade == of) * sums.time_ns) / time_ns;
    let purity = over_calls(&|_, sums| sums.purity) / over_calls(&|_, sums| sums.launches as f64);
    let overlapped = time_share(Grade::Overlapped) > 0.1;
    let quality = if overlapped || crowded { Quality::Shared } else { Quality::Sampled };

    let values = |amount: &dyn Fn(usize) -> f64, time_ns: f64| {
        let value = |(metric, nature): (usize, &Nature)| {
            (amount(metric) / if nature.is_mean() { time_ns } else { 1.0 }, quality)
        };
        natures.iter().enumerate().map(value).collect::<Vec<_>>()
    };
    let remark = if crowded {
        Some("another process used the GPU".into())
    } else if overlapped {
        Some("other work ran beside it".into())
    } else if time_share(Grade::Rough) > 0.25 || purity < 0.7 {
        Some("rough: its samples hold much of its neighbours' work".into())
    } else {
        blend.remark()
    };
    let launches = |(kind, _): &(usize, f64)| Some(kinds.0[*kind].known.best()?.1.launches);
    Outcome {
        row,
        values: values(&|metric| over_calls(&|_, sums| sums.amounts[metric]), time_ns),
        reason: "the sampler gave no value".into(),
        remark,
        doubt: None,
        launches: blend.weights.iter().filter_map(launches).sum(),
        parts: kinds.parts(|kind| {
            let (_, Sums { launches, time_ns, amounts, .. }) = kind.known.best()?;
            Some(values(&|metric| amounts[metric] / *launches as f64, time_ns / *launches as f64))
        }),
    }
}
