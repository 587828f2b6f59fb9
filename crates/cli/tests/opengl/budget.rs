//! Frames of many tiny draws on a GPU, of which only some can be measured.

use gputally_profile::Profile;

use crate::*;

fn quality<'a>(row: &'a Json, metric: &str) -> &'a str {
    row["quality"][metric].as_str().unwrap()
}

#[test]
fn every_call_is_counted_whole_frames_are_measured_and_no_rare_draw_is_missed() {
    let run = Run::of(&["tiny"], AS_GPU);
    run.assert_is_whole();
    let expected = ["late: 1 draw 16", "late: 1 region 16", "red: 30001 draw"];
    assert!(
        run.rows(&["samples_passed"]).iter().zip(expected).all(|(row, it)| row.starts_with(it))
    );
    let red = run.row("red");
    assert!((red["metrics"]["samples_passed"].as_f64().unwrap() - 128.0).abs() < 1.0, "{red}");
    assert!(quality(red, "samples_passed").starts_with("sampled"), "{red}");
    assert!(quality(red, "time_ns").contains("of 30001 calls were timed"), "{red}");
    assert!(run.report["processes"][0]["timed_calls"].as_u64() < Some(15_000));
    let mut sites = red["sites"].as_array().unwrap().iter();
    let once = sites.find(|site| site["calls"] == 1).expect("the line that draws once");
    assert!(once["time_ns"].as_f64() > Some(0.0));

    // The second half of the run has measured frames too, and each of the others has its end.
    let steps = &run.report["steps"];
    assert_eq!((&steps["count"], &steps["slowest"][0]["index"]), (&150.into(), &101.into()));
    let profile = Profile::open(&run.profile()).unwrap();
    let timed = profile.launches().map(|launch| launch.unwrap().span.is_some());
    assert!(timed.skip(15_000).any(|is_timed| is_timed));
    let ends = profile.marks().filter(|mark| mark.as_ref().unwrap().done_ns.is_some()).count();
    let whole = run.report["processes"][0]["timed_calls"].as_u64().unwrap() / 200;
    // Frame 99 ends with a draw that is measured.
    assert!([149, 150].contains(&(ends as u64 + whole)), "{ends} and {whole}");
}

#[test]
fn counted_calls_outlast_a_sudden_exit_after_a_wait_and_are_else_known_to_be_missing() {
    let run = Run::with(&[], &PROGRAM, &["awaited"], AS_GPU);
    run.assert_is_whole();
    assert_eq!(run.rows(&[]), ["red: 15000 draw"]);
    let run = Run::with(&[], &PROGRAM, &["abandoned"], AS_GPU);
    assert!(run.row("red")["calls"].as_u64() < Some(15_000));
    assert_eq!(run.report["coverage"]["whole"], false);
}

#[test]
fn trace_all_measures_every_call() {
    let run = Run::with(&["--trace-all"], &PROGRAM, &["tiny"], AS_GPU);
    assert_eq!(run.report["processes"][0]["timed_calls"], 30_002);
    assert_eq!(quality(run.row("red"), "samples_passed"), "exact");
}
