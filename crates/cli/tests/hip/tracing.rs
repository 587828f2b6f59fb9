//! Launches and copies, against the times that the simulated driver plants.

use gputally_testkit::run;
use serde_json::{Value, json};

use crate::machine::{BUILT, MI210, MI300X, Machine, Profiled};

pub fn profile(flags: &[&str], script: &str) -> Profiled {
    Machine::with(MI300X, 1).profile(flags, script)
}

/// That a row has so many launches, each of which took what is planted for so many workgroups.
#[track_caller]
pub fn assert_launches(row: &Value, calls: u64, workgroups: u64) {
    let time_ns = 2000 + 10 * workgroups;
    let found = ["calls", "shortest_ns", "longest_ns", "total_time_ns"].map(|it| &row[it]);
    assert_eq!(json!(found), json!([calls, time_ns, time_ns, calls * time_ns]), "{}", row["name"]);
}

fn line_of(text: &str) -> usize {
    include_str!("program.c").lines().position(|line| line.contains(text)).unwrap() + 1
}

#[test]
#[ignore = "needs ROCm"]
fn threads_that_share_the_hardwares_queues_keep_their_own_launches_and_lines() {
    let run = profile(&[], "./program threads 400");
    let rows = run.rows("fill");
    assert_eq!(rows.len(), 6);
    for row in rows {
        let workgroups = row["grid"][0].as_u64().unwrap();
        assert_launches(row, 400, workgroups);
        let worker = if workgroups % 2 == 0 { "even_worker" } else { "odd_worker" };
        let sites =
            row["sites"].as_array().unwrap().iter().map(|it| [&it["function"], &it["calls"]]);
        assert_eq!(json!(Vec::from_iter(sites)), json!([[worker, 400]]));
    }
}

#[test]
#[ignore = "needs ROCm"]
fn a_launch_has_its_shape_its_resources_and_the_occupancy_of_its_binary() {
    for chip in [MI210, MI300X] {
        let run = Machine::with(chip, 1).profile(&[], "./program shapes");
        let row = run.row("reverse");
        assert_launches(row, 1, 5 * 6 * 7);
        assert_eq!(json!([row["grid"], row["block"]]), json!([[5, 6, 7], [16, 8, 2]]));
        assert_eq!(row["metrics"]["compute_invocations"], 210 * 256);
        let uses =
            ["shared_bytes", "dynamic_shared_bytes", "wave_size"].map(|it| &row["resources"][it]);
        assert_eq!(json!(uses), json!([1024, 15360, 64]));
        // 16 KiB of a CU's 64 let in 4 workgroups of 4 waves, of its 32.
        assert_eq!(row["occupancy"]["occupancy"], 0.5);
        assert_eq!(row["sites"][0]["line"], line_of("15360"));
        // 200 VGPRs and 120 AGPRs, of 512, leave room for 1 of a SIMD's 8 waves.
        let row = run.row("hungry");
        assert_eq!(
            json!([row["resources"]["registers"], row["occupancy"]["occupancy"]]),
            json!([320, 0.125])
        );
        assert_launches(run.row("meet"), 1, 8);
        assert_eq!(run.report["devices"][0]["arch"], chip.target);
    }
}

#[test]
#[ignore = "needs ROCm"]
fn each_kernel_of_a_graph_is_timed_at_each_launch() {
    let run = profile(&[], "./program graph 30");
    assert_launches(run.row("fill"), 30, 128);
    assert_launches(run.row("scale"), 60, 256);
    assert_eq!(run.row("scale")["sites"][0]["line"], line_of("CHECK(hipGraphLaunch"));
}

#[test]
#[ignore = "needs ROCm"]
fn the_programs_events_waits_and_callbacks_behave_as_they_do_alone() {
    let alone = run(Machine::with(MI300X, 1).command("./program").args(["events", "100"]));
    let not_ready = "before its peer: status 600, callback 0\n";
    assert_eq!(alone, format!("{not_ready}after it: status 0, callback 1\ndone\n"));
    for flags in [&[][..], &["--exact"]] {
        let run = Machine::counting(MI300X).profile(flags, "./program events 100");
        assert_eq!(run.stdout, alone);
        assert_launches(run.row("scale"), 100, 800);
    }
}

#[test]
#[ignore = "needs ROCm"]
fn copies_have_their_routes_bytes_and_times() {
    let run = profile(&[], "./program copies 100");
    assert_eq!(run.stdout, "came back: 7\ndone\n");
    for (name, calls, bytes) in [("host to device", 100, 2 << 20), ("device to host", 1, 1 << 20)] {
        let row = run.row(&format!("memcpy {name}"));
        let found = json!([row["calls"], row["total_time_ns"], row["metrics"]["copy_bytes"]]);
        assert_eq!(found, json!([calls, calls * (1000 + bytes / 16), bytes]));
    }
    let fill = run.row("memset");
    assert_eq!(json!([fill["kind"], fill["metrics"]["copy_bytes"]]), json!(["copy", null]));
}

#[test]
#[ignore = "needs ROCm"]
fn each_gpu_has_its_own_rows() {
    let run = Machine::with(MI300X, 2).profile(&[], "./program two_gpus 9");
    let report = run.report_with(&["--group-by", "device"]);
    let mut rows = Vec::from_iter(report["rows"].as_array().unwrap());
    rows.sort_by_key(|row| row["grid"][0].as_u64());
    assert_launches(rows[0], 9, 128);
    assert_launches(rows[1], 9, 256);
    assert_ne!(rows[0]["device"], rows[1]["device"]);
    // 8,192 pins, at 5.2 Gbit/s each.
    assert_eq!(report["devices"][1]["peak_dram_bytes_per_s"], 5_324_800_000_000_u64);
}

#[test]
#[ignore = "needs ROCm"]
fn steps_and_roctx_ranges_are_found() {
    let run = profile(&[], "./program steps 40");
    assert_eq!(run.report["steps"]["count"], 40);
    let by_range = run.report_with(&["--group-by", "range"]);
    let forward = by_range["rows"].as_array().unwrap().iter().find(|row| row["name"] == "forward");
    assert_eq!(forward.map(|row| &row["total_time_ns"]), Some(&json!(40 * 3280)), "{by_range}");
}

#[test]
#[ignore = "needs ROCm"]
fn ranges_are_found_where_the_probe_is_not_preloaded() {
    let script = "LD_PRELOAD=./driver.so ./program steps 3 && ./program looked_up_range";
    let by_range = profile(&[], script).report_with(&["--group-by", "range"]);
    let time_in = |name| {
        let row = by_range["rows"].as_array().unwrap().iter().find(|row| row["name"] == name);
        row.and_then(|row| row["total_time_ns"].as_u64())
    };
    assert_eq!(["forward", "started"].map(time_in), [Some(3 * 3280), Some(3280)], "{by_range}");
}

#[test]
#[ignore = "needs ROCm"]
fn an_address_that_is_used_again_names_the_new_kernel() {
    let run = profile(&[], "./program reload");
    assert_launches(run.row("fill"), 1, 128);
    assert_launches(run.row("scale"), 1, 128);
}

#[test]
#[ignore = "needs ROCm"]
fn a_program_on_the_bare_runtime_keeps_its_signals_and_their_times() {
    // It starts the runtime twice, overfills its queue, and has one signal count three launches.
    for (scenario, rounds) in [("twice", 2), ("flood", 1), ("countdown", 1)] {
        if rounds == 2 && std::env::var_os("GPUTALLY_TEST_ROCM").is_some() {
            gputally_testkit::skipped("with no gputally too, that ROCm starts only once here");
            continue;
        }
        let run = profile(&[], &format!("./direct {scenario}"));
        assert_eq!(run.stdout, "its last took 3000 ns\n".repeat(rounds) + "done\n");
        for row in run.rows("fill") {
            let workgroups = row["grid"][0].as_u64().unwrap();
            match workgroups {
                100_000 => {
                    assert_eq!(json!([row["calls"], row["metrics"]["time_ns"]]), json!([3, null]))
                }
                3000 => assert_launches(row, 1000, workgroups),
                _ => assert_launches(row, 10 * rounds as u64, workgroups),
            }
            let threads = &row["metrics"]["compute_invocations"];
            assert!(workgroups == 100_000 || *threads == 64 * workgroups - 1, "{threads}");
        }
        assert_eq!(run.rows("fill").len(), if rounds == 2 { 2 } else { 3 });
    }
}

#[test]
#[ignore = "needs ROCm"]
fn a_window_holds_only_its_own_stretch_and_light_mode_counts_every_launch() {
    let run = profile(&["--delay", "3"], "./program shapes && sleep 3 && ./program loop 6");
    assert!(run.rows("reverse").is_empty());
    assert_launches(run.row("scale"), 6, 1280);

    let run = profile(&["--light"], "./program loop 3000");
    assert_eq!(json!([run.row("scale")["calls"], run.row("fill")["calls"]]), json!([3000, 3000]));
    assert_eq!(run.row("scale")["metrics"]["time_ns"], 14_800);
    assert!(run.report["processes"][0]["timed_calls"].as_u64().unwrap() < 6000);
}

#[test]
#[ignore = "needs ROCm"]
fn python_has_its_lines_and_its_children_are_followed() {
    if std::env::var_os("GPUTALLY_TEST_ROCM").is_some() {
        return gputally_testkit::skipped("the system's Python cannot load that ROCm");
    }
    let (script, hip) =
        (BUILT.join("train.py"), gputally_testkit::tool("rocm/lib/libamdhip64.so.6"));
    std::fs::write(&script, include_str!("train.py")).unwrap();
    let run = profile(&[], &format!("/usr/bin/python3 train.py {}", hip.display()));
    assert_launches(run.row("reverse"), 5, 4);
    let site = &run.row("reverse")["sites"][0];
    assert_eq!(json!([site["function"], site["line"]]), json!(["step", 16]));
    assert_launches(run.row("scale"), 7, 1280);
    assert_eq!(run.report["processes"].as_array().unwrap().len(), 2);
}
