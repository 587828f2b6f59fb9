//! Any records make a profile that gives every report, and any change to a profile's bytes is an
//! error at worst. Checksums keep random bytes from the builder, so records are decoded directly.

#![no_main]

use std::{fs, io};

use gputally_profile::diff::Comparison;
use gputally_profile::{ByCode, Grouping, Merger, Part, Profile};
use gputally_report::{
    Report, Rows, csv, diff, folded, html, json, parquet, perfetto, pprof, table,
};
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
    use_all(gputally_capture::build(folder.path(), &path).unwrap()).unwrap();
    for part in [Part::Step(1), Part::Between(Some(1000), None), Part::StepsBetween(None, None)] {
        if let Ok(cut) = Profile::open(&path).unwrap().cut(part) {
            use_all(cut).unwrap();
        }
    }
    for by in [ByCode::Line, ByCode::Function(3)] {
        let report = Report::merged(Profile::open(&path).unwrap(), &[], Rows::Code(by)).unwrap();
        json::write(&report, &mut io::sink()).unwrap();
    }

    let mut changed = STORED.to_vec();
    for change in bytes.chunks_exact(4) {
        let place = u32::from_le_bytes([change[0], change[1], change[2], 0]) as usize;
        changed[place % STORED.len()] = change[3];
    }
    fs::write(&path, changed).unwrap();
    let _ = Profile::open(&path).map(use_all);
});

fn use_all(profile: Profile) -> io::Result<()> {
    let out = &mut io::sink();
    Merger::merge([profile.summary(), &profile.by_range(2)?], Grouping::Name);
    let comparison = &Comparison::of_profiles(&profile, &profile)?;
    let verdicts = &Vec::from_iter(comparison.judge(&"time_ns>=+0%".parse().unwrap()));
    diff::markdown::write(diff::Outcome { comparison, verdicts, top: 9 }, out)?;

    let report = &Report::new(profile);
    table::write(report, table::Options { all_metrics: true, ..Default::default() }, out)?;
    for write in
        [json::write, csv::write, html::write, perfetto::write, pprof::write, folded::write]
    {
        write(report, out)?;
    }
    parquet::write_rows(report, out)
}
