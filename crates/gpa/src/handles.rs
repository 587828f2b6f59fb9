//! The opaque ids that clients hold. An id is a number that is never followed as a pointer and
//! never given out twice, so a stale or foreign one is simply not found.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::boundary::null;
use crate::status::{Outcome, Status};

/// `GpaContextId`, `GpaSessionId`, `GpaCommandListId` or `GpaCounterContext`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(usize);

impl Handle {
    fn fresh() -> Self {
        // A random start keeps apart the ids of two copies of the library in one process.
        static NEXT: LazyLock<AtomicUsize> =
            LazyLock::new(|| AtomicUsize::new(RandomState::new().hash_one(0) as usize >> 8 << 4));
        Self(NEXT.fetch_add(16, Ordering::Relaxed) + 16)
    }
}

/// The live objects of one kind.
pub struct Registry<T> {
    kind: &'static str,
    not_found: Status,
    objects: RwLock<FxHashMap<Handle, Arc<T>>>,
}

impl<T> Registry<T> {
    /// An empty registry that refuses an unknown `kind` of id with `not_found`.
    pub const fn new(kind: &'static str, not_found: Status) -> Self {
        Self { kind, not_found, objects: RwLock::new(FxHashMap::with_hasher(FxBuildHasher)) }
    }

    /// Gives `object` an id.
    pub fn insert(&self, object: T) -> Handle {
        let handle = Handle::fresh();
        self.objects.write().insert(handle, Arc::new(object));
        handle
    }

    /// The object with this id.
    pub fn get(&self, handle: Handle) -> Outcome<Arc<T>> {
        self.or_refuse(handle, self.peek(handle))
    }

    /// The object with this id, if there is one.
    pub fn peek(&self, handle: Handle) -> Option<Arc<T>> {
        self.objects.read().get(&handle).cloned()
    }

    /// Makes the id stale, and returns its object.
    pub fn remove(&self, handle: Handle) -> Outcome<Arc<T>> {
        let found = self.objects.write().remove(&handle);
        self.or_refuse(handle, found)
    }

    /// Whether any object passes `test`.
    pub fn any(&self, test: impl Fn(&T) -> bool) -> bool {
        self.objects.read().values().any(|object| test(object))
    }

    /// Makes stale the ids of the objects that pass `test`, and returns those objects.
    pub fn remove_if(&self, test: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        self.objects.write().extract_if(|_, object| test(object)).map(|(_, it)| it).collect()
    }

    fn or_refuse(&self, handle: Handle, found: Option<Arc<T>>) -> Outcome<Arc<T>> {
        found.ok_or_else(|| match handle {
            Handle(0) => null(&format!("the {} id", self.kind)),
            Handle(id) => self
                .not_found
                .because(format_args!("{id:#x} is not a live {} of this library", self.kind)),
        })
    }
}
