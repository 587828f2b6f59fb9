//! Profiles: stored as SQLite, merged and compared.
//!
//! [`Draft`] writes a file, and [`Profile`] opens one. This crate is internal
//! to gputally, and its interface changes between releases; the file's schema does not.

#![forbid(unsafe_code)]

pub mod activity;
mod cost;
mod coverage;
pub mod diff;
mod error;
mod figure;
mod formulas;
pub mod idle;
mod memory;
mod merge;
mod moments;
mod part;
mod pipelines;
pub mod portable;
mod profile;
mod ranks;
mod replacement;
mod replay;
mod roster;
mod row;
mod secrets;
mod sites;
mod split;
pub mod steps;
mod store;
mod sum;
mod summary;
mod timeline;
mod typed_time;

pub use coverage::{Coverage, Lack, LackCause};
pub use error::{Error, Fault};
pub use figure::{Figure, Standing};
pub use gputally_core::Quality;
pub use gputally_spool::{
    Api, MarkKind, Mode, Notice, Pipeline, Portable, Reason, Resources, Shader, Shape, Span, Value,
    WorkKind,
};
pub use memory::MemoryPeak;
pub use merge::{Grouping, Merger, Places};
pub use moments::Moments;
pub use part::Part;
pub use pipelines::Pipelines;
pub use profile::Profile;
pub use ranks::{Rank, Straggler};
pub use replacement::Replacement;
pub use replay::{Layout, Member, Replay};
pub use roster::Roster;
pub use row::{Cell, Row, Variant, larger_needs};
pub use rusqlite::Error as StorageError;
pub use secrets::{mask_secrets, mask_secrets_of};
pub use sites::{
    ByCode, Frame, Frames, NO_SITE, NoLine, Origin, RowSite, Site, SiteMerger, SiteSums, Sites,
    Stack,
};
pub use split::NO_RANGE;
pub use store::{
    Draft, Keyword, Resumed, SCHEMA_VERSION, check_destination, is_profile, remove_stale_logs,
};
pub use summary::{Device, Instruction, Metric, Process, Run, Summary};
pub use timeline::{
    Activity, HostCall, HostCallKind, Launch, Mark, MemoryInUse, Range, Sample, Scope,
};
pub use typed_time::parse_time_ns;
