//! Events, and the times of their commands.

use std::ptr;

use gputally_core::Result;

use super::object::{self, kinds};
use super::{Handle, Object, Table, call, find, table};

const EXECUTION_STATUS: u32 = 0x11d3;
const COMMAND_QUEUE: u32 = 0x11d0;
const QUEUED: u32 = 0x1280;
const START: u32 = 0x1282;
const END: u32 = 0x1283;

kinds! {
    /// A `cl_event`.
    EventKind: clGetEventInfo;
}

/// One reference to an event, released on drop.
pub struct Event(Object<EventKind>);

/// How far a command has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It has not ended.
    Pending,
    /// It ran to its end.
    Complete,
    /// It was abandoned, or failed.
    Failed,
}

/// A command's times, in nanoseconds on the device's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Times {
    /// When the host enqueued it.
    pub queued: u64,
    /// When it started.
    pub start: u64,
    /// When it ended.
    pub end: u64,
}

impl Event {
    /// Takes over a reference.
    ///
    /// # Safety
    /// `handle` is an event, and the caller gives up one reference to it.
    pub unsafe fn adopt(table: &'static Table, handle: Handle) -> Self {
        // SAFETY: the reference keeps it alive.
        Self(unsafe { Object::new(table, handle) })
    }

    /// Adds a reference.
    ///
    /// # Safety
    /// `handle` is an event.
    pub unsafe fn share(table: &'static Table, handle: Handle) -> Result<Self> {
        // SAFETY: by the contract; the new reference is the one adopted.
        unsafe { call!(table, clRetainEvent(handle)).map(|()| Self::adopt(table, handle)) }
    }

    /// The queue of an event that the caller keeps alive; null for a user event.
    ///
    /// # Safety
    /// `handle` is an event.
    pub unsafe fn queue_of(table: &'static Table, handle: Handle) -> Result<Handle> {
        // SAFETY: by the contract.
        unsafe { Object::<EventKind>::new(table, handle) }.value(COMMAND_QUEUE)
    }

    /// Its handle.
    pub fn handle(&self) -> Handle {
        self.0.handle
    }

    /// How far its command has come. It does not block.
    pub fn progress(&self) -> Progress {
        match self.0.value::<i32>(EXECUTION_STATUS) {
            Ok(0) => Progress::Complete,
            Ok(1..) => Progress::Pending,
            _ => Progress::Failed,
        }
    }

    /// The times of a complete command on a queue that has profiling.
    pub fn times(&self) -> Result<Times> {
        let info = find(self.0.table, &table::clGetEventProfilingInfo)?;
        let time = |name| {
            // SAFETY: the event is alive, and `value` passes room for `size` bytes.
            let ask =
                |size, out, _| unsafe { info(self.0.handle, name, size, out, ptr::null_mut()) };
            object::value("clGetEventProfilingInfo", ask)
        };
        Ok(Times { queued: time(QUEUED)?, start: time(START)?, end: time(END)? })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this reference is ours.
        let _ = unsafe { call!(self.0.table, clReleaseEvent(self.0.handle)) };
    }
}
