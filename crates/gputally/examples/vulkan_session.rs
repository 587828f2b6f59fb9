//! Counts three dispatches. Name other counters as arguments; `gputally counters` lists them.
//!
//!     cargo run -p gputally --example vulkan_session

#[allow(dead_code, reason = "the examples use different parts")]
mod common;

use std::time::Duration;

use common::{Gpu, Result};
use gputally::vulkan::ash::{self, vk};
use gputally::{Results, SampleId, Value};

const WORKGROUPS: [u32; 3] = [1, 100, 10_000];

fn main() -> Result<()> {
    let mut counters: Vec<_> = std::env::args().skip(1).collect();
    if counters.is_empty() {
        counters = vec!["time_ns".into(), "compute_invocations".into()];
    }
    let results = measure(&counters)?;
    for sample in results.samples() {
        println!("a dispatch of {} x 64", sample.id().0);
        for (counter, value) in results.plan().counters().iter().zip(sample.values()) {
            match value {
                Value::Measured(number, quality) => {
                    println!("  {}: {number} ({quality})", counter.name())
                }
                other => println!("  {}: {}", counter.name(), other.reason().unwrap_or_default()),
            }
        }
    }
    Ok(())
}

fn measure(counters: &[String]) -> Result<Results> {
    let (gpu, context) = Gpu::open()?;
    let pipeline = pipeline(&gpu.device)?;

    let plan = context.plan(counters)?;
    let session = context.session(&plan)?;
    for pass in session.passes() {
        gpu.run(|commands| {
            let mut list = pass.command_list(commands)?;
            for groups in WORKGROUPS {
                // SAFETY: the command buffer is being recorded, and the shader needs no resources.
                list.sample(SampleId(groups), || unsafe {
                    gpu.device.cmd_bind_pipeline(
                        commands,
                        vk::PipelineBindPoint::COMPUTE,
                        pipeline,
                    );
                    gpu.device.cmd_dispatch(commands, groups, 1, 1);
                })?;
            }
            list.end()
        })?;
    }
    Ok(session.end()?.wait(Duration::from_secs(5))?)
}

fn pipeline(device: &ash::Device) -> Result<vk::Pipeline> {
    let code = ash::util::read_spv(&mut std::io::Cursor::new(include_bytes!("empty.comp.spv")))?;
    // SAFETY: the code is a valid compute shader.
    unsafe {
        let module = device
            .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
        let stage =
            vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE);
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(stage.module(module).name(c"main"))
            .layout(device.create_pipeline_layout(&Default::default(), None)?);
        let pipelines = device.create_compute_pipelines(Default::default(), &[info], None);
        Ok(pipelines.map_err(|(_, error)| error)?[0])
    }
}

#[test]
fn each_dispatch_counts_its_own_invocations() {
    let results = measure(&["compute_invocations".into()]).unwrap();
    let counts: Vec<_> = results.samples().map(|sample| sample.values()[0].number()).collect();
    assert_eq!(counts, [64.0, 6400.0, 640_000.0].map(Some));
}
