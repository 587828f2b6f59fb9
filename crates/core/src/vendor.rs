//! The PCI vendor ids that every API reports for its devices.

/// AMD.
pub const AMD: u32 = 0x1002;
/// Intel.
pub const INTEL: u32 = 0x8086;
/// NVIDIA.
pub const NVIDIA: u32 = 0x10de;
