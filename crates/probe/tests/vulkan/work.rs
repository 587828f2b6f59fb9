//! Every form of draw and dispatch, against arithmetic.

use std::fs;

use ash::{ext, khr, vk};
use gputally_spool::{Mode, Settings, now_ns};
use gputally_test_layer::TestLayer;

use crate::harness::{Setup, profile};
use crate::profile::{Row, assert_within};
use crate::program::*;

#[test]
fn the_harness_notices_a_broken_rule() {
    let (_, output) = Setup::default().attempt(|| unsafe {
        let kit = plain()?;
        kit.primary(PLAIN, |commands| kit.device.cmd_dispatch(commands, 1, 1, 1)).map(drop)
    });
    assert!(String::from_utf8_lossy(&output.stdout).contains("Validation Error"));
}

#[test]
fn every_form_of_draw_is_counted() {
    let profile = profile(|| unsafe {
        let mut multi = vk::PhysicalDeviceMultiDrawFeaturesEXT::default().multi_draw(true);
        let info = vk::DeviceCreateInfo::default().push_next(&mut multi);
        let kit = modern_with(&[ext::multi_draw::NAME, khr::draw_indirect_count::NAME], info)?;
        let device = &kit.device;
        let multi = ext::multi_draw::Device::new(&kit.instance, device);
        let alias = khr::draw_indirect_count::Device::new(&kit.instance, device);
        let target = kit.target(SIDE, 1)?;
        let pipeline = kit.tiles(&target, 4)?;
        let (indices, _) = kit.words(&[0, 1, 2, 3, 4, 5])?;
        // Two draws, of 3 quads and of 4, in a layout that suits both kinds.
        let (two, _) = kit.words(&[6, 3, 0, 0, 0, 6, 4, 0, 0, 0])?;
        let (one, _) = kit.words(&[1])?;
        let parts = [vk::MultiDrawInfoEXT { first_vertex: 0, vertex_count: 6 }; 5];
        kit.once(|on| {
            kit.render(on, &target, INLINE, || {
                device.cmd_bind_index_buffer(on, indices, 0, vk::IndexType::UINT32);
                kit.quads(on, pipeline, c"direct", 1);
                kit.labelled(on, c"indexed", || device.cmd_draw_indexed(on, 6, 2, 0, 0, 0));
                kit.labelled(on, c"indirect", || device.cmd_draw_indirect(on, two, 0, 2, 20));
                kit.labelled(on, c"both", || device.cmd_draw_indexed_indirect(on, two, 0, 2, 20));
                kit.labelled(on, c"count", || {
                    device.cmd_draw_indirect_count(on, two, 0, one, 0, 2, 20)
                });
                kit.labelled(on, c"alias", || {
                    alias.cmd_draw_indexed_indirect_count(on, two, 0, one, 0, 2, 20)
                });
                kit.labelled(on, c"multi", || {
                    (multi.fp().cmd_draw_multi_ext)(on, 5, parts.as_ptr(), 1, 0, 8)
                });
            });
        })
    });
    let expected = [
        ("direct", 1),
        ("indexed", 2),
        ("indirect", 7),
        ("both", 7),
        ("count", 3),
        ("alias", 3),
        ("multi", 5),
    ];
    for (name, quads) in expected {
        let row = profile.draw(name);
        assert_eq!(row.counts("input_vertices"), [Some(6 * quads)], "{name}");
        assert_eq!(row.counts("input_primitives"), [Some(2 * quads)], "{name}");
        assert_eq!(row.counts("samples_passed"), [Some(PIXELS / 16 * quads)], "{name}");
        assert_eq!(row.counts("compute_invocations"), [None], "{name}");
    }
    assert_eq!(profile.draw("direct").counts("vertex_invocations"), [Some(6)]);
    let pass = profile.region("render pass 64x64");
    assert_eq!(pass.counts("input_vertices"), [Some(6 * 28)]);
    assert_eq!(pass.counts("render_area_pixels"), [Some(PIXELS)]);
}

#[test]
#[ignore = "needs Mesa's backports: run scripts/test --all"]
fn a_mesh_draw_has_no_vertex_statistics_active() {
    let profile = Setup::on_newer_mesa().profile(|| unsafe {
        let mut features = vk::PhysicalDeviceMeshShaderFeaturesEXT::default().mesh_shader(true);
        let info = vk::DeviceCreateInfo::default().push_next(&mut features);
        let kit = modern_with(&[ext::mesh_shader::NAME], info)?;
        let (meshes, target) =
            (ext::mesh_shader::Device::new(&kit.instance, &kit.device), kit.target(SIDE, 1)?);
        let pipeline = kit.graphics(
            &target,
            (vk::ShaderStageFlags::MESH_EXT, include_bytes!("cover.mesh.spv")),
            1,
        )?;
        kit.once(|on| {
            kit.render(on, &target, INLINE, || {
                kit.device.cmd_bind_pipeline(on, vk::PipelineBindPoint::GRAPHICS, pipeline);
                kit.labelled(on, c"mesh", || meshes.cmd_draw_mesh_tasks(on, 3, 1, 1));
            })
        })
    });
    let row = profile.draw("mesh");
    assert_eq!(row.counts("samples_passed"), [Some(3 * PIXELS)]);
    assert!(row.counts("fragment_invocations")[0] >= Some(3 * PIXELS));
    assert_eq!(row.counts("input_vertices"), [None]);
    assert!(row.reason("input_vertices").contains("mesh"));
}

#[test]
fn every_form_of_dispatch_counts_what_its_shaders_count() {
    let profile = profile(|| unsafe {
        let kit = modern(&[])?;
        let counter = kit.counter(THREADS)?;
        let (groups, _) = kit.words(&[2, 3, 4])?;
        kit.once(|on| {
            kit.bind(on, &counter);
            kit.groups(on, c"direct", 5);
            kit.labelled(on, c"indirect", || kit.device.cmd_dispatch_indirect(on, groups, 0));
            kit.barrier(on);
            kit.labelled(on, c"base", || kit.device.cmd_dispatch_base(on, 0, 0, 0, 7, 1, 1));
            kit.barrier(on);
        })?;
        assert_eq!(kit.total(&counter)?, (5 + 24 + 7) * THREADS);
        Ok(())
    });
    for (name, groups) in [("direct", 5), ("indirect", 24), ("base", 7)] {
        let row = profile.dispatch(name);
        assert_eq!(row.counts("compute_invocations"), [Some((groups * THREADS).into())]);
        assert_eq!(row.counts("input_vertices"), [None]);
        assert_eq!(row.resources.workgroup, Some(THREADS));
    }
}

#[test]
fn work_is_placed_on_the_hosts_clock_between_its_submission_and_its_end() {
    for bits in [64, 36] {
        assert_placed(TestLayer::plain().with("TIMESTAMP_BITS", bits));
    }
}

fn assert_placed(below: TestLayer) {
    let (profile, output) = Setup { below, ..Setup::default() }.attempt(|| unsafe {
        let kit = plain()?;
        let commands = kit.dispatcher(PLAIN, c"work", 200)?;
        for _ in 0..5 {
            let before = now_ns();
            kit.run(&[commands])?;
            eprintln!("between {before} {}", now_ns());
        }
        Ok(())
    });
    let stderr = String::from_utf8(output.stderr).unwrap();
    let calls: Vec<_> =
        stderr.lines().filter_map(|line| line.strip_prefix("between ")?.split_once(' ')).collect();
    let spans = profile.dispatch("work").spans();
    assert_eq!((calls.len(), spans.len()), (5, 5));
    for ((before, after), span) in calls.into_iter().zip(spans) {
        assert!(span.duration_ns > 0);
        assert_within(
            span,
            gputally_spool::Span::between(before.parse().unwrap(), after.parse().unwrap()),
        );
    }
}

#[test]
fn on_the_cpu_driver_a_calls_time_holds_its_work() {
    let profile = profile(|| unsafe {
        let kit = plain()?;
        let target = kit.target(1024, 1)?;
        let (pipeline, counter) = (kit.tiles(&target, 1)?, kit.counter(THREADS)?);
        let frame = kit.primary(PLAIN, |on| {
            kit.render(on, &target, INLINE, || kit.quads(on, pipeline, c"draw", 1));
            kit.bind(on, &counter);
            kit.groups(on, c"dispatch", 10_000);
        })?;
        (0..9).try_for_each(|_| kit.run(&[frame]))
    });
    // Each region holds its one call and nothing else. The shortest of each is the least disturbed.
    let shortest = |row: &Row| row.spans().iter().map(|span| span.duration_ns).min().unwrap();
    let (draw, dispatch) = (shortest(profile.draw("draw")), shortest(profile.dispatch("dispatch")));
    assert!(draw > shortest(profile.region("render pass 1024x1024")) / 4, "{draw}");
    assert!(dispatch > shortest(profile.region("dispatch")) / 4, "{dispatch}");
}

fn two_draws() -> ash::prelude::VkResult<()> {
    let kit = plain()?;
    unsafe {
        let target = kit.target(SIDE, 1)?;
        let pipeline = kit.tiles(&target, 2)?;
        kit.once(|on| {
            kit.render(on, &target, INLINE, || {
                [1, 2].into_iter().for_each(|n| kit.quads(on, pipeline, c"quads", n))
            })
        })
    }
}

#[test]
fn only_the_counters_asked_for_are_collected_under_the_names_asked_for() {
    let counters = gputally_core::CounterRequest::new(
        ["iavertices", "any_samples_passed", "Waves"],
        Vec::new(),
    );
    let profile =
        Setup { settings: Settings { counters, ..Settings::default() }, ..Setup::default() }
            .profile(two_draws);
    let row = profile.draw("quads");
    assert_eq!(row.counts("iavertices"), [Some(6), Some(12)]);
    assert_eq!((row.calls[0].counts.len(), row.counts("samples_passed").len()), (2, 2));
    assert_eq!(profile.lacks["Waves"], "this driver has no hardware counters");
}

#[test]
fn the_inputs_of_a_users_formula_are_counted() {
    let catalog = tempfile::NamedTempFile::new().unwrap();
    // The comment is in Latin-1, which the launcher lets pass.
    let text = b"counter samples_per_vertex = samples_passed / (input_vertices + 1) # caf\xe9\n unit ratio";
    fs::write(&catalog, text).unwrap();
    let file = gputally_core::CatalogFile::read(catalog.path()).unwrap();
    let counters = gputally_core::CounterRequest::new(["samples_per_vertex"], vec![file]);
    let settings = Settings { counters, ..Settings::default() };
    let profile = Setup { settings, ..Setup::default() }.profile(two_draws);
    assert_eq!(profile.notices, [""; 0]);
    let row = profile.draw("quads");
    assert_eq!(
        (row.calls[0].counts.len(), row.counts("input_vertices")),
        (2, vec![Some(6), Some(12)])
    );
}

#[test]
fn light_mode_takes_a_count_that_is_asked_for() {
    let counters = gputally_core::CounterRequest::new(["input_vertices"], Vec::new());
    let settings = Settings { mode: Mode::Light, counters, ..Settings::default() };
    let profile = Setup { settings, ..Setup::default() }.profile(two_draws);
    assert_eq!(profile.draw("quads").counts("input_vertices"), [Some(6), Some(12)]);
}
