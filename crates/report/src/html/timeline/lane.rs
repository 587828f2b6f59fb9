//! One lane's slices, some one by one and the rest in groups. Times count from the timeline's start.

use std::mem::replace;

use gputally_profile::Span;
use serde::Serialize;

use super::BUCKETS;
use super::labels::{Labels, Subject};
use super::packed::Packed;

/// Past so many untimed stretches, those within a bucket of each other become one.
const MOST_UNTIMED: usize = 512;

/// A launch, a call, a range or a gap.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub span: Span,
    pub subject: Subject,
    pub is_estimate: bool,
    /// Of a launch: the id of the lane with its call, and how long before it that began.
    pub call: Option<(usize, i64)>,
}

impl Slice {
    pub fn new(span: Span, subject: Subject) -> Self {
        Self { span, subject, is_estimate: false, call: None }
    }
}

/// The slices that start within one bucket.
#[derive(Clone, Copy)]
struct Group {
    span: Span,
    count: u64,
    estimates: u64,
    busy_ns: u64,
    longest: (u64, Subject),
    longest_gap: Span,
}

pub(super) struct Lane {
    pub id: usize,
    bucket_ns: u64,
    single: Vec<Slice>,
    groups: Vec<Option<Group>>,
    /// The stretches that hold launches of unknown place.
    untimed: Vec<[u64; 2]>,
    is_in_untimed: bool,
    end_ns: u64,
}

#[derive(Serialize)]
pub(super) struct LaneData {
    id: usize,
    /// For each slice: the time since the last one's start, its length, twice its label plus 1 if
    /// it is an estimate, and 1 plus the id of its call's lane. Unless that is 0, its call's lead.
    single: Packed,
    /// For each group: the same first three, then its slices, their time, and the offset and the
    /// length of its longest gap. Its label is its longest slice's.
    grouped: Packed,
    untimed: Vec<[u64; 2]>,
}

impl Lane {
    pub fn new(id: usize, bucket_ns: u64) -> Self {
        let (single, groups, untimed) = Default::default();
        Self { id, bucket_ns, single, groups, untimed, is_in_untimed: false, end_ns: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.single.is_empty() && self.groups.is_empty()
    }

    pub fn add(&mut self, slice: Slice, is_single: bool) {
        self.end_untimed(slice.span.start_ns);
        self.end_ns = self.end_ns.max(slice.span.end_ns());
        if is_single { self.single.push(slice) } else { self.group(slice) }
    }

    /// A launch that has no time ran somewhere between its queue's last one and the next.
    pub fn add_untimed(&mut self) {
        self.is_in_untimed = true;
    }

    fn end_untimed(&mut self, ns: u64) {
        if !replace(&mut self.is_in_untimed, false) || ns <= self.end_ns {
            return;
        }
        let is_crowded = self.untimed.len() >= MOST_UNTIMED;
        match self.untimed.last_mut() {
            Some(last) if is_crowded && self.end_ns < last[1] + 2 * self.bucket_ns => last[1] = ns,
            _ => self.untimed.push([self.end_ns, ns]),
        }
    }

    fn group(&mut self, Slice { span, subject, is_estimate, .. }: Slice) {
        self.groups.resize(BUCKETS as usize + 1, None);
        let (longest, longest_gap) = ((span.duration_ns, subject), Span::between(0, 0));
        let first = Group { span, count: 0, estimates: 0, busy_ns: 0, longest, longest_gap };
        let group = self.groups[(span.start_ns / self.bucket_ns) as usize].get_or_insert(first);
        let gap = Span::between(group.span.end_ns(), span.start_ns);
        if gap.duration_ns > group.longest_gap.duration_ns {
            group.longest_gap = gap;
        } else if span.start_ns < group.longest_gap.end_ns() {
            // A late record may lie in the gap.
            let start_ns = group.longest_gap.start_ns.max(span.end_ns());
            group.longest_gap = Span::between(start_ns, group.longest_gap.end_ns());
        }
        group.span = gputally_profile::activity::covering(group.span, span);
        group.count += 1;
        group.estimates += u64::from(is_estimate);
        group.busy_ns = group.busy_ns.saturating_add(span.duration_ns).min(1 << 52);
        if span.duration_ns > group.longest.0 {
            group.longest = longest;
        }
    }

    pub fn finish(mut self, end_ns: u64, labels: &mut Labels) -> LaneData {
        self.end_untimed(end_ns);
        self.single.sort_by_key(|slice| slice.span.start_ns);
        let mut head = |last_ns: &mut u64, span: Span, subject, is_estimate| {
            let step = span.start_ns as i64 - replace(last_ns, span.start_ns) as i64;
            [step, span.duration_ns as i64, 2 * labels.of(subject) as i64 + i64::from(is_estimate)]
        };
        let (mut single, mut last_ns) = (Packed::default(), 0);
        for slice in self.single {
            single.push(head(&mut last_ns, slice.span, slice.subject, slice.is_estimate));
            match slice.call {
                Some((lane, lead_ns)) => single.push([1 + lane as i64, lead_ns]),
                None => single.push([0]),
            }
        }
        let (mut grouped, mut last_ns) = (Packed::default(), 0);
        for Group { span, count, estimates, busy_ns, longest, longest_gap: gap } in
            self.groups.into_iter().flatten()
        {
            grouped.push(head(&mut last_ns, span, longest.1, estimates > 0));
            let offset_ns = gap.start_ns.saturating_sub(span.start_ns);
            grouped.push([count, busy_ns, offset_ns, gap.duration_ns].map(|it| it as i64));
        }
        LaneData { id: self.id, single, grouped, untimed: self.untimed }
    }
}
