//! `gputally report`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use gputally_profile::{Grouping, Profile};
use gputally_report::{Report, csv, json, table};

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

    /// The rows that the table shows; 0 for all
    #[arg(long, value_name = "N", default_value_t = table::Options::default().top)]
    top: usize,

    /// Give every measured metric a column in the table
    #[arg(long)]
    all_metrics: bool,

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
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Group {
    /// A name and launch shape, on all GPUs of one model
    #[default]
    Shape,
    /// A name, whatever the launch shape
    Name,
    /// A name and launch shape on one GPU
    Device,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let grouping = match args.group_by {
        Group::Shape => Grouping::Shape,
        Group::Name => Grouping::Name,
        Group::Device => Grouping::Device,
    };
    let report = Report::merged(args.open_first()?, &args.files[1..], grouping)?;
    deliver(args.output.as_deref(), |out| match args.format() {
        Format::Table => table::write(&report, args.table_options(), out),
        Format::Json => json::write(&report, out),
        Format::Csv => csv::write(&report, out),
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Prints a new profile's table, with its notices, to stderr.
#[allow(dead_code)]
pub fn print_summary(profile: Profile) {
    let options = table::Options { width: table::width_of(&io::stderr()), ..Default::default() };
    let mut text = b"\n".to_vec();
    if let Err(error) = table::write(&Report::new(profile), options, &mut text) {
        say(error);
    }
    // One write, so that the lines of ranks do not mix. A closed stderr loses nothing.
    let _ = io::stderr().write_all(&text);
}

/// Writes to a file, or else to stdout. A reader that stops early, as `head` does, is no error.
pub fn deliver(
    output: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let buffered = |sink: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(1 << 16, sink);
        write(&mut out).and_then(|()| out.flush())
    };
    let Some(path) = output.filter(|&path| path != Path::new("-")) else {
        return match buffered(&mut io::stdout().lock()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            other => Ok(other?),
        };
    };
    let name = path.display();
    ensure!(!gputally_profile::is_profile(path), "{name} is a profile; give -o another name");
    let written = File::create(path).and_then(|mut file| buffered(&mut file));
    written.with_context(|| format!("cannot write {name}"))
}

impl Args {
    fn open_first(&self) -> anyhow::Result<Profile> {
        let first = &self.files[0];
        let Some(destination) = &self.save else { return Ok(Profile::open(first)?) };
        ensure!(
            self.files.len() == 1 && first.is_dir(),
            "--save makes a profile from one spool folder, such as run.gputally.spool"
        );
        let profile = gputally_profile::build(first, destination)?;
        say(format_args!("wrote {}; the spool can be removed", destination.display()));
        Ok(profile)
    }

    fn format(&self) -> Format {
        let by_extension = || {
            let extension = self.output.as_ref()?.extension()?.to_str()?;
            clap::ValueEnum::from_str(extension, true).ok()
        };
        self.format.or_else(by_extension).unwrap_or(Format::Table)
    }

    fn table_options(&self) -> table::Options {
        let usual = table::Options::default();
        table::Options {
            width: if self.output.is_some() { usual.width } else { table::width_of(&io::stdout()) },
            top: if self.top == 0 { usize::MAX } else { self.top },
            all_metrics: self.all_metrics,
            ..usual
        }
    }
}
