//! Theoretical occupancy in reports.

use gputally_occupancy::rcp;
use gputally_report::Report;
use gputally_spool::*;
use serde_json::json;

use crate::common::*;
use crate::{json_of, output, table_of};

/// Blocks of 8 warps on sm_90, which has 64 warp slots, 32 block slots and 65,536 registers.
fn spool() -> Spool {
    let uses = |registers, dynamic_shared_bytes, shared_pool_bytes| Resources {
        registers: Some(registers),
        shared_bytes: Some(0),
        dynamic_shared_bytes: Some(dynamic_shared_bytes),
        shared_pool_bytes: Some(shared_pool_bytes),
        ..Resources::default()
    };
    Spool::of([
        run(Mode::Sampled, &[]),
        process(41, None),
        gpu(Api::Cuda, 1),
        metric(0, "achieved_occupancy_percent", "percent"),
        kernel_using(0, "_Z4widePfi", 500, uses(128, 0, 32 << 10)),
        kernel_using(1, "tiled", 9, uses(32, 63 << 10, 196 << 10)),
        work(2, WorkKind::Copy, "copy"),
        launch(0, 0, 300),
        launch(1, 300, 200),
        launch(2, 500, 100),
        launch(0, 600, 300),
        estimate(0, 0, sampled(18.0), 2),
    ])
}

#[test]
fn json_gives_the_blocks_that_each_limit_allows() {
    let json = json_of(&Report::new(spool().build()));
    let [wide, tiled, copy] = [0, 1, 2].map(|row| &json["rows"][row]["occupancy"]);
    // 128 registers for 256 threads are half the file; the reserved 1 KiB fits 32 times.
    let limits = json!({"warps": 8, "registers": 2, "shared": 32, "blocks": 32, "barriers": 64});
    assert_eq!(wide["limits"], limits);
    assert_eq!((&wide["occupancy"], &wide["achieved"]), (&json!(0.25), &json!(0.18)));
    assert_eq!(wide["limited_by"], json!(["registers"]));
    // 63 KiB and the reserved one fit three times into the pool that the driver chose.
    assert_eq!((&tiled["resident_groups"], &tiled["limited_by"]), (&json!(3), &json!(["shared"])));
    assert!(copy.is_null());
    assert_eq!(json["rows"][0]["resources"]["registers"], 128);
}

#[test]
fn the_table_shows_achieved_beside_theoretical_and_the_limiter() {
    let table = table_of(&Report::new(spool().build()));
    assert!(table.contains("~18/25% reg\n") && table.contains("-/38% smem\n"), "{table}");
}

#[test]
fn an_occupancy_file_reads_back_with_every_field_equal() {
    let spool = spool();
    let profile = spool.build();
    let text = output(|out| gputally_report::rcp::write(&profile, out));
    let file = rcp::File::parse(text.as_bytes()).unwrap();
    assert_eq!(output(|out| file.write(out)), text);
    assert_eq!(
        (&*file.application, &*file.arguments, file.missing_dispatches),
        ("python", "train.py", 0)
    );
    let [wide, tiled, again] = &file.dispatches[..] else { panic!("{text}") };
    let summary = profile.summary();
    let answer = gputally_report::occupancy::of(summary, &summary.rows[0]).unwrap();
    let mut expected = rcp::Dispatch::new(&answer, "wide(float*, int)", "Test GPU");
    (expected.thread, expected.compute_units, expected.global_size) = (41, 132, 500 * 256);
    assert_eq!((wide, again), (&expected, &expected));
    assert_eq!((wide.vgprs, wide.vgpr_limited_waves, wide.occupancy_percent), (128, 16, 25.0));
    assert_eq!((tiled.lds_bytes, tiled.lds_limited_waves), (63 << 10, 24));
}
