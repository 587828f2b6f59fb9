//! The file as others see it, and as later releases must.

use std::path::{Path, PathBuf};
use std::process::Command;

use gputally_profile::{LackCause, Profile, SCHEMA_VERSION};
use gputally_spool::*;

use crate::common::*;
use crate::{known, row};

fn sqlite3(profile: &Path, sql: &str) -> String {
    let output = Command::new("sqlite3").arg("-readonly").arg(profile).arg(sql).output();
    let output = output.expect("sqlite3 is installed: run scripts/test");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// These files are never made anew: they stand for the profiles that users have stored.
fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/data/{name}.gputally"))
}

#[test]
fn the_newest_format_keeps_every_column_of_the_first_in_its_place() {
    let layout = r"SELECT t.name, c.* FROM sqlite_schema t, pragma_table_info(t.name) c
        WHERE c.name NOT GLOB 'metric_[0-9]*'";
    let spool = everything();
    let profile = spool.build();
    assert_eq!(sqlite3(profile.path(), "PRAGMA user_version"), SCHEMA_VERSION.to_string());
    let newest = sqlite3(profile.path(), layout);
    for column in sqlite3(&stored("version-1"), layout).lines() {
        assert!(newest.lines().any(|line| line == column), "{column}");
    }
}

#[test]
fn a_version_1_profile_is_read_without_a_change_and_its_losses_get_their_types() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old");
    std::fs::write(&path, std::fs::read(stored("version-1")).unwrap()).unwrap();
    let losses = "UPDATE run SET dropped = 7; INSERT INTO notices VALUES
        ('the records of process 41 (python) are cut off, as after a kill or a crash, so', NULL)";
    rusqlite::Connection::open(&path).unwrap().execute_batch(losses).unwrap();
    let mut permissions = path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(&path, permissions).unwrap();
    let before = std::fs::read(&path).unwrap();

    let profile = Profile::open(&path).unwrap();
    let lacks = profile.summary().coverage.losses().map(|lack| (lack.cause, lack.missing));
    assert!(lacks.eq([(LackCause::Overflow, Some(7)), (LackCause::CutOff, None)]));
    assert_eq!(profile.summary().rows, Profile::open(&stored("version-1")).unwrap().summary().rows);
    assert_eq!(profile.launches().map(Result::unwrap).filter(|it| it.thread.is_none()).count(), 5);
    assert_eq!(profile.calls().count() + profile.marks().count() + profile.memory().count(), 0);
    assert_eq!(std::fs::read(&path).unwrap(), before);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

/// The demo on Mesa's CPU driver: 30 frames, whose sky is two triangles over 512 by 512 pixels.
#[test]
fn a_version_1_profile_keeps_each_launchs_counts_and_labels() {
    let profile = Profile::open(&stored("version-1-vulkan")).unwrap();
    let (summary, paths) = (profile.summary(), profile.scope_paths().unwrap());
    let samples = summary.metric("samples_passed").unwrap();
    let skies = profile.launches().map(Result::unwrap).filter(|launch| {
        summary.rows[launch.row].kind == WorkKind::Draw
            && launch.scope.is_some_and(|scope| &*paths[scope] == "sky")
            && launch.counts.contains(&(samples, 512 * 512))
    });
    assert_eq!(skies.count(), 30);
}

#[test]
fn a_version_1_profile_opens() {
    let path = stored("version-1");
    assert_eq!(sqlite3(&path, "PRAGMA user_version"), "1");
    let profile = Profile::open(&path).unwrap();
    let summary = profile.summary();
    assert_eq!(summary.run.command, ["python", "train.py"]);
    assert_eq!(summary.devices[0].peak_dram_bytes_per_s, Some(4e12));
    assert_eq!(known(summary, "blur", "time_ns"), (Some(1e6), "exact".into()));
    assert_eq!(known(summary, "blur", "dram_write_bytes"), (Some(1e9), "sampled".into()));
    assert_eq!(row(summary, "blur").resources.registers, Some(32));
    assert_eq!(row(summary, "blur").variants[1].time_ns, 1_100_000.0);
    assert_eq!(profile.activity().flatten().map(|it| it.busy_ns).sum::<u64>(), 2_204_000);
    assert_eq!(summary.instructions[0].samples(), 70);
    assert_eq!(profile.launches().next().unwrap().unwrap().span, Some(span(1000, 200_000)));
    assert_eq!((profile.ranges().flatten().count(), profile.samples().flatten().count()), (2, 2));
}

#[test]
fn the_sqlite3_tool_finds_the_file_sound() {
    let spool = everything();
    let checks = "PRAGMA integrity_check; PRAGMA foreign_key_check; PRAGMA application_id";
    assert_eq!(sqlite3(spool.build().path(), checks), "ok\n1196447092");
}

#[test]
fn the_manuals_queries_give_the_runs_figures() {
    let manual = include_str!("../../../../docs/profile-format.md");
    let queries = manual.split("```sql\n").skip(1).map(|it| it.split("```").next().unwrap());
    let spool = everything();
    let profile = spool.build();
    let answers: Vec<_> = queries.map(|query| sqlite3(profile.path(), query)).collect();
    assert_eq!(
        answers,
        [
            "blur(float*, int)|2|4000000000.0|sampled",
            "blur(float*, int)|0.002|1100000\nblur(float*, int)|0.0003|900000\ncopy host to device|1.0e-06|200000",
        ]
    );
}

#[test]
fn the_manual_names_every_table_and_column() {
    let manual = include_str!("../../../../docs/profile-format.md");
    let spool = Spool::of([run(Mode::Sampled, &[])]);
    let sql = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c";
    let columns = sqlite3(spool.build().path(), sql);
    assert!(columns.lines().count() > 100);
    for (table, column) in columns.lines().map(|line| line.split_once('|').unwrap()) {
        let line = manual.lines().find(|line| line.starts_with(&format!("| `{table}` |")));
        assert!(line.expect(table).contains(&format!("`{column}`")), "{table}.{column}");
    }
}

#[test]
fn a_launch_takes_at_most_50_bytes_an_hour_into_a_run() {
    const LAUNCHES: u64 = 40_000;
    let launches = (0..LAUNCHES).map(|n| launch(n as u32 % 200, n * 90_000_000, 100_000 + n));
    let kernels = (0..200).map(|id| kernel(id, "k", id));
    let spool = Spool::of([gpu(Api::Cuda, 1)].into_iter().chain(kernels).chain(launches));
    let bytes = spool.build().path().metadata().unwrap().len();
    assert!(bytes <= 50 * LAUNCHES, "{bytes}");
}

#[test]
fn a_reference_that_leads_nowhere_is_damage_and_no_panic() {
    for change in [
        "UPDATE work SET device = 9",
        "UPDATE work SET kind = 'ray'",
        "DELETE FROM means WHERE metric = 2",
        "DELETE FROM names WHERE id = 0",
        "UPDATE scopes SET parent = id",
        "UPDATE launches SET work = 4",
    ] {
        let spool = everything();
        drop(spool.build());
        rusqlite::Connection::open(spool.path("profile"))
            .unwrap()
            .execute_batch(&format!("PRAGMA foreign_keys = OFF; {change}"))
            .unwrap();
        let error =
            Profile::open(&spool.path("profile")).and_then(|it| it.by_range(9)).unwrap_err();
        assert!(error.to_string().contains("damaged"), "{change}: {error}");
    }
}

#[test]
fn format_1s_rough_values_and_those_of_its_short_kernels_are_known_as_rough() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old.gputally");
    std::fs::write(&path, include_bytes!("../data/version-1.gputally")).unwrap();
    // Row 1 takes a millisecond, and row 2 takes 4 µs. Metric 1 is the bytes read.
    let changes = "INSERT INTO notes VALUES (3, 'rough: its samples hold much of its neighbours');
        UPDATE means SET note = 3 WHERE work = 1 AND metric = 1;
        UPDATE means SET mean = 9e5, quality = 'sampled', note = NULL WHERE work = 2 AND metric = 1";
    rusqlite::Connection::open(&path).unwrap().execute_batch(changes).unwrap();
    let profile = gputally_profile::Profile::open(&path).unwrap();
    let summary = profile.summary();
    let standing =
        |row: usize, metric| summary.figure(&summary.rows[row], metric).unwrap().standing();
    use gputally_profile::Standing::{Firm, Rough};
    assert_eq!(
        [standing(1, 1), standing(2, 1), standing(1, 2), standing(2, 0)],
        [Rough, Rough, Firm, Firm]
    );
}
