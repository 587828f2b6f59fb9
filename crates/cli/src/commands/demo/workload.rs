//! The demo's program. It knows nothing of the profiler, and its counts follow from arithmetic.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ash::{ext, vk};
use gputally_conformance::vulkan::Kit;

const FRAMES: u32 = 30;
const SIDE: u32 = 512;
const TILES: u32 = 16;
const THREADS: u32 = 64;
const SIMULATE_GROUPS: u32 = 1024;
const CULL_GROUPS: u32 = 64;

const COPY_TIME: Duration = Duration::from_secs(2);
const COPIES_IN_A_REGION: u64 = 8;

const ONCE: vk::CommandBufferUsageFlags = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;

/// A discrete GPU if there is one, then any other GPU, then the CPU driver.
pub fn open_best_device() -> anyhow::Result<Kit> {
    let extensions = [ext::debug_utils::NAME.as_ptr()];
    let info = vk::InstanceCreateInfo::default().enabled_extension_names(&extensions);
    // SAFETY: each handle comes from the call before it.
    unsafe {
        let loader = ash::Entry::load()?;
        let instance = loader.create_instance(&info, None)?;
        let rank = |&(physical, _): &_| match instance
            .get_physical_device_properties(physical)
            .device_type
        {
            vk::PhysicalDeviceType::DISCRETE_GPU => 0,
            vk::PhysicalDeviceType::CPU => 2,
            _ => 1,
        };
        let with_family = |physical| {
            let both = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
            let families = instance.get_physical_device_queue_family_properties(physical);
            Some((physical, families.iter().position(|one| one.queue_flags.contains(both))? as u32))
        };
        let devices = instance.enumerate_physical_devices().unwrap_or_default();
        let best = devices.into_iter().filter_map(with_family).min_by_key(rank);
        let (physical, family) = best.context("no Vulkan device both draws and computes")?;

        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(family)
            .queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let device = instance.create_device(physical, &info, None);
        let device = device.context("the Vulkan driver refused to create a device")?;
        Ok(Kit::new(loader, instance, physical, device, family))
    }
}

/// Frames of two dispatches and three draws.
pub fn frames(kit: &Kit) -> anyhow::Result<()> {
    let (device, graphics) = (&kit.device, vk::PipelineBindPoint::GRAPHICS);
    let commands = kit.commands(vk::CommandBufferLevel::PRIMARY)?;
    let counter = kit.counter(THREADS)?;
    let (groups, _) = kit.words(&[CULL_GROUPS, 1, 1])?;
    let (one_row, _) = kit.words(&[6, TILES, 0, 0])?;
    // SAFETY: every object is the kit's, and each frame is complete before the next is recorded.
    let counted = unsafe {
        let target = kit.target(SIDE, 1)?;
        let (whole, tiled) = (kit.tiles(&target, 1)?, kit.tiles(&target, TILES)?);
        let compute = || {
            kit.bind(commands, &counter);
            kit.labelled(commands, c"simulate", || {
                device.cmd_dispatch(commands, SIMULATE_GROUPS, 1, 1)
            });
            kit.barrier(commands);
            kit.labelled(commands, c"cull", || device.cmd_dispatch_indirect(commands, groups, 0));
            kit.barrier(commands);
        };
        let draw = || {
            device.cmd_bind_pipeline(commands, graphics, whole);
            kit.labelled(commands, c"sky", || device.cmd_draw(commands, 6, 1, 0, 0));
            device.cmd_bind_pipeline(commands, graphics, tiled);
            kit.labelled(commands, c"terrain", || {
                device.cmd_draw(commands, 6, TILES * TILES / 2, 0, 0)
            });
            kit.labelled(commands, c"overlay", || {
                device.cmd_draw_indirect(commands, one_row, 0, 1, 0)
            });
        };
        for _ in 0..FRAMES {
            kit.record(commands, ONCE, || {
                compute();
                kit.render(commands, &target, vk::SubpassContents::INLINE, draw);
            })?;
            kit.run(&[commands])?;
        }
        kit.total(&counter)?
    };
    let expected = FRAMES * (SIMULATE_GROUPS + CULL_GROUPS) * THREADS;
    ensure!(counted == expected, "its shaders counted {counted} invocations, not {expected}");
    Ok(())
}

/// Regions that each read a known number of bytes from the device's memory, and write as many.
pub fn copy(kit: &Kit, bytes: u64) -> anyhow::Result<()> {
    let device = &kit.device;
    let commands = kit.commands(vk::CommandBufferLevel::PRIMARY)?;
    let (source, destination) = (kit.device_buffer(bytes)?, kit.device_buffer(bytes)?);
    let whole = [vk::BufferCopy::default().size(bytes)];
    // SAFETY: every object is the kit's, and each run is complete before the next.
    unsafe {
        kit.record(commands, ONCE, || {
            device.cmd_fill_buffer(commands, source, 0, bytes, 0x9e37_79b9);
            kit.barrier(commands);
        })?;
        kit.run(&[commands])?;
        let copies = || {
            for _ in 0..COPIES_IN_A_REGION {
                device.cmd_copy_buffer(commands, source, destination, &whole);
                kit.barrier(commands);
            }
        };
        kit.record(commands, Default::default(), || kit.labelled(commands, c"copy", copies))?;
        let start = Instant::now();
        while start.elapsed() < COPY_TIME {
            kit.run(&[commands])?;
        }
    }
    let total = COPIES_IN_A_REGION * bytes;
    eprintln!("Each `copy` region read {total} bytes and wrote {total} bytes.");
    Ok(())
}
