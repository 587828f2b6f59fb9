//! A counter as GPUPerfAPI describes it, in the terms of the client's release.

use std::ffi::{CStr, CString};
use std::sync::{Arc, OnceLock};

use gputally_core::{Counter, DataType, Raw, Unit};

use crate::logging::c_string;
use crate::stamp::Release;

/// The names of `GpaDataType`, by value.
pub const DATA_TYPES: [&CStr; 2] = [c"gpa_float64", c"gpa_uint64"];

/// The names of `GpaUsageType`, by value.
const USAGES: [&CStr; 8] = [
    c"ratio",
    c"percentage",
    c"cycles",
    c"milliseconds",
    c"bytes",
    c"items",
    c"kilobytes",
    c"nanoseconds",
];

/// Earlier releases have no such usage, and give times in milliseconds.
const FIRST_WITH_NANOSECONDS: Release = Release(3, 3);

/// The names of the usages that a release has, by value.
pub fn usages(release: Release) -> &'static [&'static CStr] {
    &USAGES[..USAGES.len() - usize::from(release < FIRST_WITH_NANOSECONDS)]
}

/// A counter, and its texts as C strings that live as long as this does.
pub struct Described {
    /// The counter.
    pub counter: Arc<Counter>,
    texts: OnceLock<[CString; 3]>,
}

impl Described {
    /// Describes a counter.
    pub fn new(counter: Arc<Counter>) -> Self {
        Self { counter, texts: OnceLock::new() }
    }

    fn texts(&self) -> &[CString; 3] {
        let counter = &self.counter;
        let name = counter.gpa_name().unwrap_or(counter.name());
        self.texts.get_or_init(|| [name, counter.group(), counter.description()].map(c_string))
    }

    /// GPUPerfAPI's name for it, or else its own.
    pub fn name(&self) -> &CStr {
        &self.texts()[0]
    }

    /// Its group.
    pub fn group(&self) -> &CStr {
        &self.texts()[1]
    }

    /// Its description.
    pub fn description(&self) -> &CStr {
        &self.texts()[2]
    }

    /// Its `GpaDataType`.
    pub fn data_type(&self, release: Release) -> u32 {
        u32::from(is_count(&self.counter, release))
    }

    /// Its `GpaUsageType`. A unit that GPUPerfAPI lacks is a ratio.
    pub fn usage(&self, release: Release) -> u32 {
        match self.counter.unit() {
            _ if in_milliseconds(&self.counter, release) => 3,
            Unit::Percent => 1,
            Unit::Cycles => 2,
            Unit::Milliseconds => 3,
            Unit::Bytes => 4,
            Unit::Items => 5,
            Unit::Kilobytes => 6,
            Unit::Nanoseconds => 7,
            _ => 0,
        }
    }

    /// The bytes of its `GpaUuid`. Before 4.0 the first field is a `long`, whose size varies.
    pub fn uuid(&self, release: Release) -> Vec<u8> {
        let id = self.counter.uuid().0;
        let first = (id >> 96) as u32;
        let mut bytes = match release {
            Release(3, _) => std::ffi::c_ulong::from(first).to_ne_bytes().to_vec(),
            _ => first.to_ne_bytes().to_vec(),
        };
        let alignment = bytes.len();
        bytes.extend(((id >> 80) as u16).to_ne_bytes());
        bytes.extend(((id >> 64) as u16).to_ne_bytes());
        bytes.extend((id as u64).to_be_bytes());
        bytes.resize(bytes.len().next_multiple_of(alignment), 0);
        bytes
    }
}

/// The 8 bytes of a counter's result. One that is missing is NaN, or 0 if it is a count.
pub fn result_bits(counter: &Counter, value: &Raw, release: Release) -> u64 {
    match value {
        Raw::Count(count) if is_count(counter, release) => *count,
        _ if is_count(counter, release) => value.to_f64() as u64,
        _ if in_milliseconds(counter, release) => (value.to_f64() / 1e6).to_bits(),
        _ => value.to_f64().to_bits(),
    }
}

fn is_count(counter: &Counter, release: Release) -> bool {
    counter.data_type() == DataType::Uint64 && !in_milliseconds(counter, release)
}

fn in_milliseconds(counter: &Counter, release: Release) -> bool {
    counter.unit() == Unit::Nanoseconds && release < FIRST_WITH_NANOSECONDS
}
