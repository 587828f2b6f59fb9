//! Searching and describing.

use serde_json::json;

use crate::{json, names, refusal, text};

#[test]
fn the_queries_are_29_counters_with_both_names() {
    let listing = json(&["counters", "--arch", "queries"]);
    let rows = listing["rows"].as_array().unwrap();
    assert_eq!(rows.len(), 29);
    let fragments = rows.iter().find(|row| row["name"] == "fragment_invocations").unwrap();
    assert_eq!(fragments["gpa_name"], "PSINVOCATIONS");
    assert_eq!(
        (&fragments["source"], &fragments["data_type"]),
        (&json!("software"), &json!("uint64"))
    );
}

#[test]
fn a_name_in_any_case_is_described_with_its_formula_and_inputs() {
    let shown = text(&["counters", "l2cachehit", "--arch", "GFX11"]);
    assert!(shown.contains("L2CacheHitCount / L2CacheRequestCount * 100"), "{shown}");
    assert!(shown.contains("GL2C.REQ, GL2C.MISS"), "{shown}");
    assert_eq!(names(&["GPUTIME", "--arch", "gfx12"])[0], "time_ns");
}

#[test]
fn words_and_wildcards_narrow_the_list() {
    assert_eq!(names(&["l*hit", "--arch", "gfx11"]), ["L0CacheHit", "L1CacheHit", "L2CacheHit"]);
    assert_eq!(names(&["pcie moved", "--arch", "gfx11"]), ["PcieBytes"]);
    assert_eq!(names(&["pcie", "moved", "--arch", "gfx11"]), ["PcieBytes"]);
}

#[test]
fn a_name_of_another_source_is_refused_with_its_own() {
    let message = refusal(&["counters", "time_ns", "--source", "derived", "--arch", "queries"]);
    assert!(message.contains("time_ns is a software counter"), "{message}");
}

#[test]
fn a_product_stands_for_its_target() {
    let listing = json(&["counters", "--arch", "RX 7900 XTX"]);
    assert_eq!(listing["target"], "AMD gfx1100 (gfx11, 96 compute units)");
    let listing = json(&["counters", "--arch", "MI300A"]);
    assert_eq!(listing["target"], "AMD gfx942 (MI300A, 228 compute units)");
    // Five events of the L2 cache, which counts four at a time.
    let plan = json(&["plan", "--arch", "1002:74a1", "--counters", "FETCH_SIZE,WRITE_SIZE"]);
    assert_eq!(plan["pass_count"], 2);
    assert!(refusal(&["counters", "--arch", "MI100"]).contains("no counters for --arch gfx908"));
}

#[test]
fn a_miss_on_a_device_without_hardware_counters_says_why_it_has_none() {
    let message = refusal(&["counters", "dram_read_bytes", "--device", "opencl"]);
    assert!(message.contains("It has no hardware counters: "), "{message}");
}

#[test]
fn each_source_lists_only_its_own() {
    for (source, one) in
        [("derived", "GPUBusy"), ("hardware", "TA.BUSY"), ("software", "samples_passed")]
    {
        let listing = json(&["counters", "--arch", "gfx10", "--source", source]);
        let rows = listing["rows"].as_array().unwrap();
        assert!(rows.iter().all(|row| row["source"] == source));
        assert!(rows.iter().any(|row| row["name"] == one));
    }
}

#[test]
fn a_pci_id_picks_the_chip() {
    let target = |arch| json(&["counters", "--arch", arch])["target"].clone();
    assert_eq!(target("1002:744C:cc"), "AMD gfx1100 (gfx11, 84 compute units)");
    assert_eq!(target("0x7590"), "AMD gfx1200 (gfx12, 32 compute units)");
    assert!(refusal(&["counters", "--arch", "1002:67df"]).contains("0x67df"));
}

#[test]
fn an_unknown_counter_gets_near_names() {
    let message = refusal(&["counters", "L2CachHit", "--arch", "gfx11"]);
    assert!(message.contains("did you mean L2CacheHit"), "{message}");
}

#[test]
fn an_unknown_architecture_gets_those_that_there_are() {
    let message = refusal(&["counters", "--arch", "gfx906"]);
    assert!(message.contains("gfx906") && message.contains("gfx1201"), "{message}");
}
