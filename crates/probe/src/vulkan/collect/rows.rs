//! A device's rows: names them, and reports their executions.

use std::time::{Duration, Instant};

use gputally_core::Raw;
use gputally_spool::Value;
use gputally_spool::{
    Call, CallId, CallKind, DeviceId, Estimate, Issued, Member, Mode, Ran, Record, Resources,
    ScopeId, Span, StackId, Unavailable, Work, WorkId, WorkKind,
};
use rustc_hash::FxHashMap;

use super::counters::Counters;
use super::results::{self, COLUMNS, Counts, TIME};
use crate::guest::Recorder;
use crate::vulkan::exact::Joiner;
use crate::vulkan::record::Missing;

const SUMMARY_INTERVAL: Duration = Duration::from_millis(500);
const RECORDED_UNTIMED: &str = "its command buffer was recorded before the capture began";

/// One execution of a row.
pub struct Measured {
    pub queue: u32,
    /// The call that submitted it, and where it was recorded. A region has neither.
    pub issued: (Option<CallId>, Option<StackId>),
    pub scope: Option<ScopeId>,
    pub span: Result<Span, Missing>,
    pub overlapped: bool,
    pub counts: Counts,
    /// A render pass's area.
    pub pixels: Option<u64>,
}

pub struct Rows {
    recorder: &'static Recorder,
    device: DeviceId,
    counters: Counters,
    pub joiner: Option<Joiner>,
    states: FxHashMap<WorkId, RowState>,
    /// The rows that have run since the last summary.
    changed: Vec<WorkId>,
    summarised: Instant,
    time_explained: bool,
    /// The executions of a submission that is only counted, while it is followed.
    members: Option<Vec<Member>>,
}

#[derive(Default)]
struct RowState {
    /// What its shaders use; `None` once two of them have differed.
    resources: Option<Resources>,
    explained: [bool; COLUMNS],
    changed: bool,
}

impl Rows {
    pub fn new(
        recorder: &'static Recorder,
        device: DeviceId,
        counters: Counters,
        joiner: Option<Joiner>,
    ) -> Self {
        let (states, changed, time_explained, members) = Default::default();
        let summarised = Instant::now();
        Self {
            recorder,
            device,
            counters,
            joiner,
            states,
            changed,
            summarised,
            time_explained,
            members,
        }
    }

    /// `None` if there is no room for another.
    pub fn scope(&self, parent: Option<ScopeId>, text: &str) -> Option<ScopeId> {
        self.recorder.scope(parent, text)
    }

    /// A row is named by its labels and then its leaf.
    pub fn row(
        &mut self,
        scope: Option<ScopeId>,
        leaf: Option<String>,
        kind: WorkKind,
        resources: Resources,
    ) -> WorkId {
        let (recorder, device) = (self.recorder, self.device);
        let parts = || [recorder.names_of(scope), Vec::from_iter(leaf.clone())].concat();
        let declare = |is_second: bool| {
            recorder.work((device, scope, &leaf, kind, is_second), || {
                let (id, name) = (WorkId(0), parts().join("/"));
                Work { id, device, kind, name, symbol: None, shape: None, resources }
            })
        };
        let work = declare(false);
        let state = self.states.entry(work).or_insert_with(|| {
            if let Some(joiner) = self.joiner.as_mut().filter(|_| kind != WorkKind::Region) {
                joiner.add_row(work, &parts());
            }
            RowState { resources: Some(resources), ..RowState::default() }
        });
        // A second declaration tells the profile that the row has no one set of resources.
        if state.resources.take_if(|first| *first != resources).is_some() {
            declare(true);
        }
        work
    }

    /// Takes a call's hardware counters, or why it has none.
    pub fn join(
        &mut self,
        work: WorkId,
        counts: &Counts,
        gauged: Result<(usize, &[Raw]), Missing>,
    ) {
        if let Some(joiner) = &mut self.joiner {
            joiner.add(work, results::size(counts), gauged);
        }
    }

    /// Sends a call as one bundle of all that `follow` reports.
    pub fn count(&mut self, call: Call, queue: u32, follow: impl FnOnce(&mut Self)) {
        self.members = Some(Vec::new());
        follow(self);
        let Some(members) = self.members.take().filter(|it| !it.is_empty()) else { return };
        let issued = Issued::Bundle(self.recorder.bundle(&members));
        self.recorder.call(Call { kind: CallKind::Untimed { issued, queue }, ..call });
        if self.recorder.settings().mode != Mode::Light {
            self.explain_time(RECORDED_UNTIMED);
        }
    }

    pub fn report(&mut self, work: WorkId, measured: Measured) {
        let Measured { queue, issued: (call, stack), scope, span, overlapped, counts, pixels } =
            measured;
        if self.joiner.is_some() {
            let state = self.states.entry(work).or_default();
            self.changed.extend((!std::mem::replace(&mut state.changed, true)).then_some(work));
        }
        if let Some(members) = &mut self.members {
            let counts = Vec::from_iter(self.counters.pixels.zip(pixels));
            return members.push(Member { work, stack, scope, counts });
        }
        self.explain(work, &counts);
        let (span, counts) = (span.ok(), self.counters.of_launch(&counts, pixels));
        self.recorder.ran(Ran { work, queue, call, stack, scope, span, overlapped, counts });
    }

    /// Sends what is computed over a row's calls: now and then, unless it must.
    pub fn summarise(&mut self, must: bool) {
        if self.changed.is_empty() || !must && self.summarised.elapsed() < SUMMARY_INTERVAL {
            return;
        }
        self.summarised = Instant::now();
        for work in std::mem::take(&mut self.changed) {
            let state = self.states.entry(work).or_default();
            state.changed = false;
            let joined = self.joiner.iter().flat_map(|joiner| joiner.estimates(work));
            self.recorder.send_all(joined.map(Record::Estimate));
        }
    }

    /// Says why a row lacks a value, the first time that it does.
    fn explain(&mut self, work: WorkId, counts: &Counts) {
        for (column, count) in counts.iter().enumerate() {
            let Some(reason) = count.err().and_then(Missing::reason) else { continue };
            if column == TIME {
                self.explain_time(reason);
                continue;
            }
            let explained = &mut self.states.entry(work).or_default().explained[column];
            if let (false, Some(metric)) =
                (std::mem::replace(explained, true), self.counters.metric(column))
            {
                self.recorder.send(Record::Estimate(Estimate {
                    work,
                    metric,
                    value: Value::unavailable(reason),
                    launches: 0,
                    uncertainty: None,
                    remark: None,
                }));
            }
        }
    }

    fn explain_time(&mut self, reason: &str) {
        if !std::mem::replace(&mut self.time_explained, true) {
            let (device, metric, reason) = (self.device, "time_ns".into(), reason.into());
            self.recorder.send(Record::Unavailable(Unavailable { device, metric, reason }));
        }
    }
}
