//! What ran, on what, and the metrics and columns that it has.

use gputally_profile::portable::{ACHIEVED_OCCUPANCY, COMPUTE_INVOCATIONS};
use gputally_profile::{ByCode, Keyword, Metric, Process, Summary, WorkKind};
use serde_json::{Value as Json, json};

use super::{LONGEST_LIST, coverage, text};
use crate::text::{fit, shell_words};
use crate::{Report, Rows, glossary, headings};

pub(super) fn of(report: &Report) -> Json {
    let (summary, run) = (&report.summary, &report.summary.run);
    let work = || summary.rows.iter().filter(|row| row.kind != WorkKind::Region);
    let devices = summary.devices.iter().map(|it| {
        json!({"name": text(&it.name, 100), "driver": text(&it.driver, 100), "count": it.count})
    });
    let notices = summary.notices.iter().take(LONGEST_LIST).map(
        |it| json!({"cause": fit(&it.cause, 600), "fix": it.fix.as_ref().map(|fix| fit(fix, 600))}),
    );
    let columns = [
        ("name", headings::of_names(&summary.work(), report.rows())),
        ("line", headings::LINE),
        ("calls", headings::CALLS),
        ("total", headings::TOTAL_TIME),
        ("share", headings::SHARE),
        ("time", headings::MEAN_TIME),
        ("traffic", headings::DRAM_TRAFFIC),
        ("bandwidth", headings::DRAM_SPEED),
        ("memory", headings::DRAM_OF_PEAK),
        ("occupancy", headings::MOST_OCCUPANCY),
        ("occupancies", headings::BOTH_OCCUPANCIES),
    ];
    json!({
        "run": {
            "command": text(&shell_words(&run.command), 2000), "mode": run.mode.keyword(),
            "host": text(&run.host, 100), "exit_status": run.exit_status,
            "start_ms": run.start_ns.map(|ns| ns / 1_000_000), "duration_ns": run.duration_ns(),
        },
        "profiles": report.profiles,
        "slow_rank": crate::ranks::slow_one(summary),
        "instruction_samples": crate::hotspots::total(summary),
        "rows_title": rows_title(report),
        "devices": Json::from_iter(devices),
        "headings": Json::from_iter(columns.map(|(key, it)| (key, headings::in_one_line(it)))),
        "metrics": metrics(summary),
        "warp_states": Json::from_iter(glossary::WARP_STATES),
        "is_whole": summary.coverage.is_whole(),
        "losses": coverage::losses(summary),
        "timed_share": summary.timed_share(),
        "added_ns": summary.added_ns(),
        "notices": Json::from_iter(notices),
        "processes": processes(summary),
        "process_count": summary.processes.iter().filter(|it| it.calls > 0).count(),
        "total_time_ns": summary.total_time_ns(),
        "launches": work().map(|row| row.calls as f64).sum::<f64>(),
        "work_rows": work().count(),
        "why_empty": work().next().is_none().then(|| why_empty(summary)),
    })
}

fn rows_title(report: &Report) -> &'static str {
    match report.rows() {
        Rows::Ranges(_) => "Ranges",
        Rows::Code(ByCode::Line) => "Lines",
        Rows::Code(_) => "Functions",
        Rows::Work(_) if report.summary.rows.iter().any(|row| row.kind == WorkKind::Draw) => {
            "Draws and dispatches"
        }
        Rows::Work(_) => "Kernels",
    }
}

/// Those that have a column in the terminal's table have one here.
fn metrics(summary: &Summary) -> Json {
    let members = Vec::from_iter(headings::members_of_sets(summary).map(|it| &it.name));
    let has_shapes = summary.rows.iter().any(|row| row.shape.is_some());
    let json = |it @ Metric { name, .. }: &Metric| {
        let is_usual = headings::USUAL.iter().any(|usual| usual.0 == name)
            && !(has_shapes && name == COMPUTE_INVOCATIONS);
        let is_named = headings::is_named(summary, name);
        let entry = glossary::entry(name);
        json!({
            "name": text(name, 200), "unit": text(&it.unit, 40), "additive": it.additive,
            "description": text(&it.description, 600),
            "heading": headings::in_one_line(&headings::of_metric(summary, name)),
            "topic": entry.topic, "words": entry.words, "warp_state": entry.warp_state,
            "is_named": is_named,
            "has_column": is_usual || is_named || name == ACHIEVED_OCCUPANCY || members.contains(&name),
        })
    };
    summary.metrics.iter().map(json).collect()
}

/// The slowest, which are the ones that hold a job up.
fn processes(summary: &Summary) -> Json {
    let own_ns = |process: &Process| process.time_ns - process.collective_ns;
    let mut processes: Vec<_> = summary.processes.iter().filter(|it| it.calls > 0).collect();
    processes.sort_by(|a, b| own_ns(b).total_cmp(&own_ns(a)));
    Json::from_iter(processes.iter().take(LONGEST_LIST).map(|it| {
        json!({"name": text(&it.name, 60), "host": text(&it.host, 60), "pid": it.pid, "rank": it.rank,
               "calls": it.calls, "time_ns": it.time_ns, "collective_ns": it.collective_ns})
    }))
}

fn why_empty(summary: &Summary) -> String {
    if !summary.rows.is_empty() {
        return "This profile has no draw, dispatch or kernel. `gputally report` lists its regions."
            .into();
    }
    let why = match (summary.devices.is_empty(), summary.run.exit_status) {
        (_, Some(status)) if status != 0 => {
            format!("the program ended with status {status} before any")
        }
        (true, _) => "the program opened no device through an API that is traced".into(),
        (false, _) => "the program opened a device, but launched nothing on it".into(),
    };
    format!("This profile is empty, because there was no GPU work: {why}.")
}
