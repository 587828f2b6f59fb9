//! What a draw or a dispatch runs, whatever labels it has.

use serde::{Deserialize, Serialize};

/// A pipeline or a program. For work that runs none, such as a copy, it names the command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pipeline {
    /// A hash of the rest, by which [`Resources::pipeline`](super::Resources::pipeline) knows it.
    pub key: u64,
    /// What its row is called outside any label.
    pub name: String,
    /// Its shaders, in the order of their stages.
    pub shaders: Vec<Shader>,
}

/// One stage of a [`Pipeline`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shader {
    /// As source files' names end: `vert`, `frag`, `comp` and so on.
    pub stage: String,
    /// Its entry point.
    pub entry: String,
    /// A hash of its code, the same in every run.
    pub hash: u64,
}
