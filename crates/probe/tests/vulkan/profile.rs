//! What the layer wrote, by name.

use std::collections::BTreeMap;
use std::path::Path;

use gputally_spool::{
    CallId, CallKind, Device, Gap, Issued, MarkKind, Reader, Record, Resources, Span, StackId,
    Value, WorkKind, files,
};

#[derive(Debug, Default)]
pub struct Profile {
    pub devices: Vec<Device>,
    pub rows: BTreeMap<(WorkKind, String), Row>,
    pub notices: Vec<String>,
    /// The device's reasons, by metric.
    pub lacks: BTreeMap<String, String>,
    pub calls: Vec<gputally_spool::Call>,
    pub gaps: Vec<Gap>,
    pub marks: Vec<MarkKind>,
    /// Each level of the memory in use.
    pub memory: Vec<u64>,
    pub settled_ns: u64,
    pub ended: bool,
}

#[derive(Debug, Default)]
pub struct Row {
    pub resources: Resources,
    pub calls: Vec<Call>,
    pub estimates: BTreeMap<String, Value>,
    /// The calls that are only counted.
    pub untimed: usize,
}

#[derive(Debug)]
pub struct Call {
    pub call: Option<CallId>,
    pub stack: Option<StackId>,
    pub span: Option<Span>,
    pub overlapped: bool,
    /// The labels around it, outermost first.
    pub scope: Vec<String>,
    pub counts: BTreeMap<String, u64>,
}

impl Profile {
    pub fn read(folder: &Path) -> Self {
        let mut profile = Self::default();
        for file in files(folder).unwrap() {
            let mut reader = Reader::open(&file).unwrap();
            profile.add(std::iter::from_fn(|| reader.next_record().unwrap()));
        }
        profile
    }

    fn add(&mut self, records: impl Iterator<Item = Record>) {
        let (mut metrics, mut work, mut bundles) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let mut scopes: BTreeMap<_, Vec<String>> = BTreeMap::new();
        let mut settled_ns = 0;
        for record in records {
            match record {
                Record::Device(device) => self.devices.push(*device),
                Record::Metric(metric) => _ = metrics.insert(metric.id, metric.name),
                Record::Scope(scope) => {
                    let outer = scope.parent.map(|parent| scopes[&parent].clone());
                    scopes.insert(scope.id, [outer.unwrap_or_default(), vec![scope.name]].concat());
                }
                Record::Work(it) => {
                    self.rows.entry((it.kind, it.name.clone())).or_default().resources =
                        it.resources;
                    work.insert(it.id, (it.kind, it.name));
                }
                Record::Ran(it) => self.rows.get_mut(&work[&it.work]).unwrap().calls.push(Call {
                    call: it.call,
                    stack: it.stack,
                    span: it.span,
                    overlapped: it.overlapped,
                    scope: it.scope.map(|scope| scopes[&scope].clone()).unwrap_or_default(),
                    counts: it.counts.iter().map(|(id, n)| (metrics[id].clone(), *n)).collect(),
                }),
                Record::Estimate(it) => {
                    let row = self.rows.get_mut(&work[&it.work]).unwrap();
                    row.estimates.insert(metrics[&it.metric].clone(), it.value);
                }
                Record::Unavailable(it) => _ = self.lacks.insert(it.metric, it.reason.to_string()),
                Record::Notice(notice) => self.notices.push(notice.cause),
                Record::End => self.ended = true,
                Record::Bundle(bundle) => _ = bundles.insert(bundle.id, bundle.members),
                Record::Call(call) => {
                    if let CallKind::Untimed { issued: Issued::Bundle(bundle), .. } = call.kind {
                        for member in &bundles[&bundle] {
                            self.rows.get_mut(&work[&member.work]).unwrap().untimed += 1;
                        }
                    }
                    if let CallKind::Timed(_) | CallKind::Untimed { .. } = call.kind {
                        assert!(call.span.start_ns >= settled_ns, "{call:?} comes too late");
                    }
                    self.calls.push(call);
                }
                Record::Settled(ns) => (settled_ns, self.settled_ns) = (ns, ns),
                Record::Gap(gap) => self.gaps.push(gap),
                Record::MemoryInUse(memory) => self.memory.push(memory.bytes),
                Record::Mark(mark) => self.marks.push(mark.kind),
                Record::Pipeline(_) => {}
                Record::Process(_)
                | Record::Module(_)
                | Record::Frame(_)
                | Record::Amendment(..)
                | Record::BundleRan(_)
                | Record::UntimedStretch(_)
                | Record::LabelPattern(_) => {}
                Record::Formula(..) => {}
                other => panic!("the layer wrote {other:?}"),
            }
        }
    }

    pub fn count_of(&self, kind: CallKind) -> usize {
        self.calls.iter().filter(|call| call.kind == kind).count()
    }

    pub fn names(&self, kind: WorkKind) -> Vec<&str> {
        self.rows.keys().filter(|key| key.0 == kind).map(|key| key.1.as_str()).collect()
    }

    #[track_caller]
    pub fn draw(&self, name: &str) -> &Row {
        self.row(WorkKind::Draw, name)
    }

    #[track_caller]
    pub fn dispatch(&self, name: &str) -> &Row {
        self.row(WorkKind::Dispatch, name)
    }

    #[track_caller]
    pub fn region(&self, name: &str) -> &Row {
        self.row(WorkKind::Region, name)
    }

    #[track_caller]
    pub fn row(&self, kind: WorkKind, name: &str) -> &Row {
        let Some(row) = self.rows.get(&(kind, name.into())) else {
            panic!("no {kind:?} is named {name} among {:?}: {:?}", self.rows.keys(), self.notices);
        };
        row
    }
}

impl Row {
    /// A metric's count in each call.
    pub fn counts(&self, metric: &str) -> Vec<Option<u64>> {
        self.calls.iter().map(|call| call.counts.get(metric).copied()).collect()
    }

    /// Each call's span, which it must have.
    #[track_caller]
    pub fn spans(&self) -> Vec<Span> {
        self.calls.iter().map(|call| call.span.expect("the call was timed")).collect()
    }

    #[track_caller]
    pub fn reason(&self, metric: &str) -> &str {
        self.estimates[metric].reason().unwrap()
    }
}

#[track_caller]
pub fn assert_within(inner: Span, outer: Span) {
    assert!(
        outer.start_ns <= inner.start_ns && inner.end_ns() <= outer.end_ns(),
        "{inner:?} is outside {outer:?}"
    );
}
