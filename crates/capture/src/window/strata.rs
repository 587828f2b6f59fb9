//! The total time of a site's launches, of which only bursts were timed.
//!
//! The timed launches are no even sample: early ones are favoured, and work may grow. So each run
//! of untimed launches is given the mean of the two bursts around it, and the differences between
//! successive bursts say how far that may be off.

use serde::{Deserialize, Serialize};

use crate::timeline::Level;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Strata {
    pub timed: u64,
    pub untimed: u64,
    pub timed_ns: f64,
    level: Level,
    /// What the launch took beyond the level, that stands for no other.
    stall_ns: f64,
    /// The untimed launches since the last burst that has ended.
    waiting: u64,
    /// That burst's mean, and the untimed launches that it stands for so far.
    last_burst: Option<(f64, f64)>,
    estimated_ns: f64,
    /// For the bursts before it, the sum of the squares of what each stands for.
    weights_squared: f64,
    /// The sum of the squared differences between successive bursts, and their number.
    steps: (f64, u64),
}

/// The time of a site's untimed launches.
#[derive(Clone, Copy, Default)]
pub(super) struct Untimed {
    pub time_ns: f64,
    /// Half the width of its 90% interval, squared; `None` if nothing tells.
    pub margin_squared: Option<f64>,
}

impl Strata {
    #[inline]
    pub fn add(&mut self, duration_ns: Option<u64>) {
        let Some(duration_ns) = duration_ns else {
            self.end_burst();
            (self.untimed, self.waiting) = (self.untimed + 1, self.waiting + 1);
            return;
        };
        (self.timed, self.timed_ns) = (self.timed + 1, self.timed_ns + duration_ns as f64);
        self.stall_ns += self.level.first_stall_ns(duration_ns as f64).unwrap_or(0.0);
        if self.level.add(duration_ns as f64) {
            // A slow start stands for no other launch.
            let stood_for = self.last_burst.take().map_or(0.0, |(_, weight)| weight);
            (self.waiting, self.estimated_ns) = (self.waiting + stood_for as u64, 0.0);
        }
    }

    /// `None` if it has untimed launches and no timed one. `spread` is the standard deviation of the
    /// row's timed launches over their mean, and their number.
    pub fn untimed(mut self, spread: Option<(f64, u64)>) -> Option<Untimed> {
        if self.untimed == 0 {
            return Some(Untimed { time_ns: 0.0, margin_squared: Some(0.0) });
        }
        self.end_burst();
        let ((mean_ns, weight), trailing) = (self.last_burst?, self.waiting as f64);
        let weights_squared = self.weights_squared + (weight + trailing).powi(2);
        let between = Some(self.steps).filter(|(_, count)| *count > 0);
        let between = between.map(|(squares, count)| (squares / (2 * count) as f64, count));
        let within = spread.filter(|(_, count)| *count > 1).map(|(spread, count)| {
            ((spread * mean_ns).powi(2) / f64::from(self.level.count()), count - 1)
        });
        // Untimed launches may have stalled as often.
        let stalls_ns = self.stall_ns * self.untimed as f64 / self.timed as f64;
        let margin_squared = between.or(within).map(|(variance, freedom)| {
            students_t(freedom as f64).powi(2) * variance * weights_squared + stalls_ns.powi(2)
        });
        Some(Untimed { time_ns: self.estimated_ns + trailing * mean_ns, margin_squared })
    }

    fn end_burst(&mut self) {
        let Some(mean_ns) = self.level.skip().then(|| self.level.mean_ns()).flatten() else {
            return;
        };
        let waiting = std::mem::take(&mut self.waiting) as f64;
        let mut own = waiting;
        if let Some((earlier_ns, weight)) = self.last_burst {
            own /= 2.0;
            self.estimated_ns += own * earlier_ns;
            self.weights_squared += (weight + own).powi(2);
            self.steps = (self.steps.0 + (mean_ns - earlier_ns).powi(2), self.steps.1 + 1);
        }
        self.estimated_ns += own * mean_ns;
        self.last_burst = Some((mean_ns, own));
    }
}

/// The 95th percentile of Student's distribution, to within 4%.
fn students_t(freedom: f64) -> f64 {
    1.645 + 1.7 / freedom + 3.0 / freedom.powi(3)
}
