//! What the Vulkan layer adds to recording a draw, on the first device. Start it under
//! `gputally run`.
//!
//! The layer's own share is `layered` less `queries_by_hand`, which has the driver record the same
//! query commands. Each sample is a thousand draws, so its microseconds are a draw's nanoseconds.

#![allow(clippy::undocumented_unsafe_blocks, dead_code, reason = "it borrows the tests' programs")]

#[path = "../tests/vulkan/program.rs"]
mod program;

use ash::vk;
use divan::Bencher;

use program::{INLINE, Kit, PRIMARY, SIDE};

const DRAWS: u32 = 1000;
const SWITCH: &str = "GPUTALLY_VULKAN";

fn main() {
    assert!(std::env::var_os(SWITCH).is_some(), "start this under `gputally run`");
    divan::Divan::default().run_benches();
}

fn open(layered: bool) -> Kit {
    unsafe { std::env::set_var(SWITCH, if layered { "1" } else { "0" }) };
    program::modern(&[]).unwrap()
}

fn record(bencher: Bencher, kit: &Kit, draw: impl Fn(vk::CommandBuffer, u32)) {
    let (device, commands) = (&kit.device, kit.commands(PRIMARY).unwrap());
    let target = unsafe { kit.target(SIDE, 1) }.unwrap();
    let pipeline = unsafe { kit.tiles(&target, 1) }.unwrap();
    let pass = vk::RenderPassBeginInfo::default()
        .render_pass(target.pass)
        .framebuffer(target.framebuffer)
        .render_area(target.area);
    let begin = || unsafe {
        device.reset_command_buffer(commands, Default::default()).unwrap();
        device.begin_command_buffer(commands, &Default::default()).unwrap();
        device.cmd_begin_render_pass(commands, &pass, INLINE);
        device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
    };
    bencher.with_inputs(begin).bench_local_values(|()| (0..DRAWS).for_each(|n| draw(commands, n)));
}

#[divan::bench(sample_size = 1, sample_count = 1000)]
fn native(bencher: Bencher) {
    let kit = open(false);
    record(bencher, &kit, |on, _| unsafe { kit.device.cmd_draw(on, 6, 1, 0, 0) });
}

#[divan::bench(sample_size = 1, sample_count = 1000)]
fn layered(bencher: Bencher) {
    let kit = open(true);
    record(bencher, &kit, |on, _| unsafe { kit.device.cmd_draw(on, 6, 1, 0, 0) });
}

#[divan::bench(sample_size = 1, sample_count = 1000)]
fn queries_by_hand(bencher: Bencher) {
    let kit = open(false);
    let device = &kit.device;
    let types =
        [vk::QueryType::TIMESTAMP, vk::QueryType::PIPELINE_STATISTICS, vk::QueryType::OCCLUSION];
    let [times, statistics, samples] = types.map(|query_type| unsafe {
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(query_type)
            .query_count(4 * DRAWS)
            .pipeline_statistics(vk::QueryPipelineStatisticFlags::INPUT_ASSEMBLY_VERTICES);
        kit.keep(device.create_query_pool(&info, None).unwrap(), ash::Device::destroy_query_pool)
    });
    // On a CPU driver, the layer writes each timestamp twice.
    let first = unsafe { kit.instance.enumerate_physical_devices() }.unwrap()[0];
    let kind = unsafe { kit.instance.get_physical_device_properties(first) }.device_type;
    let copies = if kind == vk::PhysicalDeviceType::CPU { 2 } else { 1 };
    let stamp = |on, slot: u32| {
        let last = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
        (slot..slot + copies)
            .for_each(|slot| unsafe { device.cmd_write_timestamp(on, last, times, slot) })
    };
    record(bencher, &kit, |on, n| unsafe {
        stamp(on, 4 * n);
        device.cmd_begin_query(on, statistics, n, Default::default());
        device.cmd_begin_query(on, samples, n, vk::QueryControlFlags::PRECISE);
        device.cmd_draw(on, 6, 1, 0, 0);
        device.cmd_end_query(on, samples, n);
        device.cmd_end_query(on, statistics, n);
        stamp(on, 4 * n + 2);
    });
}
