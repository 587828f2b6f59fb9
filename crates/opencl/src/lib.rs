//! Counter sessions for OpenCL, on one command queue.
//!
//! This crate is internal: programs use it as `gputally::opencl`.

mod backend;
#[doc(hidden)]
pub mod cl;
#[doc(hidden)]
pub mod clock;
mod device;

use std::ffi::c_void;
use std::ops::Deref;

use gputally_core::backend::WithStream;
use gputally_core::{Api, Error, Result, vendor};
use gputally_nvidia::stream_source;

pub use device::DeviceInfo;
#[doc(hidden)]
pub use device::{Listed, devices};

use backend::QueueBackend;
use cl::{Handle, Object, Table};

/// OpenCL. A context's one command list is its queue, so it is named by `()`.
pub struct OpenCl(());

impl Api for OpenCl {
    type Commands = ();

    fn raw((): ()) -> u64 {
        0
    }
}

/// A command queue, open for counting.
///
/// A sample lies between two barriers, so on an out-of-order queue it keeps its commands apart
/// from the others. The queue need not have been made with profiling. On NVIDIA, streaming samples
/// have the hardware's counters.
pub struct Context {
    context: gputally_core::Context<OpenCl>,
    info: DeviceInfo,
}

impl Context {
    /// Opens a queue of OpenCL 1.2 or later, and keeps a reference to it.
    ///
    /// # Safety
    /// `queue` is a `cl_command_queue` that was made through the system's OpenCL loader, or null.
    pub unsafe fn open(queue: *mut c_void) -> Result<Self> {
        if queue.is_null() {
            return Err(Error::BadSetting("the queue is null: pass a cl_command_queue".into()));
        }
        // SAFETY: by the contract; the back end takes a reference of its own.
        let queue = unsafe { Object::new(Table::system()?, Handle(queue as usize)) };
        let backend = QueueBackend::new(queue)?;
        let info = DeviceInfo::read(queue.device()?)?;
        let context = match info.uuid.filter(|_| info.vendor_id == vendor::NVIDIA) {
            Some(uuid) => {
                gputally_core::Context::new(WithStream { backend, source: stream_source(uuid) })
            }
            None => gputally_core::Context::new(backend),
        };
        Ok(Self { context, info })
    }

    /// The device and driver.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }
}

impl Deref for Context {
    type Target = gputally_core::Context<OpenCl>;

    fn deref(&self) -> &Self::Target {
        &self.context
    }
}
