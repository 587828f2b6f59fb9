//! The typed API: sessions, passes and samples as scopes, so that most misuse does not compile.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::{
    ClockMode, Device, ListHandle, ListKind, Results, SampleId, SampleType, SessionHandle, Settings,
};
use crate::backend::Backend;
use crate::{Catalog, Error, PORTABLE_HARDWARE, Plan, PlanOptions, Result};

/// A GPU API, as a type. If it is not `Send`, neither are its contexts, sessions and lists.
///
/// Only this library implements it, and a release may add items.
pub trait Api {
    /// What work is recorded into: a command buffer, a stream, or `()` where that is implicit.
    type Commands;

    /// The handle that the back end gets: 0 for an implicit list.
    #[doc(hidden)]
    fn raw(commands: Self::Commands) -> u64;
}

/// One device, open for counting.
pub struct Context<A> {
    device: Device,
    api: PhantomData<A>,
}

impl<A: Api> Context<A> {
    #[doc(hidden)]
    pub fn new(backend: impl Backend) -> Self {
        Self { device: Device::new(backend), api: PhantomData }
    }

    /// The same device without the API's types.
    #[doc(hidden)]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The counters of discrete samples.
    pub fn catalog(&self) -> Result<Arc<Catalog>> {
        self.catalog_for(SampleType::Discrete)
    }

    /// The counters that samples of this type can hold, or why the device has no such samples.
    pub fn catalog_for(&self, sample_type: SampleType) -> Result<Arc<Catalog>> {
        self.device.catalog(sample_type)
    }

    /// Adds the counters of a catalog file to those of discrete samples. `file` is for messages.
    pub fn define(&self, file: &str, text: &str) -> Result<()> {
        self.define_for(SampleType::Discrete, file, text)
    }

    /// Adds the counters of a catalog file to those of this sample type.
    pub fn define_for(&self, sample_type: SampleType, file: &str, text: &str) -> Result<()> {
        self.device.define(sample_type, file, text)
    }

    /// Plans discrete samples of these counters. Results come in this order.
    pub fn plan(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Plan> {
        self.plan_for(SampleType::Discrete, names)
    }

    /// Plans samples of any type. Streaming counters must fit one pass.
    pub fn plan_for(
        &self,
        sample_type: SampleType,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Plan> {
        let counters = self.catalog_for(sample_type)?.find_all(names).map_err(explain_portable)?;
        self.device.plan(sample_type, counters)
    }

    /// Plans instruction-level samples, which have no counters.
    pub fn plan_instructions(&self) -> Result<Plan> {
        self.device.plan(SampleType::Instructions, Vec::new())
    }

    /// Sets how passes are planned from now on.
    pub fn set_plan_options(&self, options: PlanOptions) {
        self.device.set_plan_options(options);
    }

    /// Begins a session. A plan serves any number of them, at once or in turn.
    pub fn session(&self, plan: &Plan) -> Result<Session<A>> {
        self.session_with(plan, &Settings::default())
    }

    /// Begins a session with an interval, memory limits or thread trace settings.
    pub fn session_with(&self, plan: &Plan, settings: &Settings) -> Result<Session<A>> {
        let handle = SessionHandle::running(&self.device, plan, settings)?;
        Ok(Session { handle, passes: plan.passes().len(), api: PhantomData })
    }

    /// A session whose counters are enabled one by one, and which can be reset and used again.
    pub fn create_session(&self, sample_type: SampleType) -> Result<SessionHandle> {
        self.device.create_session(sample_type)
    }

    /// Sets the clocks until the context and its sessions are dropped, where the driver can.
    pub fn set_clock_mode(&self, mode: ClockMode) -> Result<()> {
        self.device.set_clock_mode(mode)
    }
}

/// A portable name is no misspelling: the device lacks the hardware counters behind it.
fn explain_portable(error: Error) -> Error {
    match error {
        Error::UnknownCounter { name, .. }
            if PORTABLE_HARDWARE.iter().any(|own| own.eq_ignore_ascii_case(&name)) =>
        {
            let reason = "samples of this type have no hardware counter for it: `gputally devices` says why, and which types have";
            Error::CounterUnavailable { name, reason: reason.into() }
        }
        other => other,
    }
}

/// A running session. Repeat the work once for each of its passes, then end it.
pub struct Session<A> {
    handle: SessionHandle,
    passes: usize,
    api: PhantomData<A>,
}

impl<A: Api> Session<A> {
    /// The passes. They may be recorded in any order, or at once.
    pub fn passes(&self) -> impl ExactSizeIterator<Item = Pass<'_, A>> {
        (0..self.passes).map(|index| Pass { session: self, index })
    }

    /// Ends the session, if every pass holds the same samples.
    pub fn end(self) -> Result<Pending<A>> {
        self.handle.end()?;
        Ok(Pending { handle: self.handle, api: PhantomData })
    }
}

/// One repetition of the work.
pub struct Pass<'s, A> {
    session: &'s Session<A>,
    index: usize,
}

impl<'s, A: Api> Pass<'s, A> {
    /// Which pass this is, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Begins sampling on a primary command list. Lists may record on different threads at once.
    pub fn command_list(&self, commands: A::Commands) -> Result<CommandList<'s, A>> {
        self.list(commands, ListKind::Primary).map(CommandList)
    }

    /// Begins sampling on a secondary command list. Its samples are read through
    /// [`CommandList::copy_samples`].
    pub fn secondary_list(&self, commands: A::Commands) -> Result<SecondaryList<'s, A>> {
        self.list(commands, ListKind::Secondary).map(SecondaryList)
    }

    fn list(&self, commands: A::Commands, kind: ListKind) -> Result<List<'s, A>> {
        let handle = self.session.handle.begin_list(self.index, A::raw(commands), kind)?;
        Ok(List { handle, session: PhantomData })
    }

    /// Whether the lists recorded so far have ended and have their values. It does not block.
    pub fn is_complete(&self) -> Result<bool> {
        self.session.handle.is_pass_complete(self.index)
    }
}

struct List<'s, A> {
    handle: ListHandle,
    session: PhantomData<&'s Session<A>>,
}

impl<A> List<'_, A> {
    /// Runs `work` in the sample just begun. If `work` panics, the sample stays open and so fails
    /// the session.
    fn enclose<T>(&mut self, work: impl FnOnce() -> T) -> Result<T> {
        let output = work();
        self.handle.end_sample()?;
        Ok(output)
    }
}

/// A primary command list that is being sampled.
#[must_use = "a list that is not ended fails its session"]
pub struct CommandList<'s, A>(List<'s, A>);

impl<A> CommandList<'_, A> {
    /// Counts the commands that `work` records.
    pub fn sample<T>(&mut self, id: SampleId, work: impl FnOnce() -> T) -> Result<T> {
        self.0.handle.begin_sample(id)?;
        self.0.enclose(work)
    }

    /// Adds the commands that `work` records to a sample of another primary list of this pass.
    pub fn continue_sample<T>(&mut self, id: SampleId, work: impl FnOnce() -> T) -> Result<T> {
        self.0.handle.continue_sample(id)?;
        self.0.enclose(work)
    }

    /// Keeps the samples of `secondary` under new ids. Call it after each execution of that list.
    pub fn copy_samples(
        &mut self,
        secondary: &SecondaryList<'_, A>,
        ids: &[SampleId],
    ) -> Result<()> {
        self.0.handle.copy_samples(&secondary.0.handle, ids)
    }

    /// Ends sampling on this list. Call it before the API's own end of the list.
    pub fn end(self) -> Result<()> {
        self.0.handle.end()
    }
}

/// A secondary command list that is being sampled, or has been.
#[must_use = "a list that is not ended fails its session"]
pub struct SecondaryList<'s, A>(List<'s, A>);

impl<A> SecondaryList<'_, A> {
    /// Counts the commands that `work` records.
    pub fn sample<T>(&mut self, id: SampleId, work: impl FnOnce() -> T) -> Result<T> {
        self.0.handle.begin_sample(id)?;
        self.0.enclose(work)
    }

    /// Ends sampling on this list, after which its samples can be copied.
    pub fn end(&mut self) -> Result<()> {
        self.0.handle.end()
    }
}

/// An ended session, whose results are still to come.
pub struct Pending<A> {
    handle: SessionHandle,
    api: PhantomData<A>,
}

impl<A> Pending<A> {
    /// The results, if they are ready. It does not block.
    pub fn poll(&self) -> Result<Option<Results>> {
        self.handle.poll()
    }

    /// Whether one pass has its values. It does not block.
    pub fn is_pass_complete(&self, pass: usize) -> Result<bool> {
        self.handle.is_pass_complete(pass)
    }

    /// Waits for the results. After a timeout, it can be called again.
    pub fn wait(&self, timeout: Duration) -> Result<Results> {
        self.handle.wait(timeout)
    }
}
