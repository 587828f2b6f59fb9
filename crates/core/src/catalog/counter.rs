//! One entry of a catalog.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::{DriverEvent, Event, EventRun};
use crate::formula::Expr;

/// Something that can be counted: its names, what it means, and how it is computed.
#[derive(Clone, Debug)]
pub struct Counter {
    pub(crate) name: Arc<str>,
    pub(crate) gpa_name: Option<Arc<str>>,
    pub(crate) group: Arc<str>,
    pub(crate) description: Arc<str>,
    pub(crate) unit: Unit,
    pub(crate) data_type: DataType,
    pub(crate) uuid: Uuid,
    pub(crate) source: Source,
    pub(crate) formula: Arc<str>,
    pub(crate) expr: Expr,
}

impl Counter {
    pub(crate) fn new(name: &str, source: Source, formula: &str, expr: Expr) -> Self {
        Self {
            name: name.into(),
            gpa_name: None,
            group: Arc::default(),
            description: Arc::default(),
            unit: Unit::Items,
            data_type: DataType::Float64,
            uuid: Uuid::from_name(name),
            source,
            formula: formula.into(),
            expr,
        }
    }

    /// A counter that the driver lists, under the event's name: items, as `f64`, until told more.
    #[doc(hidden)]
    pub fn from_driver(event: DriverEvent) -> Self {
        let name = Arc::clone(&event.name);
        Self::new(
            &name,
            Source::Hardware,
            &name,
            Expr::events(EventRun::single(Event::Driver(event))),
        )
    }

    #[doc(hidden)]
    pub fn with_group(self, group: impl Into<Arc<str>>) -> Self {
        Self { group: group.into(), ..self }
    }

    #[doc(hidden)]
    pub fn with_description(self, description: impl Into<Arc<str>>) -> Self {
        Self { description: description.into(), ..self }
    }

    #[doc(hidden)]
    pub fn with_unit(self, unit: Unit) -> Self {
        Self { unit, ..self }
    }

    #[doc(hidden)]
    pub fn with_data_type(self, data_type: DataType) -> Self {
        Self { data_type, ..self }
    }

    #[doc(hidden)]
    pub fn with_uuid(self, uuid: Uuid) -> Self {
        Self { uuid, ..self }
    }

    #[doc(hidden)]
    pub fn with_source(self, source: Source) -> Self {
        Self { source, ..self }
    }

    /// The portable name if there is one, or else the vendor's.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name in AMD's GPUPerfAPI, if that has this counter.
    pub fn gpa_name(&self) -> Option<&str> {
        self.gpa_name.as_deref()
    }

    /// Whether `name` is one of this counter's names, in any letter case.
    pub fn is_named(&self, name: &str) -> bool {
        self.names().any(|own| own.eq_ignore_ascii_case(name))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        [Some(self.name()), self.gpa_name()].into_iter().flatten()
    }

    /// The part of the GPU or the topic that it belongs to.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// A fact of a launch or a device: it has a name and no inputs, and so takes no pass.
    #[doc(hidden)]
    pub fn of_fact(name: &str) -> Self {
        Self::new(name, Source::Software, "", Expr::number(f64::NAN))
    }

    /// What a value means.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// What a value is in.
    pub fn unit(&self) -> Unit {
        self.unit
    }

    /// Whether a value is a whole number.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// An id that is the same in every release.
    pub fn uuid(&self) -> Uuid {
        self.uuid
    }

    /// Where a value comes from.
    pub fn source(&self) -> Source {
        self.source
    }

    /// The formula, as its catalog has it.
    pub fn formula(&self) -> &str {
        &self.formula
    }

    /// The events that the formula reads, each once, in the order in which it first names them.
    #[doc(hidden)]
    pub fn inputs(&self) -> Vec<Event> {
        let mut seen = rustc_hash::FxHashSet::default();
        let runs = self.expr.runs();
        runs.iter().flat_map(EventRun::events).filter(|event| seen.insert(event.clone())).collect()
    }
}

/// Where a counter's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// A formula over other counters or events.
    Derived,
    /// One event of the hardware, or a counter that the driver lists.
    Hardware,
    /// A query of the API.
    Software,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Derived => "derived",
            Self::Hardware => "hardware",
            Self::Software => "software",
        })
    }
}

/// How a counter's value is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataType {
    /// `f64`.
    Float64,
    /// `u64`.
    Uint64,
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Float64 => "float64",
            Self::Uint64 => "uint64",
        })
    }
}

/// What a counter's value is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "units explain themselves")]
pub enum Unit {
    Items,
    Ratio,
    Percent,
    Cycles,
    Nanoseconds,
    Milliseconds,
    Bytes,
    Kilobytes,
    BytesPerSecond,
    Hertz,
    Watts,
    Volts,
    Amps,
    Kelvin,
}

impl Unit {
    pub(crate) const NAMES: [(Self, &str); 14] = [
        (Self::Items, "items"),
        (Self::Ratio, "ratio"),
        (Self::Percent, "percent"),
        (Self::Cycles, "cycles"),
        (Self::Nanoseconds, "nanoseconds"),
        (Self::Milliseconds, "milliseconds"),
        (Self::Bytes, "bytes"),
        (Self::Kilobytes, "kilobytes"),
        (Self::BytesPerSecond, "bytes/second"),
        (Self::Hertz, "hertz"),
        (Self::Watts, "watts"),
        (Self::Volts, "volts"),
        (Self::Amps, "amps"),
        (Self::Kelvin, "kelvin"),
    ];
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES[*self as usize].1)
    }
}

/// A counter's id. The most significant digits are the first of its text form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Uuid(pub u128);

impl Uuid {
    /// A version 8 UUID from the 128-bit FNV-1a hash of the name. Clients store it: never change it.
    pub(crate) fn from_name(name: &str) -> Self {
        const BASIS: u128 = 0x6c62272e_07bb0142_62b82175_6295c58d;
        const PRIME: u128 = (1 << 88) + 0x13b;
        let bytes = name.bytes().chain(*b".gputally");
        let hash = bytes.fold(BASIS, |hash, byte| (hash ^ u128::from(byte)).wrapping_mul(PRIME));
        Self(hash & !(0xf << 76 | 0x3 << 62) | 0x8 << 76 | 0x2 << 62)
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = format!("{:032x}", self.0);
        write!(f, "{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
    }
}

impl FromStr for Uuid {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.replace('-', "");
        match u128::from_str_radix(&digits, 16) {
            Ok(number) if digits.len() == 32 && !digits.starts_with('+') => Ok(Self(number)),
            _ => Err(format!("{text:?} is not a UUID of 32 hexadecimal digits")),
        }
    }
}
