//! The short way for most launches: one into the stream of its thread's last kernel, that is not
//! recorded, or only counted at a known site. The program's own work has emptied the caches since
//! the last, so what counts is how little code and data this touches.

use std::cell::RefCell;
use std::sync::Arc;

use gputally_nvidia::Context;
use gputally_nvidia::cuda::{KernelLaunch, Stream};
use gputally_spool::{CallKind, Issued, Span, now_ns};

use super::Bracketed;
use super::queues::Queue;
use super::sightings::KernelSite;

/// A shorter call earns its credit in full at the next.
const HELD_NS: u64 = 100_000;

thread_local! {
    static LAST: RefCell<Option<Destination>> = const { RefCell::new(None) };
}

/// Where a kernel went.
struct Destination {
    stream: Stream,
    context: Context,
    queue: Arc<Queue>,
}

/// Notes where this thread is launching a kernel by the long way.
pub fn note_destination(stream: Stream, context: Context, queue: &Arc<Queue>) {
    let destination = Destination { stream, context, queue: Arc::clone(queue) };
    _ = LAST.try_with(|last| last.try_borrow_mut().map(|mut last| *last = Some(destination)));
}

impl Bracketed {
    /// Calls `forward`, which says whether the launch succeeded, unless it must go the long way.
    /// No graph is being captured.
    #[inline(always)]
    pub fn repeat(&self, launch: KernelLaunch, stream: Stream, forward: impl FnOnce() -> bool) {
        _ = LAST.try_with(|last| {
            let last = last.try_borrow().ok()?;
            let last =
                last.as_ref().filter(|it| it.stream == stream && !it.queue.is_forgotten())?;
            self.repeat_into(last, launch, forward)
        });
    }

    #[inline(always)]
    fn repeat_into(
        &self,
        Destination { stream, context, queue }: &Destination,
        launch: KernelLaunch,
        forward: impl FnOnce() -> bool,
    ) -> Option<()> {
        if stream.is_default() && self.cuda.current_context() != Some(*context) {
            return None;
        }
        let gate = self.recorder.gate();
        if !gate.is_open() {
            forward();
            return Some(());
        }
        let start_ns = now_ns();
        if gate.wants_timing(start_ns) {
            return None;
        }
        let (stack, budget) = (self.recorder.site(), gate.budget());
        let site = KernelSite::new(*context, launch, stack);
        let is_usual = |number| !budget.is_rare(number);
        let (work, _) = self.sightings.count_known(site, self.works.era(), is_usual)?;

        queue.enter(start_ns);
        let forwarded_ns = now_ns();
        if forward() {
            let end_ns = now_ns();
            if end_ns > forwarded_ns + HELD_NS {
                budget.waited(forwarded_ns, end_ns);
            }
            let kind = CallKind::Untimed { issued: Issued::Work(work), queue: queue.id };
            let added_ns = forwarded_ns.saturating_sub(start_ns);
            self.recorder.call_inline(self.call(
                Span::between(start_ns, end_ns),
                kind,
                stack,
                added_ns,
            ));
        }
        queue.leave();
        Some(())
    }
}
