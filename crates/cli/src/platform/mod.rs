//! What differs between operating systems: files, and the life of a child process.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::{Supervisor, cache_folders, host_name, is_locked_by_another, make_library_folder};
