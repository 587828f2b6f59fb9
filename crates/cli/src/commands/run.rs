//! `gputally run`.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::ValueHint;
use gputally_spool::{Mode, Settings};

use super::counters::parse_request;
use crate::launch::{self, Plan};
use gputally_profile::parse_time_ns;

const LONG: &str = "Long runs";
const DEFAULT_MAX_SIZE: &str = "2GiB";
const EXACT: &str = "Options of --exact";

#[derive(clap::Args)]
pub struct Args {
    /// The profile to write; {host}, {rank} and {pid} are filled in [default: PROGRAM.gputally]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Counters, groups or sets to collect in place of the defaults; `default` names those
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    counters: Vec<String>,

    /// A catalog of your own counters; may be repeated
    #[arg(long = "catalog", value_name = "FILE")]
    catalogs: Vec<PathBuf>,

    /// Count exactly, giving each repetition of the program's work another pass
    #[arg(long, group = "mode", help_heading = "Modes")]
    exact: bool,

    /// Trace short windows and keep only totals: cheap enough to leave on
    #[arg(long, group = "mode", help_heading = "Modes")]
    light: bool,

    /// Sample program counters: time and stalls for each instruction and source line
    #[arg(long, group = "mode", help_heading = "Modes")]
    instructions: bool,

    /// Time every launch, however much that slows the program
    #[arg(long)]
    trace_all: bool,

    /// Tie CUDA launches to the program's NVTX ranges
    #[arg(long)]
    nvtx: bool,

    /// Profile only between cudaProfilerStart and cudaProfilerStop
    #[arg(long)]
    marked_region: bool,

    /// Keep draws and dispatches from overlapping, so that each time is its own
    #[arg(long)]
    isolate: bool,

    /// Keep shaders' code in the profile, for `gputally shaders`; whoever gets the profile can read it
    #[arg(long)]
    keep_shaders: bool,

    /// The CUPTI library, or its folder, for a program that has none loaded
    #[arg(long, value_name = "PATH", env = "GPUTALLY_CUPTI")]
    cupti: Option<PathBuf>,

    /// Record nothing for this long, as 30, 200ms or 2m
    #[arg(long, value_name = "T", value_parser = parse_time_ns, allow_hyphen_values = true, help_heading = LONG)]
    delay: Option<u64>,

    /// Record for this long, write the profile, and let the program run on
    #[arg(long, value_name = "T", value_parser = parse_duration, allow_hyphen_values = true, help_heading = LONG)]
    duration: Option<u64>,

    /// Record nothing until `gputally capture` asks; with --light, only totals until then
    #[arg(long, help_heading = LONG)]
    armed: bool,

    /// Serve totals for Prometheus at /metrics, on 127.0.0.1 unless an address is given
    #[arg(long, value_name = "[ADDRESS:]PORT", help_heading = LONG)]
    listen: Option<String>,

    /// Past this size the profile keeps exact totals, and only its latest launches
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = DEFAULT_MAX_SIZE, help_heading = LONG)]
    max_size: u64,

    /// Measure only work whose name holds this text; may be repeated
    #[arg(long = "kernel", value_name = "TEXT", help_heading = EXACT)]
    kernels: Vec<String>,

    /// Measure only inside this NVTX range or debug label; may be repeated
    #[arg(long = "range", value_name = "NAME", help_heading = EXACT)]
    ranges: Vec<String>,

    /// Let this many launches pass first, as warm-up
    #[arg(long, value_name = "LAUNCHES", help_heading = EXACT)]
    skip: Option<u64>,

    /// Run the program again for each pass that it did not repeat enough to give
    #[arg(long, help_heading = EXACT)]
    rerun: bool,

    /// The program and its arguments, after --
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    args.refuse_contradictions()?;
    let Args { delay, duration, armed, .. } = args;
    let (delay_ns, listen) = (delay.filter(|&ns| ns > 0), args.listen.clone());
    let plan = Plan { delay_ns, duration_ns: duration, is_armed: armed, listen };
    launch::profile(&args.command, args.output.as_deref(), &args.settings()?, &plan)
}

/// A time that is more than none.
pub(super) fn parse_duration(text: &str) -> Result<u64, &'static str> {
    Some(parse_time_ns(text)?).filter(|&ns| ns > 0).ok_or("give a time that is longer than 0")
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    const LEAST_BYTES: u64 = 1_000_000;
    let bytes = text.trim().parse::<bytesize::ByteSize>().map(|size| size.as_u64()).ok();
    bytes.filter(|&bytes| bytes >= LEAST_BYTES).ok_or("give 1MB or more, as in 500MB or 2GiB")
}

/// Profiles a command as `gputally run` does with no flags.
pub fn profile(command: Vec<OsString>, output: Option<PathBuf>) -> anyhow::Result<ExitCode> {
    let settings = Settings { max_bytes: parse_size(DEFAULT_MAX_SIZE).ok(), ..Settings::default() };
    launch::profile(&command, output.as_deref(), &settings, &Plan::default())
}

impl Args {
    fn refuse_contradictions(&self) -> anyhow::Result<()> {
        let options_of_exact = [
            ("--kernel", !self.kernels.is_empty()),
            ("--range", !self.ranges.is_empty()),
            ("--skip", self.skip.is_some()),
            ("--rerun", self.rerun),
        ];
        for (flag, given) in options_of_exact {
            ensure!(
                self.exact || !given,
                "{flag} works only with --exact; add that, or drop {flag}"
            );
        }
        ensure!(
            !(self.light && self.trace_all),
            "--trace-all slows the program, which --light promises not to do; drop one of the two"
        );
        let has_window = self.delay.is_some() || self.duration.is_some();
        ensure!(
            !(self.armed && has_window),
            "--armed waits for `gputally capture`, which has a --duration of its own; drop --delay and --duration"
        );
        ensure!(
            !(self.armed && (self.exact || self.instructions)),
            "--exact and --instructions add up over a whole run, so they take no captures; use --delay and --duration"
        );
        ensure!(
            !(self.rerun && has_window),
            "--rerun needs the same work each time, which a stretch of time does not hold; use --skip"
        );
        ensure!(
            !(self.light && self.nvtx && !self.armed),
            "--light keeps no launches for --nvtx to tie to ranges; drop one of the two"
        );
        ensure!(
            !(self.light && self.isolate),
            "--isolate slows the program, which --light promises not to do; drop one of the two"
        );
        Ok(())
    }

    fn settings(&self) -> anyhow::Result<Settings> {
        // The program may change its folder, so paths are made absolute.
        let resolve = |flag: &str, path: &PathBuf| {
            fs::canonicalize(path).with_context(|| format!("{flag} {}", path.display()))
        };
        let resolve_all = |flag: &str, paths: &[PathBuf]| -> anyhow::Result<Vec<PathBuf>> {
            paths.iter().map(|path| resolve(flag, path)).collect()
        };
        Ok(Settings {
            mode: if self.armed { Mode::Sampled } else { self.mode() },
            light_between_captures: self.armed && self.light,
            max_bytes: Some(self.max_size),
            counters: parse_request(&self.counters, &self.catalogs)?,
            trace_all: self.trace_all,
            nvtx: self.nvtx || !self.ranges.is_empty(),
            marked_region: self.marked_region,
            isolate: self.isolate,
            keep_shaders: self.keep_shaders,
            kernels: self.kernels.clone(),
            ranges: self.ranges.clone(),
            skip: self.skip.unwrap_or(0),
            rerun: self.rerun,
            cupti: resolve_all("--cupti", self.cupti.as_slice())?,
            ..Settings::default()
        })
    }

    fn mode(&self) -> Mode {
        match (self.exact, self.light, self.instructions) {
            (true, ..) => Mode::Exact,
            (_, true, _) => Mode::Light,
            (.., true) => Mode::Instructions,
            _ => Mode::Sampled,
        }
    }
}
