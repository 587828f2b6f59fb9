//! Made-up runs whose figures can be worked out by hand.

use gputally_spool::*;

use crate::common::*;

pub const MARKUP: &str = "</script><!--<script><img src=x onerror=alert(1)>/*DATA*/";

const US: u64 = 1000;
const MS: u64 = 1_000_000;

/// More launches than a page keeps one by one, on more queues than it has lanes.
pub fn long_run() -> Spool {
    let head =
        [run(Mode::Sampled, &[]), process(1, None), gpu(Api::Cuda, 1), kernel(0, "step", 4096)];
    let launches = (0..130_000).map(|call| {
        Record::Ran(Ran { queue: call as u32 % 20, ..plain_launch(0, call * 50_000, 20_000) })
    });
    Spool::of(head.into_iter().chain(launches))
}

pub fn hostile_run() -> Spool {
    let run = Start { command: vec![MARKUP.into()], host: MARKUP.into(), ..Start::default() };
    Spool::of([
        Record::Start(Box::new(run)),
        process(1, None),
        gpu(Api::Cuda, 1),
        metric(0, MARKUP, "count"),
        kernel(0, MARKUP, 1),
        kernel(1, &format!("huge<{}>", "int, ".repeat(200_000)), 1),
        scope(0, None, MARKUP),
        Record::Range(Range { scope: ScopeId(0), thread: 1, span: span(0, 1_000_000) }),
        launch(0, 0, 2_000_000),
        launch(1, 2_000_000, 1_000_000),
        instruction(MARKUP, 0, 1, &[(MARKUP, 1)]),
        Record::Notice(Notice::new(MARKUP, MARKUP)),
    ])
}

pub fn tensor_run() -> Spool {
    let head =
        [process(1, None), gpu(Api::Cuda, 1), kernel(0, "gemm", 132), launch(0, 0, 1_000_000)];
    let values =
        [("dram_read_bytes", 4e8), ("dram_write_bytes", 0.0), ("tensor_active_percent", 80.0)];
    let values = values.into_iter().zip(0..).flat_map(|((name, value), id)| {
        [metric(id, name, "count"), estimate(0, id, sampled(value), 1)]
    });
    Spool::of(head.into_iter().chain(values))
}

/// `attention` takes three quarters of the time at 10% of the DRAM peak, and the rest runs at 90%.
pub fn run_with_stacks() -> Spool {
    let ran = |work, stack, duration_ns| {
        Record::Ran(Ran { stack: Some(StackId(stack)), ..plain_launch(work, 0, duration_ns) })
    };
    let records = [
        process(1, None),
        gpu(Api::Cuda, 1),
        kernel(0, "gemm", 132),
        kernel(1, "gelu", 132),
        frame(0, None, "/app/train.py", 40, "step"),
        frame(1, Some(0), "/app/model.py", 7, "attention"),
        frame(2, Some(1), "/venv/site-packages/torch/nn/functional.py", 900, "linear"),
        frame(3, Some(0), "/app/<img src=x>.py", 12, MARKUP),
        ran(0, 2, 3_000_000),
        ran(1, 3, 1_000_000),
        metric(0, "dram_read_bytes", "bytes"),
        metric(1, "dram_write_bytes", "bytes"),
        metric(2, "tensor_active_percent", "percent"),
    ];
    let values = [(0, [1.2e9, 0.0, 80.0]), (1, [3.6e9, 0.0, 0.0])].map(|(work, values)| {
        [0, 1, 2].map(|metric| estimate(work, metric, sampled(values[metric as usize]), 1))
    });
    Spool::of(records.into_iter().chain(values.into_iter().flatten()))
}

pub fn empty_run() -> Spool {
    Spool::of([run(Mode::Sampled, &[])])
}

/// Each row ran once, and the times add up to 100 ms:
///
/// | Row | Time | DRAM | Tensor cores |
/// | --- | --- | --- | --- |
/// | `big` | 40 ms | 20% | 60% |
/// | `speck`, in the middle of `big` | 1 ms | 20% | 60% |
/// | `stream`, with 4096 and 2048 blocks | 16 and 4 ms | 90% | 0.2% |
/// | 19 long names that differ in the middle | 2 ms each | 0.1% to 1.9% | 0.5% |
/// | A copy | 1 ms | | |
pub fn crowded_run() -> Spool {
    let stall = |state| format!("smsp__warp_issue_stalled_{state}_per_warp_active.pct");
    let mut records = vec![
        run(Mode::Sampled, &["memory", "stalls"]),
        process(1, None),
        gpu(Api::Cuda, 1),
        metric(0, "dram_read_bytes", "bytes"),
        metric(1, "dram_write_bytes", "bytes"),
        metric(2, "tensor_active_percent", "percent"),
        metric(3, "instructions", "count"),
        metric(4, "dram__bytes_read.sum", "bytes"),
        metric(5, "lts__t_sector_hit_rate.pct", "percent"),
    ];
    let states = ["barrier", "drain", "long_scoreboard", "membar", "selected", "sleeping", "wait"];
    records.extend(states.iter().zip(6..).map(|(state, id)| metric(id, &stall(state), "percent")));
    let long = |n| format!("{0}_{n:02}_{0}", "matrix_product_with_a_long_name");
    let rows = [("big", 132, 40, 20.0, 60.0), ("speck", 132, 1, 20.0, 60.0)];
    let rows =
        rows.into_iter().chain([("stream", 4096, 16, 90.0, 0.2), ("stream", 2048, 4, 90.0, 0.2)]);
    let rows =
        rows.map(|(name, blocks, ms, dram, tensor)| (name.to_owned(), blocks, ms, dram, tensor));
    let rows = rows.chain((1..20).map(|n| (long(n), 1024, 2, 0.1 * f64::from(n), 0.5)));
    let mut now_ns = 0;
    for ((name, blocks, ms, dram, tensor), id) in rows.zip(0..) {
        let bytes = dram / 100.0 * 4e9 * ms as f64;
        let values = [bytes, 0.0, tensor, 1.0, bytes, 42.0, 12.0, 1.0, 30.0, 2.0, 45.0, 3.0, 7.0];
        records.extend([kernel(id, &name, blocks), launch(id, now_ns, ms * MS)]);
        records.extend(
            values.iter().zip(0..).map(|(&it, metric)| estimate(id, metric, sampled(it), 1)),
        );
        now_ns += ms * MS;
    }
    records.extend([work(99, WorkKind::Copy, "copy"), launch(99, now_ns, MS)]);
    Spool::of(records)
}

fn call(id: u32, kind: CallKind, stack: u32, after_ns: u64, duration_ns: u64) -> Record {
    let (id, stack, span) = (CallId(id), Some(StackId(stack)), span(after_ns, duration_ns));
    Record::Call(Call { id, thread: 5, span, kind, stack, scope: None, added_ns: 0 })
}

/// 60 steps of 10 ms from 1 ms on. In each, `first` runs from 0 to 2 ms and `second` from 3 to 6,
/// each called 0.5 ms earlier. Step 30 is 50 ms longer, since `second` comes after a range. Steps 40 to 44
/// are not timed. The memory in use is 1 GB, and 3 GB for 1 µs in step 10.
pub fn stepping_run() -> Spool {
    let memory = |after_ns, bytes| {
        Record::MemoryInUse(MemoryInUse { device: DeviceId(0), at_ns: START_NS + after_ns, bytes })
    };
    let mut records = vec![
        run(Mode::Sampled, &[]),
        process(1, None),
        gpu(Api::Cuda, 1),
        kernel(0, "first", 132),
        kernel(1, "second", 132),
        frame(0, None, "/app/train.py", 11, "forward"),
        frame(1, None, "/app/train.py", 22, "update"),
        memory(0, 1_000_000_000),
        scope(0, None, "save"),
        Record::Range(Range { scope: ScopeId(0), thread: 5, span: span(303 * MS, 50 * MS) }),
    ];
    for step in 0..60 {
        let start_ns = MS + step * 10 * MS + if step > 30 { 50 * MS } else { 0 };
        let late_ns = if step == 30 { 50 * MS } else { 0 };
        for (work, at_ns, time_ns) in
            [(0, start_ns, 2 * MS), (1, start_ns + 3 * MS + late_ns, 3 * MS)]
        {
            let id = 2 * step as u32 + work;
            if (40..45).contains(&step) {
                let kind = CallKind::Untimed { issued: Issued::Work(WorkId(work)), queue: 7 };
                records.push(call(id, kind, work, at_ns - 500 * US, 400 * US));
                continue;
            }
            records.push(call(id, CallKind::Timed(Some(1)), work, at_ns - 500 * US, 400 * US));
            let ran = Ran { call: Some(CallId(id)), ..plain_launch(work, at_ns, time_ns) };
            records.push(Record::Ran(ran));
        }
        if step == 10 {
            let at_ns = start_ns + 7 * MS;
            records.extend([memory(at_ns, 3_000_000_000), memory(at_ns + US, 1_000_000_000)]);
        }
    }
    Spool::of(records)
}

/// Two ranks, each on its own GPU, run 1 ms at 0, 4 and 9 ms. Rank 1 lost 7 launches from 6 to
/// 8 ms, and rank 0 has one that could not be timed between its first two.
pub fn two_gpus() -> Spool {
    let spool = Spool::new();
    spool.file("launcher", [run(Mode::Sampled, &[])]);
    for rank in 0..2 {
        let head = [process(10 + rank, Some(rank)), gpu(Api::Cuda, rank as u8), kernel(0, "k", 8)];
        let (from_ns, to_ns) = (START_NS + 6 * MS, Some(START_NS + 8 * MS));
        let between = match rank {
            0 => vec![kernel(1, "u", 8), Record::Ran(Ran { span: None, ..plain_launch(1, 0, 0) })],
            _ => vec![Record::Gap(Gap {
                cause: GapCause::Overflow,
                from_ns,
                to_ns,
                missing: Some(7),
            })],
        };
        let launches = [launch(0, 0, MS)].into_iter().chain(between);
        let launches = launches.chain([launch(0, 4 * MS, MS), launch(0, 9 * MS, MS)]);
        spool.file(&format!("probe{rank}"), head.into_iter().chain(launches));
    }
    spool
}

/// Times come from the counters alone, as in exact mode when every launch is counted.
pub fn run_without_timestamps() -> Spool {
    Spool::of([
        run(Mode::Exact, &[]),
        process(1, None),
        gpu(Api::Cuda, 1),
        metric(0, "time_ns", "ns"),
        kernel(0, "blur", 8),
        Record::Ran(Ran { span: None, ..plain_launch(0, 0, 0) }),
        estimate(0, 0, Value::exact(5000.0), 1),
    ])
}

/// Each kernel's tensor use is 20%: `firm` within 1 point, `rough` within 4, and `vague` within 16.
/// That of `both` is rough and shared.
pub fn doubtful_run() -> Spool {
    let head = [process(1, None), gpu(Api::Cuda, 1), metric(0, "tensor_active_percent", "percent")];
    let shared = Value::Measured(20.0, gputally_profile::Quality::Shared);
    let rows = [("firm", 0.05), ("rough", 0.2), ("vague", 0.8)]
        .map(|(name, it)| (name, sampled(20.0), it));
    let rows = rows.into_iter().chain([("both", shared, 0.2)]).zip(0..);
    Spool::of(head.into_iter().chain(rows.flat_map(|((name, value, doubt), id)| {
        let (work, metric, uncertainty) = (WorkId(id), MetricId(0), Some(doubt));
        let estimate = Estimate { work, metric, value, launches: 1, uncertainty, remark: None };
        let (after_ns, time_ns) = (u64::from(id) * 10 * MS, u64::from(9 - id) * MS);
        [kernel(id, name, 132), launch(id, after_ns, time_ns), Record::Estimate(estimate)]
    })))
}

/// Three hours with more of everything than a page has room for, at uneven times.
pub fn overfull_run() -> Spool {
    const KINDS: u32 = 5000;
    let head = [run(Mode::Sampled, &[]), process(1, None), gpu(Api::Cuda, 1)];
    let metrics = (0..16).map(|id| metric(id, &format!("counter_{id}"), "count"));
    let kinds = (0..KINDS).flat_map(|id| {
        let name = format!("k{id}_{}", "x".repeat(100));
        let uses = Resources { registers: Some(id % 200 + 1), ..Resources::default() };
        [
            kernel_using(id, &name, id + 1, uses),
            frame(id, None, &format!("/app/{name}.py"), id + 1, &name),
            scope(id, None, &name),
            instruction(&name, 16, id, &[("long_scoreboard", 7), ("barrier", 3), ("wait", 1)]),
        ]
    });
    let events = (0..200_000).flat_map(|n: u32| {
        let (kind, thread, queue) = (n % KINDS, n % 19, n % 23);
        let (at_ns, time_ns) = (u64::from(n) * 54 * MS, MS + u64::from(n) * 7919 % (9 * MS));
        let call = |id, kind_of_call, span| {
            let stack = Some(StackId(kind));
            Record::Call(Call {
                id: CallId(id),
                thread,
                span,
                kind: kind_of_call,
                stack,
                scope: None,
                added_ns: 0,
            })
        };
        let ran = Ran {
            queue,
            call: Some(CallId(2 * n)),
            ..plain_launch(kind, at_ns + 20 * MS, time_ns)
        };
        let values = (0..16).map(|id| (MetricId(id), time_ns as f32)).collect();
        let sample = Sample { device: DeviceId(0), span: span(at_ns, time_ns), values };
        let bytes = time_ns << 14;
        let memory = MemoryInUse { device: DeviceId(0), at_ns: START_NS + at_ns, bytes };
        let always =
            [call(2 * n, CallKind::Timed(Some(1)), span(at_ns, time_ns)), Record::Ran(ran)];
        let sometimes = [
            call(2 * n + 1, CallKind::Load, span(at_ns + 40 * MS, time_ns)),
            Record::Range(Range { scope: ScopeId(kind), thread, span: span(at_ns, 4 * time_ns) }),
            Record::Sample(sample),
            Record::MemoryInUse(memory),
        ];
        always.into_iter().chain(sometimes.into_iter().filter(move |_| n.is_multiple_of(4)))
    });
    Spool::of(head.into_iter().chain(metrics).chain(kinds).chain(events))
}
