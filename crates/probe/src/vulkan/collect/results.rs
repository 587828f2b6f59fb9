//! Reads the results of completed submissions.

use gputally_core::Query;
use gputally_spool::Span;

use super::clock::{Scale, between};
use crate::vulkan::record::{Call, Event, Form, Kind, Missing, Slot};
use crate::vulkan::submit::{Execution, Report, Segment, Submission};

/// Everything that the layer's own queries count.
pub fn queries() -> impl Iterator<Item = Query> {
    let kinds = [Kind::Time, Kind::Samples, Kind::DrawStatistics, Kind::DispatchStatistics];
    kinds.into_iter().flat_map(|kind| kind.queries()).copied()
}

pub const COLUMNS: usize = 13;
pub const TIME: usize = 0;

/// A value for each of [`queries`].
pub type Counts = [Result<u64, Missing>; COLUMNS];

/// Where a kind's results go in [`Counts`].
pub fn columns(kind: Kind) -> std::ops::Range<usize> {
    let first = match kind {
        Kind::Time => TIME,
        Kind::Samples => 1,
        Kind::DrawStatistics => 2,
        Kind::MeshStatistics => 9,
        Kind::DispatchStatistics => 12,
    };
    first..first + kind.queries().len()
}

/// How much a call did: its vertices, fragments and threads.
pub fn size(counts: &Counts) -> f64 {
    let sized = [Query::InputVertices, Query::FragmentInvocations, Query::ComputeInvocations];
    let counts = queries().zip(counts).filter(|(query, _)| sized.contains(query));
    counts.filter_map(|(_, count)| count.ok()).map(|count| count as f64).sum()
}

/// What one execution of a command buffer measured.
#[derive(Clone, Copy)]
pub struct Results<'a> {
    pub execution: &'a Execution,
    words: Result<&'a [u64], Missing>,
}

impl<'a> Results<'a> {
    fn new(segment: &'a Segment, execution: &'a Execution) -> Self {
        // SAFETY: a queue hands over only submissions that have completed.
        Self { execution, words: unsafe { segment.results(execution) } }
    }

    /// A timestamp. Of several views, the first is the one that is sure to hold it.
    pub fn ticks(&self, slot: Slot) -> Result<u64, Missing> {
        Ok(self.slot(Kind::Time, slot?)?[0])
    }

    /// When a call ran, and what it counted. The views' shares add up.
    pub fn call(&self, call: &Call, scale: Option<Scale>) -> (Result<Span, Missing>, Counts) {
        let views = u32::from(call.views);
        let span = call.time.and_then(|first| self.span(first, views, scale));
        let mut counts = [Err(Missing::NotApplicable); COLUMNS];
        counts[TIME] = span.map(|span| span.duration_ns);
        match call.command.form {
            Form::MeshDraw => counts[columns(Kind::DrawStatistics)].fill(Err(Missing::Mesh)),
            Form::TraceRays | Form::Launch => {
                counts[columns(Kind::DispatchStatistics)].fill(Err(Missing::TimeAlone));
            }
            _ => {}
        }
        let statistics = call.command.form.statistics().map(|kind| (kind, call.statistics));
        for (kind, slot) in statistics.into_iter().chain([(Kind::Samples, call.samples)]) {
            let counts = &mut counts[columns(kind)];
            counts.fill(slot.and_then(|first| self.slot(kind, first)).map(|_| 0));
            let shares = slot.into_iter().flat_map(|first| first..first + views);
            for share in shares.filter_map(|index| self.slot(kind, index).ok()) {
                for (count, more) in counts.iter_mut().zip(share) {
                    *count = count.map(|count| count.wrapping_add(*more));
                }
            }
        }
        (span, counts)
    }

    fn span(&self, first: u32, views: u32, scale: Option<Scale>) -> Result<Span, Missing> {
        let ends =
            |view| Ok((self.ticks(Ok(first + view))?, self.ticks(Ok(first + views + view))?));
        let (start, _) = ends(0)?;
        let scale = scale.ok_or(Missing::NoResult)?;
        let shares = (0..views).flat_map(ends).map(|(start, end)| scale.elapsed_ns(start, end));
        Ok(Span { start_ns: scale.ns(start), duration_ns: shares.sum() })
    }

    fn slot(&self, kind: Kind, index: u32) -> Result<&'a [u64], Missing> {
        match self.words?[self.execution.recording.lease.position(kind, index)..][..kind.words()]
            .split_last()
        {
            Some((1.., values)) => Ok(values),
            _ => Err(Missing::NoResult),
        }
    }
}

/// The timestamps before and after a segment that has them.
pub fn stamps(segment: &Segment) -> Option<[u64; 2]> {
    // SAFETY: a queue hands over only submissions that have completed.
    unsafe { segment.stamps() }
}

/// A segment's events in the order of their execution, those of secondary buffers included.
pub fn events(segment: &Segment) -> impl Iterator<Item = (&Event, Results<'_>)> + Clone {
    let mut unstarted = segment.executions.iter();
    let mut running: Vec<(std::slice::Iter<Event>, Results)> = Vec::new();
    let mut starts_next = true;
    std::iter::from_fn(move || {
        loop {
            if starts_next || running.is_empty() {
                let execution = unstarted.next()?;
                running.push((execution.recording.events.iter(), Results::new(segment, execution)));
            }
            let (events, results) = running.last_mut()?;
            let event = events.next();
            starts_next = matches!(event, Some(Event::Execute));
            match event {
                Some(event) => return Some((event, *results)),
                None => _ = running.pop(),
            }
        }
    })
}

/// An event's first and last timestamps, as far as it has them.
pub fn timestamps((event, results): (&Event, Results)) -> impl Iterator<Item = u64> + use<> {
    let slots = match event {
        Event::Call(call) => [call.time, call.time.map(|first| first + u32::from(call.views))],
        Event::BeginLabel(_, slot) | Event::BeginPass(_, slot) => [*slot, *slot],
        Event::EndLabel(slot) | Event::EndPass(slot) => [*slot, *slot],
        _ => [Err(Missing::NotApplicable); 2],
    };
    slots.map(|slot| results.ticks(slot)).into_iter().flatten()
}

/// A submission's earliest and latest timestamps.
pub fn time_bounds(submission: &Submission) -> Option<[u64; 2]> {
    let bits = submission.family.timestamp_bits;
    let around = submission.segments.iter().filter_map(stamps).flatten();
    let timed =
        submission.segments.iter().filter(|_| matches!(submission.report, Report::Timed(..)));
    let within = timed.flat_map(events).flat_map(timestamps);
    around.chain(within).fold(None, |bounds, ticks| {
        let [first, last] = bounds.unwrap_or([ticks; 2]);
        let first = if between(first, ticks, bits) < 0 { ticks } else { first };
        Some([first, if between(last, ticks, bits) > 0 { ticks } else { last }])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_query_fills_the_columns_of_what_it_counts() {
        let all: Vec<_> = queries().collect();
        assert_eq!(all.len(), COLUMNS);
        for kind in Kind::ALL {
            assert_eq!(&all[columns(kind)], kind.queries());
        }
    }
}
