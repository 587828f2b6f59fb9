//! Why NVIDIA's libraries refused, in words that lead to the fix.

use std::fmt;

/// A result from this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A cause, and the fix if one is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// What happened.
    pub cause: String,
    /// What to do about it.
    pub fix: Option<String>,
    /// CUPTI's result code, if it came from there.
    code: Option<u32>,
}

const HARDWARE_BUSY: u32 = 26;
const OUT_OF_MEMORY: u32 = 8;
const NO_OLDER_PROFILER: u32 = 38;

impl Error {
    /// A cause with no known fix.
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: None, code: None }
    }

    /// With what to do about it.
    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub(crate) fn from_cupti(function: &str, code: u32, name: &str) -> Self {
        let error = match code {
            35 => Self::new("this user may not read the GPU's counters (ERR_NVGPUCTRPERM)")
                .with_fix(
                    "run as root (in Docker, with --cap-add SYS_ADMIN), or allow every user and \
                     reboot: echo 'options nvidia NVreg_RestrictProfilingToAdminUsers=0' | \
                     sudo tee /etc/modprobe.d/nvidia-counters.conf && sudo update-initramfs -u",
                ),
            40 => Self::new("the hypervisor does not let this virtual machine read the counters")
                .with_fix(
                    "have the host's administrator allow profiling for this vGPU, by its plugin \
                     parameter enable_profiling=1",
                ),
            NO_OLDER_PROFILER => Self::new(
                "counting exactly needs CUPTI's cuptiProfiler session, which Rubin and later GPUs lack",
            )
            .with_fix("drop --exact, to get sampled counters"),
            46 => Self::new("this CUPTI does not know the GPU's chip")
                .with_fix("give the path of a newer one to --cupti"),
            HARDWARE_BUSY => Self::new("another program holds the GPU's counters").with_fix(
                "stop Nsight Compute or Nsight Systems, or pause DCGM: dcgmi profile --pause",
            ),
            39 => Self::new("another profiler in this process has subscribed to CUPTI")
                .with_fix("turn off torch.profiler, jax.profiler or Nsight for this run"),
            33 | 41..=45 => {
                Self::new(format!("this GPU, as it is set up, has no counters: {name}"))
            }
            15 => Self::new(format!("{function} could not start CUPTI: {name}"))
                .with_fix("use a CUPTI that is no newer than the driver: give its path to --cupti"),
            _ => Self::new(format!("{function} failed: {name}")),
        };
        Self { code: Some(code), ..error }
    }

    /// Whether another user of the counters is in the way, so that a later try may work.
    pub fn is_busy(&self) -> bool {
        self.code == Some(HARDWARE_BUSY)
    }

    /// Whether this user lacks the permission for counters.
    pub(crate) fn is_forbidden(&self) -> bool {
        matches!(self.code, Some(35 | 40))
    }

    /// Whether the GPU is too new for the `cuptiProfiler*` functions.
    pub(crate) fn lacks_older_profiler(&self) -> bool {
        self.code == Some(NO_OLDER_PROFILER)
    }

    pub(crate) fn overflow() -> Self {
        Self { code: Some(OUT_OF_MEMORY), ..Self::new("the sampler's buffer overflowed") }
    }

    /// Whether the hardware's buffer filled before it was read.
    pub fn is_overflow(&self) -> bool {
        self.code == Some(OUT_OF_MEMORY)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.fix {
            Some(fix) => write!(f, "{}; {fix}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {}

impl From<&'static str> for Error {
    fn from(cause: &'static str) -> Self {
        Self::new(cause)
    }
}

impl From<gputally_core::Error> for Error {
    fn from(error: gputally_core::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl From<Error> for gputally_core::Error {
    fn from(error: Error) -> Self {
        Self::Driver(error.to_string())
    }
}
