//! Each kind of binary, against the figures that `fixtures/build.sh` has the compilers print.

use std::fs;
use std::io::Write;
use std::path::Path;

use gputally_occupancy::binary::{self, Listing, Options};
use serde_json::{Value, json};

pub const ZLIB: u16 = 0;
pub const ZSTD: u16 = 1;

pub fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

pub fn list(bytes: &[u8]) -> Listing {
    binary::parse(bytes, &Options::default()).unwrap()
}

/// A bundle with an empty host entry, and these code objects on page boundaries.
pub fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let ids =
        entries.iter().map(|(arch, code)| (format!("hipv4-amdgcn-amd-amdhsa--{arch}"), *code));
    let mut table = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    table.extend((entries.len() as u64 + 1).to_le_bytes());
    let mut bytes = vec![0; 4096];
    for (id, code) in [("host-x86_64-unknown-linux".to_owned(), &[][..])].into_iter().chain(ids) {
        bytes.resize(bytes.len().next_multiple_of(4096), 0);
        table.extend(
            [bytes.len(), code.len(), id.len()].map(|it| (it as u64).to_le_bytes()).concat(),
        );
        table.extend(id.bytes());
        bytes.extend(code);
    }
    bytes[..table.len()].copy_from_slice(&table);
    bytes
}

pub fn two_targets() -> Vec<u8> {
    bundle(&[("gfx90a:xnack+", &fixture("gfx90a.co")), ("gfx1030", &fixture("gfx1030.co"))])
}

pub fn compressed(raw: &[u8], version: u16, method: u16) -> Vec<u8> {
    let stream = if method == ZSTD {
        zstd::encode_all(raw, 1).unwrap()
    } else {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(raw).unwrap();
        encoder.finish().unwrap()
    };
    let sizes = match version {
        1 => (raw.len() as u32).to_le_bytes().to_vec(),
        2 => [stream.len() + 24, raw.len()].map(|size| (size as u32).to_le_bytes()).concat(),
        _ => [stream.len() + 32, raw.len()].map(|size| (size as u64).to_le_bytes()).concat(),
    };
    [&b"CCOB"[..], &version.to_le_bytes(), &method.to_le_bytes(), &sizes, &[0; 8], &stream].concat()
}

#[track_caller]
pub fn assert_row(listing: &Listing, symbol: &str, expected: Value) {
    let is_wanted =
        |row: &&gputally_occupancy::Row| *row.symbol == *symbol && expected["arch"] == *row.arch;
    let row = json!(listing.rows.iter().find(is_wanted).expect("a row for that kernel and target"));
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&row[field], value, "{field} in {row}");
    }
}

#[test]
fn a_code_object_gives_resources_spills_and_the_launch_size() {
    let listing = list(&fixture("gfx90a.co"));
    let tile = json!({
        "arch": "gfx90a:xnack+", "vgprs": 100, "agprs": 8, "total_vgprs": 108, "sgprs": 10,
        "lds_bytes": 16384, "workgroup": 128, "workgroup_source": "required",
        "resident_groups": 4, "limited_by": ["lds"],
    });
    assert_row(&listing, "tile", tile);
    let spill = json!({
        "arch": "gfx90a:xnack+", "vgprs": 48, "scratch_bytes": 72, "vgpr_spills": 17,
        "sgpr_spills": 0, "workgroup": 256, "workgroup_source": "launch_bound",
        "compiler_waves_per_simd": 8,
    });
    assert_row(&listing, "spill", spill);
    assert_eq!(&*listing.rows[0].name, "tile", "the worst is first");
}

#[test]
fn the_descriptor_gives_the_mode_and_the_flags_give_an_unstated_target() {
    let default = json!({"arch": "gfx1030", "mode": "wgp", "wave_size": 32, "wave_slots": 64});
    assert_row(&list(&fixture("gfx1030.co")), "tile", default);
    let chosen =
        json!({"arch": "gfx1100", "mode": "cu", "wave_size": 64, "compiler_waves_per_simd": 4});
    assert_row(&list(&fixture("gfx1100-cu-wave64-v3.co")), "tile", chosen);
}

fn cuda_tile(arch: &str) -> Value {
    json!({
        "arch": arch, "name": "tile(float*)", "registers": 10, "shared_bytes": 4096, "barriers": 3,
        "workgroup": 128, "workgroup_source": "launch_bound",
    })
}

#[test]
fn a_cubins_shared_memory_never_includes_the_reserve() {
    for (file, arch) in
        [("sm_80.cubin", "sm_80"), ("sm_90a.cubin", "sm_90a"), ("sm_90-relocatable.cubin", "sm_90")]
    {
        assert_row(&list(&fixture(file)), "_Z4tilePf", cuda_tile(arch));
    }
}

#[test]
fn a_cubin_gives_the_stack_and_each_kind_of_launch_size() {
    let listing = list(&fixture("sm_80.cubin"));
    assert_row(&listing, "_Z4tilePf", json!({"arch": "sm_80", "scratch_bytes": 256}));
    assert_row(
        &listing,
        "exact",
        json!({"arch": "sm_80", "workgroup": 96, "workgroup_source": "required"}),
    );
    assert_row(
        &listing,
        "f",
        json!({"arch": "sm_80", "name": "f", "workgroup": 256, "workgroup_source": "default"}),
    );
}

#[test]
fn registers_that_only_the_descriptor_allots_hold_occupancy_down() {
    let listing = list(&fixture("capped.hipfb"));
    for (arch, free) in [("gfx906", 10), ("gfx942", 8), ("gfx1030", 16), ("gfx11-generic", 16)] {
        let expected =
            json!({"arch": arch, "compiler_waves_per_simd": free, "allotted_vgprs": null});
        assert_row(&listing, "free_running", expected);
    }
    // 512 registers hold two waves of 176, and no cut in the 2 that it uses would help.
    let expected = json!({
        "arch": "gfx942", "compiler_waves_per_simd": 2, "resident_waves": 8, "vgprs": 2,
        "allotted_vgprs": 176, "limited_by": ["vgprs"], "steps": [],
    });
    assert_row(&listing, "capped", expected);
    for (arch, waves) in [("gfx906", 2), ("gfx1030", 4), ("gfx11-generic", 4)] {
        assert_row(&listing, "capped", json!({"arch": arch, "compiler_waves_per_simd": waves}));
    }
}

#[test]
fn a_kernel_whose_resources_the_linker_settles_has_no_occupancy() {
    let listing = list(&fixture("sm_80-unlinked.cubin"));
    for (symbol, need) in [
        ("calls_elsewhere", "it calls elsewhere"),
        ("calls_here", "it calls here"),
        ("calls_pointer", "it calls through a pointer"),
        ("shares", "it uses the shared variable common"),
    ] {
        let reason = format!(
            "its resources are not known before linking, as {need}; list the linked program"
        );
        assert_row(&listing, symbol, json!({"arch": "sm_80", "occupancy": null, "reason": reason}));
    }
    assert_row(&listing, "prints", json!({"arch": "sm_80", "occupancy": 1.0}));
    assert_row(&listing, "alone", json!({"arch": "sm_80", "occupancy": 1.0, "shared_bytes": 1024}));
    assert!(listing.notes[0].contains("linking may give 4 of its kernels"), "{:?}", listing.notes);
}

#[test]
fn fatbins_give_the_same_rows_however_they_are_compressed() {
    let listing = list(&fixture("zstd.fatbin"));
    assert_eq!(listing.targets, ["sm_80", "sm_90a", "sm_120"]);
    listing.targets.iter().for_each(|arch| assert_row(&listing, "_Z4tilePf", cuda_tile(arch)));
    assert!(listing.notes[0].contains("for sm_75 it holds only PTX"), "{:?}", listing.notes);
    for other in ["lz4.fatbin", "grouped.fatbin"] {
        assert_eq!(list(&fixture(other)).rows, listing.rows, "{other}");
    }
}

#[test]
fn bundles_give_the_same_rows_however_they_are_compressed() {
    let second = bundle(&[("gfx90a:xnack-", &fixture("gfx90a.co"))]);
    let plain = list(&[two_targets(), vec![0; 100], second.clone()].concat());
    assert_eq!(plain.targets, ["gfx90a:xnack+", "gfx90a:xnack-", "gfx1030"]);
    assert_eq!(plain.rows.len(), 6);
    for (version, method) in [(1, ZLIB), (1, ZSTD), (2, ZLIB), (2, ZSTD), (3, ZSTD)] {
        let both = [&two_targets(), &second].map(|raw| compressed(raw, version, method));
        assert_eq!(list(&both.concat()).rows, plain.rows, "version {version}, method {method}");
    }
}

#[test]
fn an_unknown_target_keeps_its_resources_and_hides_no_other() {
    let code = fixture("gfx1030.co");
    let listing = list(&bundle(&[("gfx1250", &code), ("gfx1030", &code)]));
    assert_row(&listing, "tile", json!({"arch": "gfx1250", "vgprs": 100, "occupancy": null}));
    assert_row(&listing, "tile", json!({"arch": "gfx1030", "resident_groups": 8}));
    assert!(listing.notes[0].contains("gfx1250\"; the nearest are gfx"), "{:?}", listing.notes);
}

#[test]
fn options_filter_by_name_target_and_product() {
    let file = [two_targets(), fixture("zstd.fatbin")].concat();
    let kept = |targets: &[&str], kernel: &str| {
        let mut options = Options::default();
        options.targets = targets.iter().map(|&target| target.into()).collect();
        options.kernels = vec![kernel.into()];
        let rows = binary::parse(&file, &options).unwrap().rows;
        rows.iter().map(|row| format!("{} {}", row.symbol, row.arch)).collect::<Vec<_>>()
    };
    assert_eq!(kept(&["gfx90a", "H100"], "TILE"), ["tile gfx90a:xnack+", "_Z4tilePf sm_90a"]);
    assert_eq!(kept(&["sm_80"], "(float*)"), ["_Z4tilePf sm_80"]);
    assert!(kept(&["gfx90a:xnack-"], "").is_empty());
}

#[test]
fn a_given_launch_size_holds_as_far_as_each_kernel_allows() {
    let mut options = Options::default();
    (options.workgroup, options.dynamic_shared_bytes) = (Some(512), 80_000);
    let listing = binary::parse(&fixture("sm_80.cubin"), &options).unwrap();
    // 164 KiB hold two blocks of 80,000 B and the reserve.
    assert_row(&listing, "f", json!({"arch": "sm_80", "workgroup": 512, "resident_groups": 2}));
    assert_row(&listing, "_Z4tilePf", json!({"arch": "sm_80", "workgroup": 128}));
    assert_row(&listing, "exact", json!({"arch": "sm_80", "workgroup": 96}));
}
