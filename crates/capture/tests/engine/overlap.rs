//! Which launches ran beside others.

use gputally_profile::Quality::{self, Exact, Shared};

use crate::*;

fn quality(profile: &Profile, name: &str) -> Quality {
    time_of(profile, name).value.quality().unwrap()
}

#[test]
fn a_short_kernel_inside_a_long_one_is_shared_though_the_long_ones_record_comes_much_later() {
    let others = (0..9000).flat_map(|n| timed(10 + n, 2, 300 * MS + u64::from(n) * 9000, 1000));
    let events = [timed_call(1, 0)].into_iter().chain(timed(2, 0, 50 * MS, MS));
    let profile = spool_of(events.chain(others).chain([ran(1, 1, 8, 5000, 200 * MS)])).build();
    assert_eq!(["a", "b", "c"].map(|name| quality(&profile, name)), [Shared, Exact, Exact]);
}

#[test]
fn other_processes_and_apis_count_on_the_same_gpu_only() {
    for (api, serial, expected) in
        [(Api::Cuda, 1, Shared), (Api::Vulkan, 1, Shared), (Api::Cuda, 2, Exact)]
    {
        let spool = spool_of(timed(1, 0, 50 * MS, MS));
        let other = [process(42, None), gpu(api, serial), kernel(0, "long", 1)];
        spool.file("other", other.into_iter().chain(timed(1, 0, 0, 200 * MS)));
        assert_eq!(quality(&spool.build(), "a"), expected);
    }
}

#[test]
fn only_a_queue_of_opencl_overlaps_itself() {
    for (api, expected) in [(Api::Cuda, Exact), (Api::OpenCl, Shared)] {
        let events = [launch(0, 0, 10_000), launch(1, 4000, 10_000), launch(2, 13_950, 10_000)];
        let profile = Spool::of(head(41, api).into_iter().chain(events)).build();
        assert_eq!(
            ["a", "b", "c"].map(|name| quality(&profile, name)),
            [expected, expected, Exact]
        );
    }
}

#[test]
fn a_copy_and_a_region_slow_no_kernel() {
    let others = [work(3, WorkKind::Copy, "copy"), work(4, WorkKind::Region, "all")];
    let events = [ran(1, 3, 8, 0, 9 * MS), ran(2, 4, 9, 0, 9 * MS), launch(0, MS, MS)];
    assert_eq!(quality(&spool_of(others.into_iter().chain(events)).build(), "a"), Exact);
}

#[test]
fn kernels_that_cannot_wait_for_one_that_runs_for_a_minute_are_shared_all_the_same() {
    let short = (1..6000).flat_map(|n| timed(10 + n, 0, u64::from(n) * 10 * MS, 1000));
    let events = [timed_call(1, 0)].into_iter().chain(short).chain([ran(1, 1, 8, 0, 61_000 * MS)]);
    let profile = spool_of(events).build();
    assert_eq!(
        time_of(&profile, "a").quality_text(),
        "shared: 5999 of 5999 calls overlapped other work"
    );
    assert!(profile.summary().coverage.is_whole());
}

#[test]
fn a_span_that_is_only_a_bound_is_never_exact() {
    let profile = spool_of([Record::RanWithin(plain_launch(0, 0, 9000))]).build();
    assert!(time_of(&profile, "a").quality_text().starts_with("shared: at most this"));
}
