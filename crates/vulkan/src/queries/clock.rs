//! Turns a queue's timestamps into nanoseconds.

use std::time::{SystemTime, UNIX_EPOCH};

use ash::{ext, vk};
use gputally_core::{Error, Result};

use crate::driver::{Driver, failed};

/// The ticks from `start` to `end`, on a clock that may have wrapped between them.
pub(crate) fn ticks_between(driver: &Driver, start: u64, end: u64) -> u64 {
    let unused_bits = 64 - driver.family.timestamp_valid_bits.clamp(1, 64);
    end.wrapping_sub(start) & (u64::MAX >> unused_bits)
}

/// One moment, on the device's clock and on the host's.
#[derive(Clone, Copy)]
pub(super) struct Calibration {
    ticks: u64,
    unix_ns: u64,
}

impl Calibration {
    /// Reads the device's clock between two readings of the host's, and keeps the quickest try.
    pub fn now(driver: &Driver) -> Result<Self> {
        let lacking = || Error::Unsupported(driver.lacks(ext::calibrated_timestamps::NAME));
        let read = driver.calibration.as_ref().ok_or_else(lacking)?.get_calibrated_timestamps_ext;
        let info = vk::CalibratedTimestampInfoKHR::default().time_domain(vk::TimeDomainKHR::DEVICE);
        let host =
            || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
        let mut best = (u64::MAX, Self { ticks: 0, unix_ns: 0 });
        for _ in 0..5 {
            let (mut ticks, mut deviation, before) = (0, 0, host());
            // SAFETY: there is room for the one timestamp.
            let result =
                unsafe { read(driver.device.handle(), 1, &info, &mut ticks, &mut deviation) };
            let took = host().saturating_sub(before);
            result.result().map_err(failed("vkGetCalibratedTimestampsEXT"))?;
            if took < best.0 {
                best = (took, Self { ticks, unix_ns: before + took / 2 });
            }
        }
        Ok(best.1)
    }

    /// The Unix time of a timestamp between this moment and a later one. Going by both cancels the
    /// drift between the clocks.
    pub fn place(self, later: Self, driver: &Driver, ticks: u64) -> u64 {
        let whole = ticks_between(driver, self.ticks, later.ticks).max(1);
        let part = ticks_between(driver, self.ticks, ticks).min(whole);
        let elapsed = later.unix_ns.saturating_sub(self.unix_ns);
        self.unix_ns + (u128::from(elapsed) * u128::from(part) / u128::from(whole)) as u64
    }
}
