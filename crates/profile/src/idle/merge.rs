//! Adds up the idle time of several profiles.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Blame, Cause, Elapsed, Hold, Idle};
use crate::{Error, Frames, Profile, Stack};

/// Its memory follows the distinct stacks, not the profiles.
#[derive(Debug, Default)]
pub struct IdleSum {
    /// It has no `longest` gaps, and its stacks are places in `stacks`.
    pub idle: Idle,
    /// The stacks of all the profiles.
    pub stacks: Vec<Stack>,
    /// How many profiles tell their idle time.
    pub profiles: usize,
    stack_places: FxHashMap<u64, usize>,
}

impl IdleSum {
    /// Adds a profile's idle time, if it tells any.
    pub fn add(&mut self, profile: &Profile) -> Result<(), Error> {
        let Some(new) = profile.idle()? else { return Ok(()) };
        self.add_blames(&new.blames, profile.frames());
        self.add_holds(&new.holds, profile.frames());
        let sum = &mut self.idle;
        sum.whole.add(new.whole);
        if let Some(steady) = new.steady {
            let steps = if sum.steady.is_some() { sum.steps } else { Some(0) };
            sum.steps = steps.zip(new.steps).map(|(steps, new)| steps + new);
            sum.steady.get_or_insert_default().add(steady);
        }
        self.profiles += 1;
        Ok(())
    }

    fn add_blames(&mut self, new: &[Blame], frames: &Frames) {
        let key = |it: &Blame| (it.cause, it.stack, it.is_before);
        let mut sums: FxHashMap<(Cause, _, _), _> =
            self.idle.blames.drain(..).map(|it| (key(&it), it)).collect();
        for blame in new {
            let blame = Blame { stack: self.place(blame.stack, frames), ..*blame };
            sums.entry(key(&blame)).and_modify(|sum| sum.add(&blame)).or_insert(blame);
        }
        self.idle.blames.extend(sums.into_values());
        self.idle.blames.sort_by_key(|it| (Reverse(it.whole.time_ns as u64), key(it)));
    }

    fn add_holds(&mut self, new: &[Hold], frames: &Frames) {
        let mut sums: FxHashMap<_, _> =
            self.idle.holds.drain(..).map(|it| (it.stack, it)).collect();
        for hold in new {
            let stack = self.place(hold.stack, frames);
            let sum = sums.entry(stack).or_insert(Hold { stack, ..Hold::default() });
            sum.calls += hold.calls;
            sum.held_ns += hold.held_ns;
            sum.idle_ns += hold.idle_ns;
        }
        self.idle.holds.extend(sums.into_values());
        self.idle.holds.sort_by_key(|it| (Reverse(it.idle_ns as u64), it.stack));
    }

    fn place(&mut self, stack: Option<usize>, frames: &Frames) -> Option<usize> {
        let stack = stack?;
        Some(*self.stack_places.entry(frames.key(stack)).or_insert_with(|| {
            self.stacks.push(frames.stack(stack));
            self.stacks.len() - 1
        }))
    }
}

impl Elapsed {
    fn add(&mut self, other: Self) {
        self.time_ns += other.time_ns;
        self.idle_ns += other.idle_ns;
        self.ours_ns += other.ours_ns;
    }
}

impl Blame {
    /// Adds another's time and gaps.
    pub fn add(&mut self, other: &Self) {
        for (sum, part) in [(&mut self.whole, other.whole), (&mut self.steady, other.steady)] {
            (sum.time_ns, sum.gaps) = (sum.time_ns + part.time_ns, sum.gaps + part.gaps);
        }
        self.is_estimate |= other.is_estimate;
    }
}
