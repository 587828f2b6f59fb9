//! What in a loop keeps the host from running ahead of the GPU.

use gputally_profile::idle::{Cause, innermost_python, is_data_loader};
use gputally_profile::{Quality, Stack, WorkKind};
use rustc_hash::FxHashSet;

use super::{Finding, Line};
use crate::Report;
use crate::idle::{self, IdleLine, IdleView};
use crate::text::counted;
use crate::units::{percent, time, whole};

/// Less of the elapsed time than this is not worth a change to the program.
const LEAST_SHARE: f64 = 0.05;
const LEAST_NS: f64 = 5e6;
/// What happens less often than this is no part of the loop.
const LEAST_TIMES: u64 = 3;

pub(super) fn find(report: &Report, view: &IdleView) -> Vec<Finding> {
    if view.idle.steady.is_none() {
        return Vec::new();
    }
    [data_loader(view), recompiling(report, view), synchronisation(report, view)]
        .into_iter()
        .flatten()
        .collect()
}

fn data_loader(view: &IdleView) -> Option<Finding> {
    let lines = view.lines_where(|_, stack| is_data_loader(stack));
    let (main, idle_ns) = (lines.first()?, total_ns(&lines));
    let evidence = format!("While the host gets the next batch, {}.", waits(view, idle_ns));
    let advice = "Load in the background: give the DataLoader more num_workers, with \
                  persistent_workers=True and pin_memory=True, or decode the data ahead of time.";
    let found = Finding::new("data-loader", "The GPU waits for data", evidence, advice);
    about(found, view, &main.stack, idle_ns).filter(|_| main.gaps >= LEAST_TIMES)
}

fn recompiling(report: &Report, view: &IdleView) -> Option<Finding> {
    let candidates = [loading(view), planning(report, view)].into_iter().flatten();
    let (main, idle_ns) = candidates.reduce(|a, b| if b.1 > 1.1 * a.1 { b } else { a })?;
    let does = match main.cause {
        Cause::Load => "compiles or loads code",
        _ => "stays long in a library that plans its kernels",
    };
    let steps = view.idle.steps.map(|it| format!(" over {}", counted(it as u64, "step", "steps")));
    let evidence = format!(
        "After warm-up the host {does}, in {} gaps{}. Meanwhile {}.",
        whole(main.gaps),
        steps.unwrap_or_default(),
        waits(view, idle_ns)
    );
    let advice = "Build programs, pipelines and plans once, and keep them. A framework makes new \
                  ones for each new shape: pad lengths to a few sizes, or mark them dynamic.";
    let found = Finding::new("recompiling", "The loop compiles or plans again", evidence, advice);
    about(found, view, &main.stack, idle_ns)
}

/// The line that loads code again and again, and the idle time that it costs.
fn loading(view: &IdleView) -> Option<(IdleLine, f64)> {
    let lines = view.lines_where(|cause, _| cause == Cause::Load);
    let with_cost = |line: IdleLine| {
        // A call that loads code in most steps spends the rest of its time on making that code.
        let is_usual = view.idle.steps.is_none_or(|steps| 2 * line.gaps >= steps as u64);
        let call = innermost_python(&line.stack).filter(|_| is_usual);
        let is_there = |cause, it: &Stack| cause == Cause::Host && innermost_python(it) == call;
        let rest = if call.is_some() { view.lines_where(is_there) } else { Vec::new() };
        let rest_ns: f64 = rest.iter().filter(|it| !it.is_before).map(|it| it.time_ns).sum();
        let idle_ns = line.time_ns + rest_ns;
        (line, idle_ns)
    };
    let repeated = lines.into_iter().filter(|line| line.gaps >= LEAST_TIMES).take(8);
    repeated.map(with_cost).max_by(|a, b| a.1.total_cmp(&b.1))
}

/// The same for a line that stays long in a library which plans, and loads nothing.
fn planning(report: &Report, view: &IdleView) -> Option<(IdleLine, f64)> {
    /// A library that finds its plan again returns far sooner.
    const PLANNING_NS: f64 = 1e6;
    let sites = report.summary.rows.iter().flat_map(|row| report.sites_of(row));
    let planned = sites.map(|site| site.0).filter(|stack| is_in_planner(stack));
    let calls: FxHashSet<_> = planned.filter_map(innermost_python).collect();
    // Where a sample has no native frames, its line of Python may be one that launches through it.
    let plans = |stack: &Stack| {
        is_in_planner(stack) || stack.frames.last().is_some_and(|it| calls.contains(&**it))
    };
    let lines = view.lines_where(|cause, stack| cause == Cause::Host && plans(stack));
    let main = lines.into_iter().find(|it| {
        !it.is_before && it.gaps >= LEAST_TIMES && it.time_ns >= PLANNING_NS * it.gaps as f64
    });
    let idle_ns = main.as_ref()?.time_ns;
    main.zip(Some(idle_ns))
}

fn is_in_planner(stack: &Stack) -> bool {
    const PLANNERS: [&str; 6] =
        ["/libcudnn", "/libcublasLt", "/libcufft", "/libcutensor", "/libMIOpen", "/librocfft"];
    let mut modules = stack.frames.iter().filter_map(|frame| frame.module.as_deref());
    modules.any(|module| PLANNERS.iter().any(|planner| module.contains(planner)))
}

fn synchronisation(report: &Report, view: &IdleView) -> Option<Finding> {
    // A program that draws waits on purpose, to keep pace with the display.
    let draws = report.summary.rows.iter().any(|row| row.kind == WorkKind::Draw);
    let holds = view.idle.holds.iter().filter(|hold| hold.calls >= LEAST_TIMES && !draws);
    let holds: Vec<_> = holds.map(|hold| (view.stack(hold.stack), hold)).collect();
    let line_of = |stack: &Stack| stack.telling().map(idle::line_of);
    let stack = &holds.first()?.0;
    let (mut calls, mut held_ns, mut idle_ns) = (0, 0.0, 0.0);
    for (_, hold) in holds.iter().filter(|it| line_of(&it.0) == line_of(stack)) {
        (calls, held_ns, idle_ns) =
            (calls + hold.calls, held_ns + hold.held_ns, idle_ns + hold.idle_ns);
    }
    let mut functions = stack.frames.iter().filter_map(|frame| frame.function.as_deref());
    let is_item = functions.any(|it| it.contains("_local_scalar_dense") || it.ends_with("::item"));
    let (what, advice) = match is_item {
        true => (
            "reads a number from the GPU, as .item() does,",
            "Keep the value on the GPU: add it up there, and read it once in many steps. A tensor \
             in an if, a print or float() is read too.",
        ),
        false => (
            "waits for the GPU",
            "Wait less often, or later: issue the next work first, and wait only for the result \
             that is needed.",
        ),
    };
    let evidence = format!(
        "The host {what} {} times, which holds it for {}. It then has no work queued, and {}.",
        whole(calls),
        time(held_ns),
        waits(view, idle_ns)
    );
    let found = Finding::new("synchronisation", "The loop drains the GPU", evidence, advice);
    about(found, view, stack, idle_ns)
}

fn total_ns(lines: &[IdleLine]) -> f64 {
    lines.iter().map(|line| line.time_ns).sum()
}

fn waits(view: &IdleView, idle_ns: f64) -> String {
    let share = percent(100.0 * idle_ns / view.elapsed().time_ns);
    format!("the GPU waits for {}, which is {share} of the elapsed time", time(idle_ns))
}

/// With its line and its saving, if that is worth it.
fn about(found: Finding, view: &IdleView, stack: &Stack, idle_ns: f64) -> Option<Finding> {
    let elapsed_ns = view.elapsed().time_ns;
    let evidence = found.evidence + &view.remark();
    let found = Finding { line: Line::of(stack), quality: Quality::Sampled, evidence, ..found };
    (idle_ns >= LEAST_NS.max(LEAST_SHARE * elapsed_ns))
        .then(|| found.of_elapsed(idle_ns, elapsed_ns))
}
