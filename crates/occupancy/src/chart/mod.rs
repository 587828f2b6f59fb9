//! Charts of resident waves against one input at a time, as SVG and as a page.

mod page;
mod svg;

pub use page::page;
pub use svg::sheet;

use crate::calculator::{MAX_WORKGROUP, amd, nvidia};
use crate::target::Limits;
use crate::{Kernel, Occupancy, Resource};

/// Resident waves as one input varies and all else stays as the kernel has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chart {
    /// What varies. Wave or warp slots stand for the workgroup size.
    pub resource: Resource,
    /// The calculator's answers, by rising input. Each holds back to the point before it.
    pub points: Vec<Point>,
    /// The kernel's own point.
    pub own: Point,
    /// Whether this input is among those that limit the kernel.
    pub is_limiter: bool,
    /// What the resource would allow by itself, which shows a step that another limit hides.
    alone: Vec<Point>,
    answer: Occupancy,
}

/// One answer of the calculator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Point {
    /// Threads, registers or bytes.
    pub input: u32,
    /// Resident waves on one CU, WGP or SM.
    pub waves: u32,
}

impl Chart {
    /// Charts of the workgroup size, the vector registers, AMD's scalar registers, and the LDS or
    /// shared memory; and of the AGPRs of a kernel that has some.
    pub fn all(answer: &Occupancy) -> Vec<Self> {
        let size = answer.wave_size();
        let axes = match answer.target().limits {
            Limits::Amd(arch) => {
                let mut axes = vec![
                    (Resource::Waves, size, size, MAX_WORKGROUP),
                    (Resource::Vgprs, 1, 1, amd::MAX_VGPRS),
                    (Resource::Sgprs, 1, 1, arch.max_sgprs),
                    (Resource::Lds, 0, arch.lds_granule, arch.lds_kib * 1024),
                ];
                if answer.kernel().agprs > 0 {
                    axes.insert(2, (Resource::Agprs, 0, 1, amd::MAX_VGPRS));
                }
                axes
            }
            Limits::Nvidia(arch) => {
                let most = answer.limit(Resource::Shared).map_or(0, |limit| limit.most);
                vec![
                    (Resource::Warps, size, size, MAX_WORKGROUP),
                    (Resource::Registers, 1, 1, nvidia::MAX_REGISTERS),
                    (Resource::Shared, 0, arch.shared_granule, most),
                ]
            }
        };
        let chart = |(resource, first, step, last)| {
            Self::new(answer, resource, (first..=last).step_by(step as usize))
        };
        axes.into_iter().map(chart).collect()
    }

    fn new(answer: &Occupancy, resource: Resource, inputs: impl Iterator<Item = u32>) -> Self {
        let own = Point { input: resource.input(answer.kernel()), waves: answer.resident_waves() };
        // The launch bound is the programmer's to change, like the size itself.
        let baseline = answer.baseline();
        let unbound =
            answer.target().occupancy(&Kernel { launch_bound: None, ..*baseline.kernel() });
        let varied = unbound.ok().filter(|it| it.resident_waves() == own.waves).unwrap_or(baseline);
        let (points, alone) = inputs
            .map(|input| {
                let there = varied.with_input(resource, input);
                let groups = there.limit(resource).and_then(|it| it.groups).unwrap_or(u32::MAX);
                let alone = groups.saturating_mul(there.waves_per_group()).min(there.wave_slots());
                (Point { input, waves: there.resident_waves() }, Point { input, waves: alone })
            })
            .unzip();
        let is_limiter = answer.resident_waves() < answer.wave_slots()
            && baseline.limited_by().any(|limiter| is_spent_by(answer, limiter, resource));
        Self { resource, points, own, is_limiter, alone, answer: *answer }
    }

    /// What varies, as a heading.
    pub fn title(&self) -> &'static str {
        match self.resource {
            Resource::Waves => "Workgroup size",
            Resource::Warps => "Block size",
            Resource::Registers => "Registers per thread",
            Resource::Shared => "Shared memory per block",
            Resource::Lds => "LDS per workgroup",
            other => other.label(),
        }
    }
}

fn is_spent_by(answer: &Occupancy, limiter: Resource, input: Resource) -> bool {
    match (limiter, input) {
        (Resource::Barriers, Resource::Waves) | (Resource::Blocks, Resource::Warps) => true,
        (Resource::Vgprs, Resource::Agprs) => answer.limit(Resource::Agprs).is_none(),
        _ => limiter == input,
    }
}

/// Text as it must stand in HTML or XML, which has no way to hold most control characters, nor
/// the last two of the basic plane.
fn escape(text: &str) -> String {
    let text =
        text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
