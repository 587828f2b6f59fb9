//! The findings on profiles from an H100: `benchmarks/findings.sh` made them, and their launches and
//! counter tracks were then deleted to save room.

use std::fs::File;

use gputally_profile::Profile;
use gputally_report::{Report, findings};
use tempfile::NamedTempFile;

pub fn unpacked(name: &str) -> NamedTempFile {
    let packed =
        format!("{}/tests/answers/recorded/{name}.gputally.gz", env!("CARGO_MANIFEST_DIR"));
    let mut profile = NamedTempFile::new().unwrap();
    std::io::copy(&mut flate2::read::GzDecoder::new(File::open(packed).unwrap()), &mut profile)
        .unwrap();
    profile
}

fn rules(name: &str) -> Vec<&'static str> {
    let profile = unpacked(name);
    let report = Report::new(Profile::open(profile.path()).unwrap());
    findings::find(&report).unwrap().iter().map(|finding| finding.rule).collect()
}

#[test]
fn each_planted_fault_gets_its_finding_and_no_repaired_twin_does() {
    for (case, rule) in [
        ("memory", "memory-bound"),
        ("compute", "compute-bound"),
        ("idle", "gpu-idle"),
        ("tiny-launches", "tiny-launches"),
        ("small-grid", "small-grid"),
        ("occupancy", "low-occupancy"),
        ("tensor-cores", "tensor-cores-unused"),
        ("bank-conflicts", "bank-conflicts"),
        ("uncoalesced", "uncoalesced"),
    ] {
        let found =
            ["faulty", "repaired"].map(|twin| rules(&format!("{case}-{twin}")).contains(&rule));
        assert_eq!(found, [true, false], "{case}");
    }
}
