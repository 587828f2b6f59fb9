//! The calculator: each resource allows some number of workgroups, and the least one holds.

pub(crate) mod amd;
pub(crate) mod nvidia;
mod resource;
mod steps;

use std::fmt;

pub use resource::{Limit, Resource};
pub use steps::{Change, Step};

use crate::target::Limits as Architecture;
use crate::{Error, Kernel, Mode, Target};

/// Both vendors' largest workgroup.
pub(crate) const MAX_WORKGROUP: u32 = 1024;

type Limits = [Option<Limit>; 6];

/// The CU, WGP or SM as one kernel sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unit {
    mode: Option<Mode>,
    wave_size: u32,
    simds: u32,
    wave_slots: u32,
    shared_pool_bytes: u32,
}

impl Unit {
    fn waves_in(&self, threads: u32) -> u32 {
        threads.div_ceil(self.wave_size)
    }
}

/// What fits of one kernel on one CU, WGP or SM. NVIDIA's warps are waves here, and its blocks
/// are groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    target: Target,
    kernel: Kernel,
    unit: Unit,
    groups: u32,
}

impl Occupancy {
    pub(crate) fn new(target: Target, kernel: &Kernel) -> Result<Self, Error> {
        if kernel.workgroup == 0 {
            return Err(Error::Input("a workgroup needs at least one thread".into()));
        }
        match target.limits {
            Architecture::Amd(arch) => amd::check(target, arch, kernel)?,
            Architecture::Nvidia(_) => nvidia::check(target, kernel)?,
        }
        Ok(Self::of_checked(target, *kernel))
    }

    fn of_checked(target: Target, kernel: Kernel) -> Self {
        let unit = match target.limits {
            Architecture::Amd(arch) => amd::unit(arch, &kernel),
            Architecture::Nvidia(arch) => nvidia::unit(arch, &kernel),
        };
        let mut answer = Self { target, kernel, unit, groups: 0 };
        answer.groups = answer.limits().filter_map(|limit| limit.groups).min().unwrap_or(0);
        answer
    }

    /// The answer with one input changed, and all else the same.
    pub(crate) fn with_input(&self, resource: Resource, value: u32) -> Self {
        Self::of_checked(self.target, resource.with_input(&self.kernel, value))
    }

    /// The answer to vary inputs from. NVIDIA's driver sizes the pool to suit each launch, so a
    /// recorded pool is kept only where it is what holds the kernel back.
    pub(crate) fn baseline(&self) -> Self {
        let freed =
            Self::of_checked(self.target, Kernel { shared_pool_bytes: None, ..self.kernel });
        if freed.groups == self.groups { freed } else { *self }
    }

    /// The target that was asked about.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The kernel that was asked about.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The workgroups that fit at once; 0 if the kernel cannot launch.
    pub fn resident_groups(&self) -> u32 {
        self.groups
    }

    /// The waves of those workgroups.
    pub fn resident_waves(&self) -> u32 {
        self.groups * self.waves_per_group()
    }

    /// Resident waves over wave slots, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        f64::from(self.resident_waves()) / f64::from(self.unit.wave_slots)
    }

    /// On AMD, the figure that LLVM 22 prints. The hardware may hold fewer, but never more.
    pub fn compiler_waves_per_simd(&self) -> Option<u32> {
        let Architecture::Amd(arch) = self.target.limits else { return None };
        Some(amd::compiler_waves_per_simd(arch, &self.kernel, &self.unit))
    }

    /// What each of the target's resources allows.
    pub fn limits(&self) -> impl Iterator<Item = Limit> + use<> {
        let mut limits = match self.target.limits {
            Architecture::Amd(arch) => amd::limits(arch, &self.kernel, &self.unit),
            Architecture::Nvidia(arch) => nvidia::limits(arch, &self.kernel, &self.unit),
        };
        if let [Some(slots), ..] = &mut limits
            && self.kernel.workgroup > self.largest_workgroup()
        {
            slots.groups = Some(0);
        }
        limits.into_iter().flatten()
    }

    /// What one resource allows; `None` if the target has no such resource.
    pub fn limit(&self, resource: Resource) -> Option<Limit> {
        self.limits().find(|limit| limit.resource == resource)
    }

    /// The resources that allow no more than what is resident.
    pub fn limited_by(&self) -> impl Iterator<Item = Resource> + use<> {
        self.binding_limits().map(|limit| limit.resource)
    }

    fn binding_limits(&self) -> impl Iterator<Item = Limit> + use<> {
        let groups = self.groups;
        self.limits().filter(move |limit| limit.groups == Some(groups))
    }

    /// Why not even one workgroup fits, if none does.
    pub fn cannot_launch(&self) -> Option<String> {
        (self.groups == 0).then(|| {
            let reasons: Vec<_> = self.binding_limits().map(|limit| self.refusal(limit)).collect();
            reasons.join("; ")
        })
    }

    fn refusal(&self, Limit { resource, used, most, .. }: Limit) -> String {
        let (threads, label) = (self.kernel.workgroup, resource.label());
        match resource {
            Resource::Waves | Resource::Warps => {
                format!("{threads} threads exceed the limit of {}", self.largest_workgroup())
            }
            Resource::Shared if self.would_launch_after_opting_in() => {
                format!("{used} bytes of {label} exceed the limit of {most} without opting in")
            }
            Resource::Lds | Resource::Shared => {
                format!("{used} bytes of {label} exceed the limit of {most}")
            }
            Resource::Vgprs | Resource::Agprs | Resource::Registers => {
                format!("{used} {label} exceed the limit of {most} for {threads} threads")
            }
            _ if used > most => format!("{used} {label} exceed the limit of {most}"),
            _ => format!("{used} {label} leave no room for {threads} threads"),
        }
    }

    fn would_launch_after_opting_in(&self) -> bool {
        let opted_in = Self::of_checked(self.target, Kernel { shared_opt_in: true, ..self.kernel });
        opted_in.limit(Resource::Shared).is_some_and(|limit| limit.groups != Some(0))
    }

    fn largest_workgroup(&self) -> u32 {
        self.kernel.launch_bound.map_or(MAX_WORKGROUP, |bound| bound.min(MAX_WORKGROUP))
    }

    /// The waves in one workgroup.
    pub fn waves_per_group(&self) -> u32 {
        self.unit.waves_in(self.kernel.workgroup)
    }

    /// The most waves that the unit can hold.
    pub fn wave_slots(&self) -> u32 {
        self.unit.wave_slots
    }

    /// Lanes in a wave.
    pub fn wave_size(&self) -> u32 {
        self.unit.wave_size
    }

    /// The unit's SIMDs, or the partitions of an SM's register file.
    pub fn simds(&self) -> u32 {
        self.unit.simds
    }

    /// The LDS or shared memory that the unit's workgroups divide among them.
    pub fn shared_pool_bytes(&self) -> u32 {
        self.unit.shared_pool_bytes
    }

    /// On AMD, the mode in force.
    pub fn mode(&self) -> Option<Mode> {
        self.unit.mode
    }

    /// `CU`, `WGP` or `SM`.
    #[doc(hidden)]
    pub fn unit_name(&self) -> &'static str {
        match self.unit.mode {
            Some(Mode::Cu) => "CU",
            Some(Mode::Wgp) => "WGP",
            None => "SM",
        }
    }

    /// The vendor's word: `waves` or `warps`.
    #[doc(hidden)]
    pub fn waves_name(&self) -> &'static str {
        if self.unit.mode.is_some() { "waves" } else { "warps" }
    }
}

/// A sentence such as `50% on gfx942: 16 of 32 waves per CU, limited by VGPRs`.
impl fmt::Display for Occupancy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} on {}: ", percent(self.fraction()), self.target)?;
        if let Some(reason) = self.cannot_launch() {
            return write!(out, "it cannot launch, since {reason}");
        }
        let (waves, slots) = (self.resident_waves(), self.wave_slots());
        write!(out, "{waves} of {slots} {} per {}", self.waves_name(), self.unit_name())?;
        if waves < slots {
            let limiters: Vec<_> = self.limited_by().map(Resource::label).collect();
            write!(out, ", limited by {}", limiters.join(" and "))?;
        }
        Ok(())
    }
}

fn round_up(value: u32, granule: u32) -> u32 {
    value.div_ceil(granule).saturating_mul(granule)
}

/// A fraction as `62.5%` or `50%`.
pub fn percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1000.0).round() / 10.0)
}
