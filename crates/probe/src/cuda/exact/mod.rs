//! Exact mode: chooses launches as the program makes them, and has each counted alone.
//!
//! A measured launch waits for all earlier work, and its call returns only when it has run. So no
//! kernel is measured before the trace has shown that it runs without company, and none while
//! earlier work fails to finish, since that work may be waiting for a later launch.

mod counters;
mod filter;
mod peers;
mod state_file;

use std::time::{Duration, Instant};

use gputally_attribution::exact::Traced;
use gputally_attribution::{RowKey, Site};
use gputally_nvidia::cupti::Cupti;
use gputally_nvidia::cupti::callbacks::KernelCall;
use gputally_nvidia::{Context, Driver};
use gputally_spool::Reason;
use gputally_spool::now_ns;
use rustc_hash::FxHashMap;

use super::scopes;
use super::tracer::{TracedLaunch, Tracer, kernel_row};
use crate::guest::{Recorder, Run};
use counters::Counters;
use peers::{Beside, Peers};

/// How long earlier work may take to finish, beyond the time that it is known to take.
const DRAIN_PATIENCE: Duration = Duration::from_millis(100);
/// The most launches, sites and rows that are kept track of here.
const MAX_TRACKED: usize = 200_000;

pub struct Exact {
    /// How many graphs are being captured. Launches then only go into the graph.
    pub captures: u32,
    cupti: &'static Cupti,
    run: &'static Run,
    recorder: &'static Recorder,
    /// By ordinal; `None` for a GPU whose counters cannot be had.
    gpus: FxHashMap<u32, Option<Counters>>,
    contexts: FxHashMap<Context, u32>,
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
    measuring: Option<(u32, Site, u32)>,
}

impl Exact {
    pub fn new(cupti: &'static Cupti, run: &'static Run, recorder: &'static Recorder) -> Self {
        Self {
            captures: 0,
            cupti,
            run,
            recorder,
            gpus: FxHashMap::default(),
            contexts: FxHashMap::default(),
            launches: 0,
            last_launched: FxHashMap::default(),
            last_in_graph: FxHashMap::default(),
            outstanding: FxHashMap::default(),
            stuck: None,
            sightings: FxHashMap::default(),
            beside_copies: FxHashMap::default(),
            peers: Peers::default(),
            measuring: None,
        }
    }

    /// Says whether this launch is measured; if so, [`Self::launched`] must follow. `alone` is
    /// whether no other thread is in a launch.
    pub fn launching(&mut self, launch: &KernelCall<'_>, alone: bool, tracer: &mut Tracer) -> bool {
        if self.captures > 0 || !tracer.is_on() {
            return false;
        }
        let Some(gpu) = self.gpu_of(launch.context, tracer) else { return false };
        let row = kernel_row(launch.symbol, launch.grid, launch.block);
        let site = Site { row, after: self.last_launched.insert(gpu, row).unwrap_or_default() };
        self.launches += 1;
        let settings = &self.run.settings;
        let in_range =
            || self.recorder.is_within(scopes::of_call(launch.correlation), &settings.ranges);
        let eligible = self.launches > settings.skip && (settings.ranges.is_empty() || in_range());
        let measured = eligible && alone && self.choose(gpu, launch.context, site, tracer);
        if self.outstanding.len() < MAX_TRACKED {
            self.outstanding.insert(launch.correlation, (gpu, site));
        }
        self.measuring = measured.then_some((gpu, site, launch.correlation));
        measured
    }

    pub fn launching_graph(&mut self, tracer: &mut Tracer) {
        let current = Driver::load().and_then(Driver::current).ok().filter(|_| self.captures == 0);
        if let Some(gpu) = current.and_then(|(context, _)| self.gpu_of(context, tracer)) {
            self.last_launched.remove(&gpu);
        }
    }

    pub fn launched(&mut self, succeeded: bool, tracer: &mut Tracer) {
        let Some((gpu, site, correlation)) = self.measuring.take() else { return };
        if !succeeded {
            self.forget(correlation);
        }
        if let Some(counters) = self.counters(gpu) {
            if succeeded && counters.rotation.slows_kernels() {
                tracer.leave_untimed(correlation);
            }
            counters.leave(succeeded.then_some((site, correlation)), tracer);
        }
    }

    /// Forgets a launch that failed.
    pub fn forget(&mut self, correlation: u32) {
        self.outstanding.remove(&correlation);
    }

    pub fn observe(&mut self, seen: &[TracedLaunch]) {
        let (beside, late) = self.peers.find(seen);
        for (gpu, row) in late {
            self.counters(gpu)
                .into_iter()
                .for_each(|it| it.rotation.exclude(row, Reason::HasPeers));
        }
        for (seen, beside) in seen.iter().zip(beside) {
            let launched = self.outstanding.remove(&seen.correlation);
            let after = match launched {
                Some((_, site)) => site.after,
                None if seen.is_copy => RowKey::default(),
                None => self.last_in_graph.insert(seen.gpu, seen.row).unwrap_or_default(),
            };
            let (settings, recorder) = (&self.run.settings, self.recorder);
            let excluded = filter::exclusion(seen, settings);
            let excluded =
                excluded.or_else(|| self.has_peers(seen.row, beside).then_some(Reason::HasPeers));
            let Some(counters) = self.counters(seen.gpu) else { continue };
            let in_range =
                settings.ranges.is_empty() || recorder.is_within(seen.scope, &settings.ranges);
            if let Some(span) = seen.span.filter(|_| in_range && !seen.is_copy) {
                counters.rotation.observe(Traced {
                    site: Site { row: seen.row, after },
                    correlation: seen.correlation,
                    duration_ns: span.duration_ns,
                    in_graph: seen.in_graph,
                });
            }
            excluded.into_iter().for_each(|reason| counters.rotation.exclude(seen.row, reason));
        }
    }

    pub fn tick(&mut self, tracer: &mut Tracer) {
        if self.captures == 0 {
            self.gpus.values_mut().flatten().for_each(|counters| counters.tick(tracer));
        }
    }

    pub fn context_ending(&mut self, context: Context, tracer: &mut Tracer) {
        if let Some(gpu) = self.contexts.remove(&context) {
            self.observe(&tracer.collect(false).unwrap_or_default());
            self.counters(gpu)
                .into_iter()
                .for_each(|counters| counters.end_context(context, tracer));
        }
    }

    pub fn finish(&mut self, tracer: &mut Tracer) {
        self.gpus.values_mut().flatten().for_each(|counters| counters.finish(tracer));
    }

    fn counters(&mut self, gpu: u32) -> Option<&mut Counters> {
        self.gpus.get_mut(&gpu)?.as_mut()
    }

    /// The ordinal of the current context's GPU, whose counters are readied the first time.
    fn gpu_of(&mut self, context: Context, tracer: &mut Tracer) -> Option<u32> {
        if let Some(gpu) = self.contexts.get(&context) {
            return Some(*gpu);
        }
        let (_, index) = Driver::load().and_then(Driver::current).ok()?;
        let gpu = tracer.devices().declare(index)?;
        let ready = || Counters::ready(self.cupti, context, gpu, self.run, self.recorder);
        self.gpus.entry(index).or_insert_with(ready);
        self.recorder.exit_before_drivers();
        self.contexts.insert(context, index);
        Some(index)
    }

    fn choose(&mut self, gpu: u32, context: Context, site: Site, tracer: &mut Tracer) -> bool {
        // A program can run far ahead of its trace, so a repeat is worth a look at what came before.
        let is_early_repeat = (self.sight(site.row, None) == 2)
            | (2..=3).contains(&self.sight(site.row, Some(site.after)));
        let Some(counters) = self.counters(gpu).filter(|counters| counters.can_measure(context))
        else {
            return false;
        };
        (counters.rotation.arrive(site, now_ns()) || is_early_repeat)
            && self.drain(tracer)
            && self.counters(gpu).is_some_and(|counters| counters.enter(context, site, tracer))
    }

    fn sight(&mut self, row: RowKey, after: Option<RowKey>) -> u8 {
        if self.sightings.len() >= MAX_TRACKED {
            return u8::MAX;
        }
        let count = self.sightings.entry((row, after)).or_default();
        *count = count.saturating_add(1);
        *count
    }

    /// Waits a while for the trace to show every earlier launch, and says whether it did.
    fn drain(&mut self, tracer: &mut Tracer) -> bool {
        let mut known_ns = 0;
        for (correlation, (gpu, site)) in &self.outstanding {
            let Some(Some(Counters { rotation, .. })) = self.gpus.get(gpu) else { continue };
            if self.stuck == Some(*correlation) || rotation.has_peers(site.row) {
                return false;
            }
            known_ns += rotation.longest_ns(site.row);
        }
        let deadline = Instant::now() + DRAIN_PATIENCE + Duration::from_nanos(known_ns);
        while let Some(oldest) = self.outstanding.keys().min().copied() {
            let Ok(seen) = tracer.collect(false) else { return false };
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
