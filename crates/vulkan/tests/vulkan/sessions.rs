//! What is particular to sessions on Vulkan.

use std::time::{Duration, Instant};

use gputally_conformance::vulkan::VulkanRig;
use gputally_conformance::{Rig, Workload};
use gputally_core::{Error, ListKind, Results, SampleId};
use gputally_test_layer::TestLayer;
use gputally_vulkan::Options;
use gputally_vulkan::ash::vk;

use crate::harness::*;

const COUNTERS: [&str; 2] = ["input_primitives", "samples_passed"];

/// Samples 1, 2, 3... triangles inside one render pass, on a list that is begun inside it too.
fn inside_a_render_pass(rig: &VulkanRig, counters: &[&str], views: u32, samples: u32) -> Results {
    let session = rig.context().session(&rig.context().plan(counters).unwrap()).unwrap();
    let commands = rig.begin(ListKind::Primary).unwrap();
    rig.in_render_pass(commands, views, || {
        let mut list = session.passes().next().unwrap().command_list(commands).unwrap();
        for id in 0..samples {
            list.sample(SampleId(id), || rig.record(commands, &triangles(1 + id % 3))).unwrap();
        }
        list.end().unwrap();
    });
    rig.end(commands).unwrap();
    rig.submit(commands).unwrap();
    session.end().unwrap().wait(TIMEOUT).unwrap()
}

fn assert_triangles(results: &Results, samples: u32) {
    for id in 0..samples {
        let count = f64::from(1 + id % 3);
        assert_eq!(numbers(results, id), [count, 32.0 * count], "sample {id}");
    }
}

#[test]
fn samples_inside_a_render_pass_can_outgrow_their_pools() {
    validated(lavapipe, || {
        let options = Options::default().max_views(1);
        assert_triangles(&inside_a_render_pass(&plain_rig(&options), &COUNTERS, 1, 1100), 1100);
    });
}

#[test]
fn samples_in_a_multiview_pass_count_every_view() {
    on_lavapipe(|rig| {
        let results = inside_a_render_pass(rig, &["samples_passed", "time_ns"], 2, 3);
        for id in 0..3 {
            assert_eq!(numbers(&results, id)[0], f64::from(2 * 32 * (1 + id)));
            assert!(numbers(&results, id)[1] < 1e10);
        }
    });
}

#[test]
fn lists_record_on_many_threads_at_once() {
    on_lavapipe(|rig| {
        let session = rig.context().session(&rig.context().plan(COUNTERS).unwrap()).unwrap();
        let pass = session.passes().next().unwrap();
        let record = |thread: u32| {
            let commands = rig.begin(ListKind::Primary).unwrap();
            let mut list = pass.command_list(commands).unwrap();
            rig.in_render_pass(commands, 1, || {
                for id in (thread..400).step_by(8) {
                    list.sample(SampleId(id), || rig.record(commands, &triangles(1 + id % 3)))
                        .unwrap();
                }
            });
            list.end().unwrap();
            rig.end(commands).unwrap();
            rig.submit(commands).unwrap();
        };
        std::thread::scope(|scope| {
            for thread in 0..8 {
                scope.spawn(move || record(thread));
            }
        });
        assert_triangles(&session.end().unwrap().wait(TIMEOUT).unwrap(), 400);
    });
}

#[test]
fn a_secondary_list_in_two_primaries_gives_each_its_own_copies() {
    // Between two submissions, the validation layer forgets the reset that follows a copy.
    let unvalidated = || [lavapipe(), vec![("VK_INSTANCE_LAYERS".into(), "".into())]].concat();
    output_of(unvalidated, || {
        let rig = rig();
        let session = rig.context().session(&rig.context().plan(COUNTERS).unwrap()).unwrap();
        let pass = session.passes().next().unwrap();
        let inner = rig.begin(ListKind::Secondary).unwrap();
        let mut secondary = pass.secondary_list(inner).unwrap();
        for id in 0..3 {
            secondary.sample(SampleId(100 + id), || rig.record(inner, &triangles(1 + id))).unwrap();
        }
        secondary.end().unwrap();
        rig.end(inner).unwrap();
        let [first, second] = [0, 3].map(|id| {
            let commands = rig.begin(ListKind::Primary).unwrap();
            let mut list = pass.command_list(commands).unwrap();
            rig.execute(commands, inner);
            list.copy_samples(&secondary, &[id, id + 1, id + 2].map(SampleId)).unwrap();
            list.end().unwrap();
            rig.end(commands).unwrap();
            commands
        });

        let pending = session.end().unwrap();
        rig.submit(second).unwrap();
        assert!(pending.poll().unwrap().is_none(), "one execution stood for both");
        rig.submit(first).unwrap();
        assert_triangles(&pending.wait(TIMEOUT).unwrap(), 6);
    });
}

#[test]
fn a_secondary_list_that_runs_once_is_copied_inside_a_render_pass() {
    validated(lavapipe, || {
        let gpu = gputally_vulkan::Adapter::best().unwrap().open().unwrap();
        let options = Options::default().secondaries_run_once();
        let rig = VulkanRig::new(gpu, &options).unwrap();
        let session = rig.context().session(&rig.context().plan(COUNTERS).unwrap()).unwrap();
        let pass = session.passes().next().unwrap();
        let inner = rig.begin(ListKind::Secondary).unwrap();
        let mut secondary = pass.secondary_list(inner).unwrap();
        for id in 0..3 {
            secondary.sample(SampleId(100 + id), || rig.record(inner, &triangles(1 + id))).unwrap();
        }
        secondary.end().and(rig.end(inner)).unwrap();

        let commands = rig.begin(ListKind::Primary).unwrap();
        let mut list = pass.command_list(commands).unwrap();
        rig.execute(commands, inner);
        let copy = || list.copy_samples(&secondary, &[0, 1, 2].map(SampleId));
        rig.in_render_pass(commands, 1, copy).unwrap();
        list.sample(SampleId(3), || rig.record(commands, &triangles(1))).unwrap();
        list.end().and(rig.end(commands)).unwrap();

        let pending = session.end().unwrap();
        assert!(pending.poll().unwrap().is_none());
        rig.submit(commands).unwrap();
        assert_triangles(&pending.wait(TIMEOUT).unwrap(), 4);
    });
}

#[test]
fn results_are_pending_until_the_work_is_submitted() {
    on_lavapipe(|rig| {
        let plan = rig.context().plan(COUNTERS).unwrap();
        // The pools then hold an earlier session's values, which must not show.
        measure(rig, &plan, &[triangles(9)]);
        let session = rig.context().session(&plan).unwrap();
        let commands = rig.begin(ListKind::Primary).unwrap();
        let mut list = session.passes().next().unwrap().command_list(commands).unwrap();
        list.sample(SampleId(0), || rig.record(commands, &triangles(1))).unwrap();
        list.end().unwrap();
        rig.end(commands).unwrap();

        let pending = session.end().unwrap();
        assert!(pending.poll().unwrap().is_none());
        assert!(matches!(pending.wait(Duration::from_millis(2)), Err(Error::Timeout(_))));
        rig.send(commands, vk::Fence::null()).unwrap();
        assert_triangles(&pending.wait(TIMEOUT).unwrap(), 1);
    });
}

#[test]
fn a_session_dropped_before_its_work_runs_spoils_no_other() {
    on_lavapipe(|rig| {
        let plan = rig.context().plan(COUNTERS).unwrap();
        let abandoned = rig.begin(ListKind::Primary).unwrap();
        {
            let session = rig.context().session(&plan).unwrap();
            let mut list = session.passes().next().unwrap().command_list(abandoned).unwrap();
            list.sample(SampleId(0), || rig.record(abandoned, &triangles(50))).unwrap();
            list.end().unwrap();
        }
        let session = rig.context().session(&plan).unwrap();
        let commands = rig.begin(ListKind::Primary).unwrap();
        let mut list = session.passes().next().unwrap().command_list(commands).unwrap();
        list.sample(SampleId(0), || rig.record(commands, &triangles(1))).unwrap();
        list.end().unwrap();
        for commands in [commands, abandoned] {
            rig.end(commands).unwrap();
            rig.submit(commands).unwrap();
        }
        assert_triangles(&session.end().unwrap().wait(TIMEOUT).unwrap(), 1);
    });
}

#[test]
fn time_is_right_on_a_clock_that_wraps() {
    under(
        || TestLayer::plain().with("TIMESTAMP_BITS", 36),
        |rig| {
            let start = Instant::now();
            let results = measure(
                rig,
                &rig.context().plan(["time_ns"]).unwrap(),
                &[Workload::Dispatch { groups: [64, 1, 1] }],
            );
            let time = numbers(&results, 0)[0];
            assert!(time > 0.0 && time < start.elapsed().as_nanos() as f64, "{time}");
        },
    );
}

#[test]
fn a_queue_without_timestamps_says_so_and_counts_the_rest() {
    let layer = || TestLayer::plain().with("TIMESTAMP_BITS", 0);
    under(layer, |rig| {
        let refusal = rig.context().plan(["time_ns"]).unwrap_err().to_string();
        assert!(refusal.contains("has no timestamps"), "{refusal}");
        assert!(rig.context().plan(COUNTERS).is_ok());
    });
}

#[test]
fn features_that_are_not_enabled_take_their_counters_away() {
    validated(lavapipe, || {
        let rig = plain_rig(&Options::default().enabled_features(&Default::default()));
        let catalog = rig.context().catalog().unwrap();
        let names: Vec<_> = catalog.counters().iter().map(|counter| counter.name()).collect();
        assert_eq!(names, ["time_ns", "any_samples_passed"]);
        let refusal = catalog.find("IAVERTICES").unwrap_err().to_string();
        assert!(refusal.contains("created without pipelineStatisticsQuery"), "{refusal}");
        let plan = rig.context().plan(["any_samples_passed"]).unwrap();
        let results = measure(&rig, &plan, &[triangles(2), Workload::Outside { count: 2 }]);
        assert_eq!([numbers(&results, 0), numbers(&results, 1)], [[1.0], [0.0]]);
    });
}

#[test]
fn a_context_that_may_not_submit_needs_host_resets() {
    validated(lavapipe, || {
        let rig = plain_rig(&Options::default().never_submit());
        let refusal = rig.context().plan(["time_ns"]).unwrap_err().to_string();
        assert!(refusal.contains("VK_EXT_host_query_reset"), "{refusal}");
    });
}

#[test]
fn a_portable_metric_that_the_device_lacks_is_not_called_unknown() {
    on_lavapipe(|rig| {
        let refusal = rig.context().plan(["time_ns", "DRAM_read_bytes"]).unwrap_err();
        assert!(matches!(refusal, Error::CounterUnavailable { .. }), "{refusal}");
    });
}

#[test]
fn a_value_is_found_under_the_name_that_planned_it() {
    on_lavapipe(|rig| {
        let results = measure(rig, &rig.context().plan([" IAVertices"]).unwrap(), &[triangles(2)]);
        assert_eq!(results.sample(SampleId(0)).unwrap().count(" IAVertices"), Ok(Some(6)));
    });
}

#[test]
fn bad_options_are_refused() {
    validated(lavapipe, || {
        let gpu = gputally_vulkan::Adapter::best().unwrap().open().unwrap();
        // SAFETY: no context is opened.
        let open = |options: Options| unsafe { gpu.context(&options) }.err().unwrap().to_string();
        assert!(open(Options::default().queue_family(7)).contains("no queue family 7"));
        assert!(open(Options::default().max_views(0)).contains("from 1 to 32"));
    });
}

#[test]
fn a_resubmitted_list_is_read_once_for_each_execution() {
    validated(lavapipe, || {
        let gpu = gputally_vulkan::Adapter::best().unwrap().open().unwrap();
        let rig = VulkanRig::new(gpu, &Options::default().resubmitted()).unwrap();
        let plan = rig.context().plan(["fragment_invocations"]).unwrap();
        let collector = rig.vulkan().backend().start(&plan, &Default::default()).unwrap();
        let commands = rig.begin(ListKind::Primary).unwrap();
        let mut recorder =
            collector.begin_list(0, vk::Handle::as_raw(commands), ListKind::Primary).unwrap();
        recorder.begin_span().unwrap();
        rig.record(commands, &triangles(2));
        recorder.end_span().unwrap();
        recorder.end().unwrap();
        rig.end(commands).unwrap();
        for _ in 0..3 {
            assert!(recorder.read().unwrap().is_none());
            rig.send(commands, vk::Fence::null()).unwrap();
            // SAFETY: no other thread uses the device.
            unsafe { rig.device().device_wait_idle() }.unwrap();
            assert_eq!(recorder.read().unwrap().unwrap().values, [gputally_core::Raw::Count(64)]);
        }
        // Executions that are not read are parted by a reset on the queue.
        for _ in 0..2 {
            let reset = rig.begin(ListKind::Primary).unwrap();
            // SAFETY: that list is being recorded, outside a render pass.
            unsafe { gputally_vulkan::record_reset(&*recorder, reset) };
            rig.end(reset).unwrap();
            rig.submit(reset).unwrap();
            rig.send(commands, vk::Fence::null()).unwrap();
            // SAFETY: no other thread uses the device.
            unsafe { rig.device().device_wait_idle() }.unwrap();
        }
        assert_eq!(recorder.read().unwrap().unwrap().values, [gputally_core::Raw::Count(64)]);
    });
}

#[test]
fn after_a_draw_the_cpu_driver_gives_a_dispatch_its_own_time() {
    on_lavapipe(|rig| {
        let plan = rig.context().plan(["time_ns"]).unwrap();
        let (small, large) = (Workload::Dispatch { groups: [1; 3] }, [1024, 1024, 1]);
        let work = [triangles(1), small, Workload::Dispatch { groups: large }];
        let time_ns = numbers(&measure(rig, &plan, &work), 2)[0];
        // No processor gets through a workgroup in a nanosecond on each of its threads.
        let threads = std::thread::available_parallelism().unwrap().get() as f64;
        assert!(time_ns > f64::from(large[0] * large[1]) / threads, "{time_ns}");
    });
}
