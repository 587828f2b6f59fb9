//! Sorts a profile's launches, calls, ranges and gaps into lanes, within their budgets.

use std::collections::BTreeMap;
use std::mem::discriminant;

use gputally_profile::idle::Gap;
use gputally_profile::{HostCall, HostCallKind, Launch, Range, Span, Summary, WorkKind};

use super::BUCKETS;
use super::detail::{Allowance, Detail};
use super::labels::Subject;
use super::lane::{Lane, Slice};
use super::owner::Owner;

const MOST_RANGES: usize = 20_000;
/// Besides those that issue one launch.
const MOST_CALLS: usize = 20_000;
const MOST_GAPS: usize = 80_000;
/// Of each sort.
const MOST_LANES: usize = 16;

pub(super) struct Lanes<'a> {
    summary: &'a Summary,
    whole: Span,
    bucket_ns: u64,
    pub detail: Detail,
    pub lanes: BTreeMap<Owner, Lane>,
    ranges: Allowance,
    calls: Allowance,
    gaps: Allowance,
    pub omitted_ranges: u64,
    pub omitted_calls: u64,
    pub estimated_launches: u64,
    pub unplaced_launches: u64,
}

impl<'a> Lanes<'a> {
    pub fn new(summary: &'a Summary, whole: Span, detail: Detail, thinning: usize) -> Self {
        let bucket_ns = whole.duration_ns.div_ceil(BUCKETS) * thinning as u64;
        let [ranges, calls, gaps] = [MOST_RANGES, MOST_CALLS, MOST_GAPS]
            .map(|most| Allowance::new(most / thinning, bucket_ns, &detail));
        Self {
            summary,
            whole,
            bucket_ns,
            detail,
            lanes: BTreeMap::new(),
            ranges,
            calls,
            gaps,
            omitted_ranges: 0,
            omitted_calls: 0,
            estimated_launches: 0,
            unplaced_launches: 0,
        }
    }

    pub fn add_launch(&mut self, launch: &Launch) {
        let (row, subject) = (&self.summary.rows[launch.row], Subject::Work(launch.row));
        let (device, process, queue) = (row.device, launch.process, launch.queue);
        if row.kind == WorkKind::Region {
            let owner = Owner::Regions { device, process, queue };
            return launch.span.into_iter().for_each(|span| self.add_nested(owner, span, subject));
        }
        let span = launch.place().and_then(|span| self.place(span));
        let is_single = span.is_some_and(|span| self.detail.admit(span.start_ns));
        let call = self.add_own_call(launch, is_single);

        let own = Owner::Queue { device, process, queue };
        let owner = if self.lane(own).is_some() { own } else { Owner::OtherQueues };
        let is_estimate = launch.span.is_none();
        self.estimated_launches += u64::from(launch.estimated.is_some() && is_estimate);
        self.unplaced_launches += u64::from(launch.place().is_none());
        let lane = self.lane(owner).expect("there is room for the one lane of its sort");
        match span {
            Some(span) => lane.add(Slice { span, subject, is_estimate, call }, is_single),
            None if launch.place().is_none() => lane.add_untimed(),
            None => {}
        }
    }

    /// Returns the id of the call's lane, and how long before the launch the call began.
    fn add_own_call(&mut self, launch: &Launch, is_single: bool) -> Option<(usize, i64)> {
        let (start_ns, thread) = launch.issued_ns.zip(launch.thread)?;
        let span =
            launch.call_ns.and_then(|duration_ns| self.place(Span { start_ns, duration_ns }));
        let Some(lane) = self.lane(Owner::Calls { process: launch.process, thread }) else {
            self.omitted_calls += u64::from(span.is_some());
            return None;
        };
        if let Some(span) = span {
            let subject = Subject::Call(HostCallKind::Launch, launch.stack);
            lane.add(Slice::new(span, subject), is_single);
        }
        Some((lane.id, launch.place()?.start_ns.wrapping_sub(start_ns) as i64))
    }

    pub fn add_call(&mut self, call: &HostCall) {
        let Some(span) = self.place(call.span) else { return };
        let is_single = self.calls.admit(span, &self.detail);
        let slice = Slice::new(span, Subject::Call(call.kind, call.stack));
        match self.lane(Owner::Calls { process: call.process, thread: call.thread }) {
            Some(lane) => lane.add(slice, is_single),
            None => self.omitted_calls += 1,
        }
    }

    pub fn add_gap(
        &mut self,
        &Gap { device, span, cause, stack, is_before, is_estimate, .. }: &Gap,
    ) {
        let Some(span) = self.place(span) else { return };
        let is_single = self.gaps.admit(span, &self.detail);
        let slice = Slice::new(span, Subject::Idle { cause, stack, is_before });
        if let Some(lane) = self.lane(Owner::Idle { device }) {
            lane.add(Slice { is_estimate, ..slice }, is_single);
        }
    }

    pub fn add_range(&mut self, range: &Range) {
        let owner = Owner::Ranges { process: range.process, thread: range.thread };
        self.add_nested(owner, range.span, Subject::Scope(range.scope));
    }

    /// Ranges nest, so they cannot be grouped.
    fn add_nested(&mut self, owner: Owner, span: Span, subject: Subject) {
        let Some(span) = self.place(span) else { return };
        let is_kept = self.ranges.admit(span, &self.detail);
        match self.lane(owner).filter(|_| is_kept) {
            Some(lane) => lane.add(Slice::new(span, subject), true),
            None => self.omitted_ranges += 1,
        }
    }

    /// `None` if there are too many of its sort.
    fn lane(&mut self, owner: Owner) -> Option<&mut Lane> {
        if !self.lanes.contains_key(&owner) {
            let alike = self.lanes.keys().filter(|it| discriminant(*it) == discriminant(&owner));
            if alike.count() == MOST_LANES {
                return None;
            }
            self.lanes.insert(owner, Lane::new(self.lanes.len(), self.bucket_ns));
        }
        self.lanes.get_mut(&owner)
    }

    /// The part of a span that lies on the timeline, counted from its start.
    fn place(&self, span: Span) -> Option<Span> {
        let end_ns = span.end_ns().min(self.whole.end_ns()).checked_sub(self.whole.start_ns)?;
        let start_ns = span.start_ns.saturating_sub(self.whole.start_ns);
        (start_ns <= end_ns).then(|| Span::between(start_ns, end_ns))
    }
}
