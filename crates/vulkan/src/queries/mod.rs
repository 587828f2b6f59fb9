//! Counting with query pools: timestamps, occlusion, statistics, streams and performance queries.
//!
//! A sample may begin inside a render pass, where no query can be reset. So pools are reset ahead of
//! time, a block at once, and a list leases runs of slots from its pass's current block.

pub(crate) mod clock;
mod layout;
mod recorder;
mod results;
mod slots;
mod stock;

use ash::{ext, vk};
use gputally_core::Query;

pub(crate) use recorder::{QueryPass, QueryRecorder};
pub(crate) use stock::Stock;

use crate::driver::Driver;

/// Whether the context's queue family can answer a query, or why not and the fix.
pub(crate) fn availability(driver: &Driver, query: Query) -> Result<(), String> {
    if driver.host_reset.is_none() && driver.options.reset_queue.is_none() {
        return Err(driver.lacks(ext::host_query_reset::NAME));
    }
    let family = driver.family_index;
    let needs_queue = |flag, work: &str| {
        let other =
            format!("queue family {family} does no {work}: open a context on one that does");
        driver.family.queue_flags.contains(flag).then_some(()).ok_or(other)
    };
    let needs_feature = |name: &str, flag: fn(&vk::PhysicalDeviceFeatures) -> vk::Bool32| match (
        flag(&driver.support.features),
        driver.options.features.as_ref().map(flag),
    ) {
        (vk::FALSE, _) => Err(format!("this driver has no {name} feature")),
        (_, Some(vk::FALSE)) => Err(format!("the device was created without {name}: enable it")),
        _ => Ok(()),
    };
    let statistics = || needs_feature("pipelineStatisticsQuery", |it| it.pipeline_statistics_query);
    let graphics = || needs_queue(vk::QueueFlags::GRAPHICS, "graphics");
    match query {
        Query::TimeNs if driver.family.timestamp_valid_bits == 0 => {
            Err(format!("queue family {family} has no timestamps: open a context on one that has"))
        }
        Query::TimeNs => Ok(()),
        Query::StartNs | Query::EndNs if driver.calibration.is_none() => {
            Err(driver.lacks(ext::calibrated_timestamps::NAME))
        }
        Query::StartNs | Query::EndNs => availability(driver, Query::TimeNs),
        Query::AnySamplesPassed => graphics(),
        Query::SamplesPassed => {
            graphics().and(needs_feature("occlusionQueryPrecise", |it| it.occlusion_query_precise))
        }
        Query::StreamWritten(stream)
        | Query::StreamNeeded(stream)
        | Query::StreamOverflow(stream) => graphics().and(stream_availability(driver, stream)),
        Query::ComputeInvocations => {
            needs_queue(vk::QueueFlags::COMPUTE, "compute").and(statistics())
        }
        _ => graphics().and(statistics()),
    }
}

fn stream_availability(driver: &Driver, stream: u8) -> Result<(), String> {
    if driver.transform_feedback.is_none() {
        return Err(driver.lacks(ext::transform_feedback::NAME));
    }
    let blank = vk::PhysicalDeviceTransformFeedbackPropertiesEXT::default();
    let properties = driver.support.more_properties(blank);
    if properties.transform_feedback_queries == vk::FALSE {
        Err("this driver has no transform feedback queries".into())
    } else if u32::from(stream) >= properties.max_transform_feedback_streams {
        Err(format!("this driver has no transform feedback stream {stream}"))
    } else {
        Ok(())
    }
}
