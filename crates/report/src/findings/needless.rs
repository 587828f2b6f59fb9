//! Work on the GPU that a framework's user can do without. It is worth its whole time.

use std::collections::BTreeSet;

use gputally_profile::idle::{Cause, innermost_python};
use gputally_profile::{Error, HostCallKind, Portable, Quality, Row, Stack, WorkKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Finding, Line};
use crate::Report;
use crate::idle::{self, IdleView};
use crate::text::counted;
use crate::units::{bandwidth, bytes, percent, time};

/// Less of the GPU's time than this is not worth a change to the program.
const LEAST_SHARE: f64 = 0.05;
/// What is done less often than this is set-up.
const LEAST_CALLS: u64 = 5;

pub(super) fn find(report: &Report, idle: Option<&IdleView>) -> Result<Vec<Finding>, Error> {
    let found = [layout(report), copies(report), optimiser(report, idle), pageable(report, idle)?];
    Ok(found.into_iter().flatten().collect())
}

fn layout(report: &Report) -> Option<Finding> {
    const KERNELS: [&str; 4] = ["nchwToNhwc", "nhwcToNchw", "batched_transpose_", "transpose_NCHW"];
    let work = Work::of(report, |row| is_named(row, &KERNELS), |_, _| true)?;
    let what = "convert tensors between NCHW and NHWC, around convolutions";
    let advice = "Keep the channels last throughout. In PyTorch, give the model and its inputs \
                  .to(memory_format=torch.channels_last).";
    work.finding(("layout-conversions", "Layouts are converted"), what, advice, 1.0, 0.0)
}

fn copies(report: &Report) -> Option<Finding> {
    const KERNELS: [&str; 2] = ["direct_copy_kernel", "_copy_kernel_cuda"];
    let work = Work::of(report, |row| is_named(row, &KERNELS), |_, _| true)?;
    let what = "only copy a tensor, to make a view contiguous or to change its type";
    let advice = "Look for .contiguous(), .reshape() of a transposed view, .repeat() and casts. \
                  Most operators take a view as it is; or make the tensor in the layout and type \
                  that it is used in, or let torch.compile fuse the copy.";
    work.finding(("tensor-copies", "Tensors are copied or cast"), what, advice, 1.0, 0.0)
}

fn optimiser(report: &Report, idle: Option<&IdleView>) -> Option<Finding> {
    /// Fused, Adam reads or writes a parameter's worth 7 times; unfused, about 20 times.
    const SAVED: f64 = 0.65;
    const LEAST_KERNELS: usize = 3;
    let is_unfused = |row: &Row| !is_named(row, &["Fused", "triton"]);
    let work = Work::of(report, is_unfused, |stack, _| is_in_optimiser(stack))?;
    let kernels: BTreeSet<_> = work.sites.iter().map(|site| &site.part.name).collect();
    if kernels.len() < LEAST_KERNELS {
        return None;
    }
    let what = format!("update the parameters in {} separate kernels", kernels.len());
    let advice = "Create the optimiser with fused=True, or compile its step.";
    let idle_ns = idle_ns(idle, |_, stack| is_in_optimiser(stack));
    work.finding(("unfused-optimiser", "The optimiser is not fused"), &what, advice, SAVED, idle_ns)
}

/// A closure that an optimiser calls, as Lightning's whole step is, is not its own work.
fn is_in_optimiser(stack: &Stack) -> bool {
    let file = innermost_python(stack).and_then(|frame| frame.file.as_deref());
    file.is_some_and(|file| file.contains("torch/optim/"))
}

fn pageable(report: &Report, idle: Option<&IdleView>) -> Result<Option<Finding>, Error> {
    /// Reading a number back is a synchronisation, and no copy to speak of.
    const LEAST_BYTES: f64 = 65536.0;
    let size = |row: &Row| {
        report.summary.named_figure(row, Portable::CopyBytes.name()).and_then(|it| it.given())
    };
    let is_large = |row: &Row| size(row).is_some_and(|bytes| bytes >= LEAST_BYTES);
    let is_copy = |row: &Row| row.kind == WorkKind::Copy;
    if Work::of(report, is_copy, |_, part| is_large(part)).is_none() {
        return Ok(None);
    }
    let mut stacks = FxHashSet::default();
    report.each_profile(|profile| {
        let mut places = FxHashSet::default();
        for call in profile.calls() {
            let call = call?;
            places.extend(call.stack.filter(|_| call.kind == HostCallKind::PageableCopy));
        }
        stacks.extend(places.into_iter().map(|it| profile.frames().stack(it)));
        Ok::<_, Error>(())
    })?;
    let work = Work::of(report, is_copy, |stack, part| is_large(part) && stacks.contains(stack));
    Ok(work.and_then(|work| {
        let moved = |site: &Site| Some(size(site.part)? * site.part.calls as f64);
        let moved: f64 = work.sites.iter().filter_map(moved).sum();
        let what = format!(
            "move {} from or to pageable memory, at {}, and hold the host meanwhile",
            bytes(moved),
            bandwidth(1e9 * moved / work.time_ns())
        );
        let advice = "Pin the host's memory, and copy on a stream of its own while the GPU works. In \
                      PyTorch: pin_memory=True, and .to(device, non_blocking=True).";
        let idle_ns = idle_ns(idle, |cause, _| cause == Cause::PageableCopy);
        work.finding(("pageable-copies", "Copies use pageable memory"), &what, advice, 1.0, idle_ns)
    }))
}

fn is_named(row: &Row, parts: &[&str]) -> bool {
    row.kind == WorkKind::Kernel && parts.iter().any(|part| row.name.contains(part))
}

fn idle_ns(idle: Option<&IdleView>, is_wanted: impl Fn(Cause, &Stack) -> bool) -> f64 {
    let lines = idle.map(|idle| idle.lines_where(is_wanted)).unwrap_or_default();
    lines.iter().fold(0.0, |sum, line| sum + line.time_ns)
}

struct Site<'a> {
    row: usize,
    stack: &'a Stack,
    part: &'a Row,
    time_ns: f64,
}

/// The launches that one rule is about.
struct Work<'a> {
    report: &'a Report,
    sites: Vec<Site<'a>>,
}

impl<'a> Work<'a> {
    fn of(
        report: &'a Report,
        has_row: impl Fn(&Row) -> bool,
        has_site: impl Fn(&Stack, &Row) -> bool,
    ) -> Option<Self> {
        let rows = report.summary.rows.iter().enumerate();
        let rows = rows.filter(|(_, row)| row.kind != WorkKind::Region && has_row(row));
        let sites = rows.flat_map(|(place, row)| report.sites_of(row).map(move |it| (place, it)));
        let sites = sites.filter(|(_, (stack, part))| has_site(stack, part));
        let sites = sites.filter_map(|(row, (stack, part))| {
            Some(Site { row, stack, part, time_ns: part.total_time_ns()? })
        });
        let mut sites: Vec<_> = sites.collect();
        // Shapes that change give each row few calls, so calls are counted for the stack.
        let mut calls = FxHashMap::<_, u64>::default();
        sites.iter().for_each(|it| *calls.entry(it.stack).or_default() += it.part.calls);
        sites.retain(|site| calls[site.stack] >= LEAST_CALLS);
        Some(Self { report, sites }).filter(|work| work.time_ns() > 0.0)
    }

    fn time_ns(&self) -> f64 {
        self.sites.iter().map(|site| site.time_ns).sum()
    }

    /// The line with the most time, and that time.
    fn main_line(&self) -> Option<(&'a Stack, f64)> {
        let mut lines = FxHashMap::default();
        for (order, site) in self.sites.iter().enumerate() {
            let Some(frame) = site.stack.telling() else { continue };
            lines.entry(idle::line_of(frame)).or_insert((0.0, order, site.stack)).0 += site.time_ns;
        }
        let main = lines.into_values().max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        main.map(|(time_ns, _, stack)| (stack, time_ns))
    }

    /// `saved` is the share of its time that could go, and `idle_ns` how long the GPU waits for it.
    fn finding(
        &self,
        (rule, title): (&'static str, &'static str),
        what: &str,
        advice: &str,
        saved: f64,
        idle_ns: f64,
    ) -> Option<Finding> {
        let (summary, time_ns) = (&self.report.summary, self.time_ns());
        let total_ns = summary.total_time_ns();
        let saving_ns = (saved * time_ns + idle_ns).round();
        if saving_ns < LEAST_SHARE * (total_ns + idle_ns) {
            return None;
        }
        let mut evidence = format!(
            "{} {what}. They take {}, which is {} of the GPU time.",
            counted(self.sites.iter().map(|site| site.part.calls).sum(), "launch", "launches"),
            time(time_ns),
            percent(100.0 * time_ns / total_ns)
        );
        let main = self.main_line();
        if let Some((stack, own_ns)) = main.filter(|it| it.1 < 0.995 * time_ns) {
            evidence +=
                &format!(" {} of that is from {}.", time(own_ns), idle::place(stack, false));
        }
        let counts_idle = idle_ns >= 0.05 * saving_ns;
        if counts_idle {
            evidence += &format!(" The GPU waits another {} for them.", time(idle_ns));
        }
        let mut rows = FxHashMap::<_, f64>::default();
        self.sites.iter().for_each(|it| *rows.entry(it.row).or_default() += saved * it.time_ns);
        let qualities = self.sites.iter().filter_map(|site| site.part.cells[0].value.quality());
        let found = Finding {
            line: main.map(|it| Line::of(it.0)).unwrap_or_default(),
            quality: qualities.fold(Quality::Exact, Quality::max),
            ..Finding::new(rule, title, evidence, advice)
        };
        let found = found.in_rows(rows.into_iter().collect(), total_ns);
        // As for the other findings on idle time, start-up is no part of it.
        let elapsed_ns = IdleView::of(self.report).ok()?.map_or(0.0, |it| it.elapsed().time_ns);
        Some(match counts_idle {
            true => found.of_elapsed(saving_ns, elapsed_ns.max(total_ns + idle_ns)),
            false => found,
        })
    }
}
