//! AMD's rules: what a CU or WGP holds, and the more hopeful figure that LLVM prints.

use super::{Limit, Limits, MAX_WORKGROUP, Resource, Unit, round_up};
use crate::target::tables::{Agprs, Amd};
use crate::{Error, Kernel, Mode, Target};

/// A wave addresses this many VGPRs, and as many AGPRs.
pub const MAX_VGPRS: u32 = 256;
const BARRIERS_PER_CU: u32 = 16;
pub const FIRST_RDNA: u32 = 10;
/// In a shared file, a wave's AGPRs start at a multiple of this.
const AGPR_ALIGNMENT: u32 = 4;

pub fn check(target: Target, arch: &Amd, kernel: &Kernel) -> Result<(), Error> {
    let is_rdna = arch.major >= FIRST_RDNA;
    let problem = match kernel.wave_size {
        Some(size) if size != 64 && !is_rdna => format!("{target} has only waves of 64 lanes"),
        Some(size) if size != 64 && size != 32 => format!("a wave has 32 or 64 lanes, not {size}"),
        _ if kernel.mode == Some(Mode::Wgp) && !is_rdna => {
            format!("{target} has no WGP mode, which came with gfx10; use CU mode")
        }
        _ if kernel.agprs > 0 && arch.agprs == Agprs::None => {
            format!("{target} has no AGPRs, which only CDNA has; leave them out")
        }
        _ => return Ok(()),
    };
    Err(Error::Input(problem))
}

pub fn unit(arch: &Amd, kernel: &Kernel) -> Unit {
    let is_rdna = arch.major >= FIRST_RDNA;
    let mode = kernel.mode.unwrap_or(if is_rdna { Mode::Wgp } else { Mode::Cu });
    let simds = if is_rdna && mode == Mode::Cu { 2 } else { 4 };
    Unit {
        mode: Some(mode),
        wave_size: kernel.wave_size.unwrap_or(arch.wave_size),
        simds,
        wave_slots: arch.slots * simds,
        shared_pool_bytes: arch.lds_kib * 1024 * compute_units(mode),
    }
}

pub fn limits(arch: &Amd, kernel: &Kernel, unit: &Unit) -> Limits {
    let waves = unit.waves_in(kernel.workgroup);
    let slots = Limit::new(Resource::Waves, waves, waves, unit.waves_in(MAX_WORKGROUP), |waves| {
        unit.wave_slots / waves
    });

    let (file, granule) = vector_file(arch, unit);
    let vector = |resource, used: u32, addressable: u32| {
        let fits_once = file / waves.div_ceil(unit.simds) / granule * granule;
        // A workgroup that is too large is the slots' fault, whatever the registers.
        let most = if slots.groups == Some(0) { addressable } else { fits_once.min(addressable) };
        let allocated = round_up(used.max(kernel.allotted_vgprs), granule);
        Limit::new(resource, used, allocated, most, |allocated| {
            (file / allocated * unit.simds / waves).max(1)
        })
    };
    let vgprs = match arch.agprs {
        Agprs::Shared if kernel.registers > MAX_VGPRS => {
            vector(Resource::Vgprs, kernel.registers, MAX_VGPRS)
        }
        Agprs::Shared if kernel.agprs > 0 => {
            vector(Resource::Vgprs, charged_vgprs(arch, kernel), 2 * MAX_VGPRS)
        }
        _ => vector(Resource::Vgprs, kernel.registers, MAX_VGPRS),
    };
    let agprs = (arch.agprs == Agprs::OwnFile || kernel.agprs > MAX_VGPRS)
        .then(|| vector(Resource::Agprs, kernel.agprs, MAX_VGPRS));

    let reserve = if kernel.has_trap_handler { arch.sgpr_trap_reserve } else { 0 };
    let sgprs_allocated = match (arch.sgpr_file, kernel.sgprs.max(kernel.allotted_sgprs)) {
        (0, _) | (_, 0) => 0,
        (_, sgprs) => round_up(sgprs, arch.sgpr_granule).saturating_add(reserve),
    };
    let sgprs =
        Limit::new(Resource::Sgprs, kernel.sgprs, sgprs_allocated, arch.max_sgprs, |each| {
            arch.sgpr_file / each * unit.simds / waves
        });

    let bytes = kernel.total_shared_bytes();
    let allocated = round_up(bytes, arch.lds_granule);
    let lds = Limit::new(Resource::Lds, bytes, allocated, arch.lds_kib * 1024, |allocated| {
        unit.shared_pool_bytes / allocated
    });

    let needed = u32::from(waves > 1);
    let barriers = Limit::new(Resource::Barriers, needed, needed, 1, |_| barriers(unit));

    [Some(slots), Some(vgprs), agprs, Some(sgprs), Some(lds), Some(barriers)]
}

/// LLVM 22's `; Occupancy:`. It ignores that workgroups are placed whole, the LDS granule, and
/// the SGPR granule and trap reserve.
pub fn compiler_waves_per_simd(arch: &Amd, kernel: &Kernel, unit: &Unit) -> u32 {
    let (file, granule) = vector_file(arch, unit);
    let vgprs = charged_vgprs(arch, kernel).max(kernel.allotted_vgprs);
    let by_vgprs = file / round_up(vgprs.max(1), granule);

    let steps_passed = arch.compiler_sgpr_steps.iter().filter(|&&most| kernel.sgprs > most).count();
    let by_sgprs = if steps_passed == 0 { arch.slots } else { 10 - steps_passed as u32 };

    let waves = unit.waves_in(kernel.workgroup);
    let by_barriers = if waves > 1 { barriers(unit) } else { u32::MAX };
    let by_lds = unit.shared_pool_bytes.checked_div(kernel.total_shared_bytes());
    let groups = (unit.wave_slots / waves).min(by_barriers).min(by_lds.unwrap_or(u32::MAX));
    let by_groups = (groups * waves).div_ceil(unit.simds);

    by_vgprs.min(by_sgprs).min(by_groups).clamp(1, arch.slots)
}

/// VGPRs and AGPRs as one count, which a code object calls `.vgpr_count`.
pub fn charged_vgprs(arch: &Amd, kernel: &Kernel) -> u32 {
    if arch.agprs == Agprs::Shared && kernel.agprs > 0 {
        round_up(kernel.registers, AGPR_ALIGNMENT).saturating_add(kernel.agprs)
    } else {
        kernel.registers.max(kernel.agprs)
    }
}

/// The reverse of [`charged_vgprs`]: VGPRs and AGPRs. Hand-written kernels may not state their
/// AGPRs, but what is past the last VGPR can be nothing else.
pub fn split_vgprs(arch: &Amd, charged: u32, agprs: u32) -> (u32, u32) {
    if arch.agprs != Agprs::Shared {
        return (charged, agprs);
    }
    let agprs = agprs.max(charged.saturating_sub(MAX_VGPRS));
    (charged.saturating_sub(agprs), agprs)
}

/// The size and granule of a SIMD's file. RDNA's wave64 takes two lanes' worth of each register.
fn vector_file(arch: &Amd, unit: &Unit) -> (u32, u32) {
    let width = unit.wave_size / arch.wave_size;
    (arch.vgpr_file / width, arch.vgpr_granule / width)
}

fn barriers(unit: &Unit) -> u32 {
    BARRIERS_PER_CU * unit.mode.map_or(1, compute_units)
}

fn compute_units(mode: Mode) -> u32 {
    if mode == Mode::Wgp { 2 } else { 1 }
}
