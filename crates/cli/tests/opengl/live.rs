//! `--light`, and captures of an armed run.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::*;

#[test]
fn light_mode_counts_every_call_and_times_a_few() {
    let run = Run::unchanged(&["--light"], &PROGRAM, &["many"], &[]);
    assert_eq!(run.rows(&["samples_passed"]), ["red: 3000 draw -"]);
    assert!(run.row("red")["quality"]["time_ns"].to_string().contains("sampled"));
}

#[test]
fn a_capture_holds_only_its_own_work_under_the_labels_that_began_before_it() {
    let folder = TempDir::new().unwrap();
    let start = |words: &[&str]| {
        let mut command = gputally(&[]);
        command.current_dir(&folder).args(words).stderr(Stdio::piped());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    };
    let mut run = start(&["run", "--armed", "-o", "run", "--", PROGRAM.to_str().unwrap(), "serve"]);
    let mut answers = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
    let (pid, mut asks) = (answers.next().unwrap(), run.stdin.take().unwrap());
    let mut draw = |frames: u32| {
        writeln!(asks, "{frames}").unwrap();
        assert_eq!(answers.next().unwrap(), "done");
    };
    draw(5);
    let mut capture = start(&["capture", "--pid", &pid, "--duration", "100", "-o", "part"]);
    let mut said = BufReader::new(capture.stderr.take().unwrap()).lines();
    said.next().expect("it says that it has begun").unwrap();
    draw(20);
    drop(asks);
    assert!(capture.wait().unwrap().success() && run.wait().unwrap().success());
    let report = report(&folder.path().join("part"), &[]);
    assert_eq!(rows(&report, &["samples_passed"]), ["served: 20 draw 64"]);
    assert_eq!(report["steps"]["found_by"], "frames");
}
