//! Any records make a profile that reads back, and any change to a profile's bytes is an error at
//! worst. Checksums keep random bytes from reaching the builder, so records are decoded directly.

#![no_main]

use std::fs;

use gputally_profile::diff::Comparison;
use gputally_profile::{Error, Grouping, Merger, Profile};
use gputally_spool::{Record, Writer};

const STORED: &[u8] = include_bytes!("../../crates/profile/tests/data/version-1.gputally");

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("profile");

    let mut rest = bytes;
    let records = std::iter::from_fn(|| {
        let record;
        (record, rest) = postcard::take_from_bytes::<Record>(rest).ok()?;
        Some(record)
    });
    Writer::create(folder.path(), "fuzz").unwrap().write(records.chain([Record::End])).unwrap();
    use_all(&gputally_profile::build(folder.path(), &path).unwrap()).unwrap();

    let mut changed = STORED.to_vec();
    for change in bytes.chunks_exact(4) {
        let place = u32::from_le_bytes([change[0], change[1], change[2], 0]) as usize;
        changed[place % STORED.len()] = change[3];
    }
    fs::write(&path, changed).unwrap();
    let _ = Profile::open(&path).and_then(|profile| use_all(&profile));
});

fn use_all(profile: &Profile) -> Result<(), Error> {
    profile.ranges().try_for_each(|range| range.map(drop))?;
    profile.samples().try_for_each(|sample| sample.map(drop))?;
    profile.rows_by_process()?;
    Merger::merge([profile.summary(), &profile.by_range(2)?], Grouping::Name).straggler();
    let _ = Comparison::of_profiles(profile, profile)?.judge(&"time_ns>+5%".parse().unwrap());
    Ok(())
}
