//! How far a row's means would move if the same program ran again.
//!
//! Calls are not independent: clocks drift, the first call is slow, and one row may hold launches
//! of several sizes in turn. So the noise of a time is the spread between stretches of the run,
//! without the fastest and the slowest stretch, plus what differs between runs but not within one.

use super::Amount;
use crate::moments::Moments;
use crate::{Cell, Device, Error, Metric, Profile, Quality, Row};

const STRETCHES: usize = 9;
/// With fewer stretches than this, their spread says little.
const FEW: usize = 5;

/// The margins on each side of a band: a share of the value, and nanoseconds for each call.
const GPU_MARGIN: (f64, f64) = (0.02, 250.0);
const SHARED_MARGIN: (f64, f64) = (0.10, 250.0);
const FEW_CALLS_MARGIN: (f64, f64) = (0.40, 5000.0);
/// A driver that runs on the CPU shares its cores with the whole machine.
const CPU_MARGIN: (f64, f64) = (0.25, 50_000.0);
const CPU_FEW_CALLS_MARGIN: (f64, f64) = (1.0, 5e6);

/// Half of the 10% by which nine sampled values in ten are meant to be right, for each side.
const SAMPLED_SHARE: f64 = 0.05;
/// Sampled traffic under a mebibyte for each call is mostly its neighbours'.
const SAMPLED_BYTES: f64 = (1 << 19) as f64;
/// So is a sampled percentage this near to 0.
const SAMPLED_POINTS: f64 = 0.5;
/// The noise of the calls that light mode scales up from its windows.
const ESTIMATED_CALLS_SHARE: f64 = 0.10;
const STANDARD_ERRORS: f64 = 3.0;

/// For each row, the mean time in each stretch of its calls, in rising order.
pub(super) fn stretches(profile: &Profile) -> Result<Vec<Vec<f64>>, Error> {
    let rows = &profile.summary().rows;
    let mut sums = vec![(0_u64, [Moments::default(); STRETCHES]); rows.len()];
    for launch in profile.launches() {
        let launch = launch?;
        let (seen, stretches) = &mut sums[launch.row];
        let stretch = (*seen * STRETCHES as u64 / rows[launch.row].calls.max(*seen + 1)) as usize;
        *seen += 1;
        if let Some(span) = launch.span {
            stretches[stretch].add(span.duration_ns as f64, 1.0);
        }
    }
    let sorted = |(_, stretches): (u64, [Moments; STRETCHES])| {
        let mut means: Vec<_> = stretches.iter().filter_map(Moments::mean).collect();
        means.sort_by(f64::total_cmp);
        means
    };
    Ok(sums.into_iter().map(sorted).collect())
}

/// Whether a device is a driver that runs on the CPU.
pub(super) fn is_software(device: &Device) -> bool {
    let name = device.name.to_lowercase();
    ["llvmpipe", "swiftshader", "cpu", "pthread"].iter().any(|word| name.contains(word))
}

/// The time of one call.
pub(super) fn time(row: &Row, stretches: &[f64], device: &Device) -> Option<Amount> {
    let mut time = of_mean(&row.cells[0])?;
    let has_few = row.cells[0].launches < FEW as u64;
    let trim = usize::from(stretches.len() >= FEW);
    if let Some(last) = stretches.len().checked_sub(1 + trim) {
        (time.low, time.high) = (stretches[trim], stretches[last]);
    }
    let (share, ns) = match (is_software(device), has_few) {
        (true, true) => CPU_FEW_CALLS_MARGIN,
        (true, false) => CPU_MARGIN,
        (false, true) => FEW_CALLS_MARGIN,
        (false, false) if time.quality == Quality::Exact => GPU_MARGIN,
        (false, false) => SHARED_MARGIN,
    };
    if is_software(device) {
        // Load only ever adds time, and may last the whole run.
        time.low = row.time_range_ns.map_or(time.low, |(shortest, _)| shortest);
    }
    Some(time.widened(share, ns))
}

/// Another metric's value for one call.
pub(super) fn counter(cell: &Cell, metric: &Metric) -> Option<Amount> {
    let amount = of_mean(cell)?;
    Some(match (metric.unit.as_str(), amount.quality) {
        ("ns", _) => amount.widened(SAMPLED_SHARE, GPU_MARGIN.1),
        (_, Quality::Exact) => Amount::exact(amount.value),
        // Each launch that was counted was counted exactly.
        _ if cell.deviation.is_some() => amount,
        ("bytes", _) => amount.widened(SAMPLED_SHARE, SAMPLED_BYTES),
        ("percent", _) => amount.widened(SAMPLED_SHARE, SAMPLED_POINTS),
        _ => amount.widened(SAMPLED_SHARE, 0.0),
    })
}

/// From one call's amount to that of all the row's calls.
pub(super) fn total(each: Amount, row: &Row) -> Amount {
    let total = each.times(row.calls as f64);
    if !row.calls_estimated {
        return total;
    }
    let quality = total.quality.max(Quality::Sampled);
    Amount { quality, ..total.widened(ESTIMATED_CALLS_SHARE, 0.0) }
}

/// A mean, with the error that comes of knowing only some of the calls.
fn of_mean(cell: &Cell) -> Option<Amount> {
    let error = cell.deviation.unwrap_or(0.0) / (cell.launches.max(1) as f64).sqrt();
    let mean = Amount { quality: cell.value.quality()?, ..Amount::exact(cell.value.number()?) };
    Some(mean.widened(0.0, STANDARD_ERRORS * error))
}
