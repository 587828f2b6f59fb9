//! Finds the rare work in a buffer that is being recorded without queries.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::BindPoint;

/// What tells one row and line from another, in hashes.
#[derive(Default)]
pub struct Sites {
    /// Of each open label, with those around it.
    labels: Vec<u64>,
    pipelines: [Option<u64>; 4],
    latest: u64,
    seen: FxHashSet<u64>,
}

impl Sites {
    pub fn begin_label(&mut self, name: &str) {
        self.labels.push(FxBuildHasher.hash_one((self.labels.last(), name)));
    }

    pub fn end_label(&mut self) {
        self.labels.pop();
    }

    pub fn bind(&mut self, point: BindPoint, pipeline: Option<u64>) {
        self.pipelines[point as usize] = pipeline;
    }

    /// The site of what is recorded next, unless this buffer has had it before.
    #[inline]
    pub fn new_site(&mut self, point: Option<BindPoint>, what: impl Hash) -> Option<u64> {
        let pipeline = point.map(|point| self.pipelines[point as usize]);
        let site = FxBuildHasher.hash_one((self.labels.last(), pipeline, what));
        (std::mem::replace(&mut self.latest, site) != site && self.seen.insert(site))
            .then_some(site)
    }
}
