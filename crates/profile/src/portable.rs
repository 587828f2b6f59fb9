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
/// Pixels in a render pass's area.
pub const RENDER_AREA: &str = "render_area_pixels";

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
pub fn metrics(api: Api) -> impl Iterator<Item = Metric> {
    let graphics: &[Entry] = if api == Api::Vulkan { &GRAPHICS } else { &[] };
    EVERYWHERE.iter().chain(graphics).map(|&(name, unit, description)| Metric {
        name: name.into(),
        unit: unit.into(),
        description: description.into(),
        additive: true,
        follows_time: false,
    })
}

/// Counts that only some kinds of work can have: why the others lack them, the kinds, and the names.
/// The reasons are stored in profiles, so they never change.
const ONLY: [(&str, &[WorkKind], &[&str]); 5] = [
    ("only draws have it", &[WorkKind::Draw], &OF_DRAWS),
    (
        "only kernels and dispatches have it",
        &[WorkKind::Kernel, WorkKind::Dispatch],
        &[COMPUTE_INVOCATIONS],
    ),
    // The Vulkan layer says this of regions, and of the count under its other names.
    ("only dispatches have it", &[WorkKind::Dispatch], &[]),
    ("only copies have it", &[WorkKind::Copy], &["copy_bytes"]),
    ("only render passes have it", &[], &[RENDER_AREA]),
];

const OF_DRAWS: [&str; 11] = [
    INPUT_VERTICES,
    INPUT_PRIMITIVES,
    VERTEX_INVOCATIONS,
    FRAGMENT_INVOCATIONS,
    SAMPLES_PASSED,
    "tess_control_invocations",
    "tess_evaluation_invocations",
    "geometry_invocations",
    "geometry_primitives",
    "clipper_input_primitives",
    "clipper_output_primitives",
];

/// Why this kind of work cannot have the metric on any device. A region may hold any kind.
pub fn inapplicable(metric: &str, kind: WorkKind) -> Option<&'static str> {
    let is_named = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(metric));
    let &(reason, kinds, _) = ONLY.iter().find(|(.., names)| is_named(names))?;
    (kind != WorkKind::Region && !kinds.contains(&kind)).then_some(reason)
}

/// The kinds of work that have a count, if this reason says that the others cannot.
pub fn kinds_named_by(reason: &str) -> Option<&'static [WorkKind]> {
    ONLY.iter().find(|(known, ..)| *known == reason).map(|&(_, kinds, _)| kinds)
}
