//! Turns enqueued commands into the spool's records.
//!
//! The program's threads only name each command and hand over its event. The spool's thread reads
//! the times of those that have completed.

mod backlog;
mod devices;
mod launches;
mod registers;
mod works;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use gputally_opencl::cl::{self, Event, Handle, Kernel, Object};
use gputally_spool::{Notice, Ran};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use self::backlog::{Backlog, Lane, Pending};
use self::devices::Device;
use self::launches::Launches;
use self::works::Works;
use crate::guest;

static RECORDER: OnceLock<Option<Recorder>> = OnceLock::new();

/// What was enqueued.
pub enum Command {
    Kernel(Object<Kernel>, Range),
    /// A copy, fill, map or migration, by its function's name.
    Copy(&'static str),
}

/// A launch's sizes in work-items. Without a local size, the driver chooses one and does not say.
#[derive(Clone, Copy)]
pub struct Range {
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
}

pub struct Recorder {
    spool: &'static guest::Recorder,
    devices: Mutex<FxHashMap<Handle, Arc<Device>>>,
    queues: RwLock<FxHashMap<Handle, (Lane, Arc<Device>)>>,
    queue_count: AtomicU32,
    works: Works,
    backlog: Backlog,
    launches: Launches,
}

/// A run that repeats the program for further passes has nothing to gain from OpenCL.
pub fn is_wanted() -> bool {
    guest::run().is_some_and(|run| run.settings.attempt == 0)
}

pub fn is_on() -> bool {
    recorder().is_some_and(|recorder| recorder.spool.is_on())
}

/// Runs `work`, guarded, unless recording is off or has not begun.
pub fn with(work: impl FnOnce(&Recorder)) {
    if let Some(recorder) = recorder() {
        recorder.spool.guard(|| work(recorder));
    }
}

/// The same, but it begins recording, so a program that only lists devices leaves no file.
pub fn start(work: impl FnOnce(&Recorder)) {
    RECORDER.get_or_init(Recorder::open);
    with(work);
}

pub fn notice(notice: Notice) {
    start(|recorder| recorder.spool.notice(notice));
}

/// Records and releases every event that has completed.
pub fn settle() {
    with(|recorder| recorder.backlog.collect(&recorder.launches));
}

/// The result of `ask`, and whether the layer held a reference to `event` meanwhile.
pub fn while_holding<T>(event: Handle, ask: impl FnOnce() -> T) -> (T, bool) {
    match recorder() {
        Some(recorder) => recorder.backlog.while_holding(event, ask),
        None => (ask(), false),
    }
}

fn recorder() -> Option<&'static Recorder> {
    RECORDER.get()?.as_ref()
}

impl Recorder {
    fn open() -> Option<Self> {
        let spool = guest::Recorder::open(gputally_spool::Api::OpenCl)?;
        devices::declare_run(spool);
        spool.on_tick(settle);
        spool.on_tick(|| with(|recorder| recorder.launches.summarise(false)));
        spool.on_exit(|| with(|recorder| recorder.backlog.finish(&recorder.launches)));
        Some(Self {
            spool,
            devices: Mutex::default(),
            queues: RwLock::default(),
            queue_count: AtomicU32::new(0),
            works: Works::default(),
            backlog: Backlog::default(),
            launches: Launches::new(spool),
        })
    }

    /// Declares a device at its first sight.
    pub fn device(&self, object: Object<cl::Device>) -> Arc<Device> {
        let mut devices = self.devices.lock();
        let id = devices.len() as u32;
        let declare = || Arc::new(Device::declare(self.spool, id, object));
        Arc::clone(devices.entry(object.handle()).or_insert_with(declare))
    }

    pub fn add_queue(&self, queue: Object<cl::Queue>) -> Option<(Lane, Arc<Device>)> {
        let device = self.device(queue.device().ok()?);
        let lane = Lane {
            queue: self.queue_count.fetch_add(1, Ordering::Relaxed),
            device: device.id,
            is_in_order: queue.properties().ok()? & cl::OUT_OF_ORDER == 0,
        };
        self.queues.write().insert(queue.handle(), (lane, Arc::clone(&device)));
        Some((lane, device))
    }

    /// A program's handle is about to stand for other code.
    pub fn forget_program(&self, program: Handle) {
        self.works.forget_program(program);
    }

    pub fn enqueued(
        &self,
        queue: Object<cl::Queue>,
        command: Command,
        event: Option<Event>,
        enqueued_ns: u64,
    ) {
        // A queue that an extension's function made is first seen here.
        let known = self.queues.read().get(&queue.handle()).cloned();
        let Some((lane, device)) = known.or_else(|| self.add_queue(queue)) else { return };
        let Ok(device_object) = queue.device() else { return };
        let (work, threads) = match command {
            Command::Kernel(kernel, range) => {
                let threads =
                    range.global.iter().fold(1, |all: u64, &it| all.saturating_mul(it as u64));
                (
                    self.works.kernel(self.spool, &device, device_object, kernel, range),
                    Some(threads),
                )
            }
            Command::Copy(name) => (self.works.copy(self.spool, device.id, name), None),
        };
        let counts = threads.map(|threads| (devices::INVOCATIONS, threads)).into_iter().collect();
        let launch = Ran {
            work,
            queue: lane.queue,
            call: None,
            stack: None,
            scope: None,
            span: None,
            overlapped: false,
            counts,
        };
        match event {
            Some(event) => {
                self.backlog.push(&self.launches, Pending { launch, lane, event, enqueued_ns })
            }
            None => self.launches.send([launch]),
        }
    }
}
