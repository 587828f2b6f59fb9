//! The client's logging callback.

use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;

use crate::status::{Outcome, Status};

/// `GpaLoggingCallbackPtrType`.
pub type Callback = Option<extern "C" fn(u32, *const c_char)>;

/// The bits of `GpaLoggingType` that are ever sent.
#[derive(Clone, Copy)]
pub enum Level {
    /// A refused call.
    Error = 1,
    /// Something that the user should know, in a call that succeeded.
    Message = 2,
    /// Each call that is entered.
    Trace = 4,
}

static CALLBACK: Mutex<Callback> = Mutex::new(None);
/// Apart from the callback, so that a call that logs nothing takes no lock.
static LEVELS: AtomicU32 = AtomicU32::new(0);

/// `GpaRegisterLoggingCallback`.
pub fn register(levels: u32, callback: Callback) -> Outcome {
    if callback.is_none() && levels != 0 {
        return Err(Status::NullPointer.because("the callback is null, but logging is asked for"));
    }
    *CALLBACK.lock() = callback;
    LEVELS.store(levels, Ordering::Relaxed);
    log(Level::Message, concat!("gputally ", env!("CARGO_PKG_VERSION"), " serves GPUPerfAPI"));
    Ok(())
}

/// Sends a line to the client. The callback may call the library, so hold no lock here.
pub fn log(level: Level, line: impl Display) {
    if LEVELS.load(Ordering::Relaxed) & level as u32 == 0 {
        return;
    }
    let Some(callback) = *CALLBACK.lock() else { return };
    // RenderDoc uses the line as a printf format.
    callback(level as u32, c_string(&line.to_string().replace('%', " percent ")).as_ptr());
}

/// For a refusal that comes before a client can register its callback.
pub fn print_unless_heard(line: impl Display) {
    if LEVELS.load(Ordering::Relaxed) & Level::Error as u32 == 0 {
        let _ = writeln!(io::stderr(), "gputally: {line}");
    }
}

/// Text for a C client, which would take a NUL for its end.
pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}
