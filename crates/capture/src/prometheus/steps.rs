//! The times of steps, as they end: a process's frames, or else the repetitions of its launches.

use std::sync::Arc;

use gputally_profile::steps::{Batch, Detector, Role};
use gputally_profile::{HostCall, Launch, Mark, MarkKind};
use rustc_hash::FxHashMap;

use crate::registry::{Identity, Registry};

/// Launches are searched for steps so often. A search of fewer than four steps would find layers.
const SEARCH_EVERY_NS: u64 = 5_000_000_000;
/// Of so many processes at a time. One that has launched nothing for this long gives up its place.
const MOST_PROCESSES: usize = 16;
const FORGET_AFTER_NS: u64 = 60_000_000_000;

struct ProcessSteps {
    /// `None` once it has presented a frame.
    detector: Option<Detector>,
    last_frame_ns: Option<u64>,
    searched_ns: Option<u64>,
    active_ns: u64,
}

#[derive(Default)]
pub(super) struct LiveSteps {
    processes: FxHashMap<usize, ProcessSteps>,
    /// A number for each name, and each work's.
    numbers: FxHashMap<Arc<str>, u32>,
    of_works: FxHashMap<usize, u32>,
    /// Each step's process, start and end.
    ended: Vec<(usize, u64, u64)>,
}

impl LiveSteps {
    pub fn add_launch(&mut self, launch: &Launch, identity: &Identity) {
        let name = *self.of_works.entry(launch.row).or_insert_with(|| {
            let next = self.numbers.len() as u32;
            *self.numbers.entry(identity.name.clone()).or_insert(next)
        });
        let at_ns = launch.issued_ns.or(launch.place().map(|span| span.start_ns)).unwrap_or(0);
        if let Some(detector) =
            self.process(launch.process, at_ns).and_then(|it| it.detector.as_mut())
        {
            detector.add_launch(launch, name, Role::of(identity.kind, &identity.name));
        }
    }

    pub fn add_call(&mut self, call: &HostCall) {
        let detector = self.processes.get_mut(&call.process).and_then(|it| it.detector.as_mut());
        detector.into_iter().for_each(|detector| detector.add_call(call));
    }

    pub fn add_mark(&mut self, mark: &Mark) {
        if mark.kind == MarkKind::Frame
            && let Some(process) = self.process(mark.process, mark.at_ns)
        {
            process.detector = None;
            let start_ns = process.last_frame_ns.replace(mark.at_ns);
            self.ended.extend(start_ns.map(|start_ns| (mark.process, start_ns, mark.at_ns)));
        }
    }

    /// Gives the time of each step that has ended, unless it was not recorded whole. Those that
    /// measuring lengthened count too, since their number is the program's throughput.
    pub fn settle(&mut self, now_ns: u64, registry: &Registry, mut take: impl FnMut(u64)) {
        for (&place, process) in &mut self.processes {
            let searched_ns = *process.searched_ns.get_or_insert(now_ns);
            let is_due =
                |it: &&mut Detector| it.is_full() || now_ns >= searched_ns + SEARCH_EVERY_NS;
            let Some(detector) = process.detector.as_mut().filter(is_due) else { continue };
            process.searched_ns = Some(now_ns);
            detector.settle(|batch: Batch| {
                let spans = batch.steps.iter().map(|step| step.span);
                self.ended.extend(spans.map(|span| (place, span.start_ns, span.end_ns())));
            });
        }
        self.processes
            .retain(|_, process| now_ns < process.active_ns.saturating_add(FORGET_AFTER_NS));
        for (process, start_ns, end_ns) in self.ended.drain(..) {
            let mut lacks = registry.lacks.all().filter(|lack| lack.process == Some(process));
            if !lacks.any(|lack| lack.to_ns.is_some() && lack.touches(start_ns, end_ns)) {
                take(end_ns.saturating_sub(start_ns));
            }
        }
    }

    fn process(&mut self, place: usize, at_ns: u64) -> Option<&mut ProcessSteps> {
        if self.processes.len() >= MOST_PROCESSES && !self.processes.contains_key(&place) {
            return None;
        }
        let process = self.processes.entry(place).or_insert_with(|| ProcessSteps {
            detector: Some(Detector::new(false)),
            last_frame_ns: None,
            searched_ns: None,
            active_ns: at_ns,
        });
        process.active_ns = process.active_ns.max(at_ns);
        Some(process)
    }
}
