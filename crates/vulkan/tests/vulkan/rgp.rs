//! Reading streams from the driver's files.

use gputally_vulkan::rgp::{self, Counter};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A file of the older version: two points of one 16-bit counter.
fn file() -> Vec<u8> {
    let header = [0x5030_3042, 1, 4, 0, 56, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    let chunk = [8, 1 << 16 | 3, 68, 0, 0, 2, 1, 4096];
    let body = [700, 0, 800, 0, 38, 5, 32, 43, 9 << 16 | 7];
    [&header[..], &chunk, &body].concat().into_iter().flat_map(u32::to_le_bytes).collect()
}

#[test]
fn an_older_drivers_stream_is_read() {
    let file = file();
    let stream = rgp::stream(&file).unwrap();
    assert_eq!(stream.timestamps, [700, 800]);
    assert_eq!(stream.series[0].counter, Counter { block: 38, instance: 5, event: 43 });
    assert_eq!([0, 1].map(|point| stream.series[0].at(point)), [7, 9]);
}

#[test]
fn every_truncation_is_refused() {
    let file = file();
    assert!((0..file.len()).all(|length| rgp::stream(&file[..length]).is_err()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_file_is_refused_or_has_every_point(damage in prop::collection::vec((0..124usize, any::<u8>()), 1..4)) {
        let mut file = file();
        damage.into_iter().for_each(|(at, byte)| file[at] = byte);
        if let Ok(stream) = rgp::stream(&file) {
            for series in &stream.series {
                prop_assert!((0..stream.timestamps.len()).all(|point| series.at(point) <= u32::MAX.into()));
            }
        }
    }
}
