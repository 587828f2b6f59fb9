//! `gputally demo`: profiles a built-in Vulkan workload, which is this same program run again.

mod workload;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the profile
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Copy a buffer of this many MiB for two seconds instead, to check counted bytes against
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u64).range(1..=16_384))]
    copy: Option<u64>,

    /// Be the program, and not its profiler
    #[arg(long, hide = true)]
    workload: bool,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    if args.workload {
        let kit = workload::open_best_device()?;
        match args.copy {
            Some(mebibytes) => workload::copy(&kit, mebibytes << 20),
            None => workload::frames(&kit),
        }
        .context("the Vulkan driver could not run the demo")?;
        return Ok(ExitCode::SUCCESS);
    }
    // Without a driver, this says how to get one, and no empty profile is written.
    gputally_vulkan::Adapter::best()?;
    let this = std::env::current_exe().context("gputally cannot find its own executable")?;
    let mut command: Vec<OsString> = vec![this.into(), "demo".into(), "--workload".into()];
    command.extend(args.copy.map(|mebibytes| format!("--copy={mebibytes}").into()));
    super::run::profile(command, args.output)
}
