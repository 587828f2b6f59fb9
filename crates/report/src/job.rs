//! What the timelines of several profiles add up to, gathered while each is open.

use std::path::PathBuf;

use gputally_profile::idle::IdleSum;
use gputally_profile::{Device, Error, MemoryPeak, Profile};

use crate::findings::activity::{Busy, busy_devices};
use crate::text::{fit, printable};

/// A GPU stands out if it is idle for so much more of the elapsed time.
pub(crate) const NOTABLE_PERCENT: f64 = 5.0;

#[derive(Debug, Default)]
pub(crate) struct Job {
    pub idle: IdleSum,
    pub busy: Vec<Busy>,
    /// Of each profile that has steps.
    pub median_steps_ns: Vec<u64>,
    pub memory: Vec<Peak>,
}

/// The most memory that one profile's processes held on one device.
#[derive(Clone, Debug)]
pub(crate) struct Peak {
    pub profile: PathBuf,
    pub owner: String,
    pub device: Device,
    pub memory: MemoryPeak,
}

impl Job {
    pub fn add(&mut self, profile: &Profile) -> Result<(), Error> {
        self.idle.add(profile)?;
        self.busy.extend(busy_devices(profile)?);
        self.median_steps_ns.extend(profile.steps()?.map(|steps| steps.quantile_ns(0.5)));
        self.memory.extend(peaks(profile)?);
        Ok(())
    }
}

pub(crate) fn peaks(profile: &Profile) -> Result<Vec<Peak>, Error> {
    let peak = |memory: MemoryPeak| Peak {
        profile: profile.path().to_owned(),
        owner: owner(profile),
        device: profile.summary().devices[memory.device].clone(),
        memory,
    };
    Ok(profile.memory_peaks()?.into_iter().map(peak).collect())
}

/// Its rank, or else its file. It is safe to print.
pub(crate) fn owner(profile: &Profile) -> String {
    let name = || profile.path().file_name().unwrap_or_default().to_string_lossy();
    match &profile.summary().ranks()[..] {
        [rank] => format!("rank {}", rank.number),
        _ => printable(&fit(&name(), 60)).into_owned(),
    }
}

/// Whether a profile's timeline tells more than that of the one shown so far: its GPU waits
/// notably more, as that of a rank does which holds the others up; or the other has no launches.
pub(crate) fn tells_more(profile: &Profile, shown: &Profile) -> Result<bool, Error> {
    let idle_share = |profile: &Profile| {
        let steady = profile.idle()?.and_then(|idle| idle.steady);
        Ok::<_, Error>(steady.map(|it| 100.0 * it.idle_ns / it.time_ns))
    };
    Ok(match (idle_share(profile)?, idle_share(shown)?) {
        (Some(own), Some(other)) => own > other + NOTABLE_PERCENT,
        (Some(_), None) => shown.steps()?.is_none(),
        (None, _) => shown.launches().next().is_none() && profile.launches().next().is_some(),
    })
}
