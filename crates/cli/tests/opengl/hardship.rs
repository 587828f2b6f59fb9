//! Many contexts, poor ones, lost ones, and sudden ends.

use crate::*;

#[test]
fn threads_and_contexts_keep_their_own_work() {
    for variables in [&[], AS_GPU] {
        let run = Run::unchanged(&["--trace-all"], &PROGRAM, &["threads"], variables);
        assert_eq!(run.rows(&["samples_passed"]), ["apart: 10 draw 64", "shared: 160 draw 64"]);
        run.assert_is_whole();
    }
}

#[test]
fn a_context_without_timers_or_statistics_gives_what_it_has_and_says_why() {
    let lacking = "-GL_ARB_timer_query -GL_ARB_pipeline_statistics_query";
    let old = [("MESA_GL_VERSION_OVERRIDE", "2.1"), ("MESA_EXTENSION_OVERRIDE", lacking)];
    let run = Run::of(&["legacy"], &old);
    assert_eq!(run.rows(&["time_ns", "samples_passed"]), ["fixed function: 5 draw - 92.8"]);
    let quality = &run.row("fixed function")["quality"];
    assert!(quality["time_ns"].to_string().contains("GL_ARB_timer_query"), "{quality}");
    assert!(quality["fragment_invocations"].to_string().contains("statistics_query"), "{quality}");
}

#[test]
fn a_lost_context_keeps_what_was_measured_and_a_notice_says_so() {
    let real = stdout(Command::new("cc").arg("-print-file-name=libEGL.so.1"));
    let real = format!("-DREAL=\"{}\"", real.trim());
    let flags = ["-shared", "-fPIC", "-Wl,-soname,libEGL.so.1", &real];
    let driver = compile("faults", "lost/libEGL.so.1", &flags);
    let program = compile("program", "lost/program", &["-DLOOK_UP"]);
    let variables = [("LD_LIBRARY_PATH", driver.parent().unwrap().to_str().unwrap())];
    let run = Run::with(&[], &program, &["many"], &variables);
    assert!(run.printed.ends_with("error 0\n"));
    assert_eq!(run.rows(&["samples_passed"]), ["red: 10 draw 64"]);
    assert!(run.report["notices"].to_string().contains("context was lost"));
}

#[test]
fn work_that_was_waited_for_outlasts_a_sudden_exit_and_an_exit_waits_for_the_rest() {
    for scene in ["sudden", "unread"] {
        let run = Run::with(&["--trace-all"], &PROGRAM, &[scene], AS_GPU);
        assert_eq!(run.rows(&["samples_passed"]), ["red: 3000 draw 64"]);
        assert_eq!(run.row("red")["quality"]["samples_passed"], "exact");
    }
}
