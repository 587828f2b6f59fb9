//! A program's steps, in words and as JSON.

use gputally_profile::idle::{Cause, Gap, Idle};
use gputally_profile::steps::{Difference, FoundBy, Pause, SlowStep, Steps};
use gputally_profile::{Error, Mode, Part, Summary};
use serde_json::{Value as Json, json};

use crate::json::number;
use crate::names::ShortNames;
use crate::text::{counted, fit, printable};
use crate::units::{count, time, whole};
use crate::{Report, idle, names};

const NAME_COLUMNS: usize = 48;

/// The steps of the profile that a report shows.
pub(crate) struct StepView<'a> {
    pub steps: &'a Steps,
    idle: Option<&'a Idle>,
    report: &'a Report,
    names: ShortNames<'a>,
}

impl<'a> StepView<'a> {
    pub fn of(report: &'a Report) -> Result<Option<Self>, Error> {
        let names = || ShortNames::new(&report.profile.summary().rows);
        let idle = report.profile.idle()?;
        Ok(report.profile.steps()?.map(|steps| Self { steps, idle, report, names: names() }))
    }

    /// What one of them is called.
    pub fn noun(&self) -> &'static str {
        if self.steps.found_by == FoundBy::Frames { "frame" } else { "step" }
    }

    /// A sentence on them all, and one on the slowest if it stands out.
    pub fn sentences(&self) -> Vec<String> {
        const STANDS_OUT: f64 = 1.25;
        let (slowest, noun) = (&self.steps.slowest[0], self.noun());
        let cause = self.cause(slowest).map(|it| format!(" {it}")).unwrap_or_default();
        let took =
            format!("took {}{}.{cause}", self.time(slowest.span.duration_ns), self.why(slowest));
        if let Part::Step(index) = self.report.profile.part() {
            return vec![format!("This {noun}{}, number {index}, {took}", self.whose())];
        }
        let stands_out =
            slowest.span.duration_ns as f64 > STANDS_OUT * self.steps.quantile_ns(0.5) as f64;
        let slowest = stands_out.then(|| format!("The slowest, {noun} {}, {took}", slowest.index));
        let is_exact = self.report.profile.summary().run.mode == Mode::Exact;
        let exact =
            is_exact.then(|| "--exact slows the program, and makes pauses of its own.".into());
        [Some(self.overview()), slowest, self.other_profiles(), exact]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Such as " in rank 3", where there are several processes.
    pub fn whose(&self) -> String {
        let working =
            |summary: &Summary| summary.processes.iter().filter(|it| it.calls > 0).count();
        let own = self.report.profile.summary();
        let process = &own.processes[self.steps.process];
        match (process.rank, self.report.whose()) {
            _ if working(&self.report.summary) < 2 => String::new(),
            (Some(rank), _) => format!(" in rank {rank}"),
            (None, Some(whose)) if working(own) < 2 => format!(" in {whose}"),
            (None, Some(whose)) => format!(" in process {} of {whose}", process.pid),
            (None, None) => format!(" in process {}", process.pid),
        }
    }

    fn other_profiles(&self) -> Option<String> {
        let medians =
            &self.report.job.as_ref().filter(|it| it.median_steps_ns.len() > 1)?.median_steps_ns;
        let (least, most) = (self.time(*medians.iter().min()?), self.time(*medians.iter().max()?));
        let median = if least == most { least } else { format!("from {least} to {most}") };
        Some(format!(
            "In the {} profiles with {}s, the median is {median}.",
            medians.len(),
            self.noun()
        ))
    }

    fn overview(&self) -> String {
        let (steps, noun) = (self.steps, self.noun());
        let of_range = match &steps.found_by {
            FoundBy::Range(name) => format!(" (the range \"{}\")", printable(&fit(name, 40))),
            FoundBy::Submissions => " (submissions)".into(),
            _ => String::new(),
        };
        let of_process = self.whose();
        let apart = [(steps.warm_up, "of warm-up"), (steps.set_aside, "that measuring disturbed")];
        let apart = apart.iter().filter(|it| it.0 > 0).map(|(n, why)| format!("{n} {why}"));
        let apart = match Vec::from_iter(apart).join(" and ") {
            none if none.is_empty() => none,
            some => format!(", without {some}"),
        };
        format!(
            "{} of {}{of_range}{of_process}: median {}, 99th percentile {}{apart}.",
            counted(steps.count as u64, noun, &format!("{noun}s")),
            counted(steps.launches.round() as u64, "launch", "launches"),
            self.time(steps.quantile_ns(0.5)),
            self.time(steps.quantile_ns(0.99)),
        )
    }

    fn time(&self, ns: u64) -> String {
        format!("{}{}", if self.steps.is_estimate { "~" } else { "" }, time(ns as f64))
    }

    /// What explains much of a step's extra time, after a colon; or nothing.
    pub fn why(&self, step: &SlowStep) -> String {
        const MUCH: f64 = 0.2;
        let extra_ns = step.span.duration_ns as f64 - self.steps.usual_ns as f64;
        let is_much =
            |ns: f64| extra_ns > 0.1 * self.steps.usual_ns as f64 && ns >= MUCH * extra_ns;
        let work = step.differences.iter().filter(|it| is_much(it.extra_ns()));
        let mut causes: Vec<_> = work.map(|it| self.difference(it, step)).collect();
        let usually_idle_ns = (self.steps.usual_ns as f64 - self.steps.gpu_ns).max(0.0);
        let pause = step.pause.filter(|it| is_much(it.time_ns as f64 - usually_idle_ns));
        if let Some(pause) = pause {
            let line = self.line(&pause).map(|line| format!(" at {line}")).unwrap_or_default();
            let (name, pause) = (self.name(pause.row), time(pause.time_ns as f64));
            let name = format!("{name}{line}");
            causes.push(match step.is_timed {
                true => format!("the GPU had no work for {pause} before {name}"),
                false => format!("nothing was launched for about {pause} before {name}"),
            });
        } else if step.is_timed && is_much(extra_ns - (step.gpu_ns - self.steps.gpu_ns)) {
            let idle = time(step.span.duration_ns as f64 - step.gpu_ns);
            causes.push(format!("the GPU was idle for {idle} of it"));
        }
        if causes.is_empty() { String::new() } else { format!(": {}", causes.join("; ")) }
    }

    /// A sentence on why the GPU waited in a slow step.
    pub fn cause(&self, step: &SlowStep) -> Option<String> {
        let gap = self.main_gap(step)?;
        let place =
            gap.stack.map(|it| idle::place(&self.report.profile.frames().stack(it), gap.is_before));
        let place = place.filter(|it| !it.is_empty()).map(|it| format!(" ({it})"));
        Some(format!("The cause: {}{}.", gap.cause.label(), place.unwrap_or_default()))
    }

    /// The longest gap that ends in a step, if it is a good part of that step's extra time.
    pub fn main_gap(&self, step: &SlowStep) -> Option<&'a Gap> {
        let ends_within =
            |gap: &&Gap| (step.span.start_ns + 1..=step.span.end_ns()).contains(&gap.span.end_ns());
        let gap = self.idle?.longest.iter().find(ends_within)?;
        // Usual steps have gaps too, which explain nothing.
        let is_slow = step.span.duration_ns as f64 > 1.5 * self.steps.usual_ns as f64;
        let is_much = self.is_much_of_extra(gap.span.duration_ns as f64, step);
        (is_slow && is_much && gap.cause != Cause::Unknown).then_some(gap)
    }

    pub fn is_much_of_extra(&self, time_ns: f64, step: &SlowStep) -> bool {
        3.0 * time_ns >= step.span.duration_ns.saturating_sub(self.steps.usual_ns) as f64
    }

    fn difference(&self, it: &Difference, step: &SlowStep) -> String {
        let name = self.name(it.row);
        let took = format!("{}{}", if step.is_timed { "" } else { "~" }, time(it.time_ns));
        match it.usual_calls.round() {
            0.0 => format!("{name}, which seldom runs, took {took}"),
            usual if usual < it.calls as f64 => {
                format!("{name} ran {} times, not {}, for {took}", whole(it.calls), count(usual))
            }
            _ => format!("{name} took {took}, not {}", time(it.usual_ns)),
        }
    }

    /// The user's line that ended a pause.
    fn line(&self, pause: &Pause) -> Option<String> {
        let stack = self.report.profile.frames().stack(pause.stack?);
        let frame = stack.own()?;
        Some(format!("{}:{}", printable(&fit(frame.file_name(), NAME_COLUMNS)), frame.line?))
    }

    fn name(&self, row: usize) -> String {
        let name = self.names.of(&self.report.profile.summary().rows[row]);
        names::fitted(&name, NAME_COLUMNS).into()
    }

    pub fn json(&self) -> Json {
        let steps = self.steps;
        let (found_by, range) = match &steps.found_by {
            FoundBy::Repetition => ("repetition", None),
            FoundBy::Frames => ("frames", None),
            FoundBy::Submissions => ("submissions", None),
            FoundBy::Range(name) => ("range", Some(name)),
        };
        json!({
            "count": steps.count, "found_by": found_by, "range": range,
            "pid": self.report.profile.summary().processes[steps.process].pid,
            "profile": self.report.profile.path().to_string_lossy(),
            "rank": self.report.profile.summary().processes[steps.process].rank,
            "warm_up": steps.warm_up, "set_aside": steps.set_aside, "estimated": steps.is_estimate,
            "median_ns": steps.quantile_ns(0.5), "mean_ns": number(Some(steps.mean_ns.round())),
            "p90_ns": steps.quantile_ns(0.9), "p99_ns": steps.quantile_ns(0.99),
            "launches": number(Some(steps.launches)), "gpu_time_ns": number(Some(steps.gpu_ns.round())),
            "hitches": steps.hitches,
            "slowest": Json::from_iter(steps.slowest.iter().map(|step| self.slow_step(step))),
        })
    }

    fn slow_step(&self, step: &SlowStep) -> Json {
        let rows = &self.report.profile.summary().rows;
        let rounded = |ns: f64| number(Some(ns.round()));
        let difference = |it: &Difference| {
            json!({
                "name": rows[it.row].name, "calls": it.calls, "time_ns": rounded(it.time_ns),
                "usual_calls": number(Some(it.usual_calls)), "usual_time_ns": rounded(it.usual_ns),
            })
        };
        json!({
            "index": step.index, "time_ns": step.span.duration_ns, "start_ns": step.span.start_ns,
            "launches": step.launches, "gpu_time_ns": rounded(step.gpu_ns), "timed": step.is_timed,
            "pause": step.pause.map(|it| json!({"time_ns": it.time_ns, "before": rows[it.row].name})),
            "differences": Json::from_iter(step.differences.iter().map(difference)),
        })
    }
}
