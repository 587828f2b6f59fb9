//! The suite that every back end takes, on llvmpipe.

use gputally_conformance::{Rig, Workload, run};
use gputally_opengl::Flavour;

use crate::{llvmpipe, measure};

#[test]
fn opengl_proves_all_29_counters_by_arithmetic() {
    let rig = llvmpipe(Flavour::Desktop);
    let report = run(&rig);
    report.assert_conforms(&[]);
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

#[test]
fn after_a_draw_llvmpipe_gives_a_dispatch_its_own_time() {
    let (rig, groups) = (llvmpipe(Flavour::Desktop), [512, 512, 1]);
    rig.record((), &Workload::Dispatch { groups: [1; 3] });
    rig.record((), &Workload::Triangles { count: 1, scissor: [8, 8] });
    let dispatch = || rig.record((), &Workload::Dispatch { groups });
    let time_ns = measure(&rig.context, &["time_ns"], dispatch)[0].number().unwrap();
    // No processor gets through a workgroup in a nanosecond on each of its threads.
    let threads = std::thread::available_parallelism().unwrap().get() as f64;
    assert!(time_ns > f64::from(groups[0] * groups[1]) / threads, "{time_ns}");
}
