//! What render passes and the program's own queries forbid.

use ash::vk::{self, RenderingFlags as Flags};

use crate::harness::profile;

use crate::profile::assert_within;
use crate::program::*;

#[test]
fn with_multiview_each_draw_has_a_slot_for_each_view() {
    let profile = profile(|| unsafe {
        let kit = modern(&[])?;
        let target = kit.target(SIDE, 3)?;
        let pipeline = kit.tiles(&target, 2)?;
        // More draws than one chunk of slots holds.
        kit.once(|on| {
            kit.render(on, &target, INLINE, || {
                (0..30).for_each(|_| kit.quads(on, pipeline, c"stereo", 1))
            })
        })
    });
    assert_eq!(profile.draw("stereo").counts("samples_passed"), [Some(3 * PIXELS / 4); 30]);
    let pass = profile.region("render pass 64x64");
    assert_eq!(pass.counts("render_area_pixels"), [Some(3 * PIXELS)]);
    profile
        .draw("stereo")
        .spans()
        .into_iter()
        .for_each(|span| assert_within(span, pass.spans()[0]));
}

#[test]
fn the_programs_own_queries_win() {
    let profile = profile(|| unsafe {
        let kit = modern(&[])?;
        let (device, target) = (&kit.device, kit.target(SIDE, 1)?);
        let pipeline = kit.tiles(&target, 2)?;
        let pool = |query_type| {
            let vertices = vk::QueryPipelineStatisticFlags::INPUT_ASSEMBLY_VERTICES;
            let info = vk::QueryPoolCreateInfo::default().query_type(query_type).query_count(1);
            let pool = device.create_query_pool(&info.pipeline_statistics(vertices), None).unwrap();
            kit.keep(pool, ash::Device::destroy_query_pool);
            pool
        };
        let (samples, statistics) =
            (pool(vk::QueryType::OCCLUSION), pool(vk::QueryType::PIPELINE_STATISTICS));
        kit.once(|on| {
            [samples, statistics]
                .into_iter()
                .for_each(|pool| device.cmd_reset_query_pool(on, pool, 0, 1));
            kit.render(on, &target, INLINE, || {
                device.cmd_begin_query(on, samples, 0, vk::QueryControlFlags::PRECISE);
                kit.quads(on, pipeline, c"occlusion", 1);
                device.cmd_end_query(on, samples, 0);
                device.cmd_begin_query(on, statistics, 0, Default::default());
                kit.quads(on, pipeline, c"statistics", 2);
                device.cmd_end_query(on, statistics, 0);
                kit.quads(on, pipeline, c"neither", 3);
            });
        })?;
        for (pool, expected) in [(samples, PIXELS / 4), (statistics, 12)] {
            let mut own = [0u64];
            device.get_query_pool_results(
                pool,
                0,
                &mut own,
                vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT,
            )?;
            assert_eq!(own, [expected]);
        }
        Ok(())
    });
    let counts = |name| {
        ["samples_passed", "input_vertices"].map(|metric| profile.draw(name).counts(metric)[0])
    };
    assert_eq!(counts("occlusion"), [None, Some(6)]);
    assert_eq!(counts("statistics"), [Some(PIXELS / 2), None]);
    assert_eq!(counts("neither"), [Some(3 * PIXELS / 4), Some(18)]);
    assert!(profile.draw("occlusion").reason("samples_passed").contains("query of its own"));
}

#[test]
fn nothing_comes_between_a_suspended_and_a_resumed_render_pass() {
    let profile = profile(|| unsafe {
        let kit = modern(&[])?;
        let (device, target) = (&kit.device, kit.target(SIDE, 1)?);
        let pipeline = kit.tiles(&Target { pass: vk::RenderPass::null(), ..target }, 2)?;
        let colours = [vk::RenderingAttachmentInfo::default()
            .image_view(target.view)
            .image_layout(vk::ImageLayout::GENERAL)];
        let info = vk::RenderingInfo::default()
            .render_area(target.area)
            .layer_count(1)
            .color_attachments(&colours);
        let part = |usage, name, flags, quads| {
            kit.primary(usage, |on| {
                kit.labelled(on, name, || {
                    device.cmd_begin_rendering(on, &info.flags(flags));
                    kit.quads(on, pipeline, c"draw", quads);
                    device.cmd_end_rendering(on);
                });
            })
        };
        // A classic pass leaves the image in the general layout.
        kit.once(|on| kit.render(on, &target, INLINE, || {}))?;
        let repeated = part(SIMULTANEOUS, c"repeated", Flags::RESUMING | Flags::SUSPENDING, 2)?;
        let (first, last) = (
            part(PLAIN, c"first", Flags::SUSPENDING, 1)?,
            part(PLAIN, c"last", Flags::RESUMING, 3)?,
        );
        kit.run(&[first, repeated, repeated, last])
    });
    assert_eq!(profile.draw("first/draw").counts("input_vertices"), [Some(6)]);
    assert_eq!(profile.draw("repeated/draw").counts("input_vertices"), [None; 2]);
    assert_eq!(profile.draw("last/draw").counts("input_vertices"), [Some(18)]);
    // The parts are one render pass, which ends in the last label.
    let pass = profile.region("last/render pass 64x64").spans();
    assert_eq!(pass.len(), 1);
    assert_within(profile.draw("first/draw").spans()[0], pass[0]);
    // The first label ends in the gap, where it takes its draw's timestamp.
    assert_eq!(
        profile.region("first").spans()[0].end_ns(),
        profile.region("first/draw").spans()[0].end_ns()
    );
    assert_eq!(profile.region("repeated").calls.len(), 2);
}
