//! `gputally occupancy`.

mod data;
mod detail;
mod input;
mod overview;
mod shader;
mod threshold;
mod typed;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use gputally_occupancy::{Row, chart};
use gputally_report::table;

use self::threshold::Threshold;
use super::report::{choose_format, deliver};
use crate::messages::say;

/// Room for every column, where no terminal sets a width.
const WIDTH_OF_FILES: usize = 150;

const EXAMPLES: &str = "\
Examples:
  gputally occupancy libkernels.so
  gputally occupancy libkernels.so --kernel gemm --arch H100 -o gemm.html
  gputally occupancy blur.spv --arch gfx1030
  gputally occupancy --arch MI300X --workgroup 256 --vgprs 104 --lds 8192
  gputally occupancy --arch sm_90 --workgroup 256 --registers 64 --shared 8K";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Args {
    /// Code objects, cubins, fatbins, bundles, programs, libraries, wheels, folders, SPIR-V or .occupancy files
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The target or product, such as gfx942, sm_90 or "RX 7900 XTX"; with files, the GPUs whose code to list
    #[arg(long, visible_alias = "target", value_delimiter = ',')]
    arch: Vec<String>,

    /// Threads in a workgroup or block: 256 or 16x16 [with binaries: each kernel's launch bound, or else 256]
    #[arg(long, visible_alias = "block", value_name = "THREADS", value_parser = typed::threads)]
    workgroup: Option<u32>,

    /// Shared memory or LDS that is given at launch
    #[arg(long, value_name = "BYTES", value_parser = typed::bytes)]
    dynamic_shared: Option<u32>,

    /// NVIDIA's preferred share of the largest shared memory pool
    #[arg(long, value_name = "PERCENT", value_parser = typed::percent)]
    carveout: Option<u32>,

    /// Set a shader's specialization constant; may be repeated
    #[arg(long, value_name = "ID=N", value_delimiter = ',', requires = "files")]
    constant: Vec<shader::Constant>,

    /// Keep kernels whose name holds this text; may be repeated
    #[arg(short, long, value_name = "TEXT", requires = "files")]
    kernel: Vec<String>,

    /// List every kernel on every target, and not only the worst
    #[arg(long)]
    all: bool,

    /// The kernels that the table shows of a large file; 0 for all
    #[arg(long, value_name = "N", default_value_t = 15)]
    top: usize,

    /// Exit with 1 if any kernel is below this occupancy: 50% or 0.5
    #[arg(long, value_name = "OCCUPANCY")]
    fail_below: Option<Threshold>,

    /// What to write [default: by the extension of --output, or else table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,

    /// Write to this file, and not to stdout
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// List the targets, and the products that stand for each
    #[arg(long, exclusive = true)]
    list_targets: bool,

    /// Be the process that compiles a shader for this chip
    #[arg(long, hide = true, exclusive = true)]
    compile_for: Option<String>,

    #[command(flatten)]
    numbers: input::Numbers,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// For a terminal
    Table,
    /// Every row, for scripts
    Json,
    /// Every row, for a spreadsheet
    Csv,
    /// A page of charts
    #[value(alias = "htm")]
    Html,
    /// One kernel's charts
    Svg,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(chip) = &args.compile_for {
        return shader::serve(chip).map(|()| ExitCode::SUCCESS);
    }
    if args.list_targets {
        deliver(None, |out| detail::write_targets(out))?;
        return Ok(ExitCode::SUCCESS);
    }
    args.protect_inputs()?;
    let output = args.output.as_deref();
    let format = choose_format(args.format, output, Format::Table)?;
    let input::Input { title, rows, notes } = input::read(&args)?;
    match format {
        Format::Table => deliver(output, |out| match &rows[..] {
            [row] => detail::write(row, out),
            _ => overview::write(&title, &rows, args.table_options(), out),
        })?,
        Format::Json => deliver(output, |out| data::write_json(&rows, &notes, out))?,
        Format::Csv => deliver(output, |out| data::write_csv(&rows, out))?,
        Format::Html => {
            deliver(output, |out| out.write_all(chart::page(&rows, &title).as_bytes()))?
        }
        Format::Svg => {
            let sheet = sheet(&rows, &title)?;
            deliver(output, |out| out.write_all(sheet.as_bytes()))?;
        }
    }
    notes.iter().for_each(say);
    args.fail_below.map_or(Ok(ExitCode::SUCCESS), |threshold| threshold.check(&rows))
}

fn sheet(rows: &[Row], title: &str) -> anyhow::Result<String> {
    let [row] = rows else {
        bail!(
            "an SVG file shows one kernel, and there are {}; choose it with --kernel and --arch, \
             or use --format html",
            rows.len()
        );
    };
    let answer = row.occupancy.clone().context("there is nothing to draw")?;
    Ok(chart::sheet(&answer, if row.name.is_empty() { title } else { &row.name }))
}

impl Args {
    fn table_options(&self) -> overview::Options {
        let is_terminal = self.output.is_none() && io::IsTerminal::is_terminal(&io::stdout());
        overview::Options {
            width: if is_terminal { table::width_of(&io::stdout()) } else { WIDTH_OF_FILES },
            top: Some(self.top).filter(|&top| top > 0 && !self.all),
        }
    }

    fn protect_inputs(&self) -> anyhow::Result<()> {
        let Some(Ok(output)) = self.output.as_ref().map(|path| path.canonicalize()) else {
            return Ok(());
        };
        let is_input =
            self.files.iter().any(|file| file.canonicalize().is_ok_and(|it| it == output));
        ensure!(!is_input, "{} is an input; give -o another name", output.display());
        Ok(())
    }
}
