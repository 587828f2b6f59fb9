//! Calls that are only counted. A record for each would take longer than the driver does, so those
//! that follow each other closely are held, and sent as one bundle where they have come before.

use gputally_spool::{Call, CallKind, Issued, Member, Record, Span, now_ns};

use crate::guest::{Recorder, thread_id};

/// From this length on, the time between two calls is the program's own, and must show as such.
const PAUSE_NS: u64 = 100_000;
const LONGEST_HOLD_NS: u64 = 20_000_000;
const LEAST_IN_BUNDLE: usize = 8;

/// When a call began, when the driver got it, and when that returned.
#[derive(Clone, Copy)]
struct Times {
    start_ns: u64,
    driver_from_ns: u64,
    end_ns: u64,
}

pub struct Tally {
    recorder: &'static Recorder,
    queue: u32,
    /// The record that stands for them meanwhile, so that a sudden end is known to lack calls.
    promise: Option<Call>,
    members: Vec<Member>,
    times: Vec<Times>,
    /// What measuring has taken outside any call that is recorded. The next one answers for it.
    pub owed_ns: u64,
}

impl Tally {
    pub fn new(recorder: &'static Recorder, queue: u32) -> Self {
        Self { recorder, queue, promise: None, members: Vec::new(), times: Vec::new(), owed_ns: 0 }
    }

    /// When the first call that it holds began.
    #[inline]
    pub fn oldest_ns(&self) -> Option<u64> {
        self.times.first().map(|times| times.start_ns)
    }

    #[inline]
    fn is_overdue(&self, at_ns: u64) -> bool {
        self.oldest_ns().is_some_and(|ns| at_ns > ns + LONGEST_HOLD_NS)
    }

    /// Takes a call that the driver is about to get.
    #[inline]
    pub fn add(&mut self, member: Member, start_ns: u64) {
        let has_paused = self.times.last().is_some_and(|last| start_ns > last.end_ns + PAUSE_NS);
        if has_paused || self.is_overdue(start_ns) {
            self.send();
        }
        if self.members.is_empty() {
            self.recorder.call(*self.promise.insert(Call {
                id: self.recorder.next_call(),
                thread: thread_id(),
                span: Span { start_ns, duration_ns: 0 },
                kind: CallKind::Timed(None),
                stack: member.stack,
                scope: None,
                added_ns: 0,
            }));
        }
        self.members.push(member);
        let driver_from_ns = now_ns();
        self.times.push(Times { start_ns, driver_from_ns, end_ns: driver_from_ns });
    }

    /// Notes when the driver last returned from such a call.
    #[inline]
    pub fn returned(&mut self, at_ns: u64) {
        self.times.last_mut().into_iter().for_each(|last| last.end_ns = at_ns.max(last.end_ns));
    }

    /// Sends the calls that it holds, and returns how long that took.
    pub fn send(&mut self) -> u64 {
        let Some((promise, last)) = self.promise.take().zip(self.times.last()) else { return 0 };
        let (recorder, from_ns) = (self.recorder, now_ns());
        let whole = Span::between(promise.span.start_ns, last.end_ns);
        recorder.gate().budget().waited(whole.start_ns, whole.end_ns());
        let own_ns = |times: &Times| times.driver_from_ns.saturating_sub(times.start_ns);
        let mut call = |issued, span, own_ns: u64, stack, scope| {
            let added_ns = own_ns + std::mem::take(&mut self.owed_ns);
            recorder.call(Call {
                id: recorder.next_call(),
                thread: promise.thread,
                span,
                kind: CallKind::Untimed { issued, queue: self.queue },
                stack,
                scope,
                added_ns: added_ns.try_into().unwrap_or(u32::MAX),
            });
        };
        let is_long = self.members.len() >= LEAST_IN_BUNDLE;
        match is_long.then(|| recorder.repeated(&self.members)).flatten() {
            Some(bundle) => {
                let own_ns = self.times.iter().map(own_ns).sum();
                call(Issued::Bundle(bundle), whole, own_ns, promise.stack, None);
            }
            None => self.members.iter().zip(&self.times).for_each(|(member, times)| {
                let span = Span::between(times.start_ns, times.end_ns);
                call(Issued::Work(member.work), span, own_ns(times), member.stack, member.scope);
            }),
        }
        recorder.event(Record::Amendment(promise.id, 0));
        self.members.clear();
        self.times.clear();
        now_ns().saturating_sub(from_ns)
    }
}
