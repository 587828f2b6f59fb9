//! A stretch of a run, or one of its steps, as a profile of its own, which every output can read.

use std::ops::Range;

use tempfile::TempDir;

use crate::activity::{self, Stretches, covering};
use crate::split::LaunchSums;
use crate::steps::{self, Focus, Order, Steps};
use crate::{
    Activity, Draft, Error, Fault, LackCause, Launch, Mode, Notice, Process, Profile, SiteSums,
    Span, StorageError, Summary, WorkKind,
};

/// What is wanted of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Part {
    /// All of it.
    #[default]
    Whole,
    /// The launches that began in this stretch, in nanoseconds from the program's start.
    Between(Option<u64>, Option<u64>),
    /// The whole steps in such a stretch, without warm-up.
    StepsBetween(Option<u64>, Option<u64>),
    /// One step, from 0.
    Step(usize),
}

/// Which records belong to a part.
struct Selection {
    span: Span,
    /// Steps hold the launches that their process issued in them, whenever those ran.
    issued: Option<(usize, Range<Order>)>,
}

impl Selection {
    fn holds(&self, launch: &Launch) -> bool {
        match &self.issued {
            Some((process, orders)) if *process == launch.process => {
                steps::order(launch).is_some_and(|order| orders.contains(&order))
            }
            _ => {
                let start_ns = launch.place().map(|span| span.start_ns).or(launch.issued_ns);
                start_ns.is_some_and(|ns| self.holds_time(ns))
            }
        }
    }

    fn holds_time(&self, ns: u64) -> bool {
        (self.span.start_ns..self.span.end_ns()).contains(&ns)
    }

    fn clip(&self, span: Span) -> Option<Span> {
        let start_ns = span.start_ns.max(self.span.start_ns);
        let clipped = Span::between(start_ns, span.end_ns().min(self.span.end_ns()));
        (clipped.duration_ns > 0 || self.holds_time(span.start_ns)).then_some(clipped)
    }
}

impl Profile {
    /// The steps or frames, if anything repeats. Of a part, the whole run's steps that lie in it.
    pub fn steps(&self) -> Result<Option<&Steps>, Error> {
        if self.steps.get().is_none() {
            _ = self.steps.set(steps::find(self, Focus::All)?.steps);
        }
        Ok(self.steps.get().and_then(Option::as_ref))
    }

    /// What it holds of its run.
    pub fn part(&self) -> Part {
        self.part
    }

    /// A part of this profile. Its sampled counters stay the whole run's means.
    pub fn cut(self, part: Part) -> Result<Self, Error> {
        if part == Part::Whole {
            return Ok(self);
        }
        let (window, mut steps) = self.window(part)?;
        let folder = std::env::temp_dir();
        let scratch = TempDir::new().map_err(|error| Fault::unwritable(error).at(&folder))?;
        let path = scratch.path().join("part");
        let mut draft = Draft::create(&path)?;
        draft.hurry();
        let mut sums = self.copy(&window, &mut draft).map_err(|error| match error {
            CopyError::Reading(error) => error,
            CopyError::Writing(error) => Fault::unwritable(error).at(&folder),
        })?;
        if sums.rows.is_empty() && steps.is_none() {
            let work =
                self.summary().gpu_span().map(|it| format!("; it has some {}", self.when(it)));
            let why = format!("has no GPU work in that time{}", work.unwrap_or_default());
            return Err(self.lacks_part(why));
        }
        steps.iter_mut().for_each(|steps| sums.renumber(steps));
        let sites = std::mem::take(&mut sums.sites);
        let mut summary = sums.into_summary(self.summary(), window.span);
        summary.notices.insert(0, self.notice(part, window.span));
        let stored = draft.add_sites(self.frames(), &sites.sites(&summary));
        stored.map_err(|error| Fault::unwritable(error).at(&folder))?;
        draft.commit(&summary).map_err(|fault| fault.at(&folder))?;
        let mut cut = Self::open(&path)?.standing_for(self.path(), scratch);
        (cut.part, cut.steps) = (part, steps.into());
        Ok(cut)
    }

    fn window(&self, part: Part) -> Result<(Selection, Option<Steps>), Error> {
        if self.summary().run.mode == Mode::Light {
            return Err(self.lacks_part(
                "was made with --light, which keeps totals and no launches; profile without it",
            ));
        }
        let stretch = |from: Option<u64>, to: Option<u64>| {
            let at = |ns: u64| self.start_ns().saturating_add(ns);
            Span::between(from.map_or(0, at), to.map_or(u64::MAX, at))
        };
        let focus = match part {
            Part::Whole => Focus::All,
            Part::Between(from, to) | Part::StepsBetween(from, to) => {
                Focus::Within(stretch(from, to))
            }
            Part::Step(index) => Focus::Step(index),
        };
        let found = steps::find(self, focus)?;
        let window = match (part, &found.steps) {
            (Part::Between(from, to), _) => Selection { span: stretch(from, to), issued: None },
            (_, Some(Steps { process, extent, .. })) => {
                Selection { span: extent.span, issued: Some((*process, extent.order.clone())) }
            }
            _ if found.total == 0 => {
                return Err(self.lacks_part("has no steps: nothing in it repeats three times"));
            }
            (Part::Step(index), None) => {
                let last = found.total - 1;
                return Err(self.lacks_part(format!("has steps 0 to {last}, and no step {index}")));
            }
            _ => return Err(self.lacks_part("has no whole step in that time, warm-up apart")),
        };
        let trimmed = self.summary().coverage.lacks.iter().find(|lack| {
            let span = window.span;
            lack.cause == LackCause::Trimmed && lack.touches(span.start_ns, span.end_ns())
        });
        if let Some(lack) = trimmed.filter(|_| window.issued.is_none()) {
            let kept_ms =
                lack.to_ns.unwrap_or(0).saturating_sub(self.start_ns()).div_ceil(1_000_000);
            let why = format!("keeps only its latest launches; give --from {kept_ms}ms or later");
            return Err(self.lacks_part(why));
        }
        Ok((window, found.steps))
    }

    fn lacks_part(&self, why: impl Into<String>) -> Error {
        Fault::NoPart(why.into()).at(self.path())
    }

    /// What typed times count from.
    fn start_ns(&self) -> u64 {
        let first_ns = self.summary().gpu_span().map(|span| span.start_ns);
        self.summary().run.start_ns.or(first_ns).unwrap_or(0)
    }

    fn when(&self, span: Span) -> String {
        let seconds = |ns: u64| ns.saturating_sub(self.start_ns()) as f64 / 1e9;
        let end = match span.end_ns() {
            u64::MAX => "the end".into(),
            ns => format!("{:.3} s", seconds(ns)),
        };
        format!("from {:.3} s to {end}", seconds(span.start_ns))
    }

    fn notice(&self, part: Part, span: Span) -> Notice {
        let what = match part {
            Part::Step(index) => format!("step {index}"),
            _ => "part of the run".into(),
        };
        Notice::without_fix(format!("this is only {what}, {}", self.when(span)))
    }

    fn copy(&self, window: &Selection, draft: &mut Draft) -> Result<PartSums, CopyError> {
        let mut sums = PartSums::new(self.summary());
        for (id, scope) in self.scopes()?.iter().enumerate() {
            draft.add_scope(id, scope)?;
        }
        for launch in self.launches() {
            let mut launch = launch?;
            if window.holds(&launch) {
                sums.add(&mut launch, self.summary(), draft)?;
                draft.add_launch(&launch)?;
            }
        }
        std::mem::take(&mut sums.activity).finish().try_for_each(|it| draft.add_activity(&it))?;
        for range in self.ranges() {
            let range = range?;
            if let Some(span) = window.clip(range.span) {
                draft.add_range(&crate::Range { span, ..range })?;
            }
        }
        for call in self.calls() {
            let call = call?;
            if window.clip(call.span).is_some() {
                draft.add_call(&call)?;
            }
        }
        for sample in self.samples() {
            let sample = sample?;
            if window.clip(sample.span).is_some() {
                draft.add_sample(&sample)?;
            }
        }
        for mark in self.marks() {
            let mark = mark?;
            if window.holds_time(mark.at_ns.saturating_sub(1)) {
                draft.add_mark(&mark)?;
            }
        }
        self.copy_memory(window, draft)?;
        Ok(sums)
    }

    /// What was held before the window is held at its start.
    fn copy_memory(&self, window: &Selection, draft: &mut Draft) -> Result<(), CopyError> {
        let mut held = std::collections::BTreeMap::new();
        for memory in self.memory() {
            let (memory, at_ns) = (memory?, window.span.start_ns);
            let key = (memory.device, memory.process);
            if memory.at_ns < at_ns {
                held.insert(key, crate::MemoryInUse { at_ns, ..memory });
            } else if window.holds_time(memory.at_ns) {
                held.remove(&key)
                    .iter()
                    .chain([&memory])
                    .try_for_each(|it| draft.add_memory(it))?;
            }
        }
        Ok(held.values().try_for_each(|it| draft.add_memory(it))?)
    }
}

#[derive(Debug, thiserror::Error)]
enum CopyError {
    #[error(transparent)]
    Reading(#[from] Error),
    #[error(transparent)]
    Writing(#[from] StorageError),
}

/// The launches of a part, added up.
struct PartSums {
    /// Each of the whole run's rows' place in the part.
    places: Vec<Option<usize>>,
    rows: Vec<(usize, LaunchSums)>,
    sites: SiteSums,
    processes: Vec<Process>,
    activity: Stretches,
}

impl PartSums {
    fn new(whole: &Summary) -> Self {
        let emptied = |it: &Process| Process {
            pid: it.pid,
            name: it.name.clone(),
            host: it.host.clone(),
            rank: it.rank,
            timed_calls: Some(0),
            ..Process::default()
        };
        Self {
            places: vec![None; whole.rows.len()],
            rows: Vec::new(),
            sites: SiteSums::default(),
            processes: whole.processes.iter().map(emptied).collect(),
            activity: Stretches::default(),
        }
    }

    /// Adds a launch, and gives it its row in the part.
    fn add(
        &mut self,
        launch: &mut Launch,
        whole: &Summary,
        draft: &mut Draft,
    ) -> Result<(), StorageError> {
        let row = &whole.rows[launch.row];
        launch.row = *self.places[launch.row].get_or_insert_with(|| {
            self.rows.push((launch.row, LaunchSums::default()));
            self.rows.len() - 1
        });
        self.rows[launch.row].1.add(launch);
        self.sites.add(launch);
        let process = &mut self.processes[launch.process];
        process.gpu_span = process.gpu_span.into_iter().chain(launch.place()).reduce(covering);
        if row.kind == WorkKind::Region {
            return Ok(());
        }
        process.calls += 1;
        process.timed_calls = process.timed_calls.map(|it| it + u64::from(launch.span.is_some()));
        let Some(span) = launch.place() else { return Ok(()) };
        process.time_ns += span.duration_ns as f64;
        process.collective_ns += if row.is_collective() { span.duration_ns as f64 } else { 0.0 };
        let new = activity::of_launch(row.device, launch);
        let new = new.map(|it| Activity { ours_ns: launch.added_ns.into(), ..it });
        let complete = new.and_then(|it| self.activity.add(launch.process, it));
        complete.map_or(Ok(()), |it| draft.add_activity(&it))
    }

    fn renumber(&self, steps: &mut Steps) {
        let renumber = |row: &mut usize| self.places[*row].map(|place| *row = place).is_some();
        for step in &mut steps.slowest {
            step.differences.retain_mut(|it| renumber(&mut it.row));
            step.pause.take_if(|it| !renumber(&mut it.row));
        }
    }

    fn into_summary(self, whole: &Summary, span: Span) -> Summary {
        let mut coverage = whole.coverage.clone();
        coverage.lacks.retain(|lack| lack.touches(span.start_ns, span.end_ns()));
        Summary {
            run: whole.run.clone(),
            processes: self.processes,
            devices: whole.devices.clone(),
            metrics: whole.metrics.clone(),
            rows: self.rows.iter().map(|(row, sums)| sums.of(&whole.rows[*row])).collect(),
            pipelines: whole.pipelines.clone(),
            notices: whole.notices.clone(),
            coverage,
            // Samples of instructions have no times.
            ..Summary::default()
        }
    }
}
