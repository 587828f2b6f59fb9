//! Any text as a native function's symbol, a source file or a module.

#![no_main]

#[path = "../../crates/capture/src/stacks/names.rs"]
mod names;
#[path = "../../crates/capture/src/stacks/origin.rs"]
#[expect(dead_code, reason = "the rest takes frames, not text")]
mod origin;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for start in ["", "_Z", "_R"] {
        names::function(&format!("{start}{text}"));
    }
    let path = names::path(text);
    assert!(path.len() <= text.len());
    origin::of_source(&path);
});
