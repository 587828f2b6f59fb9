//! HIP programs on the real HIP and ROCr runtimes, over a simulated kernel driver.
//!
//! `scripts/test-rocm` runs `tracing` and `exact` on a newer ROCm, with the real aqlprofile.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod devices;
mod exact;
mod faults;
mod machine;
mod tracing;
