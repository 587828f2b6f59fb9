//! The findings and the page.

#[path = "../../../profile/tests/common/mod.rs"]
mod common;
mod page;
mod recorded;
mod rules;
