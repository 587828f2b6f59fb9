//! A session's life.

use std::sync::Arc;

use gputally_core::{Error, SampleType, SessionHandle, SessionState};
use parking_lot::Mutex;

use super::context::{self, Context};
use super::listing::Listing;
use super::streams::OpenCapture;
use super::{library, recording};
use crate::boundary::Out;
use crate::client::Client;
use crate::handles::{Handle, Registry};
use crate::stamp::Release;
use crate::status::{Outcome, Status};

/// `GpaSessionSampleType`, by value. The 3.x family has only the first.
const SAMPLE_TYPES: [SampleType; 4] = [
    SampleType::Discrete,
    SampleType::Streaming,
    SampleType::Instructions,
    SampleType::StreamingAndInstructions,
];

static SESSIONS: Registry<Session> = Registry::new("session", Status::SessionNotFound);

/// A session.
pub struct Session {
    /// The stream or trace that has begun and not ended.
    pub capture: Mutex<Option<OpenCapture>>,
    /// Its state.
    pub handle: SessionHandle,
    /// The counters that it can enable.
    pub listing: Arc<Listing>,
    /// Its context.
    pub context: Arc<Context>,
}

/// The session with this id.
pub fn get(id: Handle) -> Outcome<Arc<Session>> {
    library::check_initialized()?;
    SESSIONS.get(id)
}

/// `GpaCreateSession`.
pub fn create(client: Client, id: Handle, sample_type: u32, out: Out<Handle>) -> Outcome {
    let context = context::get(id)?;
    let known = if client.release() < Release(4, 0) { &SAMPLE_TYPES[..1] } else { &SAMPLE_TYPES };
    let sample_type = *known.get(sample_type as usize).ok_or_else(|| {
        Status::InvalidParameter.because(format_args!("{sample_type} is no sample type"))
    })?;
    out.check()?;
    let handle = context.native.device.create_session(sample_type);
    let handle = handle.map_err(|error| Status::IncompatibleSampleTypes.because(error))?;
    let listing = context.listing(sample_type)?;
    out.set(SESSIONS.insert(Session { capture: Mutex::new(None), handle, listing, context }))
}

/// `GpaDeleteSession`.
pub fn delete(id: Handle) -> Outcome {
    library::check_initialized()?;
    clear(&SESSIONS.remove(id)?);
    Ok(())
}

/// Deletes the sessions that pass `test`.
pub fn delete_if(test: impl Fn(&Session) -> bool) {
    SESSIONS.remove_if(test).iter().for_each(clear);
}

/// `GpaBeginSession`.
pub fn begin(id: Handle) -> Outcome {
    let handle = &get(id)?.handle;
    // The ABI cannot mark a bound as one. Where this is refused, so is the beginning.
    let _ = handle.configure(|settings| settings.without_bounds = true);
    Ok(handle.begin()?)
}

/// `GpaEndSession`.
pub fn end(id: Handle) -> Outcome {
    Ok(get(id)?.handle.end()?)
}

/// `GpaResetSession`.
pub fn reset(id: Handle) -> Outcome {
    clear(&get(id)?);
    Ok(())
}

/// `GpaAbortSession`: ends the session if it is whole. If not, drops its samples, and keeps its
/// counters and settings so that it can begin again.
pub fn abort(id: Handle) -> Outcome {
    let session = get(id)?;
    let handle = &session.handle;
    if handle.state() != SessionState::Running {
        return Err(Error::SessionNotStarted.into());
    }
    if handle.end().is_err() {
        let (counters, settings) = (handle.enabled(), handle.settings());
        clear(&session);
        handle.configure(|own| *own = settings)?;
        counters.iter().try_for_each(|counter| handle.enable(counter.name()))?;
    }
    Ok(())
}

fn clear(session: &Arc<Session>) {
    recording::forget_lists(session);
    session.capture.lock().take();
    session.handle.reset();
}
