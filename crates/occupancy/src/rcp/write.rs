//! Writes a file in the form that RCP's own readers take.

use std::borrow::Borrow;
use std::io::{self, BufWriter, Write};

use super::columns::COLUMNS;
use super::{Dispatch, File, escape};

/// The last version of RCP.
const FORMAT_VERSION: &str = "5.6";

impl File {
    /// Writes the file, with commas and all 26 columns.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        self.write_lines(self.dispatches.len() as u64, self.dispatches.iter().map(Ok), out)
    }

    /// Writes this file's header over other dispatches, of which there are `count`, one at a time.
    #[doc(hidden)]
    pub fn write_lines(
        &self,
        count: u64,
        dispatches: impl IntoIterator<Item = io::Result<impl Borrow<Dispatch>>>,
        out: impl Write,
    ) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let version = Some(&*self.profiler_version).filter(|version| !version.is_empty());
        writeln!(out, "# ProfilerVersion={}", escape::setting(version.unwrap_or(FORMAT_VERSION)))?;
        writeln!(out, "# Application={}", escape::setting(&self.application))?;
        writeln!(out, "# ApplicationArgs={}", escape::setting(&self.arguments))?;
        writeln!(out, "# ListSeparator=,")?;
        writeln!(out, "# KernelCount={count}")?;
        writeln!(out, "{}", COLUMNS.map(|column| column.name).join(","))?;
        for dispatch in dispatches {
            let dispatch = dispatch?;
            for (index, column) in COLUMNS.iter().enumerate() {
                (column.get)(dispatch.borrow()).write(&mut out)?;
                out.write_all(if index + 1 < COLUMNS.len() { b"," } else { b"\n" })?;
            }
        }
        out.flush()
    }
}
