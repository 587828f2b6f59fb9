//! The layer's state for one device.

use std::ffi::CStr;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ash::vk;
use gputally_spool::{CallKind, Mode, Notice, Settings, now_ns};
use parking_lot::Mutex;

use super::collect::{Collector, Output};
use super::frames::Frames;
use super::loader::{Registry, SetLoaderData};
use super::objects::Objects;
use super::record::{Reuse, Slots};
use super::setup::{Abilities, Family};
use super::submit::{Queues, Readback};
use super::{hooks, setup};
use crate::guest::{Allocations, Ration, Recorder};

pub static DEVICES: Registry<Device> = Registry::new();

pub struct Device {
    pub handle: vk::Device,
    pub get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    /// The next layer's forms of the commands that are intercepted.
    pub next: hooks::Next,
    /// The extensions that the layer enabled and the program did not.
    pub added: Vec<&'static CStr>,
    /// `None` where the layer only passes calls on.
    pub meter: Option<Arc<Meter>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Payer {
    Budget,
    /// The bursts of the hardware's counters have a budget of their own, and need only times.
    Sampler,
}

/// Measures the work on a device.
pub struct Meter {
    /// The next layer's commands, for the layer's own calls.
    pub vk: ash::Device,
    pub set_loader_data: SetLoaderData,
    pub abilities: Abilities,
    pub recorder: &'static Recorder,
    pub output: &'static Output,
    pub objects: Objects,
    pub memory: Allocations,
    pub reuse: Reuse,
    pub slots: Arc<Slots>,
    pub readback: Readback,
    pub queues: Queues,
    pub collector: Collector,
    pub frames: Frames,
    pub ration: Mutex<Ration>,
    pub has_unknown_commands: AtomicBool,
    pub is_lost: AtomicBool,
}

impl Device {
    /// The device of a device, queue or command buffer, which must be live.
    pub unsafe fn of(object: impl vk::Handle) -> Option<Arc<Self>> {
        // SAFETY: the caller's contract.
        unsafe { DEVICES.get(object) }
    }

    /// The next layer's command, if the program would have found it without this layer.
    pub fn next_for_program(&self, name: &CStr) -> vk::PFN_vkVoidFunction {
        if setup::extension_of(name).is_some_and(|extension| self.added.contains(&extension)) {
            return None;
        }
        // SAFETY: the device is live while it is registered.
        unsafe { (self.get_proc_addr)(self.handle, name.as_ptr()) }
    }

    /// Makes a call of the program's that issues no work, and records it.
    pub fn host_call<T>(&self, kind: CallKind, call: impl FnOnce() -> T) -> T {
        match &self.meter {
            Some(meter) => meter.recorder.around(kind, call, |_| {}),
            None => call(),
        }
    }

    /// Gives back a result of the program's, having noted whether it says that the device is lost.
    pub fn checked(&self, result: vk::Result) -> vk::Result {
        if result == vk::Result::ERROR_DEVICE_LOST {
            self.meter(|meter| meter.fail(result));
        }
        result
    }

    /// Runs `work` on the meter, if there is one.
    pub fn meter<T>(&self, work: impl FnOnce(&Arc<Meter>) -> T) -> Option<T> {
        let meter = self.meter.as_ref()?;
        meter.guard(|| work(meter))
    }
}

impl Meter {
    /// Keeps a panic from the program, and stops measuring after one. Unlike the spool's guard, it
    /// runs `work` when measuring has stopped: queries that were recorded still need their resets.
    pub fn guard<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        panic::catch_unwind(AssertUnwindSafe(work))
            .map_err(|panic| self.recorder.guard(|| panic::resume_unwind(panic)))
            .ok()
    }

    /// Whether only some frames are measured. A CPU driver's counts gate CI, and so are all taken.
    pub fn is_rationed(&self) -> bool {
        let Settings { mode, trace_all, isolate, .. } = *self.recorder.settings();
        let has_budget = mode == Mode::Sampled && !trace_all && !isolate;
        self.recorder.gate().is_light() || has_budget && !self.abilities.serial
    }

    /// Why all work is measured just now, if it is.
    pub fn measures(&self) -> Option<Payer> {
        let gate = self.recorder.gate();
        match !self.is_rationed() || self.ration.lock().takes_frame(gate) {
            true => Some(Payer::Budget),
            false => (now_ns() < gate.timing_until_ns()).then_some(Payer::Sampler),
        }
    }

    /// Whether a frame lasts until such a queue is done. Another's work may go on for many frames.
    pub fn ends_frames(&self, family: Family) -> bool {
        let draws = family.flags.contains(vk::QueueFlags::GRAPHICS);
        (draws || !self.frames.has_presented()) && !self.recorder.gate().is_light()
    }

    pub fn end_frame(&self) {
        self.guard(|| self.recorder.is_on().then(|| self.ration.lock().end_frame()));
    }

    /// The program can now record a command that the layer does not see.
    pub fn note_unknown_command(&self) {
        self.has_unknown_commands.store(true, Relaxed);
    }

    pub fn has_unknown_commands(&self) -> bool {
        self.has_unknown_commands.load(Relaxed)
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Relaxed)
    }

    /// Stops measuring, because the driver refused the layer something that it cannot do without.
    /// A lost device stops only its own measuring, since the program may make another.
    pub fn fail(&self, error: vk::Result) {
        if error == vk::Result::ERROR_DEVICE_LOST {
            if !self.is_lost.swap(true, Relaxed) {
                self.recorder.guard(|| {
                    self.recorder.notice(Notice::without_fix(
                        "the Vulkan device was lost, so the work that it had not finished is left out",
                    ))
                });
            }
            return;
        }
        self.recorder.turn_off(Notice::without_fix(format!(
            "the Vulkan driver answered the layer with {error:?}, so later work was not measured"
        )));
    }
}
