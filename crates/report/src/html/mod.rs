//! One self-contained page: the profile as data, and a script that draws it.
//!
//! Each part of the data has a budget, so the page stays under 10 MB however long the run.

mod counters;
mod flame;
mod hotspots;
mod rows;
mod timeline;

use std::io::{self, Write};

use gputally_profile::{Error, Keyword, Mode, Process, Summary, WorkKind};
use serde::Serialize;
use serde_json::{Value as Json, json};

use self::flame::Flame;
use self::rows::Rows;
use self::timeline::Timeline;
use crate::Report;
use crate::findings::Finding;
use crate::findings::activity::{Busy, busy_devices};
use crate::text::{fit, printable, shell_words};

const TEMPLATE: &str = include_str!("assets/page.html");
const STYLE: &str = include_str!("assets/page.css");
const SCRIPT: &str = concat!(
    include_str!("assets/dom.js"),
    include_str!("assets/format.js"),
    include_str!("assets/model.js"),
    include_str!("assets/summary.js"),
    include_str!("assets/table.js"),
    include_str!("assets/detail.js"),
    include_str!("assets/roofline.js"),
    include_str!("assets/flame.js"),
    include_str!("assets/lanes.js"),
    include_str!("assets/timeline.js"),
    include_str!("assets/main.js"),
);

/// The most processes, and notices, that are listed.
const LONGEST_LIST: usize = 256;

/// Writes the page.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    // Only these two can end a script element early, and JSON has them only inside strings.
    let data =
        serde_json::to_string(&Page::of(report)?)?.replace("</", r"<\/").replace("<!", r"\u003c!");
    let template = TEMPLATE.replace("/*STYLE*/", STYLE).replace("/*SCRIPT*/", SCRIPT);
    let (head, tail) = template.split_once("/*DATA*/").expect("the template has a place for data");
    [head, &data, tail].iter().try_for_each(|part| out.write_all(part.as_bytes()))
}

#[derive(Serialize)]
struct Page {
    #[serde(flatten)]
    overview: Json,
    #[serde(flatten)]
    rows: Rows,
    findings: Vec<Json>,
    why_no_findings: &'static str,
    busy_percent: Option<f64>,
    /// Sentences on the steps or frames.
    steps: Vec<String>,
    timeline: Option<Timeline>,
    flame: Flame,
}

impl Page {
    fn of(report: &Report) -> Result<Self, Error> {
        let mut rows = Rows::of(&report.summary);
        let timeline = Timeline::of(report, &rows)?;
        let busy = busy_devices(&report.profile)?;
        let findings = report.findings()?;
        let findings = findings.iter().map(|it| finding(it, &rows)).collect();
        rows.add_hotspots(&report.summary);
        let overview = overview(&report.summary);
        let why_no_findings = match report.rows() {
            crate::Rows::Ranges(_) => "Findings are about kernels, so ranges have none.",
            crate::Rows::Code(_) => "Findings are about kernels, so lines and functions have none.",
            crate::Rows::Work(_) => {
                "Nothing stands out in what was measured. A counter that is missing gives no finding."
            }
        };
        let busy_percent = busy_percent(&busy);
        Ok(Self {
            overview,
            rows,
            findings,
            why_no_findings,
            busy_percent,
            timeline,
            flame: Flame::of(report),
            steps: crate::steps::StepView::of(report)?.map(|it| it.sentences()).unwrap_or_default(),
        })
    }
}

fn overview(summary: &Summary) -> Json {
    let run = &summary.run;
    let work = || summary.rows.iter().filter(|row| row.kind != WorkKind::Region);
    let devices = summary.devices.iter().map(|it| {
        json!({"name": text(&it.name, 100), "driver": text(&it.driver, 100), "count": it.count})
    });
    let metrics = summary.metrics.iter().map(|it| {
        json!({"name": text(&it.name, 200), "unit": text(&it.unit, 40), "additive": it.additive,
               "description": text(&it.description, 600)})
    });
    let notices = summary.notices.iter().take(LONGEST_LIST).map(
        |it| json!({"cause": fit(&it.cause, 600), "fix": it.fix.as_ref().map(|fix| fit(fix, 600))}),
    );
    json!({
        "run": {
            "command": text(&shell_words(&run.command), 2000), "mode": run.mode.keyword(),
            "counters": run.counters, "host": text(&run.host, 100), "exit_status": run.exit_status,
            "start_ms": run.start_ns.map(|ns| ns / 1_000_000), "duration_ns": run.duration_ns(),
        },
        "devices": Json::from_iter(devices),
        "metrics": Json::from_iter(metrics),
        "is_whole": summary.coverage.is_whole(),
        "timed_share": summary.timed_share(),
        "added_ns": summary.added_ns(),
        "notices": Json::from_iter(notices),
        "processes": processes(summary),
        "process_count": summary.processes.len(),
        "total_time_ns": summary.total_time_ns(),
        "launches": work().map(|row| row.calls as f64).sum::<f64>(),
        "work_rows": work().count(),
        "why_empty": work().next().is_none().then(|| why_empty(summary)),
        "why_no_timeline": match run.mode {
            Mode::Light => "A run with --light keeps only totals, so it has no timeline.",
            _ => "No launch could be timed, so there is no timeline.",
        },
    })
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
        (true, _) => "the program opened no device through CUDA, Vulkan or OpenCL".into(),
        (false, _) => "the program opened a device, but launched nothing on it".into(),
    };
    format!("This profile is empty, because there was no GPU work: {why}.")
}

fn finding(finding: &Finding, rows: &Rows) -> Json {
    let mut json = json!(finding);
    json["rows"] = finding.rows.iter().filter_map(|&place| rows.index_of(place)).collect();
    json
}

/// The mean over the devices.
fn busy_percent(busy: &[Busy]) -> Option<f64> {
    let shares = busy.iter().map(|device| device.share).reduce(|sum, share| sum + share)?;
    Some(100.0 * shares / busy.len() as f64)
}

/// Users' text, of bounded length and with its control characters spelled out.
fn text(text: &str, longest: usize) -> String {
    printable(&fit(text, longest)).into_owned()
}

/// A number with no more digits than a page can show.
fn rounded(number: f64, digits: usize) -> Json {
    let short = format!("{number:.*e}", digits - 1).parse().ok();
    crate::json::number(short)
}
