//! Tells a code object from a later one at the same address.
//!
//! Code that `exec` or a notebook's cell compiled is freed, and the next takes its place. So the
//! code type's destructor is wrapped, to count the deaths at each address.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

const BUCKETS: usize = 1 << 12;

static DEATHS: [AtomicU32; BUCKETS] = [const { AtomicU32::new(0) }; BUCKETS];
static DESTRUCTOR: AtomicUsize = AtomicUsize::new(0);

/// `pthread_exit` unwinds through it, when a weak reference's callback runs in a daemon thread.
type Destructor = unsafe extern "C-unwind" fn(usize);

/// Changes whenever a code object at this address dies, and now and then besides.
#[inline(always)]
pub fn generation(code: usize) -> u32 {
    bucket(code).load(Ordering::Relaxed)
}

#[inline(always)]
fn bucket(code: usize) -> &'static AtomicU32 {
    &DEATHS[(code >> 4) % BUCKETS]
}

/// # Safety
/// `slot` must be `tp_dealloc` of `PyCode_Type`, in a library that stays loaded. Call it once.
pub unsafe fn watch(slot: usize) {
    unsafe extern "C-unwind" fn destroy(code: usize) {
        bucket(code).fetch_add(1, Ordering::Relaxed);
        // SAFETY: it is the function that Python meant to call.
        unsafe {
            std::mem::transmute::<usize, Destructor>(DESTRUCTOR.load(Ordering::Acquire))(code)
        }
    }
    // SAFETY: a type object is writable, and this library is never unmapped.
    let slot = unsafe { AtomicUsize::from_ptr(std::ptr::with_exposed_provenance_mut(slot)) };
    DESTRUCTOR.store(slot.load(Ordering::Relaxed), Ordering::SeqCst);
    slot.store(destroy as Destructor as usize, Ordering::SeqCst);
}
