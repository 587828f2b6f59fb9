//! The timeline as a trace for ui.perfetto.dev: each process's queues, calls and ranges, and each
//! device's counter tracks. Times count from the Unix epoch, so a job's profiles line up.

mod counters;
mod host;
mod messages;
mod trace;

use std::io::{self, Write};

use gputally_profile::idle::Happening;
use gputally_profile::{Keyword, Process, Profile, Row, WorkKind};
use rustc_hash::FxHashMap;

use self::host::Threads;
use self::trace::{Label, Lanes, Trace};
use crate::Report;
use crate::names::ShortNames;

/// Writes the trace.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut trace = Trace::new(out);
    report.each_profile(|profile| {
        let processes = profile.summary().processes.iter();
        let processes = processes.map(|process| trace.track(None, &process_name(process), None));
        let processes = processes.collect::<io::Result<Vec<_>>>()?;
        let mut threads = Threads::new(profile, &processes, &mut trace);
        write_launches(profile, &processes, &mut threads, &mut trace)?;
        threads.write_calls(&mut trace)?;
        threads.write_memory(&mut trace)?;
        write_ranges(profile, &processes, &mut trace)?;
        counters::write(profile, &mut trace)
    })?;
    trace.finish()
}

fn process_name(process: &Process) -> String {
    let rank = process.rank.map(|rank| format!("Rank {rank}: ")).unwrap_or_default();
    format!("{rank}{} {} {}", process.name, process.pid, process.host).trim().into()
}

fn write_launches(
    profile: &Profile,
    processes: &[u64],
    threads: &mut Threads,
    trace: &mut Trace,
) -> io::Result<()> {
    let (summary, paths) = (profile.summary(), profile.scope_paths()?);
    let names = ShortNames::new(&summary.rows);
    let labels: Vec<_> = summary.rows.iter().map(|row| label(row, &names, trace)).collect();
    let (mut queues, mut label) = (FxHashMap::default(), Label::default());
    let mut write = |happening: Happening| {
        let launch = match happening {
            Happening::Launch(launch) => launch,
            Happening::Gap(gap) => return threads.write_gap(gap, trace),
        };
        let Some(span) = launch.place() else { return Ok(()) };
        let row = &summary.rows[launch.row];
        let (is_region, is_timed) = (row.kind == WorkKind::Region, launch.span.is_some());
        let lanes = queues.entry((launch.process, row.device, launch.queue, is_region, is_timed));
        let lanes = lanes.or_insert_with(|| {
            let part = if is_region { " regions" } else { "" };
            let how = if is_timed { "" } else { " (not timed: estimates)" };
            let name = format!("GPU {} queue {}{part}{how}", row.device, launch.queue);
            Lanes::new(processes[launch.process], name)
        });
        label.renew(labels[launch.row].name);
        label.add_all(&labels[launch.row]);
        launch.scope.inspect(|&it| label.add(trace.text_argument("range", &paths[it])));
        for &(metric, count) in &launch.counts {
            label.add(trace.count_argument(&summary.metrics[metric].name, count));
        }
        if !is_region {
            threads.link(launch, &mut label, trace)?;
        }
        trace.slice(lanes, span, &label)
    };
    let mut written = Ok(());
    profile.launches_and_gaps(|it| {
        if written.is_ok() {
            written = write(it);
        }
    })?;
    written
}

fn label(row: &Row, names: &ShortNames, trace: &mut Trace) -> Label {
    let mut label = trace.label(&names.of(row));
    let mut add = |name, text: &str| label.add(trace.text_argument(name, text));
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
        trace.slice(lanes, range.span, &label)?;
    }
    Ok(())
}
