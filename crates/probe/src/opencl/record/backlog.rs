//! The commands that have not been seen to complete, and their way into the spool.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use gputally_opencl::cl::{Event, Handle, Progress, Times};
use gputally_opencl::clock::Clock;
use gputally_spool::{DeviceId, Notice, Ran, Record, Span, Unavailable, now_ns};
use parking_lot::Mutex;

use super::launches::Launches;

/// Past this many, a command is counted but not timed, which bounds the driver's memory and ours.
const MOST_PENDING: usize = 1 << 18;
/// A driver may call the program, and the program us, while the collecting thread is in that
/// driver. So no thread waits for the collector without an end.
const PATIENCE: Duration = Duration::from_millis(250);

/// A queue, as far as collecting goes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane {
    pub device: DeviceId,
    pub queue: u32,
    pub is_in_order: bool,
}

pub struct Pending {
    /// All but its span. It has a count if it is a kernel.
    pub launch: Ran,
    pub lane: Lane,
    pub event: Event,
    pub enqueued_ns: u64,
}

#[derive(Default)]
pub struct Backlog {
    /// Never locked across a call to the driver.
    incoming: Mutex<Vec<Pending>>,
    count: AtomicUsize,
    collector: Mutex<Collector>,
}

#[derive(Default)]
struct Collector {
    lanes: BTreeMap<Lane, VecDeque<Pending>>,
    timelines: BTreeMap<DeviceId, Timeline>,
    failed: u64,
}

#[derive(Default)]
struct Timeline {
    clock: Clock,
    /// The lane and the end of the kernel that has ended last.
    latest: Option<(Lane, u64)>,
    has_untimed: bool,
}

struct Completed {
    launch: Ran,
    lane: Lane,
    times: Times,
}

impl Backlog {
    pub fn push(&self, out: &Launches, pending: Pending) {
        if self.count.load(Ordering::Relaxed) >= MOST_PENDING {
            return out.send([pending.launch]);
        }
        self.count.fetch_add(1, Ordering::Relaxed);
        self.incoming.lock().push(pending);
    }

    /// Records and releases what has completed. It never waits for the device.
    pub fn collect(&self, out: &Launches) {
        if self.count.load(Ordering::Relaxed) == 0 {
            return;
        }
        let Some(mut collector) = self.collector.try_lock_for(PATIENCE) else { return };
        let incoming = std::mem::take(&mut *self.incoming.lock());
        for pending in incoming {
            collector.lanes.entry(pending.lane).or_default().push_back(pending);
        }
        let ended = collector.take_ended();
        let count = ended.len();
        collector.record(out, ended);
        self.count.fetch_sub(count, Ordering::Relaxed);
    }

    /// At exit. What is still pending stays held, since the driver may be going.
    pub fn finish(&self, out: &Launches) {
        self.collect(out);
        out.summarise(true);
        let failed = self.collector.try_lock_for(PATIENCE).map_or(0, |collector| collector.failed);
        if failed > 0 {
            out.spool.notice(Notice::without_fix(format!(
                "OpenCL commands that failed are left out: {failed}"
            )));
        }
        if let pending @ 1.. = self.count.load(Ordering::Relaxed) {
            out.spool.notice(Notice::new(
                format!("OpenCL commands that had not ended at exit are left out: {pending}"),
                "call clFinish before the program exits",
            ));
        }
    }

    pub fn while_holding<T>(&self, event: Handle, ask: impl FnOnce() -> T) -> (T, bool) {
        let collector = self.collector.try_lock_for(PATIENCE);
        let is_it = |pending: &Pending| pending.event.handle() == event;
        let is_held = self.incoming.lock().iter().rev().any(is_it)
            || collector.iter().flat_map(|it| it.lanes.values().flatten()).any(is_it);
        (ask(), is_held)
    }
}

impl Collector {
    fn take_ended(&mut self) -> Vec<(Pending, Progress)> {
        let mut ended = Vec::new();
        self.lanes.retain(|lane, pending| {
            for _ in 0..pending.len() {
                let Some(first) = pending.pop_front() else { break };
                match first.event.progress() {
                    Progress::Pending if lane.is_in_order => {
                        pending.push_front(first);
                        break;
                    }
                    Progress::Pending => pending.push_back(first),
                    progress => ended.push((first, progress)),
                }
            }
            !pending.is_empty()
        });
        ended
    }

    fn record(&mut self, out: &Launches, ended: Vec<(Pending, Progress)>) {
        let seen_ns = now_ns();
        let mut completed = Vec::with_capacity(ended.len());
        for (Pending { mut launch, lane, event, enqueued_ns }, progress) in ended {
            let timeline = self.timelines.entry(lane.device).or_default();
            match event.times().ok().filter(|times| times.start > 0 && times.end >= times.start) {
                _ if progress == Progress::Failed => self.failed += 1,
                Some(times) => {
                    let start_ns = timeline.clock.start_of(times, enqueued_ns, seen_ns);
                    launch.span = Some(Span { start_ns, duration_ns: times.end - times.start });
                    completed.push(Completed { launch, lane, times });
                }
                None => timeline.record_untimed(out, lane.device, launch),
            }
        }
        completed.sort_by_key(|it| (it.lane.device, it.times.start));
        for of_device in completed.chunk_by_mut(|a, b| a.lane.device == b.lane.device) {
            self.timelines.entry(of_device[0].lane.device).or_default().mark_overlaps(of_device);
        }
        out.send(completed.into_iter().map(|it| it.launch));
    }
}

impl Timeline {
    fn record_untimed(&mut self, out: &Launches, device: DeviceId, launch: Ran) {
        if !std::mem::replace(&mut self.has_untimed, true) {
            let reason = "the driver gave this command's event no times".into();
            out.spool.send(Record::Unavailable(Unavailable {
                device,
                metric: "time_ns".into(),
                reason,
            }));
        }
        out.send([launch]);
    }

    /// Marks kernels that ran beside another. Copies have engines of their own, so they are left.
    fn mark_overlaps(&mut self, by_start: &mut [Completed]) {
        let mut place_of_latest = None;
        for place in 0..by_start.len() {
            let Completed { ref launch, lane, times } = by_start[place];
            if launch.counts.is_empty() {
                continue;
            }
            if self.latest.is_some_and(|(other, end)| {
                times.start < end && (other != lane || !lane.is_in_order)
            }) {
                place_of_latest
                    .into_iter()
                    .chain([place])
                    .for_each(|it| by_start[it].launch.overlapped = true);
            }
            if self.latest.is_none_or(|(_, end)| times.end > end) {
                (self.latest, place_of_latest) = (Some((lane, times.end)), Some(place));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use gputally_spool::{MetricId, WorkId};

    use super::*;

    /// Which of these kernels are marked. Each is a queue, a start and an end; queue 0 is out of order.
    fn marks(timeline: &mut Timeline, kernels: &[(u32, u64, u64)]) -> Vec<bool> {
        let completed = |&(queue, start, end): &(u32, u64, u64)| Completed {
            launch: Ran {
                work: WorkId(0),
                queue,
                call: None,
                stack: None,
                scope: None,
                span: None,
                overlapped: false,
                counts: vec![(MetricId(0), 1)],
            },
            lane: Lane { device: DeviceId(0), queue, is_in_order: queue > 0 },
            times: Times { queued: start, start, end },
        };
        let mut kernels: Vec<_> = kernels.iter().map(completed).collect();
        timeline.mark_overlaps(&mut kernels);
        kernels.iter().map(|it| it.launch.overlapped).collect()
    }

    #[test]
    fn only_kernels_that_ran_beside_another_are_marked() {
        let timeline = &mut Timeline::default();
        assert_eq!(marks(timeline, &[(1, 0, 11), (1, 10, 20), (2, 20, 30)]), [false; 3]);
        assert_eq!(
            marks(timeline, &[(1, 40, 90), (2, 50, 60), (2, 70, 80), (2, 90, 99)]),
            [true, true, true, false]
        );
        assert_eq!(marks(timeline, &[(0, 100, 120), (0, 110, 130)]), [true; 2]);
        assert_eq!(
            marks(timeline, &[(1, 125, 140)]),
            [true],
            "beside one that was recorded before"
        );
    }
}
