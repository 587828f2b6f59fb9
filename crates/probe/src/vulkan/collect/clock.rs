//! Puts a device's timestamps on the spool's clock.

use std::collections::VecDeque;

use ash::vk;
use gputally_spool::now_ns;

use crate::vulkan::device::Meter;
use crate::vulkan::platform;

/// Clocks drift apart by some tens of microseconds a second, so by less than one in this time.
const FRESH_NS: u64 = 15_000_000;
const KEPT_READINGS: usize = 1024;
/// Over a shorter stretch, the error of two readings is more than the drift between them.
const DRIFT_FROM_NS: u64 = 200_000_000;
const ATTEMPTS: usize = 3;

/// One moment on both clocks.
#[derive(Clone, Copy, Debug)]
struct Reading {
    ticks: u64,
    ns: u64,
}

/// Converts the timestamps of one submission.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    origin: Reading,
    tick_ns: f64,
    bits: u32,
}

impl Scale {
    pub fn ns(&self, ticks: u64) -> u64 {
        let since = between(self.origin.ticks, ticks, self.bits) as f64 * self.tick_ns;
        self.origin.ns.saturating_add_signed(since.round() as i64)
    }

    /// The time from one timestamp to a later one.
    pub fn elapsed_ns(&self, from: u64, to: u64) -> u64 {
        (between(from, to, self.bits) as f64 * self.tick_ns).round() as u64
    }
}

/// The nearer way from one timestamp to another, on a counter of this many bits.
pub fn between(from: u64, to: u64, bits: u32) -> i64 {
    (to.wrapping_sub(from) << (64 - bits)) as i64 >> (64 - bits)
}

pub struct Clock {
    tick_ns: f64,
    /// Oldest first. Empty without calibrated timestamps.
    readings: VecDeque<Reading>,
    /// Without them, the best guess so far.
    guess: Option<Reading>,
}

impl Clock {
    pub fn new(tick_ns: f64) -> Self {
        Self { tick_ns, readings: VecDeque::new(), guess: None }
    }

    /// Reads both clocks, unless that was just done.
    pub fn calibrate(&mut self, meter: &Meter) {
        if self.readings.back().is_some_and(|last| now_ns().abs_diff(last.ns) < FRESH_NS) {
            return;
        }
        let attempts = (0..ATTEMPTS).map_while(|_| read(meter));
        if let Some((reading, _)) = attempts.min_by_key(|&(_, error)| error) {
            if self.readings.len() == KEPT_READINGS {
                self.readings.pop_front();
            }
            self.readings.push_back(reading);
        }
    }

    /// The scale of a submission that has completed, from its first and last timestamps.
    pub fn scale(&mut self, [first, last]: [u64; 2], bits: u32, submitted_ns: u64) -> Scale {
        let tick_ns = self.tick_ns;
        let nominal = |origin| Scale { origin, tick_ns, bits };
        let calibrated = |ticks| {
            // A short counter may have had this value before, but not since the submission.
            let since = self.readings.iter().rev().enumerate();
            let since = since.take_while(|(age, one)| *age == 0 || one.ns >= submitted_ns);
            let nearest =
                since.min_by_key(|(_, one)| between(one.ticks, ticks, bits).unsigned_abs());
            nearest.map(|(_, &reading)| nominal(reading).ns(ticks))
        };
        let length_ns = nominal(Reading { ticks: first, ns: 0 }).elapsed_ns(first, last);
        let Some((start_ns, end_ns)) = calibrated(first).zip(calibrated(last)) else {
            // It began after it was submitted, and has ended by now.
            let guessed = self.guess.map_or(0, |guess| nominal(guess).ns(first));
            let ns = guessed.min(now_ns().saturating_sub(length_ns)).max(submitted_ns);
            return nominal(*self.guess.insert(Reading { ticks: first, ns }));
        };
        let mut scale = nominal(Reading { ticks: first, ns: start_ns });
        let drift = end_ns.saturating_sub(start_ns) as f64 / length_ns as f64;
        // A larger difference is a step of the host's clock.
        if length_ns >= DRIFT_FROM_NS && (drift - 1.0).abs() < 1e-3 {
            scale.tick_ns *= drift;
        }
        scale
    }
}

/// A reading, and how far off it may be.
fn read(meter: &Meter) -> Option<(Reading, u64)> {
    let (read, with_host) = meter.abilities.calibration?;
    let domains = [vk::TimeDomainKHR::DEVICE, platform::HOST_DOMAIN]
        .map(|domain| vk::CalibratedTimestampInfoKHR::default().time_domain(domain));
    let (mut values, mut deviation) = ([0; 2], 0);
    let (device, count) = (meter.vk.handle(), 1 + u32::from(with_host));
    let before = now_ns();
    // SAFETY: the device has the extension and these domains, and `values` has room for both.
    let result =
        unsafe { read(device, count, domains.as_ptr(), values.as_mut_ptr(), &mut deviation) };
    let after = now_ns();
    let host_ns = after.wrapping_sub(platform::age_ns(values[1]));
    result.result().ok()?;
    // In a container the driver's host clock may not be ours, and the call's own span must do.
    let call_ns = after.saturating_sub(before);
    let trusted = with_host && (before..=after).contains(&host_ns);
    let (ns, error) = if trusted { (host_ns, deviation) } else { (before + call_ns / 2, call_ns) };
    Some((Reading { ticks: values[0], ns }, error))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn clock(tick_ns: f64, readings: impl IntoIterator<Item = (u64, u64)>) -> Clock {
        let readings = readings.into_iter().map(|(ticks, ns)| Reading { ticks, ns }).collect();
        Clock { readings, ..Clock::new(tick_ns) }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_span_is_right_wherever_a_short_counter_wraps(
            bits in 32u32..=64,
            before_wrap in 0u64..2000,
            length in 0u64..2000,
        ) {
            let mask = u64::MAX >> (64 - bits);
            let at = |ticks: u64| (mask - before_wrap).wrapping_add(ticks) & mask;
            let mut clock = clock(10.0, [(at(5000), 1_050_000)]);
            let scale = clock.scale([at(0), at(length)], bits, 0);
            prop_assert_eq!(scale.ns(at(0)), 1_000_000);
            prop_assert_eq!(scale.ns(at(length)), 1_000_000 + 10 * length);
            prop_assert_eq!(scale.elapsed_ns(at(0), at(length)), 10 * length);
        }
    }

    #[test]
    fn a_long_submission_follows_a_drifting_clock() {
        // The device gains 50 microseconds a second.
        let ticks = |ns: u64| ns + ns / 20_000;
        let mut clock =
            clock(1.0, (0..200).map(|tick| tick * 20_000_000).map(|ns| (ticks(ns), ns)));
        let scale = clock.scale([ticks(105_000_000), ticks(3_105_000_000)], 64, 100_000_000);
        for ns in [105_000_000, 1_500_000_000, 3_105_000_000] {
            assert!(scale.ns(ticks(ns)).abs_diff(ns) < 1000, "{ns}");
        }
    }

    #[test]
    fn without_calibration_work_starts_no_sooner_than_it_was_submitted() {
        let mut clock = clock(2.0, []);
        assert_eq!(clock.scale([500, 600], 64, 1000).ns(600), 1200);
        // It waited behind the first, so the device's own clock says when it began.
        assert_eq!(clock.scale([700, 800], 64, 1100).ns(700), 1400);
        assert_eq!(clock.scale([900, 950], 64, 5000).ns(900), 5000);
    }
}
