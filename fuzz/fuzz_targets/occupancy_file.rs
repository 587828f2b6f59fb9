//! Any bytes as an `.occupancy` file. What is read must be written and read back the same.

#![no_main]

use gputally_occupancy::rcp::File;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(file) = File::parse(bytes) else { return };
    assert!(file.rows().len() <= file.dispatches.len());
    let mut written = Vec::new();
    file.write(&mut written).unwrap();
    assert_eq!(File::parse(&written).unwrap().dispatches, file.dispatches);
});
