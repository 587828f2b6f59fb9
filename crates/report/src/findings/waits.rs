//! What in a loop keeps the host from running ahead of the GPU.

use gputally_profile::idle::{Cause, is_data_loader};
use gputally_profile::{Quality, Stack, WorkKind};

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
    /// A library that finds its plan again returns far sooner.
    const PLANNING_NS: f64 = 1e6;
    let is_candidate = |cause, _: &Stack| matches!(cause, Cause::Load | Cause::Host);
    let lines = view.lines_where(is_candidate);
    let line_of = |line: &IdleLine| line.stack.telling().map(idle::line_of);
    let is_guilty = |line: &&IdleLine| match line.cause {
        _ if line.gaps < LEAST_TIMES => false,
        Cause::Load => true,
        _ if line.is_before || line.time_ns < PLANNING_NS * line.gaps as f64 => false,
        _ => is_in_planner(&line.stack) || launches_through_planner(report, &line.stack),
    };
    // A line that loads code each time spends the rest of its time on making that code.
    let at_line = |main: &IdleLine| {
        let same = lines.iter().filter(|it| !it.is_before && line_of(it) == line_of(main));
        same.map(|it| it.time_ns).sum::<f64>().max(main.time_ns)
    };
    let guilty = lines.iter().filter(|it| it.percent >= 0.01).take(64).filter(is_guilty);
    let (main, idle_ns) =
        guilty.map(|it| (it, at_line(it))).reduce(|a, b| if b.1 > a.1 { b } else { a })?;
    let does = match main.cause {
        Cause::Load => "compiles or loads code",
        _ => "stays long in a library that plans its kernels",
    };
    let steps = view.idle.steps.map(|it| format!(" in {}", counted(it as u64, "step", "steps")));
    let evidence = format!(
        "After warm-up the host {does}, {} times{}. Meanwhile {}.",
        whole(main.gaps),
        steps.unwrap_or_default(),
        waits(view, idle_ns)
    );
    let advice = "Build programs, pipelines and plans once, and keep them. A framework makes new \
                  ones for each new shape: pad lengths to a few sizes, or mark them dynamic.";
    let found = Finding::new("recompiling", "The loop compiles or plans again", evidence, advice);
    about(found, view, &main.stack, idle_ns)
}

fn is_in_planner(stack: &Stack) -> bool {
    const PLANNERS: [&str; 6] =
        ["/libcudnn", "/libcublasLt", "/libcufft", "/libcutensor", "/libMIOpen", "/librocfft"];
    let mut modules = stack.frames.iter().filter_map(|frame| frame.module.as_deref());
    modules.any(|module| PLANNERS.iter().any(|planner| module.contains(planner)))
}

/// Whether the very line of Python that the host was on, a library's too, launches through one.
fn launches_through_planner(report: &Report, sampled: &Stack) -> bool {
    let python = |stack: &Stack| stack.frames.iter().rfind(|it| it.first_line.is_some()).cloned();
    let Some(line) = python(sampled) else { return false };
    let mut sites = report.summary.rows.iter().flat_map(|row| report.sites_of(row));
    sites.any(|(stack, _)| python(stack).as_ref() == Some(&line) && is_in_planner(stack))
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
    let found = Finding { line: Line::of(stack), quality: Quality::Sampled, ..found };
    (idle_ns >= LEAST_NS.max(LEAST_SHARE * elapsed_ns))
        .then(|| found.of_elapsed(idle_ns, elapsed_ns))
}
