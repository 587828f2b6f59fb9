//! Showing passes.

use serde_json::json;

use crate::{json, refusal, text};

#[test]
fn all_counters_take_the_optimum_and_more_when_capped() {
    let passes = |more: &[&str]| {
        let plan = json(&[&["plan", "--counters", "all", "--arch", "gfx11"], more].concat());
        plan["pass_count"].as_u64().unwrap()
    };
    assert_eq!(passes(&[]), 10);
    assert!(passes(&["--max-events", "120"]) > 10);
}

#[test]
fn each_further_pass_says_what_forces_it() {
    let shown = text(&["plan", "--counters", "TexAveAnisotropy,time_ns", "--arch", "gfx12"]);
    assert!(shown.contains("2 counters in 6 passes"), "{shown}");
    assert_eq!(shown.matches("TA counts 2 at a time, and 9 of its events are needed").count(), 4);
    assert_eq!(shown.matches("timers share a pass with nothing else").count(), 1);
    assert!(shown.contains("repeat exactly: TexAveAnisotropy"), "{shown}");
}

#[test]
fn a_pass_lists_its_events_with_their_instances() {
    let plan = json(&[
        "plan",
        "--arch",
        "gfx11",
        "--counters",
        "GPUBusyCycles,TA.15[2],TA3_PERF_SEL_TA_BUSY,GL2C.7",
    ]);
    assert_eq!(plan["passes"][0]["events"], json!(["CPF.BUSY", "TA.BUSY[2..4]", "GL2C.7"]));
    assert_eq!(plan["passes"][0]["forced_by"], json!(null));
}

#[test]
fn spaces_repeats_and_groups_in_the_list_are_taken_as_meant() {
    let plan = json(&[
        "plan",
        "--arch",
        "queries",
        "--counters",
        "time_ns, GPUTIME,,occlusion,",
        "--counters",
        "Timing",
    ]);
    assert_eq!(plan["counters"], json!(["time_ns", "samples_passed"]));
}

#[test]
fn a_counter_that_would_need_a_second_pass_does_not_stream() {
    let message = refusal(&[
        "plan",
        "--arch",
        "gfx11",
        "--streaming",
        "--counters",
        "TexUnitBusy,CSThreadsLaunched",
    ]);
    assert!(message.contains("CSThreadsLaunched would need a second pass"), "{message}");
}

#[test]
fn an_empty_list_and_an_unknown_counter_are_refused() {
    assert!(refusal(&["plan", "--arch", "gfx11", "--counters", ","]).contains("name at least one"));
    assert!(refusal(&["plan", "--arch", "gfx11", "--counters", "time"]).contains("time_ns"));
}
