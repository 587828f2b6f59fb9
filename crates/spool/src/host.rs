//! The clock and the rank that every writer of a spool agrees on.

/// The time on the spool's clock.
#[inline]
pub fn now_ns() -> u64 {
    crate::platform::unix_time_ns()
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
