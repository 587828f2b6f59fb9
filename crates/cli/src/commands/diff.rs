//! `gputally diff`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use gputally_occupancy::binary;
use gputally_profile::diff::{Comparison, Rule};
use gputally_profile::{Fault, Part, Profile};
use gputally_report::diff::{self, Outcome};
use gputally_report::table;

use super::report::{all_if_zero, busy, choose_format, deliver, table_width};

#[derive(clap::Args)]
pub struct Args {
    /// The baseline: a profile, or a binary with kernels in it
    #[arg(value_name = "A")]
    before: PathBuf,

    /// What is compared with it
    #[arg(value_name = "B")]
    after: PathBuf,

    /// Exit with status 1 if any name's total changes so, as in 'time_ns>+5%' or 'occupancy<-10%',
    /// or the steps' time does, as in 'step.p99>+10%' or 'step.median>16ms'; may be repeated
    #[arg(long, value_name = "RULE")]
    fail_if: Vec<Rule>,

    /// Compare the totals of one step or frame, so that the runs may differ in length
    #[arg(long, value_enum, ignore_case = true)]
    per: Option<Per>,

    #[command(flatten)]
    stretch: super::stretch::Stretch,

    /// What to write [default: by the extension of --output, or else table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,

    /// Write to this file, and not to stdout
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// The changed names that are listed; 0 for all
    #[arg(long, value_name = "N", default_value_t = table::Options::default().top)]
    top: usize,

    /// Compare only these targets or products
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Binaries")]
    arch: Vec<String>,

    /// The workgroup size to assume [default: each kernel's launch bound, or else 256]
    #[arg(long, value_name = "THREADS", help_heading = "Binaries")]
    workgroup: Option<u32>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Per {
    /// A step or frame, warm-up apart
    #[value(alias = "frame")]
    Step,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// What changed, for a terminal
    Table,
    /// The same, for a pull request
    #[value(alias = "md")]
    Markdown,
    /// Every name, for scripts
    Json,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let output = args.output.as_deref();
    let format = choose_format(args.format, output, Format::Table)?;
    let comparison = &busy("comparing", || args.compare())?;
    let verdicts = args.fail_if.iter().map(|rule| comparison.judge(rule));
    let verdicts = &verdicts.collect::<Result<Vec<_>, _>>()?;
    let outcome = Outcome { comparison, verdicts, top: all_if_zero(args.top) };
    deliver(output, |out| match format {
        Format::Table => diff::table::write(outcome, table_width(output), out),
        Format::Markdown => diff::markdown::write(outcome, out),
        Format::Json => diff::json::write(outcome, out),
    })?;
    match outcome.doubt() {
        Some(doubt) => Err(doubt.clone().into()),
        None => Ok(ExitCode::from(u8::from(outcome.tripped()))),
    }
}

impl Args {
    fn compare(&self) -> anyhow::Result<Comparison> {
        let mut options = binary::Options::default();
        (options.targets, options.workgroup) = (self.arch.clone(), self.workgroup);
        let part = self.stretch.part(self.per.is_some())?;
        match (open(&self.before, &options)?, open(&self.after, &options)?) {
            (Input::Profile(before), Input::Profile(after)) => {
                let has_options = !self.arch.is_empty() || self.workgroup.is_some();
                ensure!(!has_options, "--arch and --workgroup are for binaries, not profiles");
                Ok(Comparison::of_profiles(&before.cut(part)?, &after.cut(part)?)?)
            }
            (Input::Binary(before), Input::Binary(after)) => {
                ensure!(
                    part == Part::Whole,
                    "--per, --from and --to are for profiles, not binaries"
                );
                let mut comparison = Comparison::of_binaries(&before.rows, &after.rows);
                for (path, listing) in [(&self.before, before), (&self.after, after)] {
                    let notes = listing.notes.iter().map(|it| format!("{}: {it}", path.display()));
                    comparison.warnings.extend(notes);
                }
                Ok(comparison)
            }
            _ => bail!("one file is a profile and the other a binary; give two of a kind"),
        }
    }
}

enum Input {
    Profile(Box<Profile>),
    Binary(binary::Listing),
}

fn open(path: &Path, options: &binary::Options) -> anyhow::Result<Input> {
    let foreign = match gputally_capture::open(path) {
        Err(error) if matches!(error.fault, Fault::Foreign(_)) => error,
        other => return Ok(Input::Profile(Box::new(other?))),
    };
    match binary::read(path, options) {
        Err(binary::Error::UnknownFormat) => bail!("{foreign} (nor is it a binary with kernels)"),
        Ok(listing) if listing.rows.is_empty() => {
            let targets = listing.targets.join(", ");
            bail!("{} has no kernel for those targets; it has {targets}", path.display())
        }
        other => Ok(Input::Binary(other.with_context(|| path.display().to_string())?)),
    }
}
