//! What a run's files lack, and how that is said.

use std::collections::BTreeMap;

use gputally_profile::{Lack, LackCause, Notice, Summary};
use gputally_spool::{Gap, GapCause};
use serde::{Deserialize, Serialize};

/// Past so many of one file and cause, the last one grows to hold the further ones.
const MOST_STRETCHES: usize = 4096;

/// Each file's lacks of each cause, in order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Lacks(BTreeMap<(usize, LackCause), Vec<Lack>>);

impl Lacks {
    /// A lack with the start of the file's last one of that cause replaces it.
    pub fn add(&mut self, file: usize, new: Lack) {
        let known = self.0.entry((file, new.cause)).or_default();
        let is_full = known.len() >= MOST_STRETCHES;
        match known.last_mut() {
            Some(last) if last.from_ns == new.from_ns && new.from_ns.is_some() => *last = new,
            Some(last) if is_full || last.from_ns == new.from_ns => {
                last.to_ns = new.to_ns;
                last.missing = last.missing.zip(new.missing).map(|(a, b)| a.saturating_add(b));
            }
            _ => known.push(new),
        }
    }

    /// Says whose a file's lacks are, once its process has a place.
    pub fn name_process(&mut self, file: usize, process: usize) {
        let of_file = self.0.range_mut((file, LackCause::GateClosed)..);
        let of_file = of_file.take_while(|((of, _), _)| *of == file).flat_map(|(_, lacks)| lacks);
        of_file.for_each(|lack| lack.process = Some(process));
    }

    /// A file's stretches that end after this time, in which it ran work that it did not report.
    pub fn blind_stretches(&self, file: usize, after_ns: u64) -> impl Iterator<Item = (u64, u64)> {
        use LackCause::{GateClosed, NoRoom, Overflow, TurnedOff};
        let causes = [GateClosed, Overflow, NoRoom, TurnedOff].into_iter();
        causes.filter_map(move |cause| self.0.get(&(file, cause))).flat_map(move |lacks| {
            let stretch = |lack: &Lack| Some((lack.from_ns?, lack.to_ns.unwrap_or(u64::MAX)));
            lacks.iter().rev().filter_map(stretch).take_while(move |it| it.1 > after_ns)
        })
    }

    /// How often launches have gone missing.
    pub fn losses(&self) -> u64 {
        self.0
            .iter()
            .filter(|((_, cause), _)| cause.loses_launches())
            .map(|it| it.1.len() as u64)
            .sum()
    }

    pub fn all(&self) -> impl Iterator<Item = &Lack> {
        self.0.values().flatten()
    }
}

pub(crate) fn lack_of(gap: Gap, process: Option<usize>) -> Lack {
    let cause = match gap.cause {
        GapCause::GateClosed => LackCause::GateClosed,
        GapCause::Overflow => LackCause::Overflow,
        GapCause::NoRoom => LackCause::NoRoom,
        GapCause::TurnedOff => LackCause::TurnedOff,
        GapCause::UntracedWork => LackCause::UntracedWork,
        GapCause::TooManyScopes => LackCause::TooManyScopes,
        GapCause::Unprobed => LackCause::Unprobed,
    };
    Lack { cause, process, from_ns: Some(gap.from_ns), to_ns: gap.to_ns, missing: gap.missing }
}

/// One notice for each cause through which the summary lacks something that was wanted.
pub(crate) fn notices(summary: &Summary) -> Vec<Notice> {
    let mut by_cause: BTreeMap<LackCause, Vec<&Lack>> = BTreeMap::new();
    for lack in &summary.coverage.lacks {
        by_cause.entry(lack.cause).or_default().push(lack);
    }
    by_cause.into_iter().filter_map(|(cause, lacks)| notice(summary, cause, &lacks)).collect()
}

fn notice(summary: &Summary, cause: LackCause, lacks: &[&Lack]) -> Option<Notice> {
    let (whose, when) = (whose(summary, lacks), when(summary, lacks));
    let known = lacks.iter().filter_map(|lack| lack.missing).fold(0, u64::saturating_add);
    let is_counted = lacks.iter().all(|lack| lack.missing.is_some());
    let some = |one: &str, many: &str| match (known, is_counted) {
        (0, _) => format!("{many} of {whose} are"),
        (1, true) => format!("1 {one} of {whose} is"),
        (_, true) => format!("{known} {many} of {whose} are"),
        (_, false) => format!("more than {known} {many} of {whose} are"),
    };
    let lost = |why: &str| {
        let launches = some("launch", "launches");
        format!("{launches} missing{when}, so calls and totals are too low: {why}")
    };
    let may_be_lost = |why: &str| format!("launches of {whose} may be missing{when}: {why}");
    let (cause, fix) = match cause {
        // A damaged file and an unprobed process have notices of their own, which name them.
        LackCause::GateClosed | LackCause::Damaged | LackCause::Unprobed => return None,
        LackCause::Overflow => (
            lost("records came faster than they could be kept"),
            Some("write the profile to a faster disk, or use `gputally run --light`"),
        ),
        LackCause::NoRoom => (
            lost("the spool could not grow"),
            Some("free some space, raise `ulimit -f`, or name another disk with -o"),
        ),
        LackCause::TurnedOff => (may_be_lost("the probe stopped measuring"), None),
        LackCause::UntracedWork => (lost("they were issued in a way that is not traced"), None),
        LackCause::TooManyScopes => (
            format!(
                "{} past the limits on their number and depth{when}, so their launches count \
                 towards the range around them",
                some("range or label", "ranges or labels")
            ),
            Some("keep numbers that change, such as the step's, out of their names"),
        ),
        LackCause::Unfinished => (
            lost("they were issued, and the process never learnt that they had finished"),
            Some("wait for the GPU before the process ends"),
        ),
        LackCause::CutOff => {
            (may_be_lost("its records are cut off, as after a kill or `_exit`"), None)
        }
        LackCause::SpoolRemoved => (
            may_be_lost("the spool was removed while the program ran"),
            Some("give -o a folder that the program leaves alone"),
        ),
        LackCause::Unrecorded => (
            format!(
                "all launches of {known} of the run's processes are missing: they could make no file"
            ),
            Some("free some space, raise `ulimit -f`, or name another disk with -o"),
        ),
        LackCause::StillRunning => {
            (format!("{whose} was still running, so its work is missing{when}"), None)
        }
        LackCause::Trimmed => (
            format!(
                "the launches{when} were dropped to bound the file: calls and totals count them, and the timeline, steps and ranges do not"
            ),
            Some("raise --max-size to keep more"),
        ),
    };
    Some(Notice { cause, fix: fix.map(String::from) })
}

fn whose(summary: &Summary, lacks: &[&Lack]) -> String {
    let mut processes: Vec<_> = lacks.iter().filter_map(|lack| lack.process).collect();
    processes.retain(|&place| summary.processes[place].pid != 0);
    processes.sort_unstable();
    processes.dedup();
    let Some(first) = processes.first().map(|&place| &summary.processes[place]) else {
        return "the program".into();
    };
    let others = match processes.len() - 1 {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    format!("process {} ({}){others}", first.pid, first.name)
}

/// The stretch that holds them all, counted from the profile's start.
fn when(summary: &Summary, lacks: &[&Lack]) -> String {
    let seconds = |ns: u64| Some(ns.saturating_sub(summary.run.start_ns?) as f64 / 1e9);
    let from = lacks.iter().map(|lack| lack.from_ns).min().flatten().and_then(seconds);
    let to = lacks.iter().try_fold(0, |latest, lack| lack.to_ns.map(|ns| ns.max(latest)));
    match (from, to.and_then(seconds)) {
        (Some(from), Some(to)) => format!(" between {from:.2} s and {to:.2} s"),
        (Some(from), None) => format!(" from {from:.2} s on"),
        (None, Some(to)) => format!(" before {to:.2} s"),
        (None, None) => String::new(),
    }
}
