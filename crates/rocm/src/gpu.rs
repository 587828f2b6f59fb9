//! The GPUs that the runtime has, and why it may have none.

use std::fs::File;
use std::io::ErrorKind;

use gputally_amd::Instinct;
use gputally_core::{Catalog, SampleType};

use crate::{Agent, Error, Hsa, Pool, Result};

const TARGET: u32 = 0;
const KIND: u32 = 17;
const DEVICE_ID: u32 = 0xa000;
const COMPUTE_UNITS: u32 = 0xa002;
const CLOCK_MHZ: u32 = 0xa003;
const NODE: u32 = 0xa004;
const PCI_ADDRESS: u32 = 0xa006;
const MEMORY_BITS: u32 = 0xa007;
const MEMORY_MHZ: u32 = 0xa008;
const PRODUCT: u32 = 0xa009;
const SHADER_ENGINES: u32 = 0xa00c;
const UUID: u32 = 0xa011;
const DIES: u32 = 0xa111;

const KIND_CPU: u32 = 0;
const KIND_GPU: u32 = 1;

/// A GPU, or one partition of it.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// Its place among the GPUs that this process sees.
    pub index: u32,
    /// Its handle.
    pub agent: Agent,
    /// The product's name.
    pub name: String,
    /// Such as `gfx942`.
    pub target: String,
    /// The same in every process: its serial number, PCI address and node.
    pub uuid: [u8; 16],
    /// Compute units.
    pub compute_units: u32,
    /// Their highest clock.
    pub clock_hz: u64,
    /// The memory's highest bandwidth, for a whole Instinct GPU.
    pub peak_dram_bytes_per_s: Option<f64>,
    /// Its memory.
    pub pools: Vec<Pool>,
    instinct: Option<Instinct>,
}

impl Hsa {
    /// Every GPU that this process may use.
    pub fn gpus(&self) -> Vec<Gpu> {
        let agents = self.agents().into_iter().filter(|&it| self.number(it, KIND) == KIND_GPU);
        (0..).zip(agents).map(|(index, agent)| self.describe(index, agent)).collect()
    }

    /// The host's pool that GPUs do not cache.
    pub(crate) fn uncached_pool(&self) -> Option<Pool> {
        const FOR_KERNEL_ARGUMENTS: u32 = 1;
        let cpus = self.agents().into_iter().filter(|&it| self.number(it, KIND) == KIND_CPU);
        let mut pools = cpus.flat_map(|cpu| self.pools(cpu));
        pools.find(|(_, flags)| flags & FOR_KERNEL_ARGUMENTS != 0).map(|(pool, _)| pool)
    }

    fn number(&self, agent: Agent, question: u32) -> u32 {
        let [a, b, c, d, ..] = self.agent_info(agent, question);
        u32::from_ne_bytes([a, b, c, d])
    }

    fn text(&self, agent: Agent, question: u32) -> String {
        let bytes = self.agent_info(agent, question);
        String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
    }

    fn describe(&self, index: u32, agent: Agent) -> Gpu {
        let number = |question| self.number(agent, question);
        let (target, product) = (self.text(agent, TARGET), self.text(agent, PRODUCT));
        let serial = u64::from_str_radix(self.text(agent, UUID).trim_start_matches("GPU-"), 16);
        let place = u64::from(number(PCI_ADDRESS)) << 32 | u64::from(number(NODE));
        let compute_units = number(COMPUTE_UNITS);

        let listed = Instinct::from_device_id(number(DEVICE_ID)).filter(|it| it.target == target);
        // HBM2e moves two bits on a pin in each cycle of the clock that is reported, and HBM3 four.
        let bits_per_cycle = if target == "gfx90a" { 2.0 } else { 4.0 };
        let bits_per_s = f64::from(number(MEMORY_BITS)) * f64::from(number(MEMORY_MHZ)) * 1e6;
        let is_whole = listed.as_ref().is_some_and(|it| it.compute_units == compute_units);
        let (dies, shader_engines) = (number(DIES).max(1), number(SHADER_ENGINES));
        let sized = |like| Instinct { dies, shader_engines, compute_units, ..like };
        Gpu {
            index,
            agent,
            name: if product.is_empty() { format!("AMD {target}") } else { product },
            uuid: (u128::from(serial.unwrap_or(0)) << 64 | u128::from(place)).to_be_bytes(),
            compute_units,
            clock_hz: u64::from(number(CLOCK_MHZ)) * 1_000_000,
            peak_dram_bytes_per_s: Some(bits_per_s * bits_per_cycle / 8.0)
                .filter(|&bytes| is_whole && bytes > 0.0),
            pools: self.pools(agent).into_iter().map(|(pool, _)| pool).collect(),
            instinct: listed.or_else(|| Instinct::from_name(&target)).map(sized),
            target,
        }
    }
}

impl Gpu {
    /// The chip as its counters' catalog knows it, at the size that the runtime reports.
    pub fn instinct(&self) -> Result<&Instinct> {
        self.instinct.as_ref().ok_or_else(|| {
            let known = Instinct::TARGETS.join(", ");
            Error::new(
                format!(
                    "under ROCm gputally has counters for {known}, and not for {}",
                    self.target
                ),
                "a Radeon's can be had through Vulkan",
            )
        })
    }

    /// Its hardware counters.
    pub fn catalog(&self) -> Result<Catalog> {
        Ok(self.instinct()?.catalog(SampleType::Discrete)?)
    }
}

/// Why this user cannot reach ROCm's kernel driver, if that is so.
pub fn driver_fault() -> Option<Error> {
    let error = File::options().read(true).write(true).open("/dev/kfd").err()?;
    Some(match error.kind() {
        ErrorKind::PermissionDenied => Error::new(
            "this user may not open /dev/kfd",
            "run `sudo usermod -aG render,video $USER`, and log in again",
        ),
        _ => Error::new(
            format!("/dev/kfd does not open ({error})"),
            "load the amdgpu driver, and give a container `--device /dev/kfd --device /dev/dri`",
        ),
    })
}
