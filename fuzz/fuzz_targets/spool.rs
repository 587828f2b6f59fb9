//! A spool file may end anywhere and hold anything.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut reader = gputally_spool::Reader::new(bytes);
    while let Ok(Some(_)) = reader.next_record() {}
});
