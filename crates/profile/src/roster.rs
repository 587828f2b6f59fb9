//! Which runs and ranks some profiles hold, so that a merge counts none twice and misses none.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::{Error, Fault, Notice, Process, Run, Summary};

/// The ranks of one job run at once. This allows for their machines' clocks.
const CLOCK_SKEW_NS: u64 = 60_000_000_000;
const MOST_RANGES_NAMED: usize = 8;

/// What tells one `gputally run` from another: its host and its start.
type RunKey = (String, Option<u64>);

/// The profiles of a merge.
#[derive(Debug, Default)]
pub struct Roster {
    files: Vec<PathBuf>,
    /// By run and process id, with the file that holds each.
    processes: FxHashMap<(RunKey, u32), Vec<(Process, usize)>>,
    /// By host and process id, the runs that it was seen in.
    runs_of_processes: FxHashMap<(String, u32), Vec<(Run, RunKey)>>,
    /// The first run and file that hold each rank.
    ranks: BTreeMap<u32, (RunKey, usize)>,
    /// A rank that two runs hold, and their files.
    doubled: Option<(u32, usize, usize)>,
    /// The most ranks that any run knew of.
    size: Option<u32>,
    /// The first file of each job.
    jobs: BTreeMap<String, usize>,
    /// Of the runs that hold ranks: the first to end and the last to start, with their files.
    first_end: Option<(u64, usize)>,
    last_start: Option<(u64, usize)>,
}

impl Roster {
    /// Adds a profile, unless an earlier one holds some of the same work.
    pub fn admit(&mut self, path: &Path, summary: &Summary) -> Result<(), Error> {
        let (run, file) = (&summary.run, self.files.len());
        let key = self.key_of(summary);
        self.files.push(path.to_owned());
        for process in summary.processes.iter().filter(|process| process.calls > 0) {
            let known = self.processes.entry((key.clone(), process.pid)).or_default();
            let repeated = known.iter().find(|it| it.1 != file && share_work(&it.0, process));
            if let Some(&(_, other)) = repeated {
                return Err(Fault::Repeated(self.files[other].clone()).at(path));
            }
            known.push((process.clone(), file));
        }
        if run.rank.is_some() {
            self.size = self.size.max(run.ranks);
            run.job.iter().for_each(|job| _ = self.jobs.entry(job.clone()).or_insert(file));
        }
        let ranks = summary.processes.iter().filter_map(|process| process.rank).chain(run.rank);
        for rank in BTreeSet::from_iter(ranks) {
            let (first_run, other) = self.ranks.entry(rank).or_insert_with(|| (key.clone(), file));
            if *first_run != key {
                self.doubled.get_or_insert((rank, *other, file));
            }
            self.first_end = self.first_end.into_iter().chain(run.end_ns.zip(Some(file))).min();
            self.last_start = self.last_start.max(run.start_ns.zip(Some(file)));
        }
        Ok(())
    }

    /// A capture has a start of its own, so it is known by a process that it shares with its run.
    fn key_of(&mut self, summary: &Summary) -> RunKey {
        let run = &summary.run;
        let busy = summary.processes.iter().filter(|process| process.calls > 0);
        let places = || busy.clone().map(|process| (run.host.clone(), process.pid));
        let mut earlier = places().filter_map(|it| self.runs_of_processes.get(&it)).flatten();
        let same = earlier.find(|(other, _)| may_be_one_run(run, other)).map(|it| it.1.clone());
        let key = same.unwrap_or_else(|| (run.host.clone(), run.start_ns));
        for place in places() {
            self.runs_of_processes.entry(place).or_default().push((run.clone(), key.clone()));
        }
        key
    }

    /// What a reader of the merge should know. Fails if it would add up one rank's two starts, and
    /// hold them against other ranks' one.
    pub fn finish(self) -> Result<Vec<Notice>, Error> {
        let name = |file: usize| self.files[file].display();
        match self.doubled {
            // Slurm calls every batch script rank 0, so with no other rank these are plain runs.
            Some((rank, ..)) if self.ranks.len() == 1 => {
                let cause = format!("separate runs are added up, each of which is rank {rank}");
                return Ok(vec![Notice::without_fix(cause)]);
            }
            Some((rank, other, file)) => {
                let other = self.files[other].clone();
                return Err(Fault::OtherStart { rank, other }.at(&self.files[file]));
            }
            None if self.files.len() < 2 => return Ok(Vec::new()),
            None => {}
        }
        let ends = self.first_end.zip(self.last_start).filter(|_| self.ranks.len() > 1);
        let apart = ends.filter(|(end, start)| start.0.saturating_sub(end.0) > CLOCK_SKEW_NS);
        let apart = apart.map(|((end_ns, early), (start_ns, late))| {
            let (early, late, seconds) =
                (name(early), name(late), (start_ns - end_ns) / 1_000_000_000);
            Notice::new(
                format!(
                    "{late} began {seconds} s after {early} ended, so these ranks are of \
                     different starts of the job"
                ),
                "give the files of one start",
            )
        });
        let other_job =
            self.jobs.values().zip(self.jobs.values().skip(1)).next().map(|(&a, &b)| {
                let cause =
                    format!("{} and {} are of different starts of the job", name(a), name(b));
                Notice::new(cause, "give the files of one start")
            });
        Ok(other_job.or(apart).into_iter().chain(self.missing_ranks()).collect())
    }

    fn missing_ranks(&self) -> Option<Notice> {
        let held = || self.ranks.keys().map(|&rank| u64::from(rank));
        let gaps = [0]
            .into_iter()
            .chain(held().map(|rank| rank + 1))
            .zip(held().chain(self.size.map(u64::from)));
        let gaps: Vec<_> = gaps.filter(|(first, end)| first < end).collect();
        let count: u64 = gaps.iter().map(|(first, end)| end - first).sum();
        let range = |&(first, end): &(u64, u64)| match end - first {
            1 => first.to_string(),
            _ => format!("{first} to {}", end - 1),
        };
        let named = Vec::from_iter(gaps.iter().take(MOST_RANGES_NAMED).map(range)).join(", ");
        let more = if gaps.len() > MOST_RANGES_NAMED { " and more" } else { "" };
        let subject = match count {
            0 => return None,
            1 => format!("rank {named} is"),
            _ => format!("ranks {named}{more} are"),
        };
        Some(Notice::new(
            format!("{subject} missing from these profiles, so the totals are not the whole job's"),
            "give every rank's file; a rank that was killed leaves a spool folder, which serves too",
        ))
    }
}

/// Containers reuse names and ids, so two runs that each saw their own end are two.
fn may_be_one_run(a: &Run, b: &Run) -> bool {
    let is_window = |run: &Run| run.exit_status.is_none() && run.end_ns.is_some();
    a.command == b.command
        && (is_window(a) || is_window(b) || (a.end_ns.is_some() && a.end_ns == b.end_ns))
}

/// Of two records of one process. Captures of different stretches share none.
fn share_work(a: &Process, b: &Process) -> bool {
    match a.gpu_span.zip(b.gpu_span) {
        _ if a.rank != b.rank => false,
        Some((a, b)) if a.start_ns < b.end_ns() && b.start_ns < a.end_ns() => true,
        _ => a == b,
    }
}
