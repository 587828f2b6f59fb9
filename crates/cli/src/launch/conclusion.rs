//! What follows the program's end: the profile, and its summary.

use gputally_spool::{Reader, Record};

use super::output::Output;
use crate::messages::{notify, say};

pub fn conclude(output: Output) {
    for file in gputally_spool::files(output.spool()).unwrap_or_default() {
        let Ok(mut reader) = Reader::open(&file) else { continue };
        while let Ok(Some(record)) = reader.next_record() {
            if let Record::Notice(notice) = record {
                notify(&notice);
            }
        }
    }
    say(format_args!(
        "the spool of {} is {}",
        output.profile().display(),
        output.spool().display()
    ));
}
