//! Any text is a time or a gate's rule, or is refused. A rule reads back from what it prints.

#![no_main]

use gputally_profile::diff::Rule;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = gputally_profile::parse_time_ns(text);
    if let Ok(rule) = text.parse::<Rule>() {
        let again = rule.to_string().parse::<Rule>();
        assert!(again.is_ok_and(|it| it.statistic() == rule.statistic()) || text.contains('"'));
    }
});
