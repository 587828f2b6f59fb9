//! The timeline as a trace for ui.perfetto.dev: each process's queues and ranges, and each device's
//! counter tracks. Times count from the Unix epoch, so the profiles of a job line up.

mod messages;
mod trace;

use std::collections::hash_map::Entry;
use std::io::{self, Write};

use gputally_profile::{Keyword, Metric, Process, Profile, Row, WorkKind};
use rustc_hash::FxHashMap;

use self::trace::{Label, Lanes, Trace};
use crate::{Report, names};

/// Writes the trace.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut trace = Trace::new(out);
    report.each_profile(|profile| {
        let processes = profile.summary().processes.iter();
        let processes = processes.map(|process| trace.track(None, &process_name(process), None));
        let processes = processes.collect::<io::Result<Vec<_>>>()?;
        write_launches(profile, &processes, &mut trace)?;
        write_ranges(profile, &processes, &mut trace)?;
        write_counters(profile, &mut trace)
    })
}

fn process_name(process: &Process) -> String {
    let rank = process.rank.map(|rank| format!("Rank {rank}: ")).unwrap_or_default();
    format!("{rank}{} {} {}", process.name, process.pid, process.host).trim().into()
}

fn write_launches(profile: &Profile, processes: &[u64], trace: &mut Trace) -> io::Result<()> {
    let (summary, paths) = (profile.summary(), profile.scope_paths()?);
    let labels: Vec<_> = summary.rows.iter().map(|row| label(row, trace)).collect();
    let mut queues = FxHashMap::default();
    for launch in profile.launches() {
        let launch = launch?;
        let Some(span) = launch.span else { continue };
        let row = &summary.rows[launch.row];
        let is_region = row.kind == WorkKind::Region;
        let lanes = queues.entry((launch.process, row.device, launch.queue, is_region));
        let lanes = lanes.or_insert_with(|| {
            let part = if is_region { " regions" } else { "" };
            let name = format!("GPU {} queue {}{part}", row.device, launch.queue);
            Lanes::new(processes[launch.process], name)
        });
        let mut label = labels[launch.row].clone();
        label.arguments.extend(launch.scope.map(|it| trace.text_argument("range", &paths[it])));
        for (metric, count) in launch.counts {
            label.arguments.push(trace.count_argument(&summary.metrics[metric].name, count));
        }
        trace.slice(lanes, span, label)?;
    }
    Ok(())
}

fn label(row: &Row, trace: &mut Trace) -> Label {
    let mut label = trace.label(&names::of(row));
    let mut add = |name, text: &str| label.arguments.push(trace.text_argument(name, text));
    add("name", &row.name);
    add("kind", row.kind.keyword());
    if let Some(shape) = row.shape {
        add("shape", &format!("grid {:?}, block {:?}", shape.grid, shape.block));
    }
    label
}

fn write_ranges(profile: &Profile, processes: &[u64], trace: &mut Trace) -> io::Result<()> {
    let scopes = profile.scopes()?;
    let mut threads = FxHashMap::default();
    for range in profile.ranges() {
        let range = range?;
        let lanes = threads.entry((range.process, range.thread)).or_insert_with(|| {
            Lanes::new(processes[range.process], format!("Ranges of thread {}", range.thread))
        });
        let label = trace.label(&scopes[range.scope].name);
        trace.slice(lanes, range.span, label)?;
    }
    Ok(())
}

/// Samples differ in length, so a sum is shown as a rate.
fn write_counters(profile: &Profile, trace: &mut Trace) -> io::Result<()> {
    let summary = profile.summary();
    let (mut devices, mut tracks) = (FxHashMap::default(), FxHashMap::default());
    for sample in profile.samples() {
        let sample = sample?;
        if sample.span.duration_ns == 0 {
            continue;
        }
        if let Entry::Vacant(entry) = devices.entry(sample.device) {
            let (number, device) = (sample.device, &summary.devices[sample.device].name);
            let name = format!("GPU {number} counters: {device} {}", summary.run.host);
            entry.insert(trace.track(None, name.trim(), None)?);
        }
        for (place, value) in sample.values {
            let metric = &summary.metrics[place];
            let track = match tracks.entry((sample.device, place)) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    *new.insert(counter_track(metric, devices[&sample.device], trace)?)
                }
            };
            let scale = if metric.additive { 1e9 / sample.span.duration_ns as f64 } else { 1.0 };
            trace.counter(track, sample.span.start_ns, value * scale)?;
        }
    }
    Ok(())
}

fn counter_track(metric: &Metric, device: u64, trace: &mut Trace) -> io::Result<u64> {
    let per = if metric.additive { "/s" } else { "" };
    trace.track(
        Some(device),
        &format!("{}{per}", metric.name),
        Some(&format!("{}{per}", metric.unit)),
    )
}
