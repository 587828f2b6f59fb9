//! Statics that begin anew in a forked child, where the parent's locks may be held for ever.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::platform;

/// A value that each process makes at its first use, and never drops.
pub struct PerProcess<T> {
    /// With the generation that made it.
    current: AtomicPtr<(u32, T)>,
    shared: PhantomData<T>,
}

impl<T: Default + Sync + 'static> PerProcess<T> {
    pub const fn new() -> Self {
        Self { current: AtomicPtr::new(ptr::null_mut()), shared: PhantomData }
    }

    pub fn get(&self) -> &'static T {
        loop {
            let current = self.current.load(Ordering::Acquire);
            // SAFETY: it is null, or a box that was leaked below.
            match unsafe { current.as_ref() } {
                Some((generation, value)) if *generation == platform::generation() => return value,
                _ => platform::watch_forks(),
            }
            let new = Box::into_raw(Box::new((platform::generation(), T::default())));
            // A thread that loses this race leaks one empty value.
            let _ =
                self.current.compare_exchange(current, new, Ordering::AcqRel, Ordering::Acquire);
        }
    }
}
