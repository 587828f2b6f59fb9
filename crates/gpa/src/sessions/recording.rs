//! Command lists and samples.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use gputally_core::{Error, ListHandle, ListKind, SampleId, SessionState};

use super::library;
use super::session::{self, Session};
use crate::boundary::{In, Out, null};
use crate::handles::{Handle, Registry};
use crate::status::{Outcome, Status};

static LISTS: Registry<List> = Registry::new("command list", Status::CommandListNotFound);

struct List {
    handle: ListHandle,
    session: Arc<Session>,
    pass: u32,
    open: AtomicBool,
    /// How many samples were begun on it, which bounds the ids that a copy may be given.
    samples: AtomicUsize,
}

fn get(id: Handle) -> Outcome<Arc<List>> {
    library::check_initialized()?;
    LISTS.get(id)
}

/// Makes the ids of a session's lists stale.
pub fn forget_lists(session: &Arc<Session>) {
    LISTS.remove_if(|list| Arc::ptr_eq(&list.session, session));
}

/// Whether a list of this pass is still being recorded.
pub fn has_open_list(session: &Arc<Session>, pass: u32) -> bool {
    LISTS.any(|it| Arc::ptr_eq(&it.session, session) && it.pass == pass && it.open.load(Relaxed))
}

/// `GpaBeginCommandList`.
pub fn begin_list(
    id: Handle,
    pass: u32,
    commands: *mut c_void,
    kind: u32,
    out: Out<Handle>,
) -> Outcome {
    let session = session::get(id)?;
    if session.handle.state() == SessionState::NotStarted {
        return Err(Error::SessionNotStarted.into());
    }
    let kind = list_kind(&session, commands, kind)?;
    if LISTS.peek(out.get()?).is_some_and(|list| list.open.load(Relaxed)) {
        let reason = "the id that would be overwritten is of a list that is open: end it first";
        return Err(Status::CommandListAlreadyStarted.because(reason));
    }
    let handle = match session.handle.begin_list(pass as usize, commands as u64, kind) {
        Err(error @ Error::IndexOutOfRange { .. }) => return Err(Status::Failed.because(error)),
        begun => begun?,
    };
    out.set(LISTS.insert(List { handle, session, pass, open: true.into(), samples: 0.into() }))
}

/// Checks a command list against its `GpaCommandListType`.
fn list_kind(session: &Session, commands: *mut c_void, kind: u32) -> Outcome<ListKind> {
    let invalid = |reason: &str| Err(Status::InvalidParameter.because(reason));
    match (session.context.native.has_command_lists, commands.is_null(), kind) {
        (_, _, 3..) => invalid("the command list's type is not one of GpaCommandListType"),
        (false, true, 0) | (true, false, 1) => Ok(ListKind::Primary),
        (false, ..) => invalid("this API has no command lists: pass null and kGpaCommandListNone"),
        (true, true, _) => Err(null("the command list")),
        (true, false, 0) => invalid("the command list must be primary or secondary"),
        (true, false, _) => Ok(ListKind::Secondary),
    }
}

/// `GpaEndCommandList`.
pub fn end_list(id: Handle) -> Outcome {
    let list = get(id)?;
    match list.handle.end() {
        Err(error @ Error::ListAlreadyEnded) => Err(Status::CommandListAlreadyEnded.because(error)),
        ended => Ok(ended.inspect(|()| list.open.store(false, Relaxed))?),
    }
}

/// `GpaBeginSample`.
pub fn begin_sample(sample: u32, id: Handle) -> Outcome {
    let list = get(id)?;
    list.handle.begin_sample(SampleId(sample))?;
    list.samples.fetch_add(1, Relaxed);
    Ok(())
}

/// `GpaEndSample`.
pub fn end_sample(id: Handle) -> Outcome {
    Ok(get(id)?.handle.end_sample()?)
}

/// `GpaContinueSampleOnCommandList`. GPUPerfAPI has none for an implicit list. Here it works, and
/// only a misuse gets GPUPerfAPI's answer.
pub fn continue_sample(sample: u32, id: Handle) -> Outcome {
    let list = get(id)?;
    list.handle.continue_sample(SampleId(sample)).map_err(|error| {
        match list.session.context.native.has_command_lists {
            true => error.into(),
            false => Status::ApiNotSupported.because(error),
        }
    })
}

/// `GpaCopySecondarySamples`.
pub fn copy_samples(secondary: Handle, primary: Handle, count: u32, ids: In<u32>) -> Outcome {
    let (secondary, primary) = (get(secondary)?, get(primary)?);
    if !primary.session.context.native.has_command_lists {
        return Err(Status::ApiNotSupported.because("this API has no secondary command lists"));
    }
    // A wrong count is refused before that many ids are read.
    let (given, samples) = (count as usize, secondary.samples.load(Relaxed));
    if given > samples {
        return Err(Error::WrongCopyCount { given, samples }.into());
    }
    let ids: Vec<_> = ids.all(given)?.into_iter().map(SampleId).collect();
    Ok(primary.handle.copy_samples(&secondary.handle, &ids)?)
}
