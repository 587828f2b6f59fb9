//! Lists a GPU's counters, and starts the collector that a plan needs.

use std::sync::{Arc, OnceLock};

use gputally_core::backend::{Backend, Collector};
use gputally_core::{Catalog, Error, Plan, Result, SampleType, Settings};
use gputally_nvidia::cupti::{Chip, Collection, Cupti, LineTables, candidates};
use gputally_nvidia::{Context, Driver, Gpu};
use parking_lot::Mutex;

use crate::{discrete, instructions, times, unsupported};

pub struct CudaBackend {
    driver: &'static Driver,
    gpu: Gpu,
    /// `None` for a GPU that is only listed.
    context: Option<Context>,
    cupti: OnceLock<Result<&'static Cupti>>,
    chip: OnceLock<Result<Arc<Chip>>>,
    line_tables: OnceLock<Arc<Mutex<LineTables>>>,
}

/// The context that a session counts in.
#[derive(Clone, Copy)]
pub struct Target {
    driver: &'static Driver,
    pub context: Context,
}

impl Target {
    /// Waits for the context's work so far.
    pub fn synchronize(self) -> Result<()> {
        if self.driver.current()?.0 != self.context {
            return Err(Error::WrongList(
                "the session's CUDA context is not current on this thread",
            ));
        }
        Ok(self.driver.synchronize()?)
    }
}

impl CudaBackend {
    pub fn new(driver: &'static Driver, gpu: Gpu, context: Option<Context>) -> Self {
        let (cupti, chip, line_tables) = Default::default();
        Self { driver, gpu, context, cupti, chip, line_tables }
    }

    pub fn line_tables(&self) -> Result<Arc<Mutex<LineTables>>> {
        let cupti = self.cupti()?;
        Ok(Arc::clone(
            self.line_tables.get_or_init(|| Arc::new(Mutex::new(LineTables::new(cupti)))),
        ))
    }

    fn cupti(&self) -> Result<&'static Cupti> {
        self.cupti.get_or_init(|| Cupti::find(&candidates(&[], None)).map_err(unsupported)).clone()
    }

    fn chip(&self) -> Result<Arc<Chip>> {
        let open = || {
            let (cupti, index) = (self.cupti()?, self.gpu.index);
            let chip = match self.context {
                Some(context) => Chip::for_ranges(cupti, context, index),
                // The sampler needs no context, and shows whether this user may count at all.
                None => Chip::for_samples(cupti, index)
                    .and_then(|chip| Chip::named(cupti, chip.name(), Collection::Ranges)),
            };
            chip.map(Arc::new).map_err(unsupported)
        };
        self.chip.get_or_init(open).clone()
    }
}

impl Backend for CudaBackend {
    fn catalog(&self, sample_type: SampleType) -> Result<Catalog> {
        match sample_type {
            SampleType::Discrete => Ok(gputally_nvidia::catalog(&self.chip()?, None)),
            SampleType::Instructions => self.chip().map(|_| Catalog::new()),
            _ => Err(Error::Unsupported(
                "an NVIDIA GPU cannot stream counters while it samples instructions".into(),
            )),
        }
    }

    fn start(&self, plan: &Plan, settings: &Settings) -> Result<Box<dyn Collector>> {
        let context = self.context.ok_or(Error::Unsupported("this GPU has no context".into()))?;
        let target = Target { driver: self.driver, context };
        if plan.sample_type() == SampleType::Instructions {
            return instructions::start(
                target,
                self.cupti()?,
                &self.gpu,
                settings,
                self.line_tables()?,
            );
        }
        match plan.pass(0)?.driver_job() {
            Some(job) => discrete::start(target, self.cupti()?, &*self.chip()?, &self.gpu, job),
            None => Ok(Box::new(times::Times(target))),
        }
    }
}
