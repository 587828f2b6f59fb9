//! Hardware counters for `--exact`: successive recordings of the same work take successive passes.
//!
//! The library's back end does the counting, with `VK_KHR_performance_query` or
//! `VK_AMD_gpa_interface`. Nothing is replayed.

mod gauge;
mod join;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use ash::vk::{self, Handle};
use gputally_core::backend::{Backend, Collector, Recorder};
use gputally_core::{Catalog, Counter, ListKind, Plan, PlanOptions, Result, SampleType};
use gputally_vulkan::{Context, Handles, Options};
use parking_lot::RwLock;

pub use gauge::{Gauge, Gauging, Ticket};
pub use join::Joiner;

/// The most views of a render pass whose draws are counted.
const MAX_VIEWS: u32 = 4;
/// Recordings are told apart by a hash of how they begin, into this many kinds.
const KINDS: usize = 256;

/// A device's hardware counters, on one queue family.
pub struct Hardware {
    pub catalog: Catalog,
    backend: Arc<dyn Backend>,
    family: u32,
}

impl Hardware {
    /// The device must have the counters' extensions, and outlive [`Rotation::stop`].
    pub unsafe fn open(handles: &Handles, family: u32) -> Result<Self> {
        let options = Options::default().queue_family(family).max_views(MAX_VIEWS).resubmitted();
        // SAFETY: the caller's contract, and a gauge keeps the rules of a sampled command buffer.
        let context = unsafe { Context::from_handles(handles, &options) }?;
        context.hardware_counters()?;
        let backend = context.backend();
        Ok(Self { catalog: backend.catalog(SampleType::Discrete)?, backend, family })
    }

    /// Plans the counters, and takes the profiling lock before the program records anything.
    /// `catalog` is the device's own, perhaps with counters added.
    pub fn start(
        self,
        catalog: &Catalog,
        counters: Vec<Arc<Counter>>,
        waiting: bool,
    ) -> Result<Rotation> {
        let mut plan = Plan::new(catalog, counters.clone(), &PlanOptions::default())?;
        if !plan.passes().iter().all(|pass| self.backend.accepts(pass)) {
            plan = Plan::new(catalog, counters, &PlanOptions::capped_like_gpa())?;
        }
        let collector = self.backend.start(&plan, &Default::default())?;
        Ok(Rotation {
            plan,
            family: self.family,
            session: RwLock::new(Some((collector, self.backend))),
            hungry: AtomicBool::new(!waiting),
            turns: [const { AtomicU32::new(0) }; KINDS],
        })
    }
}

/// The collector is dropped before its back end.
type Session = (Box<dyn Collector>, Arc<dyn Backend>);

/// Gives each recording its pass.
pub struct Rotation {
    pub plan: Plan,
    family: u32,
    session: RwLock<Option<Session>>,
    /// Whether work is running that still lacks a pass. If not, the program runs at full speed.
    hungry: AtomicBool,
    turns: [AtomicU32; KINDS],
}

impl Rotation {
    pub fn set_hungry(&self, hungry: bool) {
        self.hungry.store(hungry, Relaxed);
    }

    /// Gives up the driver's objects and the profiling lock. No gauge may be left.
    pub fn stop(&self) {
        self.session.write().take();
    }

    /// `None` while no work needs a pass.
    fn begin(
        &self,
        kind: u64,
        commands: vk::CommandBuffer,
    ) -> Option<Result<(usize, Box<dyn Recorder>)>> {
        let session = self.session.read();
        let (collector, _) = session.as_ref().filter(|_| self.hungry.load(Relaxed))?;
        let turn = self.turns[kind as usize % KINDS].fetch_add(1, Relaxed);
        let pass = pass_of(turn, self.plan.passes().len() as u32) as usize;
        Some(
            collector
                .begin_list(pass, commands.as_raw(), ListKind::Primary)
                .map(|list| (pass, list)),
        )
    }
}

/// Each round takes every pass, but starts at another. Otherwise a frame with as many buffers of
/// one kind as there are passes would give each buffer the same pass for ever.
fn pass_of(turn: u32, passes: u32) -> u32 {
    let round = turn / passes;
    let shift = round.wrapping_mul(round).wrapping_mul(0x9e37_79b9) >> 16;
    (turn % passes + shift) % passes
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_buffer_of_a_frame_soon_takes_every_pass() {
        for (passes, buffers) in (1..=14).flat_map(|passes| (1..=30).map(move |n| (passes, n))) {
            let frames = if buffers == 1 { passes } else { 20 * passes };
            for buffer in 0..buffers {
                let taken = (0..frames).map(|frame| pass_of(frame * buffers + buffer, passes));
                assert_eq!(taken.collect::<BTreeSet<_>>().len(), passes as usize, "{buffers}");
            }
        }
    }
}
