//! Programs that end without tidying up.

use std::time::Duration;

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
fn a_program_that_falls_silent_and_crashes_has_its_work_on_disk() {
    let (profile, output) = Setup::default().attempt(|| unsafe {
        let kit = plain()?;
        kit.run(&[kit.dispatcher(PLAIN, c"before", 1)?])?;
        std::thread::sleep(Duration::from_secs(1));
        std::process::abort()
    });
    assert!(!output.status.success() && !profile.ended);
    assert_eq!(profile.dispatch("before").calls.len(), 1);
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
