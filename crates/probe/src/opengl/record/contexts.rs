//! The process's contexts, and which of them each thread has.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{panic, ptr};

use gputally_opengl::{WindowSystem, raw};
use gputally_spool::now_ns;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Tracer;
use super::driver::Driver;
use super::meter::{Meter, State};
use super::programs::Shared;

/// A context that is let go more often than this is not waited for then, since it will be back.
const SELDOM_NS: u64 = 250_000_000;
/// A thread that has made no call for so long is unlikely to want its context's lock just now.
const QUIET_NS: u64 = 20_000_000;
/// How long the program's exit waits for another thread to leave our code.
const MOMENT: Duration = Duration::from_millis(100);

thread_local! {
    /// It has no destructor, since the program's exit still needs it.
    static CURRENT: ManuallyDrop<RefCell<Option<Arc<Context>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

#[derive(Default)]
pub struct Contexts {
    by_handle: FxHashMap<usize, Arc<Context>>,
    /// Those that were destroyed while a thread had them, and live until it lets go.
    doomed: Vec<Arc<Context>>,
    /// The window system that last had a context.
    system: Option<WindowSystem>,
}

pub struct Context {
    pub(super) tracer: &'static Tracer,
    handle: usize,
    display: AtomicUsize,
    shared: Arc<Shared>,
    /// `None` for one that is not traced.
    driver: OnceLock<Option<Driver>>,
    state: Mutex<Option<State>>,
    /// When its oldest call that is not reported began.
    oldest_ns: AtomicU64,
    /// Whether it holds calls that are only counted, and when the last of them returned.
    has_tally: AtomicBool,
    pub(super) returned_ns: AtomicU64,
    is_current: AtomicBool,
    left_ns: AtomicU64,
}

impl Contexts {
    pub fn oldest_ns(&self) -> Option<u64> {
        let starts_ns = self.all().map(|context| context.oldest_ns.load(Ordering::Acquire));
        starts_ns.min().filter(|&ns| ns != u64::MAX)
    }

    /// Sends the counted calls that no later call has sent in time, or if it must, all of them.
    pub fn send_tallies(&self, must: bool) {
        for context in self.all().filter(|context| context.has_tally()) {
            let is_due = must || now_ns() > context.returned_ns.load(Ordering::Relaxed) + QUIET_NS;
            if let Some(Some(state)) =
                is_due.then(|| context.state.try_lock()).flatten().as_deref_mut()
            {
                state.tally.returned(context.returned_ns.load(Ordering::Relaxed));
                state.tally.send();
                context.publish(state);
            }
        }
    }

    fn all(&self) -> impl Iterator<Item = &Arc<Context>> {
        self.by_handle.values().chain(&self.doomed)
    }

    fn find(&mut self, handle: usize) -> Arc<Context> {
        let new = || Context::new(handle, Arc::default());
        Arc::clone(self.by_handle.entry(handle).or_insert_with(new))
    }

    fn remove(&mut self, handle: usize) {
        match self.by_handle.remove(&handle) {
            Some(context) if context.is_current.load(Ordering::Relaxed) => {
                self.doomed.push(context)
            }
            context => context.iter().for_each(|context| context.abandon()),
        }
    }
}

impl Context {
    fn new(handle: usize, shared: Arc<Shared>) -> Arc<Self> {
        let (display, driver, state, has_tally, returned_ns, is_current, left_ns) =
            Default::default();
        let (tracer, oldest_ns) = (Tracer::get(), u64::MAX.into());
        Arc::new(Self {
            tracer,
            handle,
            display,
            shared,
            driver,
            state,
            oldest_ns,
            has_tally,
            returned_ns,
            is_current,
            left_ns,
        })
    }

    /// Zink's work is Vulkan's too, and is traced there.
    fn load(&self, system: impl FnOnce() -> Option<WindowSystem>) {
        let load = || {
            let driver = Driver::load(system().filter(|it| it.context() == self.handle)?)?;
            // SAFETY: it has just been seen to be current.
            let [_, renderer, _] = unsafe { driver.assume_current() }.gl.names();
            (!renderer.starts_with("zink")).then_some(driver)
        };
        self.driver.get_or_init(|| panic::catch_unwind(panic::AssertUnwindSafe(load)).ok()?);
    }

    pub fn is_traced(&self) -> bool {
        self.driver.get().is_some_and(Option::is_some)
    }

    /// Runs `work`, guarded. Between `glBegin` and `glEnd` it runs only if it `ends_vertices`.
    ///
    /// # Safety
    /// The context must be current on this thread.
    #[inline]
    pub unsafe fn meter<T>(
        &self,
        ends_vertices: bool,
        work: impl FnOnce(&mut Meter) -> T,
    ) -> Option<T> {
        // SAFETY: by the contract, and by the check below.
        let gl = unsafe { self.driver.get()?.as_ref()?.assume_current() };
        let recorder = self.tracer.recorder()?;
        recorder.guard(|| {
            // A signal's handler may call `exit` on a thread that holds it.
            let mut state = self.state.try_lock().or_else(|| self.state.try_lock_for(MOMENT))?;
            let new = || self.tracer.new_state(recorder, gl, Arc::clone(&self.shared));
            let state = state.get_or_insert_with(new);
            let may_call = state.vertices.is_none() || ends_vertices;
            state.tally.returned(self.returned_ns.load(Ordering::Relaxed));
            let result = may_call.then(|| work(&mut Meter { state, gl }));
            self.publish(state);
            result
        })?
    }

    #[inline]
    fn publish(&self, state: &State) {
        self.oldest_ns.store(state.oldest_ns().unwrap_or(u64::MAX), Ordering::Release);
        self.has_tally.store(state.tally.oldest_ns().is_some(), Ordering::Relaxed);
    }

    #[inline]
    pub fn has_tally(&self) -> bool {
        self.has_tally.load(Ordering::Relaxed)
    }

    fn has_pending(&self) -> bool {
        self.oldest_ns.load(Ordering::Relaxed) != u64::MAX
    }

    /// Reports its work without asking the driver.
    fn abandon(&self) {
        let recorder = self.tracer.recorder.get().copied().flatten().filter(|_| self.has_pending());
        if let Some((recorder, mut state)) = recorder.zip(self.state.try_lock_for(MOMENT)) {
            recorder.guard(|| state.as_mut().map(State::abandon));
            self.oldest_ns.store(u64::MAX, Ordering::Release);
        }
    }
}

/// The context that this thread was seen to make current, unless that was before a `fork`.
fn announced() -> Option<Arc<Context>> {
    let context = CURRENT.with(|current| current.try_borrow().ok()?.clone());
    context.filter(|context| ptr::eq(context.tracer, Tracer::get()))
}

/// This thread's context. One that was made current by way of no hook is asked for each time.
#[inline]
pub fn current() -> Option<Arc<Context>> {
    announced().or_else(|| {
        let contexts = &Tracer::get().contexts;
        let known = contexts.lock().system.filter(|system| system.context() != 0);
        let system = known.or_else(raw::current_system)?;
        contexts.lock().system = Some(system);
        let context = contexts.lock().find(system.context());
        context.load(|| Some(system));
        Some(context)
    })
}

/// Reads the results of this thread's context, if it is `chosen`.
fn read_own(chosen: impl FnOnce(&Context) -> bool, read: fn(&mut Meter)) {
    if let Some(context) = announced().filter(|it| it.has_pending() && chosen(it)) {
        // SAFETY: it is this thread's.
        unsafe { context.meter(false, read) };
    }
}

pub fn created(handle: usize, shares_with: usize) {
    if handle != 0 {
        let mut contexts = Tracer::get().contexts.lock();
        let shared = (shares_with != 0).then(|| Arc::clone(&contexts.find(shares_with).shared));
        contexts.remove(handle);
        contexts.by_handle.insert(handle, Context::new(handle, shared.unwrap_or_default()));
    }
}

/// This thread is about to make another context current, or with 0 none.
pub fn before_leaving(next: usize) {
    let is_doomed = |context: &Context| {
        let contexts = context.tracer.contexts.lock();
        contexts.doomed.iter().any(|doomed| ptr::eq(&**doomed, context))
    };
    let may_stay_away = |context: &Context| {
        let (at_ns, is_leaving) = (now_ns(), context.handle != next);
        let is_seldom = || at_ns > context.left_ns.swap(at_ns, Ordering::Relaxed) + SELDOM_NS;
        is_leaving && (is_seldom() || is_doomed(context))
    };
    read_own(may_stay_away, |meter| meter.drain());
    read_own(|context| context.handle != next, |meter| meter.collect());
}

pub fn made_current(display: usize, handle: usize) {
    let (earlier, mut contexts) = (announced(), Tracer::get().contexts.lock());
    if handle != 0 && earlier.as_ref().is_some_and(|earlier| earlier.handle == handle) {
        return;
    }
    if let Some(earlier) = earlier {
        earlier.is_current.store(false, Ordering::Relaxed);
        let doomed = contexts.doomed.extract_if(.., |doomed| Arc::ptr_eq(doomed, &earlier));
        doomed.for_each(|doomed| doomed.abandon());
    }
    let context = (handle != 0).then(|| contexts.find(handle));
    drop(contexts);
    if let Some(context) = &context {
        context.is_current.store(true, Ordering::Relaxed);
        context.display.store(display, Ordering::Relaxed);
        context.load(raw::current_system);
    }
    // Another tool may give out handles of its own. Then the system is asked at each call.
    let is_systems = |it: &Arc<Context>| {
        it.is_traced() || raw::current_system().is_some_and(|system| system.context() == handle)
    };
    CURRENT.with(|current| current.replace(context.filter(is_systems)));
}

pub fn destroying(handle: usize) {
    read_own(|context| context.handle == handle, |meter| meter.drain());
    Tracer::get().contexts.lock().remove(handle);
}

/// A display is about to be closed, which may take its contexts' driver with it.
pub fn closing(display: usize) {
    let is_on_it = |context: &Context| context.display.load(Ordering::Relaxed) == display;
    read_own(is_on_it, |meter| meter.drain());
    if announced().is_some_and(|context| is_on_it(&context)) {
        made_current(0, 0);
    }
    let mut contexts = Tracer::get().contexts.lock();
    let handles: Vec<_> = contexts.all().filter(|it| is_on_it(it)).map(|it| it.handle).collect();
    handles.into_iter().for_each(|handle| contexts.remove(handle));
}

/// The program is exiting, on this thread.
pub fn end_all() {
    read_own(|_| true, |meter| meter.drain());
    if let Some(contexts) = Tracer::get().contexts.try_lock_for(MOMENT) {
        contexts.all().for_each(|context| context.abandon());
    }
}
