//! What the probe leaves of a program's descriptors, threads, children and limits: all of it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use gputally_spool::{CallKind, Control, GapCause, Settings};
use tempfile::TempDir;

use crate::install::install;
use crate::profile::Profile;

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vulkan/host.c");
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join("vulkan-host");
    let mut compile = Command::new("cc");
    compile.args(["-pthread", "-o"]).arg(&built).arg(source).arg("-lvulkan");
    assert!(compile.status().unwrap().success());
    built
});

/// What a scene that ends well prints, and what it leaves.
fn play(scene: &str) -> (String, Profile, Control) {
    let folder = TempDir::new().unwrap();
    let control = Control::create(folder.path(), true).unwrap();
    let mut command = Command::new(&*PROGRAM);
    command.arg(scene).envs(install(folder.path(), &Settings::default()));
    command.env("VK_ICD_FILENAMES", gputally_test_layer::lavapipe());
    let output = command.env("MESA_SHADER_CACHE_DISABLE", "true").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    (String::from_utf8(output.stdout).unwrap(), Profile::read(folder.path()), control)
}

#[test]
fn a_program_that_closes_and_reuses_descriptors_keeps_its_files_and_its_records() {
    let (printed, profile, _) = play("closefrom");
    assert_eq!((&*printed, profile.count_of(CallKind::Wait)), ("changed 0\n", 5000));
}

#[test]
fn a_process_ends_with_its_last_thread_and_runs_its_exit_handlers() {
    let (printed, profile, _) = play("pthread_exit");
    assert_eq!((&*printed, profile.ended), ("last thread\nexit handler\n", true));
}

#[test]
fn a_forked_child_that_makes_a_device_is_recorded() {
    let (_, profile, control) = play("fork");
    assert_eq!((profile.count_of(CallKind::Wait), control.writers()), (3, 2));
}

#[test]
fn a_limit_on_the_size_of_files_loses_nothing() {
    let (_, profile, _) = play("small files");
    assert_eq!((profile.count_of(CallKind::Wait), profile.gaps.len()), (5000, 0));
}

#[test]
fn when_room_runs_out_the_program_goes_on_and_the_loss_has_its_start() {
    let (_, profile, _) = play("room runs out");
    let [gap] = profile.gaps[..] else { panic!("{:?}", profile.gaps) };
    assert_eq!((gap.cause, gap.to_ns), (GapCause::NoRoom, None));
    assert!((1..5000).contains(&profile.count_of(CallKind::Wait)));
    assert!(profile.calls.iter().all(|call| call.span.start_ns <= gap.from_ns));
}

#[test]
fn a_process_that_can_make_no_file_is_counted() {
    let (_, profile, control) = play("no files");
    assert_eq!((profile.calls.len(), control.unrecorded().unwrap().processes), (0, 1));
}

#[test]
fn a_probe_that_nothing_reads_stops_at_its_limit_and_says_so() {
    let (_, profile, _) = play("unread");
    assert!(matches!(profile.gaps[..], [gap] if gap.cause == GapCause::Overflow));
    assert!((10_000..40_000).contains(&profile.count_of(CallKind::Wait)));
}
