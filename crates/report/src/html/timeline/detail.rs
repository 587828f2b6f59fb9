//! The stretches of a long run in which every launch is kept.

use gputally_profile::{Activity, Error, Profile, Span, WorkKind};

const MOST_LAUNCHES: u64 = 120_000;
const EVEN_STRETCHES: u64 = 8;
const SLOW_STEPS: usize = 3;

/// Times count from the timeline's start.
struct Stretch {
    start_ns: u64,
    /// Where the next one starts, or the first launch for which it had no room.
    end_ns: u64,
    room: u64,
}

pub(super) struct Detail {
    /// In order. A short run is one stretch.
    stretches: Vec<Stretch>,
}

impl Detail {
    /// Stretches start at the slowest steps, and at even distances in the number of launches.
    pub fn new(profile: &Profile, whole: Span, thinning: usize) -> Result<Self, Error> {
        let most = MOST_LAUNCHES / thinning as u64;
        let work = profile.summary().rows.iter().filter(|row| row.kind != WorkKind::Region);
        let launches = work.fold(0, |sum, row| row.calls.saturating_add(sum));
        let mut starts = Vec::new();
        if launches > most {
            starts = even_starts(profile)?;
            let slowest = profile.steps()?.into_iter().flat_map(|it| &it.slowest).take(SLOW_STEPS);
            starts.extend(slowest.map(|step| step.span.start_ns));
        }
        if starts.is_empty() {
            starts.push(whole.start_ns);
        }
        starts.iter_mut().for_each(|ns| *ns = ns.saturating_sub(whole.start_ns));
        starts.sort_unstable();
        starts.dedup();
        let room = most / starts.len() as u64;
        let ends = starts.iter().skip(1).copied().chain([whole.duration_ns + 1]);
        let stretch = |(&start_ns, end_ns)| Stretch { start_ns, end_ns, room };
        Ok(Self { stretches: starts.iter().zip(ends).map(stretch).collect() })
    }

    /// Whether a launch that starts then is kept. It then takes its room.
    pub fn admit(&mut self, ns: u64) -> bool {
        let Some(place) = self.place(ns) else { return false };
        let stretch = &mut self.stretches[place];
        let Some(room) = stretch.room.checked_sub(1) else {
            stretch.end_ns = ns;
            return false;
        };
        stretch.room = room;
        true
    }

    /// Each stretch's start and end, with those that touch as one.
    pub fn spans(&self) -> Vec<[u64; 2]> {
        let runs = self.stretches.chunk_by(|one, next| one.end_ns == next.start_ns);
        let spans = runs.map(|run| [run[0].start_ns, run[run.len() - 1].end_ns]);
        spans.filter(|[start_ns, end_ns]| start_ns < end_ns).collect()
    }

    fn place(&self, ns: u64) -> Option<usize> {
        let place = self.stretches.partition_point(|it| it.start_ns <= ns).checked_sub(1)?;
        (ns < self.stretches[place].end_ns).then_some(place)
    }
}

/// Room for other slices than launches: a quarter for long ones, wherever they lie, and the rest in
/// equal parts for the stretches.
pub(super) struct Allowance {
    long_ns: u64,
    for_long: usize,
    for_stretches: Vec<usize>,
}

impl Allowance {
    pub fn new(most: usize, long_ns: u64, detail: &Detail) -> Self {
        let count = detail.stretches.len();
        Self { long_ns, for_long: most / 4, for_stretches: vec![most * 3 / 4 / count; count] }
    }

    /// Whether a slice is kept. It then takes its room.
    pub fn admit(&mut self, span: Span, detail: &Detail) -> bool {
        let stretch = detail.place(span.start_ns).or_else(|| detail.place(span.end_ns()));
        let in_stretch = stretch.map(|place| &mut self.for_stretches[place]);
        let as_long = (span.duration_ns >= self.long_ns).then_some(&mut self.for_long);
        let room = in_stretch.into_iter().chain(as_long).find(|room| **room > 0);
        room.map(|room| *room -= 1).is_some()
    }
}

/// Each is put off a little if it can then show launches that were timed.
fn even_starts(profile: &Profile) -> Result<Vec<u64>, Error> {
    let mut activity = profile.activity().collect::<Result<Vec<_>, _>>()?;
    activity.sort_by_key(|it| it.span.start_ns);
    let all = activity.iter().map(|it| it.launches as f64).sum::<f64>();
    let start = |stretch: u64| {
        let [from, to] = [0.5, 1.0].map(|part| {
            let mut left = all * (stretch as f64 + part) / EVEN_STRETCHES as f64;
            let is_past = |it: &Activity| {
                left -= it.launches as f64;
                left < 0.0
            };
            activity.iter().position(is_past).unwrap_or(activity.len())
        });
        let timed = activity[from..to].iter().find(|it| it.estimated_ns <= it.busy_ns / 2);
        Some(timed.or(activity.get(from))?.span.start_ns)
    };
    Ok((0..EVEN_STRETCHES).filter_map(start).collect())
}
