//! The memory that all of a run's processes together hold on each device.

use std::collections::BTreeMap;

use crate::{Error, Profile};

/// A device's series has at most so many points.
const MOST_POINTS: usize = 512;

/// The most memory that was held on one device, and the way there.
#[derive(Clone, Debug, PartialEq)]
pub struct MemoryPeak {
    /// The device.
    pub device: usize,
    /// The most.
    pub bytes: u64,
    /// When that was first reached.
    pub at_ns: u64,
    /// Times, and the bytes from then on. Of very many, the highest and the last of each few.
    pub over_time: Vec<(u64, u64)>,
}

impl Profile {
    /// For each device on which the program allocated anything.
    pub fn memory_peaks(&self) -> Result<Vec<MemoryPeak>, Error> {
        let mut changes = self.memory().collect::<Result<Vec<_>, _>>()?;
        changes.sort_by_key(|it| (it.device, it.at_ns));
        let peaks = changes.chunk_by(|a, b| a.device == b.device).filter_map(|changes| {
            let (mut held, mut bytes) = (BTreeMap::new(), 0_u64);
            let levels = changes.iter().map(|it| {
                let before = held.insert(it.process, it.bytes).unwrap_or(0);
                bytes = bytes.saturating_sub(before).saturating_add(it.bytes);
                (it.at_ns, bytes)
            });
            let over_time = thinned(levels.collect());
            let (at_ns, bytes) = highest(&over_time).filter(|it| it.1 > 0)?;
            Some(MemoryPeak { device: changes[0].device, bytes, at_ns, over_time })
        });
        Ok(peaks.collect())
    }
}

fn thinned(levels: Vec<(u64, u64)>) -> Vec<(u64, u64)> {
    if levels.len() <= MOST_POINTS {
        return levels;
    }
    let chunks = levels.chunks(levels.len().div_ceil(MOST_POINTS / 2));
    let mut kept: Vec<_> =
        chunks.flat_map(|it| [highest(it), it.last().copied()]).flatten().collect();
    kept.dedup();
    kept
}

/// The first of them.
fn highest(levels: &[(u64, u64)]) -> Option<(u64, u64)> {
    levels.iter().rev().max_by_key(|level| level.1).copied()
}
