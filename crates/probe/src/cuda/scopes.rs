//! The program's NVTX ranges, and which one each call into the driver was made in.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gputally_spool::{Api, GapCause, Range, Record, ScopeId, Span, now_ns};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::guest::{self, PerProcess, Recorder};

/// The most changes of scope and unended ranges that are held.
const MOST_HELD: usize = 100_000;

static SCOPES: PerProcess<Mutex<Scopes>> = PerProcess::new();
static HAS_RANGES: AtomicBool = AtomicBool::new(false);

thread_local! {
    static STACK: RefCell<Vec<Open>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy)]
struct Open {
    domain: usize,
    /// `None` past the limits of scopes, when it counts as its parent.
    own: Option<ScopeId>,
    parent: Option<ScopeId>,
    /// What knows those ids. A forked child has another.
    recorder: Option<&'static Recorder>,
    start_ns: u64,
}

#[derive(Default)]
struct Scopes {
    /// Ranges that are begun and ended by id, on any thread.
    started: FxHashMap<u64, Open>,
    last_started: u64,
    has_refused: bool,
    /// The scope that was last entered or returned to, for threads that have none of their own:
    /// PyTorch launches a step's backward pass from such a thread.
    ambient: Option<ScopeId>,
    /// The correlation ids at which the scope changed.
    changes: VecDeque<(u32, Option<ScopeId>)>,
}

/// Begins a range on this thread, and gives its depth from 0.
pub fn push(domain: usize, name: &str) -> usize {
    STACK.with_borrow_mut(|stack| {
        stack.push(open(domain, stack.last().and_then(Open::scope), name));
        stack.len() - 1
    })
}

/// Ends this thread's innermost range of a domain, and gives its depth.
pub fn pop(domain: usize) -> Option<usize> {
    STACK.with_borrow_mut(|stack| {
        let depth = stack.iter().rposition(|open| open.domain == domain)?;
        close(stack.remove(depth));
        Some(depth)
    })
}

/// Begins a range that any thread may end, and gives its id.
pub fn start(name: &str) -> u64 {
    let (open, mut scopes) = (open(0, None, name), SCOPES.get().lock());
    scopes.last_started += 1;
    let id = scopes.last_started;
    if scopes.started.len() < MOST_HELD {
        scopes.started.insert(id, open);
    } else if !std::mem::replace(&mut scopes.has_refused, true) {
        open.recorder.inspect(|it| it.gap(GapCause::TooManyScopes, open.start_ns, None, None));
    }
    id
}

pub fn end(id: u64) {
    let open = SCOPES.get().lock().started.remove(&id);
    open.into_iter().for_each(close);
}

/// The scope of a call that this thread makes now.
pub fn current() -> Option<ScopeId> {
    HAS_RANGES.load(Relaxed).then_some(())?;
    let own = STACK.try_with(|stack| stack.borrow().last()?.scope()).ok().flatten();
    own.or_else(|| SCOPES.get().lock().ambient)
}

/// Notes the scope of the driver call that this thread is making.
pub fn note_call(correlation: u32) {
    let scope = current();
    SCOPES.get().lock().note_call(correlation, scope);
}

pub fn of_call(correlation: u32) -> Option<ScopeId> {
    SCOPES.get().lock().of_call(correlation)
}

fn open(domain: usize, parent: Option<ScopeId>, name: &str) -> Open {
    HAS_RANGES.store(true, Relaxed);
    let recorder = Recorder::open(Api::Cuda).filter(|recorder| recorder.is_on());
    let own = recorder.and_then(|recorder| recorder.scope(parent, name));
    SCOPES.get().lock().ambient = own.or(parent);
    Open { domain, own, parent, recorder, start_ns: now_ns() }
}

fn close(open: Open) {
    let Some((scope, recorder)) = open.own.zip(open.recorder.filter(|it| it.is_on())) else {
        return;
    };
    let mut scopes = SCOPES.get().lock();
    if scopes.ambient == Some(scope) {
        scopes.ambient = open.parent;
    }
    if recorder.gate().is_open() {
        let (thread, span) = (guest::thread_id(), Span::between(open.start_ns, now_ns()));
        recorder.event(Record::Range(Range { scope, thread, span }));
    }
}

impl Open {
    fn scope(&self) -> Option<ScopeId> {
        self.own.or(self.parent).filter(|_| self.recorder.is_some_and(Recorder::is_on))
    }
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
