//! `gputally capture`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use gputally_profile::Profile;
use gputally_report::text::shell_words;

use super::report::print_summary;
use super::run::parse_duration;
use crate::messages::say;
use crate::on_demand;

#[derive(clap::Args)]
pub struct Args {
    /// The id of `gputally run --armed`, or of any process that it started
    #[arg(long)]
    pid: u32,

    /// How long to record, as 3, 200ms or 2m [default: until Ctrl-C]
    #[arg(long, value_name = "T", value_parser = parse_duration, allow_hyphen_values = true)]
    duration: Option<u64>,

    /// The profile to write [default: capture-N.gputally, with the first free N]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let mut names = (1_u64..).map(|serial| PathBuf::from(format!("capture-{serial}.gputally")));
    let output = args.output.or_else(|| names.find(|name| !Path::exists(name))).unwrap_or_default();
    on_demand::ask(args.pid, args.duration, &output)?;
    print_summary(Profile::open(&output)?);
    let name = shell_words(&[output.display().to_string()]);
    say(format_args!("wrote {name}; for a page, `gputally report {name} -o page.html`"));
    Ok(ExitCode::SUCCESS)
}
