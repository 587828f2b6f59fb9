//! A session that takes calls in any order, from any thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use super::run::SessionRun;
use super::{Device, ListHandle, ListKind, Results, SampleId, SampleType, Settings};
use crate::{Catalog, Counter, Error, Plan, Result};

/// The longest sleep between two polls, which bounds how late a wait returns.
const LONGEST_NAP: Duration = Duration::from_micros(200);

/// Where a session is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SessionState {
    /// Counters and settings can change.
    NotStarted,
    /// Command lists can be recorded.
    Running,
    /// Ended, with results still to come.
    Pending,
    /// The results are in.
    Collected,
}

/// The enabled counters, their plan, and the samples recorded for them.
pub struct SessionHandle {
    // Declared first, so that the back end's session is dropped before its device.
    inner: RwLock<Inner>,
    catalog: Arc<Catalog>,
    device: Device,
}

#[derive(Default)]
struct Inner {
    enabled: Vec<Arc<Counter>>,
    enabled_names: rustc_hash::FxHashSet<Arc<str>>,
    /// The plan of `enabled`, made when it is first needed.
    plan: Option<Plan>,
    settings: Settings,
    phase: Phase,
}

#[derive(Default)]
enum Phase {
    #[default]
    NotStarted,
    Running(SessionRun),
    Pending(SessionRun),
    Collected(Results),
}

impl SessionHandle {
    pub(super) fn new(device: Device, catalog: Arc<Catalog>) -> Self {
        Self { inner: RwLock::default(), catalog, device }
    }

    /// A running session of a plan that is made already.
    pub(super) fn running(device: &Device, plan: &Plan, settings: &Settings) -> Result<Self> {
        let session = match device.create_session(plan.sample_type()) {
            Ok(session) if plan.is_from(&session.catalog) => session,
            _ => return Err(Error::ForeignPlan),
        };
        session.configure(|own| own.clone_from(settings))?;
        session.inner.write().enabled = plan.counters().to_vec();
        session.inner.write().plan = Some(plan.clone());
        session.begin()?;
        Ok(session)
    }

    /// What the samples hold.
    pub fn sample_type(&self) -> SampleType {
        self.catalog.sample_type()
    }

    /// The counters that can be enabled.
    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    /// Where the session is in its life.
    pub fn state(&self) -> SessionState {
        match self.inner.read().phase {
            Phase::NotStarted => SessionState::NotStarted,
            Phase::Running(_) => SessionState::Running,
            Phase::Pending(_) => SessionState::Pending,
            Phase::Collected(_) => SessionState::Collected,
        }
    }

    /// Enables the counter with this name.
    pub fn enable(&self, name: &str) -> Result<()> {
        self.enable_with(|| self.catalog.find(name))
    }

    /// Enables the counter at this index of the catalog.
    pub fn enable_index(&self, index: usize) -> Result<()> {
        self.enable_with(|| self.catalog.get(index))
    }

    fn enable_with(&self, find: impl FnOnce() -> Result<Arc<Counter>>) -> Result<()> {
        let mut inner = self.inner.write();
        inner.check_not_started()?;
        let sample_type = self.sample_type();
        if sample_type == SampleType::Instructions {
            return Err(Error::WrongSampleType { sample_type, what: "counters" });
        }
        let counter = find()?;
        if inner.enabled_names.contains(&counter.name) {
            return Err(Error::AlreadyEnabled(counter.name().into()));
        }
        inner.plan = if sample_type.streams() {
            let with_it = inner.enabled.iter().chain([&counter]).cloned().collect();
            Some(self.device.plan(sample_type, with_it)?)
        } else {
            None
        };
        inner.enabled_names.insert(Arc::clone(&counter.name));
        inner.enabled.push(counter);
        Ok(())
    }

    /// Disables the counter with this name.
    pub fn disable(&self, name: &str) -> Result<()> {
        self.disable_with(|| self.catalog.find(name))
    }

    /// Disables the counter at this index of the catalog.
    pub fn disable_index(&self, index: usize) -> Result<()> {
        self.disable_with(|| self.catalog.get(index))
    }

    fn disable_with(&self, find: impl FnOnce() -> Result<Arc<Counter>>) -> Result<()> {
        let mut inner = self.inner.write();
        inner.check_not_started()?;
        let counter = find()?;
        if !inner.enabled_names.remove(&counter.name) {
            return Err(Error::NotEnabled(counter.name().into()));
        }
        inner.enabled.retain(|enabled| enabled.name != counter.name);
        inner.plan = None;
        Ok(())
    }

    /// Disables every counter.
    pub fn disable_all(&self) -> Result<()> {
        let mut inner = self.inner.write();
        inner.check_not_started()?;
        *inner = Inner { settings: inner.settings.clone(), ..Inner::default() };
        Ok(())
    }

    /// The enabled counters, in the order enabled. [`Catalog::index_of`] gives their indices.
    pub fn enabled(&self) -> Vec<Arc<Counter>> {
        self.inner.read().enabled.clone()
    }

    /// Whether this counter is enabled.
    pub fn is_enabled(&self, counter: &Counter) -> bool {
        self.inner.read().enabled_names.contains(&counter.name)
    }

    /// The settings of a streaming or instruction-level session.
    pub fn settings(&self) -> Settings {
        self.inner.read().settings.clone()
    }

    /// Changes the settings.
    pub fn configure(&self, change: impl FnOnce(&mut Settings)) -> Result<()> {
        let mut inner = self.inner.write();
        inner.check_not_started()?;
        let mut settings = inner.settings.clone();
        change(&mut settings);
        settings.check()?;
        inner.settings = settings;
        Ok(())
    }

    /// The plan of the enabled counters, in any state.
    pub fn plan(&self) -> Result<Plan> {
        self.plan_of(&mut self.inner.write())
    }

    fn plan_of(&self, inner: &mut Inner) -> Result<Plan> {
        if let Some(plan) = &inner.plan {
            return Ok(plan.clone());
        }
        let plan = self.device.plan(self.sample_type(), inner.enabled.clone())?;
        Ok(inner.plan.insert(plan).clone())
    }

    /// How many times the work must be repeated: 0 while no counters are enabled.
    pub fn pass_count(&self) -> Result<usize> {
        match self.plan() {
            Err(Error::NoCounters) => Ok(0),
            plan => Ok(plan?.passes().len()),
        }
    }

    /// Begins the session.
    pub fn begin(&self) -> Result<()> {
        let mut inner = self.inner.write();
        if !matches!(inner.phase, Phase::NotStarted) {
            return Err(Error::SessionAlreadyStarted);
        }
        let plan = self.plan_of(&mut inner)?;
        let collector = self.device.backend().start(&plan, &inner.settings)?;
        inner.phase = Phase::Running(SessionRun::new(plan, collector));
        Ok(())
    }

    /// Begins a command list in a pass. `commands` is the API's handle, or 0 for its implicit list.
    pub fn begin_list(&self, pass: usize, commands: u64, kind: ListKind) -> Result<ListHandle> {
        match &self.inner.read().phase {
            Phase::Running(run) => run.begin_list(pass, commands, kind),
            _ => Err(Error::SessionNotStarted),
        }
    }

    /// Ends the session, if every list and sample has ended and every pass holds the same samples.
    pub fn end(&self) -> Result<()> {
        let phase = &mut self.inner.write().phase;
        let Phase::Running(run) = phase else { return Err(Error::SessionNotStarted) };
        run.end()?;
        if let Phase::Running(run) = std::mem::take(phase) {
            *phase = Phase::Pending(run);
        }
        Ok(())
    }

    /// Goes back to the start from any state: no samples, no counters, default settings.
    pub fn reset(&self) {
        *self.inner.write() = Inner::default();
    }

    /// Whether a pass has command lists, and all have ended and have their values. It does not block.
    pub fn is_pass_complete(&self, pass: usize) -> Result<bool> {
        match &self.inner.read().phase {
            Phase::NotStarted => Err(Error::SessionNotStarted),
            Phase::Running(run) | Phase::Pending(run) => run.poll_pass(pass),
            Phase::Collected(results) => results.plan().pass(pass).map(|_| true),
        }
    }

    /// The results of the ended session, if they are ready. It does not block.
    pub fn poll(&self) -> Result<Option<Results>> {
        let phase = &mut self.inner.write().phase;
        match phase {
            Phase::NotStarted => Err(Error::SessionNotStarted),
            Phase::Running(_) => Err(Error::SessionNotEnded),
            Phase::Collected(results) => Ok(Some(results.clone())),
            Phase::Pending(run) => {
                Ok(run.collect()?.inspect(|results| *phase = Phase::Collected(results.clone())))
            }
        }
    }

    /// Waits for the results of the ended session. After a timeout, it can be called again.
    pub fn wait(&self, timeout: Duration) -> Result<Results> {
        let start = Instant::now();
        loop {
            if let Some(results) = self.poll()? {
                return Ok(results);
            }
            match timeout.checked_sub(start.elapsed()) {
                Some(left) => std::thread::sleep(left.min(LONGEST_NAP)),
                None => return Err(Error::Timeout(timeout)),
            }
        }
    }

    /// How many samples the ended session has, with those on secondary lists.
    pub fn sample_count(&self) -> Result<usize> {
        self.with_samples(|samples| Ok(samples.len()))
    }

    /// The id of the ended session's sample at `index`, in the order begun in the first pass.
    pub fn sample_id(&self, index: usize) -> Result<SampleId> {
        self.with_samples(|samples| samples.id_at(index))
    }

    /// Says, without waiting for it, whether the ended session will have a result for this sample.
    pub fn check_sample(&self, id: SampleId) -> Result<()> {
        self.with_samples(|samples| samples.readable(id).map(drop))
    }

    fn with_samples<T>(&self, read: impl FnOnce(&super::list::Samples) -> Result<T>) -> Result<T> {
        match &self.inner.read().phase {
            Phase::NotStarted => Err(Error::SessionNotStarted),
            Phase::Running(_) => Err(Error::SessionNotEnded),
            Phase::Pending(run) => read(&run.first_pass_samples()),
            Phase::Collected(results) => read(results.first_pass_samples()),
        }
    }
}

impl Inner {
    fn check_not_started(&self) -> Result<()> {
        match self.phase {
            Phase::NotStarted => Ok(()),
            _ => Err(Error::ChangeWhileRunning),
        }
    }
}
