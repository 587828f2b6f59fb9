//! GPUPerfAPI's status codes, and a refusal: a code with the line that is logged for it.

use std::ffi::CStr;

use gputally_core::Error;

use crate::stamp::Release;

macro_rules! statuses {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        /// `GpaStatus`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(i32)]
        #[allow(dead_code, reason = "some are never returned, and are here for their texts")]
        pub enum Status { $($name = $code,)* }

        /// The text for a status code, which need not be a known one.
        pub fn text(code: i32) -> &'static CStr {
            match code {
                $($code => $text,)*
                0.. => c"GPA Status: Unknown Status.",
                _ => c"GPA Error: Unknown Error.",
            }
        }
    };
}

statuses! {
    Ok = 0, c"GPA Status: Ok.";
    ResultNotReady = 1, c"GPA Status: Counter Results Not Ready.";
    NullPointer = -1, c"GPA Error: Null Pointer.";
    ContextNotOpen = -2, c"GPA Error: Context Not Open.";
    ContextAlreadyOpen = -3, c"GPA Error: Context Already Open.";
    IndexOutOfRange = -4, c"GPA Error: Index Out Of Range.";
    CounterNotFound = -5, c"GPA Error: Counter Not Found.";
    AlreadyEnabled = -6, c"GPA Error: Already Enabled.";
    NoCountersEnabled = -7, c"GPA Error: No Counters Enabled.";
    NotEnabled = -8, c"GPA Error: Not Enabled.";
    CommandListAlreadyEnded = -9, c"GPA Error: Command List Already Ended.";
    CommandListAlreadyStarted = -10, c"GPA Error: Command List Already Started.";
    CommandListNotEnded = -11, c"GPA Error: Command List Not Ended.";
    NotEnoughPasses = -12, c"GPA Error: Not Enough Passes.";
    SampleNotStarted = -13, c"GPA Error: Sample Not Started.";
    SampleAlreadyStarted = -14, c"GPA Error: Sample Already Started.";
    SampleNotEnded = -15, c"GPA Error: Sample Not Ended.";
    CannotChangeCountersWhenSampling = -16, c"GPA Error: Cannot Change Counters When Sampling.";
    SessionNotFound = -17, c"GPA Error: Session Not Found.";
    SampleNotFound = -18, c"GPA Error: Sample Not Found.";
    ContextNotFound = -19, c"GPA Error: Context Not Found.";
    CommandListNotFound = -20, c"GPA Error: Command List Not Found.";
    ReadingSampleResult = -21, c"GPA Error: Reading Sample Result.";
    VariableNumberOfSamplesInPasses = -22, c"GPA Error: Variable Number Of Samples In Passes.";
    Failed = -23, c"GPA Error: Failed.";
    HardwareNotSupported = -24, c"GPA Error: Hardware Not Supported.";
    DriverNotSupported = -25, c"GPA Error: Driver Not Supported.";
    ApiNotSupported = -26, c"GPA Error: API Not Supported.";
    InvalidParameter = -27, c"GPA Error: Invalid Parameter.";
    LibLoadFailed = -28, c"GPA Error: Library Load Failed.";
    LibLoadMajorVersionMismatch = -29, c"GPA Error: Major Version Mismatch.";
    LibLoadMinorVersionMismatch = -30, c"GPA Error: Minor Version Mismatch.";
    GpaNotInitialized = -31, c"GPA Error: GPA Not Initialized.";
    GpaAlreadyInitialized = -32, c"GPA Error: GPA Already Initialized.";
    SampleInSecondaryCommandList = -33, c"GPA Error: Sample In Secondary Command List.";
    IncompatibleSampleTypes = -34, c"GPA Error: Incompatible Sample Types.";
    SessionAlreadyStarted = -35, c"GPA Error: Session Already Started.";
    SessionNotStarted = -36, c"GPA Error: Session Not Started.";
    SessionNotEnded = -37, c"GPA Error: Session Not Ended.";
    InvalidDataType = -38, c"GPA Error: Invalid Data Type.";
    InvalidCounterEquation = -39, c"GPA Error: Invalid Counter Equation.";
    Timeout = -40, c"GPA Error: Timeout.";
    LibAlreadyLoaded = -41, c"GPA Error: Library Already Loaded.";
    OtherSessionActive = -42, c"GPA Error: Other Session Active.";
    Exception = -43, c"GPA Error: Exception.";
    InvalidCounterGroupData = -44, c"GPA Error: Invalid Counter Group Data.";
}

impl Status {
    /// This status, or `Failed` if the client's release is older than it.
    pub fn known_to(self, release: Release) -> Self {
        let lowest = match release {
            Release(3, 0) => Self::SessionNotEnded,
            Release(3, 1) => Self::LibAlreadyLoaded,
            Release(3, ..16) => Self::Exception,
            _ => Self::InvalidCounterGroupData,
        };
        if (self as i32) < lowest as i32 { Self::Failed } else { self }
    }

    /// Refuses a call with this status, for the reason that the client's log will show.
    pub fn because(self, reason: impl ToString) -> Refusal {
        Refusal { status: self, reason: reason.to_string() }
    }
}

/// Why a call did not succeed.
#[derive(Debug)]
pub struct Refusal {
    /// What the call returns.
    pub status: Status,
    /// What is logged.
    pub reason: String,
}

/// The result of a call, or of a step in one.
pub type Outcome<T = ()> = Result<T, Refusal>;

/// Gives each error the status that GPUPerfAPI returns in the same case. It has codes for misused
/// samples, but returns `Failed`, and so does this.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::UnknownCounter { .. } | Error::CounterUnavailable { .. } => {
                Status::CounterNotFound
            }
            Error::IndexOutOfRange { .. } => Status::IndexOutOfRange,
            Error::AlreadyEnabled(_) => Status::AlreadyEnabled,
            Error::NotEnabled(_) | Error::NeedsSecondPass { .. } => Status::NotEnabled,
            Error::NoCounters => Status::NoCountersEnabled,
            Error::ChangeWhileRunning => Status::CannotChangeCountersWhenSampling,
            Error::WrongSampleType { .. } => Status::IncompatibleSampleTypes,
            Error::BadSetting(_) => Status::InvalidParameter,
            Error::SessionAlreadyStarted => Status::SessionAlreadyStarted,
            Error::SessionNotStarted => Status::SessionNotStarted,
            Error::SessionNotEnded => Status::SessionNotEnded,
            Error::MissingPass { .. } => Status::NotEnoughPasses,
            Error::PassesDiffer { .. } => Status::VariableNumberOfSamplesInPasses,
            Error::ListAlreadyStarted => Status::CommandListAlreadyStarted,
            Error::ListNotEnded { .. } => Status::CommandListNotEnded,
            Error::StaleList => Status::CommandListNotFound,
            Error::SampleNotEnded(_) => Status::SampleNotEnded,
            Error::SampleNotFound(_) => Status::SampleNotFound,
            Error::SampleInSecondaryList(_) => Status::SampleInSecondaryCommandList,
            Error::Timeout(_) => Status::Timeout,
            Error::Unsupported(_) => Status::DriverNotSupported,
            Error::Busy(_) => Status::OtherSessionActive,
            _ => Status::Failed,
        };
        status.because(error)
    }
}
