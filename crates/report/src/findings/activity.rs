//! How much of the time each device had work.

use gputally_profile::{Activity, Error, Mode, Profile, Row, WorkKind};

const BINS: usize = 1 << 14;

/// The first and the last tenth of the work are left out, as start-up and shutdown.
const TRIMMED: f64 = 0.1;

/// Fewer launches than this have no steady state.
const LEAST_LAUNCHES: u64 = 50;

/// How busy one device was.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Busy {
    /// Its place among the profile's own devices.
    pub device: usize,
    /// The share of the steady state in which it had work. Overlapping work may count twice.
    pub share: f64,
    /// The time in which it had work, over the whole run.
    pub busy_ns: f64,
    /// The time in which it had none, over the whole run.
    pub idle_ns: f64,
}

/// The devices that have a steady state. There are none if the gaps between launches would not be
/// the program's own.
pub(crate) fn busy_devices(profile: &Profile) -> Result<Vec<Busy>, Error> {
    let summary = profile.summary();
    let complete = summary.run.mode == Mode::Sampled && summary.run.dropped == 0;
    let Some(whole) = summary.gpu_span().filter(|span| complete && span.duration_ns > 0) else {
        return Ok(Vec::new());
    };
    let bin_ns = whole.duration_ns as f64 / BINS as f64;
    let place = |ns: u64| (ns.saturating_sub(whole.start_ns) as f64 / bin_ns).min(BINS as f64);
    let mut devices = vec![Bins::default(); summary.devices.len()];
    for stretch in profile.activity() {
        let Activity { device, span, launches, busy_ns, .. } = stretch?;
        let load = busy_ns as f64 / span.duration_ns.max(1) as f64;
        devices[device].add(place(span.start_ns), place(span.end_ns()), load, launches);
    }

    let busy = |(device, bins): (usize, Bins)| {
        let mut rows = summary.rows.iter().filter(|row| row.device == device);
        let loads = bins.into_loads().filter(|_| !rows.any(hides_busy_time))?;
        let busy: f64 = loads.iter().sum();
        let (busy_ns, idle_ns) = (busy * bin_ns, (BINS as f64 - busy) * bin_ns);
        Some(Busy { device, share: steady_share(&loads, busy)?, busy_ns, idle_ns })
    };
    Ok(devices.into_iter().enumerate().filter_map(busy).collect())
}

/// A device that draws also clears, presents and waits for the display, none of which is traced.
fn hides_busy_time(row: &Row) -> bool {
    let untimed = row.cells[0].launches < row.calls;
    row.kind == WorkKind::Draw || (untimed && row.kind != WorkKind::Region)
}

/// The load in each bin, held as the change from the bin before, so that a long stretch is cheap.
#[derive(Clone, Default)]
struct Bins {
    changes: Vec<f64>,
    launches: u64,
}

impl Bins {
    fn add(&mut self, from: f64, to: f64, load: f64, launches: u64) {
        self.changes.resize(BINS + 2, 0.0);
        self.launches = self.launches.saturating_add(launches);
        for (edge, change) in [(from, load), (to, -load)] {
            let bin = edge as usize;
            let within = edge - bin as f64;
            self.changes[bin] += change * (1.0 - within);
            self.changes[bin + 1] += change * within;
        }
    }

    fn into_loads(self) -> Option<Vec<f64>> {
        let loads = self.changes.iter().take(BINS).scan(0.0_f64, |load, change| {
            *load += change;
            Some(load.clamp(0.0, 1.0))
        });
        (self.launches >= LEAST_LAUNCHES).then(|| loads.collect())
    }
}

fn steady_share(loads: &[f64], total: f64) -> Option<f64> {
    /// With fewer, the bins at its edges would decide the answer.
    const LEAST_BINS: usize = 20;
    let bin_at = |share: f64| {
        let mut done = 0.0;
        loads.iter().position(|load| {
            done += load;
            done > share * total
        })
    };
    let steady = &loads[bin_at(TRIMMED)?..=bin_at(1.0 - TRIMMED)?];
    (steady.len() >= LEAST_BINS).then(|| steady.iter().sum::<f64>() / steady.len() as f64)
}
