//! Any bytes as a code object, cubin, fatbin, bundle or library. Seed it with the crate's fixtures.

#![no_main]

use gputally_occupancy::binary;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(listing) = binary::parse(bytes, &binary::Options::default()) else { return };
    for answer in listing.rows.iter().flat_map(|row| &row.occupancy) {
        assert!(answer.fraction() <= 1.0);
        assert!(answer.steps().iter().all(|step| step.result.fraction() > answer.fraction()));
    }
});
