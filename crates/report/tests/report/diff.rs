//! Comparisons as a table, Markdown and JSON.

use gputally_profile::diff::Comparison;
use gputally_report::diff::{Outcome, json, markdown, table};
use gputally_spool::*;

use crate::common::*;
use crate::output;

/// The table, Markdown and JSON for a dispatch of this name that does a fifth more, beside one that
/// stays, one that vanishes and one that is new.
fn outputs(name: &str) -> [String; 3] {
    let spool = |invocations, passing| {
        let names = (0..).zip([name, "steady", passing]);
        let rows = names.map(|(id, name)| work(id, WorkKind::Dispatch, name));
        let launches =
            [invocations, 7, 7].into_iter().zip(0..).map(|(n, id)| counted(id, 100, &[(0, n)]));
        let head = [gpu(Api::Vulkan, 1), metric(0, "compute_invocations", "count")];
        Spool::of(head.into_iter().chain(rows).chain(launches))
    };
    let (before, after) = (spool(1000, "old"), spool(1200, "fresh"));
    let comparison = &Comparison::of_profiles(&before.build(), &after.build()).unwrap();
    let verdicts = &[comparison.judge(&"compute_invocations>+5%".parse().unwrap()).unwrap()];
    let outcome = Outcome { comparison, verdicts, top: 20 };
    [
        output(|out| table::write(outcome, 120, out)),
        output(|out| markdown::write(outcome, out)),
        output(|out| json::write(outcome, out)),
    ]
}

#[test]
fn the_table_lists_changed_new_and_vanished_names_and_the_failed_rule() {
    let [table, ..] = outputs("blur");
    let lines: Vec<_> =
        table.lines().map(|it| Vec::from_iter(it.split_whitespace()).join(" ")).collect();
    for expected in [
        "compute_invocations 1000 1200 +20%",
        "old dispatch time_ns 100 ns - vanished",
        "fresh dispatch time_ns - 100 ns new",
        "compute_invocations>+5% FAILED on 1 of 3 names",
        "blur: 1000 to 1200, +20%",
    ] {
        assert!(lines.iter().any(|line| line == expected), "{expected} in\n{table}");
    }
    assert!(!table.contains("steady") && table.contains("1 the same"));
}

#[test]
fn json_gives_each_names_status_and_each_breach() {
    let json: serde_json::Value = serde_json::from_str(&outputs("blur")[2]).unwrap();
    let rows = json["rows"].as_array().unwrap();
    let status = |name| &rows.iter().find(|row| row["name"] == name).unwrap()["status"];
    assert_eq!(
        ["blur", "steady", "old", "fresh"].map(status),
        ["changed", "same", "vanished", "new"]
    );
    assert_eq!(json["tripped"], true);
    assert_eq!(json["rules"][0]["breaches"][0]["percent"], 20.0);
}

#[test]
fn a_name_stays_text_in_markdown_and_in_the_terminal() {
    use pulldown_cmark::{Event, Options, Parser, Tag};
    let name = "`` <img src=x> | [a](b) @team *b*\n# h \x1b[2J`";
    let [table, markdown, _] = outputs(name);
    assert!(!table.contains('\x1b'));
    let events: Vec<_> = Parser::new_ext(&markdown, Options::all()).collect();
    let shown = Event::Code(r"`` <img src=x> | [a](b) @team *b*\n# h \u{1b}[2J`".into());
    assert_eq!(events.iter().filter(|&event| *event == shown).count(), 2, "{markdown}");
    let is_live = |event: &Event| {
        matches!(event, Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Emphasis))
    };
    assert!(!events.iter().any(is_live), "{markdown}");
}
