//! Counter sessions for OpenGL and OpenGL ES, on the context that is current by EGL, GLX or WGL.
//! The one command list is implicit, and is named by `()`.
//!
//! # Query counters
//!
//! A counter that the context lacks is not listed, and `gputally devices` says why.
//!
//! | Counters | OpenGL | OpenGL ES |
//! | --- | --- | --- |
//! | `time_ns` | 3.3 or `ARB_timer_query` | `EXT_disjoint_timer_query` |
//! | `samples_passed` | 1.5 | No |
//! | `any_samples_passed` | 1.5 | 3.0 or `EXT_occlusion_query_boolean` |
//! | The 11 pipeline statistics | 4.6 or `ARB_pipeline_statistics_query`, and the stage | No |
//! | Primitives written to stream 0 | 3.0 | 3.0 |
//! | Primitives written to streams 1 to 3 | 4.0 or `ARB_transform_feedback3` | No |
//! | Primitives needed, and overflow | 4.6 or `ARB_transform_feedback_overflow_query` | No |
//!
//! OpenGL has no query for the primitives that a stream needed room for. With no overflow, they are
//! the primitives written. After one, they are at most the primitives generated, which also counts
//! draws without transform feedback. That bound is given for a sample that rasterizes nothing, or
//! everything within one capture, and makes its list's values `shared`. Otherwise the number is
//! unavailable, and on llvmpipe so is the overflow.
//!
//! # Sharing the context with your program
//!
//! No call of gputally's raises an OpenGL error, reads `glGetError` or leaves state changed.
//!
//! | Case | What happens |
//! | --- | --- |
//! | Your query is active when a sample begins | It is left alone, and the counter that needs its target is unavailable for that sample. Time uses timestamps, so it works inside your timer query |
//! | You begin a query inside a sample, on a target that is being counted | OpenGL refuses yours. If you then end it, ours is cut short and is unavailable |
//! | A buffer is bound to `GL_QUERY_BUFFER` | It is unbound while results are read, and bound again |
//! | The driver is llvmpipe, which takes a timestamp only when it next rasterizes | A timed sample flushes at its beginning and its end |
//! | The timer jumps on OpenGL ES | The list's times are unavailable. Asking clears `GL_GPU_DISJOINT_EXT`, so only sessions with a time ask |
//!
//! # Hardware counters
//!
//! These come from `GL_AMD_performance_monitor`. A context has one active monitor at a time.
//!
//! | Driver | Counters | Example |
//! | --- | --- | --- |
//! | Mesa's radeonsi | Each group's events by number, summed over the shader engines | `TA3.15`, `SQ_PS.4` |
//! | AMD's own, since 2022 | AMD's catalog, with derived counters, raw events and clock modes. Of its timers, only `time_ns` | `PrimitivesIn`, `TA.15[24]` |
//! | Others with the extension | The driver's own, as `GROUP.COUNTER` | |
//!
//! The calls for AMD's own driver are private ones, whose forms and block names are taken from
//! GPUPerfAPI's source.
//!
//! On NVIDIA, a streaming sample is the part of the device's stream between two timestamps of the
//! context, so it includes whatever else the GPU did in that time. The driver must have
//! `EXT_memory_object`, which tells the device's UUID.

pub use gputally_opengl::{Context, DeviceInfo, OpenGl};
