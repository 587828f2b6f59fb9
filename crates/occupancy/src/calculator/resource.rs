//! The things that a unit can run out of.

use serde::{Serialize, Serializer};

use crate::Kernel;

/// Something that limits how many workgroups are resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Resource {
    /// AMD's wave slots.
    Waves,
    /// AMD's vector registers, with the AGPRs where the two share a file.
    Vgprs,
    /// AMD's accumulation registers, where they have a file of their own.
    Agprs,
    /// AMD's scalar registers.
    Sgprs,
    /// AMD's local data share.
    Lds,
    /// NVIDIA's warp slots: Nsight Compute's `launch__occupancy_limit_warps`.
    Warps,
    /// NVIDIA's registers: `launch__occupancy_limit_registers`.
    Registers,
    /// NVIDIA's shared memory: `launch__occupancy_limit_shared_mem`.
    Shared,
    /// NVIDIA's block slots: `launch__occupancy_limit_blocks`.
    Blocks,
    /// Either vendor's barriers: `launch__occupancy_limit_barriers`.
    Barriers,
}

impl Resource {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        self.names().0
    }

    /// Its name in a sentence.
    pub fn label(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Waves => ("waves", "wave slots"),
            Self::Vgprs => ("vgprs", "VGPRs"),
            Self::Agprs => ("agprs", "AGPRs"),
            Self::Sgprs => ("sgprs", "SGPRs"),
            Self::Lds => ("lds", "LDS"),
            Self::Warps => ("warps", "warp slots"),
            Self::Registers => ("registers", "registers"),
            Self::Shared => ("shared", "shared memory"),
            Self::Blocks => ("blocks", "block slots"),
            Self::Barriers => ("barriers", "barriers"),
        }
    }

    /// The kernel's input that spends this resource. For slots, that is the workgroup size.
    pub(crate) fn input(self, kernel: &Kernel) -> u32 {
        match self {
            Self::Waves | Self::Warps | Self::Blocks => kernel.workgroup,
            Self::Vgprs | Self::Registers => kernel.registers,
            Self::Agprs => kernel.agprs,
            Self::Sgprs => kernel.sgprs,
            Self::Lds | Self::Shared => kernel.total_shared_bytes(),
            Self::Barriers => kernel.barriers,
        }
    }

    pub(crate) fn with_input(self, kernel: &Kernel, value: u32) -> Kernel {
        match self {
            Self::Waves | Self::Warps | Self::Blocks => Kernel { workgroup: value, ..*kernel },
            Self::Vgprs | Self::Registers => Kernel { registers: value, ..*kernel },
            Self::Agprs => Kernel { agprs: value, ..*kernel },
            Self::Sgprs => Kernel { sgprs: value, ..*kernel },
            Self::Lds | Self::Shared => kernel.with_total_shared_bytes(value),
            Self::Barriers => Kernel { barriers: value, ..*kernel },
        }
    }
}

impl Serialize for Resource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// What one resource allows, were it the only limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limit {
    /// The resource.
    pub resource: Resource,
    /// What the kernel asks for: registers for each thread; bytes, barriers or slots for each
    /// workgroup. AGPRs count as VGPRs where they share a file.
    pub used: u32,
    /// The same as the hardware rounds it up, with any reserve.
    pub allocated: u32,
    /// The most that a kernel can ask for, and still launch with this workgroup size and mode.
    pub most: u32,
    /// The workgroups that fit; `None` if the kernel takes none of the resource.
    pub groups: Option<u32>,
}

impl Limit {
    /// `fit` gives the workgroups that fit when each is allocated that much, which is never 0.
    pub(super) fn new(
        resource: Resource,
        used: u32,
        allocated: u32,
        most: u32,
        fit: impl FnOnce(u32) -> u32,
    ) -> Self {
        let groups = if used > most { Some(0) } else { (allocated > 0).then(|| fit(allocated)) };
        Self { resource, used, allocated, most, groups }
    }
}
