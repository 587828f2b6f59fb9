//! Any bytes as a code object's table of lines, in each of CPython's three forms.

#![no_main]

// The probe is no library that can be linked.
#[path = "../../crates/probe/src/guest/stacks/python/lines.rs"]
mod lines;

libfuzzer_sys::fuzz_target!(|input: (i32, u16, &[u8])| {
    let (first_line, offset, table) = input;
    for minor in [9, 10, 11] {
        assert_ne!(lines::line_at(minor, table, first_line, offset.into()), Some(0));
    }
});
