//! The few messages of Perfetto's `perfetto_trace.proto` that a trace of tracks needs. The field
//! numbers are that schema's.

use prost::Message;
use prost::encoding::{self, WireType};

/// `Trace.packet`. A trace is these fields one after another.
const PACKET_FIELD: u32 = 1;

pub const SEQ_INCREMENTAL_STATE_CLEARED: u32 = 1;
pub const SEQ_NEEDS_INCREMENTAL_STATE: u32 = 2;

/// The packets that declare something. Those of events are many, and are written by [`Event`].
#[derive(Message)]
pub struct TracePacket {
    #[prost(uint32, tag = "10")]
    pub trusted_packet_sequence_id: u32,
    #[prost(message, optional, tag = "12")]
    pub interned_data: Option<InternedData>,
    #[prost(uint32, tag = "13")]
    pub sequence_flags: u32,
    #[prost(message, optional, tag = "60")]
    pub track_descriptor: Option<TrackDescriptor>,
}

impl TracePacket {
    pub fn append_to(mut self, trace: &mut Vec<u8>) {
        self.trusted_packet_sequence_id = 1;
        encoding::message::encode(PACKET_FIELD, &self, trace);
    }
}

/// A `TrackEvent`.
pub enum Event<'a> {
    Begin(&'a Label),
    End,
    Counter(f64),
}

/// A slice's name and arguments.
#[derive(Default)]
pub struct Label {
    pub name: u64,
    /// The event's `debug_annotations`, as they are on the wire.
    arguments: Vec<u8>,
    /// The viewer draws an arrow from the slice that begins a link to the one that ends it.
    pub begins_link: Option<u64>,
    pub ends_link: Option<u64>,
}

impl Label {
    pub fn named(name: u64) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn add(&mut self, argument: DebugAnnotation) {
        encoding::message::encode(4, &argument, &mut self.arguments);
    }

    /// Takes another's arguments too.
    pub fn add_all(&mut self, other: &Self) {
        self.arguments.extend_from_slice(&other.arguments);
    }

    /// Makes it as new, and keeps its memory.
    pub fn renew(&mut self, name: u64) {
        self.arguments.clear();
        (self.name, self.begins_link, self.ends_link) = (name, None, None);
    }
}

impl Event<'_> {
    /// Appends its whole `TracePacket`.
    #[inline]
    pub fn append_to(self, trace: &mut Vec<u8>, track_uuid: u64, time_ns: u64) {
        let [timestamp, sequence_id, track_event, sequence_flags] = [8, 10, 11, 13];
        nested(trace, PACKET_FIELD, |packet| {
            number(packet, timestamp, time_ns);
            number(packet, sequence_id, 1);
            if matches!(self, Self::Begin(_)) {
                number(packet, sequence_flags, SEQ_NEEDS_INCREMENTAL_STATE.into());
            }
            nested(packet, track_event, |event| self.append_fields(event, track_uuid));
        });
    }

    #[inline]
    fn append_fields(&self, event: &mut Vec<u8>, track: u64) {
        let [r#type, name_iid, track_uuid] = [9, 10, 11];
        let [double_counter_value, flow_ids, terminating_flow_ids] = [44, 47, 48];
        let [slice_begin, slice_end, counter] = [1, 2, 4];
        number(event, track_uuid, track);
        match self {
            Self::Begin(label) => {
                number(event, r#type, slice_begin);
                number(event, name_iid, label.name);
                event.extend_from_slice(&label.arguments);
                label.begins_link.inspect(|&id| fixed(event, flow_ids, id));
                label.ends_link.inspect(|&id| fixed(event, terminating_flow_ids, id));
            }
            Self::End => number(event, r#type, slice_end),
            Self::Counter(value) => {
                number(event, r#type, counter);
                fixed(event, double_counter_value, value.to_bits());
            }
        }
    }
}

#[inline(always)]
fn varint(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

#[inline(always)]
fn key(bytes: &mut Vec<u8>, field: u32, sort: WireType) {
    varint(bytes, u64::from(field << 3 | sort as u32));
}

#[inline(always)]
fn number(bytes: &mut Vec<u8>, field: u32, number: u64) {
    key(bytes, field, WireType::Varint);
    varint(bytes, number);
}

fn fixed(bytes: &mut Vec<u8>, field: u32, bits: u64) {
    key(bytes, field, WireType::SixtyFourBit);
    bytes.extend_from_slice(&bits.to_le_bytes());
}

/// A message within another. Its length comes first, and nearly always takes one byte.
#[inline(always)]
fn nested(bytes: &mut Vec<u8>, field: u32, fill: impl FnOnce(&mut Vec<u8>)) {
    key(bytes, field, WireType::LengthDelimited);
    let at = bytes.len();
    bytes.push(0);
    fill(bytes);
    match bytes.len() - at - 1 {
        length @ ..0x80 => bytes[at] = length as u8,
        length => {
            let mut longer = Vec::new();
            varint(&mut longer, length as u64);
            bytes.splice(at..=at, longer);
        }
    }
}

#[derive(Message)]
pub struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    pub uuid: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(uint64, optional, tag = "5")]
    pub parent_uuid: Option<u64>,
    #[prost(message, optional, tag = "8")]
    pub counter: Option<CounterDescriptor>,
}

#[derive(Message)]
pub struct CounterDescriptor {
    #[prost(string, tag = "6")]
    pub unit_name: String,
}

#[derive(Clone, Message)]
pub struct DebugAnnotation {
    #[prost(uint64, tag = "1")]
    pub name_iid: u64,
    #[prost(uint64, optional, tag = "3")]
    pub uint_value: Option<u64>,
    #[prost(uint64, optional, tag = "17")]
    pub string_value_iid: Option<u64>,
}

#[derive(Message)]
pub struct InternedData {
    #[prost(message, repeated, tag = "2")]
    pub event_names: Vec<Interned>,
    #[prost(message, repeated, tag = "3")]
    pub debug_annotation_names: Vec<Interned>,
    #[prost(message, repeated, tag = "29")]
    pub debug_annotation_string_values: Vec<Interned>,
}

/// `EventName`, `DebugAnnotationName` and `InternedString`, which are alike on the wire.
#[derive(Message)]
pub struct Interned {
    #[prost(uint64, tag = "1")]
    pub iid: u64,
    #[prost(string, tag = "2")]
    pub text: String,
}
