//! Any command can be masked, and keeps its number of arguments.

#![no_main]

libfuzzer_sys::fuzz_target!(|command: Vec<String>| {
    assert_eq!(gputally_profile::mask_secrets(&command).len(), command.len());
});
