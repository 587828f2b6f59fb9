//! The gate: what is recorded while it is closed, and what is only counted.

use ash::vk;
use gputally_spool::{CallKind, Control, FOLDER_VARIABLE, GapCause, Mode, Settings, WorkKind};

use crate::harness::Setup;
use crate::program::*;

const ONCE: vk::CommandBufferUsageFlags = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;

/// The program plays its own launcher.
fn control(is_open: bool) -> Control {
    Control::create(std::env::var_os(FOLDER_VARIABLE).unwrap().as_ref(), is_open).unwrap()
}

#[test]
fn a_window_holds_its_own_work_of_buffers_that_were_recorded_before_it() {
    let profile = Setup::default().profile(|| unsafe {
        let control = control(false);
        let kit = plain()?;
        let reused = kit.dispatcher(PLAIN, c"reused", 3)?;
        kit.run(&[reused, kit.dispatcher(ONCE, c"before", 1)?])?;
        let early = kit.dispatcher(ONCE, c"early", 1)?;
        control.set_open(true);
        kit.run(&[reused])?;
        kit.run(&[early])?;
        kit.run(&[reused])?;
        control.set_open(false);
        kit.run(&[reused])?;
        kit.run(&[kit.dispatcher(ONCE, c"after", 1)?])
    });
    assert_eq!(profile.names(WorkKind::Dispatch), ["early", "reused"]);
    let threads = Some(3 * u64::from(THREADS));
    assert_eq!(profile.dispatch("reused").counts("compute_invocations"), [threads; 2]);
    assert_eq!(profile.dispatch("early").counts("compute_invocations"), [None]);
    assert_eq!(profile.count_of(CallKind::Wait), 3);
    assert!(profile.gaps[0].cause == GapCause::GateClosed && profile.gaps[0].to_ns.is_none());
}

#[test]
fn a_label_that_was_begun_before_a_window_names_its_work_and_has_no_row_of_its_own() {
    let profile = Setup::default().profile(|| unsafe {
        let control = control(false);
        let kit = plain()?;
        let label = vk::DebugUtilsLabelEXT::default().label_name(c"outer");
        kit.run(&[kit.primary(ONCE, |on| kit.debug.cmd_begin_debug_utils_label(on, &label))?])?;
        control.set_open(true);
        kit.run(&[kit.dispatcher(ONCE, c"inner", 1)?])?;
        kit.once(|on| kit.debug.cmd_end_debug_utils_label(on))
    });
    assert_eq!(profile.names(WorkKind::Dispatch), ["outer/inner"]);
    assert_eq!(profile.names(WorkKind::Region), ["outer/inner"]);
}

#[test]
fn light_mode_counts_every_call_and_times_the_first_of_rare_work() {
    let settings = Settings { mode: Mode::Light, ..Settings::default() };
    let profile = Setup { settings, ..Setup::default() }.profile(|| unsafe {
        let kit = plain()?;
        let counter = kit.counter(THREADS)?;
        for _ in 0..20 {
            kit.run(&[kit.primary(ONCE, |commands| {
                kit.bind(commands, &counter);
                (0..200).for_each(|_| kit.groups(commands, c"often", 1));
            })?])?;
        }
        kit.run(&[kit.dispatcher(ONCE, c"rare", 1)?])
    });
    for row in [profile.dispatch("often"), profile.region("often")] {
        assert_eq!(row.calls.len() + row.untimed, 4000);
        assert!(row.calls[0].span.is_some() && row.untimed > 0);
    }
    assert_eq!(profile.dispatch("rare").spans().len(), 1);
}

#[test]
fn flags_that_vulkan_cannot_honour_are_named_and_its_work_is_recorded() {
    let mode = Mode::Instructions;
    let settings = Settings { marked_region: true, nvtx: true, mode, ..Settings::default() };
    let profile = Setup { settings, ..Setup::default() }.profile(|| unsafe {
        let kit = plain()?;
        kit.run(&[kit.dispatcher(PLAIN, c"all", 1)?])
    });
    let flags = profile.notices.iter().map(|notice| notice.split(' ').next().unwrap());
    assert_eq!(Vec::from_iter(flags), ["--marked-region", "--nvtx", "--instructions"]);
    assert_eq!(profile.dispatch("all").calls.len(), 1);
}
