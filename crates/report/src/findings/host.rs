//! Faults in how the host feeds the GPU: gaps between launches, and launches too small to pay.

use gputally_profile::{Api, Quality, Row, Summary, WorkKind};

use super::activity::Busy;
use super::{Finding, command};
use crate::Report;
use crate::names::ShortNames;
use crate::text::{fit, printable};
use crate::units::{percent, time, whole};

/// The device that waits longest for the host.
pub(super) fn idle(report: &Report, busy: &[Busy]) -> Option<Finding> {
    const BUSY_ENOUGH: f64 = 0.75;
    const LEAST_IDLE_NS: f64 = 5e6;

    let own = report.profile.summary();
    let lost_ns = |it: &Busy| (it.busy_ns * (1.0 / it.share - 1.0)).min(it.idle_ns);
    let waiting = busy.iter().filter(|it| it.share <= BUSY_ENOUGH);
    let main = |it: &&Busy| it.busy_ns >= super::LEAST_SHARE * own.total_time_ns();
    let worst = waiting.filter(main).max_by(|a, b| lost_ns(a).total_cmp(&lost_ns(b)))?;
    let saving_ns = Some(lost_ns(worst).round()).filter(|&ns| ns >= LEAST_IDLE_NS)?;

    let device = &own.devices[worst.device];
    let mut evidence = format!(
        "Once under way, {} has no work for {} of the time.",
        printable(&fit(&device.name, 80)),
        percent(100.0 * (1.0 - worst.share))
    );
    if report.profiles > 1 {
        evidence += " This was measured in the first profile alone.";
    }
    let is_cuda = device.api == Api::Cuda;
    let advice = match is_cuda {
        true => {
            "Keep the host ahead: remove synchronisations (.item(), copies to the host), load data \
             in the background, or capture the step as a CUDA graph."
        }
        false => "Keep the host ahead: submit the next batch before waiting for this one.",
    };
    let lacks_ranges = report.profile.scopes().is_ok_and(|scopes| scopes.is_empty());
    Some(Finding {
        rule: "gpu-idle",
        title: "The GPU waits for the host",
        name: None,
        rows: Vec::new(),
        saving_ns,
        saving_percent: 100.0 * saving_ns / (saving_ns + worst.busy_ns),
        quality: if worst.is_estimate { Quality::Sampled } else { Quality::Exact },
        evidence,
        advice: advice.into(),
        command: (is_cuda && lacks_ranges).then(|| command(own, "--nvtx")),
    })
}

pub(super) fn tiny_launches(summary: &Summary) -> Option<Finding> {
    const TINY_NS: f64 = 10_000.0;
    /// About what starting and draining any launch takes on the GPU.
    const FIXED_COST_NS: f64 = 2_000.0;
    const LEAST_CALLS: f64 = 1000.0;
    const LEAST_SHARE: f64 = 0.05;

    // Draws run in a pipeline, so a small one has no such cost.
    let launched = |row: &&Row| !matches!(row.kind, WorkKind::Draw | WorkKind::Region);
    let calls = |rows: &[&Row]| rows.iter().map(|row| row.calls as f64).sum::<f64>();
    let all: Vec<_> = summary.rows.iter().filter(launched).collect();
    let tiny: Vec<_> =
        all.iter().copied().filter(|row| row.time_ns().is_some_and(|ns| ns < TINY_NS)).collect();
    let cost = |row: &&Row| Some(row.time_ns()?.min(FIXED_COST_NS) * row.calls as f64);
    let (saving_ns, total_ns) =
        (tiny.iter().filter_map(cost).sum::<f64>(), summary.total_time_ns());
    if calls(&tiny) < LEAST_CALLS || saving_ns <= LEAST_SHARE * total_ns {
        return None;
    }

    let commonest = tiny.iter().max_by_key(|row| row.calls)?;
    let advice = match summary.devices[commonest.device].api {
        Api::Cuda => "Fuse them (torch.compile, fused optimisers), or give each launch more work.",
        _ => "Fuse them, or give each launch more work.",
    };
    Some(Finding {
        rule: "tiny-launches",
        title: "Many tiny launches",
        name: None,
        rows: Vec::new(),
        saving_ns: saving_ns.round(),
        saving_percent: 100.0 * saving_ns / total_ns,
        quality: tiny.iter().filter_map(|row| row.cells[0].value.quality()).max()?,
        evidence: format!(
            "{} of {} launches take under {}, of which about {} is the cost of any launch. The \
             commonest is {}.",
            whole(calls(&tiny) as u64),
            whole(calls(&all) as u64),
            time(TINY_NS),
            time(FIXED_COST_NS),
            fit(&ShortNames::new(&summary.rows).of(*commonest), 80)
        ),
        advice: advice.into(),
        command: None,
    })
}
