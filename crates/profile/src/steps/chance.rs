//! Tells repetition from chance, where a program has so few kernels that any order repeats here and there.

use rustc_hash::FxHashMap;

use super::beat::Beat;

const FEW_NAMES: usize = 3;
/// A random order gives steps once in so many searches, at most.
const ODDS: f64 = 16.0;

/// Whether the periods between these places are alike too seldom to rule out a random order.
///
/// Two accounts of the anchor's queue are weighed: each launch is drawn by itself, or each period is
/// as likely as not to copy the one before.
pub(super) fn may_be_chance(beats: &[Beat], places: &[usize]) -> bool {
    let queue = beats[places[0]].queue;
    let period = |ends: &[usize]| names_on(queue, &beats[ends[0] + 1..=ends[1]]);
    let mut names = Vec::new();
    for name in period(&[places[0], places[places.len() - 1]]) {
        names.extend((!names.contains(&name)).then_some(name));
        if names.len() > FEW_NAMES {
            return false;
        }
    }
    let mut calls = FxHashMap::<u32, f64>::default();
    names_on(queue, beats).for_each(|name| *calls.entry(name).or_default() += 1.0);
    let all: f64 = calls.values().sum();
    let (mut bits, mut repeated, mut was_copy) = (0.0, 0, false);
    for ends in places.windows(3) {
        let is_copy = period(&ends[..2]).eq(period(&ends[1..]));
        let surprise = || period(&ends[1..]).map(|name| all / calls[&name]).product::<f64>();
        bits += if is_copy { (0.5 + 0.5 * surprise()).log2() } else { -1.0 };
        // The first of a row of copies brings its original along.
        let periods = usize::from(is_copy) + usize::from(is_copy && !was_copy);
        (repeated, was_copy) = (repeated + periods * period(&ends[1..]).count(), is_copy);
    }
    // One more lies before the first place and after the last. A loop over one kernel surprises no one.
    let is_most = (repeated + period(places).count()) as f64 >= 0.8 * all;
    !is_most && bits < (ODDS * all).log2()
}

fn names_on(queue: u32, beats: &[Beat]) -> impl Iterator<Item = u32> {
    beats.iter().filter(move |beat| beat.queue == queue).map(|beat| beat.name)
}
