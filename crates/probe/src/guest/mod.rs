//! What every API's probe shares: the settings, the spool and the panic guard.

#[cfg_attr(windows, path = "platform_windows.rs")]
mod platform;
mod queue;
mod spool;

use std::path::PathBuf;
use std::sync::LazyLock;

use gputally_spool::{FOLDER_VARIABLE, Settings};

pub use spool::Spool;

/// The run that this process is part of.
pub struct Run {
    pub folder: PathBuf,
    pub settings: Settings,
}

/// The run, or `None` outside `gputally run`, where the probe only passes calls on.
pub fn run() -> Option<&'static Run> {
    static RUN: LazyLock<Option<Run>> = LazyLock::new(|| {
        let folder = PathBuf::from(std::env::var_os(FOLDER_VARIABLE)?);
        let settings = Settings::load(&folder).ok()?;
        Some(Run { folder, settings })
    });
    RUN.as_ref()
}
