//! `--exact`, on drivers that the test layer plays. Their values are multiples of a call's work.

use std::time::Duration;

use ash::prelude::VkResult;
use gputally_core::Quality;
use gputally_spool::Value;
use gputally_spool::{Mode, Settings};
use gputally_test_layer::{TestLayer, planted_event, radv_environment};

use crate::harness::Setup;
use crate::program::*;

/// They take two passes.
const COUNTERS: [&str; 3] = ["Busy cycles", "Waves", "Bytes read"];

/// So do these, since the texture addresser counts two events at a time.
const EVENTS: [(&str, u32); 3] = [("TA.15[0]", 15), ("TA.16[0]", 16), ("TA.17[0]", 17)];

fn planted(event: u32, work: u64) -> f64 {
    const TEXTURE_ADDRESSER: u32 = 8;
    (planted_event(TEXTURE_ADDRESSER, 0, event, 0) * work) as f64
}

fn exact(below: TestLayer, counters: &[&str]) -> Setup {
    let counters = gputally_core::CounterRequest::new(counters, Vec::new());
    let settings = Settings { mode: Mode::Exact, counters, ..Settings::default() };
    Setup { settings, below, ..Setup::default() }
}

/// Frames of a dispatch of `groups(frame)` workgroups, and then a draw of 6 vertices.
fn frames(count: u32, groups: impl Fn(u32) -> u32) -> VkResult<()> {
    let kit = modern(&[])?;
    unsafe {
        let (counter, target, on) =
            (kit.counter(THREADS)?, kit.target(SIDE, 1)?, kit.commands(PRIMARY)?);
        let pipeline = kit.tiles(&target, 1)?;
        for frame in 0..count {
            kit.record(on, PLAIN, || {
                kit.bind(on, &counter);
                kit.groups(on, c"blur", groups(frame));
                kit.render(on, &target, INLINE, || kit.quads(on, pipeline, c"sky", 1));
            })?;
            kit.run(&[on])?;
        }
    }
    Ok(())
}

#[test]
fn successive_frames_take_successive_passes_under_the_profiling_lock() {
    let setup = exact(TestLayer::performance_query(), &COUNTERS);
    let profile = setup.profile(|| frames(2, |_| 5));
    let values = |row: &crate::profile::Row| COUNTERS.map(|name| row.estimates[name].clone());
    assert_eq!(values(profile.dispatch("blur")), [10.0, 15.0, 20.0].map(Value::exact));
    assert_eq!(values(profile.draw("sky")), [12.0, 18.0, 24.0].map(Value::exact));
    assert_eq!(profile.draw("sky").spans().len(), 2);
    let log = setup.below.log();
    assert_eq!(
        log.iter().filter(|line| line.starts_with("lock")).collect::<Vec<_>>(),
        ["lock: acquired", "lock: released"]
    );
}

#[test]
fn a_program_that_does_not_repeat_enough_gets_the_passes_that_it_took() {
    let profile = exact(TestLayer::performance_query(), &COUNTERS).profile(|| frames(1, |_| 5));
    let values = COUNTERS.map(|name| &profile.dispatch("blur").estimates[name]);
    let reasons: Vec<_> = values.iter().filter_map(|value| value.reason()).collect();
    assert!(matches!(reasons[..], [only] if only.contains("1 of 2 passes")), "{values:?}");
}

#[test]
fn passes_over_different_work_are_not_called_exact() {
    let profile = exact(TestLayer::performance_query(), &COUNTERS)
        .profile(|| frames(2, |frame| 1 + 9 * frame));
    assert_eq!(profile.dispatch("blur").estimates["Waves"].quality(), Some(Quality::Sampled));
    assert_eq!(profile.draw("sky").estimates["Waves"].quality(), Some(Quality::Exact));
}

#[test]
fn buffers_that_are_recorded_once_keep_their_passes_however_they_are_submitted() {
    let profile = exact(TestLayer::amd(), &EVENTS.map(|(name, _)| name)).profile(|| unsafe {
        let kit = modern(&[])?;
        let counter = kit.counter(THREADS)?;
        let record = || {
            kit.primary(SIMULTANEOUS, |on| {
                kit.bind(on, &counter);
                kit.groups(on, c"blur", 5);
            })
        };
        let (first, second) = (record()?, record()?);
        kit.run(&[first, first, second])?;
        std::thread::sleep(Duration::from_millis(50));
        (0..3).try_for_each(|_| kit.run(&[first, second]))
    });
    let row = profile.dispatch("blur");
    assert_eq!(row.calls.len(), 9);
    for (name, event) in EVENTS {
        assert_eq!(row.estimates[name], Value::exact(planted(event, 5)));
    }
}

#[test]
fn filters_leave_rows_out_and_say_so() {
    let mut setup = exact(TestLayer::performance_query(), &["Waves"]);
    setup.settings.kernels = vec!["sk".into()];
    let profile = setup.profile(|| frames(1, |_| 5));
    assert_eq!(profile.draw("sky").estimates["Waves"], Value::exact(18.0));
    assert!(profile.dispatch("blur").reason("Waves").contains("--kernel"));
}

#[test]
fn a_busy_profiling_lock_costs_only_the_hardware_counters() {
    let below = TestLayer::performance_query().with("LOCK_BUSY", 1);
    let profile = exact(below, &["Waves", "compute_invocations"]).profile(|| frames(1, |_| 5));
    assert_eq!(profile.dispatch("blur").counts("compute_invocations"), [Some(40)]);
    assert!(profile.lacks["Waves"].contains("profiling lock"));
    assert!(profile.notices[0].contains("close other profilers"));
}

#[test]
fn amds_events_and_a_users_formula_over_them_come_through_several_passes() {
    let text = "counter mixed = (TA.15[0] + TA.16[0] + TA.17[0]) / compute_invocations\n  unit ratio\n  about All three.\n";
    let mut setup = exact(TestLayer::amd(), &["TA.15[0]", "mixed"]);
    setup.settings.counters.catalogs =
        vec![gputally_core::CatalogFile { name: "own".into(), text: text.into() }];
    let profile = setup.profile(|| frames(4, |_| 5));
    let planted = EVENTS.map(|(_, event)| planted(event, 5));
    let row = profile.dispatch("blur");
    assert_eq!(row.estimates["TA.15[0]"].number(), Some(planted[0]));
    assert_eq!(row.estimates["mixed"].number(), Some(planted.iter().sum::<f64>() / 40.0));
}

#[test]
fn without_exact_a_driver_with_counters_names_the_flag() {
    let profile =
        Setup { below: TestLayer::amd(), ..Setup::default() }.profile(|| frames(1, |_| 1));
    assert!(profile.lacks["dram_read_bytes"].contains("--exact"));
    assert_eq!(profile.devices[0].arch.as_deref(), Some("gfx1030"));
}

#[test]
#[ignore = "needs Mesa's backports: run scripts/test --all"]
fn radv_takes_the_passes_of_its_own_counters() {
    let setup = Setup { variables: radv_environment(), ..exact(TestLayer::plain(), &[]) };
    let profile = setup.profile(|| frames(2, |_| 1));
    assert_eq!(profile.notices, [""; 0]);
    // Nothing runs under the shim, so none has a value.
    let row = profile.dispatch("blur");
    for name in ["Waves", "dram_read_bytes", "instructions"] {
        assert_eq!(row.reason(name), "the driver gave no result");
    }
    assert_eq!(row.estimates.len(), 17 + 1, "RADV's counters and the layer's statistic");
}
