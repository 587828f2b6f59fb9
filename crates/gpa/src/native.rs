//! Opening a context on each API. Nothing else in this crate knows one API from another.

use gputally_core::Device;

use crate::boundary::In;
use crate::sessions::device::Facts;
use crate::stamp::Library;
use crate::status::{Outcome, Status};

/// An open device.
pub struct Native {
    /// Its sessions come from here.
    pub device: Device,
    /// What the client may ask about it.
    pub facts: Facts,
    /// Whether the client names its command lists. If not, there is one implicit list.
    pub has_command_lists: bool,
}

/// What tells the client's devices apart, given what it passed to `GpaOpenContext`.
pub fn identity(native: In<u8>) -> Outcome<usize> {
    Ok(native.pointer() as usize)
}

/// Opens what the client passed to `GpaOpenContext`, on the API that this copy was written for.
pub fn open(_native: In<u8>, _flags: u32) -> Outcome<Native> {
    match crate::release::library() {
        Some(Library::OpenGl) => opengl(),
        _ => Err(Status::ApiNotSupported.because(
            "this library has no sessions: use one that `gputally gpa` wrote for the API",
        )),
    }
}

/// As in GPUPerfAPI, it is the current context that counts, whatever handle was passed.
fn opengl() -> Outcome<Native> {
    let context = gputally_opengl::Context::open()?;
    let info = context.info();
    let mut facts = Facts::new(&info.name, info.vendor_id, info.device_id);
    if let Some((gpu, revision)) = &info.amd {
        facts = facts.of_chip(gpu, *revision);
    }
    Ok(Native { device: context.device().clone(), facts, has_command_lists: false })
}
