//! Where a report goes, and the sign of life while it is made.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use gputally_report::table;
use indicatif::ProgressBar;

/// Writes to a file, or else to stdout. A reader that stops early, as `head` does, is no error.
pub fn deliver(
    output: Option<&Path>,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> anyhow::Result<()> {
    let buffered = |sink: &mut (dyn Write + Send)| {
        let mut out = BufWriter::with_capacity(1 << 16, sink);
        write(&mut out).and_then(|()| out.flush())
    };
    let Some(path) = output.filter(|&path| path != Path::new("-")) else {
        return match buffered(&mut io::stdout()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            other => Ok(other?),
        };
    };
    let name = path.display();
    ensure!(!gputally_profile::is_profile(path), "{name} is a profile; give -o another name");
    let written = busy("writing", || buffered(&mut File::create(path)?));
    written.with_context(|| format!("cannot write {name}"))
}

/// Does some work, with a spinner if stderr is a terminal.
pub fn busy<T>(what: &'static str, work: impl FnOnce() -> T) -> T {
    let spinner = ProgressBar::new_spinner().with_message(what);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    let result = work();
    spinner.finish_and_clear();
    result
}

/// The format that a file's extension names.
pub fn by_extension<Format: clap::ValueEnum>(output: Option<&Path>) -> Option<Format> {
    Format::from_str(output?.extension()?.to_str()?, true).ok()
}

/// The columns that a table may take there.
pub fn table_width(output: Option<&Path>) -> usize {
    output.map_or_else(|| table::width_of(&io::stdout()), |_| table::Options::default().width)
}

/// The meaning of `--top`.
pub fn all_if_zero(top: usize) -> usize {
    if top == 0 { usize::MAX } else { top }
}
