//! How closely each of a context's calls is measured.

use std::hash::Hash;

use crate::guest::{Gate, Ration};

/// A frame with more calls than this is taken in parts: on a GPU, and where each call runs alone.
const MOST_CALLS: [u32; 2] = [20_000, 32];

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Its times and its counts, at the budget's cost.
    Full,
    /// Its times, for a burst of the hardware's counters, which have a budget of their own.
    Times,
}

#[derive(Default)]
pub struct Chooser {
    ration: Ration,
    calls: u32,
    has_swaps: bool,
}

impl Chooser {
    /// `None` for a call that is only counted.
    #[inline]
    pub fn choose(
        &mut self,
        gate: &Gate,
        is_serial: bool,
        site: impl Hash,
        start_ns: u64,
    ) -> Option<Depth> {
        if is_serial && !gate.is_light() {
            return Some(Depth::Full);
        }
        if self.calls == MOST_CALLS[usize::from(is_serial)] {
            self.end_frame();
        }
        self.calls += 1;
        match self.ration.takes_frame(gate) || self.ration.takes_site(gate, site) {
            true => Some(Depth::Full),
            false => (start_ns < gate.timing_until_ns()).then_some(Depth::Times),
        }
    }

    pub fn has_swaps(&self) -> bool {
        self.has_swaps
    }

    /// In a context that never swaps, a wait stands for the end of a frame.
    pub fn waited(&mut self, is_swap: bool) {
        self.has_swaps |= is_swap;
        if is_swap || !self.has_swaps {
            self.end_frame();
        }
    }

    fn end_frame(&mut self) {
        self.calls = 0;
        self.ration.end_frame();
    }
}
