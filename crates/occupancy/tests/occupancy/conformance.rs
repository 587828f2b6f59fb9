//! The calculator against LLVM, NVIDIA's calculator and published cases.

use gputally_occupancy::{Question, Resource};
use serde_json::{Value, json};

use crate::reference;

fn ask(question: Value) -> gputally_occupancy::Row {
    serde_json::from_value::<Question>(question).unwrap().answer().unwrap()
}

#[test]
fn the_compilers_figure_is_llvms_and_residency_never_exceeds_it() {
    let Some(lines) = reference::table("amd_llvm22.csv") else { return };
    for line in lines {
        let row = ask(json!({
            "arch": line.text("arch"), "wave": line.number("wave_size"), "mode": line.text("mode"),
            "workgroup": line.number("workgroup_size"), "lds": line.number("lds_bytes"),
            "vgprs": line.number("num_vgprs"), "agprs": line.number("num_agprs"),
            "sgprs": line.number("total_sgprs"),
        }));
        let (answer, expected) =
            (row.occupancy.clone().unwrap(), line.number("llvm_waves_per_simd"));
        assert_eq!(answer.compiler_waves_per_simd(), Some(expected), "{line:?}");
        assert!(answer.resident_waves() <= expected * answer.simds(), "{line:?}");
        assert_eq!(json!(row)["total_vgprs"], line.number("total_vgprs"), "{line:?}");
    }
}

#[test]
fn every_limit_is_the_one_that_nvidias_calculator_gives() {
    let Some(lines) = reference::table("nvidia_cuda13.csv") else { return };
    for line in lines {
        let row = ask(json!({
            "arch": line.text("arch"), "workgroup": line.number("block_size"),
            "registers": line.number("regs"), "shared": line.number("static_smem"),
            "dynamic_shared": line.number("dynamic_smem"), "barriers": line.number("barriers"),
            "shared_opt_in": line.number("smem_optin") == 1,
            "carveout": line.optional("carveout_pct"),
        }));
        let answer = row.occupancy.unwrap();
        assert_eq!(answer.resident_groups(), line.number("active_blocks"), "{line:?}");
        assert_eq!(answer.resident_waves(), line.number("active_warps"), "{line:?}");
        assert_eq!(answer.wave_slots(), line.number("max_warps"), "{line:?}");
        // NVIDIA names the other limiters before it applies the barriers, and keeps them even
        // where the barriers then allow fewer blocks.
        let limited_by = answer.limited_by().map(Resource::name).collect::<Vec<_>>().join("|");
        let named = line.text("limiting_factors");
        let barriers_alone = limited_by == "barriers" && named.ends_with("|barriers");
        assert!(limited_by == named || barriers_alone, "{limited_by} for {line:?}");
        for (resource, column) in [
            (Resource::Warps, "limit_warps"),
            (Resource::Registers, "limit_regs"),
            (Resource::Shared, "limit_smem"),
            (Resource::Blocks, "limit_blocks"),
            (Resource::Barriers, "limit_barriers"),
        ] {
            assert_eq!(answer.limit(resource).unwrap().groups, line.optional(column), "{line:?}");
        }
        let allocated = |resource| answer.limit(resource).unwrap().allocated;
        assert_eq!(allocated(Resource::Shared), line.number("allocated_smem"), "{line:?}");
        let registers = allocated(Resource::Registers) * 32 * answer.waves_per_group();
        assert_eq!(registers, line.number("allocated_regs"), "{line:?}");
    }
}

#[test]
fn device_limits_are_nvidias() {
    let Some(lines) = reference::table("nvidia_device_limits.csv") else { return };
    for line in lines {
        let row = ask(json!({"arch": line.text("arch"), "workgroup": 32, "shared_opt_in": true}));
        let answer = row.occupancy.unwrap();
        let limit = |resource| answer.limit(resource).unwrap();
        assert_eq!(answer.wave_slots(), line.number("max_warps_per_sm"), "{line:?}");
        assert_eq!(answer.shared_pool_bytes(), line.number("smem_per_sm"), "{line:?}");
        assert_eq!(limit(Resource::Shared).most, line.number("smem_per_block_optin"), "{line:?}");
        assert_eq!(limit(Resource::Blocks).groups, line.optional("max_blocks_per_sm"), "{line:?}");
        assert_eq!(limit(Resource::Barriers).groups, line.optional("barriers_per_sm"), "{line:?}");
    }
}

#[test]
fn published_cases_agree() {
    let Some(lines) = reference::table("reported.csv") else { return };
    for line in lines {
        let mut question = json!({"arch": line.text("arch")});
        for option in ["workgroup", "vgprs", "agprs", "sgprs", "lds", "registers", "shared"] {
            question[option] = json!(line.optional(option));
        }
        let found = json!(ask(question))[line.text("field")].as_f64().unwrap();
        let [expected, tolerance] =
            ["expected", "tolerance"].map(|column| line.text(column).parse::<f64>().unwrap());
        assert!((found - expected).abs() <= tolerance, "{found} for {line:?}");
    }
}
