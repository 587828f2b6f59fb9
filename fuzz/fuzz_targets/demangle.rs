//! Any text as a kernel's symbol.

#![no_main]

libfuzzer_sys::fuzz_target!(|rest: &str| {
    assert!(!gputally_occupancy::demangle(&format!("_Z{rest}")).is_empty());
});
