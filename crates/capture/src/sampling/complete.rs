//! Holds samples until it is known whether all the work in them was timed. Only those can be
//! divided among launches: in the others, untimed work would be put down to its neighbours.

use std::collections::VecDeque;

use gputally_spool::{DeviceId, Span};
use rustc_hash::FxHashMap;

use super::stream::Samples;

/// Work shows in the counters a little outside its span, so a stretch's ends are not trusted.
const EDGE_NS: u64 = 20_000;
/// Past these, the oldest are forgotten.
const MAX_SAMPLES: usize = 400_000;
const MAX_STRETCHES: usize = 100_000;

#[derive(Default)]
pub struct HeldSamples {
    held: Samples,
    /// For each API through which the GPU has been given work.
    stretches: FxHashMap<DeviceId, VecDeque<(u64, u64)>>,
}

impl HeldSamples {
    pub fn add(&mut self, samples: &Samples) {
        self.held.spans.extend(&samples.spans);
        self.held.values.extend(&samples.values);
        if self.held.spans.len() > MAX_SAMPLES {
            self.take(MAX_SAMPLES / 4);
        }
    }

    /// From now on, a sample must lie within one of this device's stretches.
    pub fn note_work(&mut self, device: DeviceId) {
        self.stretches.entry(device).or_default();
    }

    pub fn note_complete(&mut self, device: DeviceId, span: Span) {
        let stretches = self.stretches.entry(device).or_default();
        match stretches.back_mut() {
            Some((_, end_ns)) if span.start_ns <= *end_ns => *end_ns = span.end_ns().max(*end_ns),
            _ => stretches.push_back((span.start_ns, span.end_ns())),
        }
        stretches.drain(..stretches.len().saturating_sub(MAX_STRETCHES));
    }

    /// Gives out the complete samples among those that are settled, and drops the others. It also
    /// says up to when all have been dealt with, given that none from before `settled_ns` will come.
    pub fn release(&mut self, settled_ns: u64) -> (Samples, u64) {
        let is_settled = |(_, end_ns): &&(u64, u64)| end_ns.saturating_add(EDGE_NS) <= settled_ns;
        let settled = self.take(self.held.spans.iter().take_while(is_settled).count());
        let width = settled.values.len() / settled.spans.len().max(1);
        let mut complete = Samples::default();
        for (span, values) in settled.spans.iter().zip(settled.values.chunks(width.max(1))) {
            if self.stretches.values_mut().all(|stretches| holds(stretches, *span)) {
                complete.spans.push(*span);
                complete.values.extend(values);
            }
        }
        let waiting_from = self.held.spans.first().map_or(u64::MAX, |(start_ns, _)| *start_ns);
        (complete, settled_ns.min(waiting_from))
    }

    fn take(&mut self, count: usize) -> Samples {
        let width = self.held.values.len() / self.held.spans.len().max(1);
        Samples {
            spans: self.held.spans.drain(..count).collect(),
            values: self.held.values.drain(..count * width).collect(),
        }
    }
}

/// Samples come in order, so it forgets the stretches that lie before this one.
fn holds(stretches: &mut VecDeque<(u64, u64)>, (start_ns, end_ns): (u64, u64)) -> bool {
    while stretches.len() > 1 && stretches[0].1 < start_ns {
        stretches.pop_front();
    }
    let has_it = |(from_ns, to_ns): &(u64, u64)| {
        from_ns.saturating_add(EDGE_NS) <= start_ns && end_ns.saturating_add(EDGE_NS) <= *to_ns
    };
    stretches.front().is_some_and(has_it)
}
