//! How often each sort of command has come while the budget had no room for it.

use std::hash::{BuildHasher, Hash};

use gputally_opencl::cl::Handle;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Range;

const MOST_KNOWN: usize = 1 << 16;

/// Equal for commands that do the same, as far as can be told before the driver has accepted them.
#[derive(Clone, Copy, Hash)]
pub enum Likeness {
    Kernel(Handle, Option<Range>),
    Copy(&'static str),
}

#[derive(Default)]
pub struct Sightings(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// A hash of each kernel's program and name, since handles are used again.
    names: FxHashMap<Handle, u64>,
    counts: FxHashMap<u64, u64>,
}

impl Sightings {
    pub fn name(&self, kernel: Handle, name: impl Hash) {
        bounded(&mut self.0.lock().names).insert(kernel, FxBuildHasher.hash_one(name));
    }

    /// Counts a command, and gives its number from 1.
    pub fn count(&self, likeness: Likeness) -> u64 {
        let Known { names, counts } = &mut *self.0.lock();
        let key = match likeness {
            Likeness::Kernel(kernel, range) if names.contains_key(&kernel) => {
                FxBuildHasher.hash_one((names[&kernel], range))
            }
            other => FxBuildHasher.hash_one(other),
        };
        let count = bounded(counts).entry(key).or_default();
        *count += 1;
        *count
    }
}

fn bounded<K>(table: &mut FxHashMap<K, u64>) -> &mut FxHashMap<K, u64> {
    if table.len() == MOST_KNOWN {
        table.clear();
    }
    table
}
