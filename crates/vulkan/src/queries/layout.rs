//! Which pools a pass needs, and where each of its events is found in their results.

use std::sync::Arc;

use ash::vk::{self, QueryPipelineStatisticFlags as Statistic};
use gputally_core::{Event, Query};

/// What a pool counts.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Performance(Arc<[u32]>),
    Occlusion(vk::QueryControlFlags),
    Statistics(Statistic),
    Stream(u8),
    StartTime,
    EndTime,
    /// Second timestamps, which nothing reads: see [`Layout::with_second_timestamps`].
    AfterStart,
    AfterEnd,
}

impl Kind {
    /// The 64-bit words of one query's result, with the availability that follows it.
    pub fn words(&self) -> usize {
        1 + match self {
            Self::Performance(indices) => indices.len(),
            Self::Statistics(flags) => flags.as_raw().count_ones() as usize,
            Self::Stream(_) => 2,
            _ => 1,
        }
    }

    pub fn is_written_at_start(&self) -> bool {
        matches!(self, Self::StartTime | Self::AfterStart)
    }

    pub fn is_written_at_end(&self) -> bool {
        matches!(self, Self::EndTime | Self::AfterEnd)
    }
}

/// Where an event's value comes from. Pools are indices into [`Layout::kinds`].
#[derive(Clone, Copy, Debug)]
pub(super) enum Output {
    Count { pool: usize, word: usize },
    Overflow { pool: usize },
    Duration { start: usize, end: usize },
    Moment { pool: usize },
    Performance { pool: usize, word: usize, index: u32 },
}

/// The pools, and an output for each event.
pub(super) struct Layout {
    pub kinds: Vec<Kind>,
    pub outputs: Vec<Output>,
}

impl Layout {
    /// `events` are queries and the driver's counters.
    pub fn of(events: &[Event]) -> Self {
        let mut statistics = Statistic::empty();
        let mut occlusion = vk::QueryControlFlags::empty();
        for event in events {
            match event {
                Event::Query(Query::SamplesPassed) => occlusion = vk::QueryControlFlags::PRECISE,
                Event::Query(query) => statistics |= statistic(*query),
                _ => {}
            }
        }
        let indices: Arc<[u32]> = crate::performance::indices(events).into();

        let mut kinds = Vec::new();
        let mut pool = |kind: Kind| {
            kinds.iter().position(|known| *known == kind).unwrap_or_else(|| {
                kinds.push(kind);
                kinds.len() - 1
            })
        };
        let mut output = |event: &Event| match *event {
            Event::Driver(ref counter) => {
                let index = counter.id as u32;
                let word = indices.iter().position(|known| *known == index)?;
                Some(Output::Performance {
                    pool: pool(Kind::Performance(indices.clone())),
                    word,
                    index,
                })
            }
            Event::Query(Query::TimeNs) => {
                Some(Output::Duration { start: pool(Kind::StartTime), end: pool(Kind::EndTime) })
            }
            Event::Query(Query::StartNs) => Some(Output::Moment { pool: pool(Kind::StartTime) }),
            Event::Query(Query::EndNs) => Some(Output::Moment { pool: pool(Kind::EndTime) }),
            Event::Query(Query::SamplesPassed | Query::AnySamplesPassed) => {
                Some(Output::Count { pool: pool(Kind::Occlusion(occlusion)), word: 0 })
            }
            Event::Query(Query::StreamWritten(stream)) => {
                Some(Output::Count { pool: pool(Kind::Stream(stream)), word: 0 })
            }
            Event::Query(Query::StreamNeeded(stream)) => {
                Some(Output::Count { pool: pool(Kind::Stream(stream)), word: 1 })
            }
            Event::Query(Query::StreamOverflow(stream)) => {
                Some(Output::Overflow { pool: pool(Kind::Stream(stream)) })
            }
            Event::Query(query) => {
                // Statistics are written in the order of their bits.
                let before = statistics.as_raw() & (statistic(query).as_raw() - 1);
                let word = before.count_ones() as usize;
                Some(Output::Count { pool: pool(Kind::Statistics(statistics)), word })
            }
            Event::Hardware(_) => None,
        };
        let outputs = events.iter().filter_map(&mut output).collect();
        Self { kinds, outputs }
    }

    /// Mesa's CPU driver leaves a timestamp to its drawing threads, which take it with the next
    /// draw. Another timestamp sends it to them at once, and is allowed where a barrier is not.
    pub fn with_second_timestamps(mut self) -> Self {
        for (first, second) in
            [(Kind::StartTime, Kind::AfterStart), (Kind::EndTime, Kind::AfterEnd)]
        {
            if self.kinds.contains(&first) {
                self.kinds.push(second);
            }
        }
        self
    }
}

fn statistic(query: Query) -> Statistic {
    match query {
        Query::InputVertices => Statistic::INPUT_ASSEMBLY_VERTICES,
        Query::InputPrimitives => Statistic::INPUT_ASSEMBLY_PRIMITIVES,
        Query::VertexInvocations => Statistic::VERTEX_SHADER_INVOCATIONS,
        Query::TessControlInvocations => Statistic::TESSELLATION_CONTROL_SHADER_PATCHES,
        Query::TessEvaluationInvocations => Statistic::TESSELLATION_EVALUATION_SHADER_INVOCATIONS,
        Query::GeometryInvocations => Statistic::GEOMETRY_SHADER_INVOCATIONS,
        Query::GeometryPrimitives => Statistic::GEOMETRY_SHADER_PRIMITIVES,
        Query::ClipperInputPrimitives => Statistic::CLIPPING_INVOCATIONS,
        Query::ClipperOutputPrimitives => Statistic::CLIPPING_PRIMITIVES,
        Query::FragmentInvocations => Statistic::FRAGMENT_SHADER_INVOCATIONS,
        Query::ComputeInvocations => Statistic::COMPUTE_SHADER_INVOCATIONS,
        _ => Statistic::empty(),
    }
}
