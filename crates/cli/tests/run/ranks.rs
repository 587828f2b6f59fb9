//! Jobs of several ranks, with gputally around the launcher and under it.

use super::*;

/// Rank N draws vkcube's cube, of 36 vertices, in N + 2 frames.
const RANK: [&str; 3] = ["sh", "-c", "exec vkcube --c $((OMPI_COMM_WORLD_RANK + 2))"];

/// Two ranks on this machine, which talk only over loopback.
const MPIRUN: [&str; 7] =
    ["mpirun", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo", "-n", "2"];

fn on_a_display(scratch: &Scratch) -> Command {
    let mut command = scratch.command("xvfb-run");
    command.arg("--auto-servernum");
    command.env("OMPI_ALLOW_RUN_AS_ROOT", "1").env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
    command
}

#[track_caller]
fn assert_has_both_ranks(report: &Json) {
    let processes = report["processes"].as_array().unwrap();
    let mut ranks: Vec<_> = processes.iter().map(|process| process["rank"].as_u64()).collect();
    ranks.sort();
    assert_eq!(ranks, [Some(0), Some(1)]);

    let cube = report["rows"].as_array().unwrap().iter().find(|row| row["kind"] == "draw").unwrap();
    assert_eq!((&cube["calls"], &cube["metrics"]["input_vertices"]), (&5.into(), &36.into()));
}

#[test]
#[ignore = "needs Open MPI: run scripts/test --all"]
fn around_mpirun_one_profile_holds_every_rank() {
    let scratch = Scratch::new();
    succeed(
        on_a_display(&scratch).args([GPUTALLY, "run", "-o", "job", "--"]).args(MPIRUN).args(RANK),
    );
    assert_has_both_ranks(&scratch.report(&["job"]));
}

#[test]
#[ignore = "needs Open MPI: run scripts/test --all"]
fn under_mpirun_each_rank_has_a_profile_and_they_merge() {
    let scratch = Scratch::new();
    succeed(on_a_display(&scratch).args(MPIRUN).args([GPUTALLY, "run", "--"]).args(RANK));
    let names = scratch.names();
    assert!(
        matches!(&names[..], [a, b] if a.contains("-rank0-") && b.contains("-rank1-")),
        "{names:?}"
    );
    assert_has_both_ranks(&scratch.report(&names));
}
