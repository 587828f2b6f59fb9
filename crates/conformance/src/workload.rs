//! The work that is measured, and what arithmetic says that each counter must be.

use std::fmt;

/// The side of the render target, in pixels. It has one sample, and no depth or stencil.
pub const TARGET_SIZE: u32 = 64;
/// The side of the viewport, whose corner is the target's origin.
pub const VIEWPORT_SIZE: u32 = 256;
/// The invocations in a workgroup of [`Workload::Dispatch`].
pub const LOCAL_SIZE: u32 = 64;

/// One piece of work.
///
/// *The triangle* has its corners at (-1, -1), (1, -1) and (-1, 1) in clip space, so that it is not
/// clipped and covers the whole target. A `scissor` is a width and a height from the origin, and
/// alone decides the pixels that are drawn. Nothing is culled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Workload {
    /// The triangle, `count` times, in one draw without indices.
    Triangles { count: u32, scissor: [u32; 2] },
    /// The same through the indices 0, 1, 2, 0, 1, 2 and so on. `count` is at most 64.
    Indexed { count: u32, scissor: [u32; 2] },
    /// As `Triangles`, with a fragment shader that discards.
    Discarded { count: u32, scissor: [u32; 2] },
    /// `count` triangles moved 4 to the right, wholly outside the clip volume.
    Outside { count: u32 },
    /// `count` patches of three vertices, each tessellated as a quad at level 1 over all of clip space.
    Patches { count: u32, scissor: [u32; 2] },
    /// `count` points, each of which a geometry shader turns into the triangle, twice.
    Amplified { count: u32, scissor: [u32; 2] },
    /// `count` points, captured from the vertex shader into a buffer with room for `room` of them.
    /// Nothing is rasterized. `room` is from 1 to 256.
    Captured { count: u32, room: u32 },
    /// `count` points, for each of which a geometry shader emits `n + 1` points to stream `n`,
    /// whose buffer has `room[n]`. Nothing is rasterized.
    Streams { count: u32, room: [u32; 4] },
    /// Workgroups of [`LOCAL_SIZE`] invocations.
    Dispatch { groups: [u32; 3] },
}

/// The values that are right for a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expected {
    /// The least.
    pub least: u64,
    /// The most.
    pub most: u64,
}

impl Expected {
    /// One value.
    pub fn exactly(value: u64) -> Self {
        Self { least: value, most: value }
    }

    /// Whether `value` is right.
    pub fn admits(self, value: f64) -> bool {
        (self.least as f64..=self.most as f64).contains(&value)
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { least, most } if least == most => write!(f, "{least}"),
            Self { least, most: u64::MAX } => write!(f, "{least} or more"),
            Self { least, most } => write!(f, "{least} to {most}"),
        }
    }
}

/// What a counter, by its name in GPUPerfAPI, must be for some work. `None` if nothing is known.
pub(crate) fn expected(counter: &str, work: &[Workload]) -> Option<Expected> {
    let total = |counter: &str| {
        work.iter().try_fold(Expected::exactly(0), |sum, workload| {
            let part = workload.count(counter)?;
            Some(Expected { least: sum.least + part.least, most: sum.most + part.most })
        })
    };
    let excess = |stream: &str| {
        let [needed, written] =
            ["STORAGENEED", "WRITTEN"].map(|name| total(&format!("PRIMS{name}_S{stream}")));
        Some(needed?.least - written?.least)
    };
    let any = |count: u64| Expected::exactly(count.min(1));
    match (counter, counter.strip_prefix("OVERFLOWPRED_S")) {
        ("OCCLUSIONPREDICATE", _) => total("OCCLUSION").map(|passed| any(passed.least)),
        ("SOOVERFLOWPRED", _) => {
            ["0", "1", "2", "3"].map(excess).into_iter().sum::<Option<_>>().map(any)
        }
        (_, Some(stream)) => excess(stream).map(any),
        _ => total(counter),
    }
}

impl Workload {
    /// A counter whose values add up. Ranges are where the APIs leave the number to the device.
    fn count(self, counter: &str) -> Option<Expected> {
        use Workload::*;
        let is = |value: u32| Some(Expected::exactly(value.into()));
        let between =
            |least: u32, most: u32| Some(Expected { least: least.into(), most: most.into() });
        if let Some((name, stream)) = counter.split_once("_S") {
            return is(self.streamed(name, stream.parse().ok()?)?);
        }
        let (primitives, vertices, rasterized, pixels) = self.shape();
        match (counter, self) {
            ("IAPRIMITIVES", _) => is(primitives),
            ("IAVERTICES", _) => is(vertices),
            ("VSINVOCATIONS", Indexed { .. }) => between(3, vertices),
            ("VSINVOCATIONS", _) => is(vertices),
            ("HSINVOCATIONS", Patches { count, .. }) => is(count),
            ("DSINVOCATIONS", Patches { count, .. }) => between(4 * count, 6 * count),
            ("GSINVOCATIONS", Amplified { count, .. } | Streams { count, .. }) => is(count),
            ("GSPRIMITIVES", Amplified { count, .. }) => is(2 * count),
            // Primitives that go to streams which are not rasterized may be left out.
            ("GSPRIMITIVES", Streams { count, .. }) => between(count, 10 * count),
            ("CSINVOCATIONS", Dispatch { groups: [x, y, z] }) => is(x * y * z * LOCAL_SIZE),
            (
                "HSINVOCATIONS" | "DSINVOCATIONS" | "GSINVOCATIONS" | "GSPRIMITIVES"
                | "CSINVOCATIONS",
                _,
            ) => is(0),
            ("CINVOCATIONS" | "CPRIMITIVES", Captured { .. } | Streams { .. }) => None,
            ("CPRIMITIVES", Outside { .. }) => is(0),
            ("CINVOCATIONS" | "CPRIMITIVES", _) => is(rasterized),
            // Pixels along the quad's diagonal may be shaded for both of its triangles.
            ("PSINVOCATIONS", Patches { .. }) => between(pixels, 2 * pixels),
            ("OCCLUSION", Discarded { .. }) => is(0),
            ("PSINVOCATIONS" | "OCCLUSION", _) => is(pixels),
            ("SOPRIMSWRITTEN" | "SOPRIMSSTORAGENEED", _) => {
                is((0..4).map(|stream| self.streamed(&counter[2..], stream)).sum::<Option<_>>()?)
            }
            // AMD's hardware counters, which count the same things in other places.
            ("CSThreadsLaunched", Dispatch { .. }) => self.count("CSINVOCATIONS"),
            ("CSThreadGroupsLaunched", Dispatch { groups: [x, y, z] }) => is(x * y * z),
            ("CSWavefrontsLaunched" | "Waves", Dispatch { groups: [x, y, z] }) => {
                between(x * y * z, 2 * x * y * z)
            }
            ("PrimitivesIn", Triangles { .. }) => is(primitives),
            ("PSPixelsOut", Triangles { .. }) => is(pixels),
            _ => None,
        }
    }

    /// The primitives and vertices read, the primitives that reach the clipper, and the pixels covered.
    fn shape(self) -> (u32, u32, u32, u32) {
        match self {
            Self::Triangles { count, scissor: [w, h] }
            | Self::Indexed { count, scissor: [w, h] }
            | Self::Discarded { count, scissor: [w, h] } => {
                (count, 3 * count, count, count * w * h)
            }
            Self::Outside { count } => (count, 3 * count, count, 0),
            Self::Patches { count, scissor: [w, h] } => {
                (count, 3 * count, 2 * count, count * w * h)
            }
            Self::Amplified { count, scissor: [w, h] } => {
                (count, count, 2 * count, 2 * count * w * h)
            }
            Self::Captured { count, .. } | Self::Streams { count, .. } => (count, count, 0, 0),
            Self::Dispatch { .. } => (0, 0, 0, 0),
        }
    }

    fn streamed(self, counter: &str, stream: usize) -> Option<u32> {
        let (needed, room) = match self {
            Self::Captured { count, room } if stream == 0 => (count, room),
            Self::Streams { count, room } => (count * (stream as u32 + 1), *room.get(stream)?),
            _ => (0, 0),
        };
        match counter {
            "PRIMSSTORAGENEED" => Some(needed),
            "PRIMSWRITTEN" => Some(needed.min(room)),
            _ => None,
        }
    }
}
