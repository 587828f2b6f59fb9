//! Exact mode's choice of launches, for APIs that count one kernel at a time.
//!
//! A measured launch waits for all earlier work, and runs alone. So no kernel is measured before
//! the trace has shown that it runs without company, and none while earlier work fails to finish,
//! since that work may be waiting for a later launch.

mod filter;
mod peers;
mod state_file;

use std::time::{Duration, Instant};

use gputally_attribution::exact::{Rotation, Traced};
use gputally_attribution::{RowKey, Site};
pub use gputally_nvidia::Turn;
use gputally_spool::{Reason, ScopeId, Span, now_ns};
use rustc_hash::FxHashMap;

use super::Recorder;
use peers::{Beside, Peers};
pub use state_file::StateFile;

/// How long earlier work may take to finish, beyond the time that it is known to take.
const DRAIN_PATIENCE: Duration = Duration::from_millis(100);
/// The most launches, sites and rows that are kept track of here.
const MAX_TRACKED: usize = 200_000;

/// A later run has no launch to spare, so it waits this long for its turn.
pub const RERUN_PATIENCE: Duration = Duration::from_millis(500);
pub const ONLY_KERNELS: &str = "--exact counts only kernels";
pub const NOT_MEASURED: &str = "none of its launches was measured; check --range and --skip";

/// A traced launch, for the parts of the probe that learn from them.
#[derive(Clone, Debug)]
pub struct TracedLaunch {
    pub row: RowKey,
    pub gpu: u32,
    pub stream: u32,
    pub correlation: u32,
    pub span: Option<Span>,
    pub scope: Option<ScopeId>,
    pub in_graph: bool,
    pub is_copy: bool,
    /// In exact mode, a kernel's symbol, the first time that its row is seen.
    pub new_symbol: Option<String>,
}

/// One GPU's counters.
pub trait Counting {
    type Counts;

    fn rotation(&mut self) -> &mut Rotation<Self::Counts>;
}

/// Hears of each launch as it is made, and again when it has run.
pub struct Chooser<G> {
    /// By ordinal; `None` for a GPU whose counters cannot be had.
    pub gpus: FxHashMap<u32, Option<G>>,
    recorder: &'static Recorder,
    launches: u64,
    /// Each GPU's latest kernel, as launched and as traced within graphs.
    last_launched: FxHashMap<u32, RowKey>,
    last_in_graph: FxHashMap<u32, RowKey>,
    /// Launches that the trace has not shown yet, by correlation id.
    outstanding: FxHashMap<u32, (u32, Site)>,
    /// One of those that was waited for in vain.
    stuck: Option<u32>,
    /// How often each site, and each row after itself, has been launched, up to a few.
    sightings: FxHashMap<(RowKey, Option<RowKey>), u8>,
    /// For each row, its launches that had a copy beside them, less those that had none.
    beside_copies: FxHashMap<RowKey, i64>,
    peers: Peers,
}

impl<G: Counting> Chooser<G> {
    pub fn new(recorder: &'static Recorder) -> Self {
        Self {
            gpus: FxHashMap::default(),
            recorder,
            launches: 0,
            last_launched: FxHashMap::default(),
            last_in_graph: FxHashMap::default(),
            outstanding: FxHashMap::default(),
            stuck: None,
            sightings: FxHashMap::default(),
            beside_copies: FxHashMap::default(),
            peers: Peers::default(),
        }
    }

    pub fn counters(&mut self, gpu: u32) -> Option<&mut G> {
        self.gpus.get_mut(&gpu)?.as_mut()
    }

    /// A kernel's site, and whether the user's flags let this launch of it be measured.
    pub fn arrive(
        &mut self,
        gpu: u32,
        row: RowKey,
        scope: impl FnOnce() -> Option<ScopeId>,
    ) -> (Site, bool) {
        let site = Site { row, after: self.last_launched.insert(gpu, row).unwrap_or_default() };
        self.launches += 1;
        let settings = self.recorder.settings();
        let in_range = || self.recorder.is_within(scope(), &settings.ranges);
        (site, self.launches > settings.skip && (settings.ranges.is_empty() || in_range()))
    }

    /// Whether a launch may be worth measuring, once [`Self::drain`] has shown what came before.
    pub fn is_promising(&mut self, gpu: u32, site: Site, is_able: impl FnOnce(&G) -> bool) -> bool {
        // A program can run far ahead of its trace, so a repeat is worth a look at what came before.
        let is_early_repeat = (self.sight(site.row, None) == 2)
            | (2..=3).contains(&self.sight(site.row, Some(site.after)));
        let counters = self.counters(gpu).filter(|counters| is_able(counters));
        counters.is_some_and(|it| it.rotation().arrive(site, now_ns()) || is_early_repeat)
    }

    /// Waits a while for the trace to show every earlier launch, and says whether it did.
    pub fn drain(&mut self, mut collect: impl FnMut() -> Option<Vec<TracedLaunch>>) -> bool {
        let mut known_ns = 0;
        for (correlation, (gpu, site)) in &self.outstanding {
            let Some(Some(counters)) = self.gpus.get_mut(gpu) else { continue };
            if self.stuck == Some(*correlation) || counters.rotation().has_peers(site.row) {
                return false;
            }
            known_ns += counters.rotation().longest_ns(site.row);
        }
        let deadline = Instant::now() + DRAIN_PATIENCE + Duration::from_nanos(known_ns);
        while let Some(oldest) = self.outstanding.keys().min().copied() {
            let Some(seen) = collect() else { return false };
            self.observe(&seen);
            if Instant::now() > deadline && self.outstanding.contains_key(&oldest) {
                self.stuck = Some(oldest);
                return false;
            } else if seen.is_empty() {
                std::thread::sleep(Duration::from_micros(50));
            }
        }
        true
    }

    /// Notes work that the trace is going to show.
    pub fn expect(&mut self, correlation: u32, gpu: u32, site: Site) {
        if self.outstanding.len() < MAX_TRACKED {
            self.outstanding.insert(correlation, (gpu, site));
        }
    }

    /// Forgets a launch that failed.
    pub fn forget(&mut self, correlation: u32) {
        self.outstanding.remove(&correlation);
    }

    /// Notes that the GPU's next kernel follows others than those that have arrived.
    pub fn break_sequence(&mut self, gpu: u32) {
        self.last_launched.remove(&gpu);
    }

    pub fn observe(&mut self, seen: &[TracedLaunch]) {
        let (beside, late) = self.peers.find(seen);
        for (gpu, row) in late {
            self.counters(gpu)
                .into_iter()
                .for_each(|it| it.rotation().exclude(row, Reason::HasPeers));
        }
        for (seen, beside) in seen.iter().zip(beside) {
            let launched = self.outstanding.remove(&seen.correlation);
            let after = match launched {
                Some((_, site)) => site.after,
                None if seen.is_copy => RowKey::default(),
                None => self.last_in_graph.insert(seen.gpu, seen.row).unwrap_or_default(),
            };
            let (settings, recorder) = (self.recorder.settings(), self.recorder);
            let excluded = filter::exclusion(seen, settings);
            let excluded =
                excluded.or_else(|| self.has_peers(seen.row, beside).then_some(Reason::HasPeers));
            let Some(counters) = self.counters(seen.gpu) else { continue };
            let in_range =
                settings.ranges.is_empty() || recorder.is_within(seen.scope, &settings.ranges);
            if let Some(span) = seen.span.filter(|_| in_range && !seen.is_copy) {
                counters.rotation().observe(Traced {
                    site: Site { row: seen.row, after },
                    correlation: seen.correlation,
                    duration_ns: span.duration_ns,
                    in_graph: seen.in_graph,
                });
            }
            excluded.into_iter().for_each(|reason| counters.rotation().exclude(seen.row, reason));
        }
    }

    fn sight(&mut self, row: RowKey, after: Option<RowKey>) -> u8 {
        if self.sightings.len() >= MAX_TRACKED {
            return u8::MAX;
        }
        let count = self.sightings.entry((row, after)).or_default();
        *count = count.saturating_add(1);
        *count
    }

    /// A copy beside a kernel now and then is a data loader; one that is mostly there may be awaited.
    fn has_peers(&mut self, row: RowKey, beside: Beside) -> bool {
        if self.beside_copies.len() >= MAX_TRACKED {
            return beside.kernel || beside.copy;
        }
        let balance = self.beside_copies.entry(row).or_default();
        *balance += if beside.copy { 1 } else { -1 };
        beside.kernel || *balance > 0
    }
}
