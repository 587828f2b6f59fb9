//! Faults in how the host feeds the GPU: gaps between launches, and launches too small to pay.

use gputally_profile::idle::{Cause, innermost_python};
use gputally_profile::{Api, Origin, Quality, Row, WorkKind};

use super::activity::Busy;
use super::{Finding, Line, command};
use crate::Report;
use crate::idle::{IdleLine, IdleView};
use crate::names::ShortNames;
use crate::sites::MainLine;
use crate::text::{fit, printable};
use crate::units::{percent, time, whole};

/// The device that waits longest for the host; or all together, if `view` is of several profiles.
pub(super) fn idle(report: &Report, busy: &[Busy], view: Option<&IdleView>) -> Option<Finding> {
    const BUSY_ENOUGH: f64 = 0.75;
    const LEAST_IDLE_NS: f64 = 5e6;

    let own = report.profile.summary();
    let lost_ns = |it: &Busy| (it.busy_ns * (1.0 / it.share - 1.0)).min(it.idle_ns);
    let main = |it: &&Busy| it.busy_ns >= super::LEAST_SHARE * own.total_time_ns();
    let worst = busy.iter().filter(main).max_by(|a, b| lost_ns(a).total_cmp(&lost_ns(b)))?;
    // The list of causes is of all the GPUs together. With one, the two must give the same figure.
    let is_alone = own.rows.iter().all(|row| row.device == worst.device);
    let sum = view.filter(|view| view.is_sum());
    let steps = match sum {
        Some(sum) => Some(sum.idle.steady?),
        None => view.filter(|it| is_alone && it.idle.steps.is_some()).and_then(|it| it.idle.steady),
    };
    let (saving_ns, elapsed_ns) = match steps {
        Some(steady) => (steady.idle_ns, steady.time_ns),
        None => (lost_ns(worst).round(), lost_ns(worst).round() + worst.busy_ns),
    };
    let share = if steps.is_some() { 1.0 - saving_ns / elapsed_ns } else { worst.share };
    if share > BUSY_ENOUGH || saving_ns < LEAST_IDLE_NS {
        return None;
    }

    let device = &own.devices[worst.device];
    let whose = report.whose().map(|it| format!(" of {it}")).unwrap_or_default();
    let name = match is_alone {
        true => printable(&fit(&device.name, 80)).into_owned(),
        false => format!("GPU {}", worst.device),
    };
    let own_subject = || format!("{name}{whose} has");
    let mut evidence = format!(
        "Once under way, {} no work for {} of the elapsed time.",
        sum.map_or_else(own_subject, IdleView::subject),
        percent(100.0 * (1.0 - share))
    );
    let is_cuda = device.api == Api::Cuda;
    let advice = match is_cuda {
        true => {
            "Keep the host ahead: remove synchronisations (.item(), copies to the host), load data \
             in the background, or capture the step as a CUDA graph."
        }
        false => "Keep the host ahead: submit the next batch before waiting for this one.",
    };
    let main = view.and_then(|view| view.lines().into_iter().next());
    let main = main.filter(|main| main.cause != Cause::Unknown);
    if let Some(IdleLine { cause, percent: share, place, .. }) = &main {
        let place = if place.is_empty() { String::new() } else { format!(" ({place})") };
        let of = if is_alone || sum.is_some() { "" } else { " on all the GPUs together" };
        evidence +=
            &format!(" The main cause{of}, at {}: {}{place}.", percent(*share), cause.label());
    }
    // Many short stays in a framework's own code are what its launches cost.
    let is_framework = |it: &IdleLine| {
        let python = innermost_python(&it.stack);
        it.time_ns < 1e6 * it.gaps as f64 && python.is_some_and(|it| it.origin == Origin::Library)
    };
    let cause = |it: &IdleLine| match it.cause {
        Cause::Host if is_framework(it) => Cause::Launch,
        other => other,
    };
    let advice = match main.as_ref().map(cause) {
        Some(Cause::Host) => {
            "Make that code faster, move it to another thread, or give the GPU its next work first."
        }
        Some(Cause::Launch) if is_cuda => {
            "Launch less often: capture the step as a CUDA graph, fuse its kernels (torch.compile), \
             or use a larger batch."
        }
        Some(Cause::Load) => "Compile and load before the loop, and keep its shapes the same.",
        Some(Cause::Allocate) => "Allocate once, and use the memory again.",
        Some(Cause::Peer) => {
            "Balance the work between the GPUs, or overlap it with their exchange."
        }
        _ => advice,
    };
    let lacks_ranges = report.profile.scopes().is_ok_and(|scopes| scopes.is_empty());
    let has_stack = main.as_ref().is_some_and(|main| !main.place.is_empty());
    let line = main.filter(|it| !it.is_before).map(|it| Line::of(&it.stack)).unwrap_or_default();
    let finding = Finding {
        quality: if worst.is_estimate || sum.is_some_and(IdleView::is_estimate) {
            Quality::Sampled
        } else {
            Quality::Exact
        },
        command: (is_cuda && lacks_ranges && !has_stack).then(|| command(own, "--nvtx")),
        line,
        ..Finding::new("gpu-idle", "The GPU waits for the host", evidence, advice)
    };
    Some(finding.of_elapsed(saving_ns, elapsed_ns))
}

pub(super) fn tiny_launches(report: &Report) -> Option<Finding> {
    const TINY_NS: f64 = 10_000.0;
    /// About what starting and draining any launch takes on the GPU.
    const FIXED_COST_NS: f64 = 2_000.0;
    const LEAST_CALLS: f64 = 1000.0;
    const LEAST_SHARE: f64 = 0.05;

    let summary = &report.summary;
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
    // Only the rows' means are known here, and not how many single launches are shorter.
    let tiny_ns: f64 = tiny.iter().filter_map(|row| row.total_time_ns()).sum();
    let evidence = format!(
        "{} of {} launches take a mean of {}, of which up to {} is the cost of any launch. The \
         commonest is {}.",
        whole(calls(&tiny) as u64),
        whole(calls(&all) as u64),
        time(tiny_ns / calls(&tiny)),
        time(saving_ns / calls(&tiny)),
        fit(&ShortNames::new(&summary.rows).of(*commonest), 80)
    );
    let finding = Finding {
        line: MainLine::of(report, commonest).map(|main| Line::of(main.stack)).unwrap_or_default(),
        quality: tiny.iter().filter_map(|row| row.cells[0].value.quality()).max()?,
        ..Finding::new("tiny-launches", "Many tiny launches", evidence, advice)
    };
    Some(finding.of_gpu_time(saving_ns, total_ns))
}
