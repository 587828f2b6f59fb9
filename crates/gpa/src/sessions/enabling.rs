//! Choosing a session's counters.

use std::sync::Arc;

use gputally_core::{Error, SampleType, SessionState};

use super::listing::Listing;
use super::session::{self, Session};
use crate::boundary::Out;
use crate::handles::Handle;
use crate::status::{Outcome, Status};

/// The session, unless it has begun: GPUPerfAPI says so before it looks at the counter.
fn changeable(id: Handle) -> Outcome<Arc<Session>> {
    let session = session::get(id)?;
    match session.handle.state() {
        SessionState::NotStarted => Ok(session),
        _ => Err(Error::ChangeWhileRunning.into()),
    }
}

/// `GpaEnableCounter` and `GpaEnableCounterByName`. `index` gives the client's index.
pub fn enable(id: Handle, index: impl FnOnce(&Listing) -> Outcome<u32>) -> Outcome {
    let session = changeable(id)?;
    let sample_type = session.handle.sample_type();
    if sample_type == SampleType::Instructions {
        return Err(Error::WrongSampleType { sample_type, what: "counters" }.into());
    }
    Ok(session.handle.enable_index(session.listing.place(index(&session.listing)?)?)?)
}

/// `GpaDisableCounter` and `GpaDisableCounterByName`.
pub fn disable(id: Handle, index: impl FnOnce(&Listing) -> Outcome<u32>) -> Outcome {
    let session = changeable(id)?;
    Ok(session.handle.disable_index(session.listing.place(index(&session.listing)?)?)?)
}

/// `GpaEnableAllCounters`. If one is refused, the session keeps the counters that it had.
pub fn enable_all(id: Handle) -> Outcome {
    let Session { handle, listing, .. } = &*changeable(id)?;
    let before = handle.enabled();
    handle.disable_all()?;
    let all =
        (0..listing.len()).try_for_each(|index| Ok(handle.enable_index(listing.place(index)?)?));
    if all.is_err() {
        handle.disable_all()?;
        before.iter().try_for_each(|counter| handle.enable(counter.name()))?;
    }
    all
}

/// `GpaDisableAllCounters`.
pub fn disable_all(id: Handle) -> Outcome {
    Ok(session::get(id)?.handle.disable_all()?)
}

/// `GpaGetPassCount`.
pub fn pass_count(id: Handle, out: Out<u32>) -> Outcome {
    out.set(session::get(id)?.handle.pass_count()? as u32)
}

/// `GpaGetNumEnabledCounters`.
pub fn count(id: Handle, out: Out<u32>) -> Outcome {
    out.set(session::get(id)?.handle.enabled().len() as u32)
}

/// `GpaGetEnabledIndex`.
pub fn index_at(id: Handle, position: u32, out: Out<u32>) -> Outcome {
    let session = session::get(id)?;
    out.check()?;
    let (enabled, index) = (session.handle.enabled(), position as usize);
    let beyond = Error::IndexOutOfRange { what: "enabled counter", index, len: enabled.len() };
    out.set(session.listing.index_of(enabled.get(index).ok_or(beyond)?)?)
}

/// `GpaIsCounterEnabled`, which says no with `CounterNotFound`.
pub fn is_enabled(id: Handle, index: u32) -> Outcome {
    let Session { handle, listing, .. } = &*session::get(id)?;
    let counter = listing.place(index).ok().and_then(|place| handle.catalog().get(place).ok());
    match counter.is_some_and(|counter| handle.is_enabled(&counter)) {
        true => Ok(()),
        false => {
            Err(Status::CounterNotFound.because(format_args!("counter {index} is not enabled")))
        }
    }
}
