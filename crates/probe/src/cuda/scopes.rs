//! The program's NVTX ranges, and which one each call into the driver was made in.

use std::collections::VecDeque;

use gputally_spool::{Api, ScopeId};
use parking_lot::Mutex;

pub use crate::guest::ranges::end;
use crate::guest::{PerProcess, ranges};

/// The most changes of scope that are held.
const MOST_HELD: usize = 100_000;

static SCOPES: PerProcess<Mutex<Scopes>> = PerProcess::new();

#[derive(Default)]
struct Scopes {
    /// The correlation ids at which the scope changed.
    changes: VecDeque<(u32, Option<ScopeId>)>,
}

pub fn push(domain: usize, name: &str) -> usize {
    ranges::push(Api::Cuda, domain, name)
}

pub fn pop(domain: usize) -> Option<usize> {
    ranges::pop(Api::Cuda, domain)
}

pub fn start(name: &str) -> u64 {
    ranges::start(Api::Cuda, name)
}

pub fn current() -> Option<ScopeId> {
    ranges::current(Api::Cuda)
}

/// Notes the scope of the driver call that this thread is making.
pub fn note_call(correlation: u32) {
    let scope = current();
    SCOPES.get().lock().note_call(correlation, scope);
}

pub fn of_call(correlation: u32) -> Option<ScopeId> {
    SCOPES.get().lock().of_call(correlation)
}

impl Scopes {
    fn note_call(&mut self, correlation: u32, scope: Option<ScopeId>) {
        // Threads may get here out of order.
        let at = self.changes.partition_point(|(from, _)| *from <= correlation);
        if at.checked_sub(1).and_then(|before| self.changes[before].1) != scope {
            self.changes.insert(at, (correlation, scope));
            self.changes.drain(..self.changes.len().saturating_sub(MOST_HELD));
        }
    }

    fn of_call(&self, correlation: u32) -> Option<ScopeId> {
        let after = self.changes.partition_point(|(from, _)| *from <= correlation);
        self.changes[after.checked_sub(1)?].1
    }
}
