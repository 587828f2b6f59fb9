//! Condenses launches into stretches, so that a report need not read them all to find idle time.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Activity, Launch, Span};

/// A stretch holds this share of the launches before it, so 10 million make about 10,000.
const LAUNCHES_BEFORE_FOR_EACH: u64 = 1000;

/// For each device and process, its launches so far and its open stretch.
#[derive(Default, Serialize, Deserialize)]
pub struct Stretches(FxHashMap<(usize, usize), (u64, Option<Activity>)>);

impl Stretches {
    /// Returns the stretch that these launches complete, if they do.
    #[inline]
    pub fn add(&mut self, process: usize, new: Activity) -> Option<Activity> {
        let (seen, open) = self.0.entry((new.device, process)).or_default();
        *seen += new.launches;
        *open = Some(open.map_or(new, |old| joined(old, new)));
        open.take_if(|stretch| stretch.launches > *seen / LAUNCHES_BEFORE_FOR_EACH)
    }

    /// The stretches that are still open.
    pub fn finish(self) -> impl Iterator<Item = Activity> {
        self.0.into_values().filter_map(|(_, open)| open)
    }
}

/// One launch as a stretch, if its time is known or estimated.
#[inline]
pub fn of_launch(device: usize, launch: &Launch) -> Option<Activity> {
    let span = launch.place()?;
    let (busy_ns, ours_ns) = (span.duration_ns, 0);
    let estimated_ns = if launch.span.is_some() { 0 } else { busy_ns };
    Some(Activity { device, span, launches: 1, busy_ns, estimated_ns, ours_ns })
}

/// Two stretches as one.
#[inline]
pub fn joined(a: Activity, b: Activity) -> Activity {
    Activity {
        device: a.device,
        span: covering(a.span, b.span),
        launches: a.launches + b.launches,
        busy_ns: a.busy_ns.saturating_add(b.busy_ns),
        estimated_ns: a.estimated_ns.saturating_add(b.estimated_ns),
        ours_ns: a.ours_ns.saturating_add(b.ours_ns),
    }
}

/// The shortest span that holds both.
#[inline]
pub fn covering(a: Span, b: Span) -> Span {
    Span::between(a.start_ns.min(b.start_ns), a.end_ns().max(b.end_ns()))
}
