//! The findings and the page.

#[path = "../../../profile/tests/common/mod.rs"]
mod common;
mod coverage;
mod idle;
mod page;
mod recorded;
mod rules;
