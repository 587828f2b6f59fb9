//! Marks each value with how it is known, and explains under the table the marks that were used.

use std::collections::BTreeSet;
use std::io::{self, Write};

use gputally_profile::{Figure, Quality, Standing};

use crate::text::{fit, printable, wrap};

/// Stands where there is no number.
pub(super) const MISSING: &str = "-";
const ROUGH: &str = "?";
const AT_MOST: &str = "<";
/// Reasons can differ from row to row; the JSON has them all.
const MAX_REASONS: usize = 5;
/// The metrics that are named beside one reason.
const MAX_METRICS: usize = 5;

/// What stands before a number to say how it is known.
pub fn mark(quality: Quality) -> &'static str {
    match quality {
        Quality::Exact => "",
        Quality::Sampled => "~",
        _ => "*",
    }
}

#[derive(Default)]
pub(super) struct Legend {
    qualities: BTreeSet<Quality>,
    has_rough: bool,
    has_bound: bool,
    /// Each reason for a missing value, and the metrics that it was given for.
    reasons: Vec<(String, Vec<String>)>,
}

impl Legend {
    /// A value with its mark.
    pub fn mark(&mut self, figure: Option<Figure>, format: impl Fn(f64) -> String) -> String {
        let Some(figure) = figure else { return MISSING.into() };
        let (doubt, number) = match figure.standing() {
            Standing::Firm => ("", figure.number),
            Standing::Rough => (ROUGH, figure.number),
            Standing::AtMost(bound) => (AT_MOST, bound),
            Standing::PastPeak => return MISSING.into(),
        };
        self.has_rough |= doubt == ROUGH;
        self.has_bound |= doubt == AT_MOST;
        // A doubt already says that the value is sampled.
        let quality = Some(figure.quality).filter(|it| doubt.is_empty() || *it != Quality::Sampled);
        self.qualities.extend(quality);
        let text = format(number);
        let text = if doubt == AT_MOST { text.trim_start_matches(AT_MOST) } else { &text };
        format!("{}{doubt}{text}", quality.map_or("", mark))
    }

    pub fn explain(&mut self, metric: &str, reason: &str) {
        let known = self.reasons.iter().position(|(known, _)| known == reason);
        match known {
            Some(place) if self.reasons[place].1.iter().any(|known| known == metric) => {}
            Some(place) => self.reasons[place].1.push(metric.into()),
            None if self.reasons.len() < MAX_REASONS => {
                self.reasons.push((reason.into(), vec![metric.into()]));
            }
            None => {}
        }
    }

    pub fn write(&self, width: usize, out: &mut dyn Write) -> io::Result<()> {
        let has_doubt = self.has_rough || self.has_bound;
        if self.qualities.is_empty() && self.reasons.is_empty() && !has_doubt {
            return Ok(());
        }
        let mut line = String::from("Columns from Time on are means for one call.");
        let only_exact =
            !has_doubt && self.qualities.iter().all(|&quality| quality == Quality::Exact);
        line += if only_exact { " All values are exact." } else { " Unmarked values are exact" };
        if self.qualities.contains(&Quality::Sampled) {
            line += ", ~ sampled";
        }
        if self.has_rough {
            line += ", ? rough (it may be off by over 10%)";
        }
        if self.has_bound {
            line += ", < only a bound (the samples say no more)";
        }
        if self.qualities.contains(&Quality::Shared) {
            line += ", * shared with other work";
        }
        line += if only_exact { "" } else { "." };
        writeln!(out, "\n{}", wrap(&line, width, 0))?;
        for (reason, metrics) in &self.reasons {
            let named = &metrics[..metrics.len().min(MAX_METRICS)];
            let more = match metrics.len() - named.len() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            let line = format!("Unavailable: {}{more}: {}", named.join(", "), fit(reason, 1000));
            writeln!(out, "{}", wrap(&printable(&line), width, 2))?;
        }
        Ok(())
    }
}
