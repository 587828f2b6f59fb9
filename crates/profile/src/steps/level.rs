//! The levels at which launches repeat, such as a layer, a step and an epoch, and which is the step.
//!
//! Each level has an anchor: something that occurs once in each of its periods. Periods are compared
//! by how often each name occurs in them, so neither shapes nor the order between streams matter.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::beat::{Beat, Role};
use super::{chance, quantile};

const MOST_LEVELS: usize = 12;
/// Of a level's launches, at least this share is in periods that resemble a neighbour.
const REGULAR: f64 = 0.7;
/// The share of their launches by which like periods may differ, and twins.
const LOOSELY: f64 = 0.4;
const CLOSELY: f64 = 0.02;
/// With fewer periods than this, a loose likeness may be chance, so some must be twins.
const MANY_PERIODS: usize = 10;
/// Short periods of a few names are often alike by chance, so their twins must agree in order too.
const SHORT_PERIOD: usize = 32;
/// Below this many, one of the many anchors may pair its periods up by chance, so most must be alike.
const COUNTLESS_PERIODS: usize = 50;
/// A period this many times the usual length is some other part of the program.
pub(super) const GIANT: usize = 20;
/// So is one this many times shorter, as where the set-up runs the anchor once for each weight.
const DWARF: usize = 4;

/// Something that marks a period. The later kinds serve where no name occurs just once in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Anchor {
    Name(u32),
    /// One name after another on a queue, as where the forward pass turns into the backward one.
    Turn(u32, u32),
    Row(u32),
    Pause,
}

impl Anchor {
    pub fn marks(self, beat: &Beat) -> bool {
        match self {
            Self::Name(name) => beat.name == name,
            Self::Turn(previous, name) => (beat.previous, beat.name) == (previous, name),
            Self::Row(row) => beat.row == row,
            Self::Pause => beat.follows_pause,
        }
    }

    fn merit(self) -> f64 {
        match self {
            Self::Name(_) => 1.0,
            Self::Turn(..) => 0.9,
            Self::Row(_) => 0.85,
            Self::Pause => 0.8,
        }
    }
}

/// The periods between the occurrences of an anchor.
pub(super) struct Level {
    pub anchor: Anchor,
    /// Where it occurs. Period `n` runs from one place to the next.
    pub places: Vec<usize>,
    /// From the first period that resembles a neighbour to the last.
    pub steady: Range<usize>,
    /// The launches in a usual period.
    pub length: usize,
    /// The share of all launches in regular periods.
    pub share: f64,
    time_share: f64,
    /// How many of the steady periods resemble the one before.
    pub like_pairs: usize,
    /// For each period, the launches by which it differs from the one before.
    distances: Vec<usize>,
}

impl Level {
    /// `None` unless the anchor's periods are regular.
    pub fn new(anchor: Anchor, beats: &[Beat], counts: &mut NameCounts) -> Option<Self> {
        let places: Vec<_> = (0..beats.len()).filter(|&at| anchor.marks(&beats[at])).collect();
        let periods = places.len().checked_sub(1).filter(|&periods| periods >= 2)?;
        let period = |n: usize| &beats[places[n]..places[n + 1]];
        let both = |n: usize| period(n - 1).len() + period(n).len();
        let differences =
            (1..periods).map(|n| both(n) - 2 * counts.shared(period(n - 1), period(n)));
        let distances: Vec<_> = [0].into_iter().chain(differences).collect();
        let is_like_last = |n: usize| {
            (1..periods).contains(&n)
                && are_near(period(n - 1).len(), period(n).len())
                && distances[n] as f64 <= LOOSELY * both(n) as f64
        };
        let mut is_regular =
            Vec::from_iter((0..periods).map(|n| is_like_last(n) || is_like_last(n + 1)));
        let lengths = (0..periods).filter(|&n| is_regular[n]).map(|n| period(n).len());
        let typical = length_of_most_launches(lengths.collect())?;
        (0..periods).for_each(|n| is_regular[n] &= DWARF * period(n).len() > typical);
        let regular = || (0..periods).filter(|&n| is_regular[n]);
        let steady = regular().next()?..regular().next_back()? + 1;
        let length = quantile(regular().map(|n| period(n).len()).collect(), 0.5)?;
        let launches = regular().map(|n| period(n).len()).sum::<usize>() as f64;
        let lengths = steady.clone().map(|n| period(n).len());
        let within = lengths.filter(|&it| it <= GIANT * length).sum::<usize>() as f64;
        let time = |beats: &[Beat]| beats.iter().map(|beat| beat.time_ns as f64).sum::<f64>();
        let time_share = regular().map(|n| time(period(n))).sum::<f64>() / time(beats).max(1.0);
        let share = launches / beats.len() as f64;
        let has_twin = |&n: &usize| {
            regular().take_while(|&other| other < n).any(|other| {
                let (a, b) = (period(other), period(n));
                counts.shared(a, b) as f64 >= (1.0 - CLOSELY) * a.len().max(b.len()) as f64
                    && (length > SHORT_PERIOD || are_in_one_order(a, b))
            })
        };
        let like_pairs = steady.clone().filter(|&n| is_like_last(n)).count();
        let is_enough = match regular().count() {
            COUNTLESS_PERIODS.. => true,
            MANY_PERIODS.. if like_pairs as f64 >= REGULAR * (steady.len() - 1) as f64 => true,
            _ => {
                let repeated: usize = regular().filter(has_twin).map(|n| period(n).len()).sum();
                let is_most = length > SHORT_PERIOD || share + time_share >= 0.6;
                length > 1 && is_most && repeated as f64 >= launches.max(within) / 4.0
            }
        };
        (launches >= REGULAR * within && is_enough).then_some(Self {
            anchor,
            places,
            steady,
            length,
            share,
            time_share,
            like_pairs,
            distances,
        })
    }

    /// The level that is the program's step, if anything repeats.
    pub fn of_step(beats: &[Beat], counts: &mut NameCounts) -> Option<Self> {
        let levels = candidates(beats).into_iter().filter_map(|it| Self::new(it, beats, counts));
        let mut levels: Vec<_> = levels.collect();
        levels.sort_by_key(|level| level.length);
        // A layer may be no more regular than chance would make it, but the step around it is.
        let is_real = Vec::from_iter(levels.iter().map(|it| chance::is_ruled_out(it, beats)));
        levels.truncate(is_real.iter().rposition(|&it| it)? + 1);
        let weight = |level: &Self| level.share + level.time_share;
        let heaviest = levels.iter().map(weight).fold(0.0, f64::max);
        let levels =
            levels.into_iter().zip(is_real).skip_while(|it| weight(&it.0) < heaviest / 2.0);
        let step = levels.reduce(|inner, outer| {
            if outer.1 && inner.0.is_part_of(&outer.0, beats) { outer } else { inner }
        });
        step.map(|(level, _)| level)
    }

    pub fn period<'a>(&self, n: usize, beats: &'a [Beat]) -> &'a [Beat] {
        &beats[self.places[n]..self.places[n + 1]]
    }

    /// The share of its steady periods that copy from the host.
    fn share_with_input(&self, beats: &[Beat]) -> f64 {
        let has_input = |&n: &usize| self.period(n, beats).iter().any(|it| it.role == Role::Input);
        self.steady.clone().filter(has_input).count() as f64 / self.steady.len() as f64
    }

    fn launches(&self) -> Range<usize> {
        self.places[self.steady.start]..self.places[self.steady.end]
    }

    /// Whether this level is a layer of the outer one. Otherwise the outer one is something that
    /// the program does every so many steps, such as logging, or an epoch.
    fn is_part_of(&self, outer: &Self, beats: &[Beat]) -> bool {
        const MOST_LAYERS: f64 = 160.0;
        const USUAL_LAYERS: f64 = 48.0;
        /// A pause alone makes a step only of a handful of launches.
        const LONGEST_BATCHED: usize = 16;
        let launches = outer.launches();
        let within = |n: &usize| launches.contains(&self.places[*n]);
        let inside: Vec<_> = self.steady.clone().filter(within).collect();
        let (layers, steps) = (inside.len() as f64 / outer.steady.len() as f64, outer.steady.len());
        let is_nested =
            (1.5..=MOST_LAYERS).contains(&layers) && 3 * inside.len() >= self.steady.len();
        let is_plausible = layers <= USUAL_LAYERS.max(4.0 * steps as f64);
        // The host waits once or twice in a step. One that waits for every launch tells nothing.
        let has_each = |is_end: fn(&Beat) -> bool| {
            let is_ended = |&&n: &&usize| {
                let period = self.period(n, beats);
                let ends = period.iter().filter(|beat| is_end(beat)).count();
                (1..=3).contains(&ends) && ends < period.len()
            };
            inside.iter().filter(is_ended).count() as f64 >= 0.9 * inside.len() as f64
        };
        if !is_nested || !is_plausible || has_each(Beat::is_waited_for) {
            return false;
        }
        // Work that the outer period has of its own sets one inner period apart from both neighbours.
        let inner_distance: usize = inside.iter().map(|&n| self.distances[n]).sum();
        let outer_distance: usize = outer.distances[outer.steady.clone()][1..].iter().sum();
        let own = inner_distance.saturating_sub(outer_distance) as f64 / (2 * steps) as f64;
        let is_notable = own >= (0.1 * self.length as f64).max(0.5);
        let has_own_input =
            outer.share_with_input(beats) >= 0.9 && self.share_with_input(beats) < 0.6;
        match outer.anchor {
            _ if has_own_input && !has_each(|beat| beat.follows_pause) => true,
            Anchor::Pause => self.length <= LONGEST_BATCHED,
            _ if beats[launches.start].is_copy() => false,
            _ if is_notable && own >= 1.5 => true,
            Anchor::Row(_) => !has_each(|beat| beat.follows_pause),
            _ => is_notable && !has_each(|beat| beat.follows_pause),
        }
    }
}

/// The length of the period that the median launch lies in.
fn length_of_most_launches(mut lengths: Vec<usize>) -> Option<usize> {
    lengths.sort_unstable();
    let mut left = lengths.iter().sum::<usize>() / 2;
    lengths.into_iter().find(|&length| left.checked_sub(length).map(|rest| left = rest).is_none())
}

/// Whether each queue has the same names in the same order.
fn are_in_one_order(a: &[Beat], b: &[Beat]) -> bool {
    let [a, b] = [a, b].map(|period| {
        let mut launches = Vec::from_iter(period.iter().map(|beat| (beat.queue, beat.name)));
        launches.sort_by_key(|&(queue, _)| queue);
        Vec::from_iter(launches.into_iter().map(|(_, name)| name))
    });
    a == b
}

fn are_near(a: usize, b: usize) -> bool {
    8 * a.abs_diff(b) <= a + b
}

/// How evenly an anchor has recurred so far.
#[derive(Default)]
struct Recurrence {
    place: Option<usize>,
    length: usize,
    /// The periods about as long as the one before, and their launches.
    even_periods: usize,
    even_launches: usize,
    /// The launches in periods just as long as the one before.
    equal_launches: usize,
    is_copy: bool,
}

impl Recurrence {
    fn add(&mut self, place: usize, is_copy: bool) {
        let length = self.place.map_or(0, |last| place - last);
        if length > 0 && are_near(length, self.length) {
            self.even_periods += 1;
            self.even_launches += length;
            self.equal_launches += if length == self.length { length } else { 0 };
        }
        (self.place, self.length, self.is_copy) = (Some(place), length, is_copy);
    }
}

/// The most even anchor for each length of period.
fn candidates(beats: &[Beat]) -> Vec<Anchor> {
    let mut recurrences: FxHashMap<Anchor, Recurrence> = FxHashMap::default();
    for (place, beat) in beats.iter().enumerate() {
        let turn = Anchor::Turn(beat.previous, beat.name);
        let anchors = [Anchor::Name(beat.name), turn, Anchor::Row(beat.row), Anchor::Pause];
        for anchor in anchors.into_iter().filter(|anchor| anchor.marks(beat)) {
            // What follows a copy is no more of a kernel's doing than the copy itself.
            let follows_copy = anchor == turn && place > 0 && beats[place - 1].is_copy();
            recurrences.entry(anchor).or_default().add(place, beat.is_copy() || follows_copy);
        }
    }
    let rated = |(anchor, it): (Anchor, Recurrence)| {
        let merit = anchor.merit() * if it.is_copy { 0.75 } else { 1.0 };
        let merit = merit * (4 * it.even_launches + it.equal_launches) as f64;
        (10 * it.even_launches >= beats.len().max(1))
            .then(|| (merit, anchor, it.even_launches / it.even_periods))
    };
    let mut rated: Vec<_> = recurrences.into_iter().filter_map(rated).collect();
    rated.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    let mut kept: Vec<(Anchor, usize)> = Vec::new();
    for (_, anchor, length) in rated {
        if kept.len() < MOST_LEVELS && !kept.iter().any(|it| are_near(it.1, length)) {
            kept.push((anchor, length));
        }
    }
    kept.into_iter().map(|(anchor, _)| anchor).collect()
}

/// Room to count names in. It is all zero between uses.
#[derive(Default)]
pub(super) struct NameCounts(Vec<u32>);

impl NameCounts {
    pub fn make_room_for(&mut self, name: u32) {
        if self.0.len() <= name as usize {
            self.0.resize(name as usize + 1, 0);
        }
    }

    /// How many launches of one stretch can be matched by name with launches of another.
    pub fn shared(&mut self, a: &[Beat], b: &[Beat]) -> usize {
        a.iter().for_each(|beat| self.0[beat.name as usize] += 1);
        let matches = |beat: &&Beat| {
            let count = &mut self.0[beat.name as usize];
            count.checked_sub(1).map(|rest| *count = rest).is_some()
        };
        let shared = b.iter().filter(matches).count();
        a.iter().for_each(|beat| self.0[beat.name as usize] = 0);
        shared
    }
}
