//! Puts a device's ways of counting together as one back end.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use ash::vk::{self, Handle};
use gputally_core::backend::{Backend, Collector, Recorder};
use gputally_core::{
    Catalog, ClockMode, Error, Event, Hardware, ListKind, PassPlan, Plan, PlanOptions, Result,
    SampleType, Settings, vendor,
};

use crate::amd::{self, Amd, AmdPass};
use crate::driver::Driver;
use crate::joined::{JoinedPass, JoinedRecorder};
use crate::performance::Performance;
use crate::queries::{self, QueryPass, QueryRecorder, Stock};
use crate::{Handles, Options};

const NO_STREAMS: &str =
    "only NVIDIA's driver, and AMD's with VK_AMD_gpa_interface, stream counters";
const NO_TRACES: &str =
    "on Vulkan, only AMD's driver with VK_AMD_gpa_interface traces instructions";

/// Collects some or all of one pass's events.
pub(crate) trait Source: Send + Sync {
    fn begin_list(
        self: Arc<Self>,
        commands: vk::CommandBuffer,
        kind: ListKind,
    ) -> Result<Box<dyn Recorder>>;
}

pub(crate) struct VulkanBackend {
    pub driver: Arc<Driver>,
    pub amd: Option<Arc<Amd>>,
    stock: Arc<Stock>,
    performance: Result<Arc<Performance>, String>,
    /// The blocks of the discrete catalog, once that is made.
    hardware: OnceLock<Arc<Hardware>>,
}

impl VulkanBackend {
    /// # Safety
    /// That of [`Context::from_handles`](crate::Context::from_handles).
    pub unsafe fn open(handles: &Handles, options: &Options) -> Result<Self> {
        // SAFETY: the caller's contract.
        let driver = Arc::new(unsafe { Driver::open(handles, options) }?);
        Ok(Self {
            amd: Amd::open(&driver).map(Arc::new),
            stock: Arc::new(Stock::new(Arc::clone(&driver))),
            performance: Performance::open(&driver).map(Arc::new),
            hardware: OnceLock::new(),
            driver,
        })
    }

    /// Where discrete samples get hardware counters, and their catalog; or why they get none.
    pub fn hardware_counters(&self) -> Result<(&'static str, Catalog)> {
        match (self.amd.as_ref().map(|amd| amd.catalog(SampleType::Discrete)), &self.performance) {
            (Some(Ok(catalog)), _) => Ok(("VK_AMD_gpa_interface", catalog)),
            (_, Ok(performance)) => Ok(("VK_KHR_performance_query", performance.catalog())),
            (Some(Err(error)), _) => Err(error),
            (None, Err(_)) if self.driver.support.offers(amd::ffi::NAME) => {
                Err(Error::Unsupported(self.driver.lacks(amd::ffi::NAME)))
            }
            (None, Err(cause)) => {
                Err(Error::Unsupported(format!("{cause}{}", self.hardware_advice())))
            }
        }
    }

    fn hardware_advice(&self) -> &'static str {
        let support = &self.driver.support;
        match support.properties.vendor_id {
            _ if support.offers(ash::khr::performance_query::NAME) => "",
            _ if support.properties.device_type == vk::PhysicalDeviceType::CPU => {
                ", since it runs on the CPU: use a GPU"
            }
            vendor::AMD => {
                " for this chip: use a newer Mesa, or a driver of AMD's that has VK_AMD_gpa_interface"
            }
            vendor::INTEL => {
                " for this user: run `sudo sysctl dev.i915.perf_stream_paranoid=0`, or on the xe \
                 kernel driver `sudo sysctl dev.xe.observation_paranoid=0`"
            }
            vendor::NVIDIA => ": use streaming samples, which have NVIDIA's hardware counters",
            _ => "",
        }
    }

    fn amd(&self, sample_type: SampleType) -> Result<&Arc<Amd>> {
        self.amd.as_ref().ok_or_else(|| {
            Error::Unsupported(match self.driver.support.offers(amd::ffi::NAME) {
                true => self.driver.lacks(amd::ffi::NAME),
                false if sample_type.traces() => NO_TRACES.into(),
                false => NO_STREAMS.into(),
            })
        })
    }

    fn source(&self, plan: &Plan, pass: &PassPlan, settings: &Settings) -> Result<Arc<dyn Source>> {
        let sample_type = plan.sample_type();
        let queries = || {
            QueryPass::new(&self.stock, self.performance.as_ref().ok(), pass.events()).map(Arc::new)
        };
        let hardware = || {
            AmdPass::new(self.amd(sample_type)?, plan.hardware(), pass, sample_type, settings)
                .map(Arc::new)
        };
        let widths = [pass.events().len() - hardware_events(pass), hardware_events(pass)];
        Ok(match widths {
            [_, 0] if sample_type == SampleType::Discrete => queries()?,
            [0, _] => hardware()?,
            _ => Arc::new(JoinedPass { queries: queries()?, hardware: hardware()?, widths }),
        })
    }
}

fn hardware_events(pass: &PassPlan) -> usize {
    pass.events().iter().filter(|event| matches!(event, Event::Hardware(_))).count()
}

impl Backend for VulkanBackend {
    fn catalog(&self, sample_type: SampleType) -> Result<Catalog> {
        if sample_type != SampleType::Discrete {
            return self.amd(sample_type)?.catalog(sample_type);
        }
        let mut catalog = self.hardware_counters().map(|(_, catalog)| catalog).unwrap_or_default();
        catalog.add_queries(|query| queries::availability(&self.driver, query));
        self.hardware.get_or_init(|| Arc::clone(catalog.hardware()));
        Ok(catalog)
    }

    fn start(&self, plan: &Plan, settings: &Settings) -> Result<Box<dyn Collector>> {
        let sources = plan.passes().iter().map(|pass| self.source(plan, pass, settings));
        Ok(Box::new(Passes(sources.collect::<Result<_>>()?)))
    }

    /// Only a pass larger than GPUPerfAPI's is in doubt, since AMD tests its drivers with those.
    fn accepts(&self, pass: &PassPlan) -> bool {
        let cap = PlanOptions::capped_like_gpa().max_events_per_pass.unwrap_or(usize::MAX);
        match (&self.amd, self.hardware.get()) {
            (Some(amd), Some(hardware)) if hardware_events(pass) > cap => {
                let pass =
                    AmdPass::new(amd, hardware, pass, SampleType::Discrete, &Settings::default());
                pass.and_then(AmdPass::try_out).is_ok()
            }
            _ => true,
        }
    }

    fn set_clock_mode(&self, mode: ClockMode) -> Result<()> {
        let unchanged = || Error::Unsupported("only VK_AMD_gpa_interface can set clocks".into());
        self.amd.as_ref().ok_or_else(unchanged)?.set_clock_mode(mode)
    }
}

impl Drop for VulkanBackend {
    fn drop(&mut self) {
        self.performance.iter().for_each(|performance| performance.unlock());
    }
}

struct Passes(Vec<Arc<dyn Source>>);

impl Collector for Passes {
    fn begin_list(&self, pass: usize, commands: u64, kind: ListKind) -> Result<Box<dyn Recorder>> {
        if commands == 0 {
            return Err(Error::WrongList("the command buffer is null"));
        }
        Arc::clone(&self.0[pass]).begin_list(vk::CommandBuffer::from_raw(commands), kind)
    }
}

/// Records into `commands` what readies a list for another execution, to be submitted just before
/// it. This is for a list that is submitted again while it is pending, and so cannot be read first.
///
/// # Safety
/// `recorder` is an ended primary list of a context with [`Options::resubmitted`]. `commands` is
/// another command buffer of its queue family, being recorded and outside a render pass.
pub unsafe fn record_reset(recorder: &dyn Recorder, commands: vk::CommandBuffer) {
    let any: &dyn Any = recorder;
    let queries = any.downcast_ref().map_or(recorder, JoinedRecorder::queries);
    if let Some(queries) = (queries as &dyn Any).downcast_ref::<QueryRecorder>() {
        // SAFETY: the caller's contract.
        unsafe { queries.record_reset(commands) };
    }
}
