//! The binary carries the probe, and unpacks it where only its user can change it.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use super::*;

const PRINT_PROBE: &str = r#"printf %s "$OPENCL_LAYERS""#;

#[test]
fn runs_that_start_together_all_see_the_whole_probe() {
    let scratch = Scratch::new();
    let start = |_| {
        let mut run = scratch.run(&[], r#"cksum < "$OPENCL_LAYERS""#);
        run.env("GPUTALLY_CACHE", "cache")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let runs: Vec<_> = (0..4).map(start).collect();
    let sums: Vec<_> =
        runs.into_iter().map(|run| stdout(&run.wait_with_output().unwrap())).collect();

    let settled = stdout(&start(0).wait_with_output().unwrap());
    assert!(!settled.is_empty() && sums.iter().all(|sum| *sum == settled), "{sums:?}");
    assert_eq!(scratch.names().iter().filter(|name| name.ends_with(".gputally")).count(), 5);
    assert_eq!(fs::metadata(scratch.path("cache")).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_damaged_probe_is_written_again() {
    let scratch = Scratch::new();
    let unpack = || stdout(&succeed(scratch.run(&[], PRINT_PROBE).env("GPUTALLY_CACHE", "cache")));
    let probe = unpack();
    fs::write(&probe, "damaged").unwrap();
    unpack();
    assert!(fs::read(&probe).unwrap().starts_with(b"\x7fELF"));
}

#[test]
fn without_a_writable_home_a_temporary_folder_serves() {
    let scratch = Scratch::new();
    let mut run = scratch.run(&[], PRINT_PROBE);
    run.env_remove("GPUTALLY_CACHE").env_remove("XDG_CACHE_HOME").env("HOME", "/proc/nobody");
    let probe = stdout(&succeed(run.env("TMPDIR", scratch.path(""))));
    assert!(Path::new(&probe).starts_with(scratch.path("")), "{probe}");
}

#[test]
fn a_cache_that_others_can_write_to_is_refused() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("open")).unwrap();
    fs::set_permissions(scratch.path("open"), Permissions::from_mode(0o777)).unwrap();
    let output = scratch.run(&[], "true").env("GPUTALLY_CACHE", "open").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_says(&stderr(&output), "other users can write to it");
}
