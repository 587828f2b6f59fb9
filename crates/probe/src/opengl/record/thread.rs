//! Makes a call of the program's with our own part around it. No lock is held while the driver has
//! the call, since it may call the program back.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use gputally_spool::{CallKind, MarkKind, now_ns};

use super::command::Command;
use super::contexts::{self, Context};
use super::meter::{Meter, Open};
use crate::guest::Recorder;

/// This thread with its context, for the length of one call.
pub struct Thread {
    context: Arc<Context>,
    recorder: &'static Recorder,
    stays_here: PhantomData<*const ()>,
}

impl Thread {
    /// `None` if there is nothing to trace.
    #[inline]
    pub fn current() -> Option<Self> {
        let context = contexts::current().filter(|context| context.is_traced())?;
        let recorder = context.tracer.recorder().filter(|recorder| recorder.is_on())?;
        Some(Self { context, recorder, stays_here: PhantomData })
    }

    #[inline]
    pub fn meter<T>(&self, work: impl FnOnce(&mut Meter) -> T) -> Option<T> {
        // SAFETY: the context is this thread's.
        unsafe { self.context.meter(false, work) }
    }

    /// Runs `issue` with the time, if the gate is open. Nothing later is settled meanwhile: calls
    /// that are held already see to that.
    #[inline]
    fn issuing<T>(&self, issue: impl FnOnce(Option<u64>) -> T) -> T {
        if !self.recorder.gate().is_open() {
            return issue(None);
        }
        let held = (!self.context.has_tally()).then(|| self.context.tracer.issuing.begin());
        issue(Some(held.as_ref().map_or_else(now_ns, |held| held.start_ns)))
    }

    #[inline]
    pub fn work(&self, command: Command, call: impl FnOnce() -> usize) -> usize {
        let open = self.issuing(|start_ns| self.meter(|meter| meter.begin(command, start_ns)));
        let result = call();
        match open.flatten() {
            Some(Open::Counted) => self.context.returned_ns.store(now_ns(), Relaxed),
            Some(Open::Measured(open)) => _ = self.meter(|meter| meter.end(command, open)),
            None => {}
        }
        result
    }

    pub fn begin_vertices(&self, call: impl FnOnce() -> usize) -> usize {
        self.issuing(|start_ns| self.meter(|meter| meter.begin_vertices(start_ns)));
        call()
    }

    pub fn end_vertices(&self, call: impl FnOnce() -> usize) -> usize {
        let result = call();
        // SAFETY: the context is this thread's.
        unsafe { self.context.meter(true, |meter| meter.end_vertices()) };
        result
    }

    /// The program may leave as soon as it knows that work is done, so that is reported first.
    pub fn wait(&self, call: impl FnOnce() -> usize) -> usize {
        self.meter(|meter| meter.will_wait(false));
        self.recorder.around(CallKind::Wait, call, |_| _ = self.meter(|meter| meter.waited(false)))
    }

    pub fn swap(&self, window: usize, call: impl FnOnce() -> usize) -> usize {
        self.meter(|meter| meter.will_wait(true));
        self.recorder.around(CallKind::Display, call, |_| {
            self.meter(|meter| meter.waited(true));
            if self.context.tracer.windows.lock().ends_frame(window) {
                self.recorder.mark(MarkKind::Frame);
            }
        })
    }

    pub fn load(&self, call: impl FnOnce() -> usize, note: impl Fn(&mut Meter, usize)) -> usize {
        let note = |&result: &usize| _ = self.meter(|meter| note(meter, result));
        self.meter(|meter| meter.send_tally());
        self.recorder.around(CallKind::Load, call, note)
    }

    pub fn allocate(&self, call: impl FnOnce() -> usize) -> usize {
        self.meter(|meter| meter.send_tally());
        self.recorder.around(CallKind::Allocate, call, |_| {})
    }

    /// Whether pixels are read into a buffer, or else written from one, in the place of memory.
    pub fn has_pixel_buffer(&self, for_reading: bool) -> bool {
        self.meter(|meter| meter.gl.has_pixel_buffer(for_reading)).unwrap_or(false)
    }
}
