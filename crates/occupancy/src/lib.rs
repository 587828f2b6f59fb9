//! How many waves of a kernel fit on an AMD or NVIDIA GPU, what limits them, and what would have
//! to change. It needs no GPU and no SDK.
//!
//! ```
//! use gputally_occupancy::{Kernel, Resource, Target};
//!
//! let mut kernel = Kernel::new(256);
//! kernel.registers = 104;
//! let occupancy = Target::find("MI300X")?.occupancy(&kernel)?;
//!
//! assert_eq!(occupancy.resident_waves(), 16);
//! assert!(occupancy.limited_by().eq([Resource::Vgprs]));
//! assert_eq!(occupancy.steps()[0].to_string(), "8 fewer VGPRs gives 20 waves per CU (62.5%)");
//! # Ok::<(), gputally_occupancy::Error>(())
//! ```

#[cfg(feature = "binaries")]
pub mod binary;
mod calculator;
pub mod chart;
mod demangle;
mod error;
mod kernel;
mod question;
pub mod rcp;
mod row;
mod target;

#[doc(hidden)]
pub use calculator::percent;
pub use calculator::{Change, Limit, Occupancy, Resource, Step};
#[doc(hidden)]
pub use demangle::demangle;
pub use error::Error;
pub use kernel::{Kernel, Mode};
#[doc(hidden)]
pub use question::Question;
pub use row::{Recorded, Row, WorkgroupSource};
pub use target::{Target, Vendor};
