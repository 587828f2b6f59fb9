//! Adds gaps up by their cause and their path through the user's code.

use std::cmp::Reverse;
use std::thread;

use rustc_hash::FxHashMap;

use super::stacks::Stacks;
use super::sweep::{self, Listener, Wait, overlap};
use super::{Blame, Cause, Elapsed, Gap, Hold, Idle, Portion};
use crate::{Activity, Error, HostCall, Profile, Span};

/// Finding the steps takes as long as finding the gaps, so past this both are done side by side.
/// The warm-up of so long a run lies well within the first tenth of its work.
const LONG_RUN_LAUNCHES: u64 = 1 << 21;
const MOST_LONGEST: usize = 256;
/// The host is sampled about once in a millisecond, so it is luck whether so short a part was.
const SHORT_NS: u64 = 2_000_000;
/// So many sampled parts before a launch may stand for those that were not.
const LEAST_SAMPLED: u64 = 5;

/// A cause, a path through the user's code, and whether that is only the next launch's.
type Key = (Cause, Option<u64>, bool);

#[derive(Clone, Default)]
struct Sum {
    whole: Portion,
    steady: Portion,
    is_estimate: bool,
    /// The number of the last gap that it had a part in.
    last_gap: u64,
    by_stack: FxHashMap<Option<usize>, u64>,
}

struct Sums<'a> {
    stacks: Stacks<'a>,
    steady: Span,
    gaps: u64,
    sums: FxHashMap<Key, Sum>,
    /// For the path of a launch, how often a short wait for it was sampled under each key.
    sampled: FxHashMap<Option<u64>, FxHashMap<Key, u64>>,
    /// For the path of a launch, the short waits for it that had no sample.
    unsampled: FxHashMap<Option<u64>, Sum>,
    holds: FxHashMap<Option<u64>, Hold>,
    longest: Vec<Gap>,
    /// Shorter gaps are not among the longest.
    least_long_ns: u64,
    /// Over the whole run, and in the steady state.
    ours_ns: [u64; 2],
    unseen_ns: [u64; 2],
}

pub(super) fn add_up(profile: &Profile) -> Result<Option<Idle>, Error> {
    if profile.all_calls() <= LONG_RUN_LAUNCHES {
        let steps = profile.steps()?.map(|steps| (steps.extent.span, steps.extent.steps));
        return add_up_within(profile, steps);
    }
    let twin = profile.opened_again()?;
    thread::scope(|scope| {
        let sums = scope.spawn(move || add_up_within(&twin, None));
        profile.steps()?;
        sums.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// `steps` is the time and the number of those after warm-up.
fn add_up_within(profile: &Profile, steps: Option<(Span, usize)>) -> Result<Option<Idle>, Error> {
    let (steady, steps) = match steps {
        Some((span, count)) => (Some(span), Some(count)),
        None => (middle_of_work(profile)?, None),
    };
    let mut sums = Sums::new(profile, steady.unwrap_or(Span::between(0, 0)));
    let gpus = sweep::run(profile, &mut sums)?;
    if gpus.is_empty() {
        return Ok(None);
    }
    sums.share_out_unsampled();
    let mut blames: Vec<_> = sums.sums.iter().map(|(key, sum)| sum.blame(*key)).collect();
    blames.sort_by_key(|it| (Reverse(it.whole.time_ns as u64), it.cause, it.stack));
    let mut holds: Vec<_> = sums.holds.values().copied().collect();
    holds.sort_by_key(|it| (Reverse(it.idle_ns as u64), it.stack));
    sums.keep_longest();

    let elapsed = |place: usize, within: Span, portion: fn(&Blame) -> Portion| {
        let all_ns: f64 = gpus.iter().map(|&span| overlap(span, within) as f64).sum();
        let (ours_ns, unseen_ns) = (sums.ours_ns[place] as f64, sums.unseen_ns[place] as f64);
        let idle_ns = blames.iter().fold(0.0, |sum, it| sum + portion(it).time_ns);
        Elapsed { time_ns: (all_ns - ours_ns - unseen_ns).max(idle_ns), idle_ns, ours_ns }
    };
    let whole = elapsed(0, Span::between(0, u64::MAX), |it| it.whole);
    let steady = steady.map(|span| elapsed(1, span, |it| it.steady)).filter(|it| it.time_ns > 0.0);
    Ok(Some(Idle { whole, steady, steps, blames, holds, longest: sums.longest }))
}

/// From where a tenth of the work is done to where a tenth is left.
fn middle_of_work(profile: &Profile) -> Result<Option<Span>, Error> {
    const LEAST_LAUNCHES: f64 = 50.0;
    let mut stretches = profile.activity().collect::<Result<Vec<_>, _>>()?;
    stretches.sort_unstable_by_key(|it| it.span.start_ns);
    let total = |of: fn(&Activity) -> u64| stretches.iter().map(|it| of(it) as f64).sum::<f64>();
    let at = |share: f64| {
        let mut left_ns = share * total(|it| it.busy_ns);
        let reached = stretches.iter().find(|it| {
            left_ns -= it.busy_ns as f64;
            left_ns < 0.0
        });
        reached.map(|it| it.span.start_ns)
    };
    let middle = at(0.1).zip(at(0.9)).filter(|_| total(|it| it.launches) >= LEAST_LAUNCHES);
    Ok(middle.map(|(from_ns, to_ns)| Span::between(from_ns, to_ns)))
}

impl<'a> Sums<'a> {
    fn new(profile: &'a Profile, steady: Span) -> Self {
        Self {
            stacks: Stacks::new(profile.frames()),
            steady,
            gaps: 0,
            sums: FxHashMap::default(),
            sampled: FxHashMap::default(),
            unsampled: FxHashMap::default(),
            holds: FxHashMap::default(),
            longest: Vec::new(),
            least_long_ns: 0,
            ours_ns: [0; 2],
            unseen_ns: [0; 2],
        }
    }

    #[inline]
    fn path(&mut self, stack: Option<usize>) -> Option<u64> {
        stack.map(|stack| self.stacks.facts(stack).path)
    }

    fn hold(&mut self, call: &HostCall) -> Option<&mut Hold> {
        let path = self.path(call.stack);
        (self.steady.start_ns..self.steady.end_ns()).contains(&call.span.start_ns).then_some(())?;
        Some(self.holds.entry(path).or_insert(Hold { stack: call.stack, ..Hold::default() }))
    }

    fn keep_longest(&mut self) {
        self.longest.sort_by_key(|gap| Reverse(gap.span.duration_ns));
        self.longest.truncate(MOST_LONGEST);
        self.least_long_ns = self.longest.last().map_or(0, |gap| gap.span.duration_ns);
    }

    /// Short waits for one launch are alike, so those that were sampled tell about the others.
    fn share_out_unsampled(&mut self) {
        for (next, rest) in std::mem::take(&mut self.unsampled) {
            let sampled = self.sampled.remove(&next).unwrap_or_default();
            let samples: u64 = sampled.values().sum();
            if samples < LEAST_SAMPLED {
                let sum = self.sums.entry((Cause::Host, next, true)).or_default();
                sum.absorb(&rest, 1.0);
                sum.is_estimate |= rest.is_estimate;
                rest.by_stack
                    .iter()
                    .for_each(|(&it, ns)| *sum.by_stack.entry(it).or_default() += ns);
                continue;
            }
            for (key, count) in sampled {
                let sum = self.sums.entry(key).or_default();
                sum.absorb(&rest, count as f64 / samples as f64);
                sum.is_estimate = true;
            }
        }
    }
}

impl Listener for Sums<'_> {
    #[inline]
    fn waited(&mut self, wait: &Wait) {
        self.gaps += 1;
        let is_steady = overlap(wait.span, self.steady) > wait.span.duration_ns / 2;
        self.ours_ns[0] += wait.ours_ns;
        self.ours_ns[1] += if is_steady { wait.ours_ns } else { 0 };
        for part in wait.parts {
            let key = (part.cause, self.path(part.stack), part.is_before);
            let is_short = part.cause == Cause::Host && part.span.duration_ns < SHORT_NS;
            let sum = match is_short && part.is_before {
                true => self.unsampled.entry(key.1).or_default(),
                false => self.sums.entry(key).or_default(),
            };
            sum.add(part, overlap(part.span, self.steady), self.gaps);
            if is_short && !part.is_before && wait.span.duration_ns < SHORT_NS {
                let next = self.path(wait.next);
                *self.sampled.entry(next).or_default().entry(key).or_default() += 1;
            }
        }
        if let Some((call, avoidable_ns)) = wait.avoidable.filter(|it| is_steady && it.1 > 0) {
            self.hold(call).into_iter().for_each(|hold| hold.idle_ns += avoidable_ns as f64);
        }
        if wait.span.duration_ns > self.least_long_ns {
            let main = wait.parts.iter().max_by_key(|part| part.span.duration_ns);
            self.longest.extend(main.map(|&part| Gap { span: wait.span, ..part }));
            (self.longest.len() == 2 * MOST_LONGEST).then(|| self.keep_longest());
        }
    }

    fn unseen(&mut self, span: Span) {
        self.unseen_ns[0] = self.unseen_ns[0].saturating_add(span.duration_ns);
        self.unseen_ns[1] = self.unseen_ns[1].saturating_add(overlap(span, self.steady));
    }

    fn held(&mut self, call: &HostCall) {
        if let Some(hold) = self.hold(call) {
            hold.calls += 1;
            hold.held_ns += call.span.duration_ns as f64;
        }
    }
}

impl Sum {
    #[inline]
    fn add(&mut self, part: &Gap, steady_ns: u64, gap: u64) {
        let is_new = std::mem::replace(&mut self.last_gap, gap) != gap;
        for (portion, ns) in
            [(&mut self.whole, part.span.duration_ns), (&mut self.steady, steady_ns)]
        {
            portion.time_ns += ns as f64;
            portion.gaps += u64::from(is_new && ns > 0);
        }
        self.is_estimate |= part.is_estimate;
        let of_stack = self.by_stack.entry(part.stack).or_default();
        *of_stack = of_stack.saturating_add(part.span.duration_ns);
    }

    fn absorb(&mut self, other: &Self, share: f64) {
        for (own, other) in [(&mut self.whole, other.whole), (&mut self.steady, other.steady)] {
            own.time_ns += (share * other.time_ns).round();
            own.gaps += (share * other.gaps as f64).round() as u64;
        }
    }

    fn blame(&self, (cause, _, is_before): Key) -> Blame {
        let heaviest = self.by_stack.iter().max_by_key(|&(&stack, &ns)| (ns, stack));
        let Self { whole, steady, is_estimate, .. } = *self;
        Blame { cause, stack: heaviest.and_then(|it| *it.0), is_before, whole, steady, is_estimate }
    }
}
