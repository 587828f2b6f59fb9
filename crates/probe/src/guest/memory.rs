//! How much of a device's memory the program holds.

use gputally_spool::{DeviceId, MemoryInUse, Record, now_ns};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Recorder;

/// It counts while the gate is closed too, so that a later window starts from the true level.
pub struct Allocations {
    device: DeviceId,
    state: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// Bytes, by the API's handle.
    sizes: FxHashMap<u64, u64>,
    bytes: u64,
    /// The level that the spool has.
    told: u64,
}

impl Allocations {
    pub fn new(device: DeviceId) -> Self {
        Self { device, state: Mutex::default() }
    }

    pub fn add(&self, recorder: &Recorder, handle: u64, bytes: u64) {
        self.change(recorder, |ledger| {
            ledger.bytes += bytes;
            ledger.bytes -= ledger.sizes.insert(handle, bytes).unwrap_or(0);
        });
    }

    pub fn remove(&self, recorder: &Recorder, handle: u64) {
        self.change(recorder, |ledger| ledger.bytes -= ledger.sizes.remove(&handle).unwrap_or(0));
    }

    pub fn clear(&self, recorder: &Recorder) {
        self.change(recorder, |ledger| (ledger.sizes, ledger.bytes) = Default::default());
    }

    /// Tells what changed while the gate was closed.
    pub fn catch_up(&self, recorder: &Recorder) {
        self.change(recorder, |_| {});
    }

    fn change(&self, recorder: &Recorder, change: impl FnOnce(&mut Ledger)) {
        let mut ledger = self.state.lock();
        change(&mut ledger);
        if ledger.told != ledger.bytes && recorder.gate().is_open() {
            ledger.told = ledger.bytes;
            let level = MemoryInUse { device: self.device, at_ns: now_ns(), bytes: ledger.bytes };
            recorder.event(Record::MemoryInUse(level));
        }
    }
}
