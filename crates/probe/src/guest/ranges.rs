//! The ranges that a program names, as with NVTX or ROCTx, and which one a thread is in.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gputally_spool::{Api, GapCause, Range, Record, ScopeId, Span, now_ns};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{PerProcess, Recorder, thread_id};

/// The most unended ranges that are held.
const MOST_HELD: usize = 100_000;

static SCOPES: PerProcess<Mutex<Scopes>> = PerProcess::new();
static HAS_RANGES: AtomicBool = AtomicBool::new(false);

thread_local! {
    static STACK: RefCell<Vec<Open>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy)]
struct Open {
    api: Api,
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
    ambient: Option<(Api, ScopeId)>,
}

/// Begins a range on this thread, and gives its depth from 0.
pub fn push(api: Api, domain: usize, name: &str) -> usize {
    STACK.with_borrow_mut(|stack| {
        stack.push(open(api, domain, innermost(stack, api), name));
        stack.len() - 1
    })
}

/// Ends this thread's innermost range of a domain, and gives its depth.
pub fn pop(api: Api, domain: usize) -> Option<usize> {
    STACK.with_borrow_mut(|stack| {
        let depth = stack.iter().rposition(|open| (open.api, open.domain) == (api, domain))?;
        close(stack.remove(depth));
        Some(depth)
    })
}

/// Begins a range that any thread may end, and gives its id.
pub fn start(api: Api, name: &str) -> u64 {
    let (open, mut scopes) = (open(api, 0, None, name), SCOPES.get().lock());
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

/// The scope of a call that this thread makes now into an API.
#[inline(always)]
pub fn current(api: Api) -> Option<ScopeId> {
    HAS_RANGES.load(Relaxed).then(|| current_among_ranges(api))?
}

#[inline(never)]
fn current_among_ranges(api: Api) -> Option<ScopeId> {
    let own = STACK.try_with(|stack| innermost(&stack.borrow(), api)).ok().flatten();
    own.or_else(|| Some(SCOPES.get().lock().ambient.filter(|(of, _)| *of == api)?.1))
}

fn innermost(stack: &[Open], api: Api) -> Option<ScopeId> {
    stack.iter().rfind(|open| open.api == api)?.scope()
}

fn open(api: Api, domain: usize, parent: Option<ScopeId>, name: &str) -> Open {
    HAS_RANGES.store(true, Relaxed);
    let recorder = Recorder::open(api).filter(|recorder| recorder.is_on());
    let own = recorder.and_then(|recorder| recorder.scope(parent, name));
    SCOPES.get().lock().ambient = own.or(parent).map(|scope| (api, scope));
    Open { api, domain, own, parent, recorder, start_ns: now_ns() }
}

fn close(open: Open) {
    let Some((scope, recorder)) = open.own.zip(open.recorder.filter(|it| it.is_on())) else {
        return;
    };
    let mut scopes = SCOPES.get().lock();
    if scopes.ambient == Some((open.api, scope)) {
        scopes.ambient = open.parent.map(|parent| (open.api, parent));
    }
    if recorder.gate().is_open() {
        let (thread, span) = (thread_id(), Span::between(open.start_ns, now_ns()));
        recorder.event(Record::Range(Range { scope, thread, span }));
    }
}

impl Open {
    fn scope(&self) -> Option<ScopeId> {
        self.own.or(self.parent).filter(|_| self.recorder.is_some_and(Recorder::is_on))
    }
}
