//! Counter catalogs, formulas, the pass planner and sessions.
//!
//! This crate is internal: programs use what `gputally` re-exports from it.
//!
//! - A [`Catalog`] lists [`Counter`]s, each a formula over [`Event`]s.
//! - A [`Plan`] spreads the events over passes, and computes the counters from their raw values.
//! - A [`backend::Backend`] collects raw values for one API. It holds no rules.
//! - [`Device`], [`SessionHandle`] and [`ListHandle`] hold the rules. They take calls in any order,
//!   from any thread, and answer misuse with an [`Error`].
//! - [`Context`], [`Session`], [`Pass`] and [`CommandList`] are the same, typed so that most misuse
//!   does not compile.

#![forbid(unsafe_code)]

pub mod backend;
mod catalog;
mod error;
mod formula;
mod plan;
mod session;
mod value;
pub mod vendor;

pub use catalog::{
    AskedName, Block, Catalog, CatalogFile, Counter, CounterRequest, DEFAULT_GROUP, DataType,
    Driver, DriverEvent, Event, EventName, Hardware, HardwareEvent, MissingCounter, NameKind,
    PORTABLE_HARDWARE, Query, QueryFormula, Source, Stage, Unit, UserCounters, Uuid,
};
pub use error::{Error, Result};
pub use formula::ZeroDivision;
pub use plan::{DriverJob, Limit, PassPlan, Plan, PlanOptions};
pub use session::{
    Api, ClockMode, CommandList, Context, Device, InstructionHit, Instructions, Interval,
    ListHandle, ListKind, Pass, Pending, Results, Sample, SampleId, SampleType, SecondaryList,
    Session, SessionHandle, SessionState, Settings, Stream,
};
pub use value::{Quality, Raw, Value};
