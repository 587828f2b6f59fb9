//! How far a counter's value, or a count of calls, would move if the same program ran again.

use super::Amount;
use super::time_noise::STANDARD_ERRORS;
use crate::{Api, Cell, Device, Metric, Quality, Row};

/// A band of this many half 90% intervals on each side makes 3.5 standard errors of a difference.
const INTERVALS: f64 = 1.5;
/// What a sampled value differs by between runs, however well each run knows its own.
const LEAST_SAMPLED_SHARE: f64 = 0.02;
/// For a sampled value that comes with no interval.
const SAMPLED_SHARE: f64 = 0.05;
/// Sampled traffic under a mebibyte for each call is mostly its neighbours'.
const SAMPLED_BYTES: f64 = (1 << 19) as f64;
/// So is a sampled percentage this near to 0.
const SAMPLED_POINTS: f64 = 0.5;
/// The noise of calls that were scaled up from short windows.
const ESTIMATED_CALLS_SHARE: f64 = 0.10;

/// The units that only a clock or a sensor can give.
const TIMED_UNITS: [&str; 9] =
    ["ns", "milliseconds", "cycles", "bytes/second", "hertz", "watts", "volts", "amps", "kelvin"];

/// Whether a device is a driver that runs on the CPU.
pub(crate) fn is_software(device: &Device) -> bool {
    let name = device.name.to_lowercase();
    ["llvmpipe", "swiftshader", "cpu", "pthread"].iter().any(|word| name.contains(word))
}

/// Whether a metric has the noise of a time, however exactly it was measured.
pub(super) fn follows_time(metric: &Metric) -> bool {
    metric.follows_time || TIMED_UNITS.contains(&metric.unit.as_str())
}

/// A counter's value for one call.
pub(super) fn counter(cell: &Cell, metric: &Metric, row: &Row) -> Option<Amount> {
    let amount = Amount { quality: cell.value.quality()?, ..Amount::exact(cell.value.number()?) };
    if amount.quality == Quality::Exact {
        return Some(amount);
    }
    // Each launch that was counted was counted exactly.
    if let Some(deviation) = cell.deviation {
        let error = deviation / (cell.launches.max(1) as f64).sqrt();
        let errors = if cell.launches < row.calls { STANDARD_ERRORS } else { 0.0 };
        return Some(amount.widened(0.0, errors * error));
    }
    let share =
        cell.uncertainty.map_or(SAMPLED_SHARE, |it| LEAST_SAMPLED_SHARE.max(INTERVALS * it));
    let floor = match metric.unit.as_str() {
        "bytes" => SAMPLED_BYTES,
        "percent" => SAMPLED_POINTS,
        _ => 0.0,
    };
    Some(amount.widened(0.0, (share * amount.value).hypot(floor)))
}

/// A row's calls. Format 1 marks all of light mode's as estimates, though only CUDA's are.
pub(super) fn calls(row: &Row, device: &Device) -> Amount {
    let calls = Amount::exact(row.calls as f64);
    if row.calls_estimated && device.api == Api::Cuda {
        return Amount { quality: Quality::Sampled, ..calls.widened(ESTIMATED_CALLS_SHARE, 0.0) };
    }
    calls
}
