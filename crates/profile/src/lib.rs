//! Profiles: built from spools, stored as SQLite, merged and compared.
//!
//! [`Builder`] turns a spool folder into a file, and [`Profile`] opens one. This crate is internal
//! to gputally, and its interface changes between releases; the file's schema does not.

#![forbid(unsafe_code)]

mod build;
pub mod diff;
mod error;
mod merge;
mod moments;
pub mod portable;
mod profile;
mod ranks;
mod replacement;
mod row;
mod secrets;
mod split;
mod store;
mod sum;
mod summary;
mod timeline;

pub use build::{Builder, build};
pub use error::{Error, Fault};
pub use gputally_core::{Quality, Value};
pub use gputally_spool::{Api, Mode, Notice, Resources, Shape, Span, WorkKind};
pub use merge::{Grouping, Merger};
pub use profile::Profile;
pub use ranks::{Rank, Straggler};
pub use replacement::Replacement;
pub use row::{Cell, NOT_COLLECTED, Row, Variant};
pub use secrets::mask_secrets;
pub use split::NO_RANGE;
pub use store::{Keyword, SCHEMA_VERSION, check_destination, is_profile, remove_stale_logs};
pub use summary::{Device, Instruction, Metric, Process, Run, Summary};
pub use timeline::{Activity, Launch, Range, Sample, Scope};
