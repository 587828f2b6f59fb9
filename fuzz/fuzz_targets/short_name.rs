//! Any texts are kernels' names, and different ones get different short names.

#![no_main]

use std::collections::HashSet;

use gputally_report::names::{Identity, LiveNames, ShortNames, fitted_apart};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let whole: HashSet<&str> = text.lines().collect();
    let names = ShortNames::new(whole.iter().map(|it| Identity::of_kernel(it)));
    let short: Vec<_> = whole.iter().map(|it| names.of(Identity::of_kernel(it))).collect();
    assert_eq!(short.iter().collect::<HashSet<_>>().len(), whole.len());
    assert_eq!(fitted_apart(&short, 20).len(), whole.len());

    let mut names = LiveNames::default();
    let live: HashSet<_> = whole.iter().map(|it| names.of(it, Some(it), None)).collect();
    assert_eq!(live.len(), whole.len());
});
