//! The lines above the table: what ran, on what, and how much work it did.

use std::io::{self, Write};

use gputally_profile::{Api, Device, Keyword, Mode, Summary};

use crate::text::{counted, fit, printable};
use crate::{Report, units};

pub(super) fn write(report: &Report, width: usize, out: &mut dyn Write) -> io::Result<()> {
    let summary = &report.summary;
    let command = Some(summary.run.command.join(" ")).filter(|command| !command.is_empty());
    let is_used = |place| summary.rows.iter().any(|row| row.device == place);
    let devices = summary.devices.iter().enumerate().filter(|&(place, _)| is_used(place));
    let devices = devices.map(|(place, it)| device(it, summary.devices.len() > 1, place));
    for line in command.into_iter().chain(devices).chain([totals(report)]) {
        writeln!(out, "{}", fit(&printable(&line), width))?;
    }
    Ok(())
}

fn device(device: &Device, numbered: bool, place: usize) -> String {
    let number = if numbered { format!("GPU {place}: ") } else { String::new() };
    let count = if device.count > 1 { format!("{} × ", device.count) } else { String::new() };
    let api = match device.api {
        Api::Cuda => "CUDA",
        Api::Vulkan => "Vulkan",
        Api::OpenCl => "OpenCL",
    };
    let peak = device.peak_dram_bytes_per_s.map(units::bandwidth);
    let facts = [Some(api.into()), device.arch.clone(), peak.map(|it| format!("DRAM peak {it}"))];
    let facts: Vec<String> = facts.into_iter().flatten().collect();
    format!("{number}{count}{} ({})", device.name, facts.join(", "))
}

fn totals(report: &Report) -> String {
    let run = &report.summary.run;
    let mut parts = vec![work(&report.summary)];
    parts.extend(run.duration_ns().map(|ns| format!("the run took {}", units::time(ns as f64))));
    parts.extend(run.exit_status.filter(|&it| it != 0).map(|it| format!("exit status {it}")));
    parts.extend((run.mode != Mode::Sampled).then(|| format!("{} mode", run.mode.keyword())));
    parts.extend((report.profiles > 1).then(|| format!("{} profiles merged", report.profiles)));
    parts.join("; ")
}

fn work(summary: &Summary) -> String {
    let rows = summary.work();
    if summary.rows.is_empty() {
        return "No GPU work was recorded".into();
    }
    if rows.is_empty() {
        return "Only regions were recorded, with no draw, dispatch or kernel".into();
    }
    let calls = rows.iter().fold(0_u64, |sum, row| sum.saturating_add(row.calls));
    let calls = counted(calls, "launch", "launches");
    let about = if rows.iter().any(|row| row.calls_estimated) { "About " } else { "" };
    if rows.iter().all(|row| row.time_ns().is_none()) {
        return format!("{about}{calls}, none of them timed");
    }
    format!("{about}{calls} took {} on the GPU", units::time(summary.total_time_ns()))
}
