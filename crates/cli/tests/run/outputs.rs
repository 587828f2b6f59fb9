//! Where the profile goes, and what is never overwritten.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn the_profile_has_exactly_the_name_given_and_replaces_an_older_one() {
    let scratch = Scratch::new();
    for script in ["true first", "true second"] {
        succeed(&mut scratch.run(&["-o", "100% my.run"], script));
        assert_eq!(scratch.names(), ["100% my.run"]);
        assert_eq!(scratch.report(&["100% my.run"])["run"]["command"][2], script);
    }
}

#[test]
fn default_names_never_replace_a_profile() {
    let scratch = Scratch::new();
    for _ in 0..2 {
        succeed(&mut scratch.run(&[], "true"));
    }
    assert_eq!(scratch.names(), ["sh-2.gputally", "sh.gputally"]);
}

#[test]
fn a_link_is_written_through() {
    let scratch = Scratch::new();
    fs::write(scratch.path("real"), "").unwrap();
    symlink("real", scratch.path("link")).unwrap();
    succeed(&mut scratch.run(&["-o", "link"], "true"));
    assert!(scratch.path("link").is_symlink());
    assert_eq!(scratch.report(&["real"])["run"]["exit_status"], 0);
}

#[test]
fn anything_but_a_profile_is_refused_and_left_alone() {
    let scratch = Scratch::new();
    fs::write(scratch.path("train.py"), "print()").unwrap();
    fs::create_dir_all(scratch.path("mail.spool/inbox")).unwrap();

    assert_says(&scratch.refusal(&["-o", "train.py"]), "is not a profile");
    assert_says(&scratch.refusal(&["-o", "/dev/null"]), "is not a profile");
    assert_says(&scratch.refusal(&["-o", "."]), "is a folder");
    assert_says(&scratch.refusal(&["-o", "mail"]), "mail.spool is in the way");
    assert_eq!(fs::read_to_string(scratch.path("train.py")).unwrap(), "print()");
    assert!(scratch.path("mail.spool/inbox").exists());
}

#[test]
fn an_unwritable_output_is_refused_before_the_run() {
    let scratch = Scratch::new();
    assert_says(&scratch.refusal(&["-o", "absent/out"]), "make its folder first");
    // Not even root can write there.
    assert_says(&scratch.refusal(&["-o", "/proc/out"]), "cannot write /proc/out");
}

#[test]
fn an_output_with_no_room_is_refused_before_the_run() {
    let scratch = Scratch::new();
    succeed(&mut scratch.run(&["-o", "earlier"], "true"));
    let mut limited = scratch.command("sh");
    limited.args(["-c", r#"ulimit -f 8; exec "$0" run -o earlier -- touch started"#, GPUTALLY]);
    let output = limited.output().unwrap();

    assert_eq!(output.status.code(), Some(2));
    assert_says(&stderr(&output), "cannot write earlier");
    assert_eq!(scratch.names(), ["earlier"]);
    assert_eq!(scratch.report(&["earlier"])["run"]["command"][0], "sh");
}

#[test]
fn a_file_that_the_program_puts_in_the_profiles_place_is_kept_and_so_is_the_spool() {
    let scratch = Scratch::new();
    let output = scratch.run(&["-o", "out"], "echo results > out; exit 3").output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert_says(&stderr(&output), "out.spool --save FILE");
    assert_eq!(fs::read_to_string(scratch.path("out")).unwrap(), "results\n");
    assert_eq!(scratch.report(&["out.spool"])["run"]["exit_status"], 3);
}

#[test]
fn an_output_in_use_is_refused_and_a_dead_runs_spool_is_set_aside() {
    let scratch = Scratch::new();
    let mut first = Running::start(&mut scratch.run(&["-o", "out"], "echo ready; cat"));
    assert_says(&scratch.refusal(&["-o", "out"]), "another gputally is writing out");

    first.gputally.kill().unwrap();
    first.finish();
    let second = succeed(&mut scratch.run(&["-o", "out"], "true"));
    assert_says(&stderr(&second), "gputally report out.1.spool");
    assert_eq!(scratch.report(&["out.1.spool"])["run"]["command"][2], "echo ready; cat");
    assert_eq!(scratch.report(&["out"])["run"]["command"][2], "true");
}

#[test]
fn names_take_the_host_the_rank_and_the_process_id() {
    let scratch = Scratch::new();
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let host = host.trim();
    let pid_of = |flags| {
        let output = succeed(scratch.run(flags, "echo $PPID").env("RANK", "3"));
        stdout(&output).trim().to_owned()
    };
    let (named, unnamed) = (pid_of(&["-o", "job.{host}.{rank}.{pid}"]), pid_of(&[]));
    let expected = [format!("job.{host}.3.{named}"), format!("sh-{host}-rank3-{unnamed}.gputally")];
    assert_eq!(scratch.names(), expected);
}
