//! Condenses launches into stretches, so that a report need not read them all to find idle time.

use rustc_hash::FxHashMap;

use gputally_profile::{Activity, Launch, Span};

/// A stretch holds this share of the launches before it, so 10 million make about 10,000.
const LAUNCHES_BEFORE_FOR_EACH: u64 = 1000;

/// For each device and process, its timed launches so far and its open stretch.
#[derive(Default)]
pub(super) struct Stretches(FxHashMap<(usize, usize), (u64, Option<Activity>)>);

impl Stretches {
    /// Returns the stretch that this launch completes, if it does.
    pub fn add(&mut self, device: usize, launch: &Launch) -> Option<Activity> {
        let span = launch.span?;
        let (seen, open) = self.0.entry((device, launch.process)).or_default();
        let stretch =
            open.get_or_insert(Activity { device, span, launches: 0, busy_ns: 0, estimated_ns: 0 });
        stretch.span = covering(stretch.span, span);
        stretch.launches += 1;
        stretch.busy_ns = stretch.busy_ns.saturating_add(span.duration_ns);
        *seen += 1;
        open.take_if(|stretch| stretch.launches > *seen / LAUNCHES_BEFORE_FOR_EACH)
    }

    /// The stretches that are still open.
    pub fn finish(self) -> impl Iterator<Item = Activity> {
        self.0.into_values().filter_map(|(_, open)| open)
    }
}

/// The shortest span that holds both.
pub(super) fn covering(a: Span, b: Span) -> Span {
    Span::between(a.start_ns.min(b.start_ns), a.end_ns().max(b.end_ns()))
}
