//! Sizes as people type them.

/// A number of bytes. The vendors' manuals write KB for 1,024 bytes, so here every prefix is binary.
pub fn bytes(text: &str) -> Result<u32, String> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = match unit {
        "" | "b" | "byte" | "bytes" => Some(1.0),
        "k" | "kb" | "kib" => Some(1024.0),
        "m" | "mb" | "mib" => Some(1024.0 * 1024.0),
        _ => None,
    };
    let bytes = decimal(number).zip(scale).and_then(|(number, scale)| whole(number * scale));
    bytes.ok_or_else(|| "give whole bytes under 4 GiB, as 49152, or as 48K for 48 × 1,024".into())
}

/// The threads in a workgroup, or its sides.
pub fn threads(text: &str) -> Result<u32, String> {
    let sides: Option<Vec<_>> = text.split(['x', 'X', '×', '*']).map(decimal).collect();
    let sides = sides.filter(|sides| sides.len() <= 3 && sides.iter().all(|it| it.fract() == 0.0));
    let threads = sides.and_then(|sides| whole(sides.into_iter().product())).filter(|it| *it > 0);
    threads.ok_or_else(|| "give the threads, as 256, or up to three sides, as 16x16".into())
}

/// A whole percentage.
pub fn percent(text: &str) -> Result<u32, String> {
    let percent = decimal(text.trim().trim_end_matches('%')).and_then(whole);
    percent.filter(|it| *it <= 100).ok_or_else(|| "give 0 to 100, as 50 or 50%".into())
}

/// A comma may only set thousands apart: `16,16` and `1,5` could each mean two things.
fn decimal(text: &str) -> Option<f64> {
    let text = text.trim();
    let sets_thousands = text.split('.').next()?.split(',').skip(1).all(|part| part.len() == 3);
    let is_plain = text.chars().all(|it| it.is_ascii_digit() || ".,_".contains(it));
    text.replace([',', '_'], "").parse().ok().filter(|_| is_plain && sets_thousands)
}

fn whole(number: f64) -> Option<u32> {
    (number.fract() == 0.0 && number <= u32::MAX.into()).then_some(number as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_the_same_however_it_is_spelt() {
        for text in ["49152", "49,152", "49_152 B", "48K", "48 KB", "48kib", " 0.046875M"] {
            assert_eq!(bytes(text), Ok(49_152), "{text}");
        }
        for text in ["1024", "1,024", "32x32", "16 × 16 × 4", "256X4"] {
            assert_eq!(threads(text), Ok(1024), "{text}");
        }
        assert_eq!([percent("50"), percent("50 %")], [Ok(50), Ok(50)]);
    }

    #[test]
    fn what_is_unclear_or_out_of_range_is_refused() {
        assert!(
            ["", "K", "1,5K", "0.3", "-1", "4096M", "48 words"]
                .map(bytes)
                .iter()
                .all(Result::is_err)
        );
        assert!(
            ["0", "16,16", "16x", "0x100", "2x2x2x2", "0.5x4"]
                .map(threads)
                .iter()
                .all(Result::is_err)
        );
        assert!(["101", "0.5", "%"].map(percent).iter().all(Result::is_err));
    }
}
