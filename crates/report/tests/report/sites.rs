//! Sites in each output, from stacks as the probes declare them.

use std::io::Read;

use gputally_profile::{ByCode, Grouping};
use gputally_report::{Report, Rows, folded, pprof};
use gputally_spool::*;
use serde_json::{Value as Json, json};

use crate::common::*;
use crate::{json_of, output, table_of};

const TORCH: &str = "/venv/lib/python3.12/site-packages/torch/nn/functional.py";

fn ran(work: u32, stack: Option<u32>, duration_ns: u64, counts: &[(u32, u64)]) -> Record {
    let counts = counts.iter().map(|&(metric, count)| (MetricId(metric), count)).collect();
    Record::Ran(Ran { stack: stack.map(StackId), counts, ..plain_launch(work, 0, duration_ns) })
}

/// `gemm` runs twice for 100 ns under `attention`, once for 700 ns under `mlp`, and once for 50 ns
/// in the backward pass of `attention`. `fill` has no stack.
fn model(pid: u32) -> Spool {
    let backward = Frame { id: StackId(6), caller: Some(StackId(5)), code: Code::Backward };
    Spool::of([
        process(pid, None),
        gpu(Api::Cuda, 1),
        metric(0, "loads", "count"),
        kernel(0, "gemm", 1),
        kernel(1, "fill", 1),
        frame(0, None, "/app/train.py", 40, "step"),
        frame(1, Some(0), "/app/model.py", 7, "attention"),
        frame(2, Some(1), TORCH, 900, "linear"),
        frame(3, Some(0), "/app/model.py", 12, "mlp"),
        frame(4, Some(3), TORCH, 900, "linear"),
        frame(5, None, "/app/train.py", 41, "step"),
        Record::Frame(Box::new(backward)),
        frame(7, Some(6), "/app/train.py", 40, "step"),
        frame(8, Some(7), "/app/model.py", 7, "attention"),
        ran(0, Some(2), 100, &[(0, 10)]),
        ran(0, Some(2), 100, &[(0, 10)]),
        ran(0, Some(4), 700, &[(0, 70)]),
        ran(0, Some(8), 50, &[(0, 5)]),
        ran(1, None, 30, &[(0, 3)]),
    ])
}

fn fields(list: &Json, names: &[&str]) -> Json {
    let pick =
        |item: &Json| Json::from_iter(names.iter().map(|it| item.pointer(it).unwrap().clone()));
    list.as_array().unwrap().iter().map(pick).collect()
}

fn by_code(spool: &Spool, by: ByCode) -> Json {
    json_of(&Report::merged(spool.build(), &[], Rows::Code(by)).unwrap())
}

#[test]
fn each_site_has_its_own_calls_time_and_counters() {
    let rows = &json_of(&Report::new(model(1).build()))["rows"];
    let names =
        ["/file", "/line", "/function", "/backward", "/calls", "/time_ns", "/metrics/loads"];
    assert_eq!(
        fields(&rows[0]["sites"], &names),
        json!([
            ["/app/model.py", 12, "mlp", false, 1, 700, 70],
            ["/app/model.py", 7, "attention", false, 2, 200, 10],
            ["/app/model.py", 7, "attention", true, 1, 50, 5],
        ])
    );
    assert_eq!(
        fields(&rows[0]["sites"][0]["stack"], &["/function", "/origin"]),
        json!([["step", "user"], ["mlp", "user"], ["linear", "library"]])
    );
    assert_eq!(fields(&rows[1]["sites"], &["/line", "/calls", "/stack"]), json!([[null, 1, []]]));
}

#[test]
fn launches_that_are_untimed_or_have_no_stack_still_add_up() {
    let untimed = Ran { stack: Some(StackId(1)), span: None, ..plain_launch(0, 0, 0) };
    let spool = Spool::of([
        process(1, None),
        gpu(Api::Cuda, 1),
        kernel(0, "k", 1),
        frame(0, None, "a.py", 1, "f"),
        frame(1, None, "a.py", 2, "f"),
        ran(0, Some(0), 300, &[]),
        ran(0, None, 100, &[]),
        Record::Ran(untimed),
    ]);
    let sites = &json_of(&Report::new(spool.build()))["rows"][0]["sites"];
    assert_eq!(fields(sites, &["/line", "/calls"]), json!([[1, 1], [2, 1], [null, 1]]));
    let known = sites[1]["quality"]["time_ns"].as_str().unwrap();
    assert!(known.starts_with("sampled: the mean of all"), "{known}");
}

#[test]
fn a_sum_that_only_the_row_has_is_divided_by_time_and_says_so() {
    let spool = model(1);
    let read = [metric(0, "dram_read_bytes", "bytes"), estimate(0, 0, sampled(475.0), 4)];
    spool.file("sampler", [gpu(Api::Cuda, 1), kernel(0, "gemm", 1)].into_iter().chain(read));
    let sites = &json_of(&Report::new(spool.build()))["rows"][0]["sites"];
    for (site, bytes) in sites.as_array().unwrap().iter().zip([1400.0, 200.0, 100.0]) {
        assert_eq!(site["metrics"]["dram_read_bytes"].as_f64().unwrap().round(), bytes);
        assert!(
            site["quality"]["dram_read_bytes"].as_str().unwrap().ends_with("proportion to time")
        );
    }
}

#[test]
fn merged_profiles_join_their_equal_stacks() {
    let (first, second) = (model(1), model(2));
    let others = [second.build().path().to_owned()];
    let report = Report::merged(first.build(), &others, Rows::Work(Grouping::Shape)).unwrap();
    let sites = fields(&json_of(&report)["rows"][0]["sites"], &["/calls", "/time_ns"]);
    assert_eq!(sites, json!([[2, 1400], [4, 400], [2, 100]]));
}

#[test]
fn the_table_has_each_rows_main_line() {
    let table = table_of(&Report::new(model(1).build()));
    let line = table.lines().find(|line| line.starts_with("gemm")).unwrap();
    assert!(line.ends_with("model.py:12 +2"), "{table}");
}

#[test]
fn rows_by_line_keep_forward_and_backward_apart() {
    assert_eq!(
        fields(&by_code(&model(1), ByCode::Line)["rows"], &["/name", "/calls", "/total_time_ns"]),
        json!([
            ["model.py:12", 1, 700],
            ["model.py:7", 2, 200],
            ["model.py:7 (backward)", 1, 50],
            ["(no line)", 1, 30],
        ])
    );
}

#[test]
fn rows_by_function_divide_the_time_and_regions_hold_all_within_a_function() {
    let times = |list: &Json| fields(list, &["/name", "/total_time_ns"]);
    let report = by_code(&model(1), ByCode::Function(9));
    assert_eq!(
        times(&report["rows"]),
        json!([
            ["step / mlp", 700],
            ["step / attention", 200],
            ["step / attention (backward)", 50],
            ["(no line)", 30],
        ])
    );
    assert_eq!(
        times(&report["regions"]).as_array().unwrap()[..2],
        [json!(["step", 950]), json!(["linear", 900])]
    );
    assert_eq!(times(&by_code(&model(1), ByCode::Function(1))["rows"])[0], json!(["step", 900]));
}

#[test]
fn files_of_one_name_stay_apart() {
    let spool = Spool::of([
        process(1, None),
        gpu(Api::Cuda, 1),
        kernel(0, "k", 1),
        frame(0, None, "/app/text/model.py", 5, "run"),
        frame(1, None, "/app/image/model.py", 5, "run"),
        ran(0, Some(0), 2, &[]),
        ran(0, Some(1), 1, &[]),
    ]);
    let names = |by| fields(&by_code(&spool, by)["rows"], &["/name"]);
    assert_eq!(names(ByCode::Line), json!([["text/model.py:5"], ["image/model.py:5"]]));
    assert_eq!(
        names(ByCode::Function(9)),
        json!([["run (text/model.py:1)"], ["run (image/model.py:1)"]])
    );
}

#[test]
fn folded_stacks_give_nanoseconds_by_stack() {
    assert_eq!(
        output(|out| folded::write(&Report::new(model(1).build()), out)),
        "fill 30\n\
         step (train.py:40);attention (model.py:7);linear (functional.py:900);gemm 200\n\
         step (train.py:40);mlp (model.py:12);linear (functional.py:900);gemm 700\n\
         step (train.py:41);(backward of);step (train.py:40);attention (model.py:7);gemm 50\n"
    );
}

#[test]
#[ignore = "needs Go's pprof: run scripts/test --all"]
fn pprof_reads_the_time_of_each_line() {
    let (spool, mut bytes) = (model(1), Vec::new());
    pprof::write(&Report::new(spool.build()), &mut bytes).unwrap();
    std::fs::write(spool.path("gpu.pprof"), bytes).unwrap();
    let mut go = std::process::Command::new("go");
    let top = gputally_testkit::run(
        go.args(["tool", "pprof", "-top", "-lines", "-unit=ns"]).arg(spool.path("gpu.pprof")),
    );
    let cumulative = |end: &str| {
        let line = top.lines().find(|line| line.ends_with(end)).unwrap_or_else(|| panic!("{top}"));
        line.split_whitespace().nth(3).unwrap()
    };
    let ends = ["gemm", "mlp /app/model.py:12", "attention /app/model.py:7"];
    assert_eq!(ends.map(cumulative), ["950ns", "700ns", "250ns"]);
}

#[test]
fn files_and_functions_stay_text() {
    const ODD: &str = "a;b 9\n\u{1b}[31m";
    let head = [process(1, None), gpu(Api::Cuda, 1), kernel(0, "k", 1)];
    let spool =
        Spool::of(head.into_iter().chain([frame(0, None, ODD, 1, ODD), ran(0, Some(0), 5, &[])]));
    let report = Report::new(spool.build());
    assert_eq!(json_of(&report)["rows"][0]["sites"][0]["file"], ODD);
    let stacks = output(|out| folded::write(&report, out));
    assert_eq!((stacks.lines().count(), stacks.matches(';').count()), (1, 1), "{stacks}");

    let (mut packed, mut unpacked) = (Vec::new(), Vec::new());
    pprof::write(&report, &mut packed).unwrap();
    flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut unpacked).unwrap();
    let grouped = [ByCode::Line, ByCode::Function(9)]
        .map(|by| table_of(&Report::merged(spool.build(), &[], Rows::Code(by)).unwrap()));
    for text in [stacks, table_of(&report), String::from_utf8_lossy(&unpacked).into()]
        .iter()
        .chain(&grouped)
    {
        assert!(text.contains(r"b 9\n\u{1b}[31m") && !text.contains("\u{1b}["), "{text}");
    }
}

#[test]
fn stacks_that_lead_in_a_circle_are_damage() {
    let spool = model(1);
    let path = spool.build().path().to_owned();
    let mut sqlite = std::process::Command::new("sqlite3");
    gputally_testkit::run(sqlite.arg(&path).arg("UPDATE stacks SET caller = 2 WHERE id = 0"));
    let error = gputally_profile::Profile::open(&path).unwrap_err().to_string();
    assert!(error.contains("damaged"), "{error}");
}
