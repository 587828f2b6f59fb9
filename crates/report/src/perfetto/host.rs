//! The host's side of a trace: each thread's calls, why each GPU waits, and the memory in use.

use std::collections::hash_map::Entry;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;

use gputally_profile::idle::Gap;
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
    places: FxHashMap<(usize, bool), String>,
    /// The link that a launch last ended.
    last_link: Option<u64>,
}

impl<'a> Threads<'a> {
    pub fn new(profile: &'a Profile, processes: &'a [u64]) -> Self {
        let (lanes, places) = Default::default();
        Self { profile, processes, lanes, places, last_link: None }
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
        let mut call = Label { name, begins_link: link, ..Label::default() };
        call.arguments.push(trace.text_argument("call", HostCallKind::Launch.label()));
        self.add_line(launch.stack, &mut call, trace);
        trace.slice(self.lanes(launch.process, thread), Span { start_ns, duration_ns }, call)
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
            trace.slice(self.lanes(call.process, call.thread), call.span, label)?;
        }
        Ok(())
    }

    pub fn write_gaps(&mut self, trace: &mut Trace) -> io::Result<()> {
        let (profile, mut devices, mut written) = (self.profile, FxHashMap::default(), Ok(()));
        profile.gaps(
            |&Gap { device, process, span, cause, stack, is_before, is_estimate, .. }| {
                if span.duration_ns < LEAST_GAP_NS || written.is_err() {
                    return;
                }
                let lanes = devices.entry((process, device)).or_insert_with(|| {
                    Lanes::new(self.processes[process], format!("GPU {device} waits"))
                });
                let mut label = match stack.map(|stack| self.place(stack, is_before)) {
                    None | Some("") => trace.label(cause.label()),
                    Some(place) => trace.label(&format!("{}: {place}", cause.label())),
                };
                label.arguments.push(trace.text_argument("cause", cause.into()));
                label
                    .arguments
                    .extend(is_estimate.then(|| trace.text_argument("times", "estimated")));
                written = trace.slice(lanes, span, label);
            },
        )?;
        written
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

    fn place(&mut self, stack: usize, is_before: bool) -> &str {
        let new = || idle::place(&self.profile.frames().stack(stack), is_before);
        self.places.entry((stack, is_before)).or_insert_with(new)
    }

    fn add_line(&mut self, stack: Option<usize>, label: &mut Label, trace: &mut Trace) {
        let place = stack.map(|stack| self.place(stack, false)).filter(|it| !it.is_empty());
        label.arguments.extend(place.map(|place| trace.text_argument("line", place)));
    }

    fn link_id(&self, process: usize, thread: u32, start_ns: u64) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.processes[process], thread, start_ns).hash(&mut hasher);
        hasher.finish()
    }
}
