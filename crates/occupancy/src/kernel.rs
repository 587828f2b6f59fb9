//! The inputs of the calculator.

use serde::{Deserialize, Serialize};

/// What a kernel uses, and how it is launched. Start from [`Kernel::new`] and set what is known;
/// a resource left at 0 never binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Kernel {
    /// Threads in a workgroup or block.
    pub workgroup: u32,
    /// The largest workgroup that the kernel was compiled for.
    pub launch_bound: Option<u32>,
    /// NVIDIA's registers, or AMD's VGPRs without AGPRs, for each thread.
    pub registers: u32,
    /// AMD's accumulation registers.
    pub agprs: u32,
    /// AMD's scalar registers, with VCC and the other special ones.
    pub sgprs: u32,
    /// The VGPRs that AMD's kernel descriptor gives a wave whatever it uses, as it does under
    /// `amdgpu_waves_per_eu`; 0 if it gives no more than that.
    pub allotted_vgprs: u32,
    /// The same for SGPRs.
    pub allotted_sgprs: u32,
    /// Whether a wave has SGPRs set aside for ROCm's trap handler. A Vulkan shader's has none.
    pub has_trap_handler: bool,
    /// Static LDS or shared memory for each workgroup, without NVIDIA's reserved 1 KiB.
    pub shared_bytes: u32,
    /// LDS or shared memory given at launch.
    pub dynamic_shared_bytes: u32,
    /// NVIDIA's barriers for each block.
    pub barriers: u32,
    /// Lanes in a wave; `None` for the target's default.
    pub wave_size: Option<u32>,
    /// AMD's unit of placement; `None` for the target's default.
    pub mode: Option<Mode>,
    /// NVIDIA's preferred carve-out, in percent of the largest shared memory pool.
    pub carveout: Option<u32>,
    /// The pool that NVIDIA's driver chose for a launch. It takes the place of `carveout`.
    pub shared_pool_bytes: Option<u32>,
    /// Whether an NVIDIA kernel has opted in to more than 48 KiB of shared memory.
    pub shared_opt_in: bool,
}

impl Kernel {
    /// A kernel with this many threads in a workgroup, that uses one barrier and nothing else.
    pub fn new(workgroup: u32) -> Self {
        Self {
            workgroup,
            launch_bound: None,
            registers: 0,
            agprs: 0,
            sgprs: 0,
            allotted_vgprs: 0,
            allotted_sgprs: 0,
            has_trap_handler: true,
            shared_bytes: 0,
            dynamic_shared_bytes: 0,
            barriers: 1,
            wave_size: None,
            mode: None,
            carveout: None,
            shared_pool_bytes: None,
            shared_opt_in: false,
        }
    }

    /// Static and dynamic LDS or shared memory together.
    pub fn total_shared_bytes(&self) -> u32 {
        self.shared_bytes.saturating_add(self.dynamic_shared_bytes)
    }

    /// The same kernel with this much in all. The dynamic part gives way first.
    pub(crate) fn with_total_shared_bytes(mut self, bytes: u32) -> Self {
        self.shared_bytes = self.shared_bytes.min(bytes);
        self.dynamic_shared_bytes = bytes - self.shared_bytes;
        self
    }
}

/// Where an AMD GPU places the waves of one workgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// On one compute unit: the only way before RDNA.
    Cu,
    /// On a workgroup processor of two compute units: RDNA's default.
    Wgp,
}
