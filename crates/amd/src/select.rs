//! A pass's events in the terms of AMD's drivers.

use gputally_core::{Hardware, HardwareEvent, Stage};

/// One event for the driver to count: a `VkGpaPerfCounterAMD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Select {
    /// `VkGpaPerfBlockAMD`, which is also GPUPerfAPI's `GpaHwBlock`.
    pub block: u32,
    /// Which of the block's instances.
    pub instance: u32,
    /// The event's number.
    pub event: u32,
}

/// A reading of the timestamps around a sample. Its value is in ticks of [`crate::Gpu::timestamp_hz`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timer {
    /// Whether the first timestamp is taken at the top of the pipe. The second is at the bottom.
    pub from_top: bool,
    /// What is wanted of them.
    pub part: TimerPart,
}

/// What a timer gives of a sample's two timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimerPart {
    /// The second less the first.
    Duration,
    /// The first.
    Start,
    /// The second.
    End,
}

/// What to ask the driver for, unless the event is a [`timer`].
pub fn select(hardware: &Hardware, event: HardwareEvent) -> Option<Select> {
    let block = hardware.block(event).driver_id?;
    Some(Select { block, instance: event.instance.into(), event: event.number.into() })
}

/// The timer that an event is, if it is one. A pass with timers has nothing else, and they all
/// agree on `from_top`.
pub fn timer(hardware: &Hardware, event: HardwareEvent) -> Option<Timer> {
    let part =
        [TimerPart::Duration, TimerPart::Start, TimerPart::End][usize::from(event.number % 3)];
    hardware.block(event).timing.then_some(Timer { from_top: event.number >= 3, part })
}

/// `VkGpaSqShaderStageFlagsAMD` for a pass's stage. A pass with no shader block takes them all.
pub fn stage_mask(stage: Option<Stage>) -> u32 {
    match stage.unwrap_or(Stage::All) {
        Stage::Ps => 0x01,
        Stage::Vs => 0x02,
        Stage::Gs => 0x04,
        Stage::Es => 0x08,
        Stage::Hs => 0x10,
        Stage::Ls => 0x20,
        Stage::Cs => 0x40,
        Stage::All => 0x7f,
    }
}
