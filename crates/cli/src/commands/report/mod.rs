//! `gputally report`.

mod delivery;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{bail, ensure};
use gputally_profile::{ByCode, Grouping, NO_RANGE, Profile};
use gputally_report::{
    Report, Rows, csv, folded, html, json, parquet, perfetto, pprof, rcp, table,
};

pub use self::delivery::{all_if_zero, busy, choose_format, deliver, table_width};
use crate::messages::say;

#[derive(clap::Args)]
pub struct Args {
    /// Profiles, which are merged; or the spool folder that a killed run left
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// What to write [default: by the extension of --output, or else table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,

    /// Write to this file, and not to stdout
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// What makes a row
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    group_by: Group,

    /// With --group-by range or function, count those nested deeper than this towards the outer one
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    depth: Option<u16>,

    #[command(flatten)]
    stretch: super::stretch::Stretch,

    /// Show only this step or frame, from 0
    #[arg(long, value_name = "N", conflicts_with_all = ["from", "to"])]
    step: Option<usize>,

    /// The rows that the table shows; 0 for all
    #[arg(long, value_name = "N", default_value_t = table::Options::default().top)]
    top: usize,

    /// Give every measured metric and resource a column in the table
    #[arg(long)]
    all_metrics: bool,

    /// In Parquet, write each launch and not each row
    #[arg(long)]
    launches: bool,

    /// Keep the profile that is made from a spool folder
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// The top rows, for a terminal
    Table,
    /// Everything but the timeline, for scripts
    Json,
    /// The rows, for a spreadsheet
    Csv,
    /// One page that needs no network
    #[value(alias = "htm")]
    Html,
    /// The timeline with counter tracks, for ui.perfetto.dev
    #[value(aliases = ["pftrace", "perfetto-trace"])]
    Perfetto,
    /// The rows of each process, for DuckDB, Spark or pandas
    Parquet,
    /// Each launch's occupancy, as a file of AMD's Radeon Compute Profiler
    Occupancy,
    /// GPU time by stack, for `go tool pprof` and its kin
    Pprof,
    /// GPU time by stack as text, for flame graph tools
    Folded,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Group {
    /// A name and launch shape, on all GPUs of one model
    #[default]
    Shape,
    /// A name, whatever the launch shape
    Name,
    /// A name and launch shape on one GPU
    Device,
    /// A pipeline or an OpenGL program, whatever the labels
    #[value(alias = "program")]
    Pipeline,
    /// An NVTX range or a debug label
    #[value(alias = "label")]
    Range,
    /// The line of your code that launched the work
    Line,
    /// The functions that it was launched within
    Function,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let format = choose_format(args.format, args.output.as_deref(), Format::Table)?;
    args.refuse_contradictions(format)?;
    let part = args.step.map_or(args.stretch.part(false)?, gputally_profile::Part::Step);
    let first = args.open_first()?;
    let first = busy("reading", || first.cut(part))?;
    let report = busy("reading", || {
        Report::merged_by(gputally_capture::open, first, &args.files[1..], args.rows())
    })?;
    args.refuse_what_is_not_there(&report, format)?;
    let rows = &report.summary.rows;
    if args.group_by == Group::Range && rows.iter().all(|row| &*row.name == NO_RANGE) {
        say(
            "no launch is in a range or label; for NVTX ranges, profile with `gputally run --nvtx`",
        );
    }
    let is_by_code = matches!(args.group_by, Group::Line | Group::Function);
    if (is_by_code || matches!(format, Format::Pprof | Format::Folded)) && !report.has_sites() {
        say(
            "no launch has a stack; profiles made with --light, on Windows or by an earlier release hold none",
        );
    }
    deliver(args.output.as_deref(), |out| match format {
        Format::Table => table::write(&report, args.table_options(), out),
        Format::Json => json::write(&report, out),
        Format::Csv => csv::write(&report, out),
        Format::Html => html::write(&report, out),
        Format::Perfetto => perfetto::write(&report, out),
        Format::Pprof => pprof::write(&report, out),
        Format::Folded => folded::write(&report, out),
        Format::Occupancy => rcp::write(&report.profile, out),
        Format::Parquet if args.launches => parquet::write_launches(&report, out),
        Format::Parquet => parquet::write_rows(&report, out),
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Prints a new profile's table, with its notices, to stderr. What that finds is kept for later reports.
pub fn print_summary(profile: Profile) {
    busy("gputally: finding steps and idle time", || profile.keep_analyses());
    let options = table::Options { width: table::width_of(&io::stderr()), ..Default::default() };
    let mut text = b"\n".to_vec();
    if let Err(error) = table::write(&Report::new(profile), options, &mut text) {
        say(error);
    }
    // One write, so that the lines of ranks do not mix. A closed stderr loses nothing.
    let _ = io::stderr().write_all(&text);
}

impl Args {
    fn refuse_contradictions(&self, format: Format) -> anyhow::Result<()> {
        ensure!(!self.launches || format == Format::Parquet, "--launches needs --format parquet");
        ensure!(
            self.depth.is_none() || matches!(self.group_by, Group::Range | Group::Function),
            "--depth needs --group-by range or function"
        );
        ensure!(
            format != Format::Occupancy || self.files.len() == 1,
            "an .occupancy file is of one program; give one profile"
        );
        let is_binary = matches!(format, Format::Perfetto | Format::Parquet | Format::Pprof);
        ensure!(
            !(is_binary && self.output.is_none() && io::stdout().is_terminal()),
            "this format is not text; name a file with -o"
        );
        Ok(())
    }

    fn refuse_what_is_not_there(&self, report: &Report, format: Format) -> anyhow::Result<()> {
        let needs_launches = matches!(format, Format::Perfetto | Format::Occupancy)
            || self.launches
            || self.group_by == Group::Range;
        if let Some(name) = report.light.as_ref().filter(|_| needs_launches) {
            bail!(
                "{} was made with --light, which keeps totals and no launches; profile without it",
                name.display()
            );
        }
        let (summary, name) = (report.profile.summary(), report.profile.path().display());
        ensure!(
            format != Format::Occupancy || rcp::count(summary) > 0,
            "no launch in {name} has a known occupancy, which needs an AMD or NVIDIA GPU whose \
             driver reports each kernel's registers"
        );
        Ok(())
    }

    fn rows(&self) -> Rows {
        match self.group_by {
            Group::Shape => Rows::Work(Grouping::Shape),
            Group::Name => Rows::Work(Grouping::Name),
            Group::Device => Rows::Work(Grouping::Device),
            Group::Pipeline => Rows::Work(Grouping::Pipeline),
            Group::Range => Rows::Ranges(self.depth.unwrap_or(u16::MAX).into()),
            Group::Line => Rows::Code(ByCode::Line),
            Group::Function => Rows::Code(ByCode::Function(self.depth.unwrap_or(u16::MAX).into())),
        }
    }

    fn open_first(&self) -> anyhow::Result<Profile> {
        let first = &self.files[0];
        let Some(destination) = &self.save else {
            return Ok(busy("reading", || gputally_capture::open(first))?);
        };
        ensure!(
            self.files.len() == 1 && first.is_dir(),
            "--save makes a profile from one spool folder, such as run.gputally.spool"
        );
        let was_live = gputally_capture::is_live(first);
        let profile = busy("reading", || gputally_capture::build(first, destination))?;
        busy("finding steps and idle time", || profile.keep_analyses());
        let advice =
            if was_live { "the run still uses its spool" } else { "the spool can be removed" };
        say(format_args!("wrote {}; {advice}", destination.display()));
        Ok(profile)
    }

    fn table_options(&self) -> table::Options {
        table::Options {
            width: table_width(self.output.as_deref()),
            top: all_if_zero(self.top),
            all_metrics: self.all_metrics,
        }
    }
}
