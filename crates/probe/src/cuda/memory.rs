//! How much of each GPU's memory the program has allocated.

use gputally_nvidia::cuda::Address;
use gputally_spool::{DeviceId, MemoryInUse, Record, now_ns};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::guest::Recorder;

#[derive(Default)]
pub struct Memory(Mutex<Ledger>);

#[derive(Default)]
struct Ledger {
    /// Each allocation's GPU and size, by its address or handle.
    allocations: FxHashMap<Address, (u32, u64)>,
    /// Each GPU's sum, and the sum that was last recorded.
    totals: FxHashMap<u32, (u64, u64)>,
}

impl Memory {
    pub fn allocated(&self, address: Address, gpu: u32, bytes: u64) {
        self.freeing(address);
        let mut ledger = self.0.lock();
        ledger.allocations.insert(address, (gpu, bytes));
        ledger.totals.entry(gpu).or_default().0 += bytes;
    }

    pub fn freeing(&self, address: Address) {
        let mut ledger = self.0.lock();
        if let Some((gpu, bytes)) = ledger.allocations.remove(&address) {
            ledger.totals.entry(gpu).or_default().0 -= bytes;
        }
    }

    /// Forgets the allocations of the GPUs whose context has ended.
    pub fn keep_only(&self, is_in_use: impl Fn(u32) -> bool) {
        let Ledger { allocations, totals } = &mut *self.0.lock();
        for (gpu, total) in totals.iter_mut().filter(|(gpu, _)| !is_in_use(**gpu)) {
            allocations.retain(|_, (of, _)| of != gpu);
            total.0 = 0;
        }
    }

    /// Records what has changed. With the gate closed it records nothing, and all once that opens.
    pub fn record(&self, recorder: &Recorder) {
        let is_open = recorder.gate().is_open();
        for (gpu, (bytes, recorded)) in &mut self.0.lock().totals {
            if is_open && bytes != recorded {
                let (device, at_ns) = (DeviceId(*gpu), now_ns());
                recorder.event(Record::MemoryInUse(MemoryInUse { device, at_ns, bytes: *bytes }));
            }
            *recorded = if is_open { *bytes } else { u64::MAX };
        }
    }
}
