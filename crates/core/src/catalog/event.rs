//! The raw things that a back end collects.

use std::fmt;
use std::sync::Arc;

/// One raw number that a back end collects for each sample.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Event {
    /// The result of an API query.
    Query(Query),
    /// One event on one instance of a hardware block.
    Hardware(HardwareEvent),
    /// A counter that the driver lists and computes.
    Driver(DriverEvent),
}

/// A raw result of the API's own queries. They all fit one pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Query {
    /// The span's duration on the GPU, in nanoseconds.
    TimeNs,
    /// When the span began, in nanoseconds since the Unix epoch. No counter uses it: see
    /// [`WithStream`](crate::backend::WithStream).
    StartNs,
    /// When the span ended, likewise.
    EndNs,
    /// Samples that passed the depth and stencil tests.
    SamplesPassed,
    /// Not 0 if any did. Asked for only where `SamplesPassed` is lacking.
    AnySamplesPassed,
    /// Vertices read by the input assembler.
    InputVertices,
    /// Primitives read by the input assembler.
    InputPrimitives,
    /// Vertex shader invocations.
    VertexInvocations,
    /// Tessellation control (hull) shader patches.
    TessControlInvocations,
    /// Tessellation evaluation (domain) shader invocations.
    TessEvaluationInvocations,
    /// Geometry shader invocations.
    GeometryInvocations,
    /// Primitives out of the geometry shader.
    GeometryPrimitives,
    /// Primitives into the clipper.
    ClipperInputPrimitives,
    /// Primitives out of the clipper.
    ClipperOutputPrimitives,
    /// Fragment shader invocations.
    FragmentInvocations,
    /// Compute shader invocations, threads or work-items.
    ComputeInvocations,
    /// Primitives written to a stream's buffers. Streams are 0 to 3.
    StreamWritten(u8),
    /// Primitives that would have been written to a stream, given room.
    StreamNeeded(u8),
    /// Not 0 if a stream overflowed. Asked for only where one of the two above is lacking.
    StreamOverflow(u8),
}

/// One event on one instance of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HardwareEvent {
    /// An index into [`Hardware::blocks`](crate::Hardware::blocks).
    pub block: u16,
    /// The event's number in that block.
    pub number: u16,
    /// Which of the block's instances counts it.
    pub instance: u16,
}

/// A counter that the driver lists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DriverEvent {
    /// Whatever finds it again in the driver: an index, a group and a number, or 0 if the name does.
    pub id: u64,
    /// The driver's name for it.
    pub name: Arc<str>,
    /// Whether the values of two pieces of work add up, as counts do and ratios do not.
    pub additive: bool,
}

/// An event on `count` successive instances. Formulas and the planner treat it as one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct EventRun {
    pub first: Event,
    pub count: u16,
}

impl EventRun {
    pub fn single(event: Event) -> Self {
        Self { first: event, count: 1 }
    }

    pub fn events(&self) -> impl Iterator<Item = Event> {
        (0..self.count).map(|offset| match &self.first {
            Event::Hardware(first) => {
                Event::Hardware(HardwareEvent { instance: first.instance + offset, ..*first })
            }
            other => other.clone(),
        })
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StreamWritten(stream) => write!(f, "query.Stream{stream}Written"),
            Self::StreamNeeded(stream) => write!(f, "query.Stream{stream}Needed"),
            Self::StreamOverflow(stream) => write!(f, "query.Stream{stream}Overflow"),
            other => write!(f, "query.{other:?}"),
        }
    }
}
