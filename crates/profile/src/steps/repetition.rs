//! Cuts launches into steps by their repetition alone.

use std::ops::Range;

use super::beat::Beat;
use super::level::{Anchor, GIANT, Level, NameCounts};

/// How often a stretch that one pattern leaves over is searched for another.
const MOST_PHASES: usize = 6;
/// A first or last period is a step if it has this share of the launches that usual steps have.
const MOST_OF_A_STEP: f64 = 0.7;

/// How to find the steps of one phase of a program.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pattern {
    pub anchor: Anchor,
    /// The launches of a step before its anchor, and the name of the first.
    lead: usize,
    opener: u32,
}

/// Steps that follow one another.
pub(super) struct Phase {
    pub pattern: Pattern,
    /// Where each begins among the launches, and last where they end.
    pub bounds: Vec<usize>,
}

impl Phase {
    pub fn launches(&self) -> Range<usize> {
        self.bounds[0]..self.bounds[self.bounds.len() - 1]
    }

    fn mean_length(&self) -> usize {
        self.launches().len() / (self.bounds.len() - 1)
    }
}

/// A search through launches that are in order.
pub(super) struct Search<'a> {
    pub beats: &'a [Beat],
    pub counts: &'a mut NameCounts,
    /// Whether launches follow these, so that the last step may be unfinished.
    pub is_open: bool,
}

impl Search<'_> {
    /// All phases, in order. `known` is the pattern of the step that the launches begin with.
    pub fn phases(&mut self, known: Option<Pattern>) -> Vec<Phase> {
        self.phases_in(0..self.beats.len(), known, MOST_PHASES)
    }

    fn phases_in(
        &mut self,
        part: Range<usize>,
        known: Option<Pattern>,
        tries: usize,
    ) -> Vec<Phase> {
        let Some(mut phase) = (tries > 0).then(|| self.phase(part.clone(), known)).flatten() else {
            return Vec::new();
        };
        self.split_giants(&mut phase, tries - 1);
        let (head, tail) = (part.start..phase.launches().start, phase.launches().end..part.end);
        let mut phases = self.phases_in(head, None, tries - 1);
        phases.push(phase);
        // A short open tail is a step's beginning, and is searched with what follows it.
        if !self.is_open_at(tail.end) || 2 * tail.len() > self.beats.len() {
            phases.extend(self.phases_in(tail, None, tries - 1));
        }
        phases
    }

    fn is_open_at(&self, end: usize) -> bool {
        self.is_open && end == self.beats.len()
    }

    /// Where other kernels stand in for a while, their steps count too.
    fn split_giants(&mut self, phase: &mut Phase, tries: usize) {
        let lengths = phase.bounds.windows(2).map(|step| step[1] - step[0]);
        let length = super::quantile(lengths.collect(), 0.5).unwrap_or(1);
        let giants = phase.bounds.windows(2).filter(|step| step[1] - step[0] > GIANT / 4 * length);
        for giant in Vec::from_iter(giants.map(|step| step[0]..step[1])) {
            let phases = self.phases_in(giant.clone(), None, tries.min(1));
            let is_like = |it: &&Phase| {
                it.bounds.len() > 4 && length > 1 && it.mean_length().abs_diff(length) <= length / 4
            };
            let bounds = phases.iter().filter(is_like).flat_map(|it| it.bounds.iter().copied());
            let is_apart = |at: &usize| (at - giant.start).min(giant.end - at) > length / 2;
            phase.bounds.extend(bounds.filter(is_apart));
        }
        phase.bounds.sort();
    }

    /// Where other queues make the periods uneven, the anchor's own queue shows where a step begins.
    fn pattern_on_queue(
        &mut self,
        level: &Level,
        beats: &[Beat],
        is_open: bool,
    ) -> Option<Pattern> {
        let even = level.places.windows(2).filter(|it| it[1] - it[0] == level.length).count();
        if 2 * even > level.places.len() {
            return None;
        }
        let queue = beats[level.places[level.steady.end]].queue;
        let own: Vec<_> = beats.iter().filter(|beat| beat.queue == queue).copied().collect();
        let own_level = Level::new(level.anchor, &own, self.counts)?;
        let pattern = pattern(&own_level, &own, is_open);
        Some(Pattern { lead: pattern.lead * level.length / own_level.length, ..pattern })
    }

    /// Whether a period has most of what two usual steps share.
    fn is_like_usual(&mut self, [period, usual, other]: [&[Beat]; 3]) -> bool {
        let (shared, always) =
            (self.counts.shared(period, usual), self.counts.shared(other, usual));
        shared as f64 >= MOST_OF_A_STEP * always as f64 && period.len() <= GIANT * usual.len()
    }

    fn phase(&mut self, part: Range<usize>, known: Option<Pattern>) -> Option<Phase> {
        let (beats, is_open) = (&self.beats[part.clone()], self.is_open_at(part.end));
        let level = known.and_then(|known| Level::new(known.anchor, beats, self.counts));
        let (level, pattern, continues) = match known.zip(level.filter(|it| it.share > 0.5)) {
            Some((known, level)) => (level, known, true),
            None => {
                let level = Level::of_step(beats, self.counts)?;
                let of_queue = self.pattern_on_queue(&level, beats, is_open);
                let pattern = of_queue.unwrap_or_else(|| pattern(&level, beats, is_open));
                (level, pattern, false)
            }
        };
        let mut bounds = starts(&level.places, pattern, beats);
        if continues && bounds[0] < level.length {
            bounds[0] = 0;
        }
        let Range { start: mut first, end: mut last } = level.steady;
        if !is_open {
            let length = level.places[last] - level.places[last - 1];
            let end = (bounds[bounds.len() - 1] + length).max(level.places[bounds.len() - 1] + 1);
            bounds.push(end.min(beats.len()));
        }
        // The first step may lack the anchor, as it follows nothing.
        if !continues && bounds[0] > 0 {
            bounds.insert(0, bounds[0].saturating_sub(level.length));
            (first, last) = (first + 1, last + 1);
        }
        // Warm-up does more than a step does, and may hold the anchor without being one.
        let queue = beats[level.places[level.steady.end]].queue;
        let mut is_step = |step: usize, usual: usize| {
            let periods = [step, usual, usual - 1].map(|n| &beats[bounds[n]..bounds[n + 1]]);
            // Other queues' work at a pace of its own is shared by chance, and less so by a short step.
            let own =
                periods.map(|it| Vec::from_iter(it.iter().filter(|it| it.queue == queue).copied()));
            let is_main = 8 * own[1].len() >= periods[1].len() && own[1].len() > 2;
            self.is_like_usual(periods)
                || (is_main && self.is_like_usual(own.each_ref().map(Vec::as_slice)))
        };
        let (early, late) = ((first + 2).min(last - 1), last - 1);
        first += usize::from(!continues && !is_step(first, early));
        while first > 0 && is_step(first - 1, early) {
            first -= 1;
        }
        while last + 1 < bounds.len() && is_step(last, late) {
            last += 1;
        }
        let bounds = bounds[first..=last].iter().map(|at| part.start + at).collect();
        Some(Phase { pattern, bounds })
    }
}

/// Each step's first launch: the opener that is nearest to its usual place before the anchor.
fn starts(anchors: &[usize], pattern: Pattern, beats: &[Beat]) -> Vec<usize> {
    let start = |(n, &anchor): (usize, &usize)| {
        let earliest = n.checked_sub(1).map_or(0, |last| anchors[last] + 1);
        let usual = anchor.saturating_sub(pattern.lead).max(earliest);
        let opens = |at: &usize| beats[*at].name == pattern.opener;
        let Some(later) = (usual..=anchor).find(opens) else {
            return (earliest..usual).rfind(opens).filter(|_| n > 0).unwrap_or(usual);
        };
        (usual.saturating_sub(later - usual).max(earliest)..usual).rfind(opens).unwrap_or(later)
    };
    anchors.iter().enumerate().map(start).collect()
}

/// Finds where in a period the step begins: where the repetition itself begins and ends, where the
/// host waits, and where the GPU pauses; not within one call.
fn pattern(level: &Level, beats: &[Beat], is_open: bool) -> Pattern {
    const AT_START: f64 = 0.5;
    const AT_END: f64 = 0.7;
    const AFTER_WAIT: f64 = 0.5;
    const SAMPLES: usize = 64;
    let (length, places) = (level.length, &level.places);
    let is_usual = |&n: &usize| places[n + 1] - places[n] == length;
    let usual: Vec<_> = level.steady.clone().filter(is_usual).map(|n| places[n + 1]).collect();
    let samples = usual.iter().step_by(usual.len().div_ceil(SAMPLES));
    let (mut votes, weight) = (vec![0.0; length], 1.0 / samples.len() as f64);
    for &anchor in samples {
        let period = &beats[anchor - length..=anchor];
        let idle_ns = period[1..].iter().map(|beat| beat.gap_ns as f64).sum::<f64>().max(1.0);
        for (vote, pair) in votes.iter_mut().zip(period.windows(2).rev()) {
            let waited = if pair[0].is_waited_for() { AFTER_WAIT } else { 0.0 };
            let in_one_call = f64::from(u8::from(pair[0].order.0 == pair[1].order.0));
            *vote += weight * (pair[1].gap_ns as f64 / idle_ns + waited - in_one_call);
        }
    }
    let repeats = |at: &usize| beats[*at].name == beats[at + length].name;
    // Where the launches only change in mid-run, the repetition neither begins nor ends.
    let (first, last) = (usual[0] - length, usual[usual.len() - 1]);
    let before = (0..first).rev().take_while(repeats).count();
    if first - before <= places[0] {
        votes[before % length] += AT_START;
    }
    let after = (last - length..beats.len() - length).take_while(repeats).count();
    if last + after > places[places.len() - 1] && (!is_open || last + after < beats.len()) {
        votes[(length - after % length) % length] += AT_END;
    }
    let lead = (0..length).rev().max_by(|&a, &b| votes[a].total_cmp(&votes[b])).unwrap_or(0);
    Pattern { anchor: level.anchor, lead, opener: beats[usual[usual.len() / 2] - lead].name }
}
