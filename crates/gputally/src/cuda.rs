//! Counter sessions for CUDA. The example `cuda_copy` uses each type of sample.
//!
//! A sample holds all work that the context is given while it is open, on any stream. Its ends wait
//! for that work, so keep kernels that wait for one another within one sample.
//!
//! | Type | Defaults | Limits |
//! | --- | --- | --- |
//! | Discrete | | CUPTI joins passes by order, so every pass must record its samples in the same order. A sample's time includes its launch latency. The raw counts take at most 2 GiB |
//! | Streaming | 100 µs; 128 MiB, or about 12,000 intervals | Device-wide. When the memory fills, CUPTI loses the whole stream, and `overflowed` says so |
//! | Instructions | 65,536 clocks; 128 MiB | The interval is rounded to a power of 2. Source lines need [`Context::add_line_tables`] |
//!
//! Instruction samples in code that CUPTI does not know, such as the driver's own kernels, stand
//! under the function `(unknown)`.

pub use gputally_cuda::{Context, Cuda};
