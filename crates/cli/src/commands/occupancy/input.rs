//! The rows to show: from numbers, from binaries, or from `.occupancy` files.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use gputally_occupancy::{Mode, Question, Row, Target, binary, rcp};

use super::{Args, shader};

/// About ten million dispatches.
const LARGEST_TEXT_BYTES: u64 = 2 << 30;

const AMD: &str = "An AMD kernel, without a file";
const NVIDIA: &str = "An NVIDIA kernel, without a file";

#[derive(clap::Args)]
#[group(conflicts_with = "files", multiple = true)]
pub struct Numbers {
    /// Vector registers, without AGPRs
    #[arg(long, value_name = "N", help_heading = AMD)]
    vgprs: Option<u32>,
    /// Accumulation registers
    #[arg(long, value_name = "N", help_heading = AMD)]
    agprs: Option<u32>,
    /// Scalar registers, with VCC and the other special ones
    #[arg(long, value_name = "N", help_heading = AMD)]
    sgprs: Option<u32>,
    /// LDS for each workgroup
    #[arg(long, value_name = "BYTES", value_parser = super::typed::bytes, help_heading = AMD)]
    lds: Option<u32>,
    /// Lanes in a wave [default: 32 from gfx10, else 64]
    #[arg(long, value_name = "32|64", help_heading = AMD)]
    wave: Option<u32>,
    /// Where a workgroup is placed [default: wgp from gfx10, else cu]
    #[arg(long, value_parser = ["cu", "wgp"], ignore_case = true, help_heading = AMD)]
    mode: Option<String>,

    /// Registers for each thread
    #[arg(long, value_name = "N", help_heading = NVIDIA)]
    registers: Option<u32>,
    /// Static shared memory for each block, without the reserved 1 KiB
    #[arg(long, value_name = "BYTES", value_parser = super::typed::bytes, help_heading = NVIDIA)]
    shared: Option<u32>,
    /// Barriers for each block [default: 1]
    #[arg(long, value_name = "N", help_heading = NVIDIA)]
    barriers: Option<u32>,
    /// The kernel has opted in to more than 48 KiB of shared memory
    #[arg(long, help_heading = NVIDIA)]
    shared_opt_in: bool,
}

pub struct Input {
    pub title: String,
    /// The worst first; never empty.
    pub rows: Vec<Row>,
    pub notes: Vec<String>,
}

pub fn read(args: &Args) -> anyhow::Result<Input> {
    let mut input = if args.files.is_empty() { from_numbers(args)? } else { from_files(args)? };
    if args.files.len() != 1 {
        Row::sort_worst_first(&mut input.rows);
    }
    Ok(input)
}

fn from_numbers(args: &Args) -> anyhow::Result<Input> {
    ensure!(!args.arch.is_empty(), "name a FILE, or a target with --arch (see --list-targets)");
    args.arch.iter().try_for_each(|arch| Target::find(arch).map(drop))?;
    let (numbers, mut it) = (&args.numbers, Question::default());
    it.workgroup = args.workgroup.context("give the threads in a workgroup: --workgroup 256")?;
    (it.vgprs, it.agprs, it.sgprs) = (numbers.vgprs, numbers.agprs, numbers.sgprs);
    (it.lds, it.wave) = (numbers.lds, numbers.wave);
    let mode = |name: &String| if name.eq_ignore_ascii_case("cu") { Mode::Cu } else { Mode::Wgp };
    it.mode = numbers.mode.as_ref().map(mode);
    (it.registers, it.shared, it.barriers) = (numbers.registers, numbers.shared, numbers.barriers);
    (it.dynamic_shared, it.carveout) = (args.dynamic_shared, args.carveout);
    it.shared_opt_in = numbers.shared_opt_in;
    let rows = args.arch.iter().map(|arch| {
        it.arch.clone_from(arch);
        it.answer()
    });
    let title = format!("{} threads", args.workgroup.unwrap_or_default());
    Ok(Input { title, rows: rows.collect::<Result<_, _>>()?, notes: Vec::new() })
}

fn from_files(args: &Args) -> anyhow::Result<Input> {
    let mut options = binary::Options::default();
    (options.targets, options.kernels) = (args.arch.clone(), args.kernel.clone());
    (options.workgroup, options.carveout) = (args.workgroup, args.carveout);
    options.dynamic_shared_bytes = args.dynamic_shared.unwrap_or(0);

    let mut all = binary::Listing::default();
    for path in &args.files {
        let name = path.display().to_string();
        let mut listing = match list(path, &options, &args.constant) {
            // As when a pattern names every library in a folder.
            Err(error) if args.files.len() > 1 && has_no_kernels(&error) => {
                all.notes.push(format!("{name}: {error}"));
                continue;
            }
            listed => listed.with_context(|| format!("cannot list {name}"))?,
        };
        if args.files.len() == 1 {
            all.rows = std::mem::take(&mut listing.rows);
        }
        all.add(&name, listing);
    }

    let title = match &args.files[..] {
        [file] => file.file_name().unwrap_or(file.as_os_str()).to_string_lossy().into_owned(),
        files => format!("{} files", files.len()),
    };
    if all.rows.is_empty() {
        all.notes.iter().for_each(crate::messages::say);
        bail!(why_empty(&title, &all, &options));
    }
    // A misspelt target beside a right one would otherwise go unchecked by --fail-below.
    for wanted in args.arch.iter().filter(|wanted| !all.served.contains(wanted)) {
        Target::find(wanted)?;
        all.notes.push(format!("no machine code in {title} is built for {wanted}"));
    }
    Ok(Input { title, rows: all.rows, notes: all.notes })
}

fn has_no_kernels(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(binary::Error::NoKernels(_)))
}

fn why_empty(title: &str, listing: &binary::Listing, options: &binary::Options) -> String {
    let targets = &listing.targets;
    if !targets.is_empty() && !options.targets.is_empty() && listing.served.is_empty() {
        let unknown = options.targets.iter().find_map(|name| Target::find(name).err());
        let cause = unknown.map_or(
            format!("no machine code would run on {}", options.targets.join(" or ")),
            |it| it.to_string(),
        );
        format!("{cause}; the targets in {title} are {}", targets.join(", "))
    } else if options.kernels.is_empty() {
        format!("there are no kernels in {title}")
    } else {
        format!("no kernel in {title} has {} in its name", options.kernels.join(" or "))
    }
}

fn list(
    path: &Path,
    options: &binary::Options,
    constants: &[shader::Constant],
) -> anyhow::Result<binary::Listing> {
    if shader::is_spirv(path) {
        return shader::list(path, options, constants);
    }
    match binary::read(path, options) {
        Err(binary::Error::UnknownFormat) if is_occupancy_file(path)? => {
            list_dispatches(path, options)
        }
        Err(binary::Error::UnknownFormat) if gputally_profile::is_profile(path) => {
            bail!("it is a profile; `gputally report` shows its kernels' occupancy")
        }
        listed => Ok(listed?),
    }
}

fn is_occupancy_file(path: &Path) -> anyhow::Result<bool> {
    let is_named_so = path.extension().is_some_and(|it| it == "occupancy");
    Ok(is_named_so || rcp::File::is_recognized(fs::File::open(path)?))
}

fn list_dispatches(path: &Path, options: &binary::Options) -> anyhow::Result<binary::Listing> {
    ensure!(
        options.workgroup.is_none()
            && options.carveout.is_none()
            && options.dynamic_shared_bytes == 0,
        "it records its launches, so leave out --workgroup, --dynamic-shared and --carveout"
    );
    ensure!(fs::metadata(path)?.len() <= LARGEST_TEXT_BYTES, "it is over 2 GiB; split it");
    let file = rcp::File::read(fs::File::open(path)?)?;
    let mut listing = binary::Listing::default();
    if file.missing_dispatches > 0 {
        let missing = file.missing_dispatches;
        listing.notes.push(format!("it lacks {missing} of the dispatches that its header counts"));
    }
    let devices: BTreeSet<_> = file.dispatches.iter().map(|dispatch| &dispatch.device).collect();
    for device in devices.into_iter().filter(|device| Target::find(device).is_err()) {
        listing
            .notes
            .push(format!("the device {device:?} is unknown, so its generation stands for it"));
    }
    for row in file.rows() {
        if !listing.targets.iter().any(|target| **target == *row.arch) {
            listing.targets.push(row.arch.to_string());
            let unknown = row.occupancy.as_ref().err();
            listing
                .notes
                .extend(unknown.map(|error| format!("no occupancy for {}: {error}", row.arch)));
        }
        if options.keeps_target(&row.arch)
            && [&row.name, &row.symbol].iter().any(|name| options.keeps_kernel(name))
        {
            listing.rows.push(row);
        }
    }
    for wanted in &options.targets {
        let mut one = binary::Options::default();
        one.targets.push(wanted.clone());
        let is_served = listing.targets.iter().any(|target| one.keeps_target(target));
        listing.served.extend(is_served.then(|| wanted.clone()));
    }
    Ok(listing)
}
