//! The portable metrics: the names that mean the same on every device.

use crate::{Api, Metric, Portable, Reason, WorkKind};

/// Time on the GPU. It is the first metric of every profile.
pub const TIME: &str = Portable::TimeNs.name();
/// Bytes read from device memory.
pub const DRAM_READ: &str = Portable::DramReadBytes.name();
/// Bytes written to device memory.
pub const DRAM_WRITE: &str = Portable::DramWriteBytes.name();
/// Instructions, counted once for each wave.
pub const INSTRUCTIONS: &str = Portable::Instructions.name();
/// Compute shader invocations, or threads.
pub const COMPUTE_INVOCATIONS: &str = Portable::ComputeInvocations.name();
/// Vertices read by the input assembler.
pub const INPUT_VERTICES: &str = Portable::InputVertices.name();
/// Primitives read by the input assembler.
pub const INPUT_PRIMITIVES: &str = Portable::InputPrimitives.name();
/// Vertex shader invocations.
pub const VERTEX_INVOCATIONS: &str = Portable::VertexInvocations.name();
/// Fragment shader invocations.
pub const FRAGMENT_INVOCATIONS: &str = Portable::FragmentInvocations.name();
/// Samples that passed the depth and stencil tests.
pub const SAMPLES_PASSED: &str = Portable::SamplesPassed.name();
/// The share of cycles in which the tensor cores worked. Only some devices have it.
pub const TENSOR_ACTIVE: &str = Portable::TensorActivePercent.name();
/// The share of wave slots that were filled. Only some devices have it.
pub const ACHIEVED_OCCUPANCY: &str = Portable::AchievedOccupancyPercent.name();
/// Pixels in a render pass's area.
pub const RENDER_AREA: &str = Portable::RenderAreaPixels.name();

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
    let graphics: &[Entry] = if api.draws() { &GRAPHICS } else { &[] };
    EVERYWHERE.iter().chain(graphics).map(|&(name, unit, description)| Metric {
        name: name.into(),
        unit: unit.into(),
        description: description.into(),
        additive: true,
        follows_time: false,
        formula: None,
    })
}

/// Why this kind of work cannot have the metric on any device.
pub fn inapplicable(metric: &str, kind: WorkKind) -> Option<Reason> {
    metric.parse::<Portable>().ok()?.inapplicable_to(kind)
}
