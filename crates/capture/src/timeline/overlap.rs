//! Finds the work that ran beside other work on one GPU, whatever its queue, process or API.

use gputally_profile::{Api, Span, WorkKind};
use serde::{Deserialize, Serialize};

use super::{Item, Placed, Queue};
use crate::registry::Registry;

/// More launches at once than a GPU can run.
const MOST_RUNNING: usize = 256;

#[derive(Serialize, Deserialize)]
struct Running {
    /// Its number on the timeline.
    number: u64,
    queue: Queue,
    span: Span,
    slows_others: bool,
}

/// For each GPU, the work that had not ended when the latest began.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Overlaps(Vec<Vec<Running>>);

impl Overlaps {
    /// Compares the last of `items` with those before it. The first has the number `first`.
    #[inline]
    pub fn add_last(&mut self, items: &mut [Placed], first: u64, registry: &Registry) {
        let Some((new, earlier)) = items.split_last_mut() else { return };
        let Some(span) = new.measured() else { return };
        let (queue, device) = (new.queue, new.queue.device as usize);
        // Copies have engines of their own, and a region only holds other work.
        let slows_others = !matches!(new.kind, WorkKind::Copy | WorkKind::Region);
        let gpu = registry.gpus[device];
        if self.0.len() <= gpu {
            self.0.resize_with(gpu + 1, Vec::new);
        }
        let running = &mut self.0[gpu];
        running.retain(|other| other.span.end_ns() > span.start_ns);
        // Elsewhere a queue's launches overlap only at their ends, or the probe has said so.
        let may_reorder = registry.devices[device].api == Api::OpenCl;
        for other in running.iter().filter(|other| other.queue != queue || may_reorder) {
            let from_ns = span.start_ns.max(other.span.start_ns);
            let shared_ns = span.end_ns().min(other.span.end_ns()).saturating_sub(from_ns);
            if other.slows_others {
                new.beside_ns = new.beside_ns.saturating_add(shared_ns);
            }
            let place = other.number.checked_sub(first).filter(|_| slows_others);
            if let Some(other) = place.and_then(|place| earlier.get_mut(place as usize)) {
                other.beside_ns = other.beside_ns.saturating_add(shared_ns);
            }
        }
        if running.len() < MOST_RUNNING {
            let number = first + earlier.len() as u64;
            running.push(Running { number, queue, span, slows_others });
        }
    }
}

/// Timed work that may be running, and has not been reported.
pub(crate) struct Unfinished {
    pub since_ns: u64,
    /// The file whose launches on the timeline were all issued before it, if that is so.
    pub ordered_after_it: Option<usize>,
    pub devices: Vec<usize>,
}

/// Marks a launch that leaves the timeline, if other work ran beside it or may have.
#[inline]
pub(super) fn judge(placed: &mut Placed, unfinished: &[Unfinished], registry: &Registry) {
    let Item::Launch(item) = &mut placed.item else { return };
    let Some(span) = item.launch.span else { return };
    let device = placed.queue.device as usize;
    let tolerated_ns = match registry.devices[device].api {
        // A kernel's last blocks leave room for the next stream's, at no cost to it.
        Api::Cuda => span.duration_ns / 5 + (span.duration_ns / 2).min(1000),
        _ => 100,
    };
    let may_run_beside = |work: &Unfinished| {
        work.since_ns < span.end_ns()
            && work.ordered_after_it != Some(placed.queue.file as usize)
            && work.devices.iter().any(|&other| registry.gpus[other] == registry.gpus[device])
    };
    item.launch.overlapped |=
        placed.beside_ns > tolerated_ns || unfinished.iter().any(may_run_beside);
}
