//! Nsight Compute's names for how a kernel was launched, and for what that lets an SM hold.

use gputally_core::Unit;
use gputally_occupancy::{Kernel, Occupancy, Resource};
use gputally_report::occupancy;
use gputally_spool::{Device, Shape, Work};

/// A kernel's launch on one GPU.
pub struct KernelLaunch {
    shape: Shape,
    sms: u32,
    occupancy: Occupancy,
}

/// A name, a unit, a description, and how the value is found.
pub type Entry = (&'static str, Unit, &'static str, fn(&KernelLaunch) -> f64);

#[rustfmt::skip]
pub static ENTRIES: [Entry; 26] = [
    ("launch__grid_dim_x", Unit::Items, "Blocks along x", |it| it.shape.grid[0].into()),
    ("launch__grid_dim_y", Unit::Items, "Blocks along y", |it| it.shape.grid[1].into()),
    ("launch__grid_dim_z", Unit::Items, "Blocks along z", |it| it.shape.grid[2].into()),
    ("launch__grid_size", Unit::Items, "Blocks", KernelLaunch::blocks),
    ("launch__block_dim_x", Unit::Items, "A block's threads along x", |it| it.shape.block[0].into()),
    ("launch__block_dim_y", Unit::Items, "A block's threads along y", |it| it.shape.block[1].into()),
    ("launch__block_dim_z", Unit::Items, "A block's threads along z", |it| it.shape.block[2].into()),
    ("launch__block_size", Unit::Items, "A block's threads", |it| it.kernel().workgroup.into()),
    ("launch__thread_count", Unit::Items, "Threads in all blocks",
        |it| it.blocks() * f64::from(it.kernel().workgroup)),
    ("launch__registers_per_thread", Unit::Items, "A thread's registers",
        |it| it.kernel().registers.into()),
    ("launch__registers_per_thread_allocated", Unit::Items, "A thread's registers, rounded up",
        |it| it.allocated(Resource::Registers)),
    ("launch__shared_mem_per_block_static", Unit::Bytes, "A block's static shared memory",
        |it| it.kernel().shared_bytes.into()),
    ("launch__shared_mem_per_block_dynamic", Unit::Bytes, "A block's shared memory given at launch",
        |it| it.kernel().dynamic_shared_bytes.into()),
    ("launch__shared_mem_per_block_driver", Unit::Bytes, "A block's shared memory kept by the driver",
        KernelLaunch::reserved_bytes),
    ("launch__shared_mem_per_block", Unit::Bytes, "A block's static, dynamic and driver's shared memory",
        |it| f64::from(it.kernel().shared_bytes + it.kernel().dynamic_shared_bytes) + it.reserved_bytes()),
    ("launch__shared_mem_per_block_allocated", Unit::Bytes, "A block's shared memory, rounded up",
        |it| it.allocated(Resource::Shared)),
    ("launch__shared_mem_config_size", Unit::Bytes, "The shared memory that an SM was given",
        |it| it.occupancy.shared_pool_bytes().into()),
    ("launch__sm_count", Unit::Items, "The GPU's SMs", |it| it.sms.into()),
    ("launch__waves_per_multiprocessor", Unit::Ratio,
        "How many times the blocks fill the GPU. Just above a whole number, SMs idle at the end",
        |it| it.blocks() / f64::from(it.sms * it.occupancy.resident_groups())),
    ("launch__occupancy_limit_blocks", Unit::Items, "The blocks that an SM can manage",
        |it| it.blocks_that_fit(Resource::Blocks)),
    ("launch__occupancy_limit_registers", Unit::Items, "The blocks that an SM has registers for",
        |it| it.blocks_that_fit(Resource::Registers)),
    ("launch__occupancy_limit_shared_mem", Unit::Items, "The blocks that an SM has shared memory for",
        |it| it.blocks_that_fit(Resource::Shared)),
    ("launch__occupancy_limit_warps", Unit::Items, "The blocks that an SM has warp slots for",
        |it| it.blocks_that_fit(Resource::Warps)),
    ("sm__maximum_warps_per_active_cycle_pct", Unit::Percent, "Theoretical occupancy",
        |it| 100.0 * it.occupancy.fraction()),
    ("sm__maximum_warps_avg_per_active_cycle", Unit::Items, "The warps that an SM can hold",
        |it| it.occupancy.resident_waves().into()),
    ("smsp__maximum_warps_avg_per_active_cycle", Unit::Items, "The warps that a scheduler can hold",
        |it| f64::from(it.occupancy.resident_waves()) / f64::from(it.occupancy.simds())),
];

impl KernelLaunch {
    /// `None` if the calculator does not know the GPU.
    pub fn of(device: &Device, work: &Work) -> Option<Self> {
        let (shape, arch) = (work.shape?, device.arch.as_deref()?);
        let occupancy = occupancy::of_launch(arch, shape.block.iter().product(), work.resources)?;
        Some(Self { shape, sms: device.units?, occupancy })
    }

    fn kernel(&self) -> &Kernel {
        self.occupancy.kernel()
    }

    fn blocks(&self) -> f64 {
        self.shape.grid.into_iter().map(f64::from).product()
    }

    fn allocated(&self, resource: Resource) -> f64 {
        self.occupancy.limit(resource).map_or(f64::NAN, |limit| limit.allocated.into())
    }

    /// What a block that asks for no shared memory is given.
    fn reserved_bytes(&self) -> f64 {
        let bare = self.occupancy.target().occupancy(&Kernel::new(1)).ok();
        bare.and_then(|it| it.limit(Resource::Shared)).map_or(f64::NAN, |it| it.allocated.into())
    }

    /// A resource that the kernel does not use allows as many as an SM can manage.
    fn blocks_that_fit(&self, resource: Resource) -> f64 {
        let fit = |resource| self.occupancy.limit(resource)?.groups;
        fit(resource).or(fit(Resource::Blocks)).map_or(f64::NAN, f64::from)
    }
}
