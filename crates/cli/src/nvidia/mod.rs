//! What runs beside the program for NVIDIA's GPUs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gputally_spool::Settings;

/// Lives for one run of the program.
pub struct Companion {
    probe: PathBuf,
}

/// What the run leaves to do.
pub struct Finished {
    /// Passes are missing that another run of the program would collect.
    pub wants_rerun: bool,
}

impl Companion {
    /// Called before the settings are stored and the program starts.
    pub fn prepare(
        _settings: &mut Settings,
        _command: &[OsString],
        probe: &Path,
        _spool: &Path,
    ) -> anyhow::Result<Self> {
        Ok(Self { probe: probe.to_owned() })
    }

    /// The variables that load the probe into a CUDA program.
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        vec![("CUDA_INJECTION64_PATH".into(), self.probe.clone().into())]
    }

    /// Whether NVIDIA has a counter or set of this name; if not, the nearest names.
    pub fn knows_counter(&self, _name: &str) -> Result<(), Vec<String>> {
        Err(Vec::new())
    }

    /// Called after the program has ended, or has been refused.
    pub fn finish(self) -> Finished {
        Finished { wants_rerun: false }
    }
}
