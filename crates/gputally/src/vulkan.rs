//! Counter sessions for Vulkan. Work is recorded into command buffers.
//!
//! Make the device with [`create_device`], in the place of `Instance::create_device`, and give it to
//! [`Context::open`], whose safety section has the rules that samples obey. [`ash`] is the version
//! that these take. A program without it, or a layer, opens [`Context::from_handles`].
//!
//! # What the device needs
//!
//! The instance needs Vulkan 1.1 or `VK_KHR_get_physical_device_properties2`. [`create_device`] adds
//! whichever of these the driver has, or a program may enable them itself.
//!
//! | Feature or extension | Gives |
//! | --- | --- |
//! | None | `time_ns`, `any_samples_passed` |
//! | `occlusionQueryPrecise` | `samples_passed` |
//! | `pipelineStatisticsQuery` | The 11 pipeline statistics |
//! | `VK_EXT_transform_feedback` | The 15 stream-output counters |
//! | `VK_EXT_host_query_reset` | Sessions that submit nothing themselves |
//! | `VK_EXT_calibrated_timestamps` | Streaming samples on NVIDIA |
//! | `VK_AMD_gpa_interface`, or else `VK_KHR_performance_query` | Hardware counters on AMD and Intel |
//!
//! A context is of one queue family, and a compute queue counts only time and compute invocations.
//! Without `VK_EXT_host_query_reset`, queries are reset by a submission that is waited for: when a
//! session begins, and when a pass has taken another 1,024 samples' queries. A session may be dropped
//! at any time; if its work is unfinished, its queries are kept until the context closes.
//!
//! Several primary lists may execute one secondary list. The validation layer 1.3.239 then reports
//! `QueryNotReset`, although each copy of the samples resets the queries.
//!
//! # What the values mean
//!
//! - `time_ns` runs from when the work before the sample has finished to when the sample's own has,
//!   so successive samples add up. Work that starts early overlaps the sample before it. A clock
//!   with fewer than 64 valid bits may wrap once in a sample.
//! - Mesa's CPU driver takes a timestamp only with the next draw, so there each is followed by
//!   another, which sends it on. A sample's ends are then as late as that driver's threads wake.
//! - In a multiview pass, counts are over all views. A copy from a secondary list has only the first
//!   view's query, which holds the total unless the driver spreads it over the views.
//!
//! # On NVIDIA
//!
//! The whole device's counters are streamed, and calibrated timestamps cut each sample out. That
//! needs CUPTI, permission to read counters, and samples on primary lists.
//!
//! # With `VK_AMD_gpa_interface`
//!
//! Discrete samples flush the caches before and after, as GPUPerfAPI's do. A pass with more than 120
//! events is first tried on a command buffer that is never submitted.
//!
//! | [`Settings`](crate::Settings) | Default | Notes |
//! | --- | --- | --- |
//! | `interval` | 4,096 clocks | `Interval::Clocks`, from 32 to 65,535 |
//! | `stream_memory` | 16 MiB | |
//! | `trace_memory` | 80 MiB | Shared equally among the shader engines |
//! | `instruction_mask` | 0 | The extension has only on and off, so any other value traces every instruction |
//! | `compute_unit` | 0 | The extension cannot choose another, so that is refused |
//!
//! - A stream holds raw events, and the derived counters whose inputs fit one pass. Its timestamps
//!   are the driver's ticks. Its layout is that of `sqtt_file_format.h` and `gpaSession.cpp` in AMD's
//!   Platform Abstraction Library.
//! - The driver does not report an overflow. A stream is marked as overflowed if it is long enough
//!   that it may have filled its memory, and a thread trace if one engine's share is full.
//! - A thread trace is handed over as the driver gives it: a file for the Radeon GPU Profiler.
//! - `set_clock_mode` holds the clocks until the context closes. They are never changed otherwise.
//!
//! # With `VK_KHR_performance_query`
//!
//! Each pass gets a pool of its own, so command buffers are submitted as usual, with no
//! `VkPerformanceQuerySubmitInfoKHR`.
//!
//! - The first session that uses these counters takes the driver's profiling lock, until the context
//!   closes. If the lock is not free within a second, the session is refused as `Busy`.
//! - They are unavailable in copies from a secondary list.
//! - A driver that allows one pool in a command buffer allows 8,192 samples in a session.

pub use gputally_vulkan::{Context, Handles, Options, Vulkan, ash, create_device};
