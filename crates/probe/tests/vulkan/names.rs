//! The names of rows, and regions.

use std::ffi::CString;

use ash::{ext, vk};
use gputally_spool::WorkKind;

use crate::harness::profile;
use crate::profile::assert_within;
use crate::program::*;

fn label(name: &std::ffi::CStr) -> vk::DebugUtilsLabelEXT<'_> {
    vk::DebugUtilsLabelEXT::default().label_name(name)
}

#[test]
fn labels_nest_across_command_buffers_and_within_the_queues_own() {
    let profile = profile(|| unsafe {
        let kit = plain()?;
        let opens =
            kit.primary(PLAIN, |on| kit.debug.cmd_begin_debug_utils_label(on, &label(c"step")))?;
        let closes = kit.primary(PLAIN, |on| kit.debug.cmd_end_debug_utils_label(on))?;
        let work = kit.dispatcher(PLAIN, c"blur", 1)?;
        kit.debug.queue_begin_debug_utils_label(kit.queue, &label(c"frame"));
        kit.run(&[opens, work])?;
        kit.run(&[work, closes])?;
        kit.debug.queue_end_debug_utils_label(kit.queue);
        kit.run(&[work])
    });
    assert_eq!(profile.names(WorkKind::Dispatch), ["blur", "frame/step/blur"]);
    let inner = profile.dispatch("frame/step/blur");
    assert_eq!(inner.calls[1].scope, ["frame", "step", "blur"]);
    assert_eq!(
        profile.region("frame").counts("compute_invocations"),
        [Some(2 * u64::from(THREADS))]
    );
    assert_eq!(profile.region("frame/step").spans().len(), 1);
    assert_eq!(profile.region("frame").spans().len(), 1);
}

#[test]
fn a_region_that_only_copies_is_timed() {
    let profile = profile(|| unsafe {
        // With dynamic rendering, a label's timestamp waits for the first action.
        let kit = modern(&[])?;
        let [from, to] = [(); 2].map(|()| kit.words(&[7; 1 << 16]).unwrap().0);
        let whole = [vk::BufferCopy::default().size(4 << 16)];
        kit.debug.queue_begin_debug_utils_label(kit.queue, &label(c"queue"));
        kit.once(|on| {
            kit.labelled(on, c"copy", || kit.device.cmd_copy_buffer(on, from, to, &whole))
        })?;
        kit.debug.queue_end_debug_utils_label(kit.queue);
        Ok(())
    });
    let (inner, outer) = (profile.region("queue/copy").spans(), profile.region("queue").spans());
    assert!(inner[0].duration_ns > 0);
    assert_within(inner[0], outer[0]);
    assert_within(profile.row(WorkKind::Copy, "queue/copy/copy buffer").spans()[0], inner[0]);
}

#[test]
#[expect(deprecated, reason = "programs still use debug markers")]
fn debug_markers_and_object_names_name_work_too() {
    let profile = profile(|| unsafe {
        let kit = modern(&[ext::debug_marker::NAME])?;
        let markers = ext::debug_marker::Device::new(&kit.instance, &kit.device);
        let (counter, target) = (kit.counter(THREADS)?, kit.target(SIDE, 1)?);
        let name = vk::DebugUtilsObjectNameInfoEXT::default();
        kit.debug.set_debug_utils_object_name(
            &name.object_handle(counter.pipeline).object_name(c"histogram"),
        )?;
        kit.debug.set_debug_utils_object_name(
            &name.object_handle(target.pass).object_name(c"shadows"),
        )?;
        kit.once(|on| {
            kit.bind(on, &counter);
            kit.device.cmd_dispatch(on, 1, 1, 1);
            kit.barrier(on);
            markers.cmd_debug_marker_begin(
                on,
                &vk::DebugMarkerMarkerInfoEXT::default().marker_name(c"marked"),
            );
            kit.device.cmd_dispatch(on, 1, 1, 1);
            markers.cmd_debug_marker_end(on);
            kit.render(on, &target, INLINE, || {});
        })
    });
    assert_eq!(profile.names(WorkKind::Dispatch), ["histogram", "marked"]);
    assert_eq!(profile.names(WorkKind::Region), ["marked", "shadows"]);
}

#[test]
fn unlabelled_work_is_named_by_its_shaders_alike_in_every_run() {
    let program = || unsafe {
        let kit = plain()?;
        let target = kit.target(SIDE, 1)?;
        let pipelines = [kit.tiles(&target, 1)?, kit.tiles(&target, 1)?, kit.tiles(&target, 2)?];
        kit.once(|on| {
            kit.render(on, &target, INLINE, || {
                for pipeline in pipelines {
                    kit.device.cmd_bind_pipeline(on, vk::PipelineBindPoint::GRAPHICS, pipeline);
                    kit.device.cmd_draw(on, 6, 1, 0, 0);
                }
            });
        })
    };
    let (first, second) = (profile(program), profile(program));
    let names = first.names(WorkKind::Draw);
    assert_eq!(names, second.names(WorkKind::Draw));
    // The twins share a row, and another specialisation constant makes another.
    let mut calls: Vec<_> = names.iter().map(|name| first.draw(name).calls.len()).collect();
    calls.sort();
    assert_eq!(calls, [1, 2]);
    assert!(
        names.iter().all(|name| name.starts_with("vert ") && name.contains(" + frag ")),
        "{names:?}"
    );
}

#[test]
fn labels_that_never_end_or_never_repeat_stay_within_bounds() {
    let profile = profile(|| unsafe {
        let kit = plain()?;
        let work = kit.dispatcher(PLAIN, c"work", 1)?;
        kit.run(&[work])?;
        for number in 0..17_000 {
            kit.debug.queue_begin_debug_utils_label(
                kit.queue,
                &label(&CString::new(format!("frame {number}")).unwrap()),
            );
            kit.debug.queue_end_debug_utils_label(kit.queue);
        }
        let long = CString::new([b'x'; 5000]).unwrap();
        (0..1000).for_each(|_| kit.debug.queue_begin_debug_utils_label(kit.queue, &label(&long)));
        kit.run(&[work])
    });
    assert_eq!(profile.dispatch("work").calls.len(), 1);
    // Labels around nothing take no room. Of the long ones, 64 are kept, each cut to 256 bytes.
    let deep = format!("{}/", "x".repeat(256)).repeat(64) + "work";
    assert_eq!((profile.dispatch(&deep).calls.len(), profile.gaps.len()), (1, 0));
}
