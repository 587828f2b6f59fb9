//! The tables that format 2 added. Each file has one's schema, its writer and its reader.
//!
//! To add a table, copy `marks.rs` and list it in [`ALL`]. A file that lacks a table reads as if it
//! were empty.

mod calls;
pub(super) mod coverage;
mod marks;
mod memory;
pub(super) mod pipelines;
pub(super) mod replays;
pub(crate) mod sites;

/// A table's name, and the text between the brackets of its `CREATE TABLE`.
pub(super) struct Schema {
    pub name: &'static str,
    pub columns: &'static str,
}

pub(super) const ALL: &[Schema] = &[
    calls::SCHEMA,
    coverage::SCHEMA,
    marks::SCHEMA,
    memory::SCHEMA,
    pipelines::PIPELINES,
    pipelines::SHADERS,
    pipelines::CODE,
    replays::MEMBERS,
    replays::REPLAYS,
    sites::FRAMES,
    sites::SITES,
    sites::SITE_MEANS,
    sites::STACKS,
];
