//! Samples a GPU's counters beside a program, aimed by the program's launches. No vendor is known here.
//!
//! [`Samplers`] gives each GPU a thread, which turns a [`GpuSampling`]: the whole loop, over a
//! [`CounterStream`] and a [`Clock`], so that a recording can stand in for the hardware.

mod complete;
mod gpu;
mod live;
mod news;
mod pace;
mod recording;
mod results;
mod stream;
mod threads;
mod timing;

pub use gpu::{GpuSampling, SamplingSetup, Standing};
pub use live::{LiveCounters, Reading};
pub use news::{LaunchNews, News, Observer};
pub use stream::{
    Clock, CounterHardware, CounterSource, CounterStream, Fault, GpuFacts, GpuUuid, Samples,
    SystemClock,
};
pub use threads::Samplers;
pub use timing::TimingBudget;
