//! `gputally occupancy`, as a user runs it.

#[cfg(target_os = "linux")]
mod shaders;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

/// Runs in the folder of the library's fixtures.
fn occupancy(arguments: &str) -> Outcome {
    occupancy_with(&[], arguments)
}

fn occupancy_with(variables: &[(String, OsString)], arguments: &str) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gputally"));
    command.env_remove("VK_ICD_FILENAMES").envs(variables.iter().cloned());
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../occupancy/tests/fixtures"));
    let output = command.arg("occupancy").args(arguments.split_whitespace()).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Outcome { status: output.status.code().unwrap(), stdout, stderr }
}

#[track_caller]
fn printed(arguments: &str) -> String {
    let outcome = occupancy(arguments);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    outcome.stdout
}

#[track_caller]
fn rows(arguments: &str) -> Vec<Value> {
    let document: Value =
        serde_json::from_str(&printed(&format!("{arguments} --format json"))).unwrap();
    document["rows"].as_array().unwrap().clone()
}

#[track_caller]
fn assert_fields(row: &Value, expected: Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&row[field], value, "{field} in {row}");
    }
}

#[test]
fn amds_options_give_the_documented_fields() {
    // 96 + 8 registers: 512 / 104 is 4 waves on each of 4 SIMDs.
    let row = &rows(
        "--arch MI300X --workgroup 256 --vgprs 96 --agprs 8 --sgprs 40 --lds 8192 --wave 64 --mode cu",
    )[0];
    let expected = json!({
        "arch": "gfx942", "compiler_waves_per_simd": 4, "resident_groups": 4, "resident_waves": 16,
        "occupancy": 0.5, "limited_by": ["vgprs"], "vgprs": 96, "agprs": 8, "sgprs": 40, "lds_bytes": 8192,
    });
    assert_fields(row, expected);
}

#[test]
fn nvidias_options_give_the_documented_fields() {
    // Half of 228 KiB needs the pool of 132 KiB, which holds two blocks of 58 + 1 KiB.
    let row = &rows(
        "--arch sm_90 --workgroup 256 --registers 64 --shared 8192 --dynamic-shared 51200 \
         --barriers 2 --carveout 50 --shared-opt-in",
    )[0];
    let expected = json!({
        "resident_groups": 2, "occupancy": 0.25, "limited_by": ["shared"], "registers": 64, "shared_bytes": 8192,
        "limits": {"warps": 8, "registers": 4, "shared": 2, "blocks": 32, "barriers": 32},
    });
    assert_fields(row, expected);
}

#[test]
fn one_kernel_is_explained_with_its_next_step() {
    let text = printed("--arch gfx942 --workgroup 256 --vgprs 104");
    assert!(text.starts_with("50% on gfx942: 16 of 32 waves per CU, limited by VGPRs\n"), "{text}");
    assert!(text.contains("Next step: 8 fewer VGPRs gives 20 waves per CU (62.5%)"), "{text}");
}

#[test]
fn a_kernel_that_cannot_launch_is_a_row_and_no_error() {
    let row = &rows("--arch sm_90 --workgroup 1024 --registers 128")[0];
    assert_fields(row, json!({"resident_groups": 0, "occupancy": 0.0}));
    assert!(row["reason"].as_str().unwrap().contains("128 registers exceed"));
}

#[test]
fn a_table_is_worst_first_and_says_what_it_assumed() {
    let text = printed("gfx90a.co sm_80.cubin");
    let lines: Vec<_> = text.lines().collect();
    assert_eq!(lines[0], "2 files: 5 kernels on 2 targets");
    assert!(
        lines[3].starts_with("tile ") && lines[3].ends_with("LDS (12800 gives 31.3%)"),
        "{text}"
    );
    assert!(
        text.contains("* Assumed: the kernel's launch bound") && text.contains("256?"),
        "{text}"
    );
}

#[test]
fn a_long_table_is_cut_to_the_worst_unless_all_are_asked_for() {
    let text = printed("zstd.fatbin --top 2");
    assert!(
        text.contains("The worst kernels, each on its worst target") && text.contains("all 9 rows"),
        "{text}"
    );
    assert_eq!(printed("zstd.fatbin --top 2 --all").matches("exact ").count(), 3);
    assert_eq!(rows("zstd.fatbin --top 2").len(), 9);
    assert_eq!(printed("zstd.fatbin --format csv").lines().count(), 1 + 9);
}

#[test]
fn the_worst_instance_of_a_template_stands_for_the_others() {
    let library = gputally_testkit::tool("bitsandbytes/libbitsandbytes_cuda132.so");
    let text = printed(&format!("{} --arch sm_80", library.display()));
    let instances =
        rows(&format!("{} --arch sm_80 --kernel gemm_4bit_simt", library.display())).len();
    let lines: Vec<_> = text.lines().filter(|line| line.starts_with("gemm_4bit_simt<")).collect();
    assert!(
        matches!(lines[..], [line] if line.contains(&format!("> +{} ", instances - 1))),
        "{text}"
    );
}

#[test]
fn filters_choose_rows() {
    let rows = rows("zstd.fatbin gfx90a.co --kernel TILE --arch H100,gfx90a");
    assert_eq!(
        rows.iter().map(|row| &row["arch"]).collect::<Vec<_>>(),
        ["gfx90a:xnack+", "sm_90a"]
    );
    assert_eq!(rows[0]["file"], "gfx90a.co");
}

#[test]
fn fail_below_trips_only_below_the_threshold() {
    // The worst kernel has 8 of 32 waves.
    for (threshold, status) in
        [("25", 0), ("0.25", 0), ("1%", 0), ("26%", 1), ("0.3", 1), ("101", 2)]
    {
        let outcome = occupancy(&format!("gfx90a.co --fail-below {threshold}"));
        assert_eq!(outcome.status, status, "{threshold}: {}", outcome.stderr);
        assert_eq!(outcome.stderr.contains("tile"), status == 1);
    }
}

#[test]
fn a_kernel_that_is_not_linked_yet_never_passes() {
    let outcome = occupancy("sm_80-unlinked.cubin --fail-below 1%");
    assert_eq!(outcome.status, 2);
    assert!(outcome.stderr.contains("cannot pass 4 of 6 rows"), "{}", outcome.stderr);
    assert_eq!(occupancy("sm_80-unlinked.cubin --kernel alone --fail-below 1%").status, 0);
}

#[test]
fn charts_go_to_the_file_whose_extension_names_the_format() {
    let folder = tempfile::tempdir().unwrap();
    for (name, start) in [("k.html", "<!doctype html>"), ("k.svg", "<svg ")] {
        let path = folder.path().join(name);
        printed(&format!("gfx90a.co --kernel tile -o {}", path.display()));
        let text = std::fs::read_to_string(path).unwrap();
        assert!(text.starts_with(start) && text.contains("LDS per workgroup: a limiter"));
    }
}

#[test]
fn an_occupancy_file_is_listed_with_what_it_recorded() {
    let rows = rows("fiji.occupancy");
    let recorded = json!({"dispatches": 1, "occupancy": 0.25});
    assert_fields(
        &rows[0],
        json!({"name": "sum<int, 4>", "arch": "gfx803", "occupancy": 0.25, "recorded": recorded}),
    );
    assert_eq!(rows.len(), 2);
}

#[test]
fn an_error_names_the_cause_and_exits_with_2() {
    for (arguments, message) in [
        ("--arch gfx924 --workgroup 64", "gfx942"),
        ("--arch gfx942", "--workgroup"),
        ("--workgroup 64", "--arch"),
        ("--arch sm_90 --workgroup 64 --vgprs 8", "use `registers`"),
        ("gfx90a.co --vgprs 8", "cannot be used with"),
        ("absent.so", "cannot list absent.so"),
        ("../../data", "no file in it has machine code"),
        ("zstd.fatbin --arch B200", "the driver would compile its PTX for sm_75"),
        ("ptx.fatbin", "only PTX, which has no register counts"),
        ("zstd.fatbin --arch MI300X", "the targets in zstd.fatbin are sm_80, sm_90a, sm_120"),
        ("zstd.fatbin --kernel gemm", "no kernel in zstd.fatbin has gemm in its name"),
        ("zstd.fatbin --format svg", "one kernel"),
        ("fiji.occupancy --workgroup 64", "records its launches"),
    ] {
        let outcome = occupancy(arguments);
        assert_eq!((outcome.status, &*outcome.stdout), (2, ""), "{arguments}");
        assert!(outcome.stderr.contains(message), "{arguments}: {}", outcome.stderr);
    }
}

#[test]
fn an_input_is_never_overwritten() {
    let copy = tempfile::NamedTempFile::new().unwrap();
    let bytes = include_bytes!("../../../occupancy/tests/fixtures/gfx90a.co");
    std::fs::write(&copy, bytes).unwrap();
    assert_eq!(occupancy(&format!("{0} -o {0}", copy.path().display())).status, 2);
    assert_eq!(std::fs::read(copy).unwrap(), bytes);
}

#[test]
fn a_target_that_keeps_nothing_is_told_even_beside_one_that_does() {
    let misspelt = occupancy("zstd.fatbin --arch sm_90,sm_8O --fail-below 1%");
    assert_eq!(misspelt.status, 2);
    assert!(misspelt.stderr.contains("unknown target \"sm_8O\""), "{}", misspelt.stderr);
    let absent = occupancy("zstd.fatbin --arch sm_90,sm_61");
    assert_eq!(absent.status, 0);
    assert!(absent.stderr.contains("is built for sm_61"), "{}", absent.stderr);
}

#[test]
fn a_generation_gets_its_own_targets_as_near_names() {
    let message = occupancy("--arch gfx11 --workgroup 64").stderr;
    assert_eq!(message.matches("gfx11").count(), 5, "{message}");
}

#[test]
fn an_output_whose_extension_is_no_format_is_refused() {
    let outcome = occupancy("gfx90a.co -o absent/kernels.cu");
    assert_eq!(outcome.status, 2);
    assert!(outcome.stderr.contains("no format has the extension .cu"), "{}", outcome.stderr);
}
