//! Plain words for metrics, and the topic that each belongs to. The vendors' names are their own.

use serde::Serialize;

/// What a metric is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Time,
    Stalls,
    Memory,
    Compute,
    Graphics,
    Other,
}

/// What is known of a metric from its name.
pub struct Entry {
    pub topic: Topic,
    /// Two names for one thing have the same words.
    pub words: Option<String>,
    /// Few enough words for a column, for a vendor's metric.
    pub heading: Option<String>,
    /// The state of a warp whose share it is.
    pub warp_state: Option<String>,
}

/// Plain words, then the metrics that they stand for. `%` is short for a share of the peak.
type Words = &'static [(&'static str, &'static str)];

const TIME: Words = &[("Time", "time_ns gpu__time_duration.sum")];

const MEMORY: Words = &[
    ("DRAM read", "dram_read_bytes dram__bytes_read.sum dram__bytes_op_read.sum"),
    ("DRAM written", "dram_write_bytes dram__bytes_write.sum dram__bytes_op_write.sum"),
    ("Bytes copied", "copy_bytes"),
    ("Busiest memory unit", "gpu__compute_memory_throughput%"),
    ("L2 hit rate", "lts__t_sector_hit_rate.pct"),
    ("L1 hit rate", "l1tex__t_sector_hit_rate.pct"),
    ("Global load requests", "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"),
    ("Global load sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"),
    ("Global store requests", "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"),
    ("Global store sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"),
    ("Used of each loaded sector", "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct"),
    ("Used of each stored sector", "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct"),
    ("Cycles that return loads", "l1tex__lsu_writeback_active.sum"),
    ("Shared memory wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"),
    ("Shared memory bank conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"),
];

const COMPUTE: Words = &[
    ("Instructions", "instructions smsp__inst_executed.sum"),
    ("Compute invocations", "compute_invocations"),
    ("Tensor active", "tensor_active_percent sm__pipe_tensor_cycles_active%"),
    ("FP32 active", "fma_active_percent sm__pipe_fma_cycles_active%"),
    ("FP64 active", "fp64_active_percent sm__pipe_fp64_cycles_active%"),
    ("Integer and logic active", "sm__pipe_alu_cycles_active%"),
    ("SMs active", "sm_active_percent sm__cycles_active%"),
    ("Busiest SM unit", "sm__throughput%"),
    ("Issue slots used", "smsp__issue_active.avg.pct_of_peak_sustained_active"),
    ("Threads in an instruction", "smsp__thread_inst_executed_per_inst_executed.ratio"),
    (
        "Achieved occupancy",
        "achieved_occupancy_percent sm__warps_active.avg.pct_of_peak_sustained_active",
    ),
    ("Tensor operations", "tensor_flops"),
    ("Tensor FLOP/s", "tensor_flops_per_s"),
    ("Floating-point operations", "flops"),
    ("FLOP/s", "flops_per_s"),
];

const GRAPHICS: Words = &[
    ("Vertices", "input_vertices"),
    ("Primitives", "input_primitives"),
    ("Vertex shader runs", "vertex_invocations"),
    ("Tessellation control runs", "tess_control_invocations"),
    ("Tessellation evaluation runs", "tess_evaluation_invocations"),
    ("Geometry shader runs", "geometry_invocations"),
    ("Primitives from geometry shaders", "geometry_primitives"),
    ("Primitives into the clipper", "clipper_input_primitives"),
    ("Primitives out of the clipper", "clipper_output_primitives"),
    ("Fragments", "fragment_invocations"),
    ("Samples passed", "samples_passed"),
    ("Pixels in the render area", "render_area_pixels"),
];

/// What an NVIDIA warp in each state is doing.
pub const WARP_STATES: [(&str, &str); 19] = [
    ("barrier", "Waiting for its block at a barrier"),
    ("branch_resolving", "Waiting for a branch's target"),
    ("dispatch_stall", "Held back by the dispatcher"),
    ("drain", "Finished, and waiting for its stores"),
    ("gmma", "Waiting for a warp group's matrix product"),
    ("imc_miss", "Waiting for a constant"),
    ("lg_throttle", "Waiting for room in the queue to global memory"),
    ("long_scoreboard", "Waiting for data from global or local memory"),
    ("math_pipe_throttle", "Waiting for a busy math pipe"),
    ("membar", "Waiting at a memory fence"),
    ("mio_throttle", "Waiting for room in the queue to shared memory and special functions"),
    ("misc", "Waiting for another reason"),
    ("no_instruction", "Waiting for its next instruction to be fetched"),
    ("not_selected", "Ready, while another warp issues"),
    ("selected", "Issuing an instruction"),
    ("short_scoreboard", "Waiting for data from shared memory or a special function"),
    ("sleeping", "Asleep"),
    ("tex_throttle", "Waiting for room in the texture queue"),
    ("wait", "Waiting out an instruction's fixed latency"),
];

/// For a metric that is not listed: parts of a name that tell its topic. The first to match counts.
const HINTS: [(Topic, &str); 4] = [
    (Topic::Stalls, "stall wait"),
    (Topic::Memory, "dram lts__ l1tex__ cache mem lds fetch write l1 l2"),
    (Topic::Graphics, "vert prim pixel samples tess raster depth"),
    (Topic::Compute, "sm__ smsp__ valu salu mfma inst wave occupancy flop"),
];

pub fn entry(name: &str) -> Entry {
    let name = name.to_lowercase().replace(".avg.pct_of_peak_sustained_elapsed", "%");
    let state = name.strip_prefix("smsp__warp_issue_stalled_");
    if let Some(state) = state.and_then(|it| it.strip_suffix("_per_warp_active.pct")) {
        let words = WARP_STATES.iter().find(|it| it.0 == state).map(|it| it.1.into());
        let heading = Some(format!("Warps in {}", state.replace('_', " ")));
        return Entry { topic: Topic::Stalls, words, heading, warp_state: Some(state.into()) };
    }
    let lists = [
        (Topic::Time, TIME),
        (Topic::Memory, MEMORY),
        (Topic::Compute, COMPUTE),
        (Topic::Graphics, GRAPHICS),
    ];
    let listed = lists.into_iter().find_map(|(topic, list)| {
        let (words, _) = list.iter().find(|(_, names)| names.split(' ').any(|it| it == name))?;
        Some((topic, words.to_string()))
    });
    let hinted = HINTS.iter().find(|(_, parts)| parts.split(' ').any(|part| name.contains(part)));
    let (topic, words) = listed.unzip();
    Entry {
        topic: topic.or(hinted.map(|it| it.0)).unwrap_or(Topic::Other),
        heading: words.clone().filter(|_| name.contains("__")),
        words,
        warp_state: None,
    }
}
