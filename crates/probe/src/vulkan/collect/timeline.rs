//! Follows one queue through its labels and render passes, and reports each execution.

use std::sync::Arc;

use gputally_spool::{CallId, Resources, ScopeId, Span, WorkId, WorkKind};

use super::clock::Scale;
use super::overlap;
use super::results::{self, COLUMNS, Counts, Results, TIME};
use super::rows::{Measured, Rows};
use crate::vulkan::objects::Shaders;
use crate::vulkan::record::{BindPoint, Call, Event, Missing, Slot, Target};
use crate::vulkan::submit::{Report, Submission};

/// Deeper labels are ignored. A program that never ends its labels would otherwise fill memory.
const MAX_DEPTH: usize = 64;

/// What surrounds a submission.
pub struct Scene {
    /// `None` if it has no timestamps.
    pub scale: Option<Scale>,
    pub serial: bool,
}

pub struct Timeline {
    queue: u32,
    /// The queue's own labels, and then those of its command buffers.
    labels: [Stack; 2],
    pass: Option<(Region, Target)>,
    /// The call that made the submission which is being followed.
    call: Option<CallId>,
    bound: [Bound; 3],
    totals: Totals,
    /// The latest timestamp, unless work has run since.
    now_ns: Option<u64>,
}

#[derive(Default)]
struct Stack {
    open: Vec<Label>,
    /// How many of them have their scope. A label gets one only when work is reported in it.
    scoped: usize,
    too_deep: u64,
}

struct Label {
    text: Box<str>,
    /// Its scope, or where there was no room for another, that of the labels around it.
    scope: Option<ScopeId>,
    region: Region,
}

#[derive(Default)]
struct Bound {
    shaders: Option<Arc<Shaders>>,
    row: Option<WorkId>,
}

/// Running sums, whose differences are a region's.
#[derive(Clone, Copy, Default)]
struct Totals {
    sums: [u64; COLUMNS],
    counted: [u64; COLUMNS],
    missed: [u64; COLUMNS],
    work: u64,
    /// How often work went by unreported.
    skipped: u64,
}

#[derive(Clone, Copy)]
struct Region {
    /// Without a timestamp of its own it takes the next, if no work comes before that.
    start_ns: Result<u64, Missing>,
    overlapped: bool,
    before: Totals,
}

/// An edge of a region.
#[derive(Clone, Copy)]
struct Edge {
    time_ns: Result<u64, Missing>,
    overlapped: bool,
}

impl Edge {
    const UNTIMED: Self = Self { time_ns: Err(Missing::NoPlace), overlapped: false };
}

impl Timeline {
    pub fn new(queue: u32) -> Self {
        let (labels, bound, totals) = Default::default();
        Self { queue, labels, pass: None, call: None, bound, totals, now_ns: None }
    }

    /// Begins a label of the queue's own, or with `None` ends one.
    pub fn queue_label(&mut self, text: Option<Box<str>>, rows: &mut Rows) {
        match text {
            Some(text) => self.begin_label(0, text, Edge::UNTIMED),
            None => self.end_label(0, Edge::UNTIMED, rows),
        }
    }

    /// Work goes by unreported, so the regions around it are not reported either.
    pub fn skip(&mut self) {
        self.totals.skipped += 1;
        (self.pass, self.now_ns) = (None, None);
    }

    pub fn submission(&mut self, submission: &Submission, scene: &Scene, rows: &mut Rows) {
        let events = submission.segments.iter().flat_map(results::events).map(|it| it.0);
        match submission.report {
            Report::Timed(call) => {
                self.call = Some(call);
                let unparted = if scene.serial { Vec::new() } else { overlap::unparted(events) };
                self.follow(submission, unparted, scene, rows);
            }
            Report::Counted(call) => {
                rows.count(call, self.queue, |rows| {
                    self.follow(submission, Vec::new(), scene, rows)
                });
            }
            Report::Nothing => self.follow_labels(events, rows),
        }
    }

    fn follow_labels<'a>(&mut self, events: impl Iterator<Item = &'a Event>, rows: &mut Rows) {
        self.skip();
        for event in events {
            match event {
                Event::BeginLabel(text, _) => self.begin_label(1, text.clone(), Edge::UNTIMED),
                Event::EndLabel(_) => self.end_label(1, Edge::UNTIMED, rows),
                _ => continue,
            }
            self.skip();
        }
    }

    fn follow(
        &mut self,
        submission: &Submission,
        unparted: Vec<bool>,
        scene: &Scene,
        rows: &mut Rows,
    ) {
        let mut unparted = unparted.into_iter();
        for segment in &submission.segments {
            let stamps = results::stamps(segment).zip(scene.scale);
            let [before, after] =
                [0, 1].map(|end| stamps.map(|(ticks, scale)| scale.ns(ticks[end])));
            before.inspect(|&ns| self.see(ns));
            for (event, results) in results::events(segment) {
                self.event(event, &results, unparted.next().unwrap_or(false), scene, rows);
            }
            after.inspect(|&ns| self.see(ns));
        }
    }

    fn event(
        &mut self,
        event: &Event,
        results: &Results,
        overlapped: bool,
        scene: &Scene,
        rows: &mut Rows,
    ) {
        let edge = |slot: Slot| {
            let ns = |ticks| scene.scale.map(|scale| scale.ns(ticks)).ok_or(Missing::NoResult);
            Edge { time_ns: results.ticks(slot).and_then(ns), overlapped }
        };
        match event {
            Event::Call(call) => self.call(call, results, overlapped, scene, rows),
            Event::Bind(point, shaders) => {
                self.bound[*point as usize] = Bound { shaders: shaders.clone(), row: None };
            }
            Event::BeginLabel(text, slot) => self.begin_label(1, text.clone(), edge(*slot)),
            Event::EndLabel(slot) => self.end_label(1, edge(*slot), rows),
            Event::BeginPass(target, slot) => {
                self.pass = Some((self.open(edge(*slot)), Target::clone(target)));
            }
            Event::EndPass(slot) => self.end_pass(edge(*slot), rows),
            Event::Other => self.work_ran(),
            Event::Barrier(..) | Event::Execute => {}
        }
    }

    fn call(
        &mut self,
        call: &Call,
        results: &Results,
        overlapped: bool,
        scene: &Scene,
        rows: &mut Rows,
    ) {
        let (span, counts) = results.call(call, scene.scale);
        _ = span.inspect(|span| self.see(span.start_ns));
        self.work_ran();
        _ = span.inspect(|span| self.see(span.end_ns()));
        self.totals.add(&counts);

        let (queue, scope, issued) = (self.queue, self.scope(rows), (self.call, call.stack));
        let Bound { shaders, row } = &mut self.bound[call.form.bind_point() as usize];
        let row = *row.get_or_insert_with(|| {
            let name = || shaders.as_ref().map(|it| it.name()).filter(|name| !name.is_empty());
            let unknown = match call.form.bind_point() {
                BindPoint::RayTracing => "ray tracing",
                _ => "unknown shaders",
            };
            let leaf = scope.is_none().then(|| name().unwrap_or_else(|| unknown.into()));
            let resources = shaders.as_ref().map(|it| it.resources).unwrap_or_default();
            rows.row(scope, leaf, call.form.work_kind(), resources)
        });
        // Where even the timestamps were not written, the hardware's values are not to be believed.
        let written = |sample| {
            if span == Err(Missing::NoResult) { Err(Missing::NoResult) } else { Ok(sample) }
        };
        rows.join(row, &counts, results.execution.gauged(call.gauged).and_then(written));
        rows.report(row, Measured { queue, issued, scope, span, overlapped, counts, pixels: None });
    }

    fn begin_label(&mut self, stack: usize, text: Box<str>, edge: Edge) {
        let region = self.open(edge);
        let Stack { open, too_deep, .. } = &mut self.labels[stack];
        if open.len() == MAX_DEPTH {
            *too_deep += 1;
            return;
        }
        open.push(Label { text, scope: None, region });
        self.labels_changed(stack);
    }

    fn end_label(&mut self, stack: usize, edge: Edge, rows: &mut Rows) {
        let Stack { open, too_deep, .. } = &mut self.labels[stack];
        if *too_deep > 0 {
            *too_deep -= 1;
            return;
        }
        let Some(&Label { region, .. }) = open.last() else { return };
        let measured = self.close(&region, edge);
        // A label around nothing, on a queue, has not run at all.
        let has_run = measured.span.is_ok()
            || measured.span == Err(Missing::Untimed)
            || self.totals.work > region.before.work;
        if has_run && self.totals.skipped == region.before.skipped {
            self.scope(rows);
            let labels = self.labels[..=stack].iter().flat_map(|it| &it.open);
            let mut scopes = labels.rev().map(|label| label.scope);
            let (scope, outer) = (scopes.next().flatten(), scopes.next().flatten());
            if scope != outer {
                let row = rows.row(scope, None, WorkKind::Region, Resources::default());
                rows.report(row, Measured { scope, ..measured });
            }
        }
        self.labels[stack].open.pop();
        self.labels_changed(stack);
    }

    fn end_pass(&mut self, edge: Edge, rows: &mut Rows) {
        let Some((region, Target { name, extent, views })) = self.pass.take() else { return };
        let size = || format!("render pass {}x{}", extent.width, extent.height);
        let (scope, leaf) = (self.scope(rows), name.map_or_else(size, |name| name.to_string()));
        let row = rows.row(scope, Some(leaf), WorkKind::Region, Resources::default());
        let pixels = u64::from(extent.width) * u64::from(extent.height) * u64::from(views);
        rows.report(row, Measured { scope, pixels: Some(pixels), ..self.close(&region, edge) });
    }

    /// The queue's labels hold the others, whose scopes change with them.
    fn labels_changed(&mut self, stack: usize) {
        let Stack { open, scoped, .. } = &mut self.labels[stack];
        *scoped = open.len().min(*scoped);
        self.labels[stack + 1..].iter_mut().for_each(|inner| inner.scoped = 0);
        self.bound.iter_mut().for_each(|bound| bound.row = None);
    }

    /// The innermost label's scope.
    fn scope(&mut self, rows: &Rows) -> Option<ScopeId> {
        let mut innermost = None;
        for Stack { open, scoped, .. } in &mut self.labels {
            innermost = open[..*scoped].last().map_or(innermost, |label| label.scope);
            for label in &mut open[*scoped..] {
                label.scope = rows.scope(innermost, &label.text).or(innermost);
                innermost = label.scope;
            }
            *scoped = open.len();
        }
        innermost
    }

    fn open(&mut self, edge: Edge) -> Region {
        _ = edge.time_ns.inspect(|&ns| self.see(ns));
        Region { start_ns: edge.time_ns, overlapped: edge.overlapped, before: self.totals }
    }

    fn close(&mut self, region: &Region, edge: Edge) -> Measured {
        _ = edge.time_ns.inspect(|&ns| self.see(ns));
        let end_ns = edge.time_ns.or_else(|why| self.now_ns.ok_or(why));
        let span = region.start_ns.and_then(|start_ns| Ok(Span::between(start_ns, end_ns?)));
        let mut counts = self.totals.since(&region.before);
        counts[TIME] = span.map(|span| span.duration_ns);
        let (queue, overlapped) = (self.queue, region.overlapped || edge.overlapped);
        Measured {
            queue,
            issued: (None, None),
            scope: None,
            span,
            overlapped,
            counts,
            pixels: None,
        }
    }

    fn work_ran(&mut self) {
        self.totals.work += 1;
        self.now_ns = None;
    }

    /// Notes a timestamp, which starts the regions that have had neither one nor any work.
    fn see(&mut self, ns: u64) {
        self.now_ns = Some(ns);
        let work = self.totals.work;
        let start = |region: &mut Region| region.start_ns = region.start_ns.or(Ok(ns));
        for stack in &mut self.labels {
            let regions = stack.open.iter_mut().rev().map(|label| &mut label.region);
            regions.take_while(|region| region.before.work == work).for_each(start);
        }
    }
}

impl Totals {
    fn add(&mut self, counts: &Counts) {
        for (column, count) in counts.iter().enumerate() {
            match count {
                Ok(count) => {
                    self.sums[column] = self.sums[column].wrapping_add(*count);
                    self.counted[column] += 1;
                }
                Err(Missing::NotApplicable | Missing::Mesh) => {}
                Err(_) => self.missed[column] += 1,
            }
        }
    }

    /// What was added since then, where none of it was missed.
    fn since(&self, then: &Self) -> Counts {
        std::array::from_fn(|column| {
            if self.missed[column] > then.missed[column] {
                Err(Missing::Incomplete)
            } else if self.counted[column] == then.counted[column] {
                Err(Missing::NotApplicable)
            } else {
                Ok(self.sums[column].wrapping_sub(then.sums[column]))
            }
        })
    }
}
