//! Sessions: passes, command lists and samples, and the rules that hold between them.

mod device;
mod handle;
mod list;
mod results;
mod run;
mod scope;
mod settings;

pub use device::Device;
pub use handle::{SessionHandle, SessionState};
pub use list::ListHandle;
pub use results::{InstructionHit, Instructions, Results, Sample, Stream};
pub use scope::{Api, CommandList, Context, Pass, Pending, SecondaryList, Session};
pub use settings::{ClockMode, Interval, ListKind, SampleId, SampleType, Settings};
