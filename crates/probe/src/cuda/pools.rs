//! How much shared memory an SM has for a launch. Only CUPTI is told, so without it that is worked out.

use gputally_nvidia::cuda::{KernelFacts, KernelLaunch};
use gputally_occupancy::{Kernel, Resource, Target};

/// The pool's bytes, if a preference for L1 keeps blocks out. `drivers_blocks` is what the driver says
/// will fit, which allows for the preferences of the function and the context, but not the launch's.
pub fn narrowed(
    arch: &str,
    facts: &KernelFacts,
    launch: KernelLaunch,
    drivers_blocks: Option<u32>,
) -> Option<u32> {
    let (target, mut kernel) = (Target::find(arch).ok()?, Kernel::new(launch.threads()));
    kernel.registers = facts.registers;
    kernel.shared_bytes = facts.static_shared_bytes;
    kernel.dynamic_shared_bytes = launch.dynamic_shared_bytes;
    kernel.shared_opt_in = true;
    let free = target.occupancy(&kernel).ok()?;

    kernel.carveout = launch.carveout.map(u32::from);
    let blocks = drivers_blocks.filter(|_| kernel.carveout.is_none());
    if let Some(blocks) = blocks {
        kernel.shared_pool_bytes = blocks.checked_mul(free.limit(Resource::Shared)?.allocated);
    }
    let held = target.occupancy(&kernel).ok()?;
    // Where no pool gives the driver's figure, something else holds the kernel back.
    let is_the_cause = blocks.is_none_or(|blocks| blocks == held.resident_groups());
    (is_the_cause && held.resident_groups() < free.resident_groups())
        .then(|| held.shared_pool_bytes())
}
