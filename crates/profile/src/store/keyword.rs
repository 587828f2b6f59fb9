//! The words that stand for enumerations in the file and in reports. They never change.

use crate::{Api, MarkKind, Mode, Quality, WorkKind};

/// A value with a fixed, lower-case word.
pub trait Keyword: Copy + PartialEq + 'static {
    /// Each value and its word.
    const WORDS: &[(Self, &str)];

    /// Its word.
    fn keyword(self) -> &'static str {
        Self::WORDS.iter().find(|(value, _)| *value == self).map_or("unknown", |(_, word)| word)
    }

    /// The value that a word stands for.
    fn from_keyword(text: &str) -> Option<Self> {
        Self::WORDS.iter().find(|(_, word)| *word == text).map(|&(value, _)| value)
    }
}

impl Keyword for Api {
    const WORDS: &[(Self, &str)] = &[
        (Self::Cuda, "cuda"),
        (Self::Vulkan, "vulkan"),
        (Self::OpenCl, "opencl"),
        (Self::OpenGl, "opengl"),
        (Self::Hip, "hip"),
    ];
}

impl Keyword for Mode {
    const WORDS: &[(Self, &str)] = &[
        (Self::Sampled, "sampled"),
        (Self::Exact, "exact"),
        (Self::Light, "light"),
        (Self::Instructions, "instructions"),
    ];
}

impl Keyword for Quality {
    const WORDS: &[(Self, &str)] =
        &[(Self::Exact, "exact"), (Self::Sampled, "sampled"), (Self::Shared, "shared")];
}

impl Keyword for WorkKind {
    const WORDS: &[(Self, &str)] = &[
        (Self::Draw, "draw"),
        (Self::Dispatch, "dispatch"),
        (Self::Kernel, "kernel"),
        (Self::Copy, "copy"),
        (Self::Other, "other"),
        (Self::Region, "region"),
    ];
}

impl Keyword for MarkKind {
    const WORDS: &[(Self, &str)] =
        &[(Self::Frame, "frame"), (Self::Submission, "submission"), (Self::Setup, "setup")];
}
