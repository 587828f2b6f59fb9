//! Puts what is known of kinds together into a row's means, each with its 90% interval.

use gputally_core::Quality;
use gputally_spool::Reason;

use super::fit::Fitted;
use super::sites::{KindId, Sites, WorkClass};
use super::stream::Nature;
use super::{Claim, TracerCost};
use crate::kinds::{Tolerance, distinct_groups, stretch_remark};
use crate::{Outcome, Part, RowKey};

/// Standard deviations in half of a 90% interval.
const DEVIATIONS: f64 = 1.645;
/// Where it has not been measured, tracing is taken to add as many instructions to a warp as on
/// sm_90, give or take.
const TRACER_FOR_A_WARP: (f64, f64) = (8.0, 6.0);
/// A rare launch that takes up to this much longer was held up, and did no more work.
const STALL_NS: f64 = 5e6;

/// An amount for one call.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Amount {
    pub mean: f64,
    /// Of the error that more samples would shrink, and that is each kind's own.
    pub variance: f64,
    /// Half the interval of the rest.
    pub bias: f64,
}

impl Amount {
    pub fn chance_error(self) -> f64 {
        DEVIATIONS * self.variance.sqrt()
    }

    pub fn error(self) -> f64 {
        self.chance_error().hypot(self.bias)
    }

    fn times(self, factor: f64) -> Self {
        Self {
            mean: self.mean * factor,
            variance: self.variance * factor * factor,
            bias: self.bias * factor,
        }
    }

    fn with_bias(self, more: f64) -> Self {
        Self { bias: self.bias.hypot(more), ..self }
    }
}

/// All that the samples have shown.
pub(super) struct Knowledge<'a> {
    pub sites: &'a Sites,
    pub natures: &'a [Nature],
    /// For each metric, the most that a sample had in a nanosecond.
    pub peak_rates: &'a [f64],
    /// For each metric, each kind's.
    pub fitted: &'a [Vec<Fitted>],
    /// Whether other processes used the device.
    pub is_crowded: bool,
}

/// Calls that are alike, and their kind if any was timed.
#[derive(Clone, Copy)]
struct Calls {
    kind: Option<KindId>,
    count: f64,
    time_ns: f64,
}

impl Knowledge<'_> {
    /// The means of the calls at some sites of a row. Its other sites may lend their values.
    pub fn outcome(&self, row: RowKey, sites: &[usize]) -> Outcome {
        let (all, calls) = (self.calls(&self.sites.rows[&row]), self.calls(sites));
        let (launches, unlike) = self.basis(&calls, &all);
        if launches == 0.0 {
            return Outcome::unavailable(row, self.natures.len(), Reason::NotSampled);
        }
        let beside = |calls: &Calls| {
            let kind = calls.kind.map(|kind| &self.sites.kinds[kind]);
            kind.map_or(0.0, |it| {
                calls.count * calls.time_ns * it.overlapped as f64 / it.timed as f64
            })
        };
        let is_overlapped = calls.iter().map(beside).sum::<f64>() > 0.1 * total_ns(&calls);
        let quality =
            if is_overlapped || self.is_crowded { Quality::Shared } else { Quality::Sampled };
        let remark = match (self.is_crowded, is_overlapped) {
            (true, _) => Some("another process used the GPU".into()),
            (_, true) => Some("other work ran beside it".into()),
            _ => stretch_remark(unlike),
        };
        let count = |calls: &[Calls]| calls.iter().map(|it| it.count).sum::<f64>();
        let part = |group: Vec<&Calls>| {
            let group: Vec<_> = group.into_iter().copied().collect();
            // A part has no interval to show that its value is of no use.
            let value = |(mean, error): (f64, f64)| {
                (if error < 0.5 * mean || error == 0.0 { mean } else { f64::NAN }, quality)
            };
            let values = self.values(&group, &group).into_iter().map(value).collect();
            Part {
                share: count(&group) / count(&calls),
                time_ns: total_ns(&group) / count(&group),
                values,
            }
        };
        let (means, errors): (Vec<_>, _) = self.values(&calls, &all).into_iter().unzip();
        Outcome {
            row,
            values: means.into_iter().map(|mean| (mean, quality)).collect(),
            errors,
            reason: Reason::NotSampled,
            remark,
            doubt: None,
            launches: launches.round().max(1.0) as u64,
            parts: distinct_groups(&calls, |it| (it.count, it.time_ns))
                .into_iter()
                .map(part)
                .collect(),
        }
    }

    /// What the samples say of a kind's own launches.
    pub fn own(&self, id: KindId, metric: usize) -> Option<Amount> {
        let (kind, nature) = (&self.sites.kinds[id], self.natures[metric]);
        let (amount, read_ns) = if kind.claim == Claim::InProportion || nature == Nature::Ratio {
            let (mean, variance, bias) = kind.readings.mean(metric)?;
            (Amount { mean, variance, bias }, kind.readings.time_ns())
        } else {
            let fitted = self.fitted[metric].get(id).filter(|it| it.variance.is_finite())?;
            // Part of a launch's error is the model's and the clock's, and the same in every launch.
            let of_one = (fitted.variance * kind.fitted_launches.max(1.0)).sqrt();
            let bias = (0.15 * of_one)
                .hypot(0.003 * fitted.amount())
                .hypot(blur_bias(fitted, kind.time_ns))
                .hypot(tick_bias(fitted, kind));
            (
                Amount { mean: fitted.amount().max(0.0), variance: fitted.variance, bias },
                kind.fitted_time_ns,
            )
        };
        // Those that were sampled may have done less than the rest, or only have run faster.
        let longer = kind.time_ns / read_ns.max(1.0);
        let beyond_jitter = ((kind.time_ns - read_ns).abs() - 150.0).max(0.0) / read_ns.max(1.0);
        let amount = if nature == Nature::Ratio {
            amount.times(longer)
        } else {
            amount.with_bias(0.7 * beyond_jitter * amount.mean)
        };
        // An interval as wide as all that the GPU could do in that time says nothing.
        let most = self.peak_rates[metric] * (kind.time_ns + 1000.0);
        let amount = Some(amount).filter(|it| it.error() <= most.max(it.mean))?;
        Some(if nature == Nature::Instructions { without_tracer(amount, kind) } else { amount })
    }

    fn calls(&self, sites: &[usize]) -> Vec<Calls> {
        let timed = |(kind, count): (KindId, f64)| Calls {
            kind: Some(kind),
            count,
            time_ns: self.sites.kinds[kind].time_ns,
        };
        let mut calls: Vec<_> =
            sites.iter().flat_map(|site| self.sites.calls_by_kind(*site)).map(timed).collect();
        let untimed =
            sites.iter().map(|site| &self.sites.sites[*site]).filter(|site| site.kinds.is_empty());
        let count = untimed.map(|site| site.calls as f64).sum();
        if count > 0.0 && !calls.is_empty() {
            let time_ns = total_ns(&calls) / calls.iter().map(|it| it.count).sum::<f64>();
            calls.push(Calls { kind: None, count, time_ns });
        }
        calls
    }

    /// The launches that were read, and the share of the time that was in launches unlike all those.
    fn basis(&self, calls: &[Calls], lenders: &[Calls]) -> (f64, f64) {
        let read = |calls: &Calls| {
            calls
                .kind
                .map(|kind| &self.sites.kinds[kind])
                .map_or(0.0, |it| it.fitted_launches.max(it.readings.launches as f64))
        };
        let is_like =
            |a: &Calls, b: &Calls| read(b) > 0.0 && Tolerance::LOOSE.allows(a.time_ns, b.time_ns);
        let unlike = calls.iter().filter(|a| !lenders.iter().any(|b| is_like(a, b)));
        let unlike_ns: f64 = unlike.map(|it| it.count * it.time_ns).sum();
        (calls.iter().map(read).sum(), unlike_ns / total_ns(calls).max(1.0))
    }

    /// Each metric's mean and half its interval, in the metric's unit.
    fn values(&self, calls: &[Calls], lenders: &[Calls]) -> Vec<(f64, f64)> {
        let time_ns = total_ns(calls) / calls.iter().map(|it| it.count).sum::<f64>();
        let amounts: Vec<_> =
            (0..self.natures.len()).map(|metric| self.mean(calls, lenders, metric)).collect();
        let is_traffic =
            |(_, nature): &(_, &Nature)| matches!(nature, Nature::DramRead | Nature::DramWritten);
        let traffic = amounts
            .iter()
            .zip(self.natures)
            .filter(is_traffic)
            .filter_map(|(it, _)| Some(it.as_ref()?.mean))
            .sum();
        let value = |(amount, nature): (&Option<Amount>, &Nature)| {
            if *nature == Nature::Duration {
                return (time_ns, 0.0);
            }
            let Some(amount) = amount else { return (f64::NAN, 0.0) };
            let amount = amount.with_bias(cache_bias(*nature, amount.mean, traffic));
            let amount = amount.times(if nature.is_mean() { 1.0 / time_ns.max(1.0) } else { 1.0 });
            // An interval is stated relative to its value, so only a certain value may be 0.
            (amount.mean.max(0.1 * amount.error()), amount.error())
        };
        amounts.iter().zip(self.natures).map(value).collect()
    }

    fn mean(&self, calls: &[Calls], lenders: &[Calls], metric: usize) -> Option<Amount> {
        let own = |calls: &Calls| self.own(calls.kind?, metric);
        let lenders: Vec<_> =
            lenders.iter().filter_map(|calls| Some((*calls, own(calls)?))).collect();
        let count: f64 = calls.iter().map(|it| it.count).sum();
        let mut sum = Amount::default();
        for calls in calls {
            let borrowed = self.borrowed(calls, calls.count / count, &lenders, metric);
            let best = own(calls)
                .into_iter()
                .chain(borrowed)
                .min_by(|a, b| a.error().total_cmp(&b.error()));
            let Amount { mean, variance, bias } = best?.times(calls.count / count);
            sum = Amount {
                mean: sum.mean + mean,
                variance: sum.variance + variance,
                bias: sum.bias + bias,
            };
        }
        Some(sum)
    }

    /// What another kind of the row suggests. `share` is the borrower's share of the calls.
    fn borrowed(
        &self,
        calls: &Calls,
        share: f64,
        lenders: &[(Calls, Amount)],
        metric: usize,
    ) -> Option<Amount> {
        let differs = match self.natures[metric] {
            Nature::Instructions => 0.1,
            Nature::DramRead | Nature::DramWritten => 0.4,
            _ => 0.2,
        };
        let is_like = |lender: &Calls| Tolerance::TIGHT.allows(calls.time_ns, lender.time_ns);
        let like =
            || lenders.iter().filter(|(lender, _)| is_like(lender)).map(|(_, amount)| amount);
        let lowest = like().map(|it| it.mean + it.error()).fold(f64::INFINITY, f64::min);
        let highest = like().map(|it| it.mean - it.error()).fold(0.0, f64::max);
        let offer = |(lender, amount): &(Calls, Amount)| {
            let longer = calls.time_ns / lender.time_ns.max(1.0);
            let is_stalled =
                share < 0.01 && longer > 1.0 && calls.time_ns - lender.time_ns < STALL_NS;
            let (factor, doubt) = match () {
                _ if self.natures[metric] == Nature::Ratio => (longer, differs * longer),
                _ if is_like(lender) => (1.0, differs + 0.5 * (longer - 1.0).abs()),
                _ if is_stalled => (1.0, differs + (longer - 1.0).min(3.0)),
                _ => (longer, differs * longer + 0.7 * (longer - 1.0).abs()),
            };
            // All that borrow from one kind share its error.
            let bias = (amount.error() * factor).hypot(doubt * (amount.mean + amount.error()));
            Amount { mean: amount.mean * factor, variance: 0.0, bias }
                .with_bias((highest - lowest).max(0.0))
        };
        let others = lenders.iter().filter(|(lender, _)| lender.kind != calls.kind);
        others.map(offer).min_by(|a, b| a.bias.total_cmp(&b.bias))
    }
}

fn total_ns(calls: &[Calls]) -> f64 {
    calls.iter().map(|it| it.count * it.time_ns).sum()
}

/// Samples of several microseconds no longer resolve the quiet moments between launches, nor fix the
/// clock. Some of the neighbours' work then passes for a kind's own, however many samples there are.
fn blur_bias(fitted: &Fitted, time_ns: f64) -> f64 {
    let (others, interval_ns) = fitted.crowd;
    let excess_ns = (interval_ns - 2500.0).max(0.0);
    let leaked = 0.06 * (excess_ns / 12_000.0).min(1.0).powi(2) * others;
    let lost = 0.03 * (excess_ns / time_ns.max(1.0)).powi(2) * fitted.amount();
    leaked.hypot(lost.min(others))
}

/// Where a launch's ends are known only to a tick, some of its work passes for its neighbours'.
fn tick_bias(fitted: &Fitted, kind: &WorkClass) -> f64 {
    let TracerCost::Coarse(tick_ns) = kind.tracer else { return 0.0 };
    0.2 * tick_ns / kind.time_ns.max(tick_ns) * fitted.amount()
}

fn without_tracer(amount: Amount, kind: &WorkClass) -> Amount {
    let (added, doubt) = match kind.tracer {
        TracerCost::Known(added) => (added, 0.0),
        TracerCost::Coarse(_) => (0.0, 0.0),
        TracerCost::Unknown { warps } => (TRACER_FOR_A_WARP.0 * warps, TRACER_FOR_A_WARP.1 * warps),
    };
    Amount { mean: (amount.mean - added).max(0.0), ..amount }.with_bias(doubt)
}

/// DRAM traffic depends on what the caches happen to hold, which differs from run to run and under
/// tracing. Above all, a write counts when it leaves L2, during whichever kernel runs then. In
/// recordings the difference from another run grows about as the root of the traffic.
fn cache_bias(nature: Nature, own: f64, traffic: f64) -> f64 {
    match nature {
        Nature::DramRead => 130.0 * (own + 1e4).sqrt(),
        Nature::DramWritten => 250.0 * (traffic + 1e4).sqrt(),
        _ => 0.0,
    }
}
