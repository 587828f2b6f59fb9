//! A launch whose bracket the GPU has yet to pass, and the records that its times become.

use std::sync::Arc;

use gputally_nvidia::cuda::{GraphExec, HostWords};
use gputally_spool::{BundleRan, CallId, Member, Ran, Record, Span, WorkId};

use super::arena::Lease;
use super::calibration::Calibration;
use super::graphs::Part;
use super::pace::Pace;
use super::stamps::Stamps;
use super::stopwatch::{Bracket, Reading};
use crate::cuda::works;
use crate::guest::Recorder;

/// A graph's branches are queues of their own, numbered on from here.
const FIRST_LANE: u32 = 1 << 20;

pub struct Pending {
    pub call: CallId,
    pub called_ns: u64,
    pub queue: u32,
    pub bracket: Bracket,
    pub timed: Timed,
}

/// What lies within a bracket.
pub enum Timed {
    Kernel(WorkId),
    /// With its bytes.
    Transfer(WorkId, u64),
    /// A graph as the program made it, whose launches are only counted.
    WholeReplay(Arc<Pace>),
    /// The fetching of stamps, after a graph's stamped copy.
    Replay(StampedReplay),
}

pub struct StampedReplay {
    /// The program's graph, and the copy that runs in its place.
    pub original: GraphExec,
    pub copy: GraphExec,
    pub parts: Arc<Vec<Part>>,
    pub stamps: Arc<Stamps>,
    /// The host's words that the stamps are fetched into.
    pub reading: Lease,
    pub pace: Arc<Pace>,
}

impl Timed {
    /// The launches that each get a record; `None` if the call is one that is only counted.
    pub fn launches(&self) -> Option<u32> {
        match self {
            Self::Kernel(_) | Self::Transfer(..) => Some(1),
            Self::WholeReplay(_) => None,
            Self::Replay(it) => Some(it.parts.iter().filter(|part| part.is_enabled).count() as u32),
        }
    }

    /// How much longer the GPU takes for being timed so.
    pub fn gpu_cost_ns(&self, calibration: &Calibration) -> u64 {
        match self {
            Self::WholeReplay(_) => calibration.between_events_ns,
            Self::Replay(it) => {
                let stamps_ns = it.stamps.count as u64 * calibration.between_stamps_ns;
                calibration.bracket_ns() + it.pace.cost_of_copy_ns(stamps_ns)
            }
            _ => calibration.bracket_ns(),
        }
    }
}

impl Pending {
    /// Writes its records. Without a reading, they have no times. Gives about how long it ran.
    pub fn report(
        &self,
        reading: Option<(Reading, HostWords, &Calibration)>,
        recorder: &Recorder,
    ) -> u64 {
        let bracket_ns = reading.as_ref().map_or(0, |(reading, ..)| reading.span.duration_ns);
        let member = |work, counts| Member { work, stack: None, scope: None, counts };
        match (&self.timed, reading) {
            (Timed::Kernel(work), reading) => {
                let reading = reading.filter(|(reading, ..)| !reading.has_latency);
                let span = reading.map(|(it, _, calibration)| calibration.within(it.span, true));
                recorder.ran(self.ran(member(*work, Vec::new()), 0, span));
            }
            (Timed::Transfer(work, bytes), reading) => {
                let is_bound = reading.as_ref().is_some_and(|(reading, ..)| reading.has_latency);
                let span = reading.map(|(it, _, calibration)| calibration.within(it.span, false));
                let ran = self.ran(member(*work, works::copied(*bytes)), 0, span);
                recorder.event(if is_bound { Record::RanWithin(ran) } else { Record::Ran(ran) });
            }
            (Timed::WholeReplay(_), None) => {}
            (Timed::WholeReplay(pace), Some((Reading { span, .. }, _, calibration))) => {
                let span = calibration.within(span, true);
                pace.note_original(span.duration_ns);
                recorder.event(Record::BundleRan(BundleRan { call: self.call, span }));
            }
            (Timed::Replay(replay), reading) => {
                let spans = reading
                    .map(|(it, words, calibration)| replay.spans(it.span, words, calibration));
                for (place, part) in replay.parts.iter().enumerate().filter(|(_, it)| it.is_enabled)
                {
                    let ran = self.ran(
                        part.member.clone(),
                        part.lane,
                        spans.as_ref().map(|it| it[place]),
                    );
                    // A copy's stamps also hold the change from one of the GPU's engines to another.
                    let is_bound = !ran.counts.is_empty() && ran.span.is_some();
                    recorder.event(if is_bound {
                        Record::RanWithin(ran)
                    } else {
                        Record::Ran(ran)
                    });
                }
            }
        }
        match &self.timed {
            Timed::Replay(replay) => replay.pace.replay_ns(),
            _ => bracket_ns,
        }
    }

    fn ran(&self, member: Member, lane: u32, span: Option<Span>) -> Ran {
        let Member { work, stack, scope, counts } = member;
        let queue = if lane == 0 { self.queue } else { FIRST_LANE + lane };
        Ran { work, queue, call: Some(self.call), stack, scope, span, overlapped: false, counts }
    }
}

impl StampedReplay {
    fn spans(&self, fetch: Span, words: HostWords, calibration: &Calibration) -> Vec<Span> {
        let stamps: Vec<_> = self.reading.words.clone().map(|index| words.get(index)).collect();
        let end_ns = fetch.start_ns.saturating_sub(calibration.bracket_ns() / 2);
        let spans: Vec<_> = self.stamps.spans(&stamps, end_ns, calibration).collect();
        let first_ns = spans.iter().map(|span| span.start_ns).min().unwrap_or(end_ns);
        self.pace.note_copy(end_ns - first_ns, spans.iter().map(|span| span.duration_ns).sum());
        spans
    }
}
