//! What can be wrong with a question.

/// A question that has no answer. A kernel that cannot launch is an answer, not an error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No architecture or product has this name.
    #[error("unknown target {name:?}; the nearest are {}", near.join(", "))]
    #[non_exhaustive]
    UnknownTarget {
        /// The name that was asked for.
        name: String,
        /// Known names that resemble it, the nearest first.
        near: Vec<&'static str>,
    },
    /// An input has no meaning, at all or on this target. The text names it and the fix.
    #[error("{0}")]
    Input(String),
    /// A kernel in a relocatable cubin needs what only the device linker adds to its resources.
    #[error("its resources are not known before linking, as {0}; list the linked program")]
    Unlinked(String),
}
