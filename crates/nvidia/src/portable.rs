//! The portable metrics and the named sets, in terms of NVIDIA's metrics. The names are NVIDIA's.

/// One portable metric. Chips and releases differ in their names, so the first formula whose
/// metrics all exist is taken. `{elapsed}` is short for a percentage of the peak over all cycles,
/// `{tensor}` for the start of a count of tensor operations, and `{sass}` for that of one of threads'.
pub(crate) struct Portable {
    pub name: &'static str,
    pub unit: &'static str,
    pub about: &'static str,
    /// Collected unasked.
    pub by_default: bool,
    pub for_ranges: &'static [&'static str],
    pub for_samples: &'static [&'static str],
}

pub(crate) static PORTABLE: [Portable; 13] = [
    Portable {
        name: "time_ns",
        unit: "nanoseconds",
        about: "Time on the GPU.",
        by_default: false,
        for_ranges: &["gpu__time_duration.sum"],
        for_samples: &["gpu__time_duration.sum"],
    },
    Portable {
        name: "dram_read_bytes",
        unit: "bytes",
        about: "Bytes read from device memory. What the L2 cache holds is not counted.",
        by_default: true,
        for_ranges: &["dram__bytes_read.sum", "dram__bytes_op_read.sum"],
        for_samples: &[
            "dram__bytes_read.sum",
            "dram__bytes_op_read.sum",
            // CUPTI 12.6 and 12.8 sample no bytes, and on Turing the next name takes two passes.
            "FBPA.TriageA.dramc__read_throughput{elapsed} / 100 * peak_bytes_per_ns * gpu__time_duration.sum",
            "dram__read_throughput{elapsed} / 100 * peak_bytes_per_ns * gpu__time_duration.sum",
        ],
    },
    Portable {
        name: "dram_write_bytes",
        unit: "bytes",
        about: "Bytes written to device memory. The L2 cache writes back late, so some of them \
                belong to the work before.",
        by_default: true,
        for_ranges: &["dram__bytes_write.sum", "dram__bytes_op_write.sum"],
        for_samples: &[
            "dram__bytes_write.sum",
            "dram__bytes_op_write.sum",
            "FBPA.TriageA.dramc__write_throughput{elapsed} / 100 * peak_bytes_per_ns * gpu__time_duration.sum",
            "dram__write_throughput{elapsed} / 100 * peak_bytes_per_ns * gpu__time_duration.sum",
        ],
    },
    Portable {
        name: "instructions",
        unit: "items",
        about: "Instructions executed, counted once for each warp.",
        by_default: true,
        for_ranges: &["smsp__inst_executed.sum"],
        for_samples: &[
            "TPC.TriageCompute.sm__inst_executed_realtime.sum",
            "sm__inst_executed_realtime.sum",
        ],
    },
    Portable {
        name: "tensor_active_percent",
        unit: "percent",
        about: "The share of cycles in which the tensor cores worked. Near 0 in a matrix product, \
                try 16-bit or TF32 inputs.",
        by_default: true,
        for_ranges: &["sm__pipe_tensor_cycles_active{elapsed}"],
        for_samples: &[
            "TPC.TriageCompute.sm__pipe_tensor_cycles_active_realtime{elapsed}",
            "sm__pipe_tensor_cycles_active_realtime{elapsed}",
            "sm__pipe_tensor_cycles_active{elapsed}",
        ],
    },
    Portable {
        name: "sm_active_percent",
        unit: "percent",
        about: "The share of cycles in which an SM had work. If low, the grid is too small, or its \
                blocks end unevenly.",
        by_default: false,
        for_ranges: &["sm__cycles_active{elapsed}"],
        for_samples: &["sm__cycles_active{elapsed}"],
    },
    Portable {
        name: "achieved_occupancy_percent",
        unit: "percent",
        about: "The share of warp slots that were filled while an SM had work. If low, there are \
                few warps to hide latency with.",
        by_default: true,
        for_ranges: &["sm__warps_active.avg.pct_of_peak_sustained_active"],
        // The sampler's count of active warps wraps around on GH100.
        for_samples: &[],
    },
    Portable {
        name: "fma_active_percent",
        unit: "percent",
        about: "The use of the FP32 multiply-add pipe, against its peak.",
        by_default: false,
        for_ranges: &["sm__pipe_fma_cycles_active{elapsed}"],
        for_samples: &[
            "TPC.TriageCompute.sm__inst_executed_pipe_fma_realtime{elapsed}",
            "sm__inst_executed_pipe_fma_realtime{elapsed}",
        ],
    },
    Portable {
        name: "fp64_active_percent",
        unit: "percent",
        about: "The share of cycles in which the FP64 pipe worked. If not meant, look for a \
                constant that is a double.",
        by_default: false,
        for_ranges: &["sm__pipe_fp64_cycles_active{elapsed}"],
        for_samples: &["TPC.TriageCompute.sm__pipe_fp64_cycles_active_realtime{elapsed}"],
    },
    Portable {
        name: "tensor_flops",
        unit: "items",
        about: "Floating-point operations in the tensor cores, at every precision. A multiply-add \
                is two.",
        by_default: false,
        for_ranges: &[
            // GB10x
            "{tensor}bf16_dst_fp32.sum + {tensor}tf32_dst_fp32.sum + \
             {tensor}fp16_dst_fp16.sum + {tensor}fp16_dst_fp32.sum + \
             {tensor}fp4_fp6_fp8_dst_fp16.sum + {tensor}fp4_fp6_fp8_dst_fp32.sum + \
             {tensor}fp4_dst_fp32.sum + {tensor}fp64.sum",
            // GB20x
            "{tensor}bf16_dst_fp32.sum + {tensor}tf32_dst_fp32.sum + \
             {tensor}fp16_dst_fp16.sum + {tensor}fp16_dst_fp32.sum + \
             {tensor}fp8_dst_fp16.sum + {tensor}fp8_dst_fp32.sum + \
             {tensor}fp4_fp6_dst_fp16.sum + {tensor}fp4_fp6_dst_fp32.sum + \
             {tensor}fp4_dst_fp32.sum + {tensor}fp64.sum",
            // Hopper
            "{tensor}bf16_dst_fp32.sum + {tensor}tf32_dst_fp32.sum + \
             {tensor}fp16.sum + {tensor}fp8.sum + \
             {tensor}fp64.sum",
            // Ada
            "{tensor}bf16_dst_fp32.sum + {tensor}tf32_dst_fp32.sum + \
             {tensor}fp16_dst_fp16.sum + {tensor}fp16_dst_fp32.sum + \
             {tensor}fp8.sum + {tensor}fp64.sum",
            // Ampere
            "{tensor}bf16_dst_fp32.sum + {tensor}tf32_dst_fp32.sum + \
             {tensor}fp16_dst_fp16.sum + {tensor}fp16_dst_fp32.sum + \
             {tensor}fp64.sum",
            // Turing
            "{tensor}fp16_bf16_tf32_dst_fp32.sum + {tensor}fp16_dst_fp16.sum",
        ],
        for_samples: &[],
    },
    Portable {
        name: "tensor_flops_per_s",
        unit: "ratio",
        about: "The tensor cores' FLOP/s.",
        by_default: false,
        for_ranges: &["tensor_flops / gpu__time_duration.sum * 1e9"],
        for_samples: &[],
    },
    Portable {
        name: "flops",
        unit: "items",
        about: "The tensor cores' operations, and additions and multiplications in FP32 and FP64. \
                A multiply-add is two. Counting them adds instructions to the kernel.",
        by_default: false,
        for_ranges: &["tensor_flops + \
            {sass}fadd_pred_on.sum + {sass}fmul_pred_on.sum + 2 * {sass}ffma_pred_on.sum + \
            {sass}dadd_pred_on.sum + {sass}dmul_pred_on.sum + 2 * {sass}dfma_pred_on.sum"],
        for_samples: &[],
    },
    Portable {
        name: "flops_per_s",
        unit: "ratio",
        about: "FLOP/s, of the operations that flops counts.",
        by_default: false,
        for_ranges: &["flops / gpu__time_duration.sum * 1e9"],
        for_samples: &[],
    },
];

const MEMORY: &str = "dram_read_bytes dram_write_bytes gpu__compute_memory_throughput{elapsed} \
    lts__t_sector_hit_rate.pct l1tex__t_sector_hit_rate.pct \
    l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum \
    l1tex__t_requests_pipe_lsu_mem_global_op_st.sum l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum \
    l1tex__lsu_writeback_active.sum l1tex__data_pipe_lsu_wavefronts_mem_shared.sum \
    l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum";

/// Apart from `memory`, since `sass` metrics cost a row whose work varies all of its values.
const ACCESS: &str = "\
    l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum \
    l1tex__t_requests_pipe_lsu_mem_global_op_st.sum l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum \
    smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct \
    smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct";

const COMPUTE: &str = "instructions tensor_active_percent fma_active_percent fp64_active_percent \
    sm_active_percent achieved_occupancy_percent sm__throughput{elapsed} \
    sm__pipe_alu_cycles_active{elapsed} smsp__issue_active.avg.pct_of_peak_sustained_active \
    smsp__thread_inst_executed_per_inst_executed.ratio";

const ROOFLINE: &str = "dram_read_bytes dram_write_bytes instructions tensor_active_percent \
    tensor_flops_per_s fma_active_percent fp64_active_percent sm__throughput{elapsed} \
    gpu__compute_memory_throughput{elapsed}";

const STALLS: &str = "barrier branch_resolving dispatch_stall drain gmma imc_miss lg_throttle \
    long_scoreboard math_pipe_throttle membar mio_throttle misc no_instruction not_selected \
    selected short_scoreboard sleeping tex_throttle wait";

/// The named sets, each with its counters. A chip may lack some of them.
pub fn sets() -> [(&'static str, Vec<String>); 5] {
    let names = |list: &str| list.split_whitespace().map(spelt_out).collect();
    let stall = |why| format!("smsp__warp_issue_stalled_{why}_per_warp_active.pct");
    [
        ("memory", names(MEMORY)),
        ("access", names(ACCESS)),
        ("compute", names(COMPUTE)),
        ("stalls", STALLS.split_whitespace().map(stall).collect()),
        ("roofline", names(ROOFLINE)),
    ]
}

/// The counters that a run collects unasked.
pub fn default_counters<'a>() -> impl Iterator<Item = &'a str> {
    PORTABLE.iter().filter(|portable| portable.by_default).map(|portable| portable.name)
}

/// Whether this is the name of a portable metric, which is known without CUPTI.
pub fn is_portable(name: &str) -> bool {
    PORTABLE.iter().any(|portable| portable.name.eq_ignore_ascii_case(name))
}

/// The portable metric that is just this one of NVIDIA's, when it is counted exactly.
pub(crate) fn portable_twin(name: &str) -> Option<&'static Portable> {
    let is_it = |formula: &&str| spelt_out(formula).eq_ignore_ascii_case(name);
    PORTABLE.iter().find(|portable| portable.for_ranges.iter().any(is_it))
}

/// The most that one of NVIDIA's metrics can be, where its name tells. A ratio's terms are counted
/// in different launches, so it may come out higher.
pub fn upper_bound(metric: &str) -> Option<f64> {
    [("hit_rate.pct", 100.0), ("hit_rate.ratio", 1.0)]
        .into_iter()
        .find_map(|(ending, most)| metric.ends_with(ending).then_some(most))
}

pub(crate) fn spelt_out(formula: &str) -> String {
    (formula.replace("{elapsed}", ".avg.pct_of_peak_sustained_elapsed"))
        .replace("{tensor}", "sm__ops_path_tensor_src_")
        .replace("{sass}", "smsp__sass_thread_inst_executed_op_")
}
