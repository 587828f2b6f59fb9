//! A row's theoretical occupancy, from the resources that its driver reported.

use gputally_occupancy::{Kernel, Occupancy, Resource, Target};
use gputally_profile::{Resources, Row, Summary};

const MOST_VGPRS: u32 = 256;

/// `None` unless the device's architecture, the workgroup's size and the registers are known.
pub fn of(summary: &Summary, row: &Row) -> Option<Occupancy> {
    of_launch(summary.devices[row.device].arch.as_deref()?, row.workgroup()?, row.resources)
}

/// The same for work that has run with this many threads in a workgroup.
pub fn of_launch(arch: &str, workgroup: u32, uses: Resources) -> Option<Occupancy> {
    let mut kernel = Kernel::new(workgroup);
    kernel.registers = uses.registers?;
    kernel.sgprs = uses.scalar_registers.unwrap_or(0);
    kernel.shared_bytes = uses.shared_bytes.unwrap_or(0);
    kernel.dynamic_shared_bytes = uses.dynamic_shared_bytes.unwrap_or(0);
    kernel.wave_size = uses.wave_size;
    kernel.shared_pool_bytes = uses.shared_pool_bytes;
    let target = Target::find(arch).ok()?;
    // On CDNA the count takes in the AGPRs, and what is past the last VGPR can be nothing else.
    if target.vendor() == gputally_occupancy::Vendor::Amd {
        kernel.agprs = kernel.registers.saturating_sub(MOST_VGPRS);
        kernel.registers -= kernel.agprs;
    }
    // It ran, so it had opted in if it needed to.
    kernel.shared_opt_in = target.vendor() == gputally_occupancy::Vendor::Nvidia;
    // For the same reason, an answer of no workgroups shows only that an input is wrong.
    target.occupancy(&kernel).ok().filter(|answer| answer.resident_groups() > 0)
}

/// The names of the resources that bind, with spaces between them.
pub fn limiters(occupancy: &Occupancy) -> String {
    occupancy.limited_by().map(|resource| resource.name()).collect::<Vec<_>>().join(" ")
}

/// A short word for the first resource that keeps a wave slot empty.
pub(crate) fn limiter(occupancy: &Occupancy) -> &'static str {
    let words = occupancy.limited_by().map(|resource| match resource {
        Resource::Waves | Resource::Warps => "size",
        Resource::Registers => "reg",
        Resource::Shared => "smem",
        Resource::Blocks => "blk",
        Resource::Barriers => "bar",
        Resource::Vgprs => "vgpr",
        Resource::Agprs => "agpr",
        Resource::Sgprs => "sgpr",
        other => other.name(),
    });
    words.take_while(|_| occupancy.fraction() < 1.0).min_by_key(|&it| it == "size").unwrap_or("")
}
