//! Catalogs and plans, against NVIDIA's own CUPTI. None of this needs a GPU.

use std::sync::{Arc, LazyLock};

use gputally_core::{
    Catalog, CatalogFile, CounterRequest, Error, Plan, PlanOptions, Unit, ZeroDivision,
};
use gputally_nvidia::cupti::{Chip, Collection, Cupti};
use gputally_nvidia::{Selection, catalog, default_counters, sets};

static CUPTI: LazyLock<&Cupti> = LazyLock::new(|| {
    Cupti::load(&gputally_testkit::tool("cupti/13.0/lib/libcupti.so.13")).unwrap()
});

fn of(chip: &str, collection: Collection) -> Catalog {
    catalog(&Arc::new(Chip::named(*CUPTI, chip, collection).unwrap()), Some(3.35e12))
}

fn select(catalog: &Catalog, names: &[&str]) -> Selection {
    Selection::new(catalog, &CounterRequest::new(names, Vec::new())).unwrap()
}

fn names(selection: &Selection) -> Vec<&str> {
    selection.columns.iter().map(|(name, _)| name.as_str()).collect()
}

#[test]
fn the_default_counters_are_sampled_in_one_pass_on_each_data_centre_chip() {
    for chip in ["GA100", "AD102", "GH100", "GB100"] {
        let selection = select(&of(chip, Collection::Samples), &[]);
        assert_eq!(selection.plan.passes().len(), 1);
        assert_eq!(names(&selection), default_counters().take(4).collect::<Vec<_>>(), "{chip}");
    }
}

#[test]
fn every_chip_since_turing_samples_dram_traffic_and_instructions() {
    for chip in ["TU104", "GA102", "GB202"] {
        let selection = select(&of(chip, Collection::Samples), &[]);
        assert_eq!(names(&selection)[..3], ["dram_read_bytes", "dram_write_bytes", "instructions"]);
    }
}

#[test]
fn a_throughput_breaks_down_into_the_counters_that_nsight_compute_shows() {
    let chip = Chip::named(*CUPTI, "GH100", Collection::Ranges).unwrap();
    let suffix = ".avg.pct_of_peak_sustained_elapsed";
    let of = |name: &str| chip.breakdown(&format!("{name}{suffix}")).unwrap();
    let parts = [of("sm__throughput"), of("gpu__compute_memory_throughput")].concat();

    // Nsight Compute 2025.3 shows 51 on an H100, with four `internal_activity` that CUPTI hides.
    assert_eq!(parts.iter().collect::<std::collections::HashSet<_>>().len(), 47);
    for part in ["idc__request_cycles_active", "sm__inst_executed_pipe_xu", "fbpa__dram_sectors"] {
        assert!(parts.contains(&format!("{part}{suffix}")), "{parts:?}");
    }
    assert!(parts.iter().all(|part| chip.describe(part).is_some()) && of("dram__bytes").is_empty());
}

#[test]
fn twelve_common_metrics_take_the_nine_passes_that_nsight_compute_takes() {
    let catalog = of("GH100", Collection::Ranges);
    let twelve = "gpu__time_duration.sum dram__bytes_read.sum dram__bytes_write.sum \
        smsp__inst_executed.sum sm__warps_active.avg.pct_of_peak_sustained_active sm__throughput \
        gpu__compute_memory_throughput lts__t_sector_hit_rate.pct l1tex__t_sector_hit_rate.pct \
        sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed \
        smsp__warp_issue_stalled_long_scoreboard_per_warp_active.pct \
        l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum";
    let twelve: Vec<_> = twelve.split_whitespace().collect();
    let selection = select(&catalog, &twelve);
    assert_eq!(selection.plan.passes().len(), 9);
    assert_eq!(names(&selection), twelve);
    let five =
        Plan::new(&catalog, catalog.find_all(&twelve[..5]).unwrap(), &PlanOptions::default());
    assert_eq!(five.unwrap().passes().len(), 1);
}

#[test]
fn hopper_has_every_member_of_every_set() {
    let catalog = of("GH100", Collection::Ranges);
    for (set, members) in sets() {
        assert_eq!(names(&select(&catalog, &[set])), members);
    }
}

#[test]
fn a_metric_is_found_in_any_case_and_a_misspelt_one_gets_near_names() {
    let catalog = of("GH100", Collection::Ranges);
    let rate = catalog.find("DRAM__bytes_read.sum.per_second").unwrap();
    assert_eq!(
        (rate.name(), rate.unit()),
        ("dram__bytes_read.sum.per_second", Unit::BytesPerSecond)
    );
    let Err(Error::UnknownCounter { near, .. }) = catalog.find("dram__byte_read.sum") else {
        panic!()
    };
    assert_eq!(near[0], "dram__bytes_read.sum");
}

#[test]
fn a_sampled_metric_stands_under_the_name_that_was_asked_for() {
    let selection = select(&of("GH100", Collection::Samples), &["smsp__inst_executed.sum"]);
    assert_eq!(names(&selection), ["smsp__inst_executed.sum"]);
    assert_eq!(selection.metrics, ["TPC.TriageCompute.sm__inst_executed_realtime.sum"]);
}

#[test]
fn names_replace_the_defaults_unless_default_is_among_them() {
    let catalog = of("GH100", Collection::Samples);
    let asked = ["sm_active_percent", "compute_invocations"];
    assert_eq!(names(&select(&catalog, &asked)), asked[..1]);
    let with_defaults = select(&catalog, &["sm_active_percent", "Default"]);
    assert_eq!(names(&with_defaults)[1..], default_counters().take(4).collect::<Vec<_>>());
}

#[test]
fn a_chip_with_no_dram_counters_says_so_and_does_not_send_the_user_to_exact_mode_for_them() {
    for collection in [Collection::Samples, Collection::Ranges] {
        let reasons = select(&of("GB20B", collection), &[]).reasons();
        assert_eq!(reasons[0].0, "dram_read_bytes");
        assert!(reasons[0].1.contains("has no DRAM counters"), "{reasons:?}");
    }
}

#[test]
fn a_catalog_for_several_vendors_gives_its_nvidia_counters_by_default() {
    let text = "counter reuse = input_vertices / vertex_invocations\nunit ratio\nwhen sm_89\n\
                counter traffic = dram_read_bytes + dram_write_bytes\nunit bytes\n\
                counter mixed = instructions / compute_invocations\nunit ratio";
    let file = CatalogFile { name: "own".into(), text: text.into() };
    let request = CounterRequest::new([""], vec![file]);
    let selection = Selection::new(&of("AD104", Collection::Samples), &request).unwrap();
    assert_eq!(names(&selection).last(), Some(&"traffic"));
    assert!(selection.reasons().last().unwrap().1.contains("cannot join"));
}

#[test]
fn a_metric_that_would_need_a_second_pass_is_left_out_of_a_stream() {
    let selection = select(&of("GH100", Collection::Samples), &["sm__throughput", "default"]);
    assert!(selection.missing.iter().any(|(_, why)| matches!(why, Error::NeedsSecondPass { .. })));
    assert!(names(&selection).contains(&"dram_read_bytes"));
}

#[test]
fn a_users_formula_can_name_nvidias_metrics() {
    let mut catalog = of("GH100", Collection::Ranges);
    let text = "counter traffic = dram__bytes_read.sum + dram_write_bytes\nunit bytes";
    catalog.define("own", text).unwrap();
    let plan = Plan::new(&catalog, catalog.find_all(["traffic"]).unwrap(), &PlanOptions::default());
    assert_eq!(plan.unwrap().evaluate(&[3.0, 4.0], ZeroDivision::Unavailable), [7.0]);
}

#[test]
fn flops_count_each_of_a_chips_floating_point_tensor_paths_once() {
    for chip in ["TU104", "GA100", "GA102", "AD102", "GH100", "GB100", "GB202"] {
        let catalog = of(chip, Collection::Ranges);
        let is_path = |name: &&str| {
            let rest = name.strip_prefix("sm__ops_path_tensor_src_");
            rest.is_some_and(|it| {
                !["int", "sparsity", "realtime"].iter().any(|not| it.contains(not))
            })
        };
        let mut paths: Vec<_> =
            catalog.counters().iter().map(|it| it.name()).filter(is_path).collect();
        let mut counted = catalog.inputs(&catalog.find("tensor_flops").unwrap());
        paths.sort();
        counted.sort();
        assert_eq!(counted, paths, "{chip}");
    }
}

#[test]
fn a_multiply_add_is_two_flops() {
    let selection = select(&of("GH100", Collection::Ranges), &["flops_per_s"]);
    let raw = selection.metrics.iter().map(|name| match name {
        _ if name.contains("ffma") => 3000.0,
        _ if name.contains("bf16") || name.contains("time") => 1000.0,
        _ => 0.0,
    });
    let values = selection.plan.evaluate(&raw.collect::<Vec<_>>(), ZeroDivision::Unavailable);
    assert_eq!(values[selection.columns[0].1], 7e9);
}
