//! What the launcher asks of the probe. It lies in the spool folder, so child processes find it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use gputally_core::CounterRequest;
use serde::{Deserialize, Serialize};

/// The environment variable that names the spool folder. Without it the probe does nothing.
pub const FOLDER_VARIABLE: &str = "GPUTALLY_SPOOL";

const FILE_NAME: &str = "settings.json";

/// How a program is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Every launch is traced, and counters that fit one pass are sampled.
    #[default]
    Sampled,
    /// Successive repetitions take successive passes.
    Exact,
    /// Short windows are traced, and only totals are kept.
    Light,
    /// Program counters are sampled.
    Instructions,
}

/// The choices of one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// How to measure.
    pub mode: Mode,
    /// The counters to collect, and the user's own catalogs.
    pub counters: CounterRequest,
    /// Time every launch, whatever that costs.
    pub trace_all: bool,
    /// Measure as light mode does, except while a capture lasts.
    pub light_between_captures: bool,
    /// Past this size a profile drops its oldest launches.
    pub max_bytes: Option<u64>,
    /// Tie CUDA launches to NVTX ranges.
    pub nvtx: bool,
    /// Profile only between `cudaProfilerStart` and `cudaProfilerStop`.
    pub marked_region: bool,
    /// Keep draws and dispatches from overlapping, so that each time is its own.
    pub isolate: bool,
    /// Keep the code of the shaders that run.
    pub keep_shaders: bool,
    /// In exact mode, measure only work whose name holds one of these; all if empty.
    pub kernels: Vec<String>,
    /// In exact mode, measure only inside ranges or labels with one of these names; all if empty.
    pub ranges: Vec<String>,
    /// In exact mode, let this many launches of each process pass first.
    pub skip: u64,
    /// Run the program again for each pass that is missing.
    pub rerun: bool,
    /// Which run of the program this is, from 0. Later ones write no launches.
    pub attempt: u32,
    /// Where to look for CUPTI, in order, in a process that has none loaded.
    pub cupti: Vec<PathBuf>,
}

impl Settings {
    /// The mode of the run's own profile.
    pub fn run_mode(&self) -> Mode {
        if self.light_between_captures { Mode::Light } else { self.mode }
    }

    /// Reads the settings in a spool folder.
    pub fn load(folder: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(folder.join(FILE_NAME))?)?)
    }

    /// Writes the settings to a spool folder.
    pub fn store(&self, folder: &Path) -> io::Result<()> {
        fs::write(folder.join(FILE_NAME), serde_json::to_vec_pretty(self)?)
    }
}
