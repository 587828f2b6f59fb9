//! Steps that the program marks itself: by presenting or submitting, or by a range around each.

use rustc_hash::FxHashMap;

use super::{Detector, FoundBy};
use crate::{Error, Mark, MarkKind, Profile, Scope, Span};

const LEAST_STEPS: usize = 3;
/// A range that is a step holds at least this share of its process's launches.
const MOST_LAUNCHES: f64 = 0.7;
/// What programs call their steps.
const STEP_WORDS: [&str; 5] = ["step", "iter", "frame", "token", "batch"];

pub(super) fn frames(profile: &Profile, process: usize) -> Result<Option<Detector>, Error> {
    let ends = ends(profile, process, MarkKind::Frame)?;
    Ok((ends.len() >= LEAST_STEPS).then(|| Detector::of_frames(ends)))
}

/// When the sampler may have held the program up.
pub(super) fn setups(profile: &Profile) -> Result<Vec<Span>, Error> {
    let setup = |mark: Mark| {
        Some(Span::between(mark.at_ns, mark.done_ns.filter(|_| mark.kind == MarkKind::Setup)?))
    };
    profile.marks().filter_map(|mark| mark.map(setup).transpose()).collect()
}

/// Submissions are the steps where the launches show no `repetitions`, or only those within each
/// of many submissions, as a frame's draws are.
pub(super) fn submissions(
    profile: &Profile,
    process: usize,
    repetitions: Option<usize>,
) -> Result<Option<Detector>, Error> {
    const MANY: usize = 8;
    let ends = ends(profile, process, MarkKind::Submission)?;
    let count = ends.len();
    let serve = repetitions.map_or(count >= LEAST_STEPS, |it| count >= MANY && 2 * it > 3 * count);
    Ok(serve.then(|| Detector::of_frames(ends)))
}

/// When the host ended each, and when the GPU was done with its untimed work, or else 0.
fn ends(profile: &Profile, process: usize, kind: MarkKind) -> Result<Vec<(u64, u64)>, Error> {
    let (mut ends, mut submissions) = (Vec::new(), Vec::new());
    for mark in profile.marks() {
        let mark = mark?;
        if mark.process == process && mark.kind != MarkKind::Setup {
            ends.extend((mark.kind == kind).then_some((mark.at_ns, 0)));
            submissions.extend(mark.done_ns.map(|done_ns| (mark.at_ns, done_ns)));
        }
    }
    ends.sort();
    for (at_ns, done_ns) in submissions {
        let own = ends.partition_point(|end| end.0 < at_ns);
        ends.get_mut(own).into_iter().for_each(|end| end.1 = done_ns.max(end.1));
    }
    Ok(ends)
}

/// Ranges whose names differ only by a number, such as `step 1` and `step 2`.
#[derive(Default)]
struct Family {
    stem: String,
    scopes: usize,
    launches: u64,
    visits: usize,
}

/// The range that is a process's step. `launches` counts those in each scope and last in none, and
/// `repetitions` the steps that they show, both up to `until_ns`. A range may as well be a layer or
/// an epoch, so it must agree with them or say what it is.
pub(super) fn range(
    profile: &Profile,
    process: usize,
    launches: &[u64],
    until_ns: u64,
    repetitions: Option<usize>,
) -> Result<Option<(FoundBy, Detector)>, Error> {
    let (mut families, family_of) = families(&profile.scopes()?, launches);
    let visits =
        || profile.ranges().filter(|it| !it.as_ref().is_ok_and(|it| it.process != process));
    for range in visits() {
        let range = range?;
        families[family_of[range.scope]].visits += usize::from(range.span.start_ns < until_ns);
    }
    let least_launches = MOST_LAUNCHES * launches.iter().sum::<u64>() as f64;
    let merit = |family: &Family| {
        let agrees = repetitions.is_some_and(|it| it.abs_diff(family.visits) <= 5 + it / 10);
        let is_named = STEP_WORDS.iter().any(|word| family.stem.to_lowercase().contains(word));
        let serves = agrees || is_named || (repetitions.is_none() && family.scopes == 1);
        (serves && family.visits >= LEAST_STEPS && family.launches as f64 >= least_launches)
            .then_some((agrees, is_named, std::cmp::Reverse(family.visits)))
    };
    let rated = families.iter().enumerate().filter_map(|(at, it)| Some((merit(it)?, at)));
    let Some((_, best)) = rated.max() else { return Ok(None) };
    let (mut start_ns, mut ends_ns) = (u64::MAX, Vec::new());
    for range in visits() {
        let range = range?;
        if family_of[range.scope] == best {
            start_ns = start_ns.min(range.span.start_ns);
            ends_ns.push(range.span.end_ns());
        }
    }
    ends_ns.sort();
    let name = families[best].stem.trim().to_owned();
    Ok(Some((FoundBy::Range(name), Detector::between(Some(start_ns), ends_ns))))
}

/// The families, and each scope's.
fn families(scopes: &[Scope], launches: &[u64]) -> (Vec<Family>, Vec<usize>) {
    let mut within = launches.to_vec();
    for (place, scope) in scopes.iter().enumerate().rev() {
        if let Some(parent) = scope.parent {
            within[parent] += within[place];
        }
    }
    let (mut families, mut family_of) = (Vec::<Family>::new(), Vec::new());
    let mut places = FxHashMap::default();
    for (scope, launches) in scopes.iter().zip(within) {
        let stem = scope.name.replace(|letter: char| letter.is_ascii_digit(), "");
        let key = (scope.parent.map(|parent| family_of[parent]), stem.clone());
        let place: usize = *places.entry(key).or_insert_with(|| {
            families.push(Family { stem, ..Family::default() });
            families.len() - 1
        });
        families[place].scopes += 1;
        families[place].launches += launches;
        family_of.push(place);
    }
    (families, family_of)
}
