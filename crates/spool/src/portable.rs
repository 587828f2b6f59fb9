//! The portable metrics: the names that mean the same on every device.

#![expect(missing_docs, reason = "strum adds a method without any")]

use crate::{Reason, WorkKind};

/// A metric that reports know by its meaning. Its name is its variant's, in snake case.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::AsRefStr,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, const_into_str)]
pub enum Portable {
    /// Time on the GPU. It is the first metric of every profile.
    TimeNs,
    /// Bytes read from device memory.
    DramReadBytes,
    /// Bytes written to device memory.
    DramWriteBytes,
    /// Instructions, counted once for each wave.
    Instructions,
    /// Compute shader invocations, or threads.
    ComputeInvocations,
    /// Vertices read by the input assembler.
    InputVertices,
    /// Primitives read by the input assembler.
    InputPrimitives,
    /// Vertex shader invocations.
    VertexInvocations,
    /// Fragment shader invocations.
    FragmentInvocations,
    /// Samples that passed the depth and stencil tests.
    SamplesPassed,
    /// Tessellation control shader patches.
    TessControlInvocations,
    /// Tessellation evaluation shader invocations.
    TessEvaluationInvocations,
    /// Geometry shader invocations.
    GeometryInvocations,
    /// Primitives that geometry shaders made.
    GeometryPrimitives,
    /// Primitives that reached the clipper.
    ClipperInputPrimitives,
    /// Primitives that left the clipper.
    ClipperOutputPrimitives,
    /// The share of cycles in which the tensor cores worked. Only some devices have it.
    TensorActivePercent,
    /// The share of cycles in which an SM had work. Only some devices have it.
    SmActivePercent,
    /// The share of wave slots that were filled. Only some devices have it.
    AchievedOccupancyPercent,
    /// Pixels in a render pass's area.
    RenderAreaPixels,
    /// The bytes of a copy or a fill.
    CopyBytes,
}

impl Portable {
    /// Its name.
    pub const fn name(self) -> &'static str {
        self.into_str()
    }

    /// Why this kind of work cannot have it on any device. A region may hold any kind.
    pub fn inapplicable_to(self, kind: WorkKind) -> Option<Reason> {
        let reason = match self {
            Self::TimeNs
            | Self::DramReadBytes
            | Self::DramWriteBytes
            | Self::Instructions
            | Self::TensorActivePercent
            | Self::SmActivePercent
            | Self::AchievedOccupancyPercent => return None,
            Self::ComputeInvocations => Reason::OnlyKernelsAndDispatches,
            Self::CopyBytes => Reason::OnlyCopies,
            Self::RenderAreaPixels => Reason::OnlyRenderPasses,
            Self::InputVertices
            | Self::InputPrimitives
            | Self::VertexInvocations
            | Self::FragmentInvocations
            | Self::SamplesPassed
            | Self::TessControlInvocations
            | Self::TessEvaluationInvocations
            | Self::GeometryInvocations
            | Self::GeometryPrimitives
            | Self::ClipperInputPrimitives
            | Self::ClipperOutputPrimitives => Reason::OnlyDraws,
        };
        (kind != WorkKind::Region && !reason.only_of()?.contains(&kind)).then_some(reason)
    }
}
