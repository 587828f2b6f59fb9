//! Frames, pipelines and shaders, as a graphics developer meets them.

use std::path::Path;
use std::{fs, process};

use serde_json::{Value as Json, json};

use crate::{GPUTALLY, PROFILE, Scratch, errors, succeed, text};

const SHADERS: [&str; 2] = ["tile.vert", "shade.frag"];

/// Builds the benchmark's program and its shaders, and profiles it.
fn profile_frames(flags: &[&str], arguments: &[&str]) -> (Scratch, process::Output) {
    profile_frames_in(Scratch::new(), flags, &[], arguments)
}

/// The same on a driver that is taken for a GPU's.
fn profile_as_gpu(
    flags: &[&str],
    variables: &[&str],
    arguments: &[&str],
) -> (Scratch, process::Output) {
    let scratch = Scratch::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vulkan/discrete.c");
    succeed(scratch.command("cc").args(["-shared", "-fPIC", "-o", "discrete.so"]).arg(source));
    let driver = json!({"library_path": "./discrete.so", "api_version": "1.3.0"});
    let manifest = json!({"file_format_version": "1.0.0", "ICD": driver});
    let path = scratch.0.path().join("discrete.json");
    fs::write(&path, manifest.to_string()).unwrap();
    let chosen = format!("VK_ICD_FILENAMES={}", path.display());
    profile_frames_in(scratch, flags, &[&["env", &chosen], variables].concat(), arguments)
}

fn profile_frames_in(
    scratch: Scratch,
    flags: &[&str],
    prefix: &[&str],
    arguments: &[&str],
) -> (Scratch, process::Output) {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benchmarks/vulkan");
    succeed(scratch.command("cc").arg(sources.join("frames.c")).args(["-o", "frames", "-lvulkan"]));
    for shader in SHADERS {
        let mut compile = scratch.command("glslangValidator");
        succeed(
            compile.args(["-V", "-g", "-o", &format!("{shader}.spv")]).arg(sources.join(shader)),
        );
    }
    let mut run = scratch.command(GPUTALLY);
    run.args(["run", "-o", PROFILE])
        .args(flags)
        .arg("--")
        .args(prefix)
        .arg("./frames")
        .args(arguments);
    let output = succeed(&mut run);
    assert_eq!(errors(&output), [""; 0]);
    (scratch, output)
}

/// How long the program says that its frames took.
fn elapsed_ms(output: &process::Output) -> f64 {
    String::from_utf8_lossy(&output.stdout).split(' ').nth(4).unwrap().parse().unwrap()
}

/// Each row's name, kind and calls.
fn outline(scratch: &Scratch, flags: &[&str]) -> Vec<Json> {
    let mut report = scratch.command(GPUTALLY);
    let output = succeed(report.args(["report", PROFILE, "--format", "json"]).args(flags));
    let report: Json = serde_json::from_slice(&output.stdout).unwrap();
    let rows = report["rows"].as_array().unwrap().iter();
    let mut rows = Vec::from_iter(rows.map(|it| json!([it["name"], it["kind"], it["calls"]])));
    rows.sort_by_key(Json::to_string);
    rows
}

#[test]
fn numbered_labels_make_one_row_and_its_pipelines_can_be_told_apart() {
    let (scratch, _) = profile_frames(&[], &["100", "5", "64", "1"]);
    let expected = [
        json!(["frame #", "draw", 500]),
        json!(["frame #/copy image to buffer", "copy", 100]),
        json!(["frame #/render pass 64x64/clear", "copy", 100]),
        json!(["frame #/render pass 64x64/resolve", "copy", 100]),
    ];
    assert_eq!(outline(&scratch, &[]), expected);
    for (part, calls) in [(&[][..], [200, 300]), (&["--step", "50"], [2, 3])] {
        let mut draws = outline(&scratch, &[&["--group-by", "pipeline"], part].concat());
        draws.retain(|row| row[1] == "draw");
        draws.sort_by_key(|row| row[2].as_u64());
        assert_eq!(
            Vec::from_iter(draws.iter().map(|row| &row[2])),
            calls.map(Json::from).each_ref()
        );
        let name = draws[0][0].as_str().unwrap();
        assert!(name.contains(" tile.vert + frag ") && name.ends_with(" shade.frag"), "{name}");
    }
}

#[test]
fn a_rows_shaders_are_written_out_only_if_they_were_kept() {
    let write = ["shaders", PROFILE, "frame 1", "-o", "out"];
    let (scratch, _) = profile_frames(&[], &["3", "2", "16", "1"]);
    let refusal = scratch.command(GPUTALLY).args(write).output().unwrap();
    assert!(!refusal.status.success() && text(&refusal).contains("--keep-shaders"));
    // The SPIR-V holds its source text, in which this variable is.
    let stored = fs::read(scratch.0.path().join(PROFILE)).unwrap();
    assert!(!stored.windows(6).any(|bytes| bytes == b"ROUNDS"));

    let (scratch, _) = profile_frames(&["--keep-shaders"], &["3", "2", "16", "1"]);
    succeed(scratch.command(GPUTALLY).args(write));
    let folder = fs::read_dir(scratch.0.path().join("out")).unwrap();
    let mut written = Vec::from_iter(folder.map(|file| fs::read(file.unwrap().path()).unwrap()));
    let mut given = SHADERS.map(|it| fs::read(scratch.0.path().join(format!("{it}.spv"))).unwrap());
    written.sort();
    given.sort();
    assert_eq!(written, given);
}

#[test]
fn a_busy_queues_rows_hold_its_time_and_its_heavy_frame_is_the_slowest() {
    let (scratch, output) = profile_frames(&[], &["24", "4", "256", "40", "17"]);
    let report = scratch.report(PROFILE).unwrap();
    assert_eq!(report["steps"]["slowest"][0]["index"], 17, "{}", report["steps"]);
    let times = scratch.rows().into_iter().map(|row| row["total_time_ns"].as_f64().unwrap());
    let share = times.sum::<f64>() / 1e6 / elapsed_ms(&output);
    assert!((0.9..=1.0).contains(&share), "{share}");
}

#[test]
fn on_a_gpu_only_some_frames_of_tiny_draws_are_measured_and_a_heavy_one_is_still_found() {
    for variables in [&[][..], &["PRERECORDED=1"]] {
        let (scratch, output) = profile_as_gpu(&[], variables, &["100", "400", "20", "1", "75"]);
        let report = scratch.report(PROFILE).unwrap();
        assert_eq!(report["coverage"]["whole"], true, "{}", report["notices"]);
        let draws = scratch.rows_of_kind("draw");
        assert_eq!(draws.iter().map(|row| row["calls"].as_u64().unwrap()).sum::<u64>(), 40_000);
        for row in &draws {
            assert!(row["metrics"]["input_vertices"].as_f64() >= Some(6.0), "{row}");
            assert!(row["quality"]["time_ns"].to_string().contains("calls were timed"), "{row}");
            assert_eq!(row["sites"][0]["function"], "draw_tiles");
            assert_eq!(row["sites"][0]["calls"], row["calls"]);
        }
        // Queries make a draw many times as long.
        let gpu_ns = report["processes"][0]["time_ns"].as_f64().unwrap();
        assert!(gpu_ns < 1e6 * elapsed_ms(&output) * 1.05, "{gpu_ns}");
        // Two prerecorded frames have two labels, and so make one step.
        if variables.is_empty() {
            assert_eq!(report["steps"]["count"], 100);
            let slowest = report["steps"]["slowest"].as_array().unwrap();
            assert!(slowest.iter().any(|step| step["index"] == 75), "{}", report["steps"]);
        }
    }
    let (all, _) = profile_as_gpu(&["--trace-all"], &[], &["40", "400", "20", "1"]);
    let process = &all.report(PROFILE).unwrap()["processes"][0];
    assert!(process["timed_calls"] == process["calls"] && process["calls"].as_u64() > Some(16_000));
}

#[test]
fn without_presents_a_step_is_a_submission_and_not_one_of_its_many_draws() {
    let (scratch, _) = profile_frames(&[], &["12", "100", "16", "1"]);
    assert_eq!(scratch.report(PROFILE).unwrap()["steps"]["count"], 12);
}

#[test]
fn a_pause_that_is_planted_in_vkcube_makes_its_slowest_frame() {
    let scratch = Scratch::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vulkan/pause.c");
    succeed(scratch.command("cc").args(["-shared", "-fPIC", "-o", "pause.so"]).arg(source));
    let mut run = scratch.command("xvfb-run");
    run.args(["--auto-servernum", GPUTALLY, "run", "-o", PROFILE, "--", "sh", "-c"]);
    succeed(run.arg(r#"LD_PRELOAD="$LD_PRELOAD ./pause.so" exec vkcube --c 40"#));
    let steps = &scratch.report(PROFILE).unwrap()["steps"];
    assert_eq!((&steps["found_by"], &steps["count"]), (&"frames".into(), &40.into()));
    assert_eq!(steps["slowest"][0]["index"], 25, "{steps}");
    assert!(steps["slowest"][0]["time_ns"].as_f64() > Some(2e9));
}

/// Debian's validation layer is too old for these extensions.
#[test]
#[ignore = "needs conda-forge's lavapipe: run scripts/test --all"]
fn commands_by_address_generated_commands_and_rays_have_rows() {
    let (scratch, mesa) = (Scratch::new(), gputally_testkit::tool("lavapipe"));
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vulkan");
    for (name, stage) in [("idle", "comp"), ("rays", "rgen")] {
        let mut compile = scratch.command("glslangValidator");
        compile.args(["--target-env", "vulkan1.2", "-g", "--vn", name, "-o", &format!("{name}.h")]);
        succeed(compile.arg(sources.join(name).with_extension(stage)));
    }
    let mut compile = scratch.command("cc");
    compile.arg(sources.join("newer.c")).args(["-I.", "-I"]).arg(mesa.join("include"));
    succeed(compile.args(["-o", "newer", "-lvulkan"]));
    let driver = mesa.join(format!("share/vulkan/icd.d/lvp_icd.{}.json", std::env::consts::ARCH));
    succeed(
        scratch.run("./newer").env("VK_ICD_FILENAMES", driver).env_remove("VK_INSTANCE_LAYERS"),
    );
    let rows = scratch.rows();
    let expected = [
        ("fill buffer", "copy_bytes", Some(4000.0)),
        ("copy buffer", "copy_bytes", Some(12345.0)),
        ("idle.comp", "compute_invocations", Some(3.0 * 64.0)),
        ("generated commands", "compute_invocations", Some(5.0 * 64.0)),
        ("rays.rgen", "compute_invocations", None),
    ];
    assert_eq!(rows.len(), expected.len());
    for (name, metric, count) in expected {
        let row = rows.iter().find(|row| row["name"].as_str().unwrap().ends_with(name)).unwrap();
        assert_eq!(row["metrics"][metric].as_f64(), count, "{name}");
        assert!(row["total_time_ns"].as_f64() > Some(0.0), "{name}");
    }
}
