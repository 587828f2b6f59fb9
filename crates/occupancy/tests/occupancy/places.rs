//! Where toolchains, archives and caches leave GPU code.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use gputally_occupancy::binary::{self, Listing, Options};
use serde_json::json;

use crate::binaries::{assert_row, fixture, list, two_targets};

/// A new folder with these files, after the script has run in it.
fn folder_with(name: &str, files: &[(&str, Vec<u8>)], script: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    _ = fs::remove_dir_all(&folder);
    for (name, bytes) in files {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), bytes).unwrap();
    }
    assert!(
        Command::new("sh").args(["-ec", script]).current_dir(&folder).status().unwrap().success()
    );
    folder
}

fn read(path: PathBuf) -> Listing {
    binary::read(&path, &Options::default()).unwrap()
}

fn assembly(sections: &[(&str, &str)]) -> Vec<u8> {
    let section = |(name, file): &(_, _)| format!(".section {name},\"a\"\n.incbin \"{file}\"\n");
    sections.iter().map(section).collect::<String>().into()
}

#[test]
fn objects_libraries_archives_and_wheels_give_the_kernels_of_both_vendors() {
    let source = assembly(&[(".hip_fatbin", "amd"), (".nv_fatbin", "nvidia")]);
    let files = [("amd", two_targets()), ("nvidia", fixture("lz4.fatbin")), ("host.s", source)];
    let script = "cc -c host.s; cc -shared -z noexecstack host.o -o host.so; ar rcs host.a host.s host.o
        ar rcsT thin.a host.o; ar rcS nested.a host.a; python3 -m zipfile -c host.whl host.s host.so";
    let folder = folder_with("hosts", &files, script);
    for file in ["host.o", "host.so", "host.a", "thin.a", "nested.a", "host.whl"] {
        assert_eq!(read(folder.join(file)).rows.len(), 2 * 2 + 3 * 3, "{file}");
    }
}

#[test]
fn an_openmp_program_gives_the_kernels_in_its_offload_section() {
    let source = assembly(&[(".llvm.offloading", "images")]);
    let files = [("images", fixture("offload.bin")), ("host.s", source)];
    let listing = read(folder_with("openmp", &files, "cc -c host.s").join("host.o"));
    assert_eq!(listing.targets, ["gfx90a:xnack+", "sm_80"]);
    assert_row(&listing, "tile", json!({"arch": "gfx90a:xnack+", "vgprs": 100}));
    assert_eq!(listing.rows, list(&fixture("offload.bin")).rows);
}

#[test]
fn code_among_a_programs_data_is_found_and_what_only_looks_like_it_is_not() {
    let lookalikes =
        b"\x7fELF CCOB __CLANG_OFFLOAD_BUNDLE__ \x50\xed\x55\xba and more text".to_vec();
    let images = ["gfx1030.co", "zstd.fatbin", "sm_90-relocatable.cubin"].map(fixture);
    let data = [lookalikes.clone(), images.join(&lookalikes[..])].concat();
    let files = [("data", data), ("host.s", assembly(&[(".rodata", "data")]))];
    let listing = read(folder_with("embedded", &files, "cc -c host.s").join("host.o"));
    assert_eq!(listing.targets, ["gfx1030", "sm_80", "sm_90", "sm_90a", "sm_120"]);
    assert_eq!(listing.rows.len(), 2 + 3 * 3 + 3);
}

#[test]
fn a_triton_cache_gives_each_kernel_the_shared_memory_in_the_json_beside_it() {
    let json = String::from_utf8(fixture("tile_product.json")).unwrap();
    let files = [
        ("A/tile_product.cubin", fixture("tile_product.cubin")),
        ("A/tile_product.json", json.clone().into()),
        ("A/tile_product.ptx", fixture("kernels.ptx")),
        ("B/tile_product.cubin", fixture("tile_product.cubin")),
        ("B/tile_product.json", format!("\u{feff}{}", json.replace("131072", "65536")).into()),
        ("C/f.cubin", fixture("sm_80.cubin")),
        ("C/f.json", b"[\"another program's\"".into()),
    ];
    let folder = folder_with("triton", &files, "ln -s tile_product.cubin A/alias.cubin");
    // 228 KiB hold one block of 128 + 1 KiB, or three of 64 + 1.
    let expected = json!({"arch": "sm_90a", "dynamic_shared_bytes": 131072, "workgroup": 128, "resident_groups": 1});
    assert_row(&read(folder.join("A/tile_product.cubin")), "tile_product", expected);
    let rows = read(folder.clone()).rows;
    assert_eq!(rows.len(), 2 + 3);
    for (row, (file, groups)) in
        rows.iter().zip([("A/tile_product.cubin", 1), ("B/tile_product.cubin", 3)])
    {
        assert!(row.file.as_ref().unwrap().ends_with(file));
        assert_eq!(row.occupancy.as_ref().unwrap().resident_groups(), groups);
    }

    fs::write(folder.join("A/tile_product.json"), &json[..300]).unwrap();
    let error = binary::read(&folder, &Options::default()).unwrap_err().to_string();
    assert!(error.contains("A/tile_product.json: it is truncated"), "{error}");
}
