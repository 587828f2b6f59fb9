//! Each name's calls cut into stretches, in their order, so that two runs can be laid side by side.

use super::partly_timed::{SiteCalls, Sites};
use crate::{Error, Profile, WorkKind};

/// The first call is a stretch by itself, and the others are cut into at most this many.
const MOST: u64 = 32;

/// Consecutive calls of one name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stretch {
    pub calls: f64,
    /// The time of all its calls, estimated if only some were timed.
    pub total_ns: f64,
    /// Of its timed calls; `None` if it has none.
    pub shortest_and_longest_ns: Option<(f64, f64)>,
}

impl Stretch {
    pub fn mean_ns(&self) -> f64 {
        self.total_ns / self.calls
    }
}

/// How one name's time went through one run.
#[derive(Clone, Debug, Default)]
pub(super) struct Course {
    pub stretches: Vec<Stretch>,
    /// The share of its time in calls that overlapped other work.
    pub overlapped: f64,
}

impl Course {
    pub fn total_ns(&self) -> f64 {
        self.stretches.iter().map(|it| it.total_ns).sum()
    }

    /// What to expect of each stretch from its neighbours, for a name that the other run lacks.
    pub fn smoothed(&self) -> Self {
        let smooth = |(at, own): (usize, &Stretch)| {
            let near = &self.stretches[at.saturating_sub(2)..self.stretches.len().min(at + 3)];
            let ends = || near.iter().filter_map(|it| it.shortest_and_longest_ns);
            let ends = median(ends().map(|it| it.0)).zip(median(ends().map(|it| it.1)));
            let mean_ns = median(near.iter().map(Stretch::mean_ns)).unwrap_or_default();
            Stretch { total_ns: mean_ns * own.calls, shortest_and_longest_ns: ends, ..*own }
        };
        Self { stretches: self.stretches.iter().enumerate().map(smooth).collect(), ..*self }
    }
}

pub(super) fn median(numbers: impl Iterator<Item = f64>) -> Option<f64> {
    let mut numbers: Vec<_> = numbers.collect();
    numbers.sort_by(f64::total_cmp);
    numbers.get(numbers.len() / 2).copied()
}

/// How a name is cut.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    /// Its calls in this run.
    pub calls: u64,
    /// The timed calls of the run that has fewer, so that both runs get as many stretches.
    pub fewest_timed: u64,
    /// Whether its timed calls are to be kept, site by site.
    pub is_partly_timed: bool,
}

/// The course of each name, and any sites. `name_of_row` gives each row's place in `cuts`.
pub(super) fn courses(
    profile: &Profile,
    name_of_row: &[usize],
    cuts: &[Cut],
) -> Result<Vec<(Course, Vec<SiteCalls>)>, Error> {
    let rows = &profile.summary().rows;
    let usual_ns: Vec<_> = rows.iter().map(|row| row.time_ns().unwrap_or(0.0)).collect();
    let mut names: Vec<_> = cuts.iter().map(NameSums::new).collect();
    let mut sites = Sites::new(cuts.len());
    for launch in profile.launches() {
        let launch = launch?;
        if rows[launch.row].kind != WorkKind::Region {
            let time_ns = launch.span.map(|span| span.duration_ns as f64);
            let name = name_of_row[launch.row];
            names[name].add(usual_ns[launch.row], time_ns, launch.overlapped);
            if cuts[name].is_partly_timed {
                sites.add(name, &rows[launch.row], &launch);
            }
        }
    }
    Ok(names.into_iter().map(NameSums::into_course).zip(sites.of_names).collect())
}

struct NameSums {
    calls: u64,
    seen: u64,
    overlapped_ns: f64,
    stretches: Vec<StretchSums>,
}

/// A call's usual time is its row's mean, which weighs launch shapes where some calls are untimed.
#[derive(Clone, Copy, Default)]
struct StretchSums {
    calls: f64,
    usual_ns: f64,
    timed_ns: f64,
    usual_of_timed_ns: f64,
    ends: Option<(f64, f64)>,
}

impl NameSums {
    fn new(cut: &Cut) -> Self {
        let count = 1 + cut.fewest_timed.saturating_sub(1).clamp(1, MOST) as usize;
        let stretches = vec![StretchSums::default(); count];
        Self { calls: cut.calls, seen: 0, overlapped_ns: 0.0, stretches }
    }

    fn add(&mut self, usual_ns: f64, time_ns: Option<f64>, overlapped: bool) {
        let later = self.stretches.len() as u64 - 1;
        let place = match self.seen {
            0 => 0,
            seen => 1 + (seen - 1) * later / self.calls.saturating_sub(1).max(seen),
        };
        self.seen += 1;
        let sums = &mut self.stretches[place as usize];
        sums.calls += 1.0;
        sums.usual_ns += usual_ns;
        if let Some(ns) = time_ns {
            sums.timed_ns += ns;
            sums.usual_of_timed_ns += usual_ns;
            sums.ends = Some(sums.ends.map_or((ns, ns), |it| (it.0.min(ns), it.1.max(ns))));
            self.overlapped_ns += if overlapped { ns } else { 0.0 };
        }
    }

    /// A profile that does not hold all of the name's launches tells no course.
    fn into_course(self) -> Course {
        let timed_ns: f64 = self.stretches.iter().map(|it| it.timed_ns).sum();
        if self.seen != self.calls || timed_ns == 0.0 {
            return Course::default();
        }
        let stretch = |(at, sums): (usize, &StretchSums)| Stretch {
            calls: sums.calls,
            total_ns: sums.usual_ns * self.pace(at),
            shortest_and_longest_ns: sums.ends,
        };
        let stretches = self.stretches.iter().enumerate().filter(|(_, it)| it.calls > 0.0);
        Course {
            stretches: stretches.map(stretch).collect(),
            overlapped: self.overlapped_ns / timed_ns,
        }
    }

    /// A stretch's time over its usual time. An untimed one lies between its timed neighbours, of
    /// which the first call is none, as it is often slow.
    fn pace(&self, at: usize) -> f64 {
        let known = |place: usize| {
            let sums = &self.stretches[place];
            let is_known = sums.usual_of_timed_ns > 0.0;
            is_known.then(|| (place as f64, sums.timed_ns / sums.usual_of_timed_ns))
        };
        let left = known(at).or_else(|| (1..at).rev().find_map(known));
        match (left, (at..self.stretches.len()).find_map(known)) {
            (Some((from, left)), Some((to, right))) if to > from => {
                left + (right - left) * (at as f64 - from) / (to - from)
            }
            (left, right) => left.or(right).map_or(1.0, |(_, pace)| pace),
        }
    }
}
