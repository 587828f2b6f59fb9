//! Why the GPU waits, in words and as JSON.

use gputally_profile::idle::{Blame, Cause, Elapsed, Idle, IdleSum, Portion};
use gputally_profile::{Error, Frame, Stack};
use serde::ser::{Serialize, SerializeSeq, Serializer};
use serde_json::{Value as Json, json};

use crate::Report;
use crate::job::NOTABLE_PERCENT;
use crate::json::number;
use crate::sites::{self, JsonStack};
use crate::text::{fit, printable};
use crate::units::percent;

const PLACE_COLUMNS: usize = 60;

/// The idle time of a report's profiles, or of one of them.
pub(crate) struct IdleView<'a> {
    pub idle: &'a Idle,
    /// What `idle` is part of, if it is of several profiles.
    sum: Option<&'a IdleSum>,
    report: &'a Report,
}

/// The idle time of one cause at one line, in the steady state if there is one.
pub(crate) struct IdleLine {
    pub cause: Cause,
    pub time_ns: f64,
    /// Of the elapsed time.
    pub percent: f64,
    pub gaps: u64,
    /// Such as `train.py:22 in load_batch`; safe to print, and empty if it is not known.
    pub place: String,
    /// Of those through that line, the one with the most time.
    pub stack: Stack,
    /// Whether the line is only that of the launch which came next.
    pub is_before: bool,
    pub is_estimate: bool,
}

impl<'a> IdleView<'a> {
    pub fn of(report: &'a Report) -> Result<Option<Self>, Error> {
        let Some(sum) = report.job.as_ref().map(|job| &job.idle) else {
            return Self::of_shown(report);
        };
        Ok((sum.profiles > 0).then_some(Self { idle: &sum.idle, sum: Some(sum), report }))
    }

    /// Of the profile whose timeline is shown.
    pub fn of_shown(report: &'a Report) -> Result<Option<Self>, Error> {
        Ok(report.profile.idle()?.map(|idle| Self { idle, sum: None, report }))
    }

    pub fn is_sum(&self) -> bool {
        self.sum.is_some()
    }

    /// Such as "the GPU has", or "the GPUs of all 8 profiles have".
    pub fn subject(&self) -> String {
        match (self.sum, self.report.whose()) {
            (Some(_), _) => format!("the GPUs of {} have", self.profiles()),
            (None, Some(whose)) if self.has_several_gpus() => format!("the GPUs of {whose} have"),
            (None, Some(whose)) => format!("the GPU of {whose} has"),
            (None, None) if self.has_several_gpus() => "the GPUs have".into(),
            (None, None) => "the GPU has".into(),
        }
    }

    /// A sentence after a space on whose figures these are, where that can be asked.
    pub fn remark(&self) -> String {
        match (self.sum, self.report.whose()) {
            (Some(_), _) => format!(" That is over {}.", self.profiles()),
            (None, Some(whose)) => format!(" That is in {whose} alone."),
            (None, None) => String::new(),
        }
    }

    /// One GPU may be used through several APIs.
    fn has_several_gpus(&self) -> bool {
        let summary = self.report.profile.summary();
        let mut gpus = summary.rows.iter().map(|row| &summary.devices[row.device].uuid);
        gpus.next()
            .is_some_and(|first| gpus.any(|it| it.is_some() && first.is_some() && it != first))
    }

    fn profiles(&self) -> String {
        match (self.sum.map_or(1, |sum| sum.profiles), self.report.profiles) {
            (2, 2) => "both profiles".into(),
            (some, all) if some < all => format!("{some} of the {all} profiles"),
            (_, all) => format!("all {all} profiles"),
        }
    }

    /// The steady state if there is one, or else the whole.
    pub fn elapsed(&self) -> Elapsed {
        self.idle.steady.unwrap_or(self.idle.whole)
    }

    pub fn idle_percent(&self) -> f64 {
        100.0 * self.elapsed().idle_ns / self.elapsed().time_ns.max(1.0)
    }

    pub fn heading(&self) -> String {
        let when = match self.idle.steady {
            Some(_) => "Once under way",
            None => "Between its first launch and its last",
        };
        let about = if self.is_estimate() { "about " } else { "" };
        let share = percent(self.idle_percent());
        let idlest = self.idlest().unwrap_or_default();
        format!("{when}, {} no work for {about}{share} of the elapsed time{idlest}", self.subject())
    }

    /// A clause on the profile that is shown, if it waits notably more than all together.
    fn idlest(&self) -> Option<String> {
        let own = Self::of_shown(self.report).ok()??.idle_percent();
        let whose = self.report.whose().filter(|_| own > self.idle_percent() + NOTABLE_PERCENT)?;
        Some(format!(", and that of {whose} for {}", percent(own)))
    }

    /// Whether some launches were not timed.
    pub fn is_estimate(&self) -> bool {
        let summary =
            if self.is_sum() { &self.report.summary } else { self.report.profile.summary() };
        summary.timed_share().is_some_and(|share| share < 1.0)
    }

    /// By falling time.
    pub fn lines(&self) -> Vec<IdleLine> {
        self.lines_where(|_, _| true)
    }

    /// The same, of some causes and stacks alone.
    pub fn lines_where(&self, is_wanted: impl Fn(Cause, &Stack) -> bool) -> Vec<IdleLine> {
        let mut blames: Vec<_> = self.idle.blames.iter().map(|it| (self.portion(it), it)).collect();
        blames.sort_by(|a, b| b.0.time_ns.total_cmp(&a.0.time_ns));
        let (mut lines, mut places) = (Vec::new(), rustc_hash::FxHashMap::default());
        for (portion, blame) in blames.into_iter().filter(|it| it.0.time_ns > 0.0) {
            let (stack, cause, is_before) = (self.stack(blame.stack), blame.cause, blame.is_before);
            if !is_wanted(cause, &stack) {
                continue;
            }
            let key = (cause, is_before, stack.telling().map(line_of), stack.backward().is_some());
            let at = *places.entry(key).or_insert_with(|| {
                let (place, time_ns, percent, gaps) = (place(&stack, is_before), 0.0, 0.0, 0);
                let is_estimate = false;
                lines.push(IdleLine {
                    cause,
                    time_ns,
                    percent,
                    gaps,
                    place,
                    stack,
                    is_before,
                    is_estimate,
                });
                lines.len() - 1
            });
            let line = &mut lines[at];
            line.time_ns += portion.time_ns;
            line.percent = 100.0 * line.time_ns / self.elapsed().time_ns.max(1.0);
            (line.gaps, line.is_estimate) =
                (line.gaps + portion.gaps, line.is_estimate | blame.is_estimate);
        }
        lines.sort_by(|a, b| b.time_ns.total_cmp(&a.time_ns));
        lines
    }

    pub fn stack(&self, stack: Option<usize>) -> Stack {
        let found = |stack: usize| match self.sum {
            Some(sum) => sum.stacks[stack].clone(),
            None => self.report.profile.frames().stack(stack),
        };
        stack.map(found).unwrap_or_default()
    }

    fn portion(&self, blame: &Blame) -> Portion {
        if self.idle.steady.is_some() { blame.steady } else { blame.whole }
    }

    /// What the causes are shares of.
    pub fn totals_json(&self) -> Json {
        let json = |it: Elapsed| {
            let [time, idle, ours] =
                [it.time_ns, it.idle_ns, it.ours_ns].map(|ns| number(Some(ns)));
            json!({"time_ns": time, "idle_ns": idle, "measuring_ns": ours})
        };
        json!({"whole": json(self.idle.whole), "steady": self.idle.steady.map(json)})
    }
}

/// The list of causes; empty where none can be told.
pub(crate) struct JsonIdle<'a>(pub Option<&'a IdleView<'a>>);

impl Serialize for JsonIdle<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(serde::Serialize)]
        struct Entry<'a> {
            cause: &'static str,
            time_ns: Json,
            gaps: u64,
            steady_ns: Json,
            estimated: bool,
            #[serde(flatten)]
            place: JsonStack<'a>,
            /// The launch that came next, where no sample tells where the thread was.
            before: Option<JsonStack<'a>>,
        }
        let mut list = serializer.serialize_seq(None)?;
        let Some(view) = self.0 else { return list.end() };
        for blame in listed(&view.idle.blames) {
            let (stack, unknown) = (view.stack(blame.stack), Stack::default());
            list.serialize_element(&Entry {
                cause: blame.cause.into(),
                time_ns: number(Some(blame.whole.time_ns)),
                gaps: blame.whole.gaps,
                steady_ns: number(view.idle.steady.map(|_| blame.steady.time_ns)),
                estimated: blame.is_estimate,
                place: JsonStack::of(if blame.is_before { &unknown } else { &stack }),
                before: blame.is_before.then(|| JsonStack::of(&stack)),
            })?;
        }
        list.end()
    }
}

/// The longest with their stacks, and the rest added up by cause.
fn listed(blames: &[Blame]) -> Vec<Blame> {
    const MOST_STACKS: usize = 200;
    let (longest, rest) = blames.split_at(blames.len().min(MOST_STACKS));
    let mut sums = std::collections::BTreeMap::new();
    for blame in rest {
        let (whole, steady) = Default::default();
        let empty = Blame { stack: None, is_before: false, whole, steady, ..*blame };
        sums.entry(blame.cause).or_insert(empty).add(blame);
    }
    let mut listed: Vec<_> = longest.iter().cloned().chain(sums.into_values()).collect();
    listed.sort_by(|a, b| b.whole.time_ns.total_cmp(&a.whole.time_ns));
    listed
}

/// What is the same for the frames of one line, or of one function that has no lines.
pub(crate) fn line_of(frame: &Frame) -> Frame {
    Frame { address: None, ..frame.clone() }
}

/// Such as `train.py:22 in load_batch`, or `before train.py:31 in step`. It is safe to print.
pub(crate) fn place(stack: &Stack, is_before: bool) -> String {
    let Some(frame) = stack.telling() else { return String::new() };
    let before = if is_before { "before " } else { "" };
    let pass = if stack.backward().is_some() { " backward" } else { "" };
    let function = frame.function.as_deref().filter(|&it| it != "<module>");
    let function = function.map(|it| format!(" in {it}")).unwrap_or_default();
    let text = format!("{before}{}{pass}{function}", sites::place(frame));
    fit(&printable(&text), PLACE_COLUMNS).into()
}
