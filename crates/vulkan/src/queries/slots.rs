//! Hands out a pass's queries to its lists.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use gputally_core::{Error, Result};
use parking_lot::Mutex;

use super::layout::Kind;
use super::stock::{Pool, Stock};

const BLOCK_SPANS: u32 = 1024;
/// The size of the block of a driver that allows one performance pool in a command buffer.
const ONLY_BLOCK_SPANS: u32 = 8192;

pub(super) struct Slots {
    stock: Arc<Stock>,
    kinds: Vec<Kind>,
    one_block: bool,
    current: Mutex<Arc<Block>>,
}

/// A pool of each kind. A span has the same queries in all of them: one for each view.
pub(super) struct Block {
    pub pools: Vec<Pool>,
    stock: Arc<Stock>,
    spans: u32,
    leased: AtomicU32,
    /// Runs that the device may still write to.
    unfinished: AtomicUsize,
}

/// Successive spans of a block, of which the first `used` have been recorded.
pub(super) struct SlotRun {
    pub block: Arc<Block>,
    pub first: u32,
    pub used: u32,
    pub room: u32,
}

impl Slots {
    /// Takes the first block now, so that a small session makes no submission while lists record.
    pub fn new(stock: &Arc<Stock>, kinds: &[Kind], one_block: bool) -> Result<Self> {
        let block =
            Block::take(stock, kinds, if one_block { ONLY_BLOCK_SPANS } else { BLOCK_SPANS })?;
        Ok(Self {
            stock: Arc::clone(stock),
            kinds: kinds.to_vec(),
            one_block,
            current: block.into(),
        })
    }

    /// Room for at least one span, and at most `wanted`.
    pub fn lease(&self, wanted: u32) -> Result<SlotRun> {
        let mut block = self.current.lock();
        if block.leased.load(Relaxed) == block.spans {
            if self.one_block {
                return Err(Error::Unsupported(format!(
                    "this driver's counters allow {ONLY_BLOCK_SPANS} samples in a session: \
                     spread them over several"
                )));
            }
            *block = Block::take(&self.stock, &self.kinds, BLOCK_SPANS)?;
        }
        let first = block.leased.load(Relaxed);
        let room = if self.one_block { 1 } else { wanted.clamp(1, block.spans - first) };
        block.leased.store(first + room, Relaxed);
        block.unfinished.fetch_add(1, Relaxed);
        Ok(SlotRun { block: Arc::clone(&block), first, used: 0, room })
    }
}

impl Block {
    fn take(stock: &Arc<Stock>, kinds: &[Kind], spans: u32) -> Result<Arc<Self>> {
        let pools = stock.take_pools(kinds, spans * stock.driver.options.views)?;
        let stock = Arc::clone(stock);
        Ok(Arc::new(Self { pools, stock, spans, leased: 0.into(), unfinished: 0.into() }))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if *self.unfinished.get_mut() == 0 {
            let dirty = *self.leased.get_mut() * self.stock.driver.options.views;
            self.stock.return_pools(self.pools.drain(..).map(|pool| Pool { dirty, ..pool }));
        }
    }
}

impl SlotRun {
    /// The queries of the spans that have been recorded.
    pub fn queries(&self) -> Range<u32> {
        let views = self.block.stock.driver.options.views;
        self.first * views..(self.first + self.used) * views
    }

    /// The same queries, for another use that must finish before they are used again.
    pub fn share(&self) -> Self {
        self.block.unfinished.fetch_add(1, Relaxed);
        Self { block: Arc::clone(&self.block), ..*self }
    }

    /// Says that the device has finished with this use. If a run is only dropped, its block's pools
    /// are never used again.
    pub fn finish(self) {
        self.block.unfinished.fetch_sub(1, Relaxed);
    }
}
