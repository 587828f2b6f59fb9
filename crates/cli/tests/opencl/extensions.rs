//! Commands whose functions a program gets by name.

use crate::*;

#[test]
fn each_command_of_a_command_buffer_is_counted_and_its_time_is_not_taken_for_idle() {
    let run = Run::of(&PROGRAM, &["recorded"], &[]);
    assert_eq!(run.printed, "sum 80\n");
    let copies = r#"["clCommandCopyBufferKHR",null,null,10,null]"#;
    assert_eq!(run.rows()[..2], [r#"["add",[4,1,1],[64,1,1],20,256]"#, copies]);
    assert_eq!(run.row([64, 1, 1])["metrics"]["time_ns"], Json::Null);
    assert!(run.report["notices"].to_string().contains("counted and not timed"));
    assert_eq!(run.report["idle"], json!([]));
}

#[test]
fn intels_copies_and_fills_are_timed_and_give_the_program_its_own_events() {
    let run = pretending("intel", "unified");
    assert_eq!(run.printed, "copied 7, refused -30, references 1\n");
    let rows = [("MemFill", 1), ("Memcpy", 2)];
    assert_eq!(
        run.rows(),
        rows.map(|(name, calls)| format!(r#"["clEnqueue{name}INTEL",null,null,{calls},null]"#))
    );
    assert!(run.row_with("calls", 2)["metrics"]["time_ns"].as_f64() > Some(0.0));
    // It looks an unknown command up, and does not call it.
    run.assert_is_whole();
}

#[test]
fn a_command_of_an_unknown_extension_runs_and_leaves_a_gap_that_is_not_idle() {
    let run = pretending("intel", "unknown");
    assert_eq!(run.printed, "gave 78\n");
    assert_eq!(
        (&run.report["coverage"]["whole"], &run.report["idle"]),
        (&json!(false), &json!([]))
    );
    assert!(run.report["notices"].to_string().contains("clEnqueueNovelINTEL"));
}
