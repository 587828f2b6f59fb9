//! The probe's own hooks, events and stamps, on a driver whose kernels take planted times.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::profiled::{Profiled, compile, line_ending_with};

static WORKING: LazyLock<PathBuf> = LazyLock::new(|| {
    compile(
        "working-cuda",
        &[
            ("driver.c", "-shared -Wl,-Bsymbolic-functions -o libcuda.so.1"),
            ("driver.c", "-DCUPTI -shared -o libcupti.so.13 -L. -l:libcuda.so.1"),
            ("driver.c", "-DCUPTI -shared -o libc10_cuda.so -Wl,-soname,libc10_cuda.so"),
            ("launches.c", "-g -o launches -L. -l:libcuda.so.1 -l:libcupti.so.13"),
        ],
    )
});

const EVERY_WAY: [&[&str]; 3] = [&[], &["--light"], &["--trace-all"]];

/// Profiles a case, which must print what it does natively.
fn profile(flags: &[&str], case: &str) -> Profiled {
    let mut native = Command::new("./launches");
    native.current_dir(&*WORKING).env("LD_LIBRARY_PATH", &*WORKING).args(case.split(' '));
    let run = Profiled::of(&WORKING, flags, &[], &format!("./launches {case}"));
    run.assert_ran_and_said(&[]);
    assert_eq!(run.stdout.as_bytes(), native.output().unwrap().stdout, "{flags:?} {case}");
    run
}

impl Profiled {
    fn row(&self, name: &str) -> &Value {
        let mut rows = self.report["rows"].as_array().unwrap().iter();
        rows.find(|row| row["name"] == name).unwrap_or_else(|| panic!("no {name}: {}", self.stderr))
    }

    /// Each kernel's calls are exact, and its mean time is the planted one.
    fn assert_kernels(&self, expected: &[(&str, u64, f64)]) {
        assert_eq!(self.rows("kernel").len(), expected.len(), "{}", self.stderr);
        for &(name, calls, time_ns) in expected {
            let row = self.row(name);
            assert!(
                row["calls"] == calls && row["calls_estimated"] != true,
                "{row}\n{}",
                self.stderr
            );
            assert!((row["metrics"]["time_ns"].as_f64().unwrap() - time_ns).abs() < 2.0, "{row}");
        }
    }

    fn time_quality(&self, name: &str) -> &str {
        self.row(name)["quality"]["time_ns"].as_str().unwrap()
    }
}

fn line_with(text: &str) -> u64 {
    line_ending_with(include_str!("launches.c"), text)
}

#[test]
fn every_launch_is_counted_however_the_program_finds_the_function_and_a_rare_one_is_timed() {
    for flags in EVERY_WAY {
        let run = profile(flags, "plain");
        run.assert_kernels(&[
            ("blur", 20_000, 2000.0),
            ("mix", 10_000, 30_000.0),
            ("rare", 1, 7000.0),
        ]);
        let fill = run.row("memset");
        assert!(fill["calls"] == 100 && fill["metrics"]["copy_bytes"] == 1024.0, "{fill}");
    }
}

#[test]
fn a_time_from_some_of_the_calls_says_so_and_trace_all_times_every_one() {
    assert!(profile(&[], "plain").time_quality("blur").starts_with("sampled"));
    assert_eq!(profile(&["--trace-all"], "plain").time_quality("blur"), "exact");
}

#[test]
fn a_graphs_kernels_are_counted_and_timed_although_the_graph_was_destroyed() {
    for flags in EVERY_WAY {
        profile(flags, "graph")
            .assert_kernels(&[("blur", 40_000, 2000.0), ("slow", 2000, 600_000.0)]);
    }
}

#[test]
fn a_clock_that_ticks_in_microseconds_gives_right_means_and_no_exact_time_of_one_short_launch() {
    let coarse =
        |case| Profiled::of(&WORKING, &[], &[("COARSE", "1")], &format!("./launches {case}"));
    let (plain, graph) = (coarse("plain"), coarse("graph"));
    for run in [&plain, &graph] {
        let time_ns = run.row("blur")["metrics"]["time_ns"].as_f64().unwrap();
        assert!((time_ns - 2000.0).abs() < 400.0, "{time_ns}");
        assert!(!run.stderr.contains("through CUPTI"), "{}", run.stderr);
    }
    let quality = plain.time_quality("rare");
    assert!(quality.starts_with("sampled: rough") && quality.contains("clock ticks"), "{quality}");
}

#[test]
fn a_launch_has_its_line_and_a_graphs_kernel_that_of_its_capture() {
    for flags in [&[][..], &["--trace-all"]] {
        for (case, text, calls) in
            [("plain", "// linked", 10_000), ("graph", "// captured", 40_000)]
        {
            let run = profile(flags, case);
            let sites = run.row("blur")["sites"].as_array().unwrap();
            assert!(
                sites.iter().any(|it| it["line"] == line_with(text) && it["calls"] == calls),
                "{sites:?}"
            );
        }
    }
}

#[test]
fn a_capture_has_the_lines_and_steps_of_a_graph_that_was_made_before_it() {
    for flags in [&["--armed"][..], &["--armed", "--light"]] {
        let run = Profiled::captured(&WORKING, flags, &["./launches", "serve"]);
        let (blur, slow) = (run.row("blur"), run.row("slow"));
        let replays = slow["calls"].as_u64().unwrap();
        assert!(replays > 0 && blur["calls"] == 20 * replays, "{flags:?}: {blur} {slow}");
        assert_eq!(blur["sites"][0]["line"], line_with("// captured"), "{flags:?}");
        assert!(run.report["steps"]["count"].as_u64().unwrap().abs_diff(replays) <= 1);
    }
}

#[test]
fn changes_to_an_instantiated_graph_reach_the_copy_that_is_timed() {
    let blurs = 20 * 15 + 19 * 1100;
    for flags in EVERY_WAY {
        let run = profile(flags, "updated");
        run.assert_kernels(&[
            ("blur", blurs, 2000.0),
            ("rare", 1100, 7000.0),
            ("mix", 110, 30_000.0),
            ("slow", 5, 600_000.0),
        ]);
        assert!(!run.stderr.contains("through CUPTI"), "{}", run.stderr);
    }
}

#[test]
fn launches_that_go_into_a_graph_count_only_when_it_runs_even_from_a_familiar_line() {
    for flags in EVERY_WAY {
        profile(flags, "recaptured").assert_kernels(&[("blur", 29_900 + 3 * 100, 2000.0)]);
    }
}

#[test]
fn the_branches_of_a_graph_share_their_time() {
    let run = profile(&[], "branches");
    run.assert_kernels(&[
        ("blur", 3, 2000.0),
        ("mix", 3, 30_000.0),
        ("slow", 3, 600_000.0),
        ("rare", 3, 7000.0),
    ]);
    assert!(run.time_quality("mix").starts_with("shared"), "{}", run.time_quality("mix"));
}

#[test]
fn cupti_takes_over_at_a_graph_that_cannot_be_copied_and_nothing_counts_twice() {
    let run = profile(&[], "inimitable");
    run.assert_kernels(&[("blur", 200, 2000.0), ("mix", 15, 30_000.0)]);
    run.assert_ran_and_said(&["traced through CUPTI", "cannot be copied"]);
}

#[test]
fn streams_that_must_share_a_channel_are_left_to_cupti() {
    let run =
        Profiled::of(&WORKING, &[], &[("CUDA_DEVICE_MAX_CONNECTIONS", "1")], "./launches branches");
    run.assert_ran_and_said(&["traced through CUPTI", "CUDA_DEVICE_MAX_CONNECTIONS"]);
    assert_eq!(run.row("mix")["calls"], 3);
}

#[test]
fn a_process_that_starts_the_driver_and_launches_nothing_gets_no_word_of_cupti() {
    let run = Profiled::of(&WORKING, &[], &[("CUDA_LAUNCH_BLOCKING", "1")], "./launches none");
    assert!(
        run.stdout.ends_with("done\n") && !run.stderr.contains("through CUPTI"),
        "{}",
        run.stderr
    );
}

#[test]
fn many_kernels_that_wait_for_each_other_all_get_to_start() {
    for (case, quality) in [
        ("peers", "exact"),
        ("pooled-peers", "sampled"),
        ("late-peers", "sampled"),
        ("thread-peers", "sampled"),
        ("racing-peers", "sampled"),
    ] {
        let run = profile(&[], case);
        run.assert_kernels(&[("meet", 48, 3000.0)]);
        run.assert_ran_and_said(&["traced through CUPTI", "the driver's 8 channels"]);
        assert!(run.time_quality("meet").starts_with(quality), "{}", run.time_quality("meet"));
    }
    let wide = profile(&[], "wide");
    wide.assert_kernels(&[("mix", 18, 30_000.0)]);
    wide.assert_ran_and_said(&["traced through CUPTI", "over 8 kernels side by side"]);
}

#[test]
fn cupti_does_not_start_beside_a_kernel_that_waits_for_the_program_and_the_loss_is_told() {
    let run = profile(&[], "resident");
    run.assert_kernels(&[("pair", 2, 3000.0), ("mix", 5, 30_000.0), ("rare", 1, 7000.0)]);
    run.assert_ran_and_said(&["was not counted", "--trace-all", "traced through CUPTI"]);
    assert_eq!(run.report["coverage"]["whole"], false);
    assert_eq!(profile(&["--trace-all"], "resident").row("mix")["calls"], 15);
}

#[test]
fn cupti_takes_over_after_a_capture_even_a_spoilt_one_and_not_within_it() {
    let run = profile(&[], "captures");
    run.assert_kernels(&[("rare", 1, 7000.0), ("blur", 200, 2000.0), ("mix", 15, 30_000.0)]);
    run.assert_ran_and_said(&["traced through CUPTI", "cannot be copied"]);
}

#[test]
fn occupancy_allows_for_a_kernel_or_a_launch_that_prefers_less_shared_memory() {
    let run = profile(&[], "carveouts");
    for (name, pool_kib, blocks) in [
        ("free", None, 14),
        ("prefers", Some(64), 4),
        ("otherwise", None, 14),
        ("overruled", Some(32), 2),
        ("blur", None, 14),
    ] {
        let row = run.row(name);
        assert_eq!(
            row["resources"]["shared_pool_bytes"].as_u64(),
            pool_kib.map(|it| it << 10),
            "{row}"
        );
        assert_eq!(row["occupancy"]["resident_groups"], blocks, "{row}");
    }
}

#[test]
fn a_frameworks_pool_of_idle_streams_does_not_bring_cupti_in() {
    let run = profile(&[], "pooled-graph");
    run.assert_kernels(&[("blur", 40_000, 2000.0), ("slow", 2000, 600_000.0)]);
    assert!(!run.stderr.contains("through CUPTI"), "{}", run.stderr);
}

#[test]
fn another_threads_launch_in_the_same_stream_is_never_taken_for_part_of_a_kernel() {
    profile(&[], "threads").assert_kernels(&[("blur", 20_000, 2000.0)]);
}

#[test]
fn a_launch_that_waits_for_the_gpu_returns_and_a_context_may_be_reset() {
    let run = profile(&[], "awkward");
    assert!(run.row("deep")["calls"] == 1 && run.row("deep")["metrics"]["time_ns"].is_null());
    assert!(run.row("blur")["calls"] == 2 && run.row("blur")["metrics"]["time_ns"] == 2000.0);
    assert_ne!(run.time_quality("memcpy host to device"), "exact");
}

#[test]
fn work_that_was_waited_for_survives_an_exit_that_runs_no_handlers() {
    for flags in EVERY_WAY {
        let run = profile(flags, "branches _exit");
        run.assert_kernels(&[
            ("blur", 3, 2000.0),
            ("mix", 3, 30_000.0),
            ("slow", 3, 600_000.0),
            ("rare", 3, 7000.0),
        ]);
        assert!(!run.stderr.contains("unfinished"), "{}", run.stderr);
    }
}

#[test]
fn without_the_hooks_such_an_exit_is_a_loss_even_before_any_work_was_reported() {
    for (end, is_whole) in [("_exit", false), ("", true)] {
        let script = format!("env -u LD_PRELOAD ./launches branches {end}");
        let run = Profiled::of(&WORKING, &[], &[], &script);
        assert_eq!(run.report["coverage"]["whole"], is_whole, "{}", run.stderr);
        assert_eq!(run.report["coverage"]["lacks"][0]["cause"] == "cut_off", !is_whole);
    }
}

#[test]
fn a_marked_region_holds_just_its_launches_each_in_its_range_even_from_a_thread_with_none() {
    for flags in [&["--nvtx", "--marked-region"][..], &["--nvtx", "--marked-region", "--trace-all"]]
    {
        let run = profile(flags, "ranges");
        run.assert_kernels(&[("mix", 1, 30_000.0), ("rare", 1, 7000.0)]);
        let by_range = run.report_with(&["--group-by", "range"]);
        let rows = by_range["rows"].as_array().unwrap().iter();
        let times: Vec<_> =
            rows.map(|row| (row["name"].as_str(), row["metrics"]["time_ns"].as_f64())).collect();
        assert_eq!(times, [(Some("step / forward"), Some(30_000.0)), (Some("step"), Some(7000.0))]);
    }
}

#[test]
fn the_programs_own_profiler_sees_none_of_our_kernels_and_we_count_on() {
    let run = profile(&[], "own-profiler");
    assert!(run.stdout.contains("saw 42 kernels"));
    run.assert_kernels(&[("blur", 80, 2000.0), ("mix", 4, 30_000.0)]);
}

#[test]
fn trace_all_gives_cupti_up_for_the_programs_own_profiler() {
    let run = profile(&["--trace-all"], "own-profiler");
    run.assert_ran_and_said(&["profiler of its own"]);
    assert_eq!(run.row("mix")["calls"], 1);
}

#[test]
fn a_program_without_cuda_does_not_find_our_hooks_for_the_drivers() {
    let script = "python3 -c 'import ctypes; print(hasattr(ctypes.CDLL(None), \"cuInit\"))'";
    assert_eq!(Profiled::of(&WORKING, &[], &[], script).stdout, "False\n");
}

#[test]
fn a_planted_sleep_is_the_first_cause_of_idle_time() {
    let line = include_str!("launches.c").lines().position(|it| it.ends_with("// paused")).unwrap();
    for flags in [&[][..], &["--trace-all"]] {
        let first = &profile(flags, "paused").report["idle"][0];
        assert_eq!(
            (&first["cause"], &first["line"]),
            (&"host".into(), &(line + 1).into()),
            "{first}"
        );
    }
}
