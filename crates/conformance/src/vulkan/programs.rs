//! The workloads' shaders and pipelines.

use gputally_vulkan::ash::prelude::VkResult;
use gputally_vulkan::ash::vk;

use super::objects::Objects;
use super::pipelines::{Shader, Total, shader};
use crate::{VIEWPORT_SIZE, Workload};

/// The shaders that a workload runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Program {
    Triangles,
    Patches,
    Amplified,
    Captured,
    Streams,
    Compute,
}

impl Program {
    pub const GRAPHICS: [Self; 5] =
        [Self::Triangles, Self::Patches, Self::Amplified, Self::Captured, Self::Streams];

    pub fn of(workload: &Workload) -> Self {
        match workload {
            Workload::Patches { .. } => Self::Patches,
            Workload::Amplified { .. } => Self::Amplified,
            Workload::Captured { .. } => Self::Captured,
            Workload::Streams { .. } => Self::Streams,
            Workload::Dispatch { .. } => Self::Compute,
            _ => Self::Triangles,
        }
    }

    fn shaders(self) -> Vec<Shader<'static>> {
        let (triangle, point) = (shader!(VERTEX, "triangle.vert"), shader!(VERTEX, "point.vert"));
        let colour = shader!(FRAGMENT, "colour.frag");
        match self {
            Self::Triangles => vec![triangle, colour],
            Self::Patches => {
                let control = shader!(TESSELLATION_CONTROL, "quad.tesc");
                vec![triangle, control, shader!(TESSELLATION_EVALUATION, "quad.tese"), colour]
            }
            Self::Amplified => vec![point, shader!(GEOMETRY, "twice.geom"), colour],
            Self::Captured => vec![shader!(VERTEX, "capture.vert")],
            Self::Streams => vec![point, shader!(GEOMETRY, "streams.geom")],
            Self::Compute => vec![shader!(COMPUTE, "count.comp")],
        }
    }

    fn topology(self) -> vk::PrimitiveTopology {
        match self {
            Self::Triangles => vk::PrimitiveTopology::TRIANGLE_LIST,
            Self::Patches => vk::PrimitiveTopology::PATCH_LIST,
            _ => vk::PrimitiveTopology::POINT_LIST,
        }
    }

    /// A graphics program takes its scissor from a command, and a compute program no render pass.
    pub fn pipeline(
        self,
        objects: &Objects,
        total: &Total,
        pass: vk::RenderPass,
    ) -> VkResult<vk::Pipeline> {
        let stages = self.shaders().into_iter().map(|shader| objects.stage(shader));
        let stages = stages.collect::<VkResult<Vec<_>>>()?;
        if self == Self::Compute {
            return objects.compute_pipeline(stages[0], total);
        }
        let tessellation =
            vk::PipelineTessellationStateCreateInfo::default().patch_control_points(3);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default()
            .dynamic_states(&[vk::DynamicState::SCISSOR]);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .tessellation_state(&tessellation)
            .dynamic_state(&dynamic)
            .layout(total.layout)
            .render_pass(pass);
        let draws = !matches!(self, Self::Captured | Self::Streams);
        objects.graphics_pipeline(info, self.topology(), draws.then_some(VIEWPORT_SIZE))
    }
}
