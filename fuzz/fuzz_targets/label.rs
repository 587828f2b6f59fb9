//! Any text as a label, which keeps all but its numbers.

#![no_main]

use gputally_spool::{label_patterns, without_counters};

libfuzzer_sys::fuzz_target!(|label: &str| {
    assert_eq!(label_patterns(label).is_empty(), !label.contains(|it: char| it.is_ascii_digit()));
    assert_eq!(without_counters(label, |_| false), label);
});
