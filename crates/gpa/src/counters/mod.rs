//! The counter library: counters, plans and formulas with no GPU.
