//! Labels that differ only by a counter, such as `frame 1` and `frame 2`.

use std::ops::Range;

/// Stands for the number in a pattern.
const MARK: &str = "#";
/// A label with more numbers than this has only the pattern that leaves out all of them.
const MOST_NUMBERS: usize = 8;

/// A label with numbers left out, such as `frame #`.
#[derive(Debug, PartialEq, Eq)]
pub struct LabelPattern {
    /// The label, with `#` for each of them.
    pub text: String,
    /// Whether it leaves out more than one.
    pub is_loose: bool,
}

/// A label without each of its numbers in turn, and then without all of them.
pub fn label_patterns(label: &str) -> Vec<LabelPattern> {
    let numbers = numbers(label.as_bytes());
    let without = |numbers: &[Range<usize>]| {
        let mut text = label.to_owned();
        numbers.iter().rev().for_each(|number| text.replace_range(number.clone(), MARK));
        LabelPattern { text, is_loose: numbers.len() > 1 }
    };
    let single = numbers.chunks(1).filter(|_| numbers.len() <= MOST_NUMBERS);
    single.chain((numbers.len() > 1).then_some(&numbers[..])).map(without).collect()
}

/// A label, or a row's name, with each part between slashes replaced by the first of its patterns
/// that `is_counter`.
pub fn without_counters(name: &str, is_counter: impl Fn(&str) -> bool) -> String {
    let part = |part: &str| {
        let mut patterns = label_patterns(part).into_iter().map(|pattern| pattern.text);
        patterns.find(|text| is_counter(text)).unwrap_or_else(|| part.into())
    };
    name.split('/').map(part).collect::<Vec<_>>().join("/")
}

/// Runs of decimal digits, and addresses such as `0x7f3a`.
fn numbers(bytes: &[u8]) -> Vec<Range<usize>> {
    let run = |from: usize, is_digit: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|byte| is_digit(byte)).count()
    };
    let (mut numbers, mut end) = (Vec::new(), 0);
    while let Some(start) = (end..bytes.len()).find(|&at| bytes[at].is_ascii_digit()) {
        end = match &bytes[start..] {
            [b'0', b'x', next, ..] if next.is_ascii_hexdigit() => {
                run(start + 2, u8::is_ascii_hexdigit)
            }
            _ => run(start, u8::is_ascii_digit),
        };
        numbers.push(start..end);
    }
    numbers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_leaves_out_one_number_or_all() {
        let texts = |label| Vec::from_iter(label_patterns(label).into_iter().map(|it| it.text));
        assert_eq!(texts("é 12"), ["é #"]);
        assert_eq!(texts("at 0x7fA0"), ["at #"]);
        assert_eq!(texts("640x480"), ["#x480", "640x#", "#x#"]);
        assert!(texts("sky").is_empty());
    }

    #[test]
    fn only_the_counter_is_taken_from_a_name() {
        let name = without_counters("frame 7/conv3 of 9/mip 2", |it| {
            ["frame #", "conv3 of #"].contains(&it)
        });
        assert_eq!(name, "frame #/conv3 of #/mip 2");
    }
}
