//! The reader of the files that AMD's driver returns for a stream or a thread trace.

#![no_main]

use gputally_vulkan::rgp;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Ok(longest) = rgp::longest_thread_trace(file) {
        assert!(longest <= file.len());
    }
    if let Ok(stream) = rgp::stream(file) {
        for series in &stream.series {
            let last = stream.timestamps.len().checked_sub(1);
            assert!(last.is_none_or(|point| series.at(point) >> (8 * series.width) == 0));
        }
    }
});
