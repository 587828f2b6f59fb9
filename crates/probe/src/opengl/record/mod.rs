//! Turns a process's OpenGL calls into the spool's records.

mod backlog;
mod clock;
mod command;
mod contexts;
mod device;
mod driver;
mod gauge;
mod groups;
mod meter;
mod pool;
mod programs;
mod ration;
mod tally;
mod thread;
mod windows;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use gputally_opengl::DeviceInfo;
use gputally_spool::{Api, DeviceId, GapCause, Notice, now_ns};
use parking_lot::Mutex;

pub use command::{Command, Vertices};
pub use contexts::{before_leaving, closing, created, destroying, made_current};
pub use meter::Meter;
pub use thread::Thread;

use self::contexts::Contexts;
use self::device::Device;
use self::driver::Live;
use self::meter::State;
use self::programs::Shared;
use self::windows::Windows;
use super::hook;
use crate::guest::{self, Issuing, PerProcess, Recorder};

/// A run that repeats the program for further passes has nothing to gain from OpenGL.
#[inline]
pub fn is_wanted() -> bool {
    guest::run().is_some_and(|run| run.settings.attempt == 0)
}

/// This process's OpenGL work.
#[derive(Default)]
struct Tracer {
    /// A program that only makes contexts, to see what there is, leaves no file.
    recorder: OnceLock<Option<&'static Recorder>>,
    issuing: Issuing,
    contexts: Mutex<Contexts>,
    /// By the renderer's name and version.
    devices: Mutex<Vec<([String; 2], &'static Device)>>,
    queues: AtomicU32,
    windows: Mutex<Windows>,
}

impl Tracer {
    fn get() -> &'static Self {
        static TRACER: PerProcess<Tracer> = PerProcess::new();
        TRACER.get()
    }

    /// Begins recording, if need be.
    #[inline]
    fn recorder(&'static self) -> Option<&'static Recorder> {
        *self.recorder.get_or_init(|| {
            let (recorder, since_ns) = (Recorder::open(Api::OpenGl)?, now_ns());
            recorder.on_tick(move || self.settle(recorder, false));
            recorder.on_flush(move || self.settle(recorder, true));
            recorder.on_exit(move || {
                hook::as_probe(contexts::end_all);
                self.settle(recorder, true);
                tell_of_unhooked(recorder, since_ns);
            });
            Some(recorder)
        })
    }

    fn settle(&self, recorder: &Recorder, must: bool) {
        self.issuing.settle(recorder, must, || {
            let contexts = self.contexts.lock();
            contexts.send_tallies(must);
            contexts.oldest_ns()
        });
    }

    fn new_state(&self, recorder: &'static Recorder, gl: Live, shared: Arc<Shared>) -> State {
        let info = DeviceInfo::of(gl.gl);
        let (key, mut devices) = ([info.name.clone(), info.version.clone()], self.devices.lock());
        let known = devices.iter().find(|(of, _)| *of == key).map(|&(_, device)| device);
        let device = known.unwrap_or_else(|| {
            let id = DeviceId(devices.len() as u32);
            let device: &Device = Box::leak(Box::new(Device::declare(recorder, id, info, gl.gl)));
            devices.push((key, device));
            recorder.exit_before_drivers();
            device
        });
        State::new(recorder, device, shared, self.queues.fetch_add(1, Relaxed))
    }
}

fn tell_of_unhooked(recorder: &Recorder, since_ns: u64) {
    if hook::have_run_out() {
        recorder.gap(GapCause::UntracedWork, since_ns, None, None);
        recorder.notice(Notice::without_fix(
            "the program bound OpenGL's functions more than 4,096 times, and later ones are not traced",
        ));
    }
}
