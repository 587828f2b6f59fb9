//! The program's queues, each made so that its packets pass through us.
//!
//! Whichever thread rings a queue's doorbell hands over all packets that are ready, other threads'
//! too. So a launch's thread and stack are taken earlier, when it claims its place in the queue.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::ops::Range;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use gputally_rocm::table::{QueueRequest, Writer};
use gputally_rocm::{Packet, Queue as Handle, SUCCESS, Status};
use gputally_spool::{CallId, Notice, ScopeId};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::tracer::Tracer;
use super::{library_of, with};
use crate::guest::Entered;

/// More than a queue holds.
const MOST_CLAIMS: usize = 1 << 18;

/// Never used twice, even if the runtime starts again.
static QUEUES_MADE: AtomicU32 = AtomicU32::new(0);

/// The call that asked for some work.
#[derive(Clone, Copy)]
pub struct Origin {
    pub entered: Entered,
    pub thread: u32,
    pub scope: Option<ScopeId>,
}

/// Places in a queue that one call has taken.
#[derive(Clone)]
pub struct Claim {
    pub places: Range<u64>,
    pub origin: Origin,
}

pub struct Queue {
    tracer: &'static Tracer,
    pub id: u32,
    pub gpu: u32,
    pub is_cooperative: bool,
    /// The GPU's one cooperative queue, if this wraps it. That is the runtime's, and the wrapper
    /// would delete it, so in the end it is released and the wrapper is left.
    wrapped: Option<Handle>,
    users: AtomicU32,
    /// Whether another tool's handler comes after ours.
    is_shared: bool,
    /// Where in the hardware's queue the latest dispatch of a shared queue began.
    marked: AtomicU64,
    claims: Mutex<VecDeque<Claim>>,
    /// Kept for its room. The runtime lets one thread at a time into the handler.
    pub outgoing: Mutex<Vec<Packet>>,
}

#[derive(Default)]
pub struct Queues(RwLock<FxHashMap<Handle, Arc<Queue>>>);

impl Queues {
    pub fn claim(&self, handle: Handle, claim: impl FnOnce() -> Claim) {
        let Some(queue) = self.0.read().get(&handle).cloned() else { return };
        let claim = claim();
        let mut claims = queue.claims.lock();
        if claims.len() < MOST_CLAIMS {
            claims.push_back(claim);
        }
    }

    /// When the oldest call began whose packets have not been seen.
    pub fn oldest_ns(&self) -> Option<u64> {
        let oldest = |queue: &Arc<Queue>| {
            queue.claims.lock().iter().map(|claim| claim.origin.entered.start_ns).min()
        };
        self.0.read().values().filter_map(oldest).min()
    }

    /// The wrapper of a GPU's cooperative queue, for one more user.
    fn share_cooperative(&self, gpu: u32) -> Option<Handle> {
        let all = self.0.read();
        let (handle, queue) = all.iter().find(|(_, it)| it.wrapped.is_some() && it.gpu == gpu)?;
        queue.users.fetch_add(1, Relaxed);
        Some(*handle)
    }
}

impl Queue {
    pub fn claim_of(&self, place: u64) -> Option<Claim> {
        self.claims.lock().iter().find(|claim| claim.places.contains(&place)).cloned()
    }

    fn release_claims(&self, before: u64) {
        let mut claims = self.claims.lock();
        while claims.front().is_some_and(|claim| claim.places.end <= before) {
            claims.pop_front();
        }
    }

    /// A tool after us may give the dispatch a signal of its own, and ours to a later packet, whose
    /// times we would then read. Markers on both sides show whether it is still one packet.
    pub fn watched(&self, dispatch: Packet, call: CallId) -> impl Iterator<Item = Packet> {
        unsafe fn queue_of(marker: &Packet) -> &Queue {
            // SAFETY: markers are called back before their queue's destruction returns.
            unsafe { &*std::ptr::with_exposed_provenance(marker.notes()[0] as usize) }
        }
        unsafe extern "C" fn before(marker: &Packet, _: usize, place: u64) {
            // SAFETY: it is one of the two markers below.
            unsafe { queue_of(marker) }.marked.store(place, Relaxed);
        }
        unsafe extern "C" fn after(marker: &Packet, _: usize, place: u64) {
            // SAFETY: likewise.
            let Queue { tracer, marked, .. } = unsafe { queue_of(marker) };
            if place != marked.load(Relaxed) + 1 {
                tracer.recorder.guard(|| tracer.disown_time(CallId(marker.notes()[1] as u32)));
            }
        }
        let notes = [std::ptr::from_ref(self).expose_provenance() as u64, call.0.into()];
        let marker = |callback| self.is_shared.then(|| Packet::marker(callback, notes));
        [marker(before), Some(dispatch), marker(after)].into_iter().flatten()
    }
}

/// Makes a queue that is traced, or `None` if the program is to get a plain one. `plain` makes one
/// through the function at `through`, which may be another tool's.
///
/// # Safety
/// The request must be one that the program has made.
pub unsafe fn create(
    tracer: &'static Tracer,
    request: QueueRequest,
    through: *mut c_void,
    plain: impl FnOnce(&mut Handle) -> Status,
) -> Option<Handle> {
    let gpu = tracer.works.gpu_of(request.agent).filter(|_| !tracer.is_called_by_opencl())?;
    let is_cooperative = request.is_cooperative();
    if let Some(known) = is_cooperative.then(|| tracer.queues.share_cooperative(gpu)).flatten() {
        return Some(known);
    }
    tracer.ready(gpu);
    let id = QUEUES_MADE.fetch_add(1, Relaxed);
    let adopt = |handle, is_shared, wrapped| {
        let (users, (marked, claims, outgoing)) = (1.into(), Default::default());
        let queue = Arc::new(Queue {
            tracer,
            id,
            gpu,
            is_cooperative,
            wrapped,
            users,
            is_shared,
            marked,
            claims,
            outgoing,
        });
        let data = Arc::as_ptr(&queue).cast();
        // SAFETY: the table keeps it until the queue has been destroyed.
        unsafe { tracer.interception.register(handle, intercept, data) }.then_some(())?;
        tracer.hsa.time_queue(handle);
        tracer.queues.0.write().insert(handle, queue);
        Some(handle)
    };
    let mut usual = None;
    if is_cooperative || library_of(through) != library_of(tracer.interception.address()) {
        (plain(usual.insert(Handle::NONE)) == SUCCESS).then_some(())?;
        if let Some(shared) = adopt(usual?, true, None) {
            return Some(shared);
        }
    }
    // SAFETY: the caller's promise.
    let ours = unsafe { tracer.interception.create(request) };
    usual.inspect(|&usual| tracer.hsa.discard(usual));
    adopt(ours.ok()?, false, usual.filter(|_| is_cooperative))
}

/// This goes on after recording has ended, since HIP destroys its queues after our exit hook.
pub fn destroy(handle: Handle, call: impl FnOnce() -> Status) -> Status {
    // In a forked child, the lock may be held for ever.
    let all = super::tracer().and_then(|it| it.queues.0.try_write_for(Duration::from_secs(1)));
    let Some(mut all) = all.filter(|all| all.contains_key(&handle)) else { return call() };
    if all[&handle].users.fetch_sub(1, Relaxed) > 1 {
        return SUCCESS;
    }
    let Some(queue) = all.remove(&handle) else { return SUCCESS };
    drop(all);
    let status = match queue.wrapped {
        Some(wrapped) => {
            queue.tracer.hsa.discard(wrapped);
            SUCCESS
        }
        None => call(),
    };
    with(|tracer| tracer.end_queue(queue.id));
    status
}

/// Whether a queue is traced. HIP shows each of its own here, so one that is not must be told of.
pub fn vouch_for(tracer: &Tracer, handle: Handle) -> bool {
    let is_traced = tracer.queues.0.read().contains_key(&handle);
    if !is_traced && !tracer.is_called_by_opencl() {
        tracer.miss_work(Notice::new(
            "another tool has taken over some of the program's ROCm queues, whose work is missing",
            "run gputally without that tool",
        ));
    }
    is_traced
}

/// Whatever becomes of our part, the packets go on.
unsafe extern "C" fn intercept(
    packets: *const Packet,
    count: u64,
    first: u64,
    queue: *const c_void,
    writer: Writer,
) {
    // SAFETY: they are the runtime's packets, and the queue that was registered with this handler.
    let (packets, queue) =
        unsafe { (slice::from_raw_parts(packets, count as usize), &*queue.cast::<Queue>()) };
    let is_written = Cell::new(false);
    let write = |packets: &[Packet]| {
        is_written.set(true);
        // SAFETY: it is called once, within the handler.
        unsafe { writer(packets.as_ptr(), packets.len() as u64) }
    };
    queue.tracer.recorder.guard(|| {
        queue.tracer.submit(queue, first, packets, write);
        queue.release_claims(first + count);
    });
    if !is_written.get() {
        write(packets);
    }
}
