use std::fs;
use std::process::Stdio;

use gputally_spool::{Api, Mode};

use crate::common::*;
use crate::gputally;

#[test]
fn a_spool_that_a_killed_run_left_is_reported_and_saved() {
    let spool = Spool::new();
    spool.writer("probe").write([gpu(Api::Cuda, 1), kernel(0, "k", 1), launch(0, 0, 9)]).unwrap();
    let table = gputally(&spool, "report spool --save kept");
    assert!(table.stdout.contains("launches of the program may be missing"), "{table:?}");
    fs::remove_dir_all(spool.folder()).unwrap();
    assert_eq!(gputally(&spool, "report kept --format json").json()["rows"][0]["calls"], 1);
}

#[test]
fn the_outputs_extension_chooses_the_format() {
    let spool = everything();
    for (name, beginning) in [
        ("a.JSON", "{"),
        ("a.csv", "name,kind"),
        ("a.html", "<!"),
        ("a.parquet", "PAR1"),
        ("a.pftrace", "\n"),
        ("a.txt", "python"),
    ] {
        assert_eq!(gputally(&spool, &format!("report spool -o {name}")).status, 0);
        assert!(fs::read(spool.path(name)).unwrap().starts_with(beginning.as_bytes()), "{name}");
    }
}

#[test]
fn an_extension_that_names_no_format_is_refused_and_its_file_is_kept() {
    let spool = everything();
    fs::write(spool.path("train.py"), "mine").unwrap();
    gputally(&spool, "report spool -o train.py").assert_refused("add --format table|json|");
    gputally(&spool, "diff spool spool -o a.html").assert_refused("table|markdown|json");
    assert_eq!(fs::read(spool.path("train.py")).unwrap(), b"mine");
    assert_eq!(gputally(&spool, "report spool -o a.dat --format csv").status, 0);
}

#[test]
fn a_report_that_fails_leaves_no_half_of_a_file() {
    let spool = everything();
    let mut sqlite3 = std::process::Command::new("sqlite3");
    sqlite3.arg(spool.build().path()).arg("UPDATE launches SET work = 99");
    assert!(sqlite3.status().unwrap().success());
    gputally(&spool, "report profile --launches -o a.parquet").assert_refused("damaged");
    assert!(!spool.path("a.parquet").exists());
}

#[test]
fn a_profile_that_is_named_twice_is_refused() {
    gputally(&everything(), "report spool ./spool").assert_refused("./spool holds the same run");
}

#[test]
fn a_light_profile_among_others_is_not_left_out_in_silence() {
    let (spool, light) = (everything(), Spool::of([run(Mode::Light, &[])]));
    gputally_capture::build(&light.folder(), &spool.path("second")).unwrap();
    gputally(&spool, "report spool second --group-by range").assert_refused("second was made");
    assert_eq!(gputally(&spool, "report spool second").status, 0);
}

#[test]
fn a_report_never_replaces_a_profile() {
    let spool = everything();
    drop(spool.build());
    gputally(&spool, "report profile -o profile").assert_refused("is a profile");
    assert_eq!(gputally(&spool, "report profile").status, 0);
}

#[test]
fn a_bad_file_among_good_ones_is_named() {
    let spool = everything();
    let bytes = fs::read(spool.build().path()).unwrap();
    fs::write(spool.path("half"), &bytes[..bytes.len() / 2]).unwrap();
    gputally(&spool, "report profile half").assert_refused("half is a truncated profile");
    gputally(&spool, "report profile absent").assert_refused("absent cannot be read");
}

#[test]
fn rows_can_be_ranges_down_to_a_depth() {
    let spool = everything();
    let json = gputally(&spool, "report spool --format json --group-by label --depth 1").json();
    assert_eq!(json["rows"][1]["name"], "step");
    assert_eq!(json["rows"][1]["total_time_ns"], 904_000);
}

#[test]
fn a_light_profile_has_no_timeline_to_export() {
    let spool = Spool::of([run(Mode::Light, &[])]);
    gputally(&spool, "report spool -o a.pftrace").assert_refused("--light");
    assert!(!spool.path("a.pftrace").exists());
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let rows = (0..2000).flat_map(|id| [kernel(id, "k", id), launch(id, 0, 9)]);
    let spool = Spool::of([gpu(Api::Cuda, 1)].into_iter().chain(rows));
    drop(spool.build());
    for format in ["json", "csv"] {
        let mut command = crate::command(&spool);
        command.args(["report", "--format", format, "profile"]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        assert!(child.wait().unwrap().success(), "{format}");
    }
}
