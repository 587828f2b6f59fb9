//! The occupancy library, through its public interface.

mod bad_binaries;
mod binaries;
mod calculator;
mod charts;
mod conformance;
mod libraries;
mod names;
mod places;
mod rcp;
mod reference;
mod selection;
