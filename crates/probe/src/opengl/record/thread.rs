//! Makes a call of the program's with our own part around it. No lock is held while the driver has
//! the call, since it may call the program back.

use std::marker::PhantomData;
use std::sync::Arc;

use gputally_spool::{CallKind, MarkKind};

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

    /// Runs `issue` with the time, if the gate is open. Nothing later is settled meanwhile.
    #[inline]
    fn issuing<T>(&self, issue: impl FnOnce(Option<u64>) -> T) -> T {
        let held = self.recorder.gate().is_open().then(|| self.context.tracer.issuing.begin());
        issue(held.as_ref().map(|held| held.start_ns))
    }

    #[inline]
    pub fn work(&self, command: Command, call: impl FnOnce() -> usize) -> usize {
        self.issuing(|start_ns| {
            let open: Option<Open> = self.meter(|meter| meter.begin(command, start_ns)).flatten();
            let result = call();
            open.map(|open| self.meter(|meter| meter.end(command, open)));
            result
        })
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
        self.recorder.around(CallKind::Wait, call, |_| _ = self.meter(|meter| meter.waited(false)))
    }

    pub fn swap(&self, window: usize, call: impl FnOnce() -> usize) -> usize {
        self.recorder.around(CallKind::Display, call, |_| {
            self.meter(|meter| meter.waited(true));
            if self.context.tracer.windows.lock().ends_frame(window) {
                self.recorder.mark(MarkKind::Frame);
            }
        })
    }

    pub fn load(&self, call: impl FnOnce() -> usize, note: impl Fn(&mut Meter, usize)) -> usize {
        let note = |&result: &usize| _ = self.meter(|meter| note(meter, result));
        self.recorder.around(CallKind::Load, call, note)
    }
}
