//! Binaries that are cut, corrupt, lying or without kernels.

use gputally_occupancy::binary::{self, Error, Options};
use proptest::prelude::*;

use crate::binaries::{ZLIB, ZSTD, bundle, compressed, fixture, two_targets};
use crate::calculator::seeded;

fn error(bytes: &[u8]) -> Error {
    binary::parse(bytes, &Options::default()).unwrap_err()
}

fn patched(mut bytes: Vec<u8>, offset: usize, value: u64) -> Vec<u8> {
    bytes[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
    bytes
}

fn samples() -> Vec<Vec<u8>> {
    let files = ["gfx1030.co", "sm_90a.cubin", "lz4.fatbin", "zstd.fatbin", "grouped.fatbin"];
    let files = files.into_iter().chain(["sm_80-unlinked.cubin"]);
    let bundles =
        [two_targets(), compressed(&two_targets(), 1, ZLIB), compressed(&two_targets(), 3, ZSTD)];
    files.map(fixture).chain(bundles).collect()
}

#[test]
fn a_file_without_machine_code_says_what_it_has() {
    for (bytes, message) in [
        (fixture("ptx.fatbin"), "only PTX, which has no register counts"),
        (fixture("kernels.ptx"), "only PTX, which has no register counts"),
        (fixture("gfx900-v2.co"), "-mcode-object-version=4"),
        (bundle(&[("gfx942", b"BC\xc0\xde")]), "only LLVM bitcode"),
        (std::fs::read("/bin/sh").unwrap(), "no code for AMD or NVIDIA GPUs"),
        (fixture("kernels.cl"), "it is not a code object"),
        (Vec::new(), "it is not a code object"),
    ] {
        assert!(error(&bytes).to_string().contains(message), "{}", error(&bytes));
    }
}

#[test]
fn a_truncated_file_is_never_listed_in_part() {
    for sample in samples() {
        for length in (32..sample.len()).step_by(97) {
            assert!(matches!(error(&sample[..length]), Error::Corrupt(_)), "at {length} bytes");
        }
    }
}

#[test]
fn a_size_field_that_lies_is_refused() {
    const FIRST_CODE_ENTRY: usize = 32 + 24 + "host-x86_64-unknown-linux".len();
    let ccob = || compressed(&two_targets(), 3, ZSTD);
    for (bytes, offset) in [
        (two_targets(), 24),
        (two_targets(), FIRST_CODE_ENTRY),
        (two_targets(), FIRST_CODE_ENTRY + 8),
        (two_targets(), FIRST_CODE_ENTRY + 16),
        (ccob(), 8),
        (ccob(), 16),
        (fixture("zstd.fatbin"), 8),
        (fixture("zstd.fatbin"), 16 + 8),
    ] {
        for lie in [1 << 40, u64::MAX] {
            let error = error(&patched(bytes.clone(), offset, lie));
            assert!(matches!(error, Error::Corrupt(_)), "{error} at {offset}");
        }
    }
}

#[test]
fn a_payload_that_expands_past_the_limit_is_refused_unread() {
    const SIZE_FIELD: usize = 32 + 24 + "host-x86_64-unknown-linux".len() + 8;
    let raw = patched(bundle(&[("gfx90a", &fixture("gfx90a.co"))]), SIZE_FIELD, 1 << 31);
    let bomb = patched(compressed(&raw, 3, ZSTD), 16, (1 << 31) + 4096);
    assert!(matches!(error(&bomb), Error::TooLarge(0x8000_0000)));

    for file in ["lz4.fatbin", "zstd.fatbin"].map(fixture) {
        let is_cubin = |offset: &usize| file[*offset..].starts_with(&[2, 0, 1, 1]);
        let raw_size = (16..).step_by(8).find(is_cubin).unwrap() + 56;
        assert!(matches!(error(&patched(file.clone(), raw_size, 1 << 31)), Error::TooLarge(_)));
        assert!(matches!(error(&patched(file.clone(), raw_size, 1 << 29)), Error::Corrupt(_)));
    }
}

#[test]
fn a_symbol_that_expands_without_bound_stays_mangled() {
    // Each argument is the previous one twice over.
    let doubling = |level: usize| {
        format!("S_IS{0}_S{0}_E", &"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[level..=level])
    };
    let symbol = |levels| format!("_Z1f1AIiiE{}", (0..levels).map(doubling).collect::<String>());
    assert_eq!(
        gputally_occupancy::demangle(&symbol(1)),
        "f(A<int, int>, A<A<int, int>, A<int, int> >)"
    );
    assert_eq!(gputally_occupancy::demangle(&symbol(36)), symbol(36));
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn any_damage_gives_a_message_or_sound_rows(
        mut bytes in prop::sample::select([samples(), vec![fixture("offload.bin")]].concat()),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..8),
    ) {
        damage.iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = *byte);
        for row in binary::parse(&bytes, &Options::default()).iter().flat_map(|listing| &listing.rows) {
            let occupancy = serde_json::json!(row)["occupancy"].as_f64();
            prop_assert!(occupancy.is_none_or(|it| (0.0..=1.0).contains(&it)));
        }
    }
}
