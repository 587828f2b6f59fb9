//! Samples of each SM's program counter, with what the warp there was waiting for.

use std::ffi::c_char;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Cupti, abi, text};
use crate::driver::Context;
use crate::{Error, Result};

const PCS_AT_A_TIME: usize = 4096;
const STALL_NAME_BYTES: usize = 128;

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The mangled name of its function.
    pub symbol: Arc<str>,
    /// Bytes from the function's start.
    pub offset: u64,
    /// CUPTI's checksum of its cubin.
    pub(super) cubin: u64,
}

/// The samples at each instruction, by the warp's state.
#[derive(Debug, Default)]
pub struct Hits {
    /// States are such as `long_scoreboard`, or `selected` for a warp that issued.
    pub places: FxHashMap<Place, FxHashMap<Arc<str>, u64>>,
    /// The samples in code that CUPTI does not know, such as the driver's own kernels.
    pub elsewhere: u64,
    /// Whether samples were lost because the hardware's buffer was full.
    pub overflowed: bool,
}

/// Has CUPTI note the modules that a context runs, without sampling. A module that first runs under
/// the range profiler with no such watch can never be sampled afterwards.
pub struct PcWatch {
    cupti: &'static Cupti,
    context: Context,
}

impl PcWatch {
    /// Watches a context, which must outlive this.
    pub fn open(cupti: &'static Cupti, context: Context) -> Result<Self> {
        // SAFETY: the block holds no pointers.
        unsafe { cupti.call(abi::PcEnable { ctx: context, ..<_>::default() }) }?;
        Ok(Self { cupti, context })
    }
}

impl Drop for PcWatch {
    fn drop(&mut self) {
        // SAFETY: a sampler drops its watch before the buffer that CUPTI was given.
        let _ = unsafe { self.cupti.call(abi::PcDisable { ctx: self.context, ..<_>::default() }) };
    }
}

/// Samples one CUDA context, which must outlive it. Kernels still run side by side.
pub struct PcSampler {
    /// First, so that it is dropped before the buffers.
    watch: PcWatch,
    states: FxHashMap<u32, Arc<str>>,
    /// CUPTI holds on to this one, and leaves in it what was not read when sampling ends.
    last: Buffer,
    next: Buffer,
}

/// Room for CUPTI to write to. Its parts point at each other, and so are on the heap.
struct Buffer {
    data: Box<abi::PcData>,
    pcs: Vec<abi::Pc>,
    _stalls: Vec<abi::Stall>,
}

// SAFETY: the pointers are to memory that the buffer owns, and to CUPTI's lasting names.
unsafe impl Send for Buffer {}

impl PcSampler {
    /// The clocks between samples, as a power of 2, unless another is asked for.
    pub const DEFAULT_PERIOD: u32 = 16;
    /// The size of the hardware's buffer, unless another is asked for.
    pub const DEFAULT_BUFFER_BYTES: usize = 128 << 20;

    /// Readies a context for a sample every 2 to the `period` clocks. With `on_demand` it samples
    /// only between [`Self::start`] and [`Self::stop`], and otherwise from now on.
    pub fn open(
        cupti: &'static Cupti,
        context: Context,
        period: u32,
        buffer_bytes: usize,
        on_demand: bool,
    ) -> Result<Self> {
        let watch = PcWatch::open(cupti, context)?;
        let (last, next) = (Buffer::new(0, 0), Buffer::new(0, 0));
        let mut sampler = Self { watch, states: <_>::default(), last, next };
        sampler.states = sampler.ask_states()?;
        let mut indices: Vec<u32> = sampler.states.keys().copied().collect();
        indices.sort_unstable();
        sampler.last = Buffer::new(PCS_AT_A_TIME, indices.len());
        sampler.next = Buffer::new(PCS_AT_A_TIME, indices.len());

        let attribute = |kind, first, second| abi::PcAttribute {
            attributeType: kind,
            attributeStatus: 0,
            attributeData: [first, second, 0],
        };
        const CONTINUOUS: usize = 1;
        let mut attributes = [
            attribute(1, period.clamp(5, 31) as usize, 0),
            attribute(2, indices.len(), indices.as_mut_ptr().expose_provenance()),
            attribute(4, buffer_bytes, 0),
            attribute(5, CONTINUOUS, 0),
            attribute(6, on_demand.into(), 0),
            attribute(8, (&raw mut *sampler.last.data).expose_provenance(), 0),
        ];
        let configure = abi::PcConfigure {
            ctx: context,
            numAttributes: attributes.len(),
            pPCSamplingConfigurationInfo: attributes.as_mut_ptr(),
            ..<_>::default()
        };
        // SAFETY: the attributes are live, and `last` lives until sampling is disabled.
        unsafe { cupti.call(configure) }?;
        match attributes.iter().find(|attribute| attribute.attributeStatus != 0) {
            Some(refused) => Err(Error::new(format!(
                "CUPTI refused setting {} of instruction sampling",
                refused.attributeType
            ))),
            None => Ok(sampler),
        }
    }

    /// Starts sampling on demand.
    pub fn start(&self) -> Result<()> {
        // SAFETY: the block holds no pointers.
        unsafe { self.watch.cupti.call(abi::PcStart { ctx: self.watch.context, ..<_>::default() }) }
            .map(drop)
    }

    /// Stops sampling on demand.
    pub fn stop(&self) -> Result<()> {
        // SAFETY: the block holds no pointers.
        unsafe { self.watch.cupti.call(abi::PcStop { ctx: self.watch.context, ..<_>::default() }) }
            .map(drop)
    }

    /// Adds the samples that are ready. It does not wait for the GPU.
    pub fn read(&mut self, hits: &mut Hits) -> Result<()> {
        loop {
            let data = &raw mut *self.next.data;
            let read =
                abi::PcRead { ctx: self.watch.context, pcSamplingData: data, ..<_>::default() };
            // SAFETY: the buffer has the room that it claims.
            match unsafe { self.watch.cupti.call(read) } {
                Err(error) if error.is_overflow() => {
                    hits.overflowed = true;
                    return Ok(());
                }
                other => other?,
            };
            let more = self.next.data.remainingNumPcs > 0 && self.next.data.totalNumPcs > 0;
            self.next.move_to(hits, &self.states);
            if !more {
                return Ok(());
            }
        }
    }

    /// Ends sampling, and adds the samples that were left.
    pub fn close(mut self, hits: &mut Hits) -> Result<()> {
        self.read(hits)?;
        drop(self.watch);
        self.last.move_to(hits, &self.states);
        Ok(())
    }

    /// The states that add up to all samples. CUPTI lists each twice, and totals besides.
    fn ask_states(&self) -> Result<FxHashMap<u32, Arc<str>>> {
        let (ctx, mut count) = (self.watch.context, 0);
        let ask = abi::StallCount { ctx, numStallReasons: &mut count, ..<_>::default() };
        // SAFETY: `count` is live.
        unsafe { self.watch.cupti.call(ask) }?;
        let mut indices = vec![0; count];
        let mut names = vec![[0 as c_char; STALL_NAME_BYTES + 1]; count];
        let mut places: Vec<_> = names.iter_mut().map(|name| name.as_mut_ptr()).collect();
        // SAFETY: there is room for `count` indices and names, each of which stays terminated.
        let names: Vec<_> = unsafe {
            self.watch.cupti.call(abi::StallNames {
                ctx,
                numStallReasons: count,
                stallReasonIndex: indices.as_mut_ptr(),
                stallReasons: places.as_mut_ptr(),
                ..<_>::default()
            })?;
            places.iter().map(|name| text(*name)).collect()
        };
        let state = |(index, name): (u32, &String)| {
            let state = name.strip_prefix("smsp__pcsamp_warps_issue_stalled_")?;
            (!state.ends_with("_not_issued")).then(|| (index, state.into()))
        };
        Ok(indices.into_iter().zip(&names).filter_map(state).collect())
    }
}

impl Buffer {
    fn new(capacity: usize, states: usize) -> Self {
        let mut stalls = vec![abi::Stall::zeroed(); capacity * states];
        let pc = |stalls: &mut [abi::Stall]| abi::Pc {
            size: size_of::<abi::Pc>(),
            stallReason: stalls.as_mut_ptr(),
            ..abi::Pc::zeroed()
        };
        let mut pcs: Vec<_> = stalls.chunks_mut(states.max(1)).map(pc).collect();
        let data = Box::new(abi::PcData {
            size: size_of::<abi::PcData>(),
            collectNumPcs: pcs.len(),
            pPcData: pcs.as_mut_ptr(),
            ..abi::PcData::zeroed()
        });
        Self { data, pcs, _stalls: stalls }
    }

    fn move_to(&mut self, hits: &mut Hits, states: &FxHashMap<u32, Arc<str>>) {
        hits.overflowed |= self.data.hardwareBufferFull != 0;
        hits.elsewhere += std::mem::take(&mut self.data.nonUsrKernelsTotalSamples);
        let mut symbols = FxHashMap::<_, Arc<str>>::default();
        for pc in self.pcs.iter().take(std::mem::take(&mut self.data.totalNumPcs)) {
            // SAFETY: CUPTI filled this entry: the name is its own, and the stalls are within ours.
            let (symbol, stalls) = unsafe {
                let symbol = symbols.entry(pc.functionName);
                let symbol = symbol.or_insert_with(|| text(pc.functionName).into());
                let count = pc.stallReasonCount.min(states.len());
                (Arc::clone(symbol), std::slice::from_raw_parts(pc.stallReason, count))
            };
            let place = Place { symbol, offset: pc.pcOffset, cubin: pc.cubinCrc };
            let counts = hits.places.entry(place).or_default();
            for stall in stalls.iter().filter(|stall| stall.samples > 0) {
                if let Some(state) = states.get(&stall.pcSamplingStallReasonIndex) {
                    *counts.entry(Arc::clone(state)).or_default() += u64::from(stall.samples);
                }
            }
        }
    }
}
