//! The clock and the rank that every writer of a spool agrees on.

use std::time::{SystemTime, UNIX_EPOCH};

/// The time on the spool's clock.
pub fn now_ns() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

/// This process's rank under `torchrun`, Open MPI, MPICH, another PMIx launcher, or Slurm.
pub fn rank() -> Option<u32> {
    ["RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"]
        .iter()
        .find_map(|name| std::env::var(name).ok()?.parse().ok())
}

/// How many ranks its job has.
pub fn ranks() -> Option<u32> {
    ["WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"]
        .iter()
        .find_map(|name| std::env::var(name).ok()?.parse().ok())
}

/// What tells this start of its job from another, and is the same in all ranks.
pub fn job() -> Option<String> {
    let ids = ["SLURM_JOB_ID", "PMIX_NAMESPACE", "TORCHELASTIC_RUN_ID"];
    let ids: Vec<_> = ids.iter().filter_map(|name| std::env::var(name).ok()).collect();
    (!ids.is_empty()).then(|| ids.join("/"))
}
