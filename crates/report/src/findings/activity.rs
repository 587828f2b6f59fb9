//! How much of the time each device had work.

use gputally_profile::{Activity, Error, Lack, LackCause, Mode, Profile, Row, Summary, WorkKind};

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
    /// The time in which the program gave it none, over the whole run.
    pub idle_ns: f64,
    /// Whether some of its work was not timed, so that these are estimates.
    pub is_estimate: bool,
}

/// The devices that have a steady state. Time that was not recorded, and the waits that measuring
/// caused, count neither as busy nor as idle.
pub(crate) fn busy_devices(profile: &Profile) -> Result<Vec<Busy>, Error> {
    let summary = profile.summary();
    let is_placed = summary.coverage.losses().all(|lack| lack.from_ns.is_some());
    let is_natural = summary.run.mode == Mode::Sampled && is_placed;
    let Some(whole) = summary.gpu_span().filter(|span| is_natural && span.duration_ns > 0) else {
        return Ok(Vec::new());
    };
    let bin_ns = whole.duration_ns as f64 / BINS as f64;
    let place = |ns: u64| (ns.saturating_sub(whole.start_ns) as f64 / bin_ns).min(BINS as f64);
    let mut devices = vec![DeviceLoad::default(); summary.devices.len()];
    for stretch in profile.activity() {
        let Activity { device, span, launches, busy_ns, estimated_ns, ours_ns } = stretch?;
        let (own, from, to) = (&mut devices[device], place(span.start_ns), place(span.end_ns()));
        own.busy.add(from, to, busy_ns as f64 / span.duration_ns.max(1) as f64);
        if ours_ns > 0 {
            let from = place(span.start_ns.saturating_sub(ours_ns));
            own.ours.add(
                from,
                to,
                ours_ns as f64 / span.duration_ns.saturating_add(ours_ns) as f64,
            );
        }
        own.launches = own.launches.saturating_add(launches);
        own.is_estimate |= estimated_ns > 0;
    }
    let mut unseen = Bins::default();
    for lack in summary.coverage.lacks.iter().filter(|lack| hides_launches(lack, summary)) {
        // A bin that it touches at all is left out.
        let (from, to) = (lack.from_ns.map_or(0.0, place), lack.to_ns.map_or(BINS as f64, place));
        unseen.add(from.floor(), if to > from { to.ceil() } else { from.floor() }, 1.0);
    }
    let is_seen: Vec<_> = unseen.loads().map(|load| load < 0.5).collect();

    let busy = |(device, own): (usize, DeviceLoad)| {
        let mut rows = summary.rows.iter().filter(|row| row.device == device);
        if own.launches < LEAST_LAUNCHES || rows.any(|row| hides_busy_time(row, own.is_estimate)) {
            return None;
        }
        let bins = own.busy.loads().zip(own.ours.loads()).zip(&is_seen);
        let bins: Vec<_> = bins.filter_map(|(loads, is_seen)| is_seen.then_some(loads)).collect();
        let (busy, ours) = sums(&bins);
        let (busy_ns, idle_ns) =
            (busy * bin_ns, (bins.len() as f64 - busy - ours).max(0.0) * bin_ns);
        let share = steady_share(&bins, busy)?;
        Some(Busy { device, share, busy_ns, idle_ns, is_estimate: own.is_estimate })
    };
    Ok(devices.into_iter().enumerate().filter_map(busy).collect())
}

/// A process that never gave a GPU work is taken to give it none behind its closed gate.
fn hides_launches(lack: &Lack, summary: &Summary) -> bool {
    match lack.cause {
        LackCause::TooManyScopes | LackCause::Trimmed => false,
        LackCause::GateClosed => lack.process.is_some_and(|it| summary.processes[it].calls > 0),
        _ => true,
    }
}

/// A device that draws also clears, presents and waits for the display, none of which is traced.
fn hides_busy_time(row: &Row, has_estimates: bool) -> bool {
    let is_placed =
        row.cells[0].launches >= row.calls || (has_estimates && row.time_ns().is_some());
    row.kind == WorkKind::Draw || !(is_placed || row.kind == WorkKind::Region)
}

#[derive(Clone, Default)]
struct DeviceLoad {
    busy: Bins,
    /// The idle time that measuring caused.
    ours: Bins,
    launches: u64,
    is_estimate: bool,
}

/// The load in each bin, held as the change from the bin before, so that a long stretch is cheap.
#[derive(Clone, Default)]
struct Bins(Vec<f64>);

impl Bins {
    fn add(&mut self, from: f64, to: f64, load: f64) {
        self.0.resize(BINS + 2, 0.0);
        for (edge, change) in [(from, load), (to, -load)] {
            let bin = edge as usize;
            let within = edge - bin as f64;
            self.0[bin] += change * (1.0 - within);
            self.0[bin + 1] += change * within;
        }
    }

    fn loads(&self) -> impl Iterator<Item = f64> {
        (0..BINS).scan(0.0_f64, |load, bin| {
            *load += self.0.get(bin).unwrap_or(&0.0);
            Some(load.clamp(0.0, 1.0))
        })
    }
}

/// Of bins that each have a busy share, and a share that is ours.
fn sums(bins: &[(f64, f64)]) -> (f64, f64) {
    bins.iter().fold((0.0, 0.0), |sum, bin| (sum.0 + bin.0, sum.1 + bin.1))
}

fn steady_share(bins: &[(f64, f64)], total: f64) -> Option<f64> {
    /// With fewer, the bins at its edges would decide the answer.
    const LEAST_BINS: usize = 20;
    let bin_at = |share: f64| {
        let mut done = 0.0;
        bins.iter().position(|(load, _)| {
            done += load;
            done > share * total
        })
    };
    let steady = &bins[bin_at(TRIMMED)?..=bin_at(1.0 - TRIMMED)?];
    let (busy, ours) = sums(steady);
    (steady.len() >= LEAST_BINS).then(|| busy / (steady.len() as f64 - ours).max(busy))
}
