//! Parquet files and Perfetto traces, as other projects' readers see them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use gputally_profile::Grouping;
use gputally_report::{Report, Rows, parquet, perfetto};
use gputally_spool::*;
use serde_json::{Value as Json, json};

use crate::common::*;
use crate::json_of;

/// What one of the scripts in `readers/` prints.
fn read(script: &str, arguments: &[&Path]) -> Json {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/readers").join(script);
    let output = gputally_testkit::python().arg(script).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Two nodes of two ranks. Rank 2's `gemm` takes 1.5 ms and the others' 1 ms, ten times over; each
/// then waits in an all-reduce until 2 ms are up. Only the second node sampled its memory traffic.
fn nodes() -> [Spool; 2] {
    [0, 1].map(|node| {
        let spool = Spool::of([run(Mode::Sampled, &[])]);
        for rank in [2 * node, 2 * node + 1] {
            let gemm_ns = if rank == 2 { 1_500_000 } else { 1_000_000 };
            let mut records = vec![process(rank + 1, Some(rank)), gpu(Api::Cuda, rank as u8)];
            records.extend([kernel(0, "gemm", 132), kernel(1, "ncclDevKernel_AllReduce", 8)]);
            for step_ns in (0..10).map(|step| step * 2_000_000) {
                records.push(launch(0, step_ns, gemm_ns));
                records.push(launch(1, step_ns + gemm_ns, 2_000_000 - gemm_ns));
            }
            if node == 1 {
                records.extend([
                    metric(0, "dram_read_bytes", "bytes"),
                    metric(1, "l2.hit", "percent"),
                ]);
                records.push(estimate(0, 0, sampled(3e9), 10));
            }
            spool.file("probe", records);
        }
        spool
    })
}

/// Exports each node's rows and launches as the manual does, and gives the folder of them.
fn export(nodes: &[Spool; 2]) -> PathBuf {
    let folder = nodes[0].path("");
    for (node, spool) in nodes.iter().enumerate() {
        let create = |kind: &str| {
            fs::create_dir_all(folder.join(kind)).unwrap();
            File::create(folder.join(format!("{kind}/{node}.parquet"))).unwrap()
        };
        let report = Report::new(spool.build());
        parquet::write_rows(&report, create("rows")).unwrap();
        parquet::write_launches(&report, create("launches")).unwrap();
    }
    folder
}

fn merged(nodes: &[Spool; 2]) -> Report {
    let first = gputally_capture::open(&nodes[0].folder()).unwrap();
    Report::merged_by(
        gputally_capture::open,
        first,
        &[nodes[1].folder()],
        Rows::Work(Grouping::Shape),
    )
    .unwrap()
}

fn check_the_manuals_queries(engine: &str) {
    let nodes = nodes();
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/clusters.md");
    let answers = read("queries.py", &[Path::new(engine), &manual, &export(&nodes)]);
    let nccl = "ncclDevKernel_AllReduce";
    assert_eq!(answers[0], json!([["gemm", 40, 45.0, 60.0], [nccl, 40, 35.0, null]]));
    assert_eq!(answers[1][0], json!([2, "node", 15.0, 5.0]));
    assert_eq!(answers[2][0], json!(["gemm", 2, 1.5]));
    assert_eq!(answers[3][0], json!(["gemm", 40, 1000.0, 1500.0]));
}

#[test]
fn merged_profiles_give_the_jobs_totals_and_name_the_slow_rank() {
    let nodes = nodes();
    let report = merged(&nodes);
    let json = json_of(&report);
    assert_eq!((&json["rows"][0]["calls"], &json["slow_rank"]), (&json!(40), &json!(2)));
    assert_eq!(json["rows"][0]["total_time_ns"], 45_000_000);
    let table = crate::table_of(&report);
    assert!(table.contains("4 × Test GPU") && table.contains("2 profiles merged"), "{table}");
    assert!(table.contains("rank 2 on node: its own GPU work takes 15.0 ms"), "{table}");
}

#[test]
#[ignore = "needs DuckDB: run scripts/test --all"]
fn duckdb_answers_the_manuals_queries() {
    check_the_manuals_queries("duckdb");
}

#[test]
#[ignore = "needs Spark: run scripts/test --all"]
fn spark_answers_the_manuals_queries() {
    check_the_manuals_queries("spark");
}

#[test]
#[ignore = "needs pyarrow: run scripts/test --all"]
fn pyarrow_reads_the_tables_totals_and_nulls() {
    let nodes = nodes();
    let (report, path) = (merged(&nodes), nodes[0].path("all.parquet"));
    parquet::write_rows(&report, File::create(&path).unwrap()).unwrap();
    let records = read("records.py", &[&path]);
    let records = records.as_array().unwrap();
    let sum = |column| records.iter().map(|it| it[column].as_f64().unwrap()).sum::<f64>();
    assert_eq!((sum("calls"), sum("total_time_ns")), (80.0, report.summary.total_time_ns()));
    let gemm = |rank| records.iter().find(|it| it["rank"] == rank && it["name"] == "gemm").unwrap();
    assert_eq!(
        (&gemm(0)["dram_read_bytes"], &gemm(2)["dram_read_bytes"]),
        (&json!(null), &json!(3e9))
    );
    assert_eq!(gemm(2)["dram_read_bytes_quality"], "sampled");
    assert_eq!((&gemm(2)["grid_x"], &gemm(2)["occupancy"]), (&json!(132), &json!(1.0)));
}

#[test]
#[ignore = "needs pyarrow: run scripts/test --all"]
fn grouped_by_name_a_process_has_one_record_for_all_of_a_kernels_shapes() {
    let shapes = [kernel(0, "k", 1), kernel(1, "k", 2), launch(0, 0, 10), launch(1, 10, 30)];
    let spool = Spool::of([gpu(Api::Cuda, 1)].into_iter().chain(shapes));
    let report = Report::merged(spool.build(), &[], Rows::Work(Grouping::Name)).unwrap();
    parquet::write_rows(&report, File::create(spool.path("names")).unwrap()).unwrap();
    let records = read("records.py", &[&spool.path("names")]);
    let fields = ["calls", "time_ns", "grid_x"].map(|column| &records[0][column]);
    assert_eq!((json!(fields), records.get(1)), (json!([2, 20.0, null]), None));
}

#[test]
#[ignore = "needs pyarrow: run scripts/test --all"]
fn an_empty_profile_is_a_parquet_file_without_records() {
    let spool = Spool::of([run(Mode::Sampled, &[])]);
    let path = spool.path("empty.parquet");
    parquet::write_rows(&Report::new(spool.build()), File::create(&path).unwrap()).unwrap();
    assert_eq!(read("records.py", &[&path]), json!([]));
}

#[test]
#[ignore = "needs Perfetto's schema: run scripts/test --all"]
fn perfettos_schema_reads_slices_that_overlap_ranges_and_counters() {
    let spool = everything();
    let crossing = [launch(0, 100, 50), launch(0, 120, 50), launch(0, 150, 0), launch(0, 90, 5)];
    spool.file("second", [gpu(Api::Cuda, 1), kernel(0, "crossing", 1)].into_iter().chain(crossing));
    let path = spool.path("trace");
    perfetto::write(&Report::new(spool.build()), &mut File::create(&path).unwrap()).unwrap();
    let trace = read("trace.py", &[&path]);
    let slices = |name: &str| {
        Vec::from_iter(trace["slices"].as_array().unwrap().iter().filter(|it| it["name"] == name))
    };
    let times = |name| {
        let number = |slice: &Json, key| slice[key].as_u64().unwrap();
        Vec::from_iter(
            slices(name).iter().map(|it| (number(it, "start") - START_NS, number(it, "length"))),
        )
    };
    assert_eq!(times("blur"), [(300_000, 900_000), (2_000_000, 1_100_000)]);
    assert_eq!(times("crossing"), [(90, 5), (100, 50), (150, 0), (120, 50)]);
    assert_eq!(times("forward"), [(500, 3_000_000)]);
    assert_eq!(slices("blur")[0]["track"], "python 41 node/GPU 0 queue 7");
    assert_eq!(slices("blur")[0]["arguments"]["range"], "step / forward");
    assert_eq!(slices("blur")[0]["arguments"]["name"], "blur(float*, int)");
    let values = |name| Vec::from_iter(points(&trace, name).into_iter().map(|it| it.1));
    assert_eq!(values("dram_read_bytes/s, node GPU 0"), [1.5e12, 0.5e12, 0.0]);
    assert_eq!(values("tensor_active_percent, node GPU 0"), [12.5, 12.5, 0.0]);
    // The samples end after 2 ms, and the last launch after 3.1.
    assert_eq!(times("not sampled"), [(2_000_000, 1_100_000)]);
}

#[test]
#[ignore = "needs Perfetto's schema: run scripts/test --all"]
fn a_trace_links_calls_to_their_launches_and_has_the_waits_and_the_memory() {
    let call = |id, kind, line, after_ns, duration_ns| {
        let (id, span, stack) = (CallId(id), span(after_ns, duration_ns), Some(StackId(line)));
        Record::Call(Call { id, thread: 5, span, kind, stack, scope: None, added_ns: 0 })
    };
    let ran = |call, after_ns| {
        Record::Ran(Ran { call: Some(CallId(call)), ..plain_launch(0, after_ns, 10_000) })
    };
    let spool = Spool::of([
        run(Mode::Sampled, &[]),
        process(41, None),
        gpu(Api::Cuda, 1),
        kernel(0, "blur", 1),
        frame(3, None, "/app/train.py", 3, "step"),
        frame(9, None, "/app/train.py", 9, "load"),
        Record::MemoryInUse(MemoryInUse { device: DeviceId(0), at_ns: START_NS, bytes: 4096 }),
        call(0, CallKind::Timed(Some(1)), 3, 0, 2000),
        ran(0, 2000),
        call(1, CallKind::Sample, 9, 500_000, 0),
        call(2, CallKind::Timed(Some(2)), 3, 1_000_000, 2000),
        ran(2, 1_002_000),
        ran(2, 1_012_000),
    ]);
    let path = spool.path("trace");
    perfetto::write(&Report::new(spool.build()), &mut File::create(&path).unwrap()).unwrap();
    let trace = read("trace.py", &[&path]);
    let on = |track: &str| {
        let is_on = |it: &&Json| it["track"] == format!("python 41 node/{track}");
        Vec::from_iter(trace["slices"].as_array().unwrap().iter().filter(is_on))
    };
    let (calls, launches) = (on("Calls of thread 5"), on("GPU 0 queue 7"));
    assert_eq!((calls.len(), launches.len()), (2, 3));
    assert_ne!(calls[0]["begins"], calls[1]["begins"]);
    for (call, launch) in calls.iter().zip(launches) {
        assert_eq!(call["begins"][0].as_u64().unwrap(), launch["ends"][0]);
        assert_eq!(call["arguments"]["line"], "train.py:3 in step");
    }
    let wait = on("GPU 0 waits")[0];
    assert_eq!(wait["name"], "the host's own work: train.py:9 in load");
    assert_eq!((&wait["start"], &wait["length"]), (&json!(START_NS + 12_000), &json!(988_000)));
    let memory = points(&trace, "GPU 0 memory of process 41");
    assert_eq!(Vec::from_iter(memory.iter().map(|it| it.1)), [4096.0, 0.0]);
}

/// A counter track's times, from the run's start, and values.
fn points(trace: &Json, track: &str) -> Vec<(u64, f64)> {
    let point = |it: &Json| (it[0].as_u64().unwrap() - START_NS, it[1].as_f64().unwrap());
    trace["counters"][track].as_array().unwrap().iter().map(point).collect()
}

#[test]
#[ignore = "needs Perfetto's schema: run scripts/test --all"]
fn a_counter_holds_no_value_past_its_samples() {
    let sample = |after_ns, values: &[(u32, f32)]| {
        let values = values.iter().map(|&(id, value)| (MetricId(id), value)).collect();
        Record::Sample(Sample { device: DeviceId(0), span: span(after_ns, 10), values })
    };
    let many_counts = Vec::from_iter((2..42).map(|id| (id, u64::MAX >> 20)));
    let head = [run(Mode::Sampled, &[]), gpu(Api::Cuda, 1), kernel(0, "blur", 1)];
    let metrics = (0..42).map(|id| metric(id, &format!("m{id}"), "percent"));
    let spool = Spool::of(head.into_iter().chain(metrics).chain([
        counted(0, 200, &many_counts),
        sample(0, &[(0, 50.0), (1, 7.0)]),
        sample(10, &[(0, 60.0), (1, 8.0)]),
        sample(100, &[(0, 70.0)]),
        sample(110, &[(0, 80.0)]),
        sample(120, &[(0, 90.0), (1, 9.0)]),
    ]));
    let path = spool.path("trace");
    perfetto::write(&Report::new(spool.build()), &mut File::create(&path).unwrap()).unwrap();
    let trace = read("trace.py", &[&path]);
    let first =
        [(0, 50.0), (10, 60.0), (20, 0.0), (100, 70.0), (110, 80.0), (120, 90.0), (130, 0.0)];
    assert_eq!(points(&trace, "m0, node GPU 0"), first);
    let second = [(0, 7.0), (10, 8.0), (20, 0.0), (120, 9.0), (130, 0.0)];
    assert_eq!(points(&trace, "m1, node GPU 0"), second);
    let slices = trace["slices"].as_array().unwrap();
    let starting = |ns: u64| slices.iter().find(|it| it["start"] == START_NS + ns).unwrap();
    assert_eq!(
        (&starting(20)["name"], &starting(20)["length"]),
        (&json!("not sampled"), &json!(80))
    );
    assert_eq!(
        (&starting(100)["name"], &starting(100)["length"]),
        (&json!("m1 not sampled"), &json!(20))
    );
    let blur = slices.iter().find(|it| it["name"] == "blur").unwrap();
    assert_eq!(blur["arguments"]["m41"], u64::MAX >> 20, "an event may be long");
}
