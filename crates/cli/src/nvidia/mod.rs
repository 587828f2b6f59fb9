//! What runs beside the program for NVIDIA's GPUs: a sampler for each, aimed by the program's trace.

mod facts;
mod follow;
mod live;
mod names;
mod pace;
mod recording;
mod sampling;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use gputally_nvidia::{Driver, cupti};
use gputally_spool::{Mode, Notice, Settings, handover};

pub use live::{Live, Reading};

use crate::messages;
use names::Names;

/// Lives for one run of the program.
pub struct Companion {
    probe: PathBuf,
    run: Arc<Run>,
    names: Names,
    follower: Option<JoinHandle<()>>,
}

/// What the companion's threads share.
struct Run {
    folder: PathBuf,
    settings: Settings,
    ended: AtomicBool,
}

/// What the run leaves to do.
pub struct Finished {
    /// Passes are missing that another run of the program would collect.
    pub wants_rerun: bool,
}

impl Companion {
    /// Called before the settings are stored and the program starts.
    pub fn prepare(
        settings: &mut Settings,
        command: &[OsString],
        probe: &Path,
        spool: &Path,
    ) -> anyhow::Result<Self> {
        let has_driver = Driver::load().is_ok();
        if has_driver || !settings.counters.is_empty() {
            settings.cupti = cupti::candidates(&settings.cupti, command.first().map(|it| &**it));
        }
        let mut names = Names::new(settings);
        settings.counters = names.spell_out()?;
        if has_driver && settings.attempt == 0 {
            names.refuse_what_cannot_be_had()?;
            warn_of_other_injection();
        }
        let ended = AtomicBool::new(false);
        let run = Arc::new(Run { folder: spool.into(), settings: settings.clone(), ended });
        let samples = matches!(settings.mode, Mode::Sampled | Mode::Exact) && settings.attempt == 0;
        let follower =
            (has_driver && samples).then(|| follow::start(Arc::clone(&run))).transpose()?;
        Ok(Self { probe: probe.into(), run, names, follower })
    }

    /// The variables that load the probe into a CUDA program.
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        let nvtx = self.run.settings.nvtx.then_some("NVTX_INJECTION64_PATH");
        let names =
            [CUDA_INJECTION].into_iter().filter(|_| other_injection().is_none()).chain(nvtx);
        names.map(|name| (name.into(), self.probe.clone().into())).collect()
    }

    /// Whether NVIDIA has a counter or set of this name; if not, the nearest names.
    pub fn knows_counter(&self, name: &str) -> Result<(), Vec<String>> {
        self.names.know(name)
    }

    /// Called after the program has ended, or has been refused.
    pub fn finish(self) -> Finished {
        self.run.ended.store(true, Ordering::Release);
        if self.follower.is_some_and(|follower| follower.join().is_err()) {
            messages::say("the sampler failed, so counters may be missing");
        }
        Finished {
            wants_rerun: fs::remove_file(self.run.folder.join(handover::RERUN_WANTED)).is_ok(),
        }
    }
}

impl Run {
    fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Acquire)
    }
}

const CUDA_INJECTION: &str = "CUDA_INJECTION64_PATH";

/// The driver loads one injection, and taking another's place would change the program.
fn other_injection() -> Option<OsString> {
    let is_ours = std::env::var_os(gputally_spool::FOLDER_VARIABLE).is_some();
    std::env::var_os(CUDA_INJECTION).filter(|path| !path.is_empty() && !is_ours)
}

fn warn_of_other_injection() {
    if let Some(path) = other_injection() {
        messages::notify(&Notice::new(
            format!("CUDA work is not traced: {} is injected already", path.display()),
            format!("run gputally outside that tool, or unset {CUDA_INJECTION}"),
        ));
    }
}
