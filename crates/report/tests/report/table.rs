use gputally_report::{Report, table, text, units};
use gputally_spool::*;

use crate::common::*;
use crate::{output, table_of};

/// The fields of the first line that starts with `name`.
fn fields<'a>(table: &'a str, name: &str) -> Vec<&'a str> {
    let line = table.lines().find(|line| line.starts_with(name)).expect(table);
    line.split("  ").map(str::trim).filter(|field| !field.is_empty()).collect()
}

#[test]
fn a_row_shows_its_time_its_traffic_against_the_peak_and_the_asked_counter() {
    let table = table_of(&Report::new(everything().build()));
    println!("{table}");
    // 3 GB in 1 ms is 75% of 4 TB/s; 2 ms is 91% of 2.204 ms.
    let expected = ["blur", "1024", "2", "2.00 ms", "91%", "1.00 ms", "~3.00 GB", "~75%", "~0%"];
    assert_eq!(fields(&table, "blur")[..9], expected);
    assert_eq!(fields(&table, "blur").last(), Some(&"42%"));
    assert!(table.contains("4 launches took 2.20 ms on the GPU"), "regions are left out");
    assert!(table.contains("DRAM peak 4.00 TB/s"));
}

#[test]
fn what_was_not_measured_is_a_dash_with_its_reason() {
    let table = table_of(&Report::new(everything().build()));
    assert_eq!(fields(&table, "scale<float>")[6..9], ["-", "-", "-"]);
    assert!(table.contains("instructions: this chip cannot sample it"));
    assert!(table.contains("~ sampled"));
    assert!(table.contains("Note: the sampler was busy for 1 s\n Fix: stop dcgm"));
}

#[test]
fn the_hottest_line_adds_up_its_instructions() {
    let table = table_of(&Report::new(everything().build()));
    let lines = &table[table.find("Hottest lines").unwrap()..];
    assert_eq!(
        fields(lines, "blur"),
        ["blur", "blur.cu:12", "80%", "long_scoreboard 75%, selected 25%"]
    );
}

#[test]
fn many_counters_and_long_names_stay_within_the_width() {
    let counters: Vec<_> =
        (0..12).map(|n| format!("sm__counter_number_{n}.avg.pct_of_peak")).collect();
    let asked: Vec<_> = counters.iter().map(String::as_str).collect();
    let mut records = vec![run(Mode::Exact, &asked), gpu(Api::Cuda, 1)];
    records.extend([kernel(0, &"漢x".repeat(400_000), 1), launch(0, 0, 10)]);
    for (id, name) in (0..).zip(&counters) {
        let value = gputally_profile::Value::exact(f64::from(7000 + id));
        records.extend([metric(id, name, "count"), estimate(0, id, value, 1)]);
    }
    let report = Report::new(Spool::of(records).build());
    for width in [80, 120] {
        let options = table::Options { width, ..Default::default() };
        let table = output(|out| table::write(&report, options, out));
        assert!(table.lines().all(|line| text::width(line) <= width), "{table}");
        assert!((7000..7012).all(|value| table.contains(&value.to_string())), "{table}");
    }
}

#[test]
fn escape_codes_do_not_reach_the_terminal() {
    let evil = "\x1b[2J\u{9b}1m\u{202e}a\nb";
    let spool = Spool::of([
        gpu(Api::Vulkan, 1),
        work(0, WorkKind::Draw, evil),
        launch(0, 0, 10),
        instruction(evil, 0, 1, &[(evil, 1)]),
        Record::Notice(Notice::new(evil, evil)),
    ]);
    let table = table_of(&Report::new(spool.build()));
    assert!(!table.contains(['\x1b', '\u{9b}', '\u{202e}']));
    assert!(table.contains(r"\u{1b}[2J\u{9b}1m\u{202e}a\nb"));
}

#[test]
fn rows_past_the_top_are_counted() {
    let rows = (0..25)
        .flat_map(|id| [kernel(id, &format!("k{id}"), 1), launch(id, 0, 100 + u64::from(id))]);
    let table =
        table_of(&Report::new(Spool::of([gpu(Api::Cuda, 1)].into_iter().chain(rows)).build()));
    assert!(table.contains("\nk5 ") && !table.contains("\nk4 "), "{table}");
    assert!(table.contains("5 more rows, 510 ns in all"));
}

#[test]
fn a_run_without_gpu_work_says_so() {
    let table = table_of(&Report::new(Spool::of([run(Mode::Sampled, &[])]).build()));
    assert_eq!(table, "python train.py\nNo GPU work was recorded\n");
}

#[test]
fn a_run_with_only_a_region_is_not_called_empty() {
    let records = [gpu(Api::Vulkan, 1), work(0, WorkKind::Region, "upload"), launch(0, 0, 10)];
    let table = table_of(&Report::new(Spool::of(records).build()));
    assert!(table.contains("Only regions were recorded") && table.contains("\nupload"), "{table}");
}

#[test]
fn that_a_region_of_draws_has_no_threads_needs_no_explaining() {
    let (metric, reason) = ("compute_invocations".into(), Reason::OnlyDispatches);
    let lack = Record::Unavailable(Unavailable { device: DeviceId(0), metric, reason });
    let records = [gpu(Api::Vulkan, 1), lack, work(0, WorkKind::Region, "sky"), launch(0, 0, 10)];
    let table = table_of(&Report::new(Spool::of(records).build()));
    assert!(!table.contains("compute_invocations"), "{table}");
}

#[test]
fn numbers_have_three_digits_and_a_small_one_is_not_zero() {
    assert_eq!(
        [999.4, 999.6, 12_345.0, 7.2e12].map(units::time),
        ["999 ns", "1.00 µs", "12.3 µs", "7200 s"]
    );
    assert_eq!([0.0, 36.0, 0.004, 16_777_216.0].map(units::count), ["0", "36", "4.0e-3", "16.8M"]);
    assert_eq!([0.0, 0.01, 9.96, 100.0].map(units::percent), ["0%", "<0.1%", "10%", "100%"]);
    let unit = gputally_core::Unit::BytesPerSecond.to_string();
    assert_eq!(units::quantity(2.5e12, &unit), "2.50 TB/s");
    assert_eq!(units::whole(1_002_003), "1,002,003");
}

#[test]
fn a_set_gives_each_of_its_metrics_a_column_and_a_single_counter_only_itself() {
    let table = |asked| {
        let head = [run(Mode::Exact, &[asked]), gpu(Api::Cuda, 1), kernel(0, "k", 1)];
        let values = [("hits", 7001.0), ("misses", 7002.0)].into_iter().zip(0..);
        let values = values.flat_map(|((name, value), id)| {
            [metric(id, name, "count"), estimate(0, id, sampled(value), 1)]
        });
        let records = head.into_iter().chain([launch(0, 0, 10)]).chain(values);
        let table = table_of(&Report::new(Spool::of(records).build()));
        ["7001", "7002"].map(|value| table.contains(value))
    };
    assert_eq!([table("memory"), table("hits")], [[true, true], [true, false]]);
}
