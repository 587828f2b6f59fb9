//! The findings on profiles from an H100: `benchmarks/findings.sh` made them, and their launches and
//! counter tracks were then deleted to save room. Those of `torch_faults.py` (with `--marked-region`)
//! and of `strides.cu` are from an H200, and keep their launches.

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

#[test]
fn each_fault_in_pytorch_is_among_the_first_three_with_its_line_and_no_twin_has_it() {
    let source = include_str!("../../../../benchmarks/workloads/torch_faults.py");
    for (fault, rule) in [
        ("layout", "layout-conversions"),
        ("view", "tensor-copies"),
        ("item", "synchronisation"),
        ("loader", "data-loader"),
        ("pageable", "pageable-copies"),
        ("planning", "recompiling"),
        ("optimiser", "unfused-optimiser"),
        ("hitch", "hitches"),
    ] {
        let profile = unpacked(&format!("torch-{fault}-faulty"));
        let found = findings::find(&Report::new(Profile::open(profile.path()).unwrap())).unwrap();
        let finding = found.iter().take(3).find(|it| it.rule == rule).expect(fault);
        let line = source.lines().position(|it| it.ends_with(&format!("# planted: {fault}")));
        assert_eq!(finding.place, Some(format!("torch_faults.py:{}", line.unwrap() + 1)));
        assert!(!rules(&format!("torch-{fault}-repaired")).contains(&rule), "{fault}");
    }
}

#[test]
fn loads_with_a_stride_are_told_from_vector_loads_that_touch_as_many_sectors() {
    let profile = unpacked("strides");
    let found = findings::find(&Report::new(Profile::open(profile.path()).unwrap())).unwrap();
    let uncoalesced = found.iter().filter(|it| it.rule == "uncoalesced");
    let mut names = Vec::from_iter(uncoalesced.filter_map(|it| it.name.as_deref()));
    names.sort_unstable();
    assert_eq!(names, ["load<float, 2>", "load<float, 3>", "load<float, 4>", "load<float2, 2>"]);
}

/// Each of its 60 steps copies a batch, and runs 16 like layers of three launches.
#[test]
fn a_perceptrons_step_is_found_by_the_copy_of_its_batch() {
    for twin in ["faulty", "repaired"] {
        let file = unpacked(&format!("torch-pageable-{twin}"));
        let profile = Profile::open(file.path()).unwrap();
        let steps = profile.steps().unwrap().unwrap();
        assert_eq!((steps.count, steps.launches), (60, 49.0), "{twin}");
    }
}
