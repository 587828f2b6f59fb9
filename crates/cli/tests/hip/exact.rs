//! Planted counts, through several passes and AMD's formulas.

use serde_json::{Value, json};

use crate::machine::{MI210, MI300X, MI300X_DIE, Machine};
use crate::tracing::assert_launches;

impl Machine {
    /// For each workgroup, each L2 channel has 10 reads, of which 2 have 32 bytes and 3 have 128,
    /// and 5 writes, of which 4 have 64 bytes. It has 6 hits and 2 misses. Each engine runs 3
    /// instructions and keeps its matrix cores busy for 380 cycles, of each die's 20.
    pub fn counting(chip: crate::machine::Chip) -> Self {
        let counts = "TCC.38=10 TCC.39=2 TCC.56=3 TCC.26=5 TCC.27=4 TCC.17=6 TCC.19=2 \
                      SQ.25=3 SQ.77=380 GRBM.2=20 TA.15=1";
        Self::with(chip, 1).set("SIMULATED_COUNTS", counts)
    }
}

fn values<const N: usize>(row: &Value, names: [&str; N]) -> Value {
    assert!(names.iter().all(|name| row["quality"][name] == "exact"), "{}", row["quality"]);
    json!(names.map(|name| &row["metrics"][name]).as_slice())
}

pub fn reason<'r>(row: &'r Value, name: &str) -> &'r str {
    assert_eq!(row["metrics"][name], Value::Null);
    row["quality"][name].as_str().unwrap()
}

#[test]
#[ignore = "needs ROCm"]
fn planted_counts_come_through_several_passes_as_the_formulas_say() {
    let names = ["dram_read_bytes", "dram_write_bytes", "instructions", "L2CacheHit"];
    let (old_read, new_read) = (2 * 32 + 8 * 64, 3 * 128 + 2 * 32 + 5 * 64);
    for (chip, channels, engines, read) in
        [(MI300X, 128, 32, new_read), (MI300X_DIE, 16, 4, new_read), (MI210, 32, 8, old_read)]
    {
        let flags = ["--exact", "--counters", &names.join(",")];
        let run = Machine::counting(chip).profile(&flags, "./program loop 40");
        for (kernel, workgroups) in [("fill", 128), ("scale", 1280)] {
            let bytes = [read, 4 * 64 + 32].map(|each| each * channels * workgroups);
            let expected = json!([bytes[0], bytes[1], 3 * engines * workgroups, 75]);
            assert_eq!(values(run.row(kernel), names), expected, "{}", chip.target);
            assert_launches(run.row(kernel), 40, workgroups);
        }
    }
}

#[test]
#[ignore = "needs ROCm"]
fn cycles_count_once_for_all_dies_and_a_raw_event_has_its_instances() {
    let flags = ["--exact", "--counters", "tensor_active_percent,TCC.38[17],TA.15"];
    let run = Machine::counting(MI300X).profile(&flags, "./program loop 30");
    // 32 engines have 1,216 SIMDs, so 380 cycles of each engine's are 10 of each SIMD's 20.
    let found = values(run.row("scale"), ["tensor_active_percent", "TCC.38[17]", "TA.15"]);
    assert_eq!(found, json!([50, 10 * 1280, 32 * 16 * 1280]));
}

#[test]
#[ignore = "needs ROCm"]
fn a_graphs_kernels_are_counted_unless_they_come_in_one_batch() {
    let run = Machine::counting(MI300X).profile(&["--exact"], "./program graph 30");
    match std::env::var_os("GPUTALLY_TEST_ROCM") {
        None => assert_eq!(values(run.row("scale"), ["instructions"]), json!([3 * 32 * 256])),
        Some(_) => assert!(reason(run.row("scale"), "instructions").contains("graph")),
    }
}

#[test]
#[ignore = "needs ROCm"]
fn aqlprofile_takes_every_pass_of_every_counter() {
    for chip in [MI210, MI300X_DIE] {
        let run = Machine::counting(chip)
            .profile(&["--exact", "--counters", "all"], "./program loop 400");
        let qualities = run.row("scale")["quality"].as_object().unwrap();
        let is_sound = |quality: &str| quality == "exact" || quality.contains("divides by zero");
        let is_others =
            |name: &str| ["copy_", "any_samples", "stream_"].iter().any(|it| name.starts_with(it));
        let unsound = qualities.iter().filter(|(_, it)| !is_sound(it.as_str().unwrap()));
        let unsound: Vec<_> = unsound.filter(|(name, _)| !is_others(name)).collect();
        assert!(qualities.len() > 200 && unsound.is_empty(), "{unsound:?}");
    }
}

#[test]
#[ignore = "needs ROCm"]
fn kernels_that_may_wait_for_a_peer_are_never_run_alone() {
    let run =
        Machine::counting(MI300X).profile(&["--exact"], "./program peers 20 && ./program steps 20");
    let waiting = [run.rows("meet"), run.rows("rccl_main_kernel")].concat();
    assert_eq!(waiting.len(), 3);
    for row in waiting {
        assert!(reason(row, "instructions").contains("never run alone"), "{row}");
    }
    assert_eq!(values(run.row("fill"), ["instructions"]), json!([3 * 32 * 128]));
}

#[test]
#[ignore = "needs ROCm"]
fn a_kernel_that_only_later_waits_for_a_peer_is_let_go() {
    let run = Machine::counting(MI300X).profile(&["--exact"], "./program late_peer");
    assert!(reason(run.row("meet"), "dram_read_bytes").contains("never run alone"));
}

#[test]
#[ignore = "needs ROCm"]
fn a_kernel_that_comes_once_gets_its_passes_from_further_runs() {
    let run = Machine::counting(MI300X).profile(&["--exact"], "./program loop 1");
    assert!(reason(run.row("scale"), "dram_read_bytes").contains("--rerun"));
    let flags = ["--exact", "--rerun", "--kernel", "scale"];
    let run = Machine::counting(MI300X).profile(&flags, "./program loop 1");
    let found = values(run.row("scale"), ["dram_read_bytes", "dram_write_bytes"]);
    assert_eq!(found, json!([768 * 128 * 1280, 288 * 128 * 1280]));
    assert_launches(run.row("scale"), 1, 1280);
    assert!(reason(run.row("fill"), "instructions").contains("--kernel left it out"));
}

#[test]
#[ignore = "needs ROCm"]
fn counters_that_read_nothing_are_unavailable_with_the_fix() {
    let run = Machine::with(MI300X, 1).profile(&["--exact"], "./program loop 40");
    for name in ["dram_read_bytes", "dram_write_bytes", "instructions"] {
        assert!(reason(run.row("fill"), name).contains("--perf-level STABLE_STD"));
    }
    assert_launches(run.row("fill"), 40, 128);
}
