//! The timestamps of a queue that only transfers or codes video. It can write them, but neither
//! reset nor copy them, so the host does that.
//!
//! Only a buffer without `SIMULTANEOUS_USE` has any, so when it is submitted its last execution is
//! done, and can be read before the reset.

use std::sync::{Arc, OnceLock};

use ash::vk;
use parking_lot::Mutex;

use crate::vulkan::record::Lease;

/// One execution's results, laid out as its lease says.
pub type Fetched = Arc<OnceLock<Vec<u64>>>;

/// Where the results go that a recording's queries now hold. Locked while the driver has them.
#[derive(Default)]
pub struct LatestExecution(Mutex<Option<Fetched>>);

impl LatestExecution {
    /// Makes the queries ready for another execution, whose results go to `next` if anywhere.
    /// No execution may be pending.
    pub unsafe fn reset(
        &self,
        device: &ash::Device,
        reset: vk::PFN_vkResetQueryPool,
        lease: &Lease,
        next: Option<Fetched>,
    ) {
        let mut latest = self.0.lock();
        if let Some(earlier) = std::mem::replace(&mut *latest, next) {
            earlier.get_or_init(|| read(device, lease));
        }
        for (_, pool, run) in lease.runs() {
            // SAFETY: the caller's contract, and the lock keeps readers away.
            unsafe { reset(device.handle(), pool, run.start, run.len() as u32) };
        }
    }

    /// Reads an execution that is done, unless a reset has done so.
    pub fn fetch(&self, device: &ash::Device, lease: &Lease, into: &Fetched) {
        let _latest = self.0.lock();
        into.get_or_init(|| read(device, lease));
    }
}

/// What the driver does not give stays marked as unavailable.
fn read(device: &ash::Device, lease: &Lease) -> Vec<u64> {
    let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WITH_AVAILABILITY;
    let of_run = |(_, pool, run): (_, _, std::ops::Range<u32>)| {
        let mut timestamps = vec![[0u64; 2]; run.len()];
        // SAFETY: the slots are the lease's, and have been reset.
        let _ = unsafe { device.get_query_pool_results(pool, run.start, &mut timestamps, flags) };
        timestamps.into_flattened()
    };
    lease.runs().into_iter().flat_map(of_run).collect()
}
