//! Finds each device's complete stretches: those in which all that ran was timed.

use gputally_profile::Span;
use gputally_spool::DeviceId;

use super::{Placed, Queue};
use crate::sampling::News;

/// Untimed work may go on this long after its estimated end, and half its time in the queue.
const SLACK_NS: u64 = 1_000_000;

#[derive(Default)]
struct DeviceState {
    /// All before this has been told.
    told_ns: u64,
    /// The queues whose last work was not timed, and when it has surely ended.
    untimed: Vec<(Queue, u64)>,
}

/// A stretch in which a device may have run work of which nothing was reported.
pub(crate) struct Blind {
    pub device: usize,
    pub from_ns: u64,
    pub to_ns: u64,
}

#[derive(Default)]
pub(super) struct Completeness(Vec<DeviceState>);

impl Completeness {
    /// Takes each item as it leaves the timeline.
    pub fn add(&mut self, placed: &Placed, blind: &[Blind], news: &mut Vec<News>) {
        let (queue, device) = (placed.queue, placed.queue.device as usize);
        let untimed = placed.untimed();
        if untimed.is_none() && self.state(device).untimed.is_empty() {
            return;
        }
        self.advance(device, placed.start_ns, blind, news);
        let queues = &mut self.state(device).untimed;
        queues.retain(|(other, _)| *other != queue);
        if let Some((issued_ns, end_ns)) = untimed {
            let slack_ns = match placed.measured() {
                Some(_) => 0,
                None => SLACK_NS + end_ns.saturating_sub(issued_ns) / 2,
            };
            queues.push((queue, end_ns.saturating_add(slack_ns)));
        }
    }

    /// Tells what was complete up to this time.
    pub fn advance(&mut self, device: usize, to_ns: u64, blind: &[Blind], news: &mut Vec<News>) {
        let state = self.state(device);
        let ends = state.untimed.iter().map(|(_, end_ns)| *end_ns);
        let mut from_ns = ends.fold(state.told_ns, u64::max);
        let mut tell = |from_ns, to_ns| {
            let stretch = News::Complete(DeviceId(device as u32), Span::between(from_ns, to_ns));
            news.extend((from_ns < to_ns).then_some(stretch));
        };
        for stretch in blind.iter().filter(|it| it.device == device && it.from_ns < to_ns) {
            tell(from_ns, stretch.from_ns);
            from_ns = from_ns.max(stretch.to_ns);
        }
        tell(from_ns, to_ns);
        state.told_ns = state.told_ns.max(to_ns);
        state.untimed.retain(|(_, end_ns)| *end_ns > to_ns);
    }

    fn state(&mut self, device: usize) -> &mut DeviceState {
        if self.0.len() <= device {
            self.0.resize_with(device + 1, DeviceState::default);
        }
        &mut self.0[device]
    }
}
