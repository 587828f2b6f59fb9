//! Writes tracks, slices and counter values as packets. Each text is written once.

use std::collections::BTreeSet;
use std::io::{self, Write};

use gputally_profile::Span;
use rustc_hash::FxHashMap;

use super::messages::*;

/// Which of the three lists of interned texts.
type List = fn(&mut InternedData) -> &mut Vec<Interned>;

pub(super) struct Trace<'a> {
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    has_begun: bool,
    tracks: u64,
    ids: [FxHashMap<String, u64>; 3],
    /// Texts that the next packet must declare.
    fresh: Option<InternedData>,
}

/// Tracks of one name, which the viewer shows as one. The slices of a single track must nest, and
/// work on one queue need not, so a slice goes to a track that is free at its start.
pub(super) struct Lanes {
    parent: u64,
    name: String,
    /// The end of each track's last slice, and the track.
    ends: BTreeSet<(u64, u64)>,
}

impl Lanes {
    pub fn new(parent: u64, name: String) -> Self {
        Self { parent, name, ends: BTreeSet::new() }
    }
}

/// A slice's name and arguments.
#[derive(Clone, Default)]
pub(super) struct Label {
    pub name: u64,
    pub arguments: Vec<DebugAnnotation>,
    /// The viewer draws an arrow from the slice that begins a link to the one that ends it.
    pub begins_link: Option<u64>,
    pub ends_link: Option<u64>,
}

impl<'a> Trace<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self {
            out,
            buffer: vec![],
            has_begun: false,
            tracks: 0,
            ids: Default::default(),
            fresh: None,
        }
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
        self.packet(TracePacket { track_descriptor: Some(track), ..Default::default() })?;
        Ok(self.tracks)
    }

    pub fn slice(&mut self, lanes: &mut Lanes, span: Span, label: Label) -> io::Result<()> {
        let track_uuid = match lanes.ends.range(..=(span.start_ns, u64::MAX)).next_back().copied() {
            Some(free) => {
                lanes.ends.remove(&free);
                free.1
            }
            None => self.track(Some(lanes.parent), &lanes.name, None)?,
        };
        lanes.ends.insert((span.end_ns(), track_uuid));
        let end = || TrackEvent { r#type: TYPE_SLICE_END, track_uuid, ..Default::default() };
        let begin = TrackEvent {
            r#type: TYPE_SLICE_BEGIN,
            name_iid: Some(label.name),
            debug_annotations: label.arguments,
            flow_ids: label.begins_link,
            terminating_flow_ids: label.ends_link,
            ..end()
        };
        self.event(span.start_ns, begin)?;
        self.event(span.end_ns(), end())
    }

    pub fn counter(&mut self, track_uuid: u64, time_ns: u64, value: f64) -> io::Result<()> {
        let event = TrackEvent { r#type: TYPE_COUNTER, track_uuid, ..Default::default() };
        self.event(time_ns, TrackEvent { double_counter_value: Some(value), ..event })
    }

    pub fn label(&mut self, name: &str) -> Label {
        Label { name: self.intern(0, |data| &mut data.event_names, name), ..Label::default() }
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
            list(self.fresh.get_or_insert_default()).push(Interned { iid, text: text.into() });
            iid
        })
    }

    fn event(&mut self, time_ns: u64, event: TrackEvent) -> io::Result<()> {
        let interned_data = self.fresh.take();
        self.packet(TracePacket {
            timestamp: Some(time_ns),
            track_event: Some(event),
            interned_data,
            sequence_flags: SEQ_NEEDS_INCREMENTAL_STATE,
            ..Default::default()
        })
    }

    fn packet(&mut self, mut packet: TracePacket) -> io::Result<()> {
        packet.trusted_packet_sequence_id = 1;
        if !std::mem::replace(&mut self.has_begun, true) {
            packet.sequence_flags |= SEQ_INCREMENTAL_STATE_CLEARED;
        }
        self.buffer.clear();
        prost::encoding::message::encode(PACKET_FIELD, &packet, &mut self.buffer);
        self.out.write_all(&self.buffer)
    }
}
