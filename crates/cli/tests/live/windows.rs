//! `--delay` and `--duration`.

use gputally_spool::now_ns;

use crate::*;

#[test]
fn a_window_holds_the_calls_that_were_made_in_it_and_is_written_while_the_program_runs() {
    let mut server = Server::start(&["--delay", "1", "--duration", "1500ms"]);
    let mut calls = Vec::new();
    eventually(|| {
        let before_ns = now_ns();
        server.launch(1);
        calls.push((before_ns, now_ns()));
        server.folder.path().join("run.gputally").exists().then_some(())
    });
    let run = &server.report("run.gputally")["run"];
    assert_eq!(run["duration_ns"], 1_500_000_000);
    let from_ns = run["start_ns"].as_u64().unwrap();
    let to_ns = from_ns + 1_500_000_000;
    let surely = calls.iter().filter(|call| from_ns < call.0 && call.1 < to_ns).count();
    let perhaps = calls.iter().filter(|call| from_ns < call.1 && call.0 < to_ns).count();
    let found = server.calls("run.gputally");
    assert!((surely..=perhaps).contains(&(found as usize)), "{surely} {found} {perhaps}");

    server.launch(5);
    assert!(server.end().contains("the program runs on"));
    assert_eq!(server.calls("run.gputally"), found);
}

#[test]
fn a_program_that_ends_early_gives_what_there_is_or_the_reason_for_nothing() {
    let mut server = Server::start(&["--duration", "1h"]);
    server.launch(4);
    server.end();
    assert_eq!(server.calls("run.gputally"), 4);

    let mut server = Server::start(&["--delay", "1h"]);
    server.launch(4);
    assert!(server.end().contains("ended before --delay had passed"));
    assert_eq!(server.calls("run.gputally"), 0);
}

#[test]
fn a_bad_time_or_size_is_refused_before_the_program_starts() {
    for flags in [["--delay", "-1"], ["--delay", "soon"], ["--duration", "0"], ["--max-size", "9"]]
    {
        assert!(refusal(&flags).contains("give "), "{flags:?}");
    }
    assert!(refusal(&["--armed", "--duration", "1"]).contains("gputally capture"));
}

#[test]
fn a_long_run_shows_in_the_terminals_title_that_it_is_alive() {
    let folder = TempDir::new().unwrap();
    let program =
        format!("echo 3 | {} >/dev/null; echo begun; sleep 8; echo ended", PROGRAM.display());
    let run = format!("{} run -- sh -c '{program}'", env!("CARGO_BIN_EXE_gputally"));
    let mut terminal = Command::new("script");
    terminal.envs(gputally(folder.path()).get_envs().filter_map(|(name, it)| Some((name, it?))));
    terminal.args(["-qec", &run, "/dev/null"]).env("TERM", "xterm").current_dir(&folder);
    let shown = String::from_utf8(terminal.output().unwrap().stdout).unwrap();
    assert!(shown.contains("\x1b]2;gputally: 3 launches in 0:"), "{shown:?}");

    // Without the titles and their saving, the program's lines follow one another.
    let pieces = shown.split("\x1b]2;").map(|it| it.split_once('\x07').map_or(it, |it| it.1));
    let text = pieces.collect::<String>().replace("\x1b[22;2t", "");
    assert!(text.starts_with("begun\r\nended\r\n\x1b[23;2t"), "{shown:?}");
}
