//! A ROCm device is checked as it is used: a HIP program with known answers goes through `run`.

use std::process::Command;

use anyhow::{Context, ensure};
use gputally_conformance::{Check, Expected, Outcome};
use gputally_core::Value;
use gputally_rocm::Gpu;
use gputally_rocm::workload::{BYTES, KERNEL, LAUNCHES, WORKGROUP, WORKGROUPS};
use serde_json::Value as Json;

const THREADS: u64 = WORKGROUP as u64 * WORKGROUPS as u64;
/// Every Instinct GPU has 64 lanes in a wave.
const WAVES: u64 = THREADS / 64;
/// Each wave loads once and stores once.
const ONCE_A_WAVE: [&str; 3] = ["SQ_WAVES", "SQ_INSTS_VMEM_RD", "SQ_INSTS_VMEM_WR"];
const MOVED: [&str; 2] = ["dram_read_bytes", "dram_write_bytes"];
const NO_ROW: &str = "the kernel was not recorded";

/// Is that program, and prints the shortest launch's time by HIP's events.
pub fn be_the_workload() -> anyhow::Result<()> {
    println!("{}", gputally_rocm::workload::run()?);
    Ok(())
}

/// `no_counters` is why the GPU has none, if so.
pub fn scenarios(gpu: &Gpu, no_counters: Option<&String>) -> Vec<(&'static str, Outcome)> {
    let outcome = |checks: anyhow::Result<Vec<Check>>| {
        checks.map_or_else(|error| Outcome::Failed(format!("{error:#}")), Outcome::Checked)
    };
    let counted = match no_counters {
        Some(reason) => Outcome::Skipped(reason.clone()),
        None => outcome(counts(gpu)),
    };
    vec![("launches and their times", outcome(times(gpu))), ("waves and bytes", counted)]
}

fn times(gpu: &Gpu) -> anyhow::Result<Vec<Check>> {
    let (row, by_events_ns) = profile(gpu, &["--trace-all"])?;
    let fact = |name: &str, expected| {
        let measured = row[name].as_f64().map_or_else(|| Value::unavailable(NO_ROW), Value::exact);
        Check { counter: name.into(), expected, measured }
    };
    Ok(vec![
        fact("calls", Expected::exactly(LAUNCHES.into())),
        check(&row, "compute_invocations", Expected::exactly(THREADS)),
        // The events take in the gaps around a launch too.
        fact("shortest_ns", shares_of(by_events_ns, 0.8, 1.01)),
    ])
}

fn counts(gpu: &Gpu) -> anyhow::Result<Vec<Check>> {
    let names = [&ONCE_A_WAVE[..], &MOVED].concat().join(",");
    let (row, _) = profile(gpu, &["--exact", "--counters", &names])?;
    let waves = ONCE_A_WAVE.map(|name| check(&row, name, Expected::exactly(WAVES)));
    let bytes = MOVED.map(|name| check(&row, name, shares_of(BYTES as f64, 0.85, 1.15)));
    Ok(waves.into_iter().chain(bytes).collect())
}

fn shares_of(amount: f64, least: f64, most: f64) -> Expected {
    Expected { least: (least * amount) as u64, most: (most * amount) as u64 }
}

fn check(row: &Json, name: &str, expected: Expected) -> Check {
    let reason = || row["quality"][name].as_str().unwrap_or(NO_ROW);
    let reason = || Value::unavailable(reason().trim_start_matches("unavailable: "));
    let measured = row["metrics"][name].as_f64().map_or_else(reason, Value::exact);
    Check { counter: name.into(), expected, measured }
}

/// The kernel's row in the report, and what the workload printed.
fn profile(gpu: &Gpu, flags: &[&str]) -> anyhow::Result<(Json, f64)> {
    let this = std::env::current_exe().context("gputally cannot find its own executable")?;
    let folder = tempfile::tempdir().context("there is no temporary folder for the profile")?;
    let file = folder.path().join("check.gputally");
    let mut run = Command::new(&this);
    run.arg("run")
        .args(flags)
        .arg("-o")
        .arg(&file)
        .arg("--")
        .arg(&this)
        .args(["check", "--workload"]);
    // HIP counts among the GPUs that the runtime shows, and reads either variable.
    run.env("HIP_VISIBLE_DEVICES", gpu.index.to_string()).env_remove("CUDA_VISIBLE_DEVICES");
    let printed = output(&mut run)?;
    let time_ns = printed.trim().parse().context("the workload printed no time")?;

    let report = output(Command::new(&this).args(["report", "--format", "json"]).arg(&file))?;
    let report: Json = serde_json::from_str(&report)?;
    let mut rows = report["rows"].as_array().into_iter().flatten();
    let row = rows.find(|row| row["name"].as_str() == KERNEL.to_str().ok());
    Ok((row.cloned().unwrap_or_default(), time_ns))
}

fn output(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{} ({})",
        said.lines().next().unwrap_or_default(),
        output.status
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
