//! The timeline's launches and ranges. A short run keeps them all. A long one keeps them all in a
//! few stretches, and elsewhere groups the launches that start within one bucket of time.

use std::collections::BTreeMap;

use gputally_profile::{Api, Error, Launch, Range, Row, Span, Summary, WorkKind};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::rows::Rows;
use super::{counters, text};
use crate::Report;
use crate::units::whole;

const BUCKETS: u64 = 2048;
const STRETCHES: u64 = 8;
const MOST_LAUNCHES: u64 = 120_000;
const MOST_RANGES: usize = 20_000;
const MOST_SCOPES: usize = 4000;
/// Of queues, and again of threads and regions.
const MOST_LANES: usize = 16;

/// Stands for a row or a scope that is not on the page.
const ABSENT: i64 = -1;

#[derive(Serialize)]
pub(super) struct Timeline {
    span_ns: u64,
    /// The stretches in which every launch is kept; none if that holds for the whole run.
    detailed: Vec<[u64; 2]>,
    remarks: Vec<String>,
    scopes: Vec<String>,
    lanes: Vec<LaneData>,
    tracks: Vec<Json>,
}

#[derive(Serialize)]
struct LaneData {
    #[serde(flatten)]
    heading: Json,
    /// For each slice: the time since the last one's start, its length, and its row or scope.
    single: Vec<i64>,
    /// For each group: its start, its length, its main row, its launches, and their time.
    grouped: Vec<[i64; 5]>,
}

impl Timeline {
    /// Of the report's first profile.
    pub fn of(report: &Report, rows: &Rows) -> Result<Option<Self>, Error> {
        let profile = &report.profile;
        let Some(mut whole) = profile.summary().gpu_span() else { return Ok(None) };
        whole.duration_ns = whole.duration_ns.clamp(1, 1 << 53);
        let mut lanes = Lanes::new(profile.summary(), whole, page_rows(report, rows));
        for launch in profile.launches() {
            lanes.add_launch(&launch?);
        }
        for range in profile.ranges() {
            lanes.add_range(&range?);
        }
        if lanes.queues.is_empty() {
            return Ok(None);
        }

        let names = profile.scopes()?;
        let mut scopes = vec![String::new(); lanes.scopes.len()];
        for (&scope, &index) in &lanes.scopes {
            scopes[index] = text(&names[scope].name, 60);
        }
        Ok(Some(Self {
            span_ns: whole.duration_ns,
            detailed: lanes.detail.stretches(),
            remarks: lanes.remarks(report.profiles),
            scopes,
            lanes: lanes.finish(),
            tracks: counters::tracks(profile, whole)?,
        }))
    }
}

/// For each row of the first profile, the index on the page of the merged row that holds it.
fn page_rows(report: &Report, rows: &Rows) -> Vec<i64> {
    let (own, merged) = (report.profile.summary(), &report.summary);
    let mut named: FxHashMap<_, Vec<usize>> = FxHashMap::default();
    for (place, row) in merged.rows.iter().enumerate() {
        named.entry((row.kind, &row.name, &row.symbol, row.shape)).or_default().push(place);
    }
    let index = |row: &Row| {
        let places =
            [row.shape, None].map(|shape| named.get(&(row.kind, &row.name, &row.symbol, shape)));
        let device = &own.devices[row.device];
        let holds = |&place: &usize| {
            let other = &merged.devices[merged.rows[place].device];
            other.name == device.name && (other.uuid.is_none() || other.uuid == device.uuid)
        };
        rows.index_of(places.into_iter().flatten().flatten().copied().find(holds)?)
    };
    own.rows.iter().map(|row| index(row).map_or(ABSENT, |index| index as i64)).collect()
}

/// Which buckets keep every launch: `kept` of them, in the middle of each stretch's period.
#[derive(Clone, Copy)]
struct Detail {
    bucket_ns: u64,
    /// `None` if all launches fit.
    kept: Option<u64>,
}

impl Detail {
    const PERIOD: u64 = BUCKETS / STRETCHES;

    fn new(whole: Span, launches: u64) -> Self {
        // Half of what would fit on average, since launches come unevenly.
        let kept = (launches > MOST_LAUNCHES)
            .then(|| (Self::PERIOD * MOST_LAUNCHES / 2 / launches).max(1));
        Self { bucket_ns: whole.duration_ns.div_ceil(BUCKETS), kept }
    }

    /// The stretch that a time lies in.
    fn stretch_at(self, ns: u64) -> Option<usize> {
        let Some(kept) = self.kept else { return Some(0) };
        let bucket = ns / self.bucket_ns;
        let within = (bucket % Self::PERIOD).checked_sub(Self::PERIOD / 2)?;
        (within < kept).then_some((bucket / Self::PERIOD) as usize)
    }

    fn room_in_a_stretch(self) -> u64 {
        if self.kept.is_some() { MOST_LAUNCHES / STRETCHES } else { MOST_LAUNCHES }
    }

    fn stretches(self) -> Vec<[u64; 2]> {
        let Some(kept) = self.kept else { return Vec::new() };
        let first = |stretch| stretch * Self::PERIOD + Self::PERIOD / 2;
        (0..STRETCHES)
            .map(|it| [first(it), first(it) + kept].map(|at| at * self.bucket_ns))
            .collect()
    }
}

/// A lane's owner: a process, then a thread, or a device and a queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Thread { process: usize, thread: u32 },
    Regions { process: usize, device: usize, queue: u32 },
    Queue { process: usize, device: usize, queue: u32, is_estimate: bool },
    OtherQueues { is_estimate: bool },
}

impl Owner {
    fn is_estimate(self) -> bool {
        matches!(
            self,
            Self::Queue { is_estimate: true, .. } | Self::OtherQueues { is_estimate: true }
        )
    }
}

#[derive(Default)]
struct Lane {
    single: Vec<(Span, i64)>,
    groups: Vec<Option<Group>>,
}

/// The launches that start within one bucket.
#[derive(Clone, Copy)]
struct Group {
    start_ns: u64,
    end_ns: u64,
    launches: u64,
    busy_ns: u64,
    /// The row of the longest launch, and that launch's time.
    longest: (u64, i64),
}

struct Lanes<'a> {
    summary: &'a Summary,
    whole: Span,
    detail: Detail,
    page_rows: Vec<i64>,
    queues: BTreeMap<Owner, Lane>,
    ranges: BTreeMap<Owner, Lane>,
    scopes: FxHashMap<usize, usize>,
    room: Vec<u64>,
    kept_ranges: usize,
    omitted_ranges: u64,
}

impl<'a> Lanes<'a> {
    fn new(summary: &'a Summary, whole: Span, page_rows: Vec<i64>) -> Self {
        let work = summary.rows.iter().filter(|row| row.kind != WorkKind::Region);
        let detail = Detail::new(whole, work.fold(0, |sum, row| row.calls.saturating_add(sum)));
        Self {
            summary,
            whole,
            detail,
            page_rows,
            queues: BTreeMap::new(),
            ranges: BTreeMap::new(),
            scopes: FxHashMap::default(),
            room: vec![detail.room_in_a_stretch(); STRETCHES as usize + 1],
            kept_ranges: 0,
            omitted_ranges: 0,
        }
    }

    /// The part of a span that lies on the timeline, counted from its start.
    fn place(&self, span: Span) -> Option<Span> {
        let end_ns = span.end_ns().min(self.whole.end_ns()).checked_sub(self.whole.start_ns)?;
        let start_ns = span.start_ns.saturating_sub(self.whole.start_ns);
        (start_ns <= end_ns).then(|| Span::between(start_ns, end_ns))
    }

    fn add_launch(&mut self, launch: &Launch) {
        let Some(span) = launch.place().and_then(|span| self.place(span)) else { return };
        let (row, index) = (&self.summary.rows[launch.row], self.page_rows[launch.row]);
        let (process, device, queue) = (launch.process, row.device, launch.queue);
        let is_estimate = launch.span.is_none();
        if row.kind == WorkKind::Region && is_estimate {
            return;
        } else if row.kind == WorkKind::Region {
            return self.add_nested(Owner::Regions { process, device, queue }, span, |_| index);
        }
        let mut owner = Owner::Queue { process, device, queue, is_estimate };
        if self.queues.len() >= MOST_LANES && !self.queues.contains_key(&owner) {
            owner = Owner::OtherQueues { is_estimate };
        }
        let lane = self.queues.entry(owner).or_default();
        match self.detail.stretch_at(span.start_ns).map(|stretch| &mut self.room[stretch]) {
            Some(room @ 1..) => {
                *room -= 1;
                lane.single.push((span, index));
            }
            _ => lane.group((span.start_ns / self.detail.bucket_ns) as usize, span, index),
        }
    }

    fn add_range(&mut self, range: &Range) {
        let Some(span) = self.place(range.span) else { return };
        let owner = Owner::Thread { process: range.process, thread: range.thread };
        self.add_nested(owner, span, |scopes| {
            let next = scopes.len();
            match next < MOST_SCOPES || scopes.contains_key(&range.scope) {
                true => *scopes.entry(range.scope).or_insert(next) as i64,
                false => ABSENT,
            }
        });
    }

    /// Ranges nest, so they cannot be grouped. Outside the stretches, only long ones are kept.
    fn add_nested(
        &mut self,
        owner: Owner,
        span: Span,
        index: impl FnOnce(&mut FxHashMap<usize, usize>) -> i64,
    ) {
        let in_stretch =
            [span.start_ns, span.end_ns()].iter().any(|&ns| self.detail.stretch_at(ns).is_some());
        let has_lane = self.ranges.len() < MOST_LANES || self.ranges.contains_key(&owner);
        // Long ones end last, so some room is kept for them.
        let is_long = span.duration_ns >= self.detail.bucket_ns;
        let room = if is_long { MOST_RANGES } else { MOST_RANGES * 3 / 4 };
        if (in_stretch || is_long) && has_lane && self.kept_ranges < room {
            self.kept_ranges += 1;
            self.ranges.entry(owner).or_default().single.push((span, index(&mut self.scopes)));
        } else {
            self.omitted_ranges += 1;
        }
    }

    fn remarks(&self, profiles: usize) -> Vec<String> {
        let remarks = [
            self.detail.kept.map(|_| {
                "This run is long, so launches stand one by one only in the stretches marked green, \
                 and in groups elsewhere."
                    .to_owned()
            }),
            (self.omitted_ranges > 0).then(|| format!("{} ranges are left out.", whole(self.omitted_ranges))),
            (self.detail.kept.is_some() || self.omitted_ranges > 0)
                .then(|| "--format perfetto has everything.".to_owned()),
            self.queues.keys().any(|owner| owner.is_estimate()).then(|| {
                "Pale launches were counted and not timed: their place and length are estimates.".to_owned()
            }),
            (profiles > 1).then(|| format!("It shows the first of the {profiles} profiles.")),
        ];
        remarks.into_iter().flatten().collect()
    }

    fn finish(self) -> Vec<LaneData> {
        let lanes = self.ranges.into_iter().chain(self.queues);
        lanes.map(|(owner, lane)| lane.finish(heading(self.summary, owner))).collect()
    }
}

impl Lane {
    fn group(&mut self, bucket: usize, span: Span, row: i64) {
        self.groups.resize(BUCKETS as usize + 1, None);
        let (start_ns, end_ns, longest) = (span.start_ns, span.end_ns(), (span.duration_ns, row));
        let first = Group { start_ns, end_ns, launches: 0, busy_ns: 0, longest };
        let group = self.groups[bucket].get_or_insert(first);
        group.start_ns = group.start_ns.min(start_ns);
        group.end_ns = group.end_ns.max(end_ns);
        group.launches += 1;
        group.busy_ns = group.busy_ns.saturating_add(span.duration_ns).min(1 << 53);
        group.longest = group.longest.max(longest);
    }

    fn finish(mut self, heading: Json) -> LaneData {
        self.single.sort_by_key(|(span, _)| span.start_ns);
        let mut last_ns = 0;
        let single = self.single.iter().flat_map(|&(span, index)| {
            let step = span.start_ns - std::mem::replace(&mut last_ns, span.start_ns);
            [step as i64, span.duration_ns as i64, index]
        });
        let grouped = self.groups.iter().flatten().map(|it| {
            let (start, length) = (it.start_ns as i64, (it.end_ns - it.start_ns) as i64);
            [start, length, it.longest.1, it.launches as i64, it.busy_ns as i64]
        });
        LaneData { heading, single: single.collect(), grouped: grouped.collect() }
    }
}

fn heading(summary: &Summary, owner: Owner) -> Json {
    let whose = |process: usize, device: Option<usize>| {
        let process = summary.processes.get(process).filter(|_| summary.processes.len() > 1);
        let process = process
            .map(|it| it.rank.map_or(format!("pid {}", it.pid), |rank| format!("rank {rank}")));
        let device = device.filter(|_| summary.devices.len() > 1).map(|it| format!("device {it}"));
        process.into_iter().chain(device).collect::<Vec<_>>().join(", ")
    };
    let (kind, label, note) = match owner {
        Owner::Thread { process, thread } => {
            ("ranges", format!("Ranges of thread {thread}"), whose(process, None))
        }
        Owner::Regions { process, device, queue } => {
            ("regions", format!("Regions on queue {queue}"), whose(process, Some(device)))
        }
        Owner::Queue { process, device, queue, .. } => {
            let noun = if summary.devices[device].api == Api::Cuda { "Stream" } else { "Queue" };
            ("queue", format!("{noun} {queue}"), whose(process, Some(device)))
        }
        Owner::OtherQueues { .. } => ("queue", "All other queues".into(), String::new()),
    };
    let label = if owner.is_estimate() { label + ", estimated" } else { label };
    json!({"kind": kind, "label": label, "note": note, "estimated": owner.is_estimate()})
}
