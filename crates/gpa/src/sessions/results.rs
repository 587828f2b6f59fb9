//! Polling a session, and reading its samples.

use std::time::Duration;

use gputally_core::{Counter, Error, Raw, Results, SampleId, SampleType, ZeroDivision};

use super::session::{self, Session};
use super::{recording, streams};
use crate::boundary::Out;
use crate::client::Client;
use crate::describe::result_bits;
use crate::handles::Handle;
use crate::status::{Outcome, Refusal, Status};

/// How long GPUPerfAPI waits for results.
const TIMEOUT: Duration = Duration::from_secs(5);

/// `GpaGetSampleCount`.
pub fn sample_count(id: Handle, out: Out<u32>) -> Outcome {
    match session::get(id)?.handle.sample_count() {
        Err(Error::SessionNotStarted) => out.set(0),
        count => out.set(count? as u32),
    }
}

/// `GpaGetSampleId`.
pub fn sample_id(id: Handle, position: u32, out: Out<u32>) -> Outcome {
    out.set(session::get(id)?.handle.sample_id(position as usize).map_err(no_such_sample)?.0)
}

fn no_such_sample(error: Error) -> Refusal {
    match error {
        Error::SessionNotStarted | Error::IndexOutOfRange { .. } => {
            Status::SampleNotFound.because(error)
        }
        other => other.into(),
    }
}

/// `GpaIsPassComplete`.
pub fn is_pass_complete(id: Handle, pass: u32) -> Outcome {
    let session = session::get(id)?;
    match session.handle.is_pass_complete(pass as usize)? {
        false if recording::has_open_list(&session, pass) => {
            Err(Error::ListNotEnded { pass: pass as usize }.into())
        }
        complete => ready_if(complete),
    }
}

/// `GpaIsSessionComplete`.
pub fn is_complete(id: Handle) -> Outcome {
    ready_if(session::get(id)?.handle.poll()?.is_some())
}

fn ready_if(ready: bool) -> Outcome {
    ready.then_some(()).ok_or_else(|| Status::ResultNotReady.because(""))
}

/// `GpaGetSampleResultSize`.
pub fn size(client: Client, id: Handle, sample: u32, out: Out<usize>) -> Outcome {
    let session = session::get(id)?;
    out.check()?;
    if session.handle.sample_type() != SampleType::Discrete {
        return out.set(streams::sample_bytes(client, &session, SampleId(sample))?.len());
    }
    match session.handle.check_sample(SampleId(sample)) {
        Ok(()) | Err(Error::SampleInSecondaryList(_)) => out.set(discrete_size(&session)?),
        Err(error) => Err(no_such_sample(error)),
    }
}

fn discrete_size(session: &Session) -> Outcome<usize> {
    Ok(size_of::<u64>() * session.handle.plan()?.counters().len())
}

/// `GpaGetSampleResult`.
pub fn get(client: Client, id: Handle, sample: u32, room: usize, out: Out<u8>) -> Outcome {
    let (session, sample) = (session::get(id)?, SampleId(sample));
    out.check()?;
    if session.handle.sample_type() != SampleType::Discrete {
        return hand_over(&streams::sample_bytes(client, &session, sample)?, room, out);
    }
    session.handle.check_sample(sample).map_err(no_such_sample)?;
    check_room(room, discrete_size(&session)?)?;

    let results = wait(&session, sample)?;
    let numbers = results.sample(sample)?.numbers(ZeroDivision::Zero);
    let values = || results.plan().counters().iter().zip(&numbers);
    let bits = values().map(|(counter, value)| result_bits(counter, value, client.release()));
    out.at(0).set_all(&bits.collect::<Vec<_>>())?;
    values().try_for_each(|(counter, value)| check_measured(counter, value))
}

/// The results, once it is known that they will hold this sample.
pub fn wait(session: &Session, sample: SampleId) -> Outcome<Results> {
    session.handle.check_sample(sample).map_err(no_such_sample)?;
    Ok(session.handle.wait(TIMEOUT)?)
}

/// The ABI cannot mark one value as missing, so the call fails, with the other values written.
pub fn check_measured(counter: &Counter, value: &Raw) -> Outcome {
    let Raw::Missing(reason) = value else { return Ok(()) };
    let name = counter.gpa_name().unwrap_or(counter.name());
    Err(Status::ReadingSampleResult.because(format_args!("{name} was not measured: {reason}")))
}

/// Copies a result into the client's buffer of `room` bytes.
pub fn hand_over(bytes: &[u8], room: usize, out: Out<u8>) -> Outcome {
    check_room(room, bytes.len())?;
    out.set_all(bytes)
}

fn check_room(room: usize, needed: usize) -> Outcome {
    if room < needed {
        let reason = format_args!("the result has {needed} bytes, and the buffer {room}");
        return Err(Status::ReadingSampleResult.because(reason));
    }
    Ok(())
}
