//! The suite that every back end takes, on llvmpipe.

use gputally_conformance::{KnownFailure, run};
use gputally_opengl::Flavour;

use crate::llvmpipe;

#[test]
fn opengl_proves_all_29_counters_by_arithmetic() {
    let rig = llvmpipe(Flavour::Desktop);
    let report = run(&rig);
    let known: &[KnownFailure] = &[];
    report.assert_conforms(known);
    assert_eq!(report.proven_counters().len(), 29, "{:?}", report.proven_counters());
    rig.check_errors().unwrap();
}

#[test]
fn opengl_es_proves_its_counters_and_says_why_it_lacks_the_others() {
    let rig = llvmpipe(Flavour::Embedded);
    let report = run(&rig);
    report.assert_conforms(&[]);
    let proven = ["GPUTIME", "OCCLUSIONPREDICATE", "PRIMSWRITTEN_S0", "SOPRIMSWRITTEN"];
    assert_eq!(report.proven_counters(), proven.into());
    rig.check_errors().unwrap();

    let catalog = rig.context.catalog().unwrap();
    assert_eq!(catalog.missing().len(), 29 - proven.len());
    assert!(catalog.find("input_vertices").unwrap_err().to_string().contains("OpenGL ES"));
}
