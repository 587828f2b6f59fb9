//! Translates one file's ids into the run's.

use std::hash::Hash;

use gputally_spool::{BundleId, DeviceId, MetricId, ScopeId, WorkId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A record uses an id that its file has not declared, or a number that cannot be.
pub(super) struct Senseless;

#[derive(Serialize, Deserialize)]
pub(super) struct Places<K: Hash + Eq>(FxHashMap<K, usize>);

impl<K: Hash + Eq> Default for Places<K> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Hash + Eq> Places<K> {
    pub fn declare(&mut self, id: K, place: usize) {
        self.0.insert(id, place);
    }

    #[inline]
    pub fn find(&self, id: K) -> Result<usize, Senseless> {
        self.0.get(&id).copied().ok_or(Senseless)
    }

    #[inline]
    pub fn find_if_any(&self, id: Option<K>) -> Result<Option<usize>, Senseless> {
        id.map(|id| self.find(id)).transpose()
    }

    #[inline]
    pub fn find_each<T>(
        &self,
        values: impl IntoIterator<Item = (K, T)>,
    ) -> Result<Vec<(usize, T)>, Senseless> {
        let mut found = Vec::new();
        for (id, value) in values {
            found.push((self.find(id)?, value));
        }
        Ok(found)
    }

    pub fn all(&self) -> impl Iterator<Item = usize> {
        self.0.values().copied()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ids {
    pub devices: Places<DeviceId>,
    pub metrics: Places<MetricId>,
    pub works: Places<WorkId>,
    pub scopes: Places<ScopeId>,
    pub bundles: Places<BundleId>,
}
