//! `--from` and `--to`, which `report` and `diff` share.

use anyhow::ensure;
use gputally_profile::{Part, parse_time_ns};

#[derive(clap::Args)]
pub struct Stretch {
    /// Leave out what began before this time of the run: seconds, or as in 200ms or 2m
    #[arg(long, value_name = "T", value_parser = parse_time_ns, allow_hyphen_values = true)]
    from: Option<u64>,

    /// Leave out what began from this time on
    #[arg(long, value_name = "T", value_parser = parse_time_ns, allow_hyphen_values = true)]
    to: Option<u64>,
}

impl Stretch {
    /// With `whole_steps`, only the steps that lie within it.
    pub fn part(&self, whole_steps: bool) -> anyhow::Result<Part> {
        let is_empty = self.to.is_some_and(|to| to <= self.from.unwrap_or(0));
        ensure!(!is_empty, "--to must be later than --from; both count from the program's start");
        Ok(match (self.from, self.to) {
            (from, to) if whole_steps => Part::StepsBetween(from, to),
            (None, None) => Part::Whole,
            (from, to) => Part::Between(from, to),
        })
    }
}
