//! Whose slices a lane holds, and its heading.

use gputally_profile::{Api, Summary};
use serde::Serialize;

/// Lanes stand in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    Ranges { process: usize, thread: u32 },
    Calls { process: usize, thread: u32 },
    Regions { device: usize, process: usize, queue: u32 },
    Queue { device: usize, process: usize, queue: u32 },
    OtherQueues,
    Idle { device: usize },
}

#[derive(Serialize)]
pub(super) struct Heading {
    kind: &'static str,
    label: String,
    note: String,
    process: Option<usize>,
    device: Option<usize>,
}

impl Owner {
    pub fn heading(self, summary: &Summary) -> Heading {
        let (kind, label, process, device) = match self {
            Self::Ranges { process, thread } => {
                ("ranges", format!("Ranges, thread {thread}"), Some(process), None)
            }
            Self::Calls { process, thread } => {
                ("calls", format!("Calls, thread {thread}"), Some(process), None)
            }
            Self::Regions { device, process, queue } => {
                ("regions", format!("Regions on queue {queue}"), Some(process), Some(device))
            }
            Self::Queue { device, process, queue } => {
                let has_streams = matches!(summary.devices[device].api, Api::Cuda | Api::Hip);
                let noun = if has_streams { "Stream" } else { "Queue" };
                ("queue", format!("{noun} {queue}"), Some(process), Some(device))
            }
            Self::OtherQueues => ("queue", "All other queues".into(), None, None),
            Self::Idle { device } => ("idle", "Idle".into(), None, Some(device)),
        };
        Heading { kind, label, note: whose(summary, process, device), process, device }
    }
}

/// Such as `GPU 1, rank 3`, without what the profile has only one of.
pub(in crate::html) fn whose(
    summary: &Summary,
    process: Option<usize>,
    device: Option<usize>,
) -> String {
    let process = process.and_then(|it| summary.processes.get(it));
    let process = process
        .filter(|_| summary.processes.len() > 1)
        .map(|it| it.rank.map_or(format!("pid {}", it.pid), |rank| format!("rank {rank}")));
    let device = device.filter(|_| summary.devices.len() > 1).map(|it| format!("GPU {it}"));
    Vec::from_iter(device.into_iter().chain(process)).join(", ")
}
