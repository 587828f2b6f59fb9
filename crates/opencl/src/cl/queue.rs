//! Command queues.

use std::ptr;

use gputally_core::Result;

use super::object::kinds;
use super::{Device, Event, Handle, Object, Table, call, create};

/// The property of a queue whose commands may run in any order.
pub const OUT_OF_ORDER: u64 = 1;
/// The property of a queue whose events have times.
pub const PROFILING: u64 = 2;

const WORD_BYTES: usize = 4;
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

    /// Makes a word of memory in its context.
    pub fn new_word(self) -> Result<Word> {
        const READ_WRITE: u64 = 1;
        let context = self.value(CONTEXT)?;
        // SAFETY: the queue keeps the context alive.
        let made = unsafe {
            create!(self.table, clCreateBuffer(context, READ_WRITE, WORD_BYTES, ptr::null_mut()))
        };
        made.map(|handle| Word { table: self.table, handle })
    }

    /// Enqueues the clearing of a word, once `after` is complete.
    pub fn clear(self, word: &Word, after: &Event) -> Result<Event> {
        let (zero, awaited, mut event) = ([0_u8; WORD_BYTES], after.handle(), Handle::NULL);
        let (queue, buffer, pattern) = (self.handle, word.handle, zero.as_ptr().cast());
        // SAFETY: the objects are alive, the pattern is copied, and the new event's reference is ours.
        unsafe {
            call!(
                self.table,
                clEnqueueFillBuffer(
                    queue, buffer, pattern, WORD_BYTES, 0, WORD_BYTES, 1, &awaited, &mut event
                )
            )?;
            Ok(Event::adopt(self.table, event))
        }
    }

    /// Hands its commands to the device, without waiting for them.
    pub fn flush(self) -> Result<()> {
        // SAFETY: the queue is alive.
        unsafe { call!(self.table, clFlush(self.handle)) }
    }
}

/// A buffer of one word, released on drop.
pub struct Word {
    table: &'static Table,
    handle: Handle,
}

impl Drop for Word {
    fn drop(&mut self) {
        // SAFETY: this reference is ours.
        let _ = unsafe { call!(self.table, clReleaseMemObject(self.handle)) };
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
