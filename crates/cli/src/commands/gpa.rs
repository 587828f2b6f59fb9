//! `gputally gpa`: writes the libraries that stand in for AMD's GPUPerfAPI.

#[allow(dead_code, reason = "reading a stamp is the library's half of this file")]
#[path = "../../../gpa/src/stamp.rs"]
mod stamp;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use gputally_profile::Replacement;

use stamp::{Library, Release, Stamp};

const HEADER: &str = include_str!("../../../gpa/include/gputally_gpa.h");

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the libraries; it is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// The release of GPUPerfAPI that the client was built against, from 3.0 to 4.3
    ///
    /// Without it, the size of the client's function table decides, and the newest release with
    /// a table of that size is assumed.
    #[arg(long, value_name = "X.Y")]
    release: Option<Release>,

    /// Also write the C header, gputally_gpa.h
    #[arg(long)]
    header: bool,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let Args { folder, release, header } = args;
    fs::create_dir_all(&folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))?;

    let mut image = crate::embedded::GPA.to_vec();
    let place = Stamp::locate(&image).context("this build carries no GPUPerfAPI library")?;
    for &library in Library::ALL {
        Stamp { library, release }.write(&mut image, place);
        replace(&folder.join(library.file_name()), &image)?;
    }
    if header {
        replace(&folder.join("gputally_gpa.h"), HEADER.as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Writes a file by renaming, since writing into a library crashes whatever has it loaded.
fn replace(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let write = || {
        // A link may lead to AMD's own library, which must stay.
        if path.is_symlink() {
            fs::remove_file(path)?;
        }
        let mut replacement = Replacement::begin(path)?;
        replacement.file().write_all(bytes)?;
        replacement.commit()
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    // The files matter, not the list of them: a closed pipe is no reason to stop.
    let _ = writeln!(std::io::stdout(), "{}", path.display());
    Ok(())
}
