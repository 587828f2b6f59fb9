//! Fits one metric's amounts to the equations, by generalised least squares.
//!
//! An equation errs in two ways. Its launches differ from their kinds' means. And some work is
//! counted on the wrong side of each of its edges, which its neighbour then lacks or has in excess.
//! The second is by far the greater, and it cancels over a run of equations. With that covariance
//! the fit leans on the edges that fall in quiet moments, where the running count is exact. Both
//! noises follow from the amounts, so the fit is repeated, and their sizes are learnt on the way.

use std::array;

use rustc_hash::FxHashMap;

use super::evidence::{Passage, Term};
use super::normal::Normal;
use super::shape::{PARTS, Parts, Shape, dot};
use super::sites::KindId;

const MAX_ROUNDS: usize = 8;

/// What the fit has of one kind.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fitted {
    pub parts: Parts,
    /// Of their sum. It is infinite until the kind has been fitted.
    pub variance: f64,
    /// What the other kinds have in the samples of one launch, and how long those samples are.
    pub crowd: (f64, f64),
    /// The variance between launches, over the square of their amount.
    spread: f64,
    /// The variance at an edge, over the square of the amount in doubt there.
    blur: f64,
}

impl Default for Fitted {
    fn default() -> Self {
        Self {
            parts: [0.0; PARTS],
            variance: f64::INFINITY,
            crowd: (0.0, 0.0),
            spread: 0.02 * 0.02,
            blur: 0.5,
        }
    }
}

impl Fitted {
    pub fn amount(&self) -> f64 {
        self.parts.iter().sum()
    }
}

/// The sizes that one metric's fit needs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scale {
    pub metric: usize,
    pub metrics: usize,
    /// The noise in an equation that holds next to nothing.
    pub floor: f64,
    /// The most that was counted in a nanosecond.
    pub peak_rate: f64,
    /// What is counted in a nanosecond while nothing runs.
    pub idle_rate: f64,
}

/// A kind that is being fitted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Unknown {
    pub kind: KindId,
    pub time_ns: f64,
    /// Its launches in the passages.
    pub launches: f64,
}

/// Some kinds, and all the passages that hold them. Other kinds there keep their amounts.
pub(super) struct Problem<'a> {
    pub unknowns: &'a [Unknown],
    pub places: &'a FxHashMap<KindId, usize>,
    pub passages: &'a [&'a Passage],
}

/// For the spread and the blur of a kind: the noise that was found, and that which was expected.
type Audit = [(f64, f64); 2];

impl Problem<'_> {
    pub fn solve(&self, scale: Scale, fitted: &mut [Fitted]) {
        if scale.peak_rate == 0.0 {
            // No sample has counted any; if one does, these kinds keep their 0 until their next fit.
            let value = if self.passages.iter().any(|it| observed(it, scale, 0).is_nan()) {
                f64::INFINITY
            } else {
                0.0
            };
            return self.unknowns.iter().for_each(|it| fitted[it.kind].variance = value);
        }
        self.guess(scale, fitted);
        for round in 0..MAX_ROUNDS {
            let mut normal = Normal::new(self.unknowns.len());
            let mut audits = vec![Audit::default(); self.unknowns.len()];
            for passage in self.passages {
                let noise = Noise::of(passage, scale, fitted);
                self.add_equations(passage, &noise, &mut normal);
                self.audit(passage, &noise, &mut audits);
            }
            let mut amounts: Vec<_> =
                self.unknowns.iter().map(|it| fitted[it.kind].parts).collect();
            for (place, unknown) in self.unknowns.iter().enumerate() {
                add_prior(place, unknown, &amounts[place], scale, &mut normal);
            }
            let variances = normal.sweep(&mut amounts);
            let mut has_settled = round >= 2;
            for (place, unknown) in self.unknowns.iter().enumerate() {
                let (old, variance) = (fitted[unknown.kind], variances[place]);
                let keep = if round > 0 { 0.25 } else { 0.0 };
                let parts = array::from_fn(|part| {
                    keep * old.parts[part] + (1.0 - keep) * amounts[place][part]
                });
                let new = &mut fitted[unknown.kind];
                *new = Fitted { parts, variance, ..old };
                if round >= 2 {
                    new.learn(audits[place], unknown.launches);
                }
                has_settled &= (new.amount() - old.amount()).powi(2) < 0.25 * variance
                    && (0.5..1.5).contains(&(variance / old.variance))
                    && new.spread < 2.0 * old.spread
                    && new.blur < 2.0 * old.blur;
            }
            if has_settled {
                break;
            }
        }
        self.weigh_crowds(scale, fitted);
    }

    /// Where a kind has fine samples, they decide its fit, and so they alone count.
    fn weigh_crowds(&self, scale: Scale, fitted: &mut [Fitted]) {
        let mut sums = vec![[[0.0; 3]; 2]; self.unknowns.len()];
        for passage in self.passages {
            let expected = expected(passage, Scale { idle_rate: 0.0, ..scale }, fitted);
            for (term, place) in self.unknown_terms(passage, &passage.terms) {
                let own = dot(&term.weights, &fitted[self.unknowns[place].kind].parts);
                let launches = f64::from(term.launches);
                let new = [
                    launches,
                    expected[usize::from(term.at)] - own,
                    launches * passage.interval_ns,
                ];
                let sums = &mut sums[place][usize::from(passage.is_fine())];
                sums.iter_mut().zip(new).for_each(|(sum, it)| *sum += it);
            }
        }
        for (unknown, [coarse, fine]) in self.unknowns.iter().zip(sums) {
            let [launches, others, interval_ns] =
                if fine[0] >= coarse[0].min(0.9) && fine[0] > 0.0 { fine } else { coarse };
            fitted[unknown.kind].crowd =
                (others / launches.max(1.0), interval_ns / launches.max(1e-9));
        }
    }

    /// Gives new kinds a start: equations are divided by time, then by the amounts that this gave.
    fn guess(&self, scale: Scale, fitted: &mut [Fitted]) {
        let new: Vec<_> = self
            .unknowns
            .iter()
            .enumerate()
            .filter(|(_, it)| fitted[it.kind].variance.is_infinite())
            .collect();
        for (_, unknown) in &new {
            let amount = 0.1 * scale.peak_rate * unknown.time_ns.max(1.0);
            fitted[unknown.kind].parts = Shape::widths(unknown.time_ns).map(|width| width * amount);
        }
        for _ in 0..if new.is_empty() { 0 } else { 6 } {
            let mut sums = vec![[(1e-9, 1e-9); PARTS]; self.unknowns.len()];
            for passage in self.passages {
                let expected = expected(passage, scale, fitted);
                for (term, place) in self.unknown_terms(passage, &passage.terms) {
                    let at = usize::from(term.at);
                    let gain =
                        observed(passage, scale, at).max(0.0) / expected[at].max(f64::MIN_POSITIVE);
                    for (sum, weight) in sums[place].iter_mut().zip(term.weights.map(f64::from)) {
                        *sum = (sum.0 + weight * gain.min(1e9), sum.1 + weight);
                    }
                }
            }
            for (place, unknown) in &new {
                let parts = fitted[unknown.kind].parts.iter_mut().zip(sums[*place]);
                parts.for_each(|(part, (gain, weight))| *part *= gain / weight);
            }
        }
    }

    fn unknown_terms<'t>(
        &self,
        passage: &Passage,
        terms: &'t [Term],
    ) -> impl Iterator<Item = (&'t Term, usize)> + use<'t> {
        let places: Vec<_> =
            passage.kinds.iter().map(|kind| self.places.get(kind).copied()).collect();
        terms.iter().filter_map(move |term| Some((term, places[usize::from(term.slot)]?)))
    }

    /// Each equation is made independent of the earlier ones by adding a share of them to it.
    fn add_equations(&self, passage: &Passage, noise: &Noise, normal: &mut Normal) {
        let size = passage.kinds.len() * PARTS;
        let (mut row, mut slopes) = (vec![0.0; size], vec![0.0; size]);
        let mut products = vec![0.0; size * size];
        let (mut terms, mut residual, mut used) = (passage.terms.iter().peekable(), 0.0, 0);
        for at in 0..passage.equations() {
            let carry = noise.carry(at);
            row[..used].iter_mut().for_each(|weight| *weight *= carry);
            residual = residual * carry + noise.residuals[at];
            while let Some(term) = terms.next_if(|term| usize::from(term.at) == at) {
                let first = usize::from(term.slot) * PARTS;
                row[first..]
                    .iter_mut()
                    .zip(term.weights)
                    .for_each(|(sum, it)| *sum += f64::from(it));
                used = used.max(first + PARTS);
            }
            let precision = 1.0 / (noise.before[at] + noise.edges[at + 1]);
            for (a, weight) in row[..used].iter().enumerate().filter(|(_, it)| **it != 0.0) {
                let (weight, end) = (weight * precision, (a / PARTS + 1) * PARTS);
                slopes[a] += weight * residual;
                products[a * size..][..end]
                    .iter_mut()
                    .zip(&row)
                    .for_each(|(sum, it)| *sum += weight * it);
            }
        }
        let places = passage.kinds.iter().enumerate();
        let places: Vec<_> = places
            .filter_map(|(slot, kind)| Some((slot * PARTS, *self.places.get(kind)?)))
            .collect();
        for (index, &(first, a)) in places.iter().enumerate() {
            normal.slopes[a].iter_mut().zip(&slopes[first..]).for_each(|(sum, it)| *sum += it);
            for &(other, b) in &places[..=index] {
                normal.add(a, b, |p, q| products[(first + p) * size + other + q]);
            }
        }
    }

    /// Compares the residuals with the noise, in so far as each kind is its cause.
    fn audit(&self, passage: &Passage, noise: &Noise, audits: &mut [Audit]) {
        let (count, pulls, after) = (passage.equations(), noise.pulls(), noise.after());
        let mut add = |place: usize, which: usize, variance: f64, pull: f64, total: f64| {
            let (found, expected) = &mut audits[place][which];
            (*found, *expected) = (*found + variance * pull * pull, *expected + variance / total);
        };
        for (term, place) in self.unknown_terms(passage, &passage.terms) {
            let at = usize::from(term.at);
            let total = noise.before[at] + after[at] - noise.within[at];
            add(place, 0, noise.of_launches(passage, term), pulls[at], total);
        }
        for (term, place) in self.unknown_terms(passage, &passage.doubts) {
            let at = usize::from(term.at);
            let side = |at: Option<usize>, rest: &[f64]| {
                at.map_or((0.0, 0.0), |at| (pulls[at], 1.0 / rest[at]))
            };
            let (left, right) =
                (side(at.checked_sub(1), &noise.before), side((at < count).then_some(at), &after));
            let total = noise.edges[at] + 1.0 / (left.1 + right.1);
            add(place, 1, noise.of_edge(passage, term), left.0 - right.0, total);
        }
    }
}

impl Fitted {
    /// With few launches the fit absorbs the noise, so there it stays at least as first assumed.
    fn learn(&mut self, audit: Audit, launches: f64) {
        let (assumed, least) = (Self::default(), (8.0 / launches).clamp(0.05, 1.0));
        let [spread, blur] =
            audit.map(|(found, expected)| ((found + 1.0) / (expected + 1.0)).min(30.0));
        self.spread = (self.spread * spread).clamp(least * assumed.spread, 100.0);
        self.blur = (self.blur * blur).clamp(least * assumed.blur, 100.0);
    }
}

/// Parts are taken to have roughly the kind's mean rate, which settles those that no edge tells apart.
fn add_prior(place: usize, unknown: &Unknown, parts: &Parts, scale: Scale, normal: &mut Normal) {
    let (widths, amount) = (Shape::widths(unknown.time_ns), parts.iter().sum::<f64>());
    let most = 10.0 * scale.peak_rate * (unknown.time_ns + 1000.0) + scale.floor;
    let even = (0..PARTS).map(|part| {
        let row: Parts = array::from_fn(|other| f64::from(other == part) - widths[part]);
        (row, 3.0 * widths[part] * amount.abs() + scale.floor)
    });
    for (row, deviation) in even.chain([([1.0; PARTS], most)]) {
        let precision = deviation.powi(-2);
        let excess: f64 = row.iter().zip(parts).map(|(weight, part)| weight * part).sum();
        normal.add(place, place, |p, q| precision * row[p] * row[q]);
        let slopes = normal.slopes[place].iter_mut().zip(row);
        slopes.for_each(|(slope, weight)| *slope -= precision * weight * excess);
    }
}

fn observed(passage: &Passage, scale: Scale, at: usize) -> f64 {
    passage.amounts[at * scale.metrics + scale.metric]
}

fn expected(passage: &Passage, scale: Scale, fitted: &[Fitted]) -> Vec<f64> {
    let mut sums: Vec<_> =
        passage.idle_ns.iter().map(|ns| f64::from(*ns) * scale.idle_rate).collect();
    for term in &passage.terms {
        let kind = passage.kinds[usize::from(term.slot)];
        sums[usize::from(term.at)] += dot(&term.weights, &fitted[kind].parts);
    }
    sums
}

/// A passage's residuals, and their variances.
struct Noise<'a> {
    fitted: &'a [Fitted],
    residuals: Vec<f64>,
    /// What each equation has by itself.
    within: Vec<f64>,
    edges: Vec<f64>,
    /// The same with what the earlier equations leave unknown of its first edge.
    before: Vec<f64>,
}

impl<'a> Noise<'a> {
    fn of(passage: &Passage, scale: Scale, fitted: &'a [Fitted]) -> Self {
        let (count, floor) = (passage.equations(), scale.floor.powi(2));
        let expected = expected(passage, scale, fitted);
        let idle = |ns: &f32| floor + (f64::from(*ns) * scale.idle_rate).powi(2);
        let mut noise = Self {
            fitted,
            residuals: (0..count).map(|at| observed(passage, scale, at) - expected[at]).collect(),
            within: passage.idle_ns.iter().map(idle).collect(),
            edges: vec![floor; count + 1],
            before: Vec::with_capacity(count),
        };
        for term in &passage.terms {
            noise.within[usize::from(term.at)] += noise.of_launches(passage, term);
        }
        for term in &passage.doubts {
            noise.edges[usize::from(term.at)] += noise.of_edge(passage, term);
        }
        noise.before = with_one_edge(noise.within.iter().zip(&noise.edges));
        noise
    }

    fn of_launches(&self, passage: &Passage, term: &Term) -> f64 {
        let fitted = &self.fitted[passage.kinds[usize::from(term.slot)]];
        let launches = f64::from(term.launches).max(1.0);
        fitted.spread * dot(&term.weights, &fitted.parts).powi(2) / launches
    }

    fn of_edge(&self, passage: &Passage, term: &Term) -> f64 {
        let fitted = &self.fitted[passage.kinds[usize::from(term.slot)]];
        fitted.blur * dot(&term.weights, &fitted.parts).powi(2)
    }

    /// The share of the earlier equation's residual that was misplaced at their common edge.
    fn carry(&self, at: usize) -> f64 {
        at.checked_sub(1)
            .map_or(0.0, |earlier| self.edges[at] / (self.edges[at] + self.before[earlier]))
    }

    /// As `before`, from the other end.
    fn after(&self) -> Vec<f64> {
        let mut after = with_one_edge(self.within.iter().zip(&self.edges[1..]).rev());
        after.reverse();
        after
    }

    /// The residuals times the inverse of their covariance.
    fn pulls(&self) -> Vec<f64> {
        let (mut pulls, mut carried) = (Vec::with_capacity(self.within.len()), 0.0);
        for (at, residual) in self.residuals.iter().enumerate() {
            carried = carried * self.carry(at) + residual;
            pulls.push(carried / (self.before[at] + self.edges[at + 1]));
        }
        for at in (1..pulls.len()).rev() {
            pulls[at - 1] += self.carry(at) * pulls[at];
        }
        pulls
    }
}

/// For each equation's own variance and that of the edge that leads to it: their sum, less what the
/// equations so far tell of that edge.
fn with_one_edge<'a>(equations: impl Iterator<Item = (&'a f64, &'a f64)>) -> Vec<f64> {
    let step = |last: &mut f64, (within, edge): (&f64, &f64)| {
        *last = within + 1.0 / (1.0 / edge + 1.0 / *last);
        Some(*last)
    };
    equations.scan(f64::INFINITY, step).collect()
}
