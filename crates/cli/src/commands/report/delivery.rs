//! Where a report goes, and the sign of life while it is made.

use std::fs::OpenOptions;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use gputally_profile::Replacement;
use gputally_report::table;
use indicatif::ProgressBar;

/// Writes to a file, or else to stdout. A file is written whole or left as it was. A reader that
/// stops early, as `head` does, is no error.
pub fn deliver(
    output: Option<&Path>,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> anyhow::Result<()> {
    let Some(path) = output.filter(|&path| path != Path::new("-")) else {
        return Ok(write_into(io::stdout(), write)?);
    };
    let name = path.display();
    ensure!(!gputally_profile::is_profile(path), "{name} is a profile; give -o another name");
    let written = busy("writing", || {
        if Replacement::is_stream(path) {
            return write_into(OpenOptions::new().append(true).open(path)?, write);
        }
        let mut replacement = Replacement::begin(path)?;
        write_into(replacement.file(), write)?;
        replacement.commit()
    });
    written.with_context(|| format!("cannot write {name}"))
}

fn write_into(
    sink: impl Write + Send,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, Outlet { sink, is_closed: false });
    let written = write(&mut out).and_then(|()| out.flush());
    if out.get_ref().is_closed { Ok(()) } else { written }
}

/// Notes a closed pipe, since the libraries that write formats wrap that error in their own.
struct Outlet<W> {
    sink: W,
    is_closed: bool,
}

impl<W> Outlet<W> {
    fn note<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| self.is_closed |= error.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl<W: Write> Write for Outlet<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.sink.write(bytes);
        self.note(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        let flushed = self.sink.flush();
        self.note(flushed)
    }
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

/// The format that was asked for, or else the one that the output's extension names. An unknown
/// extension is refused, so that a later release can give it a meaning.
pub fn choose_format<Format: clap::ValueEnum>(
    asked: Option<Format>,
    output: Option<&Path>,
    table: Format,
) -> anyhow::Result<Format> {
    let extension = output.and_then(Path::extension).map(|it| it.to_string_lossy().to_lowercase());
    match (asked, extension.as_deref()) {
        (Some(format), _) => Ok(format),
        (None, None | Some("txt" | "log")) => Ok(table),
        (None, Some(extension)) => Format::from_str(extension, true).map_err(|_| {
            let formats = Format::value_variants().iter().filter_map(Format::to_possible_value);
            let names: Vec<_> = formats.map(|it| it.get_name().to_owned()).collect();
            anyhow!("no format has the extension .{extension}; add --format {}", names.join("|"))
        }),
    }
}

/// The columns that a table may take there.
pub fn table_width(output: Option<&Path>) -> usize {
    output.map_or_else(|| table::width_of(&io::stdout()), |_| table::Options::default().width)
}

/// The meaning of `--top`.
pub fn all_if_zero(top: usize) -> usize {
    if top == 0 { usize::MAX } else { top }
}
