//! The report for scripts. Fields are added from release to release, and never renamed.

use std::io::{self, Write};

use gputally_occupancy::Occupancy;
use gputally_profile::portable::ACHIEVED_OCCUPANCY;
use gputally_profile::{
    Device, Figure, Instruction, Keyword, Pipeline, Process, Rank, Resources, Row, Run, Shader,
    Stack, Summary, Variant,
};
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::{Value as Json, json};

use crate::findings::Finding;
use crate::idle::{IdleView, JsonIdle};
use crate::job::Peak;
use crate::names::ShortNames;
use crate::sites::JsonStack;
use crate::trust::{self, Stated};
use crate::{Report, hotspots, occupancy};

/// Writes the report as one JSON object.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (idle, memory) = (IdleView::of(report)?, report.memory_peaks()?);
    let steps = crate::steps::StepView::of(report)?.map(|it| it.json());
    let serializer = &mut serde_json::Serializer::pretty(&mut *out);
    document(report, &report.findings()?, steps, idle.as_ref(), &memory, serializer)?;
    writeln!(out)
}

fn document<S: Serializer>(
    report: &Report,
    findings: &[Finding],
    steps: Option<Json>,
    idle: Option<&IdleView>,
    memory: &[Peak],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let summary = &report.summary;
    let (work, regions) = (summary.work(), summary.regions());
    let (lines, instructions) = (hotspots::lines(summary), hotspots::instructions(summary));
    let metrics = summary.metrics.iter().map(|it| {
        json!({"name": it.name, "unit": it.unit, "description": it.description,
               "additive": it.additive})
    });
    let mut map = serializer.serialize_map(None)?;
    map.serialize_entry("run", &run(&summary.run, report.profiles))?;
    map.serialize_entry("devices", &List(summary.devices.iter().map(device)))?;
    map.serialize_entry("processes", &List(summary.processes.iter().map(process)))?;
    map.serialize_entry("ranks", &List(summary.ranks().iter().map(rank)))?;
    map.serialize_entry("slow_rank", &summary.straggler().map(|it| it.rank.number))?;
    map.serialize_entry("metrics", &List(metrics))?;
    let names = ShortNames::new(&summary.rows);
    map.serialize_entry("rows", &List(work.iter().map(|it| row(report, it, &names))))?;
    map.serialize_entry("regions", &List(regions.iter().map(|it| row(report, it, &names))))?;
    map.serialize_entry("steps", &steps)?;
    map.serialize_entry("idle", &JsonIdle(idle))?;
    map.serialize_entry("elapsed", &idle.map(IdleView::totals_json))?;
    map.serialize_entry("memory", &List(memory.iter().map(|it| peak(report, it))))?;
    map.serialize_entry("findings", findings)?;
    map.serialize_entry("source_lines", &List(lines.iter().map(instruction)))?;
    map.serialize_entry("instructions", &List(instructions.iter().copied().map(instruction)))?;
    map.serialize_entry("coverage", &crate::coverage::json(summary))?;
    map.serialize_entry("notices", &summary.notices)?;
    map.end()
}

/// A list whose items are made as they are written.
pub(crate) struct List<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for List<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// An object that keeps the order of its keys.
struct Object<'a, T>(Vec<(&'a str, T)>);

impl<T: Serialize> Serialize for Object<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

#[derive(Serialize)]
struct JsonRow<'a> {
    name: &'a str,
    short_name: String,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    symbol: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    grid: Option<[u32; 3]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    block: Option<[u32; 3]>,
    device: usize,
    calls: u64,
    calls_estimated: bool,
    total_time_ns: Json,
    shortest_ns: Json,
    longest_ns: Json,
    time_deviation_ns: Json,
    dram_bytes_per_s: Json,
    dram_percent_of_peak: Json,
    dram_speed_uncertainty: Option<f64>,
    #[serde(flatten)]
    cells: Cells<'a>,
    resources: Resources,
    #[serde(skip_serializing_if = "Option::is_none")]
    pipeline: Option<Json>,
    occupancy: Option<Json>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    variants: Vec<JsonVariant<'a>>,
    sites: Vec<JsonSite<'a>>,
}

#[derive(Serialize)]
struct JsonSite<'a> {
    calls: u64,
    time_ns: Json,
    #[serde(flatten)]
    cells: Cells<'a>,
    #[serde(flatten)]
    place: JsonStack<'a>,
}

#[derive(Serialize)]
struct JsonVariant<'a> {
    share: f64,
    time_ns: f64,
    #[serde(flatten)]
    cells: Cells<'a>,
}

#[derive(Serialize)]
struct Cells<'a> {
    metrics: Object<'a, Json>,
    quality: Object<'a, String>,
    uncertainty: Object<'a, f64>,
    at_most: Object<'a, f64>,
}

fn row<'a>(report: &'a Report, row: &'a Row, names: &ShortNames) -> JsonRow<'a> {
    let summary = &report.summary;
    let site = |(stack, part): (&'a Stack, &'a Row)| JsonSite {
        calls: part.calls,
        time_ns: number(part.total_time_ns().map(f64::round)),
        cells: cells_of(summary, part),
        place: JsonStack::of(stack),
    };
    let derived = |figure: Option<Figure>| number(figure.and_then(|figure| figure.given()));
    let variant = |it: &'a Variant| JsonVariant {
        share: it.share,
        time_ns: it.time_ns,
        cells: cells(
            summary,
            it.cells.iter().map(|(metric, cell)| (*metric, Stated::alone(summary, cell, *metric))),
        ),
    };
    JsonRow {
        name: &row.name,
        short_name: names.of(row),
        kind: row.kind.keyword(),
        symbol: row.symbol.as_deref(),
        grid: row.shape.map(|shape| shape.grid),
        block: row.shape.map(|shape| shape.block),
        device: row.device,
        calls: row.calls,
        calls_estimated: row.calls_estimated,
        total_time_ns: number(row.total_time_ns().map(f64::round)),
        shortest_ns: number(row.time_range_ns.map(|(shortest, _)| shortest)),
        longest_ns: number(row.time_range_ns.map(|(_, longest)| longest)),
        time_deviation_ns: number(row.cells[0].deviation),
        dram_bytes_per_s: derived(summary.dram_bytes_per_s(row)),
        dram_percent_of_peak: derived(summary.dram_percent_of_peak(row)),
        dram_speed_uncertainty: trust::uncertainty(summary.dram_bytes_per_s(row)),
        cells: cells_of(summary, row),
        resources: row.resources,
        pipeline: summary.pipelines.of(row).filter(|it| !it.shaders.is_empty()).map(pipeline),
        occupancy: occupancy::of(summary, row).map(|it| theoretical(it, summary, row)),
        variants: row.variants.iter().map(variant).collect(),
        sites: report.sites_of(row).map(site).collect(),
    }
}

fn pipeline(pipeline: &Pipeline) -> Json {
    let shader = |it: &Shader| json!({"stage": it.stage, "entry": it.entry, "hash": format!("{:016x}", it.hash)});
    json!({"name": pipeline.name, "shaders": Json::from_iter(pipeline.shaders.iter().map(shader))})
}

/// The calculator's answer, under the names that `gputally occupancy` gives it.
fn theoretical(answer: Occupancy, summary: &Summary, row: &Row) -> Json {
    let limits = answer.limits().map(|limit| (limit.resource.name(), limit.groups));
    json!({
        "arch": answer.target().name(), "workgroup": answer.kernel().workgroup,
        "occupancy": answer.fraction(),
        "achieved": summary.named_figure(row, ACHIEVED_OCCUPANCY).and_then(|it| it.given()).map(|percent| percent / 100.0),
        "resident_groups": answer.resident_groups(), "resident_waves": answer.resident_waves(),
        "wave_slots": answer.wave_slots(), "limited_by": Vec::from_iter(answer.limited_by()),
        "limits": Json::from_iter(limits), "steps": answer.steps(),
    })
}

fn cells_of<'a>(summary: &'a Summary, row: &'a Row) -> Cells<'a> {
    cells(summary, (0..row.cells.len()).map(|metric| (metric, Stated::of(summary, row, metric))))
}

fn cells<'a>(summary: &'a Summary, cells: impl Iterator<Item = (usize, Stated<'a>)>) -> Cells<'a> {
    let cells: Vec<_> =
        cells.map(|(metric, cell)| (summary.metrics[metric].name.as_str(), cell)).collect();
    let those_with = |value: fn(&Stated<'a>) -> Option<f64>| {
        Object(cells.iter().filter_map(|(name, cell)| Some((*name, value(cell)?))).collect())
    };
    Cells {
        metrics: Object(cells.iter().map(|(name, cell)| (*name, number(cell.number()))).collect()),
        quality: Object(cells.iter().map(|(name, cell)| (*name, cell.quality())).collect()),
        uncertainty: those_with(Stated::uncertainty),
        at_most: those_with(Stated::at_most),
    }
}

/// A whole number is written without a fraction, so that typed readers take it as an integer.
pub(crate) fn number(number: Option<f64>) -> Json {
    const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;
    match number {
        Some(whole) if whole.fract() == 0.0 && whole.abs() <= LARGEST_EXACT => json!(whole as i64),
        other => json!(other),
    }
}

fn run(run: &Run, profiles: usize) -> Json {
    json!({
        "gputally_version": run.version, "command": run.command, "mode": run.mode.keyword(),
        "counters": run.counters, "host": run.host, "rank": run.rank, "start_ns": run.start_ns,
        "duration_ns": run.duration_ns(), "exit_status": run.exit_status,
        "dropped_records": run.dropped, "profiles": profiles,
    })
}

fn device(device: &Device) -> Json {
    json!({
        "api": device.api.keyword(), "name": device.name, "uuid": device.uuid,
        "vendor_id": device.vendor_id, "arch": device.arch, "driver": device.driver,
        "units": device.units, "clock_hz": device.clock_hz, "count": device.count,
        "peak_dram_bytes_per_s": number(device.peak_dram_bytes_per_s),
    })
}

/// A profile's devices may have other places among the merged ones.
fn peak(report: &Report, Peak { profile, device: own, memory: peak, .. }: &Peak) -> Json {
    let is_alike = |it: &Device| it.api == own.api && it.name == own.name;
    let devices = || report.summary.devices.iter();
    let device = devices().position(|it| is_alike(it) && it.uuid == own.uuid);
    json!({
        "device": device.or_else(|| devices().position(is_alike)), "uuid": own.uuid,
        "profile": profile.to_string_lossy(),
        "peak_bytes": peak.bytes, "peak_at_ns": peak.at_ns, "over_time": peak.over_time,
    })
}

fn process(process: &Process) -> Json {
    json!({
        "host": process.host, "pid": process.pid, "name": process.name, "rank": process.rank,
        "calls": process.calls, "time_ns": number(Some(process.time_ns)),
        "collective_ns": number(Some(process.collective_ns)),
        "timed_calls": process.timed_calls, "added_ns": process.added_ns,
    })
}

fn rank(rank: &Rank) -> Json {
    json!({
        "rank": rank.number, "host": rank.host, "calls": rank.calls,
        "work_ns": number(Some(rank.work_ns)), "collective_ns": number(Some(rank.collective_ns)),
    })
}

fn instruction(instruction: &Instruction) -> Json {
    let (file, line) = instruction.source.as_ref().map(|(file, line)| (file, line)).unzip();
    let stalls = instruction.stalls.iter().map(|(state, samples)| (state.as_str(), *samples));
    json!({
        "name": instruction.name, "symbol": instruction.symbol, "offset": instruction.offset,
        "file": file, "line": line, "samples": instruction.samples(),
        "stalls": Json::from_iter(stalls),
    })
}
