//! What a program asks of the GPU, and what its arguments alone say of that.

use gputally_core::Query;
use gputally_spool::WorkKind;

use super::programs::Bound;

#[derive(Clone, Copy)]
pub enum Command {
    Draw(Option<Vertices>),
    /// Meshes, pixels or paths.
    DrawOther,
    /// A display list, which may use any programs.
    List,
    /// With its workgroups, if they are among its arguments.
    Dispatch(Option<[u32; 3]>),
    /// A clear, blit, copy or upload, by its row's name.
    Transfer(&'static str),
}

#[derive(Clone, Copy)]
pub struct Vertices {
    pub mode: u32,
    pub count: u64,
    pub instances: u64,
    pub is_indexed: bool,
}

impl Command {
    pub fn kind(self) -> WorkKind {
        match self {
            Self::Draw(_) | Self::DrawOther | Self::List => WorkKind::Draw,
            Self::Dispatch(_) => WorkKind::Dispatch,
            Self::Transfer(_) => WorkKind::Copy,
        }
    }

    /// Whether drivers are apt to send their commands to the GPU within it, as NVIDIA's does in a blit.
    pub fn may_flush(self) -> bool {
        matches!(self, Self::Transfer(name) if name.contains("image") || name.ends_with("mipmaps"))
    }

    /// Whether work of its kind has such a count.
    pub fn has(self, query: Query) -> bool {
        match self.kind() {
            WorkKind::Draw => query != Query::ComputeInvocations,
            WorkKind::Dispatch => query == Query::ComputeInvocations,
            _ => false,
        }
    }

    /// Whether it is sure to do nothing that the query counts.
    pub fn skips(self, query: Query, bound: &Bound) -> bool {
        use Query::*;
        match (self, query) {
            (Self::DrawOther, _) => !matches!(query, SamplesPassed | FragmentInvocations),
            (Self::List, _) => false,
            (_, TessControlInvocations | TessEvaluationInvocations) => !bound.may_tessellate,
            (_, GeometryInvocations | GeometryPrimitives) => !bound.may_have_geometry,
            _ => false,
        }
    }

    /// A count by arithmetic. `restarts` says whether an index may restart a primitive.
    pub fn count(self, query: Query, bound: &Bound, restarts: impl Fn() -> bool) -> Option<u64> {
        match self {
            Self::Draw(Some(Vertices { is_indexed: true, .. })) if restarts() => None,
            Self::Draw(Some(Vertices { mode, count, instances, .. })) => match query {
                Query::InputVertices => Some(count * instances),
                Query::InputPrimitives => Some(primitives(mode, count)? * instances),
                _ => None,
            },
            Self::Dispatch(Some(groups)) => groups
                .into_iter()
                .try_fold(bound.workgroup?.into(), |all: u64, it| all.checked_mul(it.into())),
            _ => None,
        }
    }
}

/// `None` for patches, whose size is state, and for quads and polygons, which drivers may split.
fn primitives(mode: u32, vertices: u64) -> Option<u64> {
    // The vertices of the first primitive, and those that each further one adds.
    let (first, further) = match mode {
        0x0 => (1, 1),
        0x1 => (2, 2),
        0x2 => return Some(if vertices > 1 { vertices } else { 0 }),
        0x3 => (2, 1),
        0x4 => (3, 3),
        0x5 | 0x6 => (3, 1),
        0xA => (4, 4),
        0xB => (4, 1),
        0xC => (6, 6),
        0xD => (6, 2),
        _ => return None,
    };
    Some(vertices.checked_sub(first).map_or(0, |rest| 1 + rest / further))
}
