//! The `gputally` command.

mod commands;
mod embedded;
mod launch;
mod listen;
mod messages;
#[cfg_attr(windows, path = "on_demand/windows.rs")]
mod on_demand;
mod platform;
mod vendors;

use std::process::ExitCode;

use clap::Parser;

/// GPU performance counters for each kernel and draw, near full speed
#[derive(Parser)]
#[command(name = "gputally", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    Cli::parse().command.execute().unwrap_or_else(|error| {
        messages::say(format_args!("{error:#}"));
        ExitCode::from(2)
    })
}
