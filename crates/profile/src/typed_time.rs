//! Lengths of time as people type them.

const UNITS: [(&str, f64); 9] = [
    ("ns", 1.0),
    ("us", 1e3),
    ("µs", 1e3),
    ("μs", 1e3),
    ("ms", 1e6),
    ("s", 1e9),
    ("min", 6e10),
    ("m", 6e10),
    ("h", 3.6e12),
];

/// The number in a text, and the nanoseconds in its unit if it ends in one.
pub(crate) fn split_unit(text: &str) -> Option<(f64, Option<f64>)> {
    let text = text.trim().to_lowercase();
    let with_unit = UNITS.iter().find_map(|&(unit, ns)| Some((text.strip_suffix(unit)?, Some(ns))));
    let (number, unit_ns) = with_unit.unwrap_or((&text, None));
    Some((number.trim().parse().ok().filter(|number: &f64| number.is_finite())?, unit_ns))
}

/// The nanoseconds in seconds such as `1.5`, or in a time with a unit such as `200ms` or `2m`.
pub fn parse_time_ns(text: &str) -> Result<u64, &'static str> {
    let (number, unit_ns) = split_unit(text)
        .filter(|&(number, _)| number >= 0.0)
        .ok_or("give seconds, as in 1.5, or a time with a unit, as in 200ms, 2m or 1h")?;
    Ok((number * unit_ns.unwrap_or(1e9)).round() as u64)
}
