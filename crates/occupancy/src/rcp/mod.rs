//! The `.occupancy` files of AMD's Radeon Compute Profiler (RCP): one line for each dispatch.

mod columns;
mod escape;
mod lines;
mod read;
mod rows;
mod write;

use std::sync::Arc;

/// An `.occupancy` file.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct File {
    /// The version of RCP whose format this is. [`File::write`] gives an empty one as 5.6.
    pub profiler_version: String,
    /// The program that was profiled.
    pub application: String,
    /// Its arguments.
    pub arguments: String,
    /// Its dispatches, in order.
    pub dispatches: Vec<Dispatch>,
    /// How many more dispatches the header counts than the file has: it was cut, or edited.
    pub missing_dispatches: u64,
}

/// One line of a file. Limits and wave counts are for one CU; in a file written here, that is the
/// WGP in WGP mode, and the SM on NVIDIA.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Dispatch {
    /// The host thread that launched it.
    pub thread: u64,
    /// The kernel's name.
    pub kernel: Arc<str>,
    /// The device's name.
    pub device: Arc<str>,
    /// The device's compute units.
    pub compute_units: u32,
    /// The wave slots.
    pub max_waves: u32,
    /// The most workgroups of this size that have a slot or a barrier.
    pub max_groups: u32,
    /// The most VGPRs that a wave can have.
    pub max_vgprs: u32,
    /// The most SGPRs that a wave can have.
    pub max_sgprs: u32,
    /// The size of the LDS.
    pub max_lds_bytes: u32,
    /// The VGPRs used, with any AGPRs.
    pub vgprs: u32,
    /// The SGPRs used.
    pub sgprs: u32,
    /// The LDS used by a workgroup.
    pub lds_bytes: u32,
    /// Lanes in a wave.
    pub wave_size: u32,
    /// Threads in a workgroup.
    pub workgroup: u32,
    /// Waves in a workgroup.
    pub waves_per_group: u32,
    /// The device's largest workgroup, in threads.
    pub max_workgroup: u32,
    /// The same in waves.
    pub max_waves_per_group: u32,
    /// Threads in the whole dispatch.
    pub global_size: u64,
    /// The most threads that a dispatch can have.
    pub max_global_size: u64,
    /// The waves that the VGPRs allow.
    pub vgpr_limited_waves: u32,
    /// The waves that the SGPRs allow.
    pub sgpr_limited_waves: u32,
    /// The waves that the LDS allows.
    pub lds_limited_waves: u32,
    /// The waves that the workgroup's size allows.
    pub workgroup_limited_waves: u32,
    /// Occupancy from 0 to 100. RCP writes a negative one where it could not tell.
    pub occupancy_percent: f64,
    /// The graphics IP's major version, or NVIDIA's SM number. An old file has none, so it comes
    /// from the device's name, and is 0 if that is unknown.
    pub generation: u32,
    /// SIMDs in a CU; 4 for an old file.
    pub simds: u32,
}

/// Why bytes are not an `.occupancy` file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No line names the columns.
    #[error("no line names the columns of an .occupancy file, such as \"Kernel Name\"")]
    NoColumns,
    /// One line is wrong.
    #[error("line {line}: {problem}")]
    #[non_exhaustive]
    Line {
        /// Its number, from 1.
        line: u64,
        /// What is wrong, and the fix.
        problem: String,
    },
}
