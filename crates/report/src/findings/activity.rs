//! How much of the time each device had work, from launches in any order and in bounded memory.

use gputally_profile::{Launch, Mode, Span, Summary, WorkKind};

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

/// Adds up one profile's launches.
pub(crate) struct Activity<'a> {
    summary: &'a Summary,
    /// `None` if the gaps between launches would not be the program's own.
    span: Option<Span>,
    devices: Vec<Bins>,
}

impl<'a> Activity<'a> {
    pub fn new(summary: &'a Summary) -> Self {
        let run = &summary.run;
        let complete = run.mode == Mode::Sampled && run.dropped == 0;
        let span = summary.gpu_span().filter(|span| complete && span.duration_ns > 0);
        Self { summary, span, devices: vec![Bins::default(); summary.devices.len()] }
    }

    /// Whether the launches are worth reading, to look for idle time.
    pub fn may_be_idle(&self) -> bool {
        const FULL: f64 = 0.8;
        let capacity = |span: Span| span.duration_ns as f64 * self.devices.len() as f64;
        self.span.is_some_and(|span| self.summary.total_time_ns() < FULL * capacity(span))
    }

    pub fn add(&mut self, launch: &Launch) {
        let row = &self.summary.rows[launch.row];
        let Some(whole) = self.span.filter(|_| row.kind != WorkKind::Region) else { return };
        let bins = &mut self.devices[row.device];
        let Some(span) = launch.span else { return bins.has_untimed = true };
        let scale = BINS as f64 / whole.duration_ns as f64;
        let place = |ns: u64| (ns.saturating_sub(whole.start_ns) as f64 * scale).min(BINS as f64);
        bins.add(place(span.start_ns), place(span.end_ns()));
    }

    /// The devices that have a steady state.
    pub fn finish(self) -> Vec<Busy> {
        let Some(span) = self.span else { return Vec::new() };
        let bin_ns = span.duration_ns as f64 / BINS as f64;
        let busy = |(device, bins): (usize, Bins)| {
            let loads = bins.into_loads()?;
            let busy: f64 = loads.iter().sum();
            let (busy_ns, idle_ns) = (busy * bin_ns, (BINS as f64 - busy) * bin_ns);
            Some(Busy { device, share: steady_share(&loads, busy)?, busy_ns, idle_ns })
        };
        self.devices.into_iter().enumerate().filter_map(busy).collect()
    }
}

/// The load in each bin, held as the change from the bin before, so that a long launch is cheap.
#[derive(Clone, Default)]
struct Bins {
    changes: Vec<f64>,
    launches: u64,
    has_untimed: bool,
}

impl Bins {
    fn add(&mut self, from: f64, to: f64) {
        self.changes.resize(BINS + 2, 0.0);
        self.launches += 1;
        for (edge, sign) in [(from, 1.0), (to, -1.0)] {
            let bin = edge as usize;
            let within = edge - bin as f64;
            self.changes[bin] += sign * (1.0 - within);
            self.changes[bin + 1] += sign * within;
        }
    }

    fn into_loads(self) -> Option<Vec<f64>> {
        let loads = self.changes.iter().take(BINS).scan(0.0_f64, |load, change| {
            *load += change;
            Some(load.clamp(0.0, 1.0))
        });
        (self.launches >= LEAST_LAUNCHES && !self.has_untimed).then(|| loads.collect())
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
