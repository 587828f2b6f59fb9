//! Turns samples and launches into equations, and keeps a fair, bounded draw of them.
//!
//! Samples are merged wherever no launch begins or ends, so a launch gives about three equations,
//! however long it is.

use std::ops::Range;

use super::shape::{PARTS, Parts, QUIET_NS, Shape};
use super::sites::KindId;
use super::stream::{FINE_NS, Stream};

/// A passage ends at a quiet edge once it holds this many kinds, and at any edge at twice as many.
const USUAL_KINDS: usize = 8;
/// Samples that mix more kinds say next to nothing of any.
const MAX_KINDS: usize = 24;
const MAX_EQUATIONS: usize = 32;
/// About this many launches of each kind are kept, of fine samples and of coarse ones each.
const LAUNCHES_OF_A_KIND: f64 = 300.0;
/// Past this many terms in all, fewer launches of each kind are kept. A term takes about 70 bytes.
const MAX_TERMS: usize = 100_000;

/// A launch on a time axis near 0, where a float resolves nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Placed {
    pub kind: KindId,
    pub start_ns: f64,
    pub end_ns: f64,
    pub shape: Shape,
}

/// Widens launches, which are in order of their start, into the pauses between them.
pub(super) fn widen(launches: &mut [Placed]) {
    let mut busy_until_ns = f64::MIN;
    for at in 0..launches.len() {
        let next_ns = launches.get(at + 1).map_or(f64::MAX, |next| next.start_ns);
        let Placed { start_ns, end_ns, shape, .. } = &mut launches[at];
        *shape = shape.widened(*start_ns - busy_until_ns, next_ns - *end_ns);
        busy_until_ns = busy_until_ns.max(*end_ns);
    }
}

/// What one kind adds to an equation, or to the doubt at an edge.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    /// The equation or edge. Equation `n` lies between edges `n` and `n + 1`.
    pub at: u8,
    /// The kind's place in the passage.
    pub slot: u8,
    /// How many of its launches run there, in parts of a whole one.
    pub launches: f32,
    /// What to multiply its parts by.
    pub weights: [f32; PARTS],
}

/// Equations that follow each other without a gap.
#[derive(Debug, Default)]
pub(super) struct Passage {
    pub kinds: Vec<KindId>,
    /// The time in which each of those ran.
    pub times_ns: Vec<f32>,
    pub terms: Vec<Term>,
    pub doubts: Vec<Term>,
    /// For each equation, the time in which nothing ran.
    pub idle_ns: Vec<f32>,
    /// For each equation, the amount of each metric.
    pub amounts: Vec<f64>,
    /// The length of its samples.
    pub interval_ns: f64,
    /// From 0 to 1. Passages with the higher lots are dropped first.
    lot: f64,
}

impl Passage {
    pub fn equations(&self) -> usize {
        self.idle_ns.len()
    }

    pub fn is_fine(&self) -> bool {
        self.interval_ns <= FINE_NS
    }

    fn add(&mut self, is_doubt: bool, at: usize, launch: &Placed, launches: f64, weights: Parts) {
        if weights == [0.0; PARTS] {
            return;
        }
        let slot = self.kinds.iter().position(|kind| *kind == launch.kind).unwrap_or_else(|| {
            self.kinds.push(launch.kind);
            self.times_ns.push(0.0);
            self.kinds.len() - 1
        });
        self.times_ns[slot] += (launches * (launch.end_ns - launch.start_ns)) as f32;
        let (at, slot, launches) = (at as u8, slot as u8, launches as f32);
        let weights = weights.map(|weight| weight as f32);
        let terms = if is_doubt { &mut self.doubts } else { &mut self.terms };
        match terms.iter_mut().rev().take_while(|it| it.at == at).find(|it| it.slot == slot) {
            Some(term) => {
                term.launches += launches;
                term.weights.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight);
            }
            None => terms.push(Term { at, slot, launches, weights }),
        }
    }

    /// Adds the equation of a stretch of time, in or near which these launches run.
    fn extend(&mut self, (from_ns, to_ns): (f64, f64), launches: &[&Placed]) {
        let at = self.equations();
        let mut idle_ns = to_ns - from_ns;
        for launch in launches.iter().filter(|_| at == 0) {
            self.add(true, 0, launch, 0.0, launch.shape.doubt_at(from_ns));
        }
        for launch in launches {
            let (shape, overlap_ns) = (&launch.shape, launch.shape.overlap_ns(from_ns, to_ns));
            let share = overlap_ns / (shape.end_ns() - shape.start_ns());
            self.add(false, at, launch, share, shape.shares(from_ns, to_ns));
            self.add(true, at + 1, launch, 0.0, shape.doubt_at(to_ns));
            idle_ns -= (to_ns.min(launch.end_ns - QUIET_NS)
                - from_ns.max(launch.start_ns - QUIET_NS))
            .max(0.0);
        }
        self.idle_ns.push(idle_ns.max(0.0) as f32);
    }
}

/// The passages of some samples. `launches` are in order of their start, and `origin_ns` is their
/// zero on the samples' clock.
pub(super) fn passages(
    stream: &Stream,
    samples: Range<usize>,
    origin_ns: u64,
    launches: &[Placed],
) -> Vec<Passage> {
    let time = |ns: u64| ns.wrapping_sub(origin_ns).cast_signed() as f64;
    let (mut done, mut open) = (Vec::new(), Passage::default());
    let mut close =
        |open: &mut Passage| done.extend((open.equations() > 0).then(|| std::mem::take(open)));
    let (mut coming, mut near) = (launches.iter().peekable(), Vec::<&Placed>::new());
    let mut last_end_ns = 0;
    for merged in merge(stream, samples, time, launches) {
        let (start_ns, end_ns) = (stream.spans[merged.start].0, stream.spans[merged.end - 1].1);
        let (from_ns, to_ns) = (time(start_ns), time(end_ns));
        near.extend(std::iter::from_fn(|| {
            coming.next_if(|it| it.shape.start_ns() < to_ns + QUIET_NS)
        }));
        near.retain(|launch| launch.shape.end_ns() > from_ns - QUIET_NS);
        let kinds = distinct(near.iter().map(|launch| launch.kind));
        let is_idle = near.iter().all(|launch| launch.shape.overlap_ns(from_ns, to_ns) == 0.0);
        let new_kinds = kinds.iter().filter(|kind| !open.kinds.contains(kind)).count();
        let is_quiet =
            near.iter().all(|it| !(it.start_ns..it.end_ns - 2.0 * QUIET_NS).contains(&from_ns));
        let room = if open.equations() < 4 {
            MAX_KINDS
        } else if is_quiet {
            USUAL_KINDS
        } else {
            2 * USUAL_KINDS
        };
        let is_full = open.kinds.len() + new_kinds > room || open.equations() >= MAX_EQUATIONS;
        if is_full || start_ns != last_end_ns {
            close(&mut open);
        }
        // One sample without a number would spoil the whole fit of a metric that others have.
        let sums: Vec<_> = stream.sums(merged.clone()).collect();
        let is_whole =
            sums.iter().zip(&stream.peak_rates).all(|(sum, peak)| sum.is_finite() || *peak == 0.0);
        if !is_idle && is_whole && kinds.len() <= MAX_KINDS {
            open.extend((from_ns, to_ns), &near);
            open.interval_ns = open.interval_ns.max(stream.length_ns(merged.start));
            open.amounts.extend(sums);
            last_end_ns = end_ns;
        }
    }
    close(&mut open);
    done
}

/// The kinds, each once; or more than `MAX_KINDS` of them.
fn distinct(kinds: impl Iterator<Item = KindId>) -> Vec<KindId> {
    let mut seen = Vec::new();
    for kind in kinds {
        if !seen.contains(&kind) {
            seen.push(kind);
        }
        if seen.len() > MAX_KINDS {
            break;
        }
    }
    seen
}

/// Runs of samples. One in which a launch begins or ends stands alone.
fn merge(
    stream: &Stream,
    samples: Range<usize>,
    time: impl Fn(u64) -> f64,
    launches: &[Placed],
) -> Vec<Range<usize>> {
    let spans = &stream.spans[samples.clone()];
    let mut is_alone = vec![false; spans.len()];
    for bound_ns in launches.iter().flat_map(|it| [it.shape.start_ns(), it.shape.end_ns()]) {
        let sample = spans.partition_point(|span| time(span.1) <= bound_ns);
        is_alone.get_mut(sample).into_iter().for_each(|is_alone| *is_alone = true);
    }
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (index, sample) in samples.enumerate() {
        match runs.last_mut() {
            Some(run)
                if !is_alone[index]
                    && !is_alone[index - 1]
                    && spans[index - 1].1 == spans[index].0 =>
            {
                run.end += 1;
            }
            _ => runs.push(sample..sample + 1),
        }
    }
    runs
}

/// The passages that are kept: of each kind, an even draw from all that were offered.
pub(super) struct Evidence {
    pub passages: Vec<Passage>,
    /// For each kind, its launches in coarse and in fine passages, kept or not.
    offered: Vec<[f64; 2]>,
    launches_of_a_kind: f64,
    terms: usize,
    /// The terms at which those that have lost their place are next dropped.
    thin_at: usize,
    lot: f64,
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            passages: Vec::new(),
            offered: Vec::new(),
            launches_of_a_kind: LAUNCHES_OF_A_KIND,
            terms: 0,
            thin_at: MAX_TERMS / 100,
            lot: 0.0,
        }
    }
}

impl Evidence {
    /// Gives the passage back if it is kept.
    pub fn offer(&mut self, mut passage: Passage) -> Option<&Passage> {
        // Steps of the golden ratio fall evenly, and into step with no program's rhythm.
        self.lot = (self.lot + 0.618_033_988_749_894_9).fract();
        passage.lot = self.lot;
        for term in &passage.terms {
            let kind = passage.kinds[usize::from(term.slot)];
            self.offered.resize(self.offered.len().max(kind + 1), [0.0; 2]);
            self.offered[kind][usize::from(passage.is_fine())] += f64::from(term.launches.min(1.0));
        }
        if self.terms > self.thin_at {
            self.thin();
        }
        self.keeps(&passage).then(|| {
            self.terms += passage.terms.len();
            self.passages.push(passage);
            &self.passages[self.passages.len() - 1]
        })
    }

    /// How many of a kind's launches fine samples have covered.
    pub fn fine_launches(&self, kind: KindId) -> f64 {
        self.offered.get(kind).map_or(0.0, |offered| offered[1])
    }

    /// Drops the passages that later ones have displaced.
    pub fn thin(&mut self) {
        loop {
            let mut passages = std::mem::take(&mut self.passages);
            passages.retain(|passage| self.keeps(passage));
            self.terms = passages.iter().map(|passage| passage.terms.len()).sum();
            self.passages = passages;
            if self.terms <= MAX_TERMS {
                break;
            }
            self.launches_of_a_kind *= 0.8;
        }
        self.thin_at = self.terms + self.terms / 4 + MAX_TERMS / 100;
    }

    fn keeps(&self, passage: &Passage) -> bool {
        passage.terms.iter().any(|term| {
            let [coarse, fine] = self.offered[passage.kinds[usize::from(term.slot)]];
            let rivals = if passage.is_fine() { fine } else { coarse };
            passage.lot * rivals.max(1.0) < self.launches_of_a_kind
        })
    }
}
