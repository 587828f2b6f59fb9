//! The layer's query pools, lent to recordings in small chunks.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, QueryPipelineStatisticFlags as Statistic};
use gputally_core::Query;
use parking_lot::Mutex;

/// Both ends of a span are taken when all earlier work is done, so that spans add up.
pub const TIMESTAMP_STAGE: vk::PipelineStageFlags = vk::PipelineStageFlags::BOTTOM_OF_PIPE;

/// The slots in a chunk. A recording's first chunks are small, since many hold a single call. A
/// large one has room for the two timestamps of a draw with the most views that a mask can name.
const CHUNK_SLOTS: [u32; 2] = [4, 64];
const SMALL_CHUNKS: usize = 4;
const POOL_SLOTS: u32 = 2048;
/// Of each kind and size: a quarter of a million draws, recorded or pending, even where they use a
/// quarter of their chunks. A draw takes up to four timestamps.
const MAX_POOLS: usize = 512;

/// A sort of query pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Time,
    Samples,
    DrawStatistics,
    /// No vertex statistic may be active in a mesh draw.
    MeshStatistics,
    /// A compute queue refuses graphics statistics.
    DispatchStatistics,
}

impl Kind {
    pub const ALL: [Self; 5] = [
        Self::Time,
        Self::Samples,
        Self::DrawStatistics,
        Self::MeshStatistics,
        Self::DispatchStatistics,
    ];

    /// What a slot counts, in the order of its results.
    pub const fn queries(self) -> &'static [Query] {
        match self {
            Self::Time => &[Query::TimeNs],
            Self::Samples => &[Query::SamplesPassed],
            Self::DrawStatistics => &[
                Query::InputVertices,
                Query::InputPrimitives,
                Query::VertexInvocations,
                Query::GeometryInvocations,
                Query::GeometryPrimitives,
                Query::ClipperInputPrimitives,
                Query::ClipperOutputPrimitives,
                Query::FragmentInvocations,
                Query::TessControlInvocations,
                Query::TessEvaluationInvocations,
            ],
            Self::MeshStatistics => &[Query::FragmentInvocations],
            Self::DispatchStatistics => &[Query::ComputeInvocations],
        }
    }

    /// The words that a slot takes when copied: its results, then whether they are available.
    pub const fn words(self) -> usize {
        self.queries().len() + 1
    }

    fn pool_info(self) -> vk::QueryPoolCreateInfo<'static> {
        let (query_type, statistics) = match self {
            Self::Time => (vk::QueryType::TIMESTAMP, Statistic::empty()),
            Self::Samples => (vk::QueryType::OCCLUSION, Statistic::empty()),
            // The ten graphics statistics are the bits below the compute one.
            Self::DrawStatistics => (
                vk::QueryType::PIPELINE_STATISTICS,
                Statistic::from_raw(Statistic::COMPUTE_SHADER_INVOCATIONS.as_raw() - 1),
            ),
            Self::MeshStatistics => {
                (vk::QueryType::PIPELINE_STATISTICS, Statistic::FRAGMENT_SHADER_INVOCATIONS)
            }
            Self::DispatchStatistics => {
                (vk::QueryType::PIPELINE_STATISTICS, Statistic::COMPUTE_SHADER_INVOCATIONS)
            }
        };
        vk::QueryPoolCreateInfo::default()
            .query_type(query_type)
            .pipeline_statistics(statistics)
            .query_count(POOL_SLOTS)
    }
}

/// A device's query pools, by kind and size of chunk.
#[derive(Default)]
pub struct Slots([Mutex<[Pools; CHUNK_SLOTS.len()]>; Kind::ALL.len()]);

#[derive(Default)]
struct Pools {
    handles: Vec<vk::QueryPool>,
    /// The lowest goes first, so that a recording's chunks tend to adjoin and are copied as one.
    free: BTreeSet<u32>,
}

impl Slots {
    fn lend(&self, device: &ash::Device, kind: Kind, size: usize) -> Option<Chunk> {
        let pools = &mut self.0[kind as usize].lock()[size];
        let in_pool = POOL_SLOTS / CHUNK_SLOTS[size];
        let limit = if kind == Kind::Time { 4 * MAX_POOLS } else { MAX_POOLS };
        if pools.free.is_empty() && pools.handles.len() < limit {
            // SAFETY: the device has the feature for each kind that is asked for.
            let pool = unsafe { device.create_query_pool(&kind.pool_info(), None) }.ok()?;
            let first = pools.handles.len() as u32 * in_pool;
            pools.handles.push(pool);
            pools.free.extend(first..first + in_pool);
        }
        let number = pools.free.pop_first()?;
        let first = number % in_pool * CHUNK_SLOTS[size];
        let pool = pools.handles[(number / in_pool) as usize];
        Some(Chunk { size, number, pool, used: first..first })
    }

    /// No pending work may use the pools.
    pub unsafe fn destroy(&self, device: &ash::Device) {
        for pools in &self.0 {
            for pool in pools.lock().iter_mut().flat_map(|pools| pools.handles.drain(..)) {
                // SAFETY: the caller's contract.
                unsafe { device.destroy_query_pool(pool, None) };
            }
        }
    }
}

struct Chunk {
    /// Its place in [`CHUNK_SLOTS`].
    size: usize,
    number: u32,
    pool: vk::QueryPool,
    used: Range<u32>,
}

impl Chunk {
    fn room(&self) -> u32 {
        CHUNK_SLOTS[self.size] - self.used.len() as u32
    }
}

/// Consecutive slots of one pool.
#[derive(Clone, Copy)]
pub struct Taken {
    pub pool: vk::QueryPool,
    pub first: u32,
    /// How many slots of this kind the lease gave before.
    pub index: u32,
}

/// The slots of one recording. They go back when it is dropped.
pub struct Lease {
    slots: Arc<Slots>,
    chunks: [Vec<Chunk>; Kind::ALL.len()],
    counts: [u32; Kind::ALL.len()],
    /// The latest timestamp.
    pub latest: Option<Taken>,
    /// Whether a query in it stands for several views.
    pub multiview: bool,
}

impl Lease {
    pub fn new(slots: Arc<Slots>) -> Self {
        Self {
            slots,
            chunks: Default::default(),
            counts: Default::default(),
            latest: None,
            multiview: false,
        }
    }

    /// Slots that the caller must then write, because their copy waits for them.
    pub fn take(&mut self, device: &ash::Device, kind: Kind, count: u32) -> Option<Taken> {
        let chunks = &mut self.chunks[kind as usize];
        if chunks.last().is_none_or(|chunk| chunk.room() < count) {
            let is_large = chunks.len() >= SMALL_CHUNKS || count > CHUNK_SLOTS[0];
            chunks.push(self.slots.lend(device, kind, is_large.into())?);
        }
        let chunk = chunks.last_mut()?;
        let taken =
            Taken { pool: chunk.pool, first: chunk.used.end, index: self.counts[kind as usize] };
        chunk.used.end += count;
        self.counts[kind as usize] += count;
        if kind == Kind::Time {
            self.latest = Some(taken);
        }
        Some(taken)
    }

    /// The slots taken, kind after kind in the order taken, with neighbours joined.
    pub fn runs(&self) -> Vec<(Kind, vk::QueryPool, Range<u32>)> {
        let mut runs: Vec<(Kind, vk::QueryPool, Range<u32>)> = Vec::new();
        for (kind, chunks) in Kind::ALL.into_iter().zip(&self.chunks) {
            for chunk in chunks {
                match runs.last_mut() {
                    Some((_, pool, run)) if *pool == chunk.pool && run.end == chunk.used.start => {
                        run.end = chunk.used.end;
                    }
                    _ => runs.push((kind, chunk.pool, chunk.used.clone())),
                }
            }
        }
        runs
    }

    /// The words that a copy of all runs takes.
    pub fn words(&self) -> usize {
        Kind::ALL.iter().zip(self.counts).map(|(kind, count)| kind.words() * count as usize).sum()
    }

    /// Where in that copy a slot's words lie.
    pub fn position(&self, kind: Kind, index: u32) -> usize {
        let before = Kind::ALL.iter().zip(self.counts).take(kind as usize);
        before.map(|(kind, count)| kind.words() * count as usize).sum::<usize>()
            + kind.words() * index as usize
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        for (pools, chunks) in self.slots.0.iter().zip(&self.chunks) {
            if !chunks.is_empty() {
                let mut pools = pools.lock();
                chunks.iter().for_each(|chunk| _ = pools[chunk.size].free.insert(chunk.number));
            }
        }
    }
}
