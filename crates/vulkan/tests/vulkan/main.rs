//! The Vulkan back end on Mesa's drivers, under the validation layer.

mod amd;
mod conformance;
mod harness;
mod performance_query;
mod rgp;
mod sessions;
mod setup;
mod streams;
