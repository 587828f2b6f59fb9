//! A writer's bytes may end anywhere and hold anything.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut decoder, mut rest) = (gputally_spool::Decoder::default(), bytes);
    while let Ok(Some(_)) = decoder.next_record(&mut rest) {}
});
