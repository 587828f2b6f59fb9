//! What an API implements: list its counters, and collect raw values.
//!
//! The session checks every rule before it calls in here, so a back end sees only well-ordered
//! calls. A back end knows nothing of sample ids. It records *spans*: each `begin_span` and each
//! copied span adds one to its list, and [`Recorder::read`] gives them back in that order. A call
//! that fails must leave things as they were.

mod stream;

use std::any::Any;
use std::sync::Arc;

pub use stream::{RunningStream, StreamSource, WithStream};

use crate::{
    Catalog, ClockMode, Error, Instructions, ListKind, PassPlan, Plan, Quality, Raw, Result,
    SampleType, Settings,
};

/// One device, through one API.
pub trait Backend: Send + Sync + 'static {
    /// The counters that samples of this type can hold, or [`Error::Unsupported`] with the cause
    /// and the fix. A success is kept, so this is called once for each type, and only on demand.
    /// [`SampleType::Instructions`] has an empty catalog.
    fn catalog(&self, sample_type: SampleType) -> Result<Catalog>;

    /// Starts collecting for a session. `plan` was made from this back end's catalog.
    fn start(&self, plan: &Plan, settings: &Settings) -> Result<Box<dyn Collector>>;

    /// Whether the driver takes this pass. If not, the counters are planned again in smaller ones.
    fn accepts(&self, _pass: &PassPlan) -> bool {
        true
    }

    /// Sets the device's clocks. The back end restores them when it is dropped.
    fn set_clock_mode(&self, _mode: ClockMode) -> Result<()> {
        Err(Error::Unsupported("this driver's clocks are left as they are".into()))
    }
}

impl<B: Backend + ?Sized> Backend for Arc<B> {
    fn catalog(&self, sample_type: SampleType) -> Result<Catalog> {
        B::catalog(self, sample_type)
    }

    fn start(&self, plan: &Plan, settings: &Settings) -> Result<Box<dyn Collector>> {
        B::start(self, plan, settings)
    }

    fn accepts(&self, pass: &PassPlan) -> bool {
        B::accepts(self, pass)
    }

    fn set_clock_mode(&self, mode: ClockMode) -> Result<()> {
        B::set_clock_mode(self, mode)
    }
}

/// A running session's state. It is dropped after its recorders and before its [`Backend`]: when
/// the results have been read, or when the session is reset or dropped, with work perhaps pending.
pub trait Collector: Send + Sync {
    /// Begins a list in `plan.passes()[pass]`. Several threads may call this at once.
    ///
    /// `commands` is the API's handle, and never one that this session has open. An API with one
    /// implicit list gets 0, and so has one list open at a time.
    fn begin_list(&self, pass: usize, commands: u64, kind: ListKind) -> Result<Box<dyn Recorder>>;

    /// Called once, when every list has ended and the passes agree.
    fn end(&self) -> Result<()> {
        Ok(())
    }
}

/// One command list. It is dropped as soon as a primary list has been read.
pub trait Recorder: Any + Send {
    /// Begins counting the pass's events. No span is open.
    fn begin_span(&mut self) -> Result<()>;

    /// Ends the open span.
    fn end_span(&mut self) -> Result<()>;

    /// Ends the list. No span is open.
    fn end(&mut self) -> Result<()> {
        Ok(())
    }

    /// Adds to this primary list a copy of every span of `secondary`, as just executed.
    /// `secondary` is an ended recorder of the same pass: downcast it. No span is open.
    fn copy_spans(&mut self, _secondary: &mut dyn Any) -> Result<()> {
        Err(Error::Unsupported("this API has no secondary command lists".into()))
    }

    /// Every span's values, or `None` while any is not ready. It must not block. Only ended primary
    /// lists that have a span are read, perhaps before they are submitted or the session ends.
    fn read(&mut self) -> Result<Option<Readings>>;
}

/// What one list measured. Fill the fields that the session's sample type has.
#[derive(Clone, Debug)]
pub struct Readings {
    /// Discrete: for each span in turn, a value for each of [`PassPlan::events`].
    pub values: Vec<Raw>,
    /// Streaming: one for each span.
    pub streams: Vec<RawStream>,
    /// Instruction-level: one for each span.
    pub instructions: Vec<Instructions>,
    /// How the values are known.
    pub quality: Quality,
}

impl Readings {
    /// Discrete values, counted for their work alone.
    pub fn exact(values: Vec<Raw>) -> Self {
        Self { values, ..Self::default() }
    }
}

impl Default for Readings {
    fn default() -> Self {
        Self { values: vec![], streams: vec![], instructions: vec![], quality: Quality::Exact }
    }
}

/// Events over time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RawStream {
    /// When each interval ended: in nanoseconds, or in clocks where the interval is set in clocks.
    pub timestamps: Vec<u64>,
    /// For each interval in turn, a value for each of [`PassPlan::events`].
    pub values: Vec<Raw>,
    /// Whether intervals were lost because the memory limit was reached.
    pub overflowed: bool,
    /// The stream in the driver's own layout, where clients of GPUPerfAPI expect that.
    pub driver_data: Vec<u8>,
}
