//! The suite that every back end takes. What Wine gets wrong is declared, and is shown to be Wine's
//! by a query that is made directly.

use std::ffi::c_void;

use gputally_conformance::{KnownFailure, Outcome, Rig, Workload, run};
use gputally_core::ListKind;
use windows::Win32::Graphics::Direct3D11::*;
use windows::Win32::Graphics::Direct3D12::*;

use crate::rig11::Rig11;
use crate::rig12::{Rig12, buffer, list_of};
use crate::{TIMEOUT, TRIANGLES, made};

pub fn is_wine() -> bool {
    unsafe extern "system" {
        fn GetModuleHandleA(name: *const i8) -> *mut c_void;
        fn GetProcAddress(module: *mut c_void, name: *const i8) -> *mut c_void;
    }
    unsafe {
        !GetProcAddress(GetModuleHandleA(c"ntdll".as_ptr()), c"wine_get_version".as_ptr()).is_null()
    }
}

fn failures(
    scenarios: &[&'static str],
    counters: &'static [&'static str],
    cause: &'static str,
) -> Vec<KnownFailure> {
    scenarios
        .iter()
        .filter(|_| is_wine())
        .map(|scenario| KnownFailure { scenario, counters, cause })
        .collect()
}

const WITHOUT_STREAM_OUTPUT: [&str; 10] = [
    "triangles",
    "indexed triangles",
    "discarded fragments",
    "triangles outside",
    "tessellation",
    "geometry shader",
    "an empty sample",
    "ids in any order",
    "work between samples",
    "many samples",
];

#[test]
fn direct3d_11_agrees_with_arithmetic() {
    let needed =
        &["SOPRIMSSTORAGENEED", "SOOVERFLOWPRED", "PRIMSSTORAGENEED_S0", "OVERFLOWPRED_S0"];
    let geometry = &["GSINVOCATIONS", "GSPRIMITIVES"];
    let known = [
        failures(&WITHOUT_STREAM_OUTPUT, needed, "Wine counts every primitive as needing room"),
        failures(&["stream output", "stream overflow"], geometry, "Wine adds a geometry shader"),
        failures(&["dispatch"], &["CSINVOCATIONS"], "Wine's query misses the dispatch"),
    ];
    let report = run(&Rig11::new());
    report.assert_conforms(&known.concat());
    // Wine has no shaders with several streams, which nine counters need.
    assert_eq!(report.proven_counters().len(), if is_wine() { 29 - 9 - 1 } else { 29 });
}

pub fn direct_query_on_11(rig: &Rig11, kind: D3D11_QUERY, work: Workload) -> [u64; 11] {
    let description = D3D11_QUERY_DESC { Query: kind, MiscFlags: 0 };
    let (mut words, start) = ([u64::MAX; 11], std::time::Instant::now());
    unsafe {
        let query = made(|out| rig.device.CreateQuery(&description, Some(out)));
        rig.immediate.Begin(&query);
        rig.record((), &work);
        rig.immediate.End(&query);
        while words[0] == u64::MAX && start.elapsed() < TIMEOUT {
            rig.immediate
                .GetData(&query, Some(words.as_mut_ptr().cast()), query.GetDataSize(), 0)
                .unwrap();
        }
    }
    words
}

#[test]
fn direct_queries_on_11_show_the_declared_failures_on_wine_alone() {
    let (rig, wine) = (Rig11::new(), u64::from(is_wine()));
    let [written, needed, ..] =
        direct_query_on_11(&rig, D3D11_QUERY_SO_STATISTICS_STREAM0, TRIANGLES);
    assert_eq!([written, needed], [0, 2 * wine]);
    let statistics = |work| direct_query_on_11(&rig, D3D11_QUERY_PIPELINE_STATISTICS, work);
    assert_eq!(statistics(Workload::Captured { count: 13, room: 20 })[3..5], [13 * wine; 2]);
    assert_eq!(statistics(Workload::Dispatch { groups: [1, 1, 1] })[10], 64 * (1 - wine));
}

#[test]
fn direct3d_12_agrees_with_arithmetic_and_a_bundles_samples_are_unavailable() {
    let mut report = run(&Rig12::new());
    let copies = report.scenarios.iter().position(|(name, _)| name.starts_with("copies")).unwrap();
    let (_, Outcome::Checked(checks)) = report.scenarios.remove(copies) else {
        panic!("no copies")
    };
    // Six copies, and two samples of the primary list's own.
    let blind =
        checks.iter().filter(|it| it.measured.reason().is_some_and(|it| it.contains("bundle")));
    assert_eq!([blind.count(), checks.iter().filter(|it| it.passed()).count()], [6 * 29, 2 * 29]);

    let cause = "Wine drops what a shader emits to any stream but the first";
    let both = ["four streams", "the other streams overflow"];
    let counts = &[
        "SOPRIMSWRITTEN",
        "SOPRIMSSTORAGENEED",
        "PRIMSWRITTEN_S1",
        "PRIMSWRITTEN_S2",
        "PRIMSWRITTEN_S3",
        "PRIMSSTORAGENEED_S1",
        "PRIMSSTORAGENEED_S2",
        "PRIMSSTORAGENEED_S3",
    ];
    let known = [
        failures(&both, counts, cause),
        failures(&both[..1], &["SOOVERFLOWPRED", "OVERFLOWPRED_S1", "OVERFLOWPRED_S3"], cause),
        failures(&both[1..], &["OVERFLOWPRED_S2"], cause),
    ];
    report.assert_conforms(&known.concat());
    assert_eq!(report.proven_counters().len(), if is_wine() { 29 - 9 } else { 29 });
}

#[test]
fn a_direct_query_on_12_shows_the_declared_failure_on_wine_alone() {
    let (rig, stream) = (Rig12::new(), D3D12_QUERY_TYPE_SO_STATISTICS_STREAM1);
    let heap =
        D3D12_QUERY_HEAP_DESC { Type: D3D12_QUERY_HEAP_TYPE_SO_STATISTICS, Count: 1, NodeMask: 0 };
    let results = buffer(&rig.device, D3D12_HEAP_TYPE_READBACK, 16, D3D12_RESOURCE_STATE_COPY_DEST);
    let commands = rig.begin(ListKind::Primary).unwrap();
    let (list, mut mapped) = (list_of(commands), std::ptr::null_mut());
    let counts = unsafe {
        let heap: ID3D12QueryHeap = made(|out| rig.device.CreateQueryHeap(&heap, out));
        list.BeginQuery(&heap, stream, 0);
        rig.record(commands, &Workload::Streams { count: 5, room: [30, 7, 30, 30] });
        list.EndQuery(&heap, stream, 0);
        list.ResolveQueryData(&heap, stream, 0, 1, results, 0);
        rig.end(commands).and(rig.submit(commands)).unwrap();
        results.Map(0, None, Some(&mut mapped)).unwrap();
        mapped.cast::<[u64; 2]>().read()
    };
    assert_eq!(counts, if is_wine() { [0, 0] } else { [7, 10] });
}
