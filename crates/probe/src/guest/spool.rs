//! One API's spool file in this process, and the thread that writes it.

use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gputally_spool::{Batch, Notice, Process, Record, Writer};
use parking_lot::{Condvar, Mutex};

use super::queue::Queue;
use super::{Run, platform};

/// The longest that a slow disk or a stuck driver may hold up the program's exit.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

static SPOOLS: Mutex<Vec<&'static Spool>> = Mutex::new(Vec::new());

type Hook = Box<dyn FnMut() + Send>;

/// Takes records from any thread without waiting for the disk. It lasts as long as the process.
pub struct Spool {
    api: &'static str,
    generation: u32,
    on: AtomicBool,
    state: Mutex<State>,
    changed: Condvar,
    tick_hooks: Mutex<Vec<Hook>>,
    exit_hooks: Mutex<Vec<Hook>>,
}

#[derive(Default)]
struct State {
    queue: Queue,
    closing: bool,
    closed: bool,
}

impl Spool {
    /// Starts a file for `api` (such as `Vulkan`), written out every `tick`. Call it once for each
    /// API. `None` outside a run, or if the file cannot be made.
    pub fn open(api: &'static str, tick: Duration) -> Option<&'static Self> {
        let run = super::run()?;
        Self::start(run, api, tick).inspect_err(|error| complain(api, error)).ok()
    }

    fn start(run: &Run, api: &'static str, tick: Duration) -> std::io::Result<&'static Self> {
        static PREPARE: Once = Once::new();
        PREPARE.call_once(|| {
            // This library has its own copy of std, so the program's hook is untouched.
            panic::set_hook(Box::new(|_| {}));
            platform::watch_forks();
        });
        let stem = format!("{}-{}", api.to_lowercase(), std::process::id());
        let writer = Writer::create(&run.folder, &stem)?;
        let spool: &Self = Box::leak(Box::new(Self {
            api,
            generation: platform::generation(),
            on: AtomicBool::new(true),
            state: Mutex::default(),
            changed: Condvar::new(),
            tick_hooks: Mutex::default(),
            exit_hooks: Mutex::default(),
        }));
        spool.send(Record::Process(Box::new(this_process())));
        platform::spawn(move || spool.write_until_closed(writer, tick))?;
        SPOOLS.lock().push(spool);
        platform::at_exit(close_all);
        Ok(spool)
    }

    /// Whether to go on measuring: false after a fault, after `exit` began, and in a forked child.
    pub fn is_on(&self) -> bool {
        self.on.load(Ordering::Relaxed) && self.generation == platform::generation()
    }

    pub fn send(&self, record: Record) {
        self.send_all([record]);
    }

    /// Sends records under one lock, so the iterator must not use this spool.
    pub fn send_all(&self, records: impl IntoIterator<Item = Record>) {
        if !self.is_on() {
            return;
        }
        let mut state = self.state.lock();
        if records.into_iter().try_for_each(|record| state.queue.push(&record)).is_err() {
            self.on.store(false, Ordering::Relaxed);
            complain(self.api, "the disk cannot keep up");
        }
        if state.queue.is_urgent() {
            self.changed.notify_all();
        }
    }

    pub fn notice(&self, notice: Notice) {
        self.send(Record::Notice(notice));
    }

    /// Says why measuring stops. What was sent before is kept.
    pub fn turn_off(&self, why: Notice) {
        self.notice(why);
        self.on.store(false, Ordering::Relaxed);
    }

    /// Runs our own code on a thread of the program. `None` if measuring is off, or if `work`
    /// panics, which turns it off.
    pub fn guard<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        if !self.is_on() {
            return None;
        }
        panic::catch_unwind(AssertUnwindSafe(work)).map_err(|panic| self.panicked(&*panic)).ok()
    }

    /// Runs `hook` on the writer's thread before each write, guarded.
    pub fn on_tick(&self, hook: impl FnMut() + Send + 'static) {
        self.tick_hooks.lock().push(Box::new(hook));
    }

    /// Runs `hook` on the thread that calls `exit`, guarded, before the last write.
    pub fn on_exit(&self, hook: impl FnMut() + Send + 'static) {
        self.exit_hooks.lock().push(Box::new(hook));
        self.exit_before_drivers();
    }

    /// Moves our exit work ahead of that of every driver loaded so far.
    pub fn exit_before_drivers(&self) {
        platform::at_exit(close_all);
    }

    fn panicked(&self, panic: &(dyn std::any::Any + Send)) {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or_else(|| panic.downcast_ref().copied()).unwrap_or_default();
        self.turn_off(Notice::new(
            format!("the {} probe failed and stopped measuring: {message}", self.api),
            "report this as a bug in gputally",
        ));
    }

    fn write_until_closed(&self, mut writer: Writer, tick: Duration) {
        let mut batch = Batch::default();
        let mut last = false;
        while !last {
            if self.wait(tick) {
                self.guard(|| self.tick_hooks.lock().iter_mut().for_each(|hook| hook()));
            }
            let mut state = self.state.lock();
            state.queue.swap(&mut batch);
            last = state.closing;
            drop(state);
            if let Err(error) = writer.write_batch(&mut batch) {
                self.on.store(false, Ordering::Relaxed);
                complain(self.api, error);
                break;
            }
        }
        self.state.lock().closed = true;
        self.changed.notify_all();
    }

    /// Sleeps until there is something to do. False once the spool is closing.
    fn wait(&self, tick: Duration) -> bool {
        let mut state = self.state.lock();
        let idle = |state: &mut State| !state.closing && !state.queue.is_urgent();
        self.changed.wait_while_for(&mut state, idle, tick);
        !state.closing
    }

    fn close(&self) {
        // A tick must not be left inside a driver that the next exit hook tears down.
        let ticks = self.tick_hooks.try_lock_for(EXIT_PATIENCE);
        self.guard(|| self.exit_hooks.lock().iter_mut().for_each(|hook| hook()));

        self.on.store(false, Ordering::Relaxed);
        if let Some(mut ticks) = ticks {
            ticks.drain(..).for_each(std::mem::forget);
        }
        let mut state = self.state.lock();
        // Even when measuring was turned off, since the file is whole and says why.
        let _ = state.queue.push(&Record::End);
        state.closing = true;
        self.changed.notify_all();
        self.changed.wait_while_for(&mut state, |state| !state.closed, EXIT_PATIENCE);
    }
}

extern "C" fn close_all() {
    let Some(spools) = SPOOLS.try_lock().map(|mut spools| std::mem::take(&mut *spools)) else {
        return;
    };
    for spool in spools.iter().filter(|spool| spool.generation == platform::generation()) {
        spool.close();
    }
}

fn this_process() -> Process {
    let executable = std::env::current_exe().unwrap_or_default();
    Process {
        pid: std::process::id(),
        name: executable.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        rank: gputally_spool::rank(),
    }
}

/// The last resort, for a fault that the spool itself cannot carry.
fn complain(api: &str, cause: impl std::fmt::Display) {
    let _ = writeln!(
        std::io::stderr(),
        "gputally: stopped recording {api} work, and the program runs on: {cause}. \
         Put the output (-o) on a fast disk with room."
    );
}
