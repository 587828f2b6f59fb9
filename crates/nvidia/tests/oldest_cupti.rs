//! CUPTI 12.6, in a process of its own since a process may hold only one copy.

use std::sync::{Arc, LazyLock};

use gputally_core::{CounterRequest, ZeroDivision};
use gputally_nvidia::cupti::{Chip, Collection, Cupti};
use gputally_nvidia::{Selection, catalog};

static CUPTI: LazyLock<&Cupti> = LazyLock::new(|| {
    Cupti::load(&gputally_testkit::tool("cupti/12.6/lib/libcupti.so.12")).unwrap()
});

fn sampled_by_default(chip: &str) -> Selection {
    let chip = Arc::new(Chip::named(*CUPTI, chip, Collection::Samples).unwrap());
    Selection::new(&catalog(&chip, Some(2e12)), &CounterRequest::default()).unwrap()
}

#[test]
fn dram_traffic_and_instructions_fit_one_pass_on_chips_without_a_timer() {
    for chip in ["TU104", "GA100"] {
        let columns = sampled_by_default(chip).columns;
        let names: Vec<_> = columns.iter().map(|(name, _)| name).take(3).collect();
        assert_eq!(names, ["dram_read_bytes", "dram_write_bytes", "instructions"], "{chip}");
    }
}

#[test]
fn dram_bytes_are_worked_out_from_the_share_of_the_peak_that_it_samples() {
    let selection = sampled_by_default("GH100");
    let (name, place) = &selection.columns[0];

    // Half of 2,000 bytes a nanosecond, for 300 nanoseconds.
    let raw = selection.metrics.iter().map(|name| if name.contains("time") { 300.0 } else { 50.0 });
    let values = selection.plan.evaluate(&raw.collect::<Vec<_>>(), ZeroDivision::Unavailable);
    assert_eq!((name.as_str(), values[*place]), ("dram_read_bytes", 300_000.0));
}
