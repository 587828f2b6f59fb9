//! Command queues.

use std::ptr;

use gputally_core::Result;

use super::object::kinds;
use super::{Device, Event, Handle, Object, call, create};

/// The property of a queue whose commands may run in any order.
pub const OUT_OF_ORDER: u64 = 1;
/// The property of a queue whose events have times.
pub const PROFILING: u64 = 2;

const CONTEXT: u32 = 0x1090;
const DEVICE: u32 = 0x1091;
const PROPERTIES: u32 = 0x1093;

kinds! {
    /// A `cl_command_queue`.
    Queue: clGetCommandQueueInfo;
}

impl Object<Queue> {
    /// The device that runs its commands.
    pub fn device(self) -> Result<Object<Device>> {
        self.value(DEVICE).map(|handle| self.relative(handle))
    }

    /// Its property bits.
    pub fn properties(self) -> Result<u64> {
        self.value(PROPERTIES)
    }

    /// Adds a reference to it.
    pub fn share(self) -> Result<OwnedQueue> {
        // SAFETY: the queue is alive.
        unsafe { call!(self.table, clRetainCommandQueue(self.handle)) }.map(|()| OwnedQueue(self))
    }

    /// Makes a queue with profiling, on the same context and device.
    pub fn sibling_with_profiling(self) -> Result<OwnedQueue> {
        let (context, device) = (self.value(CONTEXT)?, self.value(DEVICE)?);
        // SAFETY: the queue keeps both alive.
        let made = unsafe { create!(self.table, clCreateCommandQueue(context, device, PROFILING)) };
        made.map(|handle| OwnedQueue(self.relative(handle)))
    }

    /// Enqueues a barrier: later commands wait for `after`, or without it, for all earlier ones.
    pub fn barrier(self, after: Option<&Event>) -> Result<Event> {
        let (awaited, mut event) = (after.map(Event::handle), Handle::NULL);
        let (count, list) = awaited.as_ref().map_or((0, ptr::null()), |it| (1, ptr::from_ref(it)));
        // SAFETY: the queue and the event are alive, and the new event's reference is ours.
        unsafe {
            call!(self.table, clEnqueueBarrierWithWaitList(self.handle, count, list, &mut event))?;
            Ok(Event::adopt(self.table, event))
        }
    }

    /// Enqueues a command that does nothing once `after` is complete, for the sake of its times.
    pub fn stamp(self, after: &Event) -> Result<Event> {
        let (awaited, mut event) = (after.handle(), Handle::NULL);
        // SAFETY: the queue and the event are alive, and the new event's reference is ours.
        unsafe {
            call!(self.table, clEnqueueMarkerWithWaitList(self.handle, 1, &awaited, &mut event))?;
            Ok(Event::adopt(self.table, event))
        }
    }

    /// Hands its commands to the device, without waiting for them.
    pub fn flush(self) -> Result<()> {
        // SAFETY: the queue is alive.
        unsafe { call!(self.table, clFlush(self.handle)) }
    }
}

/// One reference to a queue, released on drop.
pub struct OwnedQueue(Object<Queue>);

impl OwnedQueue {
    /// The queue, to be used no longer than this reference lasts.
    pub fn get(&self) -> Object<Queue> {
        self.0
    }
}

impl Drop for OwnedQueue {
    fn drop(&mut self) {
        // SAFETY: this reference is ours.
        let _ = unsafe { call!(self.0.table, clReleaseCommandQueue(self.0.handle)) };
    }
}
