//! A number together with how it is known, so that a silent 0 cannot be written.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// How a measured number is known, from the most to the least trustworthy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Quality {
    /// Counted for this work alone.
    Exact,
    /// Attributed from a stream of samples, or estimated from some of the calls.
    Sampled,
    /// Other work overlapped it, or another process used the device.
    Shared,
}

impl fmt::Display for Quality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Exact => "exact",
            Self::Sampled => "sampled",
            Self::Shared => "shared",
        })
    }
}

/// A counter's value, or the reason why there is none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Value {
    /// A number, and how it is known.
    Measured(f64, Quality),
    /// Not measured, for this reason.
    Unavailable(Arc<str>),
}

impl Value {
    /// A number counted for this work alone.
    pub fn exact(number: f64) -> Self {
        Self::Measured(number, Quality::Exact)
    }

    /// No number, for this reason.
    pub fn unavailable(reason: impl Into<Arc<str>>) -> Self {
        Self::Unavailable(reason.into())
    }

    /// The number, if there is one.
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Measured(number, _) => Some(*number),
            Self::Unavailable(_) => None,
        }
    }

    /// How the number is known, if there is one.
    pub fn quality(&self) -> Option<Quality> {
        match self {
            Self::Measured(_, quality) => Some(*quality),
            Self::Unavailable(_) => None,
        }
    }

    /// Why there is no number, if there is none.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Measured(..) => None,
            Self::Unavailable(reason) => Some(reason),
        }
    }
}

/// A number as a driver gives it. Counts stay exact over all 64 bits.
#[derive(Clone, Debug, PartialEq)]
pub enum Raw {
    /// A whole number.
    Count(u64),
    /// Any other number.
    Real(f64),
    /// Not measured, for this reason.
    Missing(Arc<str>),
}

impl Raw {
    /// The number, or NaN if it is missing.
    #[inline]
    pub fn to_f64(&self) -> f64 {
        match self {
            // A signed number converts in one instruction, and an unsigned one in several.
            Self::Count(count @ ..0x8000_0000_0000_0000) => count.cast_signed() as f64,
            Self::Count(count) => *count as f64,
            Self::Real(number) => *number,
            Self::Missing(_) => f64::NAN,
        }
    }

    /// This number as a value that is known with `quality`.
    pub fn into_value(self, quality: Quality) -> Value {
        match self {
            Self::Missing(reason) => Value::Unavailable(reason),
            number => Value::Measured(number.to_f64(), quality),
        }
    }
}
