//! The code that a GPU would run, where none was built for it by name.

use gputally_occupancy::binary::{self, Listing, Options};
use serde_json::json;

use crate::binaries::{assert_row, bundle, fixture};

fn on(gpu: &str, bytes: &[u8]) -> Listing {
    let mut options = Options::default();
    options.targets = vec![gpu.into()];
    binary::parse(bytes, &options).unwrap()
}

/// The targets of the code that has rows.
fn built_for(gpu: &str, bytes: &[u8]) -> Vec<String> {
    let rows = on(gpu, bytes).rows;
    let mut targets: Vec<_> =
        rows.iter().map(|row| row.built_for.as_ref().unwrap_or(&row.arch).to_string()).collect();
    targets.sort();
    targets.dedup();
    targets
}

/// A fatbin whose entries claim these SM numbers and flags.
fn fatbin(entries: &[(u32, u64)]) -> Vec<u8> {
    let cubin = fixture("sm_80.cubin");
    let entry = |&(number, flags): &(u32, u64)| {
        let mut header = [0; 64];
        (header[0], header[4]) = (2, 64);
        header[8..16].copy_from_slice(&(cubin.len() as u64).to_le_bytes());
        header[28..32].copy_from_slice(&number.to_le_bytes());
        header[40..48].copy_from_slice(&flags.to_le_bytes());
        [&header[..], &cubin].concat()
    };
    let entries: Vec<u8> = entries.iter().flat_map(entry).collect();
    [&b"\x50\xed\x55\xba\x01\0\x10\0"[..], &(entries.len() as u64).to_le_bytes(), &entries].concat()
}

#[test]
fn a_later_gpu_of_a_family_runs_its_newest_code_under_its_own_limits() {
    let listing = on("RTX 4090", &fatbin(&[(75, 0), (80, 0), (86, 0), (90, 0)]));
    assert_eq!(listing.rows.len(), 3);
    // Ada has 24 block slots, where Ampere has 16.
    let row = json!({"arch": "sm_89", "built_for": "sm_86", "wave_slots": 48});
    assert_row(&listing, "f", row);
    assert_eq!(json!(listing.rows[0])["limits"]["blocks"], 24);
}

#[test]
fn each_source_file_of_a_library_has_its_own_best_code() {
    let library = [fatbin(&[(80, 0), (89, 0)]), fatbin(&[(80, 0), (86, 0)])].concat();
    assert_eq!(built_for("sm_89", &library), ["sm_86", "sm_89"]);
}

#[test]
fn code_for_one_architecture_a_family_or_a_tegra_goes_no_further() {
    const ARCHITECTURE: u64 = 0x10_0000;
    const FAMILY: u64 = 0x20_0000;
    assert_eq!(built_for("B300", &fatbin(&[(100, ARCHITECTURE), (100, FAMILY)])), ["sm_100f"]);
    for (gpu, entry) in [
        ("sm_103", (100, ARCHITECTURE)),
        ("sm_120", (100, FAMILY)),
        ("sm_80", (86, 0)),
        ("sm_90", (89, 0)),
        ("sm_89", (87, 0)),
    ] {
        assert!(built_for(gpu, &fatbin(&[entry])).is_empty(), "{gpu}");
    }
}

#[test]
fn a_gpu_without_machine_code_is_told_of_the_ptx_that_it_would_compile() {
    let notes = |gpu| on(gpu, &fixture("zstd.fatbin")).notes.join("\n");
    assert!(notes("B200").contains("on sm_100 the driver would compile its PTX for sm_75"));
    assert_eq!([notes("sm_70"), notes("sm_86")], ["", ""]);
}

#[test]
fn a_radeon_runs_generic_code_unless_it_has_its_own() {
    let row = json!({"arch": "gfx1100", "built_for": "gfx11-generic", "occupancy": 1.0});
    assert_row(&on("RX 7900 XTX", &fixture("capped.hipfb")), "free_running", row);
    assert!(built_for("RX 9070", &fixture("capped.hipfb")).is_empty());

    let code = fixture("gfx1030.co");
    let both = bundle(&[
        ("gfx10-3-generic", &code),
        ("gfx1030", &code),
        ("gfx90a", &fixture("gfx90a.co")),
    ]);
    assert_eq!(built_for("gfx1030", &both), ["gfx1030"]);
    assert_eq!(built_for("gfx1032", &both), ["gfx10-3-generic"]);
    assert_eq!(built_for("gfx90a:xnack-", &both), ["gfx90a"]);
}
