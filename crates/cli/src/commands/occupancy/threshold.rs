//! `--fail-below`: occupancy as a check in CI.

use std::process::ExitCode;
use std::str::FromStr;

use anyhow::ensure;
use gputally_occupancy::{Error, Row, percent};
use gputally_report::names::ShortNames;

use crate::messages::say;

const MOST_NAMED: usize = 5;

/// The least occupancy that passes, from 0 to 1.
#[derive(Clone, Copy)]
pub struct Threshold(f64);

impl FromStr for Threshold {
    type Err = &'static str;

    /// A bare number up to 1 is a fraction, as in the JSON. Any other is a percentage.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim_end_matches('%').parse() {
            Ok(fraction @ 0.0..=1.0) if !text.ends_with('%') => Ok(Self(fraction)),
            Ok(percentage @ 0.0..=100.0) => Ok(Self(percentage / 100.0)),
            _ => Err("give a percentage such as 50%, or a fraction such as 0.5"),
        }
    }
}

impl Threshold {
    pub fn check(self, rows: &[Row]) -> anyhow::Result<ExitCode> {
        let answered: Vec<_> =
            rows.iter().filter_map(|row| Some((row, row.occupancy.as_ref().ok()?))).collect();
        let is_unlinked =
            |row: &&Row| row.occupancy.as_ref().is_err_and(|it| matches!(**it, Error::Unlinked(_)));
        let unlinked = rows.iter().filter(is_unlinked).count();
        let unknown = rows.len() - answered.len() - unlinked;
        ensure!(unknown < rows.len(), "--fail-below has no kernel with a known occupancy to check");
        if unknown > 0 {
            say(format_args!("--fail-below leaves out {unknown} rows whose occupancy is unknown"));
        }

        let below: Vec<_> =
            answered.iter().filter(|(_, it)| it.fraction() + 1e-9 < self.0).collect();
        if below.is_empty() {
            ensure!(
                unlinked == 0,
                "--fail-below cannot pass {unlinked} of {} rows, whose occupancy is not known before \
                 linking; check the linked program",
                rows.len()
            );
            return Ok(ExitCode::SUCCESS);
        }
        let mut message =
            format!("below {}: {} of {}", percent(self.0), below.len(), answered.len());
        let names = ShortNames::new(rows);
        for (row, answer) in below.iter().take(MOST_NAMED) {
            message += format!("\n  {answer}  {}", names.of(*row)).trim_end();
        }
        say(message);
        Ok(ExitCode::from(1))
    }
}
