//! The queues to which the layer added profiling, and what the program asked for instead.
//!
//! This outlasts any fault of the recorder, since the program must never see the change. An entry
//! also outlasts its queue, whose events may live on, until the driver uses the handle again.

use std::sync::LazyLock;

use gputally_opencl::cl::{Handle, PROFILING};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

const QUEUE_PROPERTIES: u64 = 0x1093;
const ON_DEVICE: u64 = 4;

/// The program's own list of properties, with its final 0; empty if it passed none.
type Asked = Vec<u64>;

static ALTERED: LazyLock<RwLock<FxHashMap<Handle, Asked>>> = LazyLock::new(RwLock::default);

/// Notes a new queue: what was asked for if it was altered, else `None`.
pub fn created(queue: Handle, altered_from: Option<Asked>) {
    match altered_from {
        Some(asked) => ALTERED.write().insert(queue, asked),
        None => ALTERED.write().remove(&queue),
    };
}

pub fn is_altered(queue: Handle) -> bool {
    ALTERED.read().contains_key(&queue)
}

pub fn asked_for(queue: Handle) -> Option<Asked> {
    ALTERED.read().get(&queue).cloned()
}

/// A list of properties with profiling added; `None` if it has that, or is for a device's own queue.
pub fn with_profiling(asked: &[u64]) -> Option<Vec<u64>> {
    let mut pairs: Vec<[u64; 2]> = asked.chunks_exact(2).map(|pair| [pair[0], pair[1]]).collect();
    match pairs.iter_mut().find(|[name, _]| *name == QUEUE_PROPERTIES) {
        Some([_, bits]) if *bits & (PROFILING | ON_DEVICE) != 0 => return None,
        Some([_, bits]) => *bits |= PROFILING,
        None => pairs.push([QUEUE_PROPERTIES, PROFILING]),
    }
    Some(pairs.into_iter().flatten().chain([0]).collect())
}
