//! A device with its catalogs, whatever the API.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{ClockMode, SampleType, SessionHandle};
use crate::backend::Backend;
use crate::{Catalog, Counter, Error, Plan, PlanOptions, Result};

/// One open device. Clones share it, and it closes with the last clone and session.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    backend: Box<dyn Backend>,
    catalogs: Mutex<Catalogs>,
}

#[derive(Default)]
struct Catalogs {
    opened: Vec<(SampleType, Arc<Catalog>)>,
    options: PlanOptions,
}

impl Device {
    /// Puts the session rules over a back end.
    pub fn new(backend: impl Backend) -> Self {
        Self(Arc::new(Shared { backend: Box::new(backend), catalogs: Mutex::default() }))
    }

    pub(super) fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    /// The counters that samples of this type can hold, or why the device has no such samples.
    pub fn catalog(&self, sample_type: SampleType) -> Result<Arc<Catalog>> {
        let opened = &mut self.0.catalogs.lock().opened;
        if let Some((_, catalog)) = opened.iter().find(|(kept, _)| *kept == sample_type) {
            return Ok(Arc::clone(catalog));
        }
        let catalog = Arc::new(self.backend().catalog(sample_type)?.into_own(sample_type));
        opened.push((sample_type, Arc::clone(&catalog)));
        Ok(catalog)
    }

    /// Adds the counters of a catalog file, for sessions made from now on. `file` is for messages.
    pub fn define(&self, sample_type: SampleType, file: &str, text: &str) -> Result<()> {
        self.catalog(sample_type)?;
        let opened = &mut self.0.catalogs.lock().opened;
        for (_, catalog) in opened.iter_mut().filter(|(kept, _)| *kept == sample_type) {
            Arc::make_mut(catalog).define(file, text)?;
        }
        Ok(())
    }

    /// Sets how passes are planned from now on.
    pub fn set_plan_options(&self, options: PlanOptions) {
        self.0.catalogs.lock().options = options;
    }

    /// Plans counters of this sample type's catalog, in smaller passes if the driver refuses one.
    pub fn plan(&self, sample_type: SampleType, counters: Vec<Arc<Counter>>) -> Result<Plan> {
        let catalog = self.catalog(sample_type)?;
        let options = self.0.catalogs.lock().options.clone();
        let accepted = |plan: &Plan| plan.passes().iter().all(|pass| self.backend().accepts(pass));
        for options in [options, PlanOptions::capped_like_gpa()] {
            let plan = Plan::new(&catalog, counters.clone(), &options)?;
            if accepted(&plan) {
                return Ok(plan);
            }
        }
        Err(Error::Driver(
            "the driver refuses a pass of these counters, even a small one: ask for fewer".into(),
        ))
    }

    /// A session that has not begun, with no counters enabled.
    pub fn create_session(&self, sample_type: SampleType) -> Result<SessionHandle> {
        Ok(SessionHandle::new(self.clone(), self.catalog(sample_type)?))
    }

    /// Sets the clocks until the device closes. [`Error::Unsupported`] means that they are as before.
    pub fn set_clock_mode(&self, mode: ClockMode) -> Result<()> {
        self.backend().set_clock_mode(mode)
    }
}
