//! The libraries of bitsandbytes 0.50.2, against LLVM's and NVIDIA's listings of them.

use std::collections::HashMap;

use gputally_occupancy::binary::{self, Options};
use serde_json::{Value, json};

use crate::reference::{self, Line};

fn rows(build: &str) -> HashMap<(String, String), Value> {
    let path = gputally_testkit::tool(&format!("bitsandbytes/libbitsandbytes_{build}.so"));
    let listing = binary::read(&path, &Options::default()).unwrap();
    let rows =
        listing.rows.iter().map(|row| ((row.symbol.to_string(), row.arch.to_string()), json!(row)));
    let rows: HashMap<_, _> = rows.collect();
    assert_eq!(rows.len(), listing.rows.len(), "a kernel and target have one row");
    assert!(rows.values().all(|row| row["resident_groups"].as_u64() > Some(0)), "all can launch");
    rows
}

fn row_of<'a>(rows: &'a HashMap<(String, String), Value>, line: &Line) -> &'a Value {
    &rows[&(line.text("symbol").to_owned(), line.text("arch").to_owned())]
}

#[test]
fn every_amd_kernel_has_the_resources_that_llvm_lists() {
    let rows = rows("rocm72");
    assert_eq!(rows.len(), 175 * 15);
    for line in reference::table("bitsandbytes_0.50.2_rocm72.csv.gz").iter().flatten() {
        let row = row_of(&rows, line);
        for (field, column) in [
            ("total_vgprs", "vgpr_count"),
            ("agprs", "agpr_count"),
            ("sgprs", "sgpr_count"),
            ("lds_bytes", "group_segment_fixed_size"),
            ("scratch_bytes", "private_segment_fixed_size"),
            ("wave_size", "wavefront_size"),
            ("workgroup", "max_flat_workgroup_size"),
        ] {
            assert_eq!(row[field], line.number(column), "{field} of {line:?}");
        }
        assert_eq!(row["mode"], line.text("mode"), "{line:?}");
    }
}

#[test]
fn every_nvidia_kernel_has_the_resources_that_cuobjdump_lists() {
    let rows = rows("cuda132");
    assert_eq!(rows.len(), 202 * 7);
    for line in reference::table("bitsandbytes_0.50.2_cuda132.csv.gz").iter().flatten() {
        let row = row_of(&rows, line);
        let reserve =
            if ["sm_90", "sm_100", "sm_120"].contains(&line.text("arch")) { 1024 } else { 0 };
        assert_eq!(row["registers"], line.number("registers"), "{line:?}");
        assert_eq!(row["shared_bytes"], line.number("shared").saturating_sub(reserve), "{line:?}");
        assert_eq!(row["scratch_bytes"], line.number("stack") + line.number("local"), "{line:?}");
    }
}

#[test]
fn an_older_cubin_format_gives_the_same_shared_memory_barriers_and_bounds() {
    let (old, new) = (rows("cuda126"), rows("cuda132"));
    let in_both: Vec<_> = old.iter().filter_map(|(key, old)| Some((old, new.get(key)?))).collect();
    assert!(in_both.len() >= 202 * 4, "{}", in_both.len());
    for (old, new) in in_both {
        assert_eq!(
            (&old["barriers"], &old["workgroup"]),
            (&new["barriers"], &new["workgroup"]),
            "{old}"
        );
        // The two toolkits' CUB lay out their scratch space a little differently.
        let [old_bytes, new_bytes] = [old, new].map(|row| row["shared_bytes"].as_u64().unwrap());
        assert!(old_bytes.abs_diff(new_bytes) < 256, "{old} {new}");
    }
}
