//! The CUDA driver's calls by which the probe follows and times a program's work without CUPTI.
//!
//! They lie on the path of each launch, so all are looked up once. A handle is one that the driver
//! gave out, and is used only while it lives.

mod copies;
mod functions;
mod graphs;
mod kernels;
mod streams;

use std::sync::OnceLock;

pub use copies::{Copy2d, Copy3d, Route, Transfer};
use functions::Functions;
pub use graphs::{Edge, NodeChange, NodeKind};
pub use kernels::{KernelFacts, KernelLaunch, LaunchConfig};
pub use streams::{Current, HostWords};

use crate::{Driver, Result};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub usize);
    )*};
}

handles! {
    /// A `CUstream`.
    Stream,
    /// A `CUevent`.
    Event,
    /// A `CUfunction`, or the `CUkernel` that a launch takes in its place.
    Function,
    /// A `CUgraph`.
    Graph,
    /// A `CUgraphNode`.
    Node,
    /// A `CUgraphExec`.
    GraphExec,
    /// A `CUdeviceptr`.
    Address
}

/// The driver, if it is of CUDA 12.5 or later.
pub struct Cuda(Functions);

impl Cuda {
    /// Looks the calls up, and makes none.
    #[inline]
    pub fn load() -> Result<&'static Self> {
        static CUDA: OnceLock<Result<Cuda>> = OnceLock::new();
        let loaded = CUDA.get_or_init(|| Functions::find(Driver::load()?).map(Self));
        loaded.as_ref().map_err(Clone::clone)
    }
}

/// Calls one of the [`Functions`]. The caller vouches for the arguments.
macro_rules! call {
    ($cuda:expr, $name:ident($($argument:expr),*)) => {
        $crate::driver::check(stringify!($name), ($cuda.0.$name)($($argument),*))
    };
}
use call;

/// What a call writes to the place that it is given.
fn answer<T: Default>(ask: impl FnOnce(&mut T) -> Result<()>) -> Result<T> {
    let mut answer = T::default();
    ask(&mut answer).map(|()| answer)
}
