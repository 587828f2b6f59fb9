//! One list's queries on the immediate context.

use std::sync::Arc;

use gputally_core::backend::{Readings, Recorder};
use gputally_core::{Error, ListKind, Result};
use windows::Win32::Foundation::S_OK;
use windows::Win32::Graphics::Direct3D::D3D_FEATURE_LEVEL_10_0;
use windows::Win32::Graphics::Direct3D11::*;
use windows::core::Interface;

use crate::backend::Gpu;
use crate::com::{self, failed};
use crate::queries::{Kind, Layout};

/// The result of any query fits this.
type Words = [u64; Kind::Statistics.words()];

/// A device and its immediate context, which by `Context::open`'s contract is ours during a call.
pub struct Immediate {
    pub device: ID3D11Device,
    pub context: ID3D11DeviceContext,
}

impl Gpu for Immediate {
    fn has(&self, kind: Kind) -> Result<(), String> {
        // SAFETY: the device is live.
        if unsafe { self.device.GetFeatureLevel() }.0 < D3D_FEATURE_LEVEL_10_0.0 {
            return Err("it needs feature level 10_0".into());
        }
        self.create(query_type(kind)).map(drop).map_err(|error| error.to_string())
    }

    fn check_present(&self) -> Result<()> {
        // SAFETY: the device is live.
        com::check_present(unsafe { self.device.GetDeviceRemovedReason() })
    }

    fn begin_list(
        self: Arc<Self>,
        layout: Arc<Layout>,
        commands: u64,
        kind: ListKind,
    ) -> Result<Box<dyn Recorder>> {
        if (commands, kind) != (0, ListKind::Primary) {
            return Err(Error::WrongList("Direct3D 11 is counted on its immediate context only"));
        }
        Ok(Box::new(ListRecorder::begin(self, layout)?))
    }
}

impl Immediate {
    fn create(&self, kind: D3D11_QUERY) -> Result<ID3D11Query> {
        let (description, mut query) = (D3D11_QUERY_DESC { Query: kind, MiscFlags: 0 }, None);
        // SAFETY: the device is live, and both pointers are to locals.
        let created = unsafe { self.device.CreateQuery(&description, Some(&mut query)) };
        created
            .map_err(|error| self.check_present().err().unwrap_or(failed("CreateQuery")(error)))?;
        query.ok_or_else(|| Error::Driver("CreateQuery gave no query".into()))
    }

    fn begin(&self, query: &ID3D11Query) {
        // SAFETY: the query is this device's.
        unsafe { self.context.Begin(query) }
    }

    fn end(&self, query: &ID3D11Query) {
        // SAFETY: the query is this device's.
        unsafe { self.context.End(query) }
    }

    /// An ended query's result, if it is ready.
    fn result(&self, query: &ID3D11Query) -> Result<Option<Words>> {
        let mut words = Words::default();
        // SAFETY: no more bytes are asked for than `words` has. The call is made by hand because
        // the binding hides `S_FALSE`, which means not ready.
        let status = unsafe {
            let bytes = query.GetDataSize().min(size_of::<Words>() as u32);
            let get = self.context.vtable().GetData;
            get(self.context.as_raw(), query.as_raw(), words.as_mut_ptr().cast(), bytes, 0)
        };
        status.ok().map_err(failed("GetData"))?;
        Ok((status == S_OK).then_some(words))
    }
}

/// The query type of each kind.
fn query_type(kind: Kind) -> D3D11_QUERY {
    match kind {
        Kind::Start | Kind::End => D3D11_QUERY_TIMESTAMP,
        Kind::Occlusion => D3D11_QUERY_OCCLUSION,
        Kind::Statistics => D3D11_QUERY_PIPELINE_STATISTICS,
        Kind::Stream(0) => D3D11_QUERY_SO_STATISTICS_STREAM0,
        Kind::Stream(1) => D3D11_QUERY_SO_STATISTICS_STREAM1,
        Kind::Stream(2) => D3D11_QUERY_SO_STATISTICS_STREAM2,
        Kind::Stream(_) => D3D11_QUERY_SO_STATISTICS_STREAM3,
    }
}

/// One list.
struct ListRecorder {
    gpu: Arc<Immediate>,
    layout: Arc<Layout>,
    /// For each span in turn, one of each of the layout's kinds.
    queries: Vec<ID3D11Query>,
    /// The results so far, in the same order.
    results: Vec<Words>,
    /// Around the whole list: the timestamps' frequency, and whether it held.
    disjoint: Option<ID3D11Query>,
}

impl ListRecorder {
    fn begin(gpu: Arc<Immediate>, layout: Arc<Layout>) -> Result<Self> {
        let disjoint = layout.is_timed().then(|| gpu.create(D3D11_QUERY_TIMESTAMP_DISJOINT));
        let disjoint = disjoint.transpose()?.inspect(|query| gpu.begin(query));
        Ok(Self { gpu, layout, queries: Vec::new(), results: Vec::new(), disjoint })
    }

    fn last_span(&self) -> impl DoubleEndedIterator<Item = (&Kind, &ID3D11Query)> {
        let kinds = &self.layout.kinds;
        kinds.iter().zip(&self.queries[self.queries.len() - kinds.len()..])
    }

    /// The timestamps' frequency or why they are no times, once that is known.
    fn frequency(&self) -> Result<Option<Result<u64, &'static str>>> {
        let Some(query) = &self.disjoint else { return Ok(Some(Err("no time was asked for"))) };
        Ok(self.gpu.result(query)?.map(|[frequency, disjoint, ..]| match disjoint as u32 {
            0 => Ok(frequency),
            _ => Err("the GPU's timer was disjoint: its clock changed while the list ran"),
        }))
    }
}

impl Recorder for ListRecorder {
    fn begin_span(&mut self) -> Result<()> {
        let create = |kind: &Kind| self.gpu.create(query_type(*kind));
        let created: Vec<_> = self.layout.kinds.iter().map(create).collect::<Result<_>>()?;
        self.queries.extend(created);
        for (kind, query) in self.last_span() {
            match kind {
                Kind::Start => self.gpu.end(query),
                Kind::End => {}
                _ => self.gpu.begin(query),
            }
        }
        Ok(())
    }

    fn end_span(&mut self) -> Result<()> {
        let open = self.last_span().rev().filter(|(kind, _)| **kind != Kind::Start);
        open.for_each(|(_, query)| self.gpu.end(query));
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        self.disjoint.iter().for_each(|query| self.gpu.end(query));
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Readings>> {
        self.gpu.check_present()?;
        while let Some(query) = self.queries.get(self.results.len()) {
            let Some(result) = self.gpu.result(query)? else { return Ok(None) };
            self.results.push(result);
        }
        let Some(frequency) = self.frequency()? else { return Ok(None) };
        let kinds = &self.layout.kinds;
        let values = self.results.chunks(kinds.len()).flat_map(|span| {
            let word = move |kind, index: usize| {
                let place = kinds.iter().position(|it| *it == kind).ok_or("it was not queried")?;
                Ok(span[place][index])
            };
            self.layout.values(word, frequency)
        });
        Ok(Some(Readings::exact(values.collect())))
    }
}

impl Drop for ListRecorder {
    /// Releases the last query first. Wine then reuses each of OpenGL's query objects for the
    /// stream that it counted before, which is the stream that Mesa goes on counting with it.
    fn drop(&mut self) {
        self.queries.reverse();
    }
}
