//! `gputally shaders`: lists the shaders that a profile's rows ran, or writes them out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use gputally_profile::{Replacement, Shader, Summary};
use gputally_report::text::printable;
use gputally_vulkan::spirv;

use super::report::deliver;

#[derive(clap::Args)]
pub struct Args {
    /// The profile
    #[arg(value_name = "FILE")]
    file: PathBuf,

    /// Only the row or pipeline of this name, or else those whose names hold it
    #[arg(value_name = "NAME")]
    name: Option<String>,

    /// Write the shaders to this folder; the profile must be made with `run --keep-shaders`
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

/// Each shader's file name and hash, with the rows that ran it.
type Listing<'a> = BTreeMap<(String, u64), BTreeSet<&'a str>>;

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let profile = gputally_capture::open(&args.file)?;
    let (summary, file) = (profile.summary(), args.file.display());
    ensure!(
        !list(summary, |_| true).is_empty(),
        "{file} names no shaders; only profiles of Vulkan and OpenGL programs do"
    );
    let wanted = args.name.as_deref().unwrap_or_default();
    let listing = Some(list(summary, |name| name == wanted)).filter(|exact| !exact.is_empty());
    let listing = listing.unwrap_or_else(|| list(summary, |name| name.contains(wanted)));
    ensure!(
        !listing.is_empty(),
        "no row with shaders has \"{wanted}\" in its name; `gputally shaders {file}` lists them"
    );
    let code = &summary.pipelines.code;
    if let Some(folder) = &args.output {
        ensure!(
            listing.keys().any(|(_, hash)| code.contains_key(hash)),
            "{file} does not hold the shaders' code; profile with `gputally run --keep-shaders`"
        );
        for (name, bytes) in listing.keys().filter_map(|(name, it)| Some((name, code.get(it)?))) {
            write(folder, name, bytes)
                .with_context(|| format!("cannot write {}", folder.join(name).display()))?;
        }
    }
    deliver(None, |out| {
        for ((name, hash), rows) in &listing {
            let kept = if code.contains_key(hash) { "" } else { " (not kept)" };
            writeln!(out, "{name}{kept}")?;
            rows.iter().try_for_each(|row| writeln!(out, "  {}", printable(row)))?;
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}

fn list(summary: &Summary, is_wanted: impl Fn(&str) -> bool) -> Listing<'_> {
    let mut listing = Listing::new();
    for row in &summary.rows {
        let pipeline = summary.pipelines.of(row);
        let pipeline = pipeline.filter(|it| is_wanted(&row.name) || is_wanted(&it.name));
        for shader in pipeline.iter().flat_map(|it| &it.shaders) {
            listing.entry((file_name(shader, summary), shader.hash)).or_default().insert(&row.name);
        }
    }
    listing
}

/// Such as `029e93f1c4a7d210.comp.spv`. A profile may be a stranger's, so its text is no path.
fn file_name(shader: &Shader, summary: &Summary) -> String {
    let stage: String = shader.stage.chars().filter(char::is_ascii_alphanumeric).take(8).collect();
    let code = summary.pipelines.code.get(&shader.hash);
    let is_spirv = code.is_some_and(|code| code.starts_with(&spirv::MAGIC.to_le_bytes()));
    format!("{:016x}.{stage}{}", shader.hash, if is_spirv { ".spv" } else { "" })
}

fn write(folder: &Path, name: &str, bytes: &[u8]) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut replacement = Replacement::begin(&folder.join(name))?;
    replacement.file().write_all(bytes)?;
    replacement.commit()
}
