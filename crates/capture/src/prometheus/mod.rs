//! Live totals for Prometheus: of a run, or of GPUs whoever uses them.

mod page;
mod run;
mod server;
mod steps;

use std::sync::Arc;

use parking_lot::Mutex;

use self::page::{DeviceSeries, Page};
pub use self::run::RunMetrics;
pub use self::server::serve;
use crate::sampling::Reading;

/// What a scrape is answered from. Its clones share it.
#[derive(Clone, Default)]
pub struct Board(Arc<Mutex<Page>>);

impl Board {
    /// The metrics in Prometheus's text format.
    pub fn text(&self) -> String {
        let page = self.0.lock().clone();
        page.to_string()
    }

    /// Adds what a GPU has done since its last reading.
    pub fn add_reading(&self, reading: &Reading) {
        let mut page = self.0.lock();
        let new = || DeviceSeries::new(reading.device, &reading.name, Some(&reading.uuid));
        let device = page.devices.entry(reading.device as usize).or_insert_with(new);
        device.memory_bytes = reading.memory_bytes;
        let seconds = reading.sampled_ns as f64 / 1e9;
        device.add_counters(&page::Counters {
            seconds,
            dram_read_bytes: reading.dram_read_bytes,
            dram_write_bytes: reading.dram_write_bytes,
            sm_active_percent: reading.sm_active_percent,
            tensor_active_percent: reading.tensor_active_percent,
        });
    }
}
