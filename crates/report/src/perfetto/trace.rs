//! Writes tracks, slices and counter values as packets. Each text is written once.

use std::collections::BTreeSet;
use std::io::{self, Write};

use gputally_profile::Span;
use rustc_hash::FxHashMap;

pub(super) use super::messages::Label;
use super::messages::*;

const BUFFER_BYTES: usize = 1 << 16;

/// Which of the three lists of interned texts.
type List = fn(&mut InternedData) -> &mut Vec<Interned>;

pub(super) struct Trace<'a> {
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    tracks: u64,
    ids: [FxHashMap<String, u64>; 3],
}

/// Tracks of one name, which the viewer shows as one. The slices of a single track must nest, and
/// work on one queue need not, so a slice goes to a track that is free at its start.
pub(super) struct Lanes {
    parent: u64,
    name: String,
    /// The end of each track's last slice, and the track: of the one used last, and of the others.
    latest: Option<(u64, u64)>,
    ends: BTreeSet<(u64, u64)>,
}

impl Lanes {
    pub fn new(parent: u64, name: String) -> Self {
        Self { parent, name, latest: None, ends: BTreeSet::new() }
    }
}

impl<'a> Trace<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        let mut buffer = Vec::new();
        let first = TracePacket { sequence_flags: SEQ_INCREMENTAL_STATE_CLEARED, ..<_>::default() };
        first.append_to(&mut buffer);
        Self { out, buffer, tracks: 0, ids: Default::default() }
    }

    /// Writes what it still holds.
    pub fn finish(self) -> io::Result<()> {
        self.out.write_all(&self.buffer)
    }

    /// Declares a track; with a unit, a counter's.
    pub fn track(
        &mut self,
        parent: Option<u64>,
        name: &str,
        unit: Option<&str>,
    ) -> io::Result<u64> {
        self.tracks += 1;
        let counter = unit.map(|unit| CounterDescriptor { unit_name: unit.into() });
        let track =
            TrackDescriptor { uuid: self.tracks, name: name.into(), parent_uuid: parent, counter };
        TracePacket { track_descriptor: Some(track), ..<_>::default() }.append_to(&mut self.buffer);
        self.write_if_full()?;
        Ok(self.tracks)
    }

    pub fn slice(&mut self, lanes: &mut Lanes, span: Span, label: &Label) -> io::Result<()> {
        let track = match lanes.latest {
            Some((end_ns, track)) if end_ns <= span.start_ns => track,
            busy => {
                lanes.ends.extend(busy);
                let free = lanes.ends.range(..=(span.start_ns, u64::MAX)).next_back().copied();
                match free.and_then(|free| lanes.ends.take(&free)) {
                    Some((_, track)) => track,
                    None => self.track(Some(lanes.parent), &lanes.name, None)?,
                }
            }
        };
        lanes.latest = Some((span.end_ns(), track));
        Event::Begin(label).append_to(&mut self.buffer, track, span.start_ns);
        Event::End.append_to(&mut self.buffer, track, span.end_ns());
        self.write_if_full()
    }

    pub fn counter(&mut self, track: u64, time_ns: u64, value: f64) -> io::Result<()> {
        Event::Counter(value).append_to(&mut self.buffer, track, time_ns);
        self.write_if_full()
    }

    pub fn label(&mut self, name: &str) -> Label {
        Label::named(self.intern(0, |data| &mut data.event_names, name))
    }

    pub fn text_argument(&mut self, name: &str, text: &str) -> DebugAnnotation {
        let text = self.intern(1, |data| &mut data.debug_annotation_string_values, text);
        DebugAnnotation { string_value_iid: Some(text), ..self.argument(name) }
    }

    pub fn count_argument(&mut self, name: &str, count: u64) -> DebugAnnotation {
        DebugAnnotation { uint_value: Some(count), ..self.argument(name) }
    }

    fn argument(&mut self, name: &str) -> DebugAnnotation {
        let name_iid = self.intern(2, |data| &mut data.debug_annotation_names, name);
        DebugAnnotation { name_iid, ..Default::default() }
    }

    fn intern(&mut self, table: usize, list: List, text: &str) -> u64 {
        let ids = &mut self.ids[table];
        ids.get(text).copied().unwrap_or_else(|| {
            let iid = ids.len() as u64 + 1;
            ids.insert(text.into(), iid);
            let mut data = InternedData::default();
            list(&mut data).push(Interned { iid, text: text.into() });
            let (interned_data, sequence_flags) = (Some(data), SEQ_NEEDS_INCREMENTAL_STATE);
            TracePacket { interned_data, sequence_flags, ..<_>::default() }
                .append_to(&mut self.buffer);
            iid
        })
    }

    fn write_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() >= BUFFER_BYTES {
            self.out.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }
}
