//! The portable metrics: the names that mean the same on every device.

use crate::{Api, Metric, WorkKind};

/// Time on the GPU. It is the first metric of every profile.
pub const TIME: &str = "time_ns";
/// Bytes read from device memory.
pub const DRAM_READ: &str = "dram_read_bytes";
/// Bytes written to device memory.
pub const DRAM_WRITE: &str = "dram_write_bytes";
/// Instructions, counted once for each wave.
pub const INSTRUCTIONS: &str = "instructions";
/// Compute shader invocations, or threads.
pub const COMPUTE_INVOCATIONS: &str = "compute_invocations";
/// Vertices read by the input assembler.
pub const INPUT_VERTICES: &str = "input_vertices";
/// Primitives read by the input assembler.
pub const INPUT_PRIMITIVES: &str = "input_primitives";
/// Vertex shader invocations.
pub const VERTEX_INVOCATIONS: &str = "vertex_invocations";
/// Fragment shader invocations.
pub const FRAGMENT_INVOCATIONS: &str = "fragment_invocations";
/// Samples that passed the depth and stencil tests.
pub const SAMPLES_PASSED: &str = "samples_passed";
/// The share of cycles in which the tensor cores worked. Only some devices have it.
pub const TENSOR_ACTIVE: &str = "tensor_active_percent";
/// The share of wave slots that were filled. Only some devices have it.
pub const ACHIEVED_OCCUPANCY: &str = "achieved_occupancy_percent";

/// Whether a name that `--counters` took stands for a set of metrics.
pub fn is_set(name: &str) -> bool {
    ["memory", "compute", "stalls", "roofline"].iter().any(|set| set.eq_ignore_ascii_case(name))
}

/// A name, a unit and a description.
type Entry = (&'static str, &'static str, &'static str);

const EVERYWHERE: [Entry; 5] = [
    (TIME, "ns", "Time on the GPU"),
    (DRAM_READ, "bytes", "Bytes read from device memory"),
    (DRAM_WRITE, "bytes", "Bytes written to device memory"),
    (INSTRUCTIONS, "count", "Instructions executed, counted once for each wave or warp"),
    (COMPUTE_INVOCATIONS, "count", "Compute shader invocations, or threads"),
];

const GRAPHICS: [Entry; 5] = [
    (INPUT_VERTICES, "count", "Vertices read by the input assembler"),
    (INPUT_PRIMITIVES, "count", "Primitives read by the input assembler"),
    (VERTEX_INVOCATIONS, "count", "Vertex shader invocations"),
    (FRAGMENT_INVOCATIONS, "count", "Fragment shader invocations"),
    (SAMPLES_PASSED, "count", "Samples that passed the depth and stencil tests"),
];

/// The metrics that a profile lists, measured or not, once it has a device of this API.
pub(crate) fn metrics(api: Api) -> impl Iterator<Item = Metric> {
    let graphics: &[Entry] = if api == Api::Vulkan { &GRAPHICS } else { &[] };
    EVERYWHERE.iter().chain(graphics).map(|&(name, unit, description)| Metric {
        name: name.into(),
        unit: unit.into(),
        description: description.into(),
        additive: true,
    })
}

/// Why this kind of work cannot have the metric on any device.
pub fn inapplicable(metric: &str, kind: WorkKind) -> Option<&'static str> {
    let is_graphics = GRAPHICS.iter().any(|&(name, ..)| name == metric);
    match kind {
        WorkKind::Dispatch | WorkKind::Kernel | WorkKind::Copy if is_graphics => {
            Some("only draws have it")
        }
        WorkKind::Draw | WorkKind::Copy if metric == COMPUTE_INVOCATIONS => {
            Some("only kernels and dispatches have it")
        }
        _ => None,
    }
}
