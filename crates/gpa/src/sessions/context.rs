//! Contexts: opening and closing a device.

use std::sync::Arc;

use gputally_core::{ClockMode, Device, SampleType};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::listing::{Listing, Shown};
use super::{library, session};
use crate::boundary::{In, Out, null};
use crate::handles::{Handle, Registry};
use crate::logging::{Level, log};
use crate::native::{self, Native};
use crate::status::{Outcome, Status};

const HIDE_DERIVED: u32 = 0x01;
const SHOW_HARDWARE: u32 = 0x80;
const CLOCK_FLAGS: [(u32, ClockMode); 4] = [
    (0x08, ClockMode::Default),
    (0x10, ClockMode::Peak),
    (0x20, ClockMode::MinMemory),
    (0x40, ClockMode::MinEngine),
];

static CONTEXTS: Registry<Context> = Registry::new("context", Status::ContextNotFound);
/// Held while a context opens, so that two threads cannot both open one device.
static OPENING: Mutex<()> = Mutex::new(());

/// An open context.
pub struct Context {
    /// The device.
    pub native: Native,
    identity: usize,
    shown: Shown,
    listings: Mutex<FxHashMap<SampleType, Arc<Listing>>>,
}

impl Context {
    /// The counters that the client sees in samples of this type.
    pub fn listing(&self, sample_type: SampleType) -> Outcome<Arc<Listing>> {
        let catalog = self.native.device.catalog(sample_type)?;
        let list = || Arc::new(Listing::new(catalog, self.shown));
        Ok(Arc::clone(self.listings.lock().entry(sample_type).or_insert_with(list)))
    }
}

/// The context with this id.
pub fn get(id: Handle) -> Outcome<Arc<Context>> {
    library::check_initialized()?;
    CONTEXTS.get(id)
}

/// `GpaOpenContext`.
pub fn open(api_context: In<u8>, flags: u32, out: Out<Handle>) -> Outcome {
    library::check_initialized()?;
    if api_context.pointer().is_null() {
        return Err(null("the API's context"));
    }
    out.check()?;
    let clock_mode = clock_mode(flags)?;
    let identity = native::identity(api_context)?;

    let opening = OPENING.lock();
    if CONTEXTS.any(|open| open.identity == identity) {
        return Err(Status::ContextAlreadyOpen.because("this device has an open context already"));
    }
    let native = native::open(api_context, flags)?;
    let (device, notice) = (native.device.clone(), native.notice);
    let shown = Shown { derived: flags & HIDE_DERIVED == 0, hardware: flags & SHOW_HARDWARE != 0 };
    let id = CONTEXTS.insert(Context { native, identity, shown, listings: Mutex::default() });
    drop(opening);

    notice.inspect(|notice| log(Level::Message, notice));
    set_clocks(&device, clock_mode);
    out.set(id)
}

fn clock_mode(flags: u32) -> Outcome<ClockMode> {
    let mut named = CLOCK_FLAGS.iter().filter(|(flag, _)| flags & flag != 0);
    match (named.next(), named.next()) {
        (None, _) => Ok(ClockMode::Profiling),
        (Some((_, mode)), None) => Ok(*mode),
        _ => Err(Status::InvalidParameter.because("the flags name more than one clock mode")),
    }
}

/// Counters are worth having at any clock rate, so a failure is only told.
fn set_clocks(device: &Device, mode: ClockMode) {
    if mode != ClockMode::Default
        && let Err(error) = device.set_clock_mode(mode)
    {
        log(Level::Message, format_args!("the clocks were not set to {mode:?} mode: {error}"));
    }
}

/// `GpaCloseContext`: deletes its sessions too.
pub fn close(id: Handle) -> Outcome {
    library::check_initialized()?;
    let context = CONTEXTS.remove(id)?;
    session::delete_if(|session| Arc::ptr_eq(&session.context, &context));
    Ok(())
}

/// Closes every context.
pub fn close_all() {
    session::delete_if(|_| true);
    CONTEXTS.remove_if(|_| true);
}
