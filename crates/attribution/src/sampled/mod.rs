//! Fits one device's samples to the trace of its launches, and says how far each value may be off.
//!
//! Launches are sorted into kinds (`sites`), each with an unknown amount in five parts (`shape`).
//! Once a burst's clock is set (`clock`), its samples become equations (`evidence`), which are solved
//! together (`fit`, `normal`). A row's means and intervals follow from its kinds' (`means`).

mod aim;
mod clock;
mod direct;
mod evidence;
mod fit;
mod idle;
mod means;
mod normal;
mod refit;
mod shape;
mod sites;
mod stream;
mod tracks;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;

pub use stream::Nature;
pub use tracks::Tracks;

use crate::{Outcome, RowKey};
use evidence::{Evidence, Placed};
use fit::Fitted;
use idle::Pauses;
use means::Knowledge;
use shape::Shape;
use sites::{KindId, Sites};
use stream::Stream;

/// Past this backlog, launches are counted and not read.
const MAX_WAITING: usize = 1_000_000;
/// Launches this near a run of samples may lie in it, given the clocks' offset.
const NEAR_NS: u64 = 50_000;
/// A launch that starts up to this long before its predecessor ends is waiting for it.
const MAX_EARLY_NS: u64 = 20_000;

/// One execution on the device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimedLaunch {
    /// What ran.
    pub row: RowKey,
    /// Where the program launched it.
    pub stack: StackKey,
    /// When it began.
    pub start_ns: u64,
    /// When it ended.
    pub end_ns: u64,
    /// How much of a sample it may take.
    pub claim: Claim,
    /// Whether other work is known to have run beside it.
    pub overlapped: bool,
    /// What tracing added to it.
    pub tracer: TracerCost,
}

/// Names a launch's stack, the same in every process. The default stands for an unknown one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackKey(pub u64);

/// The warp instructions that tracing adds to a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TracerCost {
    /// This many.
    Known(f64),
    /// None, but its times are of a clock that ticks only once in so many nanoseconds.
    Coarse(f64),
    /// A few for each warp. How many has not been measured on this architecture.
    Unknown {
        /// The launch's warps.
        warps: f64,
    },
}

/// How much of a sample a launch may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// All that no other launch takes: the trace holds all of the device's work.
    Whole,
    /// Only its share of the sample's time: it contains other launches, or work goes untraced.
    InProportion,
}

impl TimedLaunch {
    fn duration_ns(&self) -> f64 {
        self.end_ns.saturating_sub(self.start_ns) as f64
    }
}

struct Waiting {
    launch: TimedLaunch,
    kind: KindId,
    is_settled: bool,
}

/// One device's samples and launches, and what they have shown.
pub struct Attribution {
    stream: Stream,
    sites: Sites,
    waiting: Vec<Waiting>,
    /// The samples before this time have become evidence.
    read_until_ns: u64,
    /// What was last added to a burst's times.
    clock_offset_ns: f64,
    pauses: Pauses,
    evidence: Evidence,
    /// For each metric, each kind's.
    fitted: Vec<Vec<Fitted>>,
    changed: FxHashSet<RowKey>,
}

impl Attribution {
    /// For samples of metrics with these natures.
    pub fn new(natures: Vec<Nature>) -> Self {
        Self {
            fitted: vec![Vec::new(); natures.len()],
            pauses: Pauses::new(natures.len()),
            stream: Stream::new(natures),
            sites: Sites::default(),
            waiting: Vec::new(),
            read_until_ns: 0,
            clock_offset_ns: 0.0,
            evidence: Evidence::default(),
            changed: FxHashSet::default(),
        }
    }

    /// Adds samples that follow the earlier ones: their spans, and for each a value of each metric.
    /// They must be of a time in which every launch was timed.
    pub fn add_samples(&mut self, spans: &[(u64, u64)], values: &[f64]) {
        self.stream.extend(spans, values);
    }

    /// Adds a timed launch. They should come roughly in order.
    pub fn add_launch(&mut self, launch: TimedLaunch) {
        if let Some(kind) =
            self.sites.classify(&launch).filter(|_| self.waiting.len() < MAX_WAITING)
        {
            self.waiting.push(Waiting { launch, kind, is_settled: false });
        }
    }

    /// Adds a launch that was counted and not timed, in its order among the others.
    pub fn add_untimed(&mut self, row: RowKey, stack: StackKey, estimated_start_ns: u64) {
        self.sites.count(row, stack, estimated_start_ns);
    }

    /// Reads all before a time, up to which all samples and launches are in. The end of the run is
    /// `u64::MAX`.
    pub fn settle(&mut self, until_ns: u64) {
        let is_due = |waiting: &Waiting| !waiting.is_settled && waiting.launch.end_ns <= until_ns;
        self.waiting.sort_by_key(|waiting| waiting.launch.start_ns);
        let mut launches: Vec<_> = self.waiting.iter().map(|waiting| waiting.launch).collect();
        let pauses = idle::mark_overlaps(&mut launches);
        // A launch that is still running is not known yet, and may have begun after the last one.
        let ends = launches.iter().map(|launch| launch.end_ns).filter(|end_ns| *end_ns <= until_ns);
        let known_ns = if until_ns == u64::MAX { until_ns } else { ends.max().unwrap_or(0) };
        let mut caught = self.read_samples(known_ns, until_ns);

        let has_ratios = self.stream.metric(Nature::Ratio).is_some();
        let waiting = self.waiting.iter_mut().zip(launches.iter().zip(pauses));
        for (waiting, (launch, pause)) in waiting.filter(|(waiting, _)| is_due(waiting)) {
            waiting.is_settled = true;
            let kind = &mut self.sites.kinds[waiting.kind];
            kind.overlapped += u64::from(launch.overlapped);
            self.pauses.add(&self.stream, launch, pause);
            if launch.duration_ns() >= aim::LONG_NS
                && self.stream.covers(launch.start_ns, launch.end_ns)
            {
                let seen = &mut self.sites.sites[kind.site].aim.seen_whole;
                *seen = seen.saturating_add(1);
            }
            let fine_before = kind.readings.fine_launches;
            let is_direct = has_ratios || launch.claim == Claim::InProportion;
            if is_direct && kind.readings.add(&self.stream, launch, self.clock_offset_ns) {
                self.changed.insert(launch.row);
                caught.extend((kind.readings.fine_launches > fine_before).then_some(kind.site));
            }
        }
        if !caught.is_empty() {
            for site in caught {
                let site = &mut self.sites.sites[site];
                site.aim.note_catch(site.calls);
            }
            self.refit(false);
        }
        let unread = self.stream.within(self.read_until_ns, u64::MAX).next();
        let needed_ns = unread.map_or(until_ns, |sample| self.stream.spans[sample].0.min(until_ns));
        let keep_from_ns = needed_ns.saturating_sub(idle::MAX_PAUSE_NS);
        self.waiting.retain(|waiting| !waiting.is_settled || waiting.launch.end_ns >= keep_from_ns);
    }

    /// When the launch should next run that would gain most from a burst, among the rows that `matter`:
    /// of those that are soon due, one that was caught least often, and of these the costliest.
    pub fn next_wanted(&self, now_ns: u64, matter: impl Fn(RowKey) -> bool) -> Option<u64> {
        let sites = self.sites.sites.iter().enumerate();
        let wanted = sites.filter_map(|(place, site)| {
            let at_ns = site.aim.wanted_at(site.calls, now_ns).filter(|_| matter(site.row))?;
            Some((site.aim.catches, Reverse(self.sites.time_ns(place) as u64), at_ns))
        });
        let wanted: Vec<_> = wanted.collect();
        let latest_ns = wanted.iter().map(|(.., at_ns)| at_ns).min()? + aim::WORTH_WAITING_NS;
        wanted.into_iter().filter(|(.., at_ns)| *at_ns <= latest_ns).min().map(|(.., at_ns)| at_ns)
    }

    /// The share of the present work's time that is of long launches without samples, in the rows
    /// that `matter`. Bursts would take minutes to find them all.
    pub fn unsampled_long_share(&self, now_ns: u64, matter: impl Fn(RowKey) -> bool) -> f64 {
        let (mut lacking_ns, mut all_ns) = (0.0, 0.0);
        let sites = self.sites.sites.iter().enumerate();
        for (place, site) in sites.filter(|(_, site)| site.aim.rhythm.is_going_on(now_ns)) {
            for (kind, calls) in self.sites.calls_by_kind(place) {
                let time_ns = self.sites.kinds[kind].time_ns;
                all_ns += calls * time_ns;
                if time_ns >= aim::LONG_NS && site.aim.lacks_whole_launches() && matter(site.row) {
                    lacking_ns += calls * time_ns;
                }
            }
        }
        lacking_ns / f64::max(all_ns, 1.0)
    }

    /// Notes a burst, so that launches that it should have caught and did not are given up in time.
    pub fn note_burst(&mut self, start_ns: u64, end_ns: u64) {
        for site in &mut self.sites.sites {
            if site.aim.wanted_at(site.calls, start_ns).is_some_and(|at| at <= end_ns) {
                site.aim.note_try();
            }
        }
    }

    /// The rows that have new readings since this was last asked, or else every row.
    pub fn outcomes(&mut self, every_row: bool) -> Vec<Outcome> {
        self.refit(every_row);
        let changed = std::mem::take(&mut self.changed);
        let rows = self.sites.rows.iter().filter(|(row, _)| every_row || changed.contains(row));
        rows.map(|(row, sites)| self.knowledge().outcome(*row, sites)).collect()
    }

    /// For the rows that are launched from several stacks, an outcome for each.
    pub fn stack_outcomes(&mut self) -> Vec<(StackKey, Outcome)> {
        self.refit(true);
        let mut outcomes = Vec::new();
        for (row, sites) in &self.sites.rows {
            let mut stacks = BTreeMap::<_, Vec<_>>::new();
            sites
                .iter()
                .for_each(|it| stacks.entry(self.sites.sites[*it].stack).or_default().push(*it));
            let several = stacks.iter().filter(|_| stacks.len() > 1);
            outcomes.extend(
                several.map(|(stack, sites)| (*stack, self.knowledge().outcome(*row, sites))),
            );
        }
        outcomes
    }

    fn knowledge(&self) -> Knowledge<'_> {
        let (natures, is_crowded) = (&self.stream.natures, self.pauses.show_other_processes());
        Knowledge {
            sites: &self.sites,
            natures,
            peak_rates: &self.stream.peak_rates,
            fitted: &self.fitted,
            is_crowded,
        }
    }

    /// Turns the samples that end by `known_ns` into evidence. Gives the sites that bursts caught.
    fn read_samples(&mut self, known_ns: u64, until_ns: u64) -> FxHashSet<usize> {
        let mut caught = FxHashSet::default();
        while let Some(run) = self.stream.run_from(self.read_until_ns) {
            let is_fine = self.stream.is_fine(run.start);
            let samples = run.start..run.end.min(self.stream.within(0, known_ns).end);
            // A burst is read whole, so that all of it has a say in its clock.
            if samples.is_empty() || is_fine && self.stream.spans[run.end - 1].1 > until_ns {
                break;
            }
            self.read_until_ns = self.stream.spans[samples.end - 1].1;
            for passage in self.passages(samples) {
                caught.extend(
                    passage.kinds.iter().filter(|_| is_fine).map(|it| self.sites.kinds[*it].site),
                );
                let Some(kept) = self.evidence.offer(passage) else { continue };
                for term in &kept.terms {
                    // A fine sample outweighs any number of coarse ones.
                    let worth = if is_fine { 1e6 } else { f64::from(term.launches) };
                    self.sites.kinds[kept.kinds[usize::from(term.slot)]].fresh_launches += worth;
                }
            }
        }
        caught
    }

    fn passages(&mut self, samples: Range<usize>) -> Vec<evidence::Passage> {
        let (origin_ns, end_ns) =
            (self.stream.spans[samples.start].0, self.stream.spans[samples.end - 1].1);
        let time = |ns: u64| ns.wrapping_sub(origin_ns).cast_signed() as f64;
        let (mut launches, mut previous_end_ns) = (Vec::new(), 0);
        for Waiting { launch, kind, .. } in
            self.waiting.iter().take_while(|it| it.launch.start_ns <= end_ns + NEAR_NS)
        {
            if launch.claim == Claim::Whole && launch.end_ns + NEAR_NS >= origin_ns {
                let previous_ns = std::mem::replace(&mut previous_end_ns, launch.end_ns);
                let waits = !launch.overlapped
                    && previous_ns <= launch.end_ns.min(launch.start_ns + MAX_EARLY_NS);
                let [start_ns, end_ns] = [launch.start_ns, launch.end_ns].map(time);
                let shape =
                    Shape::new(start_ns, if waits { time(previous_ns) } else { start_ns }, end_ns);
                launches.push(Placed { kind: *kind, start_ns, end_ns, shape });
            }
        }
        evidence::widen(&mut launches);
        if self.stream.is_fine(samples.start) && !launches.is_empty() {
            let found = clock::offset_ns(
                &self.stream,
                samples.clone(),
                origin_ns,
                &launches,
                self.clock_offset_ns,
            );
            self.clock_offset_ns = found.unwrap_or(self.clock_offset_ns);
        }
        let origin_ns = origin_ns.wrapping_add_signed(-self.clock_offset_ns as i64);
        evidence::passages(&self.stream, samples, origin_ns, &launches)
    }
}
