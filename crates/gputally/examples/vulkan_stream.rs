//! Streams the device's memory traffic over a copy of 1 GiB, and compares it with that size.
//! It needs an NVIDIA GPU, or AMD's own driver. It fails if either total is more than 3% off.
//!
//!     cargo run -p gputally --example vulkan_stream

mod common;

use std::time::Duration;

use common::{Gpu, Result};
use gputally::vulkan::ash::vk;
use gputally::{SampleId, SampleType};

const BYTES: u64 = 1 << 30;
const COUNTERS: [&str; 2] = ["dram_read_bytes", "dram_write_bytes"];

fn main() -> Result<()> {
    let (gpu, context) = Gpu::open()?;
    let plan =
        context.plan_for(SampleType::Streaming, COUNTERS).map_err(|error| error.to_string())?;
    let [source, target] = [buffer(&gpu)?, buffer(&gpu)?];
    let region = [vk::BufferCopy::default().size(BYTES)];
    // SAFETY: the command buffer is being recorded, and both buffers hold the region.
    let copy = |commands| unsafe { gpu.device.cmd_copy_buffer(commands, source, target, &region) };
    // The first copy pays for touching the memory, and is left out.
    gpu.run(|commands| {
        copy(commands);
        Ok(())
    })?;

    let session = context.session(&plan)?;
    for pass in session.passes() {
        gpu.run(|commands| {
            let mut list = pass.command_list(commands)?;
            list.sample(SampleId(0), || copy(commands))?;
            list.end()
        })?;
    }
    let results = session.end()?.wait(Duration::from_secs(10))?;

    let sample = results.sample(SampleId(0))?;
    let stream = sample.stream()?;
    println!("{:>10} {:>18} {:>18}", "time", COUNTERS[0], COUNTERS[1]);
    for (time, values) in stream.timestamps().iter().zip(stream.intervals()) {
        let [read, written] = [0, 1].map(|at| values[at].number().unwrap_or(f64::NAN));
        println!("{:>10} {read:>18.0} {written:>18.0}", time - stream.timestamps()[0]);
    }
    let mut close = true;
    for (name, total) in COUNTERS.iter().zip(sample.values()) {
        let bytes = total.number().ok_or(total.reason().unwrap_or_default())?;
        let error = 100.0 * (bytes / BYTES as f64 - 1.0);
        println!("{name}: {bytes:.0} of {BYTES} ({error:+.2}%)");
        close &= error.abs() <= 3.0;
    }
    close.then_some(()).ok_or("a total is more than 3% from the size of the copy".into())
}

fn buffer(gpu: &Gpu) -> Result<vk::Buffer> {
    let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
    // SAFETY: the memory is of a type and size that the buffer asks for.
    unsafe {
        let buffer = gpu
            .device
            .create_buffer(&vk::BufferCreateInfo::default().size(BYTES).usage(usage), None)?;
        let needs = gpu.device.get_buffer_memory_requirements(buffer);
        let types =
            gpu.instance.get_physical_device_memory_properties(gpu.physical_device).memory_types;
        let suits = |index: &u32| {
            let flags = types[*index as usize].property_flags;
            needs.memory_type_bits >> index & 1 == 1
                && flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
        };
        let index = (0..32).find(suits).ok_or("the device has no memory of its own")?;
        let info =
            vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        gpu.device.bind_buffer_memory(buffer, gpu.device.allocate_memory(&info, None)?, 0)?;
        Ok(buffer)
    }
}
