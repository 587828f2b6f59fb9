//! `VK_KHR_performance_query`: planted values, and RADV as far as it goes with no GPU.

use gputally_conformance::{Rig, Workload};
use gputally_core::{Error, ListKind, SampleId, Source, Unit};
use gputally_test_layer::{TestLayer, radv_environment};

use crate::harness::*;

const PLANTED: [&str; 5] = ["Busy cycles", "Waves", "Bytes read", "Unit busy", "Signed count"];

#[test]
fn planted_values_of_each_type_come_through_three_passes() {
    let log = under(TestLayer::performance_query, |rig| {
        let plan = rig.context().plan(PLANTED.into_iter().chain(["input_vertices"])).unwrap();
        assert_eq!(plan.passes().len(), 3);
        for _ in 0..2 {
            let results =
                measure(rig, &plan, &[triangles(1), Workload::Dispatch { groups: [5, 2, 1] }]);
            assert_eq!(numbers(&results, 0), [6.0, 9.0, 12.0, 12.5, 18.0, 3.0]);
            assert_eq!(numbers(&results, 1), [20.0, 30.0, 40.0, 12.5, 60.0, 0.0]);
        }
    });
    assert_eq!(log, ["lock: acquired", "lock: released"]);
}

#[test]
fn counters_that_a_sample_cannot_hold_say_why() {
    under(TestLayer::performance_query, |rig| {
        let refusal = |name| rig.context().plan([name]).unwrap_err().to_string();
        assert!(refusal("whole buffer").contains("whole render pass or command buffer"));
        assert!(refusal("two passes").contains("several submissions"));
    });
}

#[test]
fn a_busy_lock_refuses_only_the_sessions_that_need_it() {
    under(
        || TestLayer::performance_query().with("LOCK_BUSY", 1),
        |rig| {
            let plan = rig.context().plan(["Waves"]).unwrap();
            assert!(matches!(rig.context().session(&plan), Err(Error::Busy(_))));
            let results =
                measure(rig, &rig.context().plan(["input_vertices"]).unwrap(), &[triangles(1)]);
            assert_eq!(numbers(&results, 0), [3.0]);
        },
    );
}

#[test]
fn a_copy_has_its_queries_and_says_why_it_lacks_the_drivers_counters() {
    under(TestLayer::performance_query, |rig| {
        let session = rig
            .context()
            .session(&rig.context().plan(["Waves", "input_vertices"]).unwrap())
            .unwrap();
        let pass = session.passes().next().unwrap();
        let [inner, commands] =
            [ListKind::Secondary, ListKind::Primary].map(|kind| rig.begin(kind).unwrap());
        let mut secondary = pass.secondary_list(inner).unwrap();
        secondary.sample(SampleId(0), || rig.record(inner, &triangles(2))).unwrap();
        secondary.end().unwrap();
        rig.end(inner).unwrap();
        let mut list = pass.command_list(commands).unwrap();
        rig.execute(commands, inner);
        list.copy_samples(&secondary, &[SampleId(1)]).unwrap();
        list.end().unwrap();
        rig.end(commands).unwrap();
        rig.submit(commands).unwrap();

        let values =
            session.end().unwrap().wait(TIMEOUT).unwrap().sample(SampleId(1)).unwrap().values();
        assert!(values[0].reason().unwrap().contains("secondary command list"));
        assert_eq!(values[1].number(), Some(6.0));
    });
}

#[test]
fn a_driver_with_one_pool_refuses_the_sample_past_it() {
    under(TestLayer::performance_query, |rig| {
        let session = rig.context().session(&rig.context().plan(["Waves"]).unwrap()).unwrap();
        let commands = rig.begin(ListKind::Primary).unwrap();
        let mut list = session.passes().next().unwrap().command_list(commands).unwrap();
        (0..8192).for_each(|id| list.sample(SampleId(id), || {}).unwrap());
        let refusal = list.sample(SampleId(8192), || {}).unwrap_err().to_string();
        assert!(refusal.contains("8192 samples"), "{refusal}");
        list.end().unwrap();
    });
}

#[test]
#[ignore = "needs Mesa's AMD shim: run scripts/test --all"]
fn radvs_17_counters_are_listed_planned_and_recorded() {
    validated(radv_environment, || {
        let rig = rig();
        assert_eq!(rig.vulkan().hardware_counters(), Ok("VK_KHR_performance_query"));
        let catalog = rig.context().catalog().unwrap();
        let counters: Vec<_> = catalog.with_source(Source::Hardware).collect();
        assert_eq!(counters.len(), 17);
        assert_eq!(catalog.inputs(&catalog.find("dram_read_bytes").unwrap()), ["VRAM read size"]);
        assert_eq!(catalog.find("L2 cache hit ratio").unwrap().unit(), Unit::Percent);

        let plan =
            rig.context().plan(catalog.counters().iter().map(|counter| counter.name())).unwrap();
        assert_eq!(plan.passes().len(), 2);
        let session = rig.context().session(&plan).unwrap();
        for pass in session.passes() {
            let commands = rig.begin(ListKind::Primary).unwrap();
            let mut list = pass.command_list(commands).unwrap();
            list.sample(SampleId(0), || {
                rig.record(commands, &Workload::Dispatch { groups: [4, 1, 1] })
            })
            .unwrap();
            rig.in_render_pass(commands, 1, || {
                list.sample(SampleId(1), || rig.record(commands, &triangles(1)))
            })
            .unwrap();
            list.end().unwrap();
            rig.end(commands).unwrap();
            rig.submit(commands).unwrap();
        }
        // Nothing executes under the shim, and that must not read as zeros.
        assert!(session.end().unwrap().poll().unwrap().is_none());
    });
}
