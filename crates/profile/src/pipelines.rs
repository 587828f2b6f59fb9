//! The pipelines and programs that rows ran, and the code of their shaders where it was kept.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Pipeline, Row};

/// Those of one or more profiles.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Pipelines {
    /// By [`Pipeline::key`].
    pub by_key: BTreeMap<u64, Pipeline>,
    /// SPIR-V or source text, by [`Shader::hash`](crate::Shader::hash).
    pub code: BTreeMap<u64, Arc<[u8]>>,
}

impl Pipelines {
    /// What a row ran, unless it ran several.
    pub fn of(&self, row: &Row) -> Option<&Pipeline> {
        self.by_key.get(&row.resources.pipeline?)
    }

    /// Those that these rows ran, so that a profile of a window holds no other shaders.
    pub fn used_by(&self, rows: &[Row]) -> Self {
        let by_key: BTreeMap<_, _> =
            rows.iter().filter_map(|row| self.of(row)).map(|it| (it.key, it.clone())).collect();
        let hashes = by_key.values().flat_map(|it| &it.shaders).map(|shader| shader.hash);
        let code = hashes.filter_map(|hash| Some((hash, self.code.get(&hash)?.clone()))).collect();
        Self { by_key, code }
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        self.by_key.extend(other.by_key.clone());
        self.code.extend(other.code.clone());
    }
}
