//! What a profile lacks, in words.

use gputally_profile::{Lack, LackCause, Summary};

use super::LONGEST_LIST;
use super::timeline::whose;
use crate::units::{time, whole};

/// Ends a sentence such as "Launches are missing here, because".
pub(super) fn why(cause: LackCause) -> &'static str {
    match cause {
        LackCause::GateClosed => "recording was off, as was asked",
        LackCause::Overflow => "records came faster than they could be kept",
        LackCause::NoRoom => "there was no room for more records",
        LackCause::TurnedOff => "the probe turned itself off",
        LackCause::UntracedWork => "work was issued in a way that is not traced",
        LackCause::TooManyScopes => "ranges or labels went past their limits",
        LackCause::Unfinished => "the process ended before its work was reported",
        LackCause::CutOff => "the process's records are cut off",
        LackCause::Damaged => "some records could not be read",
        LackCause::SpoolRemoved => "the records were removed while the program ran",
        LackCause::Unrecorded => "processes could not write any record",
        LackCause::StillRunning => "the process was still running",
        LackCause::Trimmed => "older launches were dropped to bound the file",
        LackCause::Unprobed => "a process used a GPU without the probe",
    }
}

/// A sentence for each loss of launches.
pub(super) fn losses(summary: &Summary) -> Vec<String> {
    let after_start = |ns: Option<u64>| Some(time(ns?.checked_sub(summary.run.start_ns?)? as f64));
    let sentence = |lack: &Lack| {
        let what = match lack.missing.filter(|_| lack.cause != LackCause::Unrecorded) {
            Some(1) => "1 launch is missing".into(),
            Some(count) => format!("{} launches are missing", whole(count)),
            None => "Launches may be missing".into(),
        };
        let process = Some(whose(summary, lack.process, None)).filter(|it| !it.is_empty());
        let places = [
            process.map(|it| format!(" in {it}")),
            after_start(lack.from_ns).map(|it| format!(" from {it}")),
            after_start(lack.to_ns).map(|it| format!(" until {it}")),
        ];
        format!("{what}{}: {}.", String::from_iter(places.into_iter().flatten()), why(lack.cause))
    };
    summary.coverage.losses().take(LONGEST_LIST).map(sentence).collect()
}
