//! The small files, beside the records, by which the launcher and the CUDA probe signal each other.

/// Exists while the launcher readies its sampler. The probe waits for it, so that a program that
/// ends within a second is sampled too.
pub const SAMPLER_STARTING: &str = "sampler-starting";

/// Holds the path of the CUPTI that the program uses, for a launcher that found none.
pub const CUPTI_PATH: &str = "cupti-path";

/// Exists if another run of the program would fill in passes.
pub const RERUN_WANTED: &str = "rerun-wanted";
