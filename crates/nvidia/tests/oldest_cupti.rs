//! CUPTI 12.6, in a process of its own since a process may hold only one copy.

use std::sync::Arc;

use gputally_core::ZeroDivision;
use gputally_nvidia::cupti::{Chip, Collection, Cupti};
use gputally_nvidia::{Selection, catalog};

#[test]
fn dram_bytes_are_worked_out_from_the_share_of_the_peak_that_it_samples() {
    let cupti = Cupti::load(&gputally_testkit::tool("cupti/12.6/lib/libcupti.so.12")).unwrap();
    let chip = Arc::new(Chip::named(cupti, "GH100", Collection::Samples).unwrap());
    let selection = Selection::new(&catalog(&chip, Some(2e12)), &[]).unwrap();
    let (name, place) = &selection.columns[0];

    // Half of 2,000 bytes a nanosecond, for 300 nanoseconds.
    let raw = selection.metrics.iter().map(|name| if name.contains("time") { 300.0 } else { 50.0 });
    let values = selection.plan.evaluate(&raw.collect::<Vec<_>>(), ZeroDivision::Unavailable);
    assert_eq!((name.as_str(), values[*place]), ("dram_read_bytes", 300_000.0));
}
