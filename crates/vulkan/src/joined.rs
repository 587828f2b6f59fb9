//! A pass that holds both queries and hardware events.

use std::any::Any;
use std::sync::Arc;

use ash::vk;
use gputally_core::backend::{Readings, Recorder};
use gputally_core::{Error, ListKind, Result};

use crate::backend::Source;

pub(crate) struct JoinedPass {
    pub queries: Arc<dyn Source>,
    pub hardware: Arc<dyn Source>,
    /// How many of the pass's events are queries, which come first, and how many are not.
    pub widths: [usize; 2],
}

impl Source for JoinedPass {
    fn begin_list(
        self: Arc<Self>,
        commands: vk::CommandBuffer,
        kind: ListKind,
    ) -> Result<Box<dyn Recorder>> {
        Ok(Box::new(JoinedRecorder {
            queries: Arc::clone(&self.queries).begin_list(commands, kind)?,
            hardware: Arc::clone(&self.hardware).begin_list(commands, kind)?,
            widths: self.widths,
            wanted: Vec::new(),
        }))
    }
}

pub(crate) struct JoinedRecorder {
    queries: Box<dyn Recorder>,
    hardware: Box<dyn Recorder>,
    widths: [usize; 2],
    /// For each span of `queries`, whether `hardware` has one too.
    wanted: Vec<bool>,
}

impl JoinedRecorder {
    pub fn queries(&self) -> &dyn Recorder {
        &*self.queries
    }

    /// Notes the spans that `queries` has just added, given how the same step went for `hardware`.
    fn note(&mut self, spans: &[bool], hardware: Result<()>) -> Result<()> {
        self.wanted.extend(spans.iter().map(|wanted| *wanted && hardware.is_ok()));
        hardware
    }
}

// The hardware's span is the inner one, so that it does not count the queries' own work.
impl Recorder for JoinedRecorder {
    fn begin_span(&mut self) -> Result<()> {
        self.queries.begin_span()?;
        let begun = self.hardware.begin_span();
        if begun.is_err() {
            self.queries.end_span()?;
        }
        self.note(&[true], begun)
    }

    fn end_span(&mut self) -> Result<()> {
        self.hardware.end_span().and(self.queries.end_span())
    }

    fn end(&mut self) -> Result<()> {
        self.hardware.end().and(self.queries.end())
    }

    fn copy_spans(&mut self, secondary: &mut dyn Any) -> Result<()> {
        let foreign = Error::WrongList("the secondary list is of another pass");
        let secondary = secondary.downcast_mut::<Self>().ok_or(foreign)?;
        self.queries.copy_spans(&mut *secondary.queries)?;
        let copied = self.hardware.copy_spans(&mut *secondary.hardware);
        self.note(&secondary.wanted, copied)
    }

    fn read(&mut self) -> Result<Option<Readings>> {
        // Queries can be read only once, so they are read last.
        let Some(hardware) = self.hardware.read()? else { return Ok(None) };
        let Some(queries) = self.queries.read()? else { return Ok(None) };
        let queries = queries.values.chunks_exact(self.widths[0]).zip(&self.wanted);
        let queries = queries.filter_map(|(values, wanted)| wanted.then_some(values));
        let spans = queries.zip(hardware.values.chunks_exact(self.widths[1]));
        Ok(Some(Readings::exact(spans.flat_map(|(a, b)| a.iter().chain(b)).cloned().collect())))
    }
}
