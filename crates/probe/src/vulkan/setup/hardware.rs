//! What `--exact` adds to a device, and how its hardware counters are then opened.

use std::ffi::CStr;

use ash::{ext, vk};
use gputally_spool::{Mode, Settings};
use gputally_vulkan::{Handles, Support};

use super::request::Request;
use super::{Abilities, Instance};
use crate::vulkan::exact::Hardware;

/// Adds the extensions and features of the device's hardware counters, or says why not.
///
/// The request's contract holds.
pub unsafe fn request(
    request: &mut Request,
    instance: &Instance,
    physical: vk::PhysicalDevice,
    settings: &Settings,
) -> Result<(), &'static str> {
    const NONE: &str = "this driver has no hardware counters";
    instance.get_properties2.ok_or(NONE)?;
    // SAFETY: the caller's contract.
    let support =
        unsafe { Support::query(Some(instance.get_proc_addr), instance.vk.handle(), physical) };
    let support = support.map_err(|_| NONE)?;
    let counts = |name: &CStr| {
        ["performance_query", "gpa_interface"]
            .iter()
            .any(|end| name.to_string_lossy().ends_with(end))
    };
    let mut extensions = support.extensions();
    extensions.retain(|&name| name != ext::transform_feedback::NAME);
    if !extensions.iter().any(|name| counts(name)) {
        return Err(NONE);
    }
    if settings.mode != Mode::Exact {
        return Err("this driver's hardware counters take passes: run with --exact");
    }
    if extensions.iter().any(|name| counts(name) && request.has_extension(name)) {
        return Err("the program uses the hardware counters itself");
    }

    let (performance, gpa) = (support.performance_query(), support.gpa());
    // SAFETY: the caller's contract, and the device has each feature.
    unsafe {
        if support.offers(ext::host_query_reset::NAME) {
            request.add_host_reset();
        }
        performance.map(|features| request.set(features));
        gpa.map(|features| request.set(features));
    }
    extensions.into_iter().for_each(|name| request.add_extension(name));
    Ok(())
}

/// The counters of the first family that the program has queues of and that draws or computes.
///
/// The device must have been created from a request that `request` added to.
pub unsafe fn open(handles: &Handles, abilities: &Abilities) -> Result<Hardware, String> {
    let family = abilities.families.iter().find(|family| family.queues > 0 && family.has_queries());
    let family = family.ok_or("the program has no queue that draws or computes")?;
    // SAFETY: the caller's contract.
    unsafe { Hardware::open(handles, family.index) }.map_err(|error| error.to_string())
}
