//! Sends launches to the spool: each of them, or in light mode only each row's totals.

use std::time::{Duration, Instant};

use gputally_spool::{Mode, Ran, Record, Totals, WorkId};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::guest::{self, Recorder};

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);

pub struct Launches {
    pub spool: &'static Recorder,
    light: Option<Mutex<Tally>>,
}

struct Tally {
    rows: FxHashMap<WorkId, Totals>,
    changed: FxHashSet<WorkId>,
    began: Instant,
    reported: Instant,
}

impl Launches {
    pub fn new(spool: &'static Recorder) -> Self {
        let is_light = guest::run().is_some_and(|run| run.settings.mode == Mode::Light);
        let ((rows, changed), now) = (Default::default(), Instant::now());
        Self {
            spool,
            light: is_light.then(|| Mutex::new(Tally { rows, changed, began: now, reported: now })),
        }
    }

    pub fn send(&self, launches: impl IntoIterator<Item = Ran>) {
        let Some(mut tally) = self.light.as_ref().map(Mutex::lock) else {
            return self.spool.send_all(launches.into_iter().map(Record::Ran));
        };
        launches.into_iter().for_each(|launch| tally.add(&launch));
    }

    /// Sends the totals that have changed: ever more seldom, so that a long run's spool stays small.
    pub fn summarise(&self, last: bool) {
        let Some(mut tally) = self.light.as_ref().map(Mutex::lock) else { return };
        if last || tally.reported.elapsed() >= (tally.began.elapsed() / 100).max(SHORTEST_PAUSE) {
            tally.reported = Instant::now();
            let changed = std::mem::take(&mut tally.changed);
            self.spool.send_all(changed.iter().map(|work| Record::Totals(tally.rows[work])));
        }
    }
}

impl Tally {
    fn add(&mut self, &Ran { work, span, .. }: &Ran) {
        let none = Totals { work, traced: 0, time_ns: 0.0, time_squared: 0.0, estimated_calls: 0 };
        let totals = self.rows.entry(work).or_insert(none);
        totals.estimated_calls += 1;
        if let Some(time_ns) = span.map(|span| span.duration_ns as f64) {
            totals.traced += 1;
            totals.time_ns += time_ns;
            totals.time_squared += time_ns * time_ns;
        }
        self.changed.insert(work);
    }
}
