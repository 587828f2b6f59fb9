//! Whether launches in a random order could have given a level. Where a program has few kernels,
//! any two stretches of one length hold much the same, and so its periods look alike.

use rustc_hash::{FxHashMap, FxHashSet};

use super::beat::Beat;
use super::level::Level;

/// Periods with more names than this are not alike by chance.
const FEW_NAMES: usize = 8;
/// Chance must be less likely than e to the minus this, since many anchors are tried.
const ENOUGH_EVIDENCE: f64 = 9.0;
/// However few they are, launches that repeat as faithfully as this do repeat.
const FAITHFUL: f64 = 0.95;

pub(super) fn is_ruled_out(level: &Level, beats: &[Beat]) -> bool {
    let mut periods = level.steady.clone().map(|n| level.period(n, beats));
    let usual = periods.find(|period| period.len() == level.length).unwrap_or_default();
    let names: FxHashSet<_> = usual.iter().map(|beat| beat.name).collect();
    names.len() > FEW_NAMES || has_even_periods(level) || repeats_in_order(level, beats, &names)
}

/// Whether too many periods are about as long as the one before.
fn has_even_periods(level: &Level) -> bool {
    /// Of long random periods, about so many are. Short ones are often equal.
    const BY_CHANCE: f64 = 0.25;
    let length = level.length as f64;
    let by_chance = BY_CHANCE.max(1.0 / (2.0 * length - 1.0));
    evidence(level.like_pairs, level.steady.len() - 1, by_chance) >= ENOUGH_EVIDENCE
}

/// Whether too many launches, from the first of these names to the last, are just like the one a
/// period later.
fn repeats_in_order(level: &Level, beats: &[Beat], names: &FxHashSet<u32>) -> bool {
    let likeness = |beat: &Beat| (beat.name, level.anchor.marks(beat));
    let is_own = |beat: &Beat| names.contains(&beat.name);
    let (first, last) = (beats.iter().position(is_own), beats.iter().rposition(is_own));
    let own = Vec::from_iter(beats[first.unwrap_or(0)..=last.unwrap_or(0)].iter().map(likeness));
    let pairs = own.len().saturating_sub(level.length);
    let equal = own.iter().zip(own.iter().skip(level.length)).filter(|(a, b)| a == b).count();
    let mut counts = FxHashMap::<_, f64>::default();
    own.iter().for_each(|it| *counts.entry(it).or_default() += 1.0);
    let by_chance = counts.values().map(|count| (count / own.len() as f64).powi(2)).sum();
    equal as f64 >= FAITHFUL * pairs as f64 || evidence(equal, pairs, by_chance) >= ENOUGH_EVIDENCE
}

/// Chernoff's bound on so many hits or more, as the negative of its logarithm.
fn evidence(hits: usize, tries: usize, by_chance: f64) -> f64 {
    let (hits, tries) = (hits as f64, tries as f64);
    let term =
        |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
    match hits > by_chance * tries {
        true => term(hits, by_chance * tries) + term(tries - hits, (1.0 - by_chance) * tries),
        false => 0.0,
    }
}
