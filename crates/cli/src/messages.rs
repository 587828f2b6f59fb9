//! What gputally itself says, on stderr.

use std::fmt::Display;
use std::io::{self, Write};

use gputally_report::text::printable;
use gputally_spool::Notice;

/// Prints a line. A closed stderr is no reason to lose a profile, so it never fails.
pub fn say(message: impl Display) {
    // Messages quote names and labels, which must not drive the terminal.
    let message = message.to_string();
    let line = format!("gputally: {}\n", Vec::from_iter(message.lines().map(printable)).join("\n"));
    // One write, so that the lines of ranks do not mix.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Prints what could not be measured, and what mends it.
pub fn notify(notice: &Notice) {
    match &notice.fix {
        Some(fix) => say(format_args!("{}\n  fix: {fix}", notice.cause)),
        None => say(&notice.cause),
    }
}
