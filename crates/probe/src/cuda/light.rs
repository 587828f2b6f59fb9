//! Light mode: tracing is on for a short window in each second, and only totals are kept.
//!
//! CUPTI stays attached between windows, at some cost: `cuptiFinalize` crashes busy programs.

use std::time::{Duration, Instant};

use gputally_nvidia::Result;
use gputally_spool::{Record, Totals, WorkId};
use rustc_hash::FxHashMap;

use super::tracer::{Seen, Tracer};
use crate::guest::Recorder;

const WINDOW: Duration = Duration::from_millis(50);
/// The first window stays open this long after the first launch, so a short program is seen whole.
const FIRST_WINDOW: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Past this many rows, new ones are dropped and counted.
const MAX_ROWS: usize = 100_000;

pub struct Windows {
    first_launch: Option<Instant>,
    opened: Instant,
    /// When the last window closed, and when the next opens.
    pause: Option<(Instant, Instant)>,
    reported: Instant,
    tally: Tally,
}

impl Windows {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            first_launch: None,
            opened: now,
            pause: None,
            reported: now,
            tally: Tally::default(),
        }
    }

    pub fn count(&mut self, seen: &[Seen]) {
        if self.first_launch.is_none() && !seen.is_empty() {
            self.opened = *self.first_launch.insert(Instant::now());
        }
        self.tally.count(seen);
    }

    /// Whether CUPTI is best left alone: the last window's records are in, and the next is not due.
    pub fn is_resting(&self) -> bool {
        self.pause.is_some_and(|(closed, until)| (closed + WINDOW..until).contains(&Instant::now()))
    }

    /// Closes or opens a window, if it is time.
    pub fn advance(&mut self, tracer: &mut Tracer, spool: &Recorder) -> Result<()> {
        let (Some(first), now) = (self.first_launch, Instant::now()) else { return Ok(()) };
        match self.pause {
            None if now >= (self.opened + WINDOW).max(first + FIRST_WINDOW) => {
                // Of uneven length, so that the windows do not keep step with the program.
                let unevenness = 0.75 + (gputally_spool::now_ns() / 1000 % 500) as f64 / 1000.0;
                let pause = (first.elapsed() / 3).min(LONGEST_PAUSE).mul_f64(unevenness);
                self.pause = Some((now, now + pause));
                tracer.set_in_window(false)
            }
            Some((_, until)) if now >= until => {
                self.weigh_window(now);
                // Ever more seldom, so that a long run's spool stays small.
                if self.reported.elapsed() >= first.elapsed() / 100 {
                    self.reported = now;
                    spool.send_all(self.tally.take_records());
                }
                tracer.set_in_window(true)
            }
            _ => Ok(()),
        }
    }

    pub fn finish(&mut self, spool: &Recorder) {
        self.weigh_window(Instant::now());
        spool.send_all(self.tally.take_records());
    }

    /// Lets the last window stand for the pause after it too.
    fn weigh_window(&mut self, now: Instant) {
        let closed = self.pause.take().map_or(now, |(closed, _)| closed);
        let (traced, all) = (closed - self.opened, now - self.opened);
        self.tally.weigh(if traced.is_zero() { 1.0 } else { all.div_duration_f64(traced) });
        self.opened = now;
    }
}

#[derive(Default)]
struct Tally {
    rows: FxHashMap<WorkId, Row>,
    dropped: u64,
}

#[derive(Default)]
struct Row {
    traced: u64,
    time_ns: f64,
    time_squared: f64,
    in_window: u64,
    estimated_calls: f64,
    changed: bool,
}

impl Tally {
    fn count(&mut self, seen: &[Seen]) {
        for (work, span) in seen.iter().filter_map(|seen| Some((seen.work, seen.span?))) {
            if self.rows.len() >= MAX_ROWS && !self.rows.contains_key(&work) {
                self.dropped += 1;
                continue;
            }
            let (row, time_ns) = (self.rows.entry(work).or_default(), span.duration_ns as f64);
            row.traced += 1;
            row.in_window += 1;
            row.time_ns += time_ns;
            row.time_squared += time_ns * time_ns;
        }
    }

    fn weigh(&mut self, weight: f64) {
        for row in self.rows.values_mut().filter(|row| row.in_window > 0) {
            row.estimated_calls += weight * std::mem::take(&mut row.in_window) as f64;
            row.changed = true;
        }
    }

    fn take_records(&mut self) -> Vec<Record> {
        let totals = |(work, row): (&WorkId, &mut Row)| {
            let Row { traced, time_ns, time_squared, .. } = *row;
            let estimated_calls = row.estimated_calls.round() as u64;
            let totals = Totals { work: *work, traced, time_ns, time_squared, estimated_calls };
            std::mem::take(&mut row.changed).then_some(Record::Totals(totals))
        };
        let dropped = Some(std::mem::take(&mut self.dropped)).filter(|dropped| *dropped > 0);
        self.rows.iter_mut().filter_map(totals).chain(dropped.map(Record::Dropped)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::overlap::tests::kernel;
    use super::*;

    #[test]
    fn each_window_is_scaled_by_its_own_pause() {
        let mut tally = Tally::default();
        tally.count(&[kernel(0, 1, 0, 10), kernel(0, 1, 20, 50)]);
        tally.weigh(1.0);
        tally.count(&[kernel(0, 1, 100, 120)]);
        tally.weigh(20.0);
        let (work, time_ns, time_squared) = (WorkId(0), 60.0, 1400.0);
        let totals = Totals { work, traced: 3, time_ns, time_squared, estimated_calls: 22 };
        assert_eq!(tally.take_records(), [Record::Totals(totals)]);
        assert_eq!(tally.take_records(), []);
    }
}
