//! Tells the idle time that measuring caused from the program's own.
//!
//! What measuring adds to a thread is a debt. The GPU pays it when it next has to wait, and it is
//! forgiven when the thread waits for the GPU, as it then would have anyway.

use gputally_profile::{HostCall, HostCallKind, Span};
use serde::{Deserialize, Serialize};

/// The debt of one file's threads.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Debt {
    owed_ns: u64,
    /// When the latest work of each of its devices ends.
    busy_until_ns: Vec<(u32, u64)>,
}

impl Debt {
    pub fn add_call(&mut self, call: &HostCall) {
        let had_to_wait = self.busy_until_ns.iter().any(|(_, ns)| *ns > call.span.start_ns);
        if call.kind == HostCallKind::Wait && had_to_wait {
            self.owed_ns = 0;
        }
        self.owed_ns += u64::from(call.added_ns);
    }

    /// Returns how much of the device's idle time before this work is ours.
    #[inline]
    pub fn add_work(&mut self, device: u32, span: Span) -> u64 {
        let Some((_, until_ns)) = self.busy_until_ns.iter_mut().find(|it| it.0 == device) else {
            self.busy_until_ns.push((device, span.end_ns()));
            self.owed_ns = 0;
            return 0;
        };
        let paid_ns = span.start_ns.saturating_sub(*until_ns).min(self.owed_ns);
        *until_ns = span.end_ns().max(*until_ns);
        self.owed_ns -= paid_ns;
        paid_ns
    }

    /// Measured work corrects the estimates before it.
    pub fn correct(&mut self, device: u32, idle_from_ns: u64) {
        for (_, until_ns) in self.busy_until_ns.iter_mut().filter(|it| it.0 == device) {
            *until_ns = idle_from_ns.min(*until_ns);
        }
    }
}
