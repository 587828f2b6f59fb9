//! Command lists and their samples.
//!
//! Locks are taken in this order: session, secondary list, primary list, pass.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{ListKind, SampleId};
use crate::backend::{Readings, Recorder};
use crate::{Error, Result};

/// One stretch of a list that was counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Span {
    /// The list's place in its pass.
    pub list: u32,
    /// The span's place in its list.
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Primary,
    Secondary,
    Copy,
}

/// The samples of one pass.
#[derive(Default)]
pub(super) struct Samples {
    order: Vec<SampleId>,
    first_spans: FxHashMap<SampleId, (Span, Origin)>,
    continuations: FxHashMap<SampleId, Vec<Span>>,
}

impl Samples {
    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn ids(&self) -> &[SampleId] {
        &self.order
    }

    pub fn id_at(&self, index: usize) -> Result<SampleId> {
        let out_of_range = Error::IndexOutOfRange { what: "sample", index, len: self.len() };
        self.order.get(index).copied().ok_or(out_of_range)
    }

    /// The spans whose values add up to the sample's, if it has any.
    pub fn readable(&self, id: SampleId) -> Result<impl Iterator<Item = Span>> {
        match self.first_spans.get(&id) {
            None => Err(Error::SampleNotFound(id)),
            Some((_, Origin::Secondary)) => Err(Error::SampleInSecondaryList(id)),
            Some((first, _)) => {
                let later = self.continuations.get(&id).map_or(&[][..], Vec::as_slice);
                Ok([*first].into_iter().chain(later.iter().copied()))
            }
        }
    }

    /// A sample that `other` lacks, or has on the other kind of list.
    pub fn first_not_in(&self, other: &Self) -> Option<SampleId> {
        let on_secondary = |samples: &Self, id| {
            samples.first_spans.get(id).map(|(_, origin)| *origin == Origin::Secondary)
        };
        self.order.iter().find(|id| on_secondary(self, *id) != on_secondary(other, *id)).copied()
    }

    /// The sample of each span, list by list.
    pub fn in_span_order(&self) -> Vec<(Span, SampleId)> {
        let spans_of = |id: &SampleId| {
            let id = *id;
            self.readable(id).into_iter().flatten().map(move |span| (span, id))
        };
        let mut spans: Vec<_> = self.order.iter().flat_map(spans_of).collect();
        spans.sort_unstable();
        spans
    }

    fn last_span(&self, id: SampleId) -> Option<Span> {
        self.readable(id).ok()?.last()
    }

    fn insert(&mut self, id: SampleId, span: Span, origin: Origin) -> Result<()> {
        match self.first_spans.entry(id) {
            Entry::Occupied(_) => return Err(Error::DuplicateSample(id)),
            Entry::Vacant(vacant) => vacant.insert((span, origin)),
        };
        self.order.push(id);
        Ok(())
    }

    fn remove(&mut self, id: SampleId) {
        self.first_spans.remove(&id);
        self.order.retain(|other| *other != id);
    }
}

/// A command list of a running session. Clones name the same list.
#[derive(Clone)]
pub struct ListHandle(Arc<List>);

struct List {
    state: Mutex<State>,
    kind: ListKind,
    index: u32,
    commands: u64,
    samples: Arc<Mutex<Samples>>,
    /// The handles of the session's open lists.
    open_lists: Arc<Mutex<FxHashSet<u64>>>,
}

#[derive(Default)]
struct State {
    /// `None` once the list has been read, or its session is gone.
    recorder: Option<Box<dyn Recorder>>,
    spans: u32,
    /// The sample that the caller has not ended. On an ended list, it waits to be continued.
    open: Option<SampleId>,
    /// Whether the back end has ended the span of that sample.
    cut: bool,
    ended: bool,
    stale: bool,
    readings: Option<Readings>,
}

impl State {
    fn recorder(&mut self) -> Result<&mut dyn Recorder> {
        match &mut self.recorder {
            _ if self.stale => Err(Error::StaleList),
            Some(recorder) if !self.ended => Ok(&mut **recorder),
            _ => Err(Error::ListAlreadyEnded),
        }
    }

    /// The recorder, if a span can be added.
    fn idle_recorder(&mut self) -> Result<&mut dyn Recorder> {
        let open = self.open;
        let recorder = self.recorder()?;
        open.map_or(Ok(recorder), |id| Err(Error::SampleAlreadyStarted(id)))
    }

    fn end_span(&mut self) -> Result<()> {
        if !self.cut {
            self.recorder()?.end_span()?;
        }
        self.cut = true;
        Ok(())
    }

    fn opened(&mut self, id: SampleId) {
        (self.open, self.cut) = (Some(id), false);
        self.spans += 1;
    }
}

impl ListHandle {
    pub(super) fn new(
        recorder: Box<dyn Recorder>,
        (commands, kind): (u64, ListKind),
        index: u32,
        samples: Arc<Mutex<Samples>>,
        open_lists: Arc<Mutex<FxHashSet<u64>>>,
    ) -> Self {
        let state = Mutex::new(State { recorder: Some(recorder), ..State::default() });
        Self(Arc::new(List { state, kind, index, commands, samples, open_lists }))
    }

    /// Whether the list is primary or secondary.
    pub fn kind(&self) -> ListKind {
        self.0.kind
    }

    /// Begins a sample, under an id that is new to this pass.
    pub fn begin_sample(&self, id: SampleId) -> Result<()> {
        let mut state = self.0.state.lock();
        let span = Span { list: self.0.index, index: state.spans };
        let recorder = state.idle_recorder()?;
        let origin = match self.0.kind {
            ListKind::Primary => Origin::Primary,
            ListKind::Secondary => Origin::Secondary,
        };
        self.0.samples.lock().insert(id, span, origin)?;
        recorder.begin_span().inspect_err(|_| self.0.samples.lock().remove(id))?;
        state.opened(id);
        Ok(())
    }

    /// Goes on with a sample of another primary list of this pass, whether or not it was ended
    /// there. Its parts add up.
    pub fn continue_sample(&self, id: SampleId) -> Result<()> {
        let mut state = self.0.state.lock();
        let span = Span { list: self.0.index, index: state.spans };
        let recorder = state.idle_recorder()?;
        if self.0.kind == ListKind::Secondary {
            return Err(Error::WrongList("a sample is continued only on a primary list"));
        }
        let mut samples = self.0.samples.lock();
        if samples.readable(id)?.last().is_some_and(|last| last.list == span.list) {
            return Err(Error::WrongList("a sample is continued on another list than its own"));
        }
        if samples.first_spans[&id].1 == Origin::Copy {
            return Err(Error::WrongList("a copy of a secondary list's sample cannot go on"));
        }
        recorder.begin_span()?;
        samples.continuations.entry(id).or_default().push(span);
        state.opened(id);
        Ok(())
    }

    /// Ends the open sample.
    pub fn end_sample(&self) -> Result<()> {
        let mut state = self.0.state.lock();
        state.recorder()?;
        if state.open.is_none() {
            return Err(Error::SampleNotStarted);
        }
        state.end_span()?;
        state.open = None;
        Ok(())
    }

    /// Keeps on this primary list the samples of the ended list `secondary`, as just executed,
    /// under one new id each.
    pub fn copy_samples(&self, secondary: &Self, ids: &[SampleId]) -> Result<()> {
        if (self.0.kind, secondary.0.kind) != (ListKind::Primary, ListKind::Secondary) {
            return Err(Error::WrongList("samples are copied from a secondary list to a primary"));
        }
        let mut source = secondary.0.state.lock();
        let mut state = self.0.state.lock();
        let first = state.spans;
        let recorder = state.idle_recorder()?;
        if !Arc::ptr_eq(&self.0.samples, &secondary.0.samples) {
            return Err(Error::WrongList("samples are copied within one pass of one session"));
        }
        if !source.ended {
            return Err(Error::WrongList("end the secondary list before copying its samples"));
        }
        if ids.len() != source.spans as usize {
            return Err(Error::WrongCopyCount { given: ids.len(), samples: source.spans as usize });
        }
        let mut samples = self.0.samples.lock();
        let mut seen = FxHashSet::default();
        let taken = |id: &&SampleId| samples.first_spans.contains_key(id) || !seen.insert(**id);
        if let Some(id) = ids.iter().find(taken) {
            return Err(Error::DuplicateSample(*id));
        }
        recorder.copy_spans(&mut **source.recorder.as_mut().ok_or(Error::StaleList)?)?;
        for (index, id) in (first..).zip(ids) {
            samples.insert(*id, Span { list: self.0.index, index }, Origin::Copy)?;
        }
        state.spans += source.spans;
        Ok(())
    }

    /// Ends the list. A sample that is open on a primary list must then be continued on another.
    pub fn end(&self) -> Result<()> {
        let mut state = self.0.state.lock();
        state.recorder()?;
        match (state.open, self.0.kind) {
            (Some(id), ListKind::Secondary) => return Err(Error::SampleNotEnded(id)),
            (Some(_), ListKind::Primary) => state.end_span()?,
            (None, _) => {}
        }
        state.recorder()?.end()?;
        state.ended = true;
        self.0.open_lists.lock().remove(&self.0.commands);
        Ok(())
    }

    /// Checks that the list has ended, and that a sample left open on it went on elsewhere.
    pub(super) fn check_finished(&self, pass: usize) -> Result<()> {
        let state = self.0.state.lock();
        if !state.ended {
            return Err(Error::ListNotEnded { pass });
        }
        let Some(id) = state.open else { return Ok(()) };
        let own = Span { list: self.0.index, index: state.spans - 1 };
        if self.0.samples.lock().last_span(id) == Some(own) {
            return Err(Error::SampleNotEnded(id));
        }
        Ok(())
    }

    /// Whether the list has ended and has its values. `check` sees them with the number of spans.
    pub(super) fn poll(&self, check: impl Fn(&Readings, usize) -> Result<()>) -> Result<bool> {
        let state = &mut *self.0.state.lock();
        if !state.ended || self.0.kind == ListKind::Secondary || state.spans == 0 {
            return Ok(state.ended);
        }
        if let Some(recorder) = &mut state.recorder {
            let Some(readings) = recorder.read()? else { return Ok(false) };
            check(&readings, state.spans as usize)?;
            (state.readings, state.recorder) = (Some(readings), None);
        }
        Ok(true)
    }

    pub(super) fn take_readings(&self) -> Readings {
        self.0.state.lock().readings.take().unwrap_or_default()
    }

    /// Lets go of the back end. Unless the session was `collected`, the list is then stale.
    pub(super) fn release(&self, collected: bool) {
        *self.0.state.lock() = State { ended: true, stale: !collected, ..State::default() };
    }
}
