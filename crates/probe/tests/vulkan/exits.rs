//! Programs that end without tidying up.

use ash::prelude::VkResult;
use ash::vk;

use crate::harness::{Setup, profile};
use crate::program::*;

#[test]
fn work_that_is_running_at_exit_is_reported() {
    let profile = profile(|| unsafe {
        let kit = plain()?;
        kit.submit(&[kit.dispatcher(PLAIN, c"last", 2000)?])?;
        std::process::exit(0)
    });
    assert_eq!(
        profile.dispatch("last").counts("compute_invocations"),
        [Some(2000 * u64::from(THREADS))]
    );
    assert!(profile.ended && profile.notices.is_empty());
}

#[test]
fn work_that_can_never_run_does_not_keep_the_program_from_exiting() {
    let profile = profile(|| unsafe {
        let kit = modern(&[])?;
        kit.run(&[kit.dispatcher(PLAIN, c"ran", 1)?])?;
        let _never = kit.submit_held(&[kit.dispatcher(PLAIN, c"stuck", 1)?])?;
        std::process::exit(0)
    });
    assert_eq!(profile.names(gputally_spool::WorkKind::Dispatch), ["ran"]);
    assert!(matches!(&profile.notices[..], [only] if only.contains("still pending")));
}

#[test]
fn work_that_was_waited_for_in_any_way_outlasts_a_kill() {
    const WAY: &str = "GPUTALLY_TEST_WAY";
    for way in ["queue", "device", "fence", "later fence", "status", "semaphore", "counter"] {
        let setup = Setup { variables: vec![(WAY.into(), way.into())], ..Setup::default() };
        let (profile, output) = setup.attempt(|| unsafe {
            let kit = modern(&[])?;
            submit_and_wait(&kit, &std::env::var(WAY).unwrap())?;
            #[cfg(unix)]
            libc::raise(libc::SIGKILL);
            std::process::abort()
        });
        assert!(!output.status.success() && !profile.ended);
        let threads = Some(5 * u64::from(THREADS));
        assert_eq!(profile.dispatch("awaited").counts("compute_invocations"), [threads], "{way}");
    }
}

unsafe fn submit_and_wait(kit: &Kit, way: &str) -> VkResult<()> {
    let (device, queue, none) = (&kit.device, kit.queue, vk::Fence::null());
    let mut timeline =
        vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&[1]);
    unsafe {
        let fence = device.create_fence(&Default::default(), None)?;
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
        let semaphores = [device.create_semaphore(&info, None)?];
        let buffers = [kit.dispatcher(PLAIN, c"awaited", 5)?];
        let batch = vk::SubmitInfo::default().command_buffers(&buffers);
        let batch = batch.signal_semaphores(&semaphores).push_next(&mut values);
        device.queue_submit(queue, &[batch], if way == "later fence" { none } else { fence })?;
        match way {
            "queue" => device.queue_wait_idle(queue)?,
            "device" => device.device_wait_idle()?,
            "fence" => device.wait_for_fences(&[fence], true, u64::MAX)?,
            "later fence" => {
                device.queue_submit(queue, &[], fence)?;
                device.wait_for_fences(&[fence], true, u64::MAX)?;
            }
            "status" => while !device.get_fence_status(fence)? {},
            "semaphore" => {
                let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&[1]);
                device.wait_semaphores(&info, u64::MAX)?;
            }
            _ => while device.get_semaphore_counter_value(semaphores[0])? == 0 {},
        }
    }
    Ok(())
}

#[test]
fn a_program_may_create_instances_and_devices_one_after_another() {
    let profile = profile(|| unsafe {
        for _ in 0..3 {
            let kit = plain()?;
            kit.run(&[kit.dispatcher(PLAIN, c"each", 1)?])?;
        }
        Ok(())
    });
    assert_eq!((profile.devices.len(), profile.dispatch("each").calls.len()), (3, 3));
}
