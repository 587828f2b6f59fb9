//! `gputally devices`, and the `--device` of other commands.

mod apis;
mod choice;
mod summary;

use std::io::{self, Write};
use std::process::ExitCode;

use gputally_report::text::{printable, wrap};

use super::format::Format;
pub use apis::{Api, Opened, Origin};
pub use choice::{matching, open};
use summary::Summary;

const COLUMNS: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// Only these devices: an id such as vulkan:0, an API, or a part of a name
    #[arg(long, short)]
    device: Option<String>,
    /// How to print the list
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Default, serde::Serialize)]
struct Listing {
    rows: Vec<Summary>,
    unavailable: Vec<Unavailable>,
}

/// An API with no driver, or a device that does not open.
#[derive(serde::Serialize)]
struct Unavailable {
    api: &'static str,
    reason: String,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let listing = match args.device.as_deref() {
        Some(selector) => {
            let chosen = matching(Some(selector), &Api::present())?;
            Listing { rows: chosen.iter().map(Summary::of).collect(), unavailable: Vec::new() }
        }
        None => everything(),
    };
    print(args.format, &listing, |out| write_table(&listing, out))?;
    Ok(ExitCode::SUCCESS)
}

fn everything() -> Listing {
    let mut listing = Listing::default();
    for api in Api::present() {
        for found in api.devices() {
            match found {
                Ok(opened) => listing.rows.push(Summary::of(&opened)),
                Err(reason) => listing.unavailable.push(Unavailable { api: api.name(), reason }),
            }
        }
    }
    listing
}

/// Prints `data` as JSON, or else what `table` writes.
pub fn print(
    format: Format,
    data: &impl serde::Serialize,
    table: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    super::report::deliver(None, |out| match format {
        Format::Table => table(out),
        Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(data)?),
    })
}

/// Writes a label, and beside it text that wraps.
pub fn write_line(out: &mut dyn Write, label: &str, width: usize, text: &str) -> io::Result<()> {
    let text =
        wrap(&printable(text), COLUMNS - width, 0).replace('\n', &format!("\n{:width$}", ""));
    writeln!(out, "{label:width$}{text}")
}

fn write_table(listing: &Listing, out: &mut dyn Write) -> io::Result<()> {
    const WIDTH: usize = 11;
    for row in &listing.rows {
        write_line(out, &row.id, WIDTH, &format!("{}, on {}", row.name, row.driver))?;
        for ability in &row.can {
            write_line(out, "  can", WIDTH, &ability.to_string())?;
        }
        for gap in &row.cannot {
            write_line(out, "  cannot", WIDTH, &gap.to_string())?;
        }
        if let Some(note) = &row.note {
            write_line(out, "  note", WIDTH, note)?;
        }
        writeln!(out)?;
    }
    for Unavailable { api, reason } in &listing.unavailable {
        write_line(out, api, WIDTH, reason)?;
    }
    Ok(())
}
