//! The query heaps for a run of spans, and the buffer that their results are resolved into.
//!
//! A session never sees its lists executed, so it has no fence to wait on. Instead the buffer is
//! filled with a word that no query gives, and the results are in when none of those is left.

use gputally_core::{Error, Result};
use windows::Win32::Graphics::Direct3D12::*;
use windows::Win32::Graphics::Dxgi::Common::DXGI_SAMPLE_DESC;

use crate::com::{self, failed};
use crate::queries::Kind;

/// As many as fit the 64 KiB that a buffer takes in any case.
pub const SPANS: usize = 256;
const UNWRITTEN: u64 = u64::MAX;

/// Where a kind's results begin in the buffer, in words. Each kind's lie together.
fn first_word(kind: Kind) -> usize {
    Kind::ALL.iter().take_while(|it| **it != kind).map(|it| it.words() * SPANS).sum()
}

fn buffer_words() -> usize {
    Kind::ALL.iter().map(|it| it.words() * SPANS).sum()
}

pub fn heap_type(kind: Kind, list_type: D3D12_COMMAND_LIST_TYPE) -> D3D12_QUERY_HEAP_TYPE {
    match kind {
        Kind::Start | Kind::End if list_type == D3D12_COMMAND_LIST_TYPE_COPY => {
            D3D12_QUERY_HEAP_TYPE_COPY_QUEUE_TIMESTAMP
        }
        Kind::Start | Kind::End => D3D12_QUERY_HEAP_TYPE_TIMESTAMP,
        Kind::Occlusion => D3D12_QUERY_HEAP_TYPE_OCCLUSION,
        Kind::Statistics => D3D12_QUERY_HEAP_TYPE_PIPELINE_STATISTICS,
        Kind::Stream(_) => D3D12_QUERY_HEAP_TYPE_SO_STATISTICS,
    }
}

pub fn query_type(kind: Kind) -> D3D12_QUERY_TYPE {
    match kind {
        Kind::Start | Kind::End => D3D12_QUERY_TYPE_TIMESTAMP,
        Kind::Occlusion => D3D12_QUERY_TYPE_OCCLUSION,
        Kind::Statistics => D3D12_QUERY_TYPE_PIPELINE_STATISTICS,
        Kind::Stream(stream) => {
            D3D12_QUERY_TYPE(D3D12_QUERY_TYPE_SO_STATISTICS_STREAM0.0 + i32::from(stream))
        }
    }
}

pub fn create_heap(
    device: &ID3D12Device,
    heap_type: D3D12_QUERY_HEAP_TYPE,
) -> Result<ID3D12QueryHeap> {
    let has_spares = heap_type == D3D12_QUERY_HEAP_TYPE_TIMESTAMP
        || heap_type == D3D12_QUERY_HEAP_TYPE_COPY_QUEUE_TIMESTAMP;
    let queries = if has_spares { 2 * SPANS } else { SPANS };
    let description = D3D12_QUERY_HEAP_DESC { Type: heap_type, Count: queries as u32, NodeMask: 0 };
    let mut heap = None;
    // SAFETY: the device is live, and both pointers are to locals.
    unsafe { device.CreateQueryHeap(&description, &mut heap) }
        .map_err(failed("CreateQueryHeap"))?;
    heap.ok_or_else(|| Error::Driver("CreateQueryHeap gave no heap".into()))
}

/// Under Wine the driver may be Mesa's for the CPU, which takes a timestamp only when it next
/// flushes, and so after a dispatch that follows. A spare timestamp makes it flush.
///
/// # Safety
/// The list is open, `heap` is of timestamps, and `span` is below [`SPANS`].
pub unsafe fn take_timestamp(list: &ID3D12GraphicsCommandList, heap: &ID3D12QueryHeap, span: u32) {
    for index in [span].into_iter().chain(com::is_wine().then_some(span + SPANS as u32)) {
        // SAFETY: by the contract, and since such a heap has a spare for each span.
        unsafe { list.EndQuery(heap, D3D12_QUERY_TYPE_TIMESTAMP, index) };
    }
}

/// Room for [`SPANS`] spans.
pub struct Chunk {
    /// The type of the lists that it serves.
    pub list_type: D3D12_COMMAND_LIST_TYPE,
    /// A heap for each kind that a span takes.
    pub heaps: Vec<(Kind, ID3D12QueryHeap)>,
    buffer: ID3D12Resource,
}

impl Chunk {
    pub fn new(
        device: &ID3D12Device,
        list_type: D3D12_COMMAND_LIST_TYPE,
        kinds: &[Kind],
    ) -> Result<Self> {
        let heap = |kind: &Kind| Ok((*kind, create_heap(device, heap_type(*kind, list_type))?));
        let heaps = kinds.iter().map(heap).collect::<Result<_>>()?;
        let memory = D3D12_HEAP_PROPERTIES { Type: D3D12_HEAP_TYPE_READBACK, ..Default::default() };
        let description = D3D12_RESOURCE_DESC {
            Dimension: D3D12_RESOURCE_DIMENSION_BUFFER,
            Width: (buffer_words() * size_of::<u64>()) as u64,
            Height: 1,
            DepthOrArraySize: 1,
            MipLevels: 1,
            SampleDesc: DXGI_SAMPLE_DESC { Count: 1, Quality: 0 },
            Layout: D3D12_TEXTURE_LAYOUT_ROW_MAJOR,
            ..Default::default()
        };
        let (flags, state, mut buffer) =
            (D3D12_HEAP_FLAG_NONE, D3D12_RESOURCE_STATE_COPY_DEST, None);
        // SAFETY: the device is live, and every pointer is to a local.
        unsafe {
            device.CreateCommittedResource(&memory, flags, &description, state, None, &mut buffer)
        }
        .map_err(failed("CreateCommittedResource"))?;
        let buffer =
            buffer.ok_or_else(|| Error::Driver("there is no buffer for results".into()))?;
        Ok(Self { list_type, heaps, buffer })
    }

    /// Marks every result as not written.
    pub fn clear(&self) -> Result<()> {
        let words = self.map()?;
        // SAFETY: the mapping has that many words, and the GPU has nothing to write to it.
        unsafe {
            std::slice::from_raw_parts_mut(words, buffer_words()).fill(UNWRITTEN);
            self.buffer.Unmap(0, None);
        }
        Ok(())
    }

    /// Records the resolving of the first `spans` spans, which have ended.
    pub fn resolve(&self, list: &ID3D12GraphicsCommandList, spans: usize) {
        for (kind, heap) in &self.heaps {
            let offset = (first_word(*kind) * size_of::<u64>()) as u64;
            // SAFETY: the list is open, and the buffer has room for a whole heap there.
            unsafe {
                list.ResolveQueryData(
                    heap,
                    query_type(*kind),
                    0,
                    spans as u32,
                    &self.buffer,
                    offset,
                )
            };
        }
    }

    /// The results of the first `spans` spans, if they are all in.
    pub fn results(&self, spans: usize) -> Result<Option<Resolved>> {
        let words = self.map()?;
        let series = self.heaps.iter().map(|(kind, _)| {
            let places = (first_word(*kind)..).take(kind.words() * spans);
            // SAFETY: each place is in the mapping. The GPU may be writing, hence volatile.
            let read = places.map(|place| unsafe { words.add(place).read_volatile() });
            let written = read.map(|word| (word != UNWRITTEN).then_some(word));
            Some((*kind, written.collect::<Option<_>>()?))
        });
        let resolved = series.collect::<Option<_>>().map(Resolved);
        // SAFETY: it was mapped above, and nothing was written.
        unsafe { self.buffer.Unmap(0, Some(&D3D12_RANGE::default())) };
        Ok(resolved)
    }

    /// Mapping anew each time is what makes the GPU's writes visible.
    fn map(&self) -> Result<*mut u64> {
        let mut words = std::ptr::null_mut();
        // SAFETY: the buffer is live, and the pointer is to a local.
        unsafe { self.buffer.Map(0, None, Some(&mut words)) }.map_err(failed("Map"))?;
        Ok(words.cast())
    }
}

/// The results of a chunk's spans, for each kind.
pub struct Resolved(Vec<(Kind, Vec<u64>)>);

impl Resolved {
    /// One word of one span's query, if the span had that kind.
    pub fn word(&self, span: usize, kind: Kind, index: usize) -> Option<u64> {
        let (_, words) = self.0.iter().find(|(it, _)| *it == kind)?;
        Some(words[span * kind.words() + index])
    }
}
