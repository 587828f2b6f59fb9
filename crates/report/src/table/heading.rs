//! The lines above the table: what ran, on what, and how much work it did.

use std::io::{self, Write};

use gputally_profile::{Device, Keyword, Mode, Summary};

use crate::job::Peak;
use crate::text::{counted, fit, printable};
use crate::{Report, units};

pub(super) fn write(report: &Report, width: usize, out: &mut dyn Write) -> io::Result<()> {
    let summary = &report.summary;
    let command = Some(summary.run.command.join(" ")).filter(|command| !command.is_empty());
    let is_used = |place| summary.rows.iter().any(|row| row.device == place);
    let devices = summary.devices.iter().enumerate().filter(|&(place, _)| is_used(place));
    let devices = devices.map(|(place, it)| device(it, summary.devices.len() > 1, place));
    let lines = command.into_iter().chain(devices).chain([totals(report)]).chain(cost(summary));
    for line in lines.chain(memory(report)?) {
        writeln!(out, "{}", fit(&printable(&line), width))?;
    }
    Ok(())
}

fn device(device: &Device, numbered: bool, place: usize) -> String {
    let number = if numbered { format!("GPU {place}: ") } else { String::new() };
    let count = if device.count > 1 { format!("{} × ", device.count) } else { String::new() };
    let api = device.api.name();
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

/// The most that the program held on each device.
fn memory(report: &Report) -> io::Result<Option<String>> {
    let (peaks, size) = (report.memory_peaks()?, |it: &Peak| units::bytes(it.memory.bytes as f64));
    let Some(most) = peaks.iter().rev().max_by_key(|it| it.memory.bytes) else { return Ok(None) };
    Ok(Some(match report.profiles {
        1 => format!("GPU memory peaked at {}", Vec::from_iter(peaks.iter().map(size)).join(" + ")),
        _ => format!("GPU memory peaked highest in {}, at {} on one GPU", most.owner, size(most)),
    }))
}

/// What profiling cost, and which share of the launches it timed for that.
fn cost(summary: &Summary) -> Option<String> {
    let timed = match summary.timed_share()? {
        1.0.. => summary.added_ns().map(|_| "Every launch was timed".to_owned())?,
        share => {
            format!("{} of the launches were timed", units::percent((100.0 * share).min(99.0)))
        }
    };
    let Some(added_ns) = summary.added_ns().map(|ns| ns as f64) else { return Some(timed) };
    let of_run = summary.run.duration_ns().filter(|&ns| ns > 0);
    let of_run =
        of_run.map(|ns| format!(", {} of the run", units::percent(100.0 * added_ns / ns as f64)));
    Some(format!(
        "{timed}; measuring cost about {}{}",
        units::time(added_ns),
        of_run.unwrap_or_default()
    ))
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
    let about = match rows.iter().any(|row| row.calls_estimated) {
        true => "About ",
        false if summary.coverage.is_whole() => "",
        false => "At least ",
    };
    if rows.iter().all(|row| row.time_ns().is_none()) {
        return format!("{about}{calls}, none of them timed");
    }
    let roughly = if summary.timed_share().is_some_and(|it| it < 1.0) { "about " } else { "" };
    format!("{about}{calls} took {roughly}{} on the GPU", units::time(summary.total_time_ns()))
}
