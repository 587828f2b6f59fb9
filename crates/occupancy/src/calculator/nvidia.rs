//! NVIDIA's rules: what an SM holds, as `cuda_occupancy.h` answers.

use super::{Limit, Limits, MAX_WORKGROUP, Resource, Unit, round_up};
use crate::target::tables::Nvidia;
use crate::{Error, Kernel, Target};

pub const MAX_REGISTERS: u32 = 255;
pub const SHARED_WITHOUT_OPT_IN: u32 = 48 * 1024;
const WARP_SIZE: u32 = 32;
const REGISTER_FILE: u32 = 65_536;
/// Registers go to a warp 256 at a time, which is 8 for each thread.
const REGISTER_GRANULE: u32 = 8;
/// A block must fit a file of four partitions, even on sm_60, which has two.
const LAUNCH_PARTITIONS: u32 = 4;
const MAX_BARRIERS: u32 = 16;
const FIRST_WITH_OPT_IN: u32 = 7;

pub fn check(target: Target, kernel: &Kernel) -> Result<(), Error> {
    let problem = if kernel.wave_size.is_some_and(|size| size != WARP_SIZE) {
        format!("{target} has only warps of {WARP_SIZE} threads")
    } else if kernel.agprs > 0 || kernel.sgprs > 0 || kernel.mode.is_some() {
        format!("{target} is NVIDIA's, and has no AGPRs, SGPRs or CU mode; leave them out")
    } else if let Some(percent @ 101..) = kernel.carveout {
        format!("a carve-out is a percentage from 0 to 100, not {percent}")
    } else {
        return Ok(());
    };
    Err(Error::Input(problem))
}

pub fn unit(arch: &Nvidia, kernel: &Kernel) -> Unit {
    Unit {
        mode: None,
        wave_size: WARP_SIZE,
        simds: arch.register_partitions,
        wave_slots: arch.warps,
        shared_pool_bytes: shared_pool(arch, kernel),
    }
}

pub fn limits(arch: &Nvidia, kernel: &Kernel, unit: &Unit) -> Limits {
    let warps = unit.waves_in(kernel.workgroup);
    let slots = Limit::new(Resource::Warps, warps, warps, unit.waves_in(MAX_WORKGROUP), |warps| {
        arch.warps / warps
    });

    // A block that is too large is the slots' fault, whatever the registers.
    let most = if slots.groups == Some(0) { MAX_REGISTERS } else { most_registers(arch, warps) };
    let allocated = round_up(kernel.registers, REGISTER_GRANULE);
    let registers = Limit::new(Resource::Registers, kernel.registers, allocated, most, |each| {
        let partition = REGISTER_FILE / arch.register_partitions;
        (partition / (each * WARP_SIZE) * arch.register_partitions / warps).max(1)
    });

    let most = if kernel.shared_opt_in { most_shared(arch) } else { SHARED_WITHOUT_OPT_IN };
    let (used, allocated) = (kernel.total_shared_bytes(), allocated_shared(arch, kernel));
    let shared = Limit::new(Resource::Shared, used, allocated, most, |allocated| {
        unit.shared_pool_bytes / allocated
    });

    let blocks = Limit::new(Resource::Blocks, 1, 1, 1, |_| arch.blocks);

    let allocated = if arch.barriers.is_some() { kernel.barriers } else { 0 };
    let barriers =
        Limit::new(Resource::Barriers, kernel.barriers, allocated, MAX_BARRIERS, |each| {
            arch.barriers.unwrap_or(0) / each
        });

    [Some(slots), Some(registers), Some(shared), Some(blocks), Some(barriers), None]
}

/// The most shared memory that a block can have, after opting in.
pub fn most_shared(arch: &Nvidia) -> u32 {
    if arch.major >= FIRST_WITH_OPT_IN {
        largest_pool(arch) - arch.block_reserve
    } else {
        SHARED_WITHOUT_OPT_IN
    }
}

fn most_registers(arch: &Nvidia, warps: u32) -> u32 {
    let each = arch.block_registers / round_up(warps, LAUNCH_PARTITIONS) / WARP_SIZE;
    (each / REGISTER_GRANULE * REGISTER_GRANULE).min(MAX_REGISTERS)
}

fn allocated_shared(arch: &Nvidia, kernel: &Kernel) -> u32 {
    round_up(kernel.total_shared_bytes().saturating_add(arch.block_reserve), arch.shared_granule)
}

/// The smallest pool that covers both what was preferred and one block.
fn shared_pool(arch: &Nvidia, kernel: &Kernel) -> u32 {
    let largest = largest_pool(arch);
    let share = kernel.carveout.map_or(largest, |percent| largest * percent / 100);
    let needed = kernel.shared_pool_bytes.unwrap_or(share).max(allocated_shared(arch, kernel));
    arch.pools_kib.iter().map(|kib| kib * 1024).find(|&pool| pool >= needed).unwrap_or(largest)
}

fn largest_pool(arch: &Nvidia) -> u32 {
    arch.pools_kib.last().map_or(0, |kib| kib * 1024)
}
