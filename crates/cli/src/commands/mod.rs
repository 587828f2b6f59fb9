//! The subcommands, one module each.

mod capture;
mod check;
mod completions;
pub mod counters;
mod demo;
mod devices;
mod diff;
mod format;
mod gpa;
mod occupancy;
mod plan;
pub mod report;
mod run;
mod shaders;
mod stretch;
mod top;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Profile a program
    Run(run::Args),
    /// Profile a few seconds of a program that `run --armed` started
    Capture(capture::Args),
    /// Profile a built-in Vulkan workload on the best device present
    Demo(demo::Args),
    /// Show profiles as a table, a page or data files
    Report(report::Args),
    /// List the shaders of a profile's rows, or write them out
    Shaders(shaders::Args),
    /// Compare two profiles, or the occupancy of two binaries
    Diff(diff::Args),
    /// Show a device's live counters
    Top(top::Args),
    /// List the devices and what each can count
    Devices(devices::Args),
    /// Search and describe counters
    Counters(counters::Args),
    /// Show the passes that counters need, and what forces each
    Plan(plan::Args),
    /// Calculate how many waves fit, and what limits them
    Occupancy(occupancy::Args),
    /// Write the libraries that drop in for AMD's GPUPerfAPI
    Gpa(gpa::Args),
    /// Check a device's counters against workloads with known answers
    Check(check::Args),
    /// Print a shell's completions for this command
    Completions(completions::Args),
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::execute(args),
            Self::Capture(args) => capture::execute(args),
            Self::Demo(args) => demo::execute(args),
            Self::Report(args) => report::execute(args),
            Self::Shaders(args) => shaders::execute(args),
            Self::Diff(args) => diff::execute(args),
            Self::Top(args) => top::execute(args),
            Self::Devices(args) => devices::execute(args),
            Self::Counters(args) => counters::execute(args),
            Self::Plan(args) => plan::execute(args),
            Self::Occupancy(args) => occupancy::execute(args),
            Self::Gpa(args) => gpa::execute(args),
            Self::Check(args) => check::execute(args),
            Self::Completions(args) => completions::execute(args),
        }
    }
}
