//! SPIR-V, compiled by the system's RADV with no GPU.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::{assert_fields, occupancy, occupancy_with, rows};

/// The path of a shader's SPIR-V, and the folder that holds it.
fn compiled(name: &str) -> (String, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/occupancy").join(name);
    let path = folder.path().join("shader.spv").display().to_string();
    let output = Command::new("glslangValidator").args(["-V", "-o", &path]).arg(source).output();
    assert!(output.expect("install glslang-tools").status.success());
    (path, folder)
}

#[test]
fn a_compute_shaders_shared_memory_limits_it_on_each_chip() {
    let (shader, _folder) = compiled("tile.comp");
    let rows = rows(&format!("{shader} --arch gfx906,gfx1030 --workgroup 256"));
    // 32 KiB fit twice in a CU, and four times in a WGP.
    for (row, (arch, groups)) in rows.iter().zip([("gfx906", 2), ("gfx1030", 4)]) {
        let expected = json!({
            "name": "main", "arch": arch, "workgroup": 256, "lds_bytes": 32768,
            "resident_groups": groups, "limited_by": ["lds"],
        });
        assert_fields(row, expected);
        assert!(row["compiler"].as_str().unwrap().starts_with("RADV of Mesa "));
    }
    assert_eq!(rows.len(), 2);
}

#[test]
fn constants_reach_the_compiler_and_those_left_alone_are_named() {
    let (shader, _folder) = compiled("tile.comp");
    let row = &rows(&format!("{shader} --arch gfx1030 --constant 0=32,1=256,2=30"))[0];
    assert_fields(row, json!({"workgroup": 64, "lds_bytes": 1024}));
    assert!(row["vgprs"].as_u64() > Some(30), "{row}");
    let notes = occupancy(&format!("{shader} --arch gfx1030 --workgroup 64")).stderr;
    assert!(notes.contains("constants (1, 2) have their defaults"), "{notes}");
}

#[test]
fn a_graphics_shader_keeps_all_of_its_inputs_and_outputs() {
    for (file, name) in [("pass.vert", "main (vertex)"), ("pass.frag", "main (fragment)")] {
        let (shader, _folder) = compiled(file);
        let row = &rows(&format!("{shader} --arch gfx906"))[0];
        let vgprs = row["vgprs"].as_u64().unwrap();
        assert!(vgprs >= 32, "{row}");
        assert_fields(row, json!({"name": name, "resident_waves": 256 / vgprs * 4}));
    }
}

#[test]
fn what_cannot_be_compiled_is_refused_with_the_cause() {
    let (shader, _folder) = compiled("tile.comp");
    let refusal = |variables: &[_], options: &str| {
        let outcome = occupancy_with(variables, &format!("{shader} {options}"));
        assert_eq!((outcome.status, &*outcome.stdout), (2, ""), "{options}");
        outcome.stderr
    };
    assert!(refusal(&[], "").contains("name a Radeon with --arch"));
    assert!(refusal(&[], "--arch H100").contains("sm_90 is NVIDIA's"));
    assert!(refusal(&[], "--arch MI300X").contains("RADV does not compile for gfx942"));
    assert!(refusal(&[], "--arch gfx1030 --constant 9=1").contains("with the id 9"));
    let no_driver = [("VK_ICD_FILENAMES".into(), "absent.json".into())];
    assert!(refusal(&no_driver, "--arch gfx1030").contains("install mesa-vulkan-drivers"));

    let mut bytes = fs::read(&shader).unwrap();
    for length in (4..bytes.len()).step_by(252).chain([bytes.len() - 4]) {
        fs::write(&shader, &bytes[..length]).unwrap();
        assert!(refusal(&[], "--arch gfx1030").contains("cut short"), "at {length} bytes");
    }
    // The header now allows only one id.
    bytes[12..16].copy_from_slice(&2_u32.to_le_bytes());
    fs::write(&shader, bytes).unwrap();
    assert!(refusal(&[], "--arch gfx1030").contains("did not compile main"));
}
