//! Everything that can go wrong, each saying what the caller did and what to do instead.

use std::time::Duration;

use crate::{SampleId, SampleType};

/// The result of a call into the library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused. A refused call changes nothing, so the session stays usable.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its description")]
pub enum Error {
    #[error("there is no counter named {name:?}{}", did_you_mean(near))]
    UnknownCounter { name: String, near: Vec<String> },
    #[error("this device cannot count {name}: {reason}")]
    CounterUnavailable { name: String, reason: String },
    #[error("there is no {what} {index}: there are {len}, numbered from 0")]
    IndexOutOfRange { what: &'static str, index: usize, len: usize },
    #[error("{file}:{line}: {cause}")]
    BadCatalog { file: String, line: usize, cause: String },

    #[error("{0} is enabled already")]
    AlreadyEnabled(String),
    #[error("{0} is not enabled")]
    NotEnabled(String),
    #[error("no counters are enabled: name at least one")]
    NoCounters,
    #[error("counters and settings cannot change once the session has begun: reset it first")]
    ChangeWhileRunning,
    #[error("a session of {sample_type} samples has no {what}")]
    WrongSampleType { sample_type: SampleType, what: &'static str },
    #[error(
        "{counter} would need a second pass, and a stream has one: leave it or another counter out"
    )]
    NeedsSecondPass { counter: String },
    #[error("the plan was made for another device: plan the counters on this context")]
    ForeignPlan,
    #[error("{0}")]
    BadSetting(String),

    #[error("the session has begun already: reset it to use it again")]
    SessionAlreadyStarted,
    #[error("the session is not running: begin it first")]
    SessionNotStarted,
    #[error("the session is still running: end it first")]
    SessionNotEnded,
    #[error("pass {pass} of {passes} has no command list: repeat the work once for each pass")]
    MissingPass { pass: usize, passes: usize },
    #[error(
        "{sample} is in pass {present} and not like that in pass {absent}: \
         every pass must hold the same samples"
    )]
    PassesDiffer { sample: SampleId, present: usize, absent: usize },
    #[error(
        "pass {pass} has {sample} in another place than the pass before it, and this driver joins \
         passes by their order: record the same samples in the same order, with the same parts"
    )]
    PassOrderDiffers { sample: SampleId, pass: usize },

    #[error("this command list is being recorded already: end it first")]
    ListAlreadyStarted,
    #[error("the command list has ended: begin another")]
    ListAlreadyEnded,
    #[error("a command list of pass {pass} is still open: end it first")]
    ListNotEnded { pass: usize },
    #[error("the command list's session was reset or dropped")]
    StaleList,
    #[error("the wrong command list was given: {0}")]
    WrongList(&'static str),

    #[error("{0} is still open on this command list, and samples do not nest: end it first")]
    SampleAlreadyStarted(SampleId),
    #[error("no sample is open on this command list")]
    SampleNotStarted,
    #[error("{0} was left open: end it, or continue it on another command list and end it there")]
    SampleNotEnded(SampleId),
    #[error("{0} is in this pass already: give each sample its own id")]
    DuplicateSample(SampleId),
    #[error("there is no {0}")]
    SampleNotFound(SampleId),
    #[error("{0} is on a secondary command list: copy it after each execution, and use the copy")]
    SampleInSecondaryList(SampleId),
    #[error("{given} ids were given for the copies, and the secondary list has {samples} samples")]
    WrongCopyCount { given: usize, samples: usize },

    #[error("the results were not ready after {0:?}: check that every pass was submitted")]
    Timeout(Duration),
    /// The device, driver or API cannot do this. The text has the cause and the fix.
    #[error("{0}")]
    Unsupported(String),
    /// Something that only one session can hold is held by another.
    #[error("{0}")]
    Busy(String),
    /// A call into the driver failed.
    #[error("{0}")]
    Driver(String),
}

pub(crate) fn did_you_mean(near: &[String]) -> String {
    match near {
        [] => String::new(),
        names => format!(": did you mean {}?", names.join(", ")),
    }
}
