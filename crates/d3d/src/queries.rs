//! Direct3D's queries, whose results are laid out alike in both versions.

use gputally_core::{Error, Event, PassPlan, Query, Raw, Result};

/// One kind of query around a span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A timestamp before the span.
    Start,
    /// A timestamp after it.
    End,
    /// The samples that passed.
    Occlusion,
    /// The 11 pipeline statistics.
    Statistics,
    /// The primitives that a stream wrote, and those that it needed room for.
    Stream(u8),
}

impl Kind {
    /// Every kind, in the order in which a span begins them. It ends them in the opposite order.
    pub const ALL: [Self; 8] = [
        Self::Occlusion,
        Self::Statistics,
        Self::Stream(0),
        Self::Stream(1),
        Self::Stream(2),
        Self::Stream(3),
        Self::Start,
        Self::End,
    ];

    /// How many 64-bit words its result has.
    pub const fn words(self) -> usize {
        match self {
            Self::Start | Self::End | Self::Occlusion => 1,
            Self::Statistics => 11,
            Self::Stream(_) => 2,
        }
    }

    /// The query that gives an event, and which word of its result. A time is from `Start` too.
    pub fn of(event: Query) -> Result<(Self, usize), String> {
        let statistic = |word| (Self::Statistics, word);
        Ok(match event {
            Query::TimeNs => (Self::End, 0),
            Query::SamplesPassed | Query::AnySamplesPassed => (Self::Occlusion, 0),
            Query::InputVertices => statistic(0),
            Query::InputPrimitives => statistic(1),
            Query::VertexInvocations => statistic(2),
            Query::GeometryInvocations => statistic(3),
            Query::GeometryPrimitives => statistic(4),
            Query::ClipperInputPrimitives => statistic(5),
            Query::ClipperOutputPrimitives => statistic(6),
            Query::FragmentInvocations => statistic(7),
            Query::TessControlInvocations => statistic(8),
            Query::TessEvaluationInvocations => statistic(9),
            Query::ComputeInvocations => statistic(10),
            Query::StreamWritten(stream) => (Self::Stream(stream), 0),
            Query::StreamNeeded(stream) => (Self::Stream(stream), 1),
            Query::StreamOverflow(_) | Query::StartNs | Query::EndNs => {
                return Err("Direct3D is not asked for this".into());
            }
        })
    }
}

/// What each span of a pass takes.
pub struct Layout {
    /// Its queries, in the order of [`Kind::ALL`].
    pub kinds: Vec<Kind>,
    events: Vec<(Kind, usize)>,
}

impl Layout {
    /// The queries for a pass's events.
    pub fn of(pass: &PassPlan) -> Result<Self> {
        let event = |event: &Event| match event {
            Event::Query(query) => Kind::of(*query).map_err(Error::Unsupported),
            _ => Err(Error::Unsupported(crate::NO_HARDWARE_COUNTERS.into())),
        };
        let events: Vec<_> = pass.events().iter().map(event).collect::<Result<_>>()?;
        let used = |kind: &Kind| {
            let wanted = if *kind == Kind::Start { Kind::End } else { *kind };
            events.iter().any(|(kind, _)| *kind == wanted)
        };
        Ok(Self { kinds: Kind::ALL.into_iter().filter(used).collect(), events })
    }

    /// Whether the pass has a time.
    pub fn is_timed(&self) -> bool {
        self.kinds.contains(&Kind::End)
    }

    /// A span's value for each event. `word` gives a word of a query's result, and `frequency` is
    /// that of the timestamps; each has instead the reason why there is none.
    pub fn values<'r>(
        &self,
        word: impl Fn(Kind, usize) -> Result<u64, &'r str>,
        frequency: Result<u64, &'r str>,
    ) -> impl Iterator<Item = Raw> {
        let value = move |&(kind, index): &(Kind, usize)| {
            let number = word(kind, index)?;
            if kind != Kind::End {
                return Ok(Raw::Count(number));
            }
            let ticks =
                number.checked_sub(word(Kind::Start, 0)?).ok_or("the timer ran backwards")?;
            match frequency? {
                0 => Err("the timer has no frequency"),
                hertz => Ok(Raw::Real(ticks as f64 * 1e9 / hertz as f64)),
            }
        };
        self.events
            .iter()
            .map(move |event| value(event).unwrap_or_else(|why| Raw::Missing(why.into())))
    }
}
