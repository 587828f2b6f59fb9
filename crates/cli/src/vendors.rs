//! The GPU vendors that this build knows. All that is particular to one lies behind [`Vendor`].

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

use anyhow::anyhow;
use gputally_amd_capture::{Radeon, Rocm};
use gputally_capture::Vendor;
use gputally_capture::sampling::{Observer, Samplers, TimingBudget};
use gputally_spool::{Control, Mode, Notice, Settings};

use crate::commands::counters::check_names;
use crate::messages;

pub struct Vendors(Vec<Box<dyn Vendor>>);

/// A vendor's refusal, as an error of the command.
pub fn refusal(Notice { cause, fix }: Notice) -> anyhow::Error {
    anyhow!(fix.into_iter().fold(cause, |cause, fix| format!("{cause}; {fix}")))
}

impl Vendors {
    pub fn all() -> Self {
        Self(vec![
            Box::new(gputally_nvidia_capture::Nvidia::default()),
            Box::new(Rocm),
            Box::new(Radeon),
        ])
    }

    pub fn iter(&self) -> impl Iterator<Item = &dyn Vendor> {
        self.0.iter().map(|vendor| &**vendor)
    }

    /// Completes a run's settings, and refuses counters that are unknown or cannot be had.
    pub fn for_run(settings: &mut Settings, program: &OsStr) -> anyhow::Result<Self> {
        let mut vendors = Self::all();
        for vendor in &mut vendors.0 {
            vendor.prepare(settings, program).map_err(refusal)?.iter().for_each(messages::notify);
        }
        check_names(&mut settings.counters, &vendors)?;
        vendors.iter().try_for_each(|vendor| vendor.check(settings)).map_err(refusal)?;
        Ok(vendors)
    }

    /// The variables that load the probe into a program.
    pub fn environment(&self, settings: &Settings, probe: &Path) -> Vec<(OsString, OsString)> {
        self.iter().flat_map(|vendor| vendor.environment(settings, probe)).collect()
    }

    /// Starts all that runs beside the program, to be told of its launches.
    pub fn observers(
        &self,
        settings: &Settings,
        spool: &Path,
        control: &Arc<Control>,
    ) -> Vec<Box<dyn Observer>> {
        let samples = matches!(settings.mode, Mode::Sampled | Mode::Exact)
            && settings.counters.wants_hardware();
        let samplers = |hardware| {
            let (is_open, control) =
                (control.is_open() && !settings.light_between_captures, Arc::clone(control));
            let timing = TimingBudget::new(move |until_ns| control.ask_timing_until(until_ns));
            Box::new(Samplers::start(hardware, settings.mode, spool, timing, is_open)) as _
        };
        let sampled = self.iter().filter(|_| samples);
        let hardware = sampled.filter_map(|vendor| vendor.hardware(settings, Some(spool))?.ok());
        let others = self.iter().flat_map(|vendor| vendor.observers(settings));
        hardware.map(samplers).chain(others).collect()
    }
}
