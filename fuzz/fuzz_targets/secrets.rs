//! Any command can be masked, and keeps its number of arguments.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let command = Vec::from_iter(text.split('¦').map(String::from));
    let variables = [("A_TOKEN".into(), command[0].clone())];
    assert_eq!(gputally_profile::mask_secrets_of(&command, &variables).len(), command.len());
});
