//! Each rule against figures from arithmetic, for a GPU with 132 SMs at 1.98 GHz and 4 TB/s.

use gputally_profile::{Quality, Value};
use gputally_report::Report;
use gputally_report::findings::{self, Finding, terminal};
use gputally_spool::*;

use crate::common::*;

const MILLISECOND: u64 = 1_000_000;

/// In one millisecond: the bytes that DRAM can move, and the cycles of all the SMs.
const PEAK_BYTES: f64 = 4e9;
const SM_CYCLES: f64 = 132.0 * 1.98e6;

const CONFLICTS: &str = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum";
const WAVEFRONTS: &str = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum";
const SECTORS: &str = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum";
const REQUESTS: &str = "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum";

fn findings_of(api: Api, mode: Mode, records: impl IntoIterator<Item = Record>) -> Vec<Finding> {
    let head = [run(mode, &[]), process(1, None), gpu(api, 1)];
    findings::find(&Report::new(Spool::of(head.into_iter().chain(records)).build())).unwrap()
}

/// Of one launch of a millisecond, with these counters.
fn of_kernel(kernel: Record, counters: &[(&str, f64)]) -> Vec<Finding> {
    let values = counters.iter().zip(0..).flat_map(|(&(name, value), id)| {
        [metric(id, name, "count"), estimate(0, id, sampled(value), 1)]
    });
    findings_of(
        Api::Cuda,
        Mode::Sampled,
        [kernel, launch(0, 0, MILLISECOND)].into_iter().chain(values),
    )
}

/// The counters of a kernel that uses these shares of the DRAM and of the issue slots.
fn load(dram: f64, issue: f64) -> Vec<(&'static str, f64)> {
    vec![
        ("dram_read_bytes", 0.75 * dram * PEAK_BYTES),
        ("dram_write_bytes", 0.25 * dram * PEAK_BYTES),
        ("instructions", issue * 4.0 * SM_CYCLES),
    ]
}

fn with(
    mut counters: Vec<(&'static str, f64)>,
    name: &'static str,
    value: f64,
) -> Vec<(&'static str, f64)> {
    counters.push((name, value));
    counters
}

fn wide_kernel() -> Record {
    kernel(0, "blur", 100_000)
}

fn rules(findings: &[Finding]) -> Vec<&str> {
    findings.iter().map(|finding| finding.rule).collect()
}

/// Launches that start `period_ns` apart.
fn periodic(calls: u64, period_ns: u64, duration_ns: u64) -> impl Iterator<Item = Record> {
    let launches = (0..calls).map(move |call| launch(0, call * period_ns, duration_ns));
    [wide_kernel()].into_iter().chain(launches)
}

#[test]
fn a_kernel_near_the_drams_peak_is_bound_by_memory_and_can_gain_the_rest() {
    let found = of_kernel(wide_kernel(), &load(0.8, 0.1));
    assert_eq!(rules(&found), ["memory-bound"]);
    assert_eq!(found[0].evidence, "It moves 3.20 TB/s, which is 80% of the DRAM's peak.");
    assert_eq!((found[0].saving_ns, found[0].quality), (200_000.0, Quality::Sampled));
}

#[test]
fn a_kernel_is_bound_by_the_busiest_of_its_units() {
    let by_issue = of_kernel(wide_kernel(), &load(0.65, 0.9));
    assert_eq!(rules(&by_issue), ["compute-bound"]);
    assert_eq!(by_issue[0].evidence, "It uses the issue slots at 90% of their peak.");
    assert_eq!(
        by_issue[0].command.as_deref(),
        Some("gputally run --instructions -- python train.py")
    );

    let by_tensor = of_kernel(wide_kernel(), &with(load(0.2, 0.1), "tensor_active_percent", 75.0));
    assert_eq!(by_tensor[0].evidence, "It uses the tensor cores at 75% of their peak.");
}

#[test]
fn a_kernel_far_from_both_peaks_gets_the_command_that_tells_why() {
    let found = of_kernel(wide_kernel(), &load(0.15, 0.1));
    assert_eq!(rules(&found), ["far-from-peaks"]);
    let command = "gputally run --exact --counters memory,compute -- python train.py";
    assert_eq!((found[0].command.as_deref(), found[0].saving_ns), (Some(command), 750_000.0));
}

#[test]
fn a_command_that_could_not_be_pasted_is_left_to_the_reader() {
    let settle = |script: &str| {
        let command = vec!["python".into(), "-c".into(), script.into()];
        let head =
            [Record::Start(Box::new(Start { command, ..Start::default() })), gpu(Api::Cuda, 1)];
        let spool = Spool::of(head.into_iter().chain(periodic(100, MILLISECOND, 400_000)));
        findings::find(&Report::new(spool.build())).unwrap().remove(0).command.unwrap()
    };
    assert_eq!(settle("go('a')"), r"gputally run --nvtx -- python -c 'go('\''a'\'')'");
    assert_eq!(settle("a()\nb()"), "gputally run --nvtx -- PROGRAM");
}

#[test]
fn missing_counters_give_no_finding() {
    let hungry = Resources { registers: Some(255), shared_bytes: Some(0), ..Resources::default() };
    let suspect = || kernel_using(0, "sgemm", 100_000, hungry);
    assert_eq!(of_kernel(suspect(), &[]), []);
    assert_eq!(of_kernel(suspect(), &load(0.1, 0.1)[..2]), []);
    assert_eq!(of_kernel(suspect(), &load(0.9, 0.1)[1..]), []);

    let refused = [
        metric(0, "tensor_active_percent", "percent"),
        estimate(0, 0, Value::unavailable("no"), 0),
    ];
    let records = [suspect(), launch(0, 0, MILLISECOND)].into_iter().chain(refused);
    assert_eq!(findings_of(Api::Cuda, Mode::Sampled, records), []);
}

#[test]
fn a_grid_that_leaves_half_the_sms_empty_is_too_small_unless_other_work_fills_them() {
    let found = of_kernel(kernel(0, "blur", 33), &load(0.1, 0.1));
    assert_eq!((rules(&found), found[0].saving_ns), (vec!["small-grid"], 750_000.0));
    assert_eq!(of_kernel(kernel(0, "blur", 132), &[]), []);
    assert_eq!(of_kernel(kernel(0, "ncclDevKernel_AllReduce", 8), &[]), []);

    let overlapped = Record::Ran(Ran { overlapped: true, ..plain_launch(0, 0, MILLISECOND) });
    assert_eq!(findings_of(Api::Cuda, Mode::Sampled, [kernel(0, "blur", 33), overlapped]), []);
}

#[test]
fn low_occupancy_names_its_limiter_but_is_no_fault_near_a_peak() {
    // 256 threads of 128 registers take half of an SM's 65,536.
    let hungry = Resources { registers: Some(128), shared_bytes: Some(0), ..Resources::default() };
    let found = |counters: &[_]| of_kernel(kernel_using(0, "blur", 100_000, hungry), counters);
    let slow = found(&load(0.2, 0.1));
    assert_eq!(rules(&slow), ["low-occupancy"]);
    assert!(
        slow[0].evidence.starts_with(
            "It is at most 25% on sm_90: 16 of 64 warps per SM, limited by registers."
        ),
        "{slow:?}"
    );
    assert_eq!(rules(&found(&load(0.9, 0.1))), ["memory-bound"]);
}

#[test]
fn a_matrix_product_without_tensor_cores_is_found_by_its_name() {
    let found = |name, tensor| {
        of_kernel(kernel(0, name, 100_000), &with(load(0.1, 0.5), "tensor_active_percent", tensor))
    };
    assert_eq!(rules(&found("ampere_sgemm_128x64_nn", 0.0)), ["tensor-cores-unused"]);
    assert_eq!(found("ampere_h16816gemm_128x64_nn", 40.0), []);
    assert_eq!(found("convert_layout", 0.0), []);
}

#[test]
fn bank_conflicts_count_when_they_take_a_good_share_of_cycles_and_of_accesses() {
    let found = |conflicts: f64, all: f64| {
        of_kernel(
            wide_kernel(),
            &[(CONFLICTS, conflicts * SM_CYCLES), (WAVEFRONTS, all * SM_CYCLES)],
        )
    };
    let four_way = found(0.6, 0.8);
    assert_eq!((rules(&four_way), four_way[0].saving_ns), (vec!["bank-conflicts"], 600_000.0));
    assert!(four_way[0].evidence.contains("4.0 times as long"));
    assert_eq!(found(0.03, 0.04), []);
    assert_eq!(found(0.11, 0.9), []);
}

#[test]
fn a_sector_for_each_thread_is_uncoalesced_and_a_vector_load_is_not() {
    let found = |each: f64| of_kernel(wide_kernel(), &[(SECTORS, 1e8), (REQUESTS, 1e8 / each)]);
    assert_eq!(rules(&found(32.0)), ["uncoalesced"]);
    assert_eq!(found(16.0), []);
}

#[test]
fn a_stride_of_two_floats_is_told_from_a_vector_load_by_the_bytes_that_it_uses() {
    const USED: &str = "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct";
    let found = |each: f64, used| {
        of_kernel(wide_kernel(), &[(SECTORS, 1e8), (REQUESTS, 1e8 / each), (USED, used)])
    };
    for stride in [2.0, 3.0, 4.0] {
        let strided = found(4.0 * stride, 100.0 / stride);
        assert_eq!(rules(&strided), ["uncoalesced"]);
        assert!((strided[0].saving_ns / 1e6 - (1.0 - 1.0 / stride)).abs() < 1e-6);
    }
    let (vector, unaligned, broadcast) = (found(8.0, 100.0), found(5.0, 80.0), found(1.0, 12.5));
    assert_eq!([vector, unaligned, broadcast].concat(), []);
}

#[test]
fn a_pass_that_shades_each_pixel_many_times_has_overdraw() {
    let found = |fragments| {
        let records = [
            metric(0, "fragment_invocations", "count"),
            metric(1, "render_area_pixels", "count"),
            work(0, WorkKind::Draw, "smoke"),
            work(1, WorkKind::Region, "particles"),
            counted(0, MILLISECOND, &[(0, fragments)]),
            counted(1, MILLISECOND, &[(0, fragments), (1, 1000)]),
        ];
        findings_of(Api::Vulkan, Mode::Sampled, records)
    };
    let thick = found(8000);
    assert_eq!((rules(&thick), thick[0].name.as_deref()), (vec!["overdraw"], Some("particles")));
    assert_eq!(thick[0].saving_ns, 875_000.0);
    assert_eq!(found(1500), []);
}

#[test]
fn gaps_between_launches_mean_that_the_gpu_waits_for_the_host() {
    let found = findings_of(Api::Cuda, Mode::Sampled, periodic(1000, MILLISECOND, 400_000));
    assert_eq!(rules(&found), ["gpu-idle"]);
    assert!(found[0].evidence.contains("60% of the elapsed time"), "{found:?}");
    assert!((found[0].saving_ns / 600e6 - 1.0).abs() < 0.01);
}

#[test]
fn a_slow_start_is_not_a_wait_and_nor_are_the_gaps_that_measuring_makes() {
    let steady = (0..1000).map(|call| launch(0, (5000 + call) * MILLISECOND, 990_000));
    let after_a_pause = periodic(20, 100 * MILLISECOND, 400_000).chain(steady);
    assert_eq!(findings_of(Api::Cuda, Mode::Sampled, after_a_pause), []);
    assert_eq!(findings_of(Api::Cuda, Mode::Exact, periodic(1000, MILLISECOND, 400_000)), []);
}

#[test]
fn thousands_of_launches_of_microseconds_are_too_small() {
    let found = findings_of(Api::Cuda, Mode::Sampled, periodic(2000, 4000, 4000));
    assert_eq!((rules(&found), found[0].saving_percent), (vec!["tiny-launches"], 50.0));
    assert_eq!(findings_of(Api::Cuda, Mode::Sampled, periodic(20, 4000, 4000)), []);
}

#[test]
fn findings_are_ranked_by_saving_with_one_for_each_name_and_none_for_trifles() {
    let records = [
        [kernel(0, "wide", 66), launch(0, 0, 10 * MILLISECOND)],
        [kernel(1, "narrow\x1b[2J", 33), launch(1, 10 * MILLISECOND, 4 * MILLISECOND)],
        [kernel(2, "narrow\x1b[2J", 66), launch(2, 14 * MILLISECOND, 6 * MILLISECOND)],
        [kernel(3, "trifle", 1), launch(3, 20 * MILLISECOND, 100_000)],
    ];
    let found = findings_of(Api::Cuda, Mode::Sampled, records.into_iter().flatten());
    assert_eq!(found.iter().map(|it| it.saving_ns).collect::<Vec<_>>(), [6e6, 5e6]);

    let mut text = Vec::new();
    terminal::write(&found, 1, 100, &mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert!(
        text.contains(
            r"1. The grid is too small: narrow\u{1b}[2J (up to 6.00 ms, 30% of GPU time)"
        ),
        "{text}"
    );
    assert!(text.contains("and 1 more") && !text.contains('\x1b'));
}

#[test]
fn tiny_launches_are_given_by_their_mean_since_some_may_be_long() {
    let launches =
        (0..2000).map(|call| launch(0, call * 20_000, [2000, 14_000][call as usize % 2]));
    let found = findings_of(Api::Cuda, Mode::Exact, [wide_kernel()].into_iter().chain(launches));
    assert!(found[0].evidence.starts_with("2,000 of 2,000 launches take a mean of 8.00 µs"));
}

#[test]
fn each_row_of_a_shared_finding_has_its_own_part_of_the_saving() {
    let records = [
        [kernel(0, "narrow", 33), launch(0, 0, 4 * MILLISECOND)],
        [kernel(1, "narrow", 66), launch(1, 4 * MILLISECOND, 10 * MILLISECOND)],
    ];
    let found = findings_of(Api::Cuda, Mode::Sampled, records.into_iter().flatten());
    assert_eq!([0, 1, 2].map(|row| found[0].saving_in(row)), [Some(3e6), Some(5e6), None]);
    assert!(found[0].evidence.contains("it takes 10.0 ms, and all of them 14.0 ms"), "{found:?}");
}

#[test]
fn nobody_is_told_to_change_the_code_of_a_librarys_kernel() {
    let found = |name| of_kernel(kernel(0, name, 100_000), &load(0.1, 0.9)).remove(0);
    let [own, torchs] = ["_Z4blurN2at6TensorE", "_ZN2at6native7softmaxEv"].map(found);
    assert!(own.advice.contains("hoist") && own.command.is_some());
    assert!(!torchs.advice.contains("hoist") && torchs.command.is_none(), "{torchs:?}");
}

#[test]
fn a_conversion_is_worth_its_whole_time_and_is_not_also_to_be_tuned() {
    let launches = (0..10).map(|call| launch(0, call * MILLISECOND, MILLISECOND));
    let records = [kernel(0, "nchwToNhwcKernel", 1)].into_iter().chain(launches);
    let found = findings_of(Api::Cuda, Mode::Sampled, records);
    assert_eq!((rules(&found), found[0].saving_ns), (vec!["layout-conversions"], 10e6));
}
