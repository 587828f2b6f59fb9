//! The seam behind which lies all that is one GPU vendor's, for the commands that need it.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

use gputally_core::{Catalog, SampleType};
use gputally_spool::{Notice, Settings};

use crate::sampling::{CounterHardware, Observer};

/// One vendor. A run calls these in the order in which they stand. A [`Notice`] as an error is a
/// refusal, and the program is not started.
pub trait Vendor {
    /// The catalog that `--arch` means, and what to call it; `None` if the name is not this vendor's.
    fn architecture(
        &self,
        arch: &str,
        sample_type: SampleType,
    ) -> Option<Result<(String, Catalog), Notice>>;

    /// The names that `--arch` takes, for a message.
    fn architectures(&self) -> String;

    /// Adds to a catalog of this vendor's the names that a run takes and no pass counts.
    fn add_facts(&self, _catalog: &mut Catalog) {}

    /// Finds its libraries, spells out its own notations among the counters, and says what the names
    /// are that it knows by heart. It returns what the user should hear before the program starts.
    fn prepare(
        &mut self,
        _settings: &mut Settings,
        _program: &OsStr,
    ) -> Result<Vec<Notice>, Notice> {
        Ok(Vec::new())
    }

    /// The catalogs in which a run's names may be, each made when it is reached.
    fn catalogs(&self) -> Box<dyn Iterator<Item = Catalog> + '_>;

    /// Whether its GPU is here with counters whose names cannot be had before the program starts.
    fn has_unlisted_counters(&self) -> bool {
        false
    }

    /// Refuses counters that its GPUs here cannot give in the run's mode.
    fn check(&self, _settings: &Settings) -> Result<(), Notice> {
        Ok(())
    }

    /// The variables that load the probe into a program.
    fn environment(&self, _settings: &Settings, _probe: &Path) -> Vec<(OsString, OsString)> {
        Vec::new()
    }

    /// Its GPUs' streams of counters, for the run in a spool folder or else for `top`. An error says
    /// why it has none here.
    fn hardware(
        &self,
        _settings: &Settings,
        _spool: Option<&Path>,
    ) -> Option<Result<Arc<dyn CounterHardware>, Notice>> {
        None
    }

    /// What else it adds to a run's rows.
    fn observers(&self, _settings: &Settings) -> Vec<Box<dyn Observer>> {
        Vec::new()
    }
}
