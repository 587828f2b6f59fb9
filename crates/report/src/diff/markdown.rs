//! A comparison as a comment for a pull request, in GitHub's Markdown.

use std::io::{self, Write};

use super::Outcome;
use crate::text::printable;

/// Writes each rule's result, then what changed.
pub fn write(outcome: Outcome, out: &mut dyn Write) -> io::Result<()> {
    let title = match (outcome.verdicts.is_empty(), outcome.tripped()) {
        (true, _) => "comparison",
        (_, true) => "a rule failed",
        _ if outcome.doubt().is_some() => "a rule could not be decided",
        (_, false) => "all rules passed",
    };
    writeln!(out, "### gputally: {title}\n\n{}", escaped(&outcome.overview()))?;
    for warning in &outcome.comparison.warnings {
        writeln!(out, "\n> **Warning:** {}", code(warning))?;
    }
    for verdict in outcome.verdicts {
        writeln!(out, "\n- {} {}", code(&verdict.rule.to_string()), Outcome::result(verdict))?;
        for (name, change) in outcome.breaches(verdict) {
            writeln!(out, "  - {}: {}", code(&name), escaped(&change))?;
        }
    }
    if let Some(doubt) = outcome.doubt() {
        writeln!(out, "\n> **Error:** {}", code(&doubt.to_string()))?;
    }
    write_changes(outcome, out)
}

fn write_changes(outcome: Outcome, out: &mut dyn Write) -> io::Result<()> {
    let (lines, more) = outcome.lines();
    if lines.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n| {} |", outcome.headings().join(" | "))?;
    writeln!(out, "| --- | --- | --- | ---: | ---: | --- |")?;
    for line in lines {
        let (texts, numbers) = line.cells.split_at(2);
        // A table's cells are split before their code spans are read.
        let texts = [&line.name].into_iter().chain(texts).map(|it| code(it).replace('|', "\\|"));
        let cells: Vec<_> = texts.chain(numbers.iter().map(|number| escaped(number))).collect();
        writeln!(out, "| {} |", cells.join(" | "))?;
    }
    if more > 0 {
        writeln!(out, "\n… and {more} more.")?;
    }
    if !outcome.comparison.of_binaries {
        writeln!(
            out,
            "\nValues are {}; \\~ sampled, \\* shared with other work.",
            outcome.values_are()
        )?;
    }
    Ok(())
}

/// Users' text as a code span, within which no markup, link or mention is live.
fn code(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    // Renderers disagree on a backslash before a bar, so one is never written.
    let text = printable(text).replace("\\|", "\\ |");
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Our own text, whose marks of quality are not to strike or stress it.
fn escaped(text: &str) -> String {
    text.replace('~', "\\~").replace('*', "\\*").replace('<', "&lt;")
}
