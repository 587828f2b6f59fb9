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
