//! Findings for a terminal.

use std::io::{self, Write};

use super::Finding;
use crate::text::{fit, wrap};
use crate::units::{percent, time};

/// How many findings the table shows unless it is asked for all its rows.
pub const USUAL_COUNT: usize = 3;

/// Writes the first `count` findings, after a blank line; nothing if there are none.
pub fn write(
    findings: &[Finding],
    count: usize,
    width: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    const INDENT: usize = 3;
    if findings.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nFindings, by the time that could be saved:")?;
    for (index, finding) in findings.iter().take(count).enumerate() {
        let name = finding.name.as_ref().map(|name| format!(": {}", fit(name, width / 2)));
        let (saving, share) = (time(finding.saving_ns), percent(finding.saving_percent));
        let (number, title, name) = (index + 1, finding.title, name.unwrap_or_default());
        let place = finding.place.as_ref().map(|it| format!(" at {it}")).unwrap_or_default();
        let whole = finding.share_of.label();
        let heading =
            format!("{number}. {title}{name}{place} (up to {saving}, {share} of {whole})");
        writeln!(out, "{}", wrap(&heading, width, INDENT))?;
        for text in [finding.evidence.clone(), format!("Try: {}", finding.advice)] {
            writeln!(out, "{:INDENT$}{}", "", wrap(&text, width.saturating_sub(INDENT), INDENT))?;
        }
        // A command must stay whole.
        if let Some(command) = &finding.command {
            writeln!(out, "{:INDENT$}To settle it: {command}", "")?;
        }
    }
    match findings.len().saturating_sub(count) {
        0 => Ok(()),
        rest => writeln!(out, "… and {rest} more; `gputally report --top 0` shows all"),
    }
}
