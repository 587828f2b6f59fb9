//! The host's side of a trace: each thread's calls, why each GPU waits, and the memory in use.

use std::collections::hash_map::Entry;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;

use gputally_profile::idle::{Cause, Gap};
use gputally_profile::{HostCallKind, Launch, Profile, Span};
use rustc_hash::FxHashMap;

use super::trace::{Label, Lanes, Trace};
use crate::idle;

/// Shorter gaps lie between any two launches, and would only swell the trace.
const LEAST_GAP_NS: u64 = 5000;

/// The tracks of one profile's threads.
pub(super) struct Threads<'a> {
    profile: &'a Profile,
    processes: &'a [u64],
    lanes: FxHashMap<(usize, u32), Lanes>,
    /// By process and device.
    waits: FxHashMap<(usize, usize), Lanes>,
    causes: FxHashMap<(Cause, Option<usize>, bool, bool), Label>,
    /// For each stack, the argument that gives its line, if it has one.
    lines: FxHashMap<usize, Label>,
    /// What the call of any single launch says, and room for one's label.
    of_launch_calls: Label,
    call: Label,
    /// The link that a launch last ended.
    last_link: Option<u64>,
}

impl<'a> Threads<'a> {
    pub fn new(profile: &'a Profile, processes: &'a [u64], trace: &mut Trace) -> Self {
        let (lanes, waits, causes, lines, call) = Default::default();
        let mut of_launch_calls = Label::default();
        of_launch_calls.add(trace.text_argument("call", HostCallKind::Launch.label()));
        Self {
            profile,
            processes,
            lanes,
            waits,
            causes,
            lines,
            of_launch_calls,
            call,
            last_link: None,
        }
    }

    /// Writes a launch's call if it has one to itself, and links `label` to that call. Of the
    /// launches of one call, the first has the link.
    pub fn link(
        &mut self,
        launch: &Launch,
        label: &mut Label,
        trace: &mut Trace,
    ) -> io::Result<()> {
        let name = label.name;
        self.add_line(launch.stack, label, trace);
        let Some((thread, start_ns)) = launch.thread.zip(launch.issued_ns) else { return Ok(()) };
        let link = Some(self.link_id(launch.process, thread, start_ns));
        label.ends_link = link.filter(|_| std::mem::replace(&mut self.last_link, link) != link);
        let Some(duration_ns) = launch.call_ns else { return Ok(()) };
        let mut call = std::mem::take(&mut self.call);
        call.renew(name);
        call.begins_link = link;
        call.add_all(&self.of_launch_calls);
        self.add_line(launch.stack, &mut call, trace);
        trace.slice(self.lanes(launch.process, thread), Span { start_ns, duration_ns }, &call)?;
        self.call = call;
        Ok(())
    }

    pub fn write_calls(&mut self, trace: &mut Trace) -> io::Result<()> {
        for call in self.profile.calls() {
            let call = call?;
            if call.kind == HostCallKind::Sample {
                continue;
            }
            let mut label = trace.label(call.kind.label());
            label.begins_link = (call.kind == HostCallKind::Launch)
                .then(|| self.link_id(call.process, call.thread, call.span.start_ns));
            self.add_line(call.stack, &mut label, trace);
            trace.slice(self.lanes(call.process, call.thread), call.span, &label)?;
        }
        Ok(())
    }

    pub fn write_gap(&mut self, gap: &Gap, trace: &mut Trace) -> io::Result<()> {
        let &Gap { device, process, span, cause, stack, is_before, is_estimate, .. } = gap;
        // A gap whose cause is not known shows as well without a slice.
        if span.duration_ns < LEAST_GAP_NS || cause == Cause::Unknown {
            return Ok(());
        }
        let new = || Lanes::new(self.processes[process], format!("GPU {device} waits"));
        let lanes = self.waits.entry((process, device)).or_insert_with(new);
        let label =
            self.causes.entry((cause, stack, is_before, is_estimate)).or_insert_with(|| {
                let mut label = match place(self.profile, stack, is_before) {
                    Some(place) => trace.label(&format!("{}: {place}", cause.label())),
                    None => trace.label(cause.label()),
                };
                label.add(trace.text_argument("cause", cause.into()));
                is_estimate.then(|| label.add(trace.text_argument("times", "estimated")));
                label
            });
        trace.slice(lanes, span, label)
    }

    pub fn write_memory(&self, trace: &mut Trace) -> io::Result<()> {
        let mut tracks = FxHashMap::default();
        for memory in self.profile.memory() {
            let memory = memory?;
            let key = (memory.process, memory.device);
            if let Entry::Vacant(new) = tracks.entry(key) {
                let pid = self.profile.summary().processes[memory.process].pid;
                let name = format!("GPU {} memory of process {pid}", memory.device);
                new.insert(trace.track(Some(self.processes[key.0]), &name, Some("bytes"))?);
            }
            trace.counter(tracks[&key], memory.at_ns, memory.bytes as f64)?;
        }
        Ok(())
    }

    fn lanes(&mut self, process: usize, thread: u32) -> &mut Lanes {
        let new = || Lanes::new(self.processes[process], format!("Calls of thread {thread}"));
        self.lanes.entry((process, thread)).or_insert_with(new)
    }

    fn add_line(&mut self, stack: Option<usize>, label: &mut Label, trace: &mut Trace) {
        let Some(stack) = stack else { return };
        label.add_all(self.lines.entry(stack).or_insert_with(|| {
            let mut line = Label::default();
            place(self.profile, Some(stack), false)
                .inspect(|it| line.add(trace.text_argument("line", it)));
            line
        }));
    }

    fn link_id(&self, process: usize, thread: u32, start_ns: u64) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.processes[process], thread, start_ns).hash(&mut hasher);
        hasher.finish()
    }
}

fn place(profile: &Profile, stack: Option<usize>, is_before: bool) -> Option<String> {
    Some(idle::place(&profile.frames().stack(stack?), is_before)).filter(|it| !it.is_empty())
}
