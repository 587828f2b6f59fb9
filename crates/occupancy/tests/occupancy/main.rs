//! The occupancy library, through its public interface.

mod calculator;
mod conformance;
mod reference;
