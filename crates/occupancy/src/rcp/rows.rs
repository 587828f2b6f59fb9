//! Between a file's lines and the calculator's answers.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Dispatch, File};
use crate::calculator::{MAX_WORKGROUP, amd, nvidia};
use crate::target::Limits;
use crate::target::tables::Agprs;
use crate::{Error, Kernel, Mode, Occupancy, Recorded, Resource, Row, Target, Vendor, demangle};

/// A generation from here on is an SM number.
const FIRST_SM: u32 = 50;

impl Dispatch {
    /// A line with the calculator's answer. Set `thread`, `compute_units` and `global_size` after.
    pub fn new(answer: &Occupancy, kernel: &str, device: &str) -> Self {
        use Resource::{Barriers, Blocks, Lds, Registers, Sgprs, Shared, Vgprs, Warps, Waves};
        let (used, waves_per_group) = (answer.kernel(), answer.waves_per_group());
        let groups = |resources: &[Resource]| {
            let limits = answer.limits().filter(|limit| resources.contains(&limit.resource));
            limits.filter_map(|limit| limit.groups).min().unwrap_or(u32::MAX)
        };
        let waves =
            |resources| groups(resources).saturating_mul(waves_per_group).min(answer.wave_slots());
        let (vgprs, max_vgprs, max_sgprs) = match answer.target().limits {
            Limits::Amd(arch) => {
                let charged = amd::charged_vgprs(arch, used).max(used.allotted_vgprs);
                let files = if arch.agprs == Agprs::Shared { 2 } else { 1 };
                (charged, files * amd::MAX_VGPRS, arch.max_sgprs)
            }
            Limits::Nvidia(_) => (used.registers, nvidia::MAX_REGISTERS, 0),
        };
        const SLOTS: &[Resource] = &[Waves, Warps, Blocks, Barriers];
        Self {
            kernel: kernel.into(),
            device: device.into(),
            max_waves: answer.wave_slots(),
            max_groups: groups(SLOTS),
            max_vgprs,
            max_sgprs,
            max_lds_bytes: answer.shared_pool_bytes(),
            vgprs,
            sgprs: used.sgprs.max(used.allotted_sgprs),
            lds_bytes: used.total_shared_bytes(),
            wave_size: answer.wave_size(),
            workgroup: used.workgroup,
            waves_per_group,
            max_workgroup: MAX_WORKGROUP,
            max_waves_per_group: MAX_WORKGROUP / answer.wave_size(),
            max_global_size: u64::from(MAX_WORKGROUP).pow(3),
            vgpr_limited_waves: waves(&[Vgprs, Resource::Agprs, Registers]),
            sgpr_limited_waves: waves(&[Sgprs]),
            lds_limited_waves: waves(&[Lds, Shared]),
            workgroup_limited_waves: waves(SLOTS),
            occupancy_percent: f64::from(answer.resident_waves() * 100)
                / f64::from(answer.wave_slots()),
            generation: generation(answer.target()),
            simds: answer.simds(),
            ..Self::default()
        }
    }

    /// The calculator's row for this line. A device whose name is unknown is taken for the first
    /// target of its generation that has the line's limits.
    fn row(&self) -> Row {
        let target = Target::find(&self.device).or_else(|unknown: Error| {
            let candidates = Target::all().filter(|&target| generation(target) == self.generation);
            let answers = candidates
                .filter_map(|target| target.occupancy(&self.kernel_on(Some(target))).ok());
            let fitting = answers.filter(|it| {
                it.wave_slots() == self.max_waves && it.shared_pool_bytes() >= self.max_lds_bytes
            });
            let disagrees = |it: &Occupancy| {
                Self::new(it, "", "").vgpr_limited_waves != self.vgpr_limited_waves
            };
            fitting.min_by_key(disagrees).map(|answer| answer.target()).ok_or(unknown)
        });
        let known = target.as_ref().ok().copied();
        let by_generation = if self.generation >= FIRST_SM { Vendor::Nvidia } else { Vendor::Amd };
        let arch = known.map_or(self.device.clone(), |target| target.name().into());
        let vendor = known.map_or(by_generation, Target::vendor);
        Row {
            name: demangle(&self.kernel).into(),
            symbol: self.kernel.clone(),
            recorded: Some(Recorded { dispatches: 0, occupancy: self.occupancy_percent / 100.0 }),
            ..Row::new(arch, vendor, &target.map_err(Arc::new), self.kernel_on(known))
        }
    }

    fn kernel_on(&self, target: Option<Target>) -> Kernel {
        let kernel = Kernel {
            registers: self.vgprs,
            sgprs: self.sgprs,
            shared_bytes: self.lds_bytes,
            wave_size: Some(self.wave_size),
            ..Kernel::new(self.workgroup)
        };
        match target.map(|target| target.limits) {
            Some(Limits::Amd(arch)) => {
                let (registers, agprs) = amd::split_vgprs(arch, self.vgprs, 0);
                let mode = (self.simds == 2).then_some(Mode::Cu);
                Kernel { registers, agprs, mode, ..kernel }
            }
            Some(Limits::Nvidia(_)) => Kernel {
                shared_pool_bytes: Some(self.max_lds_bytes),
                shared_opt_in: true,
                ..kernel
            },
            None => kernel,
        }
    }
}

impl File {
    /// One row for each kernel, device and use of resources, answered anew by the calculator, the
    /// worst first. [`Row::recorded`] has the file's own figure.
    pub fn rows(&self) -> Vec<Row> {
        let (mut rows, mut places) = (Vec::new(), HashMap::new());
        for it in &self.dispatches {
            let numbers = [it.workgroup, it.vgprs, it.sgprs, it.lds_bytes, it.wave_size, it.simds];
            let key = (&it.kernel, &it.device, numbers, it.occupancy_percent.to_bits());
            let place = *places.entry(key).or_insert_with(|| {
                rows.push(it.row());
                rows.len() - 1
            });
            if let Some(recorded) = &mut rows[place].recorded {
                recorded.dispatches += 1;
            }
        }
        Row::sort_worst_first(&mut rows);
        rows
    }
}

pub fn generation(target: Target) -> u32 {
    match target.limits {
        Limits::Amd(arch) => arch.major,
        Limits::Nvidia(_) => target.name().trim_start_matches("sm_").parse().unwrap_or(0),
    }
}
