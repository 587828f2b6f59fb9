//! What a run or a report leaves is whole, as private as before, and free of secrets.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

fn mode(path: PathBuf) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn set_mode(path: PathBuf, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// A folder with the profile `p`.
fn with_profile() -> Scratch {
    let scratch = Scratch::new();
    succeed(&mut scratch.run(&["-o", "p"], "true"));
    scratch
}

#[test]
fn a_secret_reaches_neither_the_spool_nor_the_profile_but_does_reach_the_program() {
    let scratch = Scratch::new();
    let mut run = scratch.run(&["-o", "p"], r#"echo "$1"; cp -r p.spool copy"#);
    let output = succeed(
        run.args(["--api-key", "MadeUp7", "--max-tokens", "100", "-k", "swordfish"])
            .env("DB_PASSWORD", "swordfish"),
    );
    assert_eq!(stdout(&output), "MadeUp7\n");
    let files_with =
        |text| stdout(&scratch.command("grep").args(["-rl", "-e", text, "."]).output().unwrap());
    assert_eq!([files_with("MadeUp7"), files_with("swordfish")], ["", ""]);
    assert_eq!(files_with("--max-tokens").lines().count(), 2);
    assert_eq!(scratch.report(&["p"])["run"]["command"][4], "***");
}

#[test]
fn a_secret_in_a_stored_profile_is_not_shown() {
    let scratch = with_profile();
    let database = rusqlite::Connection::open(scratch.path("p")).unwrap();
    database.execute(r#"UPDATE run SET command = '["a", "--token=MadeUp7"]'"#, []).unwrap();
    for format in ["table", "json", "html"] {
        let shown =
            stdout(&succeed(scratch.command(GPUTALLY).args(["report", "p", "--format", format])));
        assert!(shown.contains("--token=***") && !shown.contains("MadeUp7"), "{format}");
    }
}

#[test]
fn what_replaces_a_private_file_is_private_and_so_is_its_spool() {
    let scratch = with_profile();
    set_mode(scratch.path("p"), 0o640);
    let output = succeed(&mut scratch.run(&["-o", "p"], "stat -c %a p.spool; cp -r p.spool copy"));
    assert_eq!((stdout(&output).as_str(), mode(scratch.path("p"))), ("700\n", 0o640));

    fs::write(scratch.path("page.html"), "").unwrap();
    set_mode(scratch.path("page.html"), 0o600);
    succeed(scratch.command(GPUTALLY).args(["report", "copy", "--save", "p", "-o", "page.html"]));
    assert_eq!([mode(scratch.path("p")), mode(scratch.path("page.html"))], [0o640, 0o600]);
}

#[test]
fn a_report_that_cannot_be_written_leaves_the_earlier_one() {
    let scratch = with_profile();
    fs::write(scratch.path("page.html"), "earlier").unwrap();
    let script = r#"trap '' XFSZ; ulimit -f 8; exec "$0" report p -o page.html"#;
    let output = scratch.command("sh").args(["-c", script, GPUTALLY]).output().unwrap();
    assert_says(&stderr(&output), "cannot write page.html");
    assert_eq!(fs::read_to_string(scratch.path("page.html")).unwrap(), "earlier");
    assert_eq!(scratch.names(), ["p", "page.html"]);
}

#[test]
fn a_report_is_written_through_a_link_and_into_an_open_descriptor() {
    let scratch = with_profile();
    symlink("real", scratch.path("link")).unwrap();
    let script = r#""$0" report p -o link; { echo before; "$0" report p -o /dev/stdout; } > log"#;
    succeed(scratch.command("sh").args(["-c", script, GPUTALLY]));
    let [table, log] = ["real", "log"].map(|name| fs::read_to_string(scratch.path(name)).unwrap());
    assert!(scratch.path("link").is_symlink() && !table.is_empty());
    assert_eq!(log, format!("before\n{table}"));
}

#[test]
fn a_reader_that_has_gone_is_no_error_in_any_command() {
    let scratch = with_profile();
    let formats = ["table", "json", "csv", "html", "perfetto", "parquet"];
    let others = [
        "--help",
        "completions bash",
        "diff p p",
        "counters --arch gfx1100",
        "plan --arch gfx1100 --counters time_ns",
        "gpa libraries",
        "report p -o /dev/stdout",
    ];
    let reports = formats.map(|format| format!("report p --format {format}"));
    for command in reports.iter().map(String::as_str).chain(others) {
        let (_, writer) = std::io::pipe().unwrap();
        succeed(scratch.command(GPUTALLY).args(command.split(' ')).stdout(writer));
    }
}

#[test]
fn a_profile_that_a_tool_switched_to_wal_opens_and_can_be_replaced() {
    let scratch = with_profile();
    let open = || rusqlite::Connection::open(scratch.path("p")).unwrap();
    open().pragma_update(None, "journal_mode", "wal").unwrap();
    assert_eq!(scratch.report(&["p"])["run"]["exit_status"], 0);
    assert_eq!(scratch.names(), ["p"]);

    let tool = open();
    tool.execute("UPDATE run SET exit_status = 5", []).unwrap();
    assert_eq!(scratch.report(&["p"])["run"]["exit_status"], 5);

    scratch.run(&["-o", "p"], "exit 6").output().unwrap();
    assert_eq!(scratch.report(&["p"])["run"]["exit_status"], 6);
}

#[test]
fn a_spool_that_the_program_removed_is_not_said_to_be_kept() {
    let scratch = Scratch::new();
    let output =
        scratch.run(&["-o", "p"], "until rm -rf p.spool; do :; done; exit 3").output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert_says(&stderr(&output), "was removed during the run");
    assert!(!stderr(&output).contains("kept"));
}
