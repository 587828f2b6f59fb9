//! Numbers for people: three significant digits, and decimal prefixes.

/// A time in nanoseconds, such as `12.3 ms`.
pub fn time(ns: f64) -> String {
    scaled(ns, &[" ns", " µs", " ms", " s"])
}

/// A number of bytes, such as `1.07 GB`.
pub fn bytes(bytes: f64) -> String {
    scaled(bytes, &[" B", " kB", " MB", " GB", " TB", " PB"])
}

/// A bandwidth, such as `3.35 TB/s`.
pub fn bandwidth(bytes_per_s: f64) -> String {
    bytes(bytes_per_s) + "/s"
}

/// A count, such as `4096` or `16.8M`.
pub fn count(count: f64) -> String {
    if count.abs() < 1e5 && count.fract() == 0.0 {
        return count.to_string();
    }
    scaled(count, &["", "k", "M", "G", "T", "P"])
}

/// A percentage, such as `85%`. A small one is never shown as 0.
pub fn percent(percent: f64) -> String {
    match percent.abs() {
        0.0 => "0%".into(),
        ..0.05 => "<0.1%".into(),
        ..9.95 => format!("{percent:.1}%"),
        _ => format!("{percent:.0}%"),
    }
}

/// A metric's value, by the metric's unit.
pub fn quantity(number: f64, unit: &str) -> String {
    match unit {
        "ns" => time(number),
        "bytes" => bytes(number),
        "bytes/second" => bandwidth(number),
        "percent" => percent(number),
        "fraction" => percent(100.0 * number),
        _ => count(number),
    }
}

/// Every digit of a count, such as `1,234,567`.
pub fn whole(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", whole(count / 1000), count % 1000),
    }
}

fn scaled(mut number: f64, suffixes: &[&str]) -> String {
    let mut step = 0;
    while number.abs() >= 999.5 && step + 1 < suffixes.len() {
        number /= 1000.0;
        step += 1;
    }
    let digits = match number.abs() {
        1e6.. => format!("{number:.2e}"),
        _ if step == 0 && number.fract() == 0.0 => number.to_string(),
        ..0.01 => format!("{number:.1e}"),
        ..9.995 => format!("{number:.2}"),
        ..99.95 => format!("{number:.1}"),
        _ => format!("{number:.0}"),
    };
    digits + suffixes[step]
}
