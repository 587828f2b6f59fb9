//! Which of the device's peaks bounds a kernel, and how near it comes.

use super::Verdict;
use super::subject::{CACHE_THROUGHPUT, Subject, Unit};
use crate::units::{bandwidth, percent};

/// From this share of a peak on, that peak is what bounds a kernel.
pub(super) const NEAR_PEAK_PERCENT: f64 = 60.0;

/// Shorter kernels spend too much of their time starting and draining to be judged by a peak.
pub(super) const SHORTEST_NS: f64 = 10_000.0;

/// The share of its time that a kernel would lose, if it were tuned until it was near a peak.
pub(super) fn headroom(nearest_peak_percent: f64) -> f64 {
    1.0 - nearest_peak_percent / NEAR_PEAK_PERCENT
}

/// The peak that a kernel is nearest to, if it is near one.
pub(super) fn bound(subject: &Subject) -> Option<Verdict> {
    let verdicts = [dram(subject), compute(subject)].into_iter().flatten();
    // The caches' figure includes DRAM's, so it counts only where that is low.
    verdicts.min_by(|a, b| a.saving.total_cmp(&b.saving)).or_else(|| caches(subject))
}

fn dram(subject: &Subject) -> Option<Verdict> {
    let used = subject.dram_percent().filter(|&used| used >= NEAR_PEAK_PERCENT)?;
    let peak = subject.device.peak_dram_bytes_per_s?;
    Some(Verdict {
        rule: "memory-bound",
        title: "Bound by memory",
        saving: 1.0 - used / 100.0,
        evidence: format!(
            "It moves {}, which is {} of the DRAM's peak.",
            bandwidth(used / 100.0 * peak),
            percent(used)
        ),
        advice:
            "Move fewer bytes: fuse it with its neighbours, use a narrower type, or compute what \
                 it now reads."
                .into(),
        settle: None,
    })
}

fn caches(subject: &Subject) -> Option<Verdict> {
    let used = subject.number(CACHE_THROUGHPUT).filter(|&used| used >= NEAR_PEAK_PERCENT)?;
    Some(Verdict {
        rule: "memory-bound",
        title: "Bound by memory",
        saving: 1.0 - used / 100.0,
        evidence: format!(
            "The busiest of its caches and memories runs at {} of its peak.",
            percent(used)
        ),
        advice:
            "Make fewer requests: keep reused values in registers, and load 16 bytes at a time."
                .into(),
        settle: None,
    })
}

fn compute(subject: &Subject) -> Option<Verdict> {
    let (unit, used) = subject.busiest_unit().filter(|&(_, used)| used >= NEAR_PEAK_PERCENT)?;
    let advice = match unit {
        Unit::Tensor => {
            "Only less work helps much: a narrower type, sparsity, or smaller matrices."
        }
        Unit::Fp32 => "Do less arithmetic, or move it to half precision or to the tensor cores.",
        Unit::Fp64 => {
            "Use single precision where it will do; a constant such as 0.5 makes a double."
        }
        Unit::Issue => {
            "Run fewer instructions: hoist work out of loops, avoid division, and give each thread \
             several elements."
        }
    };
    Some(Verdict {
        rule: "compute-bound",
        title: "Bound by compute",
        saving: 1.0 - used / 100.0,
        evidence: format!("It uses {} at {} of their peak.", unit.label(), percent(used)),
        advice: advice.into(),
        settle: subject.to_sample_instructions().filter(|_| unit != Unit::Tensor),
    })
}

/// A kernel that is far from every peak, for no reason that another rule knows.
pub(super) fn latency(subject: &Subject) -> Option<Verdict> {
    const FAR_PERCENT: f64 = 40.0;
    let nearest = subject.nearest_peak_percent().filter(|&used| used < FAR_PERCENT)?;
    let (dram, (unit, compute)) = (subject.dram_percent()?, subject.busiest_unit()?);
    (subject.time_ns >= SHORTEST_NS && !subject.is_tensor_kernel()).then(|| Verdict {
        rule: "far-from-peaks",
        title: "Far from both peaks",
        saving: headroom(nearest),
        evidence: format!(
            "It uses {} of the DRAM's bandwidth and {} of {}, so it mostly waits.",
            percent(dram),
            percent(compute),
            unit.label()
        ),
        advice: "Look for scattered or dependent loads, bank conflicts, barriers and doubles."
            .into(),
        settle: subject
            .to_collect(CACHE_THROUGHPUT, "--exact --counters memory,compute")
            .or(subject.to_sample_instructions()),
    })
}
