//! Any text as a size on the command line. What is taken reads back from what it prints.

#![no_main]

#[path = "../../crates/cli/src/commands/occupancy/typed.rs"]
mod typed;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for parse in [typed::bytes, typed::threads, typed::percent] {
        if let Ok(number) = parse(text) {
            assert_eq!(parse(&number.to_string()), Ok(number));
        }
    }
});
