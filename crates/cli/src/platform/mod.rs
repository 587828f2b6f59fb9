//! What differs between operating systems: files, the life of a child process, and Direct3D.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

pub use system::{
    HAS_DIRECT3D, Supervisor, cache_folders, direct3d_devices, host_name, is_in_foreground,
    is_locked_by_another, keep_as_private_as, make_library_folder,
};

/// An adapter, open for its catalogs and plans through one version of Direct3D.
pub struct Direct3dDevice {
    pub name: String,
    pub driver: String,
    pub is_software: bool,
    /// Why it has none.
    pub no_hardware_counters: &'static str,
    pub device: gputally_core::Device,
}
