//! The timeline as a trace for ui.perfetto.dev: each process's queues, calls and ranges, and each
//! device's counter tracks. Times count from the Unix epoch, so a job's profiles line up.

mod host;
mod messages;
mod trace;

use std::collections::btree_map::{BTreeMap, Entry};
use std::io::{self, Write};

use gputally_profile::{Keyword, Metric, Process, Profile, Row, Sample, Span, Summary, WorkKind};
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
        let mut threads = Threads::new(profile, &processes);
        write_launches(profile, &processes, &mut threads, &mut trace)?;
        threads.write_calls(&mut trace)?;
        threads.write_gaps(&mut trace)?;
        threads.write_memory(&mut trace)?;
        write_ranges(profile, &processes, &mut trace)?;
        write_counters(profile, &mut trace)
    })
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
    let mut queues = FxHashMap::default();
    for launch in profile.launches() {
        let launch = launch?;
        let Some(span) = launch.place() else { continue };
        let row = &summary.rows[launch.row];
        let (is_region, is_timed) = (row.kind == WorkKind::Region, launch.span.is_some());
        let lanes = queues.entry((launch.process, row.device, launch.queue, is_region, is_timed));
        let lanes = lanes.or_insert_with(|| {
            let part = if is_region { " regions" } else { "" };
            let how = if is_timed { "" } else { " (not timed: estimates)" };
            let name = format!("GPU {} queue {}{part}{how}", row.device, launch.queue);
            Lanes::new(processes[launch.process], name)
        });
        let mut label = labels[launch.row].clone();
        label.arguments.extend(launch.scope.map(|it| trace.text_argument("range", &paths[it])));
        for &(metric, count) in &launch.counts {
            label.arguments.push(trace.count_argument(&summary.metrics[metric].name, count));
        }
        if !is_region {
            threads.link(&launch, &mut label, trace)?;
        }
        trace.slice(lanes, span, label)?;
    }
    Ok(())
}

fn label(row: &Row, names: &ShortNames, trace: &mut Trace) -> Label {
    let mut label = trace.label(&names.of(row));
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

/// One device's tracks. Some viewers show counters outside their group, so each names the device.
struct Counters {
    name: String,
    group: u64,
    by_metric: FxHashMap<usize, u64>,
    /// A viewer draws a counter's last value on, so the time without samples is marked.
    gaps: Lanes,
    last: Span,
}

fn write_counters(profile: &Profile, trace: &mut Trace) -> io::Result<()> {
    let summary = profile.summary();
    let mut devices = BTreeMap::new();
    for sample in profile.samples() {
        let sample = sample?;
        if sample.span.duration_ns == 0 {
            continue;
        }
        let counters = match devices.entry(sample.device) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Counters::new(summary, &sample, trace)?),
        };
        counters.mark_gap_until(sample.span.start_ns, trace)?;
        counters.last = sample.span;
        for (place, value) in sample.values {
            let metric = &summary.metrics[place];
            // Samples differ in length, so a sum is shown as a rate.
            let scale = if metric.additive { 1e9 / sample.span.duration_ns as f64 } else { 1.0 };
            let track = counters.track(place, metric, trace)?;
            trace.counter(track, sample.span.start_ns, value * scale)?;
        }
    }
    let end_ns = summary.gpu_span().map_or(0, Span::end_ns);
    devices.values_mut().try_for_each(|counters| counters.mark_gap_until(end_ns, trace))
}

impl Counters {
    fn new(summary: &Summary, first: &Sample, trace: &mut Trace) -> io::Result<Self> {
        let name = format!("{} GPU {}", summary.run.host, first.device).trim().to_owned();
        let model = &summary.devices[first.device].name;
        let group = trace.track(None, &format!("{name} counters: {model}"), None)?;
        let gaps = Lanes::new(group, format!("{name} gaps in the samples"));
        Ok(Self { name, group, by_metric: FxHashMap::default(), gaps, last: first.span })
    }

    fn track(&mut self, place: usize, metric: &Metric, trace: &mut Trace) -> io::Result<u64> {
        if !self.by_metric.contains_key(&place) {
            let per = if metric.additive { "/s" } else { "" };
            let name = format!("{}{per}, {}", metric.name, self.name);
            let unit = format!("{}{per}", metric.unit);
            self.by_metric.insert(place, trace.track(Some(self.group), &name, Some(&unit))?);
        }
        Ok(self.by_metric[&place])
    }

    /// A gap shorter than the sample before it is not worth a mark.
    fn mark_gap_until(&mut self, end_ns: u64, trace: &mut Trace) -> io::Result<()> {
        if end_ns.saturating_sub(self.last.end_ns()) <= self.last.duration_ns {
            return Ok(());
        }
        let label = trace.label("not sampled");
        trace.slice(&mut self.gaps, Span::between(self.last.end_ns(), end_ns), label)
    }
}
