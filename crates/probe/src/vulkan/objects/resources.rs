//! What a pipeline's shader uses, from `VK_KHR_pipeline_executable_properties`.
//!
//! Each driver names its statistics as it likes. These are RADV's, NVIDIA's and AMD's own.

use ash::khr::pipeline_executable_properties::DeviceFn;
use ash::vk;
use gputally_spool::Resources;

const MAX_EXECUTABLES: usize = 16;
const MAX_STATISTICS: usize = 64;

/// Adds to `known` what the pipeline's compute or fragment shader uses.
///
/// The pipeline must have been created to capture statistics.
pub unsafe fn resources(
    commands: &DeviceFn,
    device: vk::Device,
    pipeline: vk::Pipeline,
    known: Resources,
) -> Option<Resources> {
    let mut executables = [vk::PipelineExecutablePropertiesKHR::default(); MAX_EXECUTABLES];
    let mut count = MAX_EXECUTABLES as u32;
    let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
    let list = commands.get_pipeline_executable_properties_khr;
    // SAFETY: the caller's contract; the driver writes no more than `count`.
    succeeded(unsafe { list(device, &info, &mut count, executables.as_mut_ptr()) })?;
    let wanted = vk::ShaderStageFlags::COMPUTE | vk::ShaderStageFlags::FRAGMENT;
    let (index, executable) =
        (0..count).zip(&executables).find(|(_, one)| one.stages.intersects(wanted))?;

    let mut statistics = vec![vk::PipelineExecutableStatisticKHR::default(); MAX_STATISTICS];
    let mut count = MAX_STATISTICS as u32;
    let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
    let list = commands.get_pipeline_executable_statistics_khr;
    // SAFETY: as above.
    succeeded(unsafe { list(device, &info, &mut count, statistics.as_mut_ptr()) })?;

    let wave_size = Some(executable.subgroup_size).filter(|&lanes| lanes > 0);
    let mut resources = Resources { wave_size, ..known };
    for (name, value) in statistics.iter().take(count as usize).filter_map(integer) {
        add(&mut resources, name, value);
    }
    Some(resources)
}

fn succeeded(result: vk::Result) -> Option<()> {
    matches!(result, vk::Result::SUCCESS | vk::Result::INCOMPLETE).then_some(())
}

fn integer<'a>(statistic: &'a vk::PipelineExecutableStatisticKHR) -> Option<(&'a str, u32)> {
    use vk::PipelineExecutableStatisticFormatKHR as Format;
    let name = statistic.name_as_c_str().ok()?.to_str().ok()?;
    // SAFETY: both formats fill the union. NVIDIA leaves other bits in the upper half of some.
    matches!(statistic.format, Format::UINT64 | Format::INT64)
        .then(|| (name, unsafe { statistic.value.u64 } as u32))
}

fn add(resources: &mut Resources, name: &str, value: u32) {
    match name {
        "VGPRs" | "Register Count" | "numUsedVgprs" => resources.registers = Some(value),
        "SGPRs" | "numUsedSgprs" => resources.scalar_registers = Some(value),
        "LDS size" | "Shared Memory Size" | "ldsUsageSizeInBytes" => {
            resources.shared_bytes = Some(value);
        }
        "Local Memory Size" | "scratchMemUsageInBytes" => resources.scratch_bytes = Some(value),
        // RADV gives it for a whole wave.
        "Scratch size" => resources.scratch_bytes = resources.wave_size.map(|lanes| value / lanes),
        _ => {}
    }
}
