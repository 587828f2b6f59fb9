//! One self-contained page with the charts and limits of some kernels.

use std::collections::HashSet;

use super::{Chart, escape};
use crate::{Occupancy, Row, percent};

/// About 2 MB of charts.
const MOST_ROWS: usize = 100;
const STYLE: &str = include_str!("page.css");

/// An HTML page for the first 100 rows, with the first one open. It loads nothing and has no script.
pub fn page(rows: &[Row], title: &str) -> String {
    let sections =
        rows.iter().take(MOST_ROWS).enumerate().map(|(index, row)| section(row, index == 0));
    let left_out = match rows.len() {
        ..=MOST_ROWS => String::new(),
        count => format!(
            " The worst {MOST_ROWS} of their {count} rows are shown; filter by name or target for others."
        ),
    };
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Occupancy of {title}</title>
<style>{STYLE}</style>
<h1>Occupancy of {title}</h1>
<p class="quiet">{}.{left_out} Each chart varies one input, and the dot is the kernel.</p>
{}
</html>
"#,
        contents(rows),
        sections.collect::<Vec<_>>().join("\n"),
        title = escape(title),
    )
}

/// Such as `1 kernel on 3 targets`.
fn contents(rows: &[Row]) -> String {
    let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let kernels: HashSet<_> = rows.iter().map(|row| (&row.symbol, &row.file)).collect();
    let targets: HashSet<_> = rows.iter().map(|row| &row.arch).collect();
    format!("{} on {}", counted(kernels.len(), "kernel"), counted(targets.len(), "target"))
}

/// Where a row's code and figures come from, if there is more to say than its target.
fn origin(row: &Row) -> String {
    let facts =
        [("From", &row.file), ("Built for", &row.built_for), ("Compiled by", &row.compiler)];
    let known = facts.into_iter().filter_map(|(words, text)| Some((words, escape(text.as_ref()?))));
    known.map(|(words, text)| format!(r#"<p class="quiet">{words} {text}.</p>"#)).collect()
}

fn section(row: &Row, is_open: bool) -> String {
    let (share, body) = match &row.occupancy {
        Ok(answer) => (percent(answer.fraction()), body(answer)),
        Err(error) => ("unknown".into(), format!("<p>{}</p>", escape(&error.to_string()))),
    };
    format!(
        r#"<details{}><summary><b>{share}</b><span class="quiet">{}</span><code title="{name}">{name}</code></summary>{}{body}</details>"#,
        if is_open { " open" } else { "" },
        escape(&row.arch),
        origin(row),
        name = escape(&row.name),
    )
}

fn body(answer: &Occupancy) -> String {
    let steps: String = answer.steps().iter().map(|step| format!("<li>{step}</li>")).collect();
    let charts: String = Chart::all(answer).iter().map(Chart::svg).collect();
    format!(
        r#"<p>{}, with {} threads in a workgroup.</p><ul>{steps}</ul><div class="charts">{charts}</div>{}"#,
        escape(&answer.to_string()),
        answer.kernel().workgroup,
        limits(answer),
    )
}

fn limits(answer: &Occupancy) -> String {
    let lines = answer.limits().map(|limit| {
        let binds = limit.groups == Some(answer.resident_groups()) && answer.fraction() < 1.0;
        let [groups, waves] = [1, answer.waves_per_group()].map(|each| {
            limit.groups.map_or("any".into(), |groups| groups.saturating_mul(each).to_string())
        });
        format!(
            "<tr{}><th>{}<td>{}<td>{}<td>{}<td>{groups}<td>{waves}",
            if binds { r#" class="limiter""# } else { "" },
            limit.resource.label(),
            limit.used,
            limit.allocated,
            limit.most,
        )
    });
    format!(
        "<table><thead><tr><th>Resource<th>Used<th>Allocated<th>Launch limit\
         <th>Allows {group}s per {unit}<th>Allows {waves} per {unit}<tbody>{}</table>\
         <p class=\"quiet\">Registers are counted for a thread, and the rest for a {group}. \
         Allocated is what the hardware sets aside, rounded up. The launch limit is the most that \
         a {group} of this size can use and still launch.</p>",
        lines.collect::<String>(),
        group = if answer.mode().is_some() { "workgroup" } else { "block" },
        unit = answer.unit_name(),
        waves = answer.waves_name(),
    )
}
