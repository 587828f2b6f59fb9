//! The program's NVTX ranges, and which one each call into the driver was made in.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use gputally_spool::{Range, Record, Scope, ScopeId, Span, now_ns};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::tracer::Seen;

/// Past so many different nests of names, or so deep, a range counts as its parent.
const MAX_SCOPES: usize = 50_000;
const MAX_DEPTH: usize = 128;
const MAX_NAME_BYTES: usize = 256;
/// The most records, changes of scope and unended ranges that are held.
const MAX_HELD: usize = 100_000;

static SCOPES: LazyLock<Mutex<Scopes>> = LazyLock::new(Mutex::default);

thread_local! {
    static THREAD: u32 = {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        NEXT.fetch_add(1, Relaxed)
    };
    static STACK: RefCell<Vec<Open>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy)]
struct Open {
    domain: usize,
    /// What launches inside it are tied to, and whether that is its own scope or its parent's.
    scope: Option<ScopeId>,
    is_own: bool,
    start_ns: u64,
}

#[derive(Default)]
struct Scopes {
    ids: FxHashMap<(Option<ScopeId>, String), ScopeId>,
    all: Vec<Scope>,
    declared: usize,
    ranges: Vec<Range>,
    /// Ranges that are begun and ended by id, on any thread.
    started: FxHashMap<u64, Open>,
    last_started: u64,
    /// The scope that was last entered or returned to, for threads that have none of their own:
    /// PyTorch launches a step's backward pass from such a thread.
    ambient: Option<ScopeId>,
    /// The correlation ids at which the scope changed.
    changes: VecDeque<(u32, Option<ScopeId>)>,
}

/// Begins a range on this thread, and gives its depth from 0.
pub fn push(domain: usize, name: &str) -> usize {
    STACK.with_borrow_mut(|stack| {
        let parent = stack.last().and_then(|open| open.scope);
        stack.push(SCOPES.lock().open(domain, parent, name, stack.len()));
        stack.len() - 1
    })
}

/// Ends this thread's innermost range of a domain, and gives its depth.
pub fn pop(domain: usize) -> Option<usize> {
    STACK.with_borrow_mut(|stack| {
        let depth = stack.iter().rposition(|open| open.domain == domain)?;
        SCOPES.lock().close(stack.remove(depth));
        Some(depth)
    })
}

/// Begins a range that any thread may end, and gives its id.
pub fn start(name: &str) -> u64 {
    let mut scopes = SCOPES.lock();
    scopes.last_started += 1;
    let id = scopes.last_started;
    if scopes.started.len() < MAX_HELD {
        let open = scopes.open(0, None, name, 0);
        scopes.started.insert(id, open);
    }
    id
}

pub fn end(id: u64) {
    let mut scopes = SCOPES.lock();
    scopes.started.remove(&id).into_iter().for_each(|open| scopes.close(open));
}

/// Notes the scope of the driver call that this thread is making.
pub fn note_call(correlation: u32) {
    let own = STACK.try_with(|stack| stack.borrow().last()?.scope).ok().flatten();
    let mut scopes = SCOPES.lock();
    let scope = own.or(scopes.ambient);
    scopes.note_call(correlation, scope);
}

pub fn of_call(correlation: u32) -> Option<ScopeId> {
    SCOPES.lock().of_call(correlation)
}

/// Whether a scope, or one that holds it, has one of these names.
pub fn is_within(scope: Option<ScopeId>, names: &[String]) -> bool {
    let all = &SCOPES.lock().all;
    let scope_of = |id: ScopeId| all.get(id.0 as usize);
    let mut nest = std::iter::successors(scope.and_then(scope_of), |it| scope_of(it.parent?));
    nest.any(|scope| names.contains(&scope.name))
}

/// Gives launches their scopes, and returns the records that must be written before them.
pub fn tie(launches: &mut [Seen]) -> Vec<Record> {
    let scopes = &mut *SCOPES.lock();
    launches.iter_mut().for_each(|seen| seen.scope = scopes.of_call(seen.correlation));
    let new = scopes.all[std::mem::replace(&mut scopes.declared, scopes.all.len())..].iter();
    new.cloned().map(Record::Scope).chain(scopes.ranges.drain(..).map(Record::Range)).collect()
}

impl Scopes {
    fn open(&mut self, domain: usize, parent: Option<ScopeId>, name: &str, depth: usize) -> Open {
        let end = (0..=name.len().min(MAX_NAME_BYTES)).rfind(|end| name.is_char_boundary(*end));
        let key = (parent, name[..end.unwrap_or(0)].to_owned());
        let own = self.ids.get(&key).copied().or_else(|| {
            (self.all.len() < MAX_SCOPES && depth < MAX_DEPTH).then(|| {
                let id = ScopeId(self.all.len() as u32);
                self.all.push(Scope { id, parent, name: key.1.clone() });
                *self.ids.entry(key).or_insert(id)
            })
        });
        self.ambient = own.or(parent);
        Open { domain, scope: self.ambient, is_own: own.is_some(), start_ns: now_ns() }
    }

    fn close(&mut self, open: Open) {
        let Some(scope) = open.scope.filter(|_| open.is_own) else { return };
        if self.ambient == Some(scope) {
            self.ambient = self.all[scope.0 as usize].parent;
        }
        if self.ranges.len() < MAX_HELD {
            let span = Span::between(open.start_ns, now_ns());
            self.ranges.push(Range { scope, thread: THREAD.with(|thread| *thread), span });
        }
    }

    fn note_call(&mut self, correlation: u32, scope: Option<ScopeId>) {
        // Threads may get here out of order.
        let at = self.changes.partition_point(|(from, _)| *from <= correlation);
        if at.checked_sub(1).and_then(|before| self.changes[before].1) != scope {
            self.changes.insert(at, (correlation, scope));
            self.changes.drain(..self.changes.len().saturating_sub(MAX_HELD));
        }
    }

    fn of_call(&self, correlation: u32) -> Option<ScopeId> {
        let after = self.changes.partition_point(|(from, _)| *from <= correlation);
        self.changes[after.checked_sub(1)?].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_belongs_to_the_innermost_range_even_from_a_thread_that_has_none() {
        let within = |call, name: &str| is_within(of_call(call), &[name.into()]);
        note_call(1);
        assert_eq!((push(0, "step"), push(0, "forward")), (0, 1));
        note_call(2);
        assert_eq!(pop(0), Some(1));
        std::thread::spawn(|| note_call(3)).join().unwrap();
        assert_eq!((pop(0), pop(0)), (Some(0), None));
        note_call(4);

        assert_eq!([1, 2, 3, 4].map(|call| within(call, "step")), [false, true, true, false]);
        assert_eq!([1, 2, 3, 4].map(|call| within(call, "forward")), [false, true, false, false]);
    }
}
