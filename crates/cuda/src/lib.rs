//! Counter sessions for CUDA.
//!
//! A sample holds all work that the context is given while it is open, on any stream. Its ends wait
//! for that work, so keep kernels that wait for one another within one sample.

#![forbid(unsafe_code)]

mod backend;
mod discrete;
mod instructions;
mod times;

use std::ops::Deref;
use std::sync::Arc;

use gputally_core::backend::WithStream;
use gputally_core::{Api, Device, Error, Result};
use gputally_nvidia::{Driver, Gpu, stream_source};

use backend::CudaBackend;

/// The CUDA API. A context has one implicit command list, so `command_list` takes `()`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Cuda;

impl Api for Cuda {
    type Commands = ();

    fn raw((): ()) -> u64 {
        0
    }
}

/// One CUDA context, open for counting. It must be current wherever a session is recorded, and
/// must not be destroyed before this and its sessions are dropped.
pub struct Context {
    context: gputally_core::Context<Cuda>,
    backend: Arc<CudaBackend>,
}

impl Context {
    /// Opens the context that is current on this thread.
    pub fn open() -> Result<Self> {
        let driver = start()?;
        let (context, index) = driver.current()?;
        let gpu = driver.gpu(index)?;
        let source = stream_source(gpu.uuid);
        let backend = Arc::new(CudaBackend::new(driver, gpu, Some(context)));
        let context =
            gputally_core::Context::new(WithStream { backend: Arc::clone(&backend), source });
        Ok(Self { context, backend })
    }

    /// Makes the primary context of a GPU current, as `cudaSetDevice` does, and opens it.
    pub fn open_device(index: u32) -> Result<Self> {
        start()?.use_primary_context(index)?;
        Self::open()
    }

    /// Gives instruction-level samples the source lines of a cubin that was built with `-lineinfo`.
    pub fn add_line_tables(&self, cubin: &[u8]) -> Result<()> {
        self.backend.line_tables().map(|tables| tables.lock().add(cubin))
    }
}

impl Deref for Context {
    type Target = gputally_core::Context<Cuda>;

    fn deref(&self) -> &Self::Target {
        &self.context
    }
}

/// Every GPU, for listing and planning its counters. No context is made.
#[doc(hidden)]
pub fn devices() -> Result<Vec<(Gpu, Device)>> {
    let driver = start()?;
    let device = |gpu: Gpu| {
        let (backend, source) =
            (CudaBackend::new(driver, gpu.clone(), None), stream_source(gpu.uuid));
        (gpu, Device::new(WithStream { backend, source }))
    };
    Ok(driver.gpus()?.into_iter().map(device).collect())
}

fn start() -> Result<&'static Driver> {
    Driver::start().map_err(unsupported)
}

fn unsupported(error: gputally_nvidia::Error) -> Error {
    Error::Unsupported(error.to_string())
}
