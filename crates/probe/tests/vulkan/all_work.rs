//! Work other than draws and dispatches, work that the layer does not know, and regions' sums.

use std::time::Duration;

use ash::{khr, vk};
use gputally_spool::{MarkKind, WorkKind};
use gputally_test_layer::TestLayer;

use crate::harness::{Setup, profile};
use crate::profile::assert_within;
use crate::program::*;

const LARGE: u64 = 128 << 20;

#[test]
fn copies_fills_and_clears_have_rows_and_those_of_buffers_their_bytes() {
    let profile = profile(|| unsafe {
        let kit = modern(&[])?;
        let (device, target) = (&kit.device, kit.target(SIDE, 1)?);
        let [from, to] = [kit.device_buffer(1002)?, kit.device_buffer(1002)?];
        let part = |offset, size| vk::BufferCopy { src_offset: offset, dst_offset: offset, size };
        kit.once(|on| {
            device.cmd_fill_buffer(on, from, 100, vk::WHOLE_SIZE, 7);
            device.cmd_update_buffer(on, from, 0, &[1; 12]);
            kit.barrier(on);
            let copy = || device.cmd_copy_buffer(on, from, to, &[part(0, 30), part(500, 12)]);
            kit.labelled(on, c"upload", copy);
            kit.render(on, &target, INLINE, || {
                let colour =
                    vk::ClearAttachment::default().aspect_mask(vk::ImageAspectFlags::COLOR);
                let area = vk::ClearRect::default().rect(target.area).layer_count(1);
                device.cmd_clear_attachments(on, &[colour], &[area]);
            });
        })
    });
    let expected = [
        ("clear attachments", None),
        ("fill buffer", Some(900)),
        ("update buffer", Some(12)),
        ("upload/copy buffer", Some(42)),
    ];
    assert_eq!(profile.names(WorkKind::Copy), expected.map(|it| it.0));
    for (name, bytes) in expected {
        let row = profile.row(WorkKind::Copy, name);
        assert_eq!((row.spans().len(), row.counts("copy_bytes")), (1, vec![bytes]), "{name}");
    }
    assert_eq!(profile.marks, [MarkKind::Submission]);
}

#[test]
fn a_transfer_queues_copies_are_timed_each_time_that_they_run() {
    let below = TestLayer::plain().with("QUEUE_FLAGS", vk::QueueFlags::TRANSFER.as_raw().into());
    let profile = Setup { below, ..Setup::default() }.profile(|| unsafe {
        let kit = modern(&[])?;
        let buffer = kit.device_buffer(1 << 20)?;
        let fill = kit.primary(PLAIN, |on| {
            kit.device.cmd_fill_buffer(on, buffer, 0, vk::WHOLE_SIZE, 1);
            kit.barrier(on);
        })?;
        (0..20).try_for_each(|_| kit.run(&[fill]))
    });
    let spans = profile.row(WorkKind::Copy, "fill buffer").spans();
    assert_eq!(spans.len(), 20);
    assert!(spans.is_sorted_by(|a, b| a.duration_ns > 0 && a.start_ns < b.start_ns), "{spans:?}");
}

#[test]
#[ignore = "needs Mesa's backports: run scripts/test --all"]
fn the_build_of_an_acceleration_structure_has_a_row() {
    use vk::BufferUsageFlags as Usage;
    const BOXES: u32 = 10_000;
    let profile = Setup::on_newer_mesa().profile(|| unsafe {
        let mut structures = vk::PhysicalDeviceAccelerationStructureFeaturesKHR::default()
            .acceleration_structure(true);
        let extensions = [khr::acceleration_structure::NAME, khr::deferred_host_operations::NAME];
        let kit =
            modern_with(&extensions, vk::DeviceCreateInfo::default().push_next(&mut structures))?;
        let builder = khr::acceleration_structure::Device::new(&kit.instance, &kit.device);
        let (input, boxes) =
            kit.addressed(Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR)?;
        let (_, scratch) = kit.addressed(Usage::STORAGE_BUFFER)?;
        let (storage, _) = kit.addressed(Usage::ACCELERATION_STRUCTURE_STORAGE_KHR)?;
        let aabbs = vk::AccelerationStructureGeometryAabbsDataKHR::default()
            .data(vk::DeviceOrHostAddressConstKHR { device_address: boxes })
            .stride(size_of::<vk::AabbPositionsKHR>() as u64);
        let geometry = [vk::AccelerationStructureGeometryKHR::default()
            .geometry_type(vk::GeometryTypeKHR::AABBS)
            .geometry(vk::AccelerationStructureGeometryDataKHR { aabbs })];
        let bottom = vk::AccelerationStructureTypeKHR::BOTTOM_LEVEL;
        let info = vk::AccelerationStructureCreateInfoKHR::default().ty(bottom).buffer(storage);
        let structure = builder.create_acceleration_structure(&info.size(ADDRESSED_BYTES), None)?;
        let build = vk::AccelerationStructureBuildGeometryInfoKHR::default()
            .ty(bottom)
            .geometries(&geometry)
            .dst_acceleration_structure(structure)
            .scratch_data(vk::DeviceOrHostAddressKHR { device_address: scratch });
        let range = vk::AccelerationStructureBuildRangeInfoKHR::default().primitive_count(BOXES);
        kit.once(|on| {
            kit.device.cmd_fill_buffer(on, input, 0, vk::WHOLE_SIZE, 0);
            kit.barrier(on);
            builder.cmd_build_acceleration_structures(on, &[build], &[&[range]]);
        })?;
        builder.destroy_acceleration_structure(structure, None);
        Ok(())
    });
    let spans = profile.row(WorkKind::Other, "build acceleration structures").spans();
    assert!(spans.len() == 1 && spans[0].duration_ns > BOXES.into(), "{spans:?}");
}

#[test]
fn an_unknown_commands_time_is_not_accounted_for_and_its_label_holds_it() {
    let below = TestLayer::plain().with("UNKNOWN_COMMAND", 1);
    let profile = Setup { below, ..Setup::default() }.profile(|| unsafe {
        // With dynamic rendering, no timestamp may stand in a buffer that has no known action.
        let kit = modern(&[])?;
        let fill =
            kit.instance.get_device_proc_addr(kit.device.handle(), c"vkCmdFillTEST".as_ptr());
        let fill: unsafe extern "system" fn(vk::CommandBuffer, vk::Buffer) =
            std::mem::transmute(fill.unwrap());
        let buffer = kit.device_buffer(LARGE)?;
        kit.once(|on| kit.labelled(on, c"new", || fill(on, buffer)))
    });
    let longest = |name| {
        let spans = profile.row(WorkKind::Other, name).spans();
        spans.into_iter().max_by_key(|span| span.duration_ns).unwrap()
    };
    let gap = longest("new/not accounted for");
    // No CPU fills memory at 128 GB/s.
    assert!(gap.duration_ns > 1_000_000);
    assert_within(gap, profile.region("new").spans()[0]);
    assert_eq!(profile.region("new").counts("input_vertices"), [None]);
}

#[test]
fn a_pass_without_draws_counts_nothing_and_its_area_is_that_of_all_its_layers() {
    let profile = profile(|| unsafe {
        let kit = modern(&[])?;
        let (target, other) = (kit.target(SIDE, 1)?, kit.target(SIDE, 1)?);
        let pipeline = kit.tiles(&target, 1)?;
        kit.once(|on| {
            kit.render(on, &target, INLINE, || kit.quads(on, pipeline, c"only", 1));
            kit.render(on, &other, INLINE, || {});
            let layered = vk::RenderingInfo::default().render_area(target.area).layer_count(6);
            kit.device.cmd_begin_rendering(on, &layered);
            kit.device.cmd_end_rendering(on);
        })
    });
    let pass = profile.region("render pass 64x64");
    assert_eq!(pass.counts("input_vertices"), [6, 0, 0].map(Some));
    assert_eq!(pass.counts("render_area_pixels"), [1, 1, 6].map(|layers| Some(layers * PIXELS)));
}

#[test]
fn a_label_over_several_submissions_leaves_out_the_hosts_sleep() {
    const SLEEP: Duration = Duration::from_millis(300);
    let profile = profile(|| unsafe {
        let kit = modern(&[])?;
        let label = |name| vk::DebugUtilsLabelEXT::default().label_name(name);
        let work = kit.dispatcher(PLAIN, c"work", 1)?;
        kit.debug.queue_begin_debug_utils_label(kit.queue, &label(c"queue"));
        kit.once(|on| kit.debug.cmd_begin_debug_utils_label(on, &label(c"buffers")))?;
        kit.run(&[work])?;
        std::thread::sleep(SLEEP);
        kit.run(&[work])?;
        kit.once(|on| kit.debug.cmd_end_debug_utils_label(on))?;
        kit.debug.queue_end_debug_utils_label(kit.queue);
        Ok(())
    });
    let work = profile.dispatch("queue/buffers/work").spans();
    for name in ["queue", "queue/buffers"] {
        let span = profile.region(name).spans()[0];
        assert!(span.duration_ns >= work[0].duration_ns + work[1].duration_ns);
        // What lies between the two dispatches is in it only as far as the queue had work.
        let elapsed_ns = work[1].end_ns() - span.start_ns;
        assert!(span.duration_ns + SLEEP.as_nanos() as u64 / 2 < elapsed_ns, "{name}: {span:?}");
    }
}

#[test]
fn a_lost_device_keeps_its_earlier_work_and_the_next_device_is_measured() {
    let below = TestLayer::plain().with("LOST_AFTER", 1);
    let profile = Setup { below, ..Setup::default() }.profile(|| unsafe {
        let kit = plain()?;
        kit.run(&[kit.dispatcher(PLAIN, c"before", 1)?])?;
        kit.submit(&[kit.dispatcher(PLAIN, c"fatal", 1)?])?;
        assert_eq!(kit.device.queue_wait_idle(kit.queue), Err(vk::Result::ERROR_DEVICE_LOST));
        drop(kit);
        let kit = plain()?;
        kit.run(&[kit.dispatcher(PLAIN, c"after", 1)?])
    });
    assert_eq!(profile.names(WorkKind::Dispatch), ["after", "before"]);
    assert!(matches!(&profile.notices[..], [notice] if notice.contains("device was lost")));
}
