//! Where the timeline's events go.

use crate::registry::Registry;
use crate::window::{Event, Window};

/// Takes each event once nothing can change it, and launches in the order of their start. A window
/// writes them to SQLite, and [`RunMetrics`](crate::prometheus::RunMetrics) counts them.
pub(crate) trait Sink: Send {
    /// It must not wait, since all others would too.
    fn take(&mut self, event: &Event, registry: &Registry);

    /// All that started before this time has come.
    fn settle(&mut self, now_ns: u64, registry: &Registry);
}

impl Sink for Window {
    #[inline]
    fn take(&mut self, event: &Event, registry: &Registry) {
        self.keep(event, registry);
    }

    fn settle(&mut self, now_ns: u64, _: &Registry) {
        self.bound(now_ns);
    }
}
