//! Raw events as the client names them: by block, instance, number and shader mask.

use std::ffi::c_void;
use std::sync::atomic::AtomicPtr;

use gputally_amd::Select;
use gputally_core::{Hardware, HardwareEvent, Stage};

use super::context::{Context, Entry};
use crate::boundary::{In, Text};
use crate::status::{Outcome, Status};

/// The stages by their `GpaShaderMask`.
const STAGES: [Stage; 8] =
    [Stage::Ps, Stage::Vs, Stage::Gs, Stage::Es, Stage::Hs, Stage::Ls, Stage::Cs, Stage::All];

/// `GpaHwCounter`. A timer has its index among all raw events in place of a block, and no more.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct RawEvent {
    is_timer: u8,
    block: u32,
    instance: u32,
    number: u32,
    shader_mask: u32,
}

/// `GpaCounterParam`, as it is when `is_derived` is 0.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CounterParam {
    is_derived: u8,
    aligned_as_a_pointer: [usize; 0],
    event: RawEvent,
}

/// `GpaCounterParam`, as it is otherwise.
#[derive(Clone, Copy)]
#[repr(C)]
struct NameParam {
    is_derived: u8,
    name: Text,
}

/// `GpaDerivedCounterInfo`. Its pointer is only handed out: it is atomic so that threads share it.
#[repr(C)]
pub struct DerivedInfo {
    events: AtomicPtr<RawEvent>,
    event_count: u32,
    usage: u32,
}

/// `GpaCounterInfo`, which points to a `DerivedInfo` or to a `RawEvent`.
#[repr(C)]
pub struct CounterInfo {
    is_derived: bool,
    details: AtomicPtr<c_void>,
}

/// Owns what `GpaCounterLibGetCounterInfo` points the client to.
pub struct Info {
    counter: CounterInfo,
    derived: Box<DerivedInfo>,
    _events: Vec<RawEvent>,
}

impl Info {
    pub fn new(entry: &Entry, context: &Context) -> Self {
        let hardware = context.catalog.hardware();
        let mut events: Vec<_> =
            entry.inputs.iter().map(|event| RawEvent::of(hardware, *event)).collect();
        let mut derived = Box::new(DerivedInfo {
            events: events.as_mut_ptr().into(),
            event_count: events.len() as u32,
            usage: entry.described.usage(context.release),
        });
        let is_derived = entry.is_derived();
        let details: *mut c_void =
            if is_derived { (&raw mut *derived).cast() } else { events.as_mut_ptr().cast() };
        Self {
            counter: CounterInfo { is_derived, details: details.into() },
            derived,
            _events: events,
        }
    }

    pub fn counter(&self) -> *const CounterInfo {
        &self.counter
    }

    pub fn derived(&self) -> Outcome<*const DerivedInfo> {
        match self.counter.is_derived {
            true => Ok(&*self.derived),
            false => Err(Status::Failed.because("that is no derived counter's index")),
        }
    }
}

impl RawEvent {
    fn of(hardware: &Hardware, event: HardwareEvent) -> Self {
        let Some(Select { block, instance, event: number }) = gputally_amd::select(hardware, event)
        else {
            return Self { is_timer: 1, block: hardware.index_of(event) as u32, ..Self::default() };
        };
        let stage = hardware.block(event).stage.unwrap_or(Stage::All);
        let shader_mask = STAGES.iter().position(|own| *own == stage).unwrap_or_default() as u32;
        Self { is_timer: 0, block, instance, number, shader_mask }
    }

    /// The mask matters only for the shader blocks.
    fn find(self, hardware: &Hardware) -> Option<HardwareEvent> {
        if self.is_timer != 0 {
            return hardware
                .event_at(self.block as usize)
                .filter(|event| hardware.block(*event).timing);
        }
        let stage = STAGES.get(self.shader_mask as usize);
        let (block, entry) = (0..).zip(&hardware.blocks).find(|(_, entry)| {
            entry.driver_id == Some(self.block) && entry.stage.is_none_or(|own| Some(&own) == stage)
        })?;
        let exists = self.instance < entry.instances.into() && self.number < entry.events.into();
        exists.then_some(HardwareEvent {
            block,
            number: self.number as u16,
            instance: self.instance as u16,
        })
    }
}

/// `GpaCounterLibGetCounterIndex`.
pub fn find(context: &Context, wanted: In<CounterParam>) -> Outcome<u32> {
    let index = if wanted.cast::<u8>().get()? != 0 {
        let named = wanted.cast::<NameParam>().get()?;
        context.index_of(&*context.catalog.find(&named.name.get()?)?)
    } else {
        wanted
            .get()?
            .event
            .find(context.catalog.hardware())
            .map(|event| context.index_of_event(event))
    };
    let listed = index.filter(|index| *index < context.len());
    listed.ok_or_else(|| Status::CounterNotFound.because("the context does not list that counter"))
}
