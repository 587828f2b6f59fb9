//! One command list's queries.

use std::any::Any;
use std::sync::Arc;

use gputally_core::backend::{Readings, Recorder};
use gputally_core::{Error, ListKind, Result};
use windows::Win32::Graphics::Direct3D12::*;
use windows::core::{IUnknown, Interface};

use super::chunk::{Chunk, Resolved, SPANS, query_type, take_timestamp};
use super::device::Device;
use crate::backend::Gpu;
use crate::queries::{Kind, Layout};

const IN_BUNDLE: &str =
    "Direct3D 12 allows no query in a bundle: put the sample around ExecuteBundle";
const NOT_DIRECT: &str = "Direct3D 12 counts this only on a direct command list";
const NO_TIMER: &str = "this type of queue has no timestamps on this device";

/// One list, or one bundle.
pub struct ListRecorder {
    device: Arc<Device>,
    layout: Arc<Layout>,
    /// Let go of at the list's end.
    list: Option<ID3D12GraphicsCommandList>,
    list_type: D3D12_COMMAND_LIST_TYPE,
    /// Those of the layout's kinds that this type of list allows.
    kinds: Vec<Kind>,
    frequency: Option<u64>,
    chunks: Vec<Chunk>,
    /// How many spans have queries in `chunks`.
    queried: usize,
    /// Each span's place among those, or none if it is a bundle's.
    spans: Vec<Option<usize>>,
    /// The results of the first chunks.
    resolved: Vec<Resolved>,
}

impl ListRecorder {
    /// Checks that `object` is a list of this device and of this kind.
    pub fn begin(
        device: Arc<Device>,
        layout: Arc<Layout>,
        object: &IUnknown,
        kind: ListKind,
    ) -> Result<Self> {
        let no_list = |_| Error::WrongList("it is not an ID3D12GraphicsCommandList");
        let list: ID3D12GraphicsCommandList = object.cast().map_err(no_list)?;
        if !device.owns(&list) {
            return Err(Error::WrongList("it is of another device"));
        }
        // SAFETY: the list is live.
        let list_type = unsafe { list.GetType() };
        if (list_type == D3D12_COMMAND_LIST_TYPE_BUNDLE) != (kind == ListKind::Secondary) {
            return Err(Error::WrongList("a bundle is secondary, and any other list is primary"));
        }
        let has_timer = match list_type {
            D3D12_COMMAND_LIST_TYPE_DIRECT | D3D12_COMMAND_LIST_TYPE_COMPUTE => true,
            D3D12_COMMAND_LIST_TYPE_COPY => device.times_copies(),
            _ => false,
        };
        let frequency =
            (has_timer && layout.is_timed()).then(|| device.frequency(list_type)).flatten();
        let allowed = |kind: &Kind| match kind {
            Kind::Start | Kind::End => frequency.is_some(),
            _ => list_type == D3D12_COMMAND_LIST_TYPE_DIRECT,
        };
        let kinds = layout.kinds.iter().copied().filter(allowed).collect();
        let (chunks, spans, resolved) = Default::default();
        let list = Some(list);
        Ok(Self {
            device,
            layout,
            list,
            list_type,
            kinds,
            frequency,
            chunks,
            queried: 0,
            spans,
            resolved,
        })
    }

    fn take_chunk(&self) -> Result<Chunk> {
        let fits = |chunk: &Chunk| {
            chunk.list_type == self.list_type && chunk.heaps.iter().map(|it| &it.0).eq(&self.kinds)
        };
        let used = self.device.stock.lock().take(fits);
        let chunk =
            used.map_or_else(|| Chunk::new(&self.device.device, self.list_type, &self.kinds), Ok)?;
        chunk.clear().map(|()| chunk)
    }

    /// The open list, the last span's chunk, and its index there.
    fn last_span(&self) -> Option<(&ID3D12GraphicsCommandList, &Chunk, u32)> {
        let place = (*self.spans.last()?)?;
        Some((self.list.as_ref()?, self.chunks.last()?, (place % SPANS) as u32))
    }

    fn spans_in(&self, chunk: usize) -> usize {
        SPANS.min(self.queried - chunk * SPANS)
    }

    fn word(&self, span: Option<usize>, kind: Kind, index: usize) -> Result<u64, &'static str> {
        let place = span.ok_or(IN_BUNDLE)?;
        let word = self.resolved[place / SPANS].word(place % SPANS, kind, index);
        word.ok_or(if matches!(kind, Kind::Start | Kind::End) { NO_TIMER } else { NOT_DIRECT })
    }
}

impl Recorder for ListRecorder {
    fn begin_span(&mut self) -> Result<()> {
        if self.list_type == D3D12_COMMAND_LIST_TYPE_BUNDLE {
            self.spans.push(None);
            return Ok(());
        }
        if self.queried == self.chunks.len() * SPANS {
            self.device.check_present()?;
            self.chunks.push(self.take_chunk()?);
        }
        self.spans.push(Some(self.queried));
        self.queried += 1;
        let Some((list, chunk, index)) = self.last_span() else { return Ok(()) };
        for (kind, heap) in &chunk.heaps {
            // SAFETY: the list is open, and the index is in the heap.
            unsafe {
                match kind {
                    Kind::Start => take_timestamp(list, heap, index),
                    Kind::End => {}
                    _ => list.BeginQuery(heap, query_type(*kind), index),
                }
            }
        }
        Ok(())
    }

    fn end_span(&mut self) -> Result<()> {
        let Some((list, chunk, index)) = self.last_span() else { return Ok(()) };
        for (kind, heap) in chunk.heaps.iter().rev().filter(|(kind, _)| *kind != Kind::Start) {
            // SAFETY: the list is open, and the index is in the heap.
            unsafe {
                match kind {
                    Kind::End => take_timestamp(list, heap, index),
                    _ => list.EndQuery(heap, query_type(*kind), index),
                }
            }
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        if let Some(list) = self.list.take() {
            let chunks = self.chunks.iter().enumerate();
            chunks.for_each(|(index, chunk)| chunk.resolve(&list, self.spans_in(index)));
        }
        Ok(())
    }

    fn copy_spans(&mut self, secondary: &mut dyn Any) -> Result<()> {
        let bundle = secondary.downcast_ref::<Self>().ok_or(Error::WrongList("it is no bundle"))?;
        self.spans.extend(&bundle.spans);
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Readings>> {
        self.device.check_present()?;
        while let Some(chunk) = self.chunks.get(self.resolved.len()) {
            let Some(results) = chunk.results(self.spans_in(self.resolved.len()))? else {
                return Ok(None);
            };
            self.resolved.push(results);
        }
        let (this, frequency) = (&*self, self.frequency.ok_or(NO_TIMER));
        let values = self.spans.iter().flat_map(|span| {
            this.layout.values(move |kind, index| this.word(*span, kind, index), frequency)
        });
        Ok(Some(Readings::exact(values.collect())))
    }
}

impl Drop for ListRecorder {
    fn drop(&mut self) {
        let mut stock = self.device.stock.lock();
        for (index, chunk) in std::mem::take(&mut self.chunks).into_iter().enumerate() {
            match index < self.resolved.len() {
                true => stock.idle.push(chunk),
                false => stock.unread.push_back((chunk, self.spans_in(index))),
            }
        }
    }
}
