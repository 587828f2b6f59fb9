//! The compiling process: makes a pipeline of one shader, and prints RADV's statistics for it.
//!
//! Nothing is destroyed, since the process ends at once. A wrong module may crash the driver, which
//! is what this process is for.

use std::ffi::{CStr, CString};
use std::io;

use anyhow::{Context, anyhow, ensure};
use ash::khr::pipeline_executable_properties as executables;
use ash::{Device, Entry, Instance, ext, khr, vk};
use gputally_vulkan::spirv::Interface;

use super::job::{Job, Progress, Stage, Statistics};

/// RADV's limits.
const MOST_SETS: u32 = 32;
const MOST_BINDINGS: u32 = 1 << 16;
const PUSH_CONSTANT_BYTES: u32 = 256;

/// Reads a [`Job`] from stdin, and compiles it for the chip that Mesa calls so.
pub fn serve(chip: &str) -> anyhow::Result<()> {
    #[cfg(unix)]
    // SAFETY: the limit is a valid struct. An abort here is an answer, so it needs no core file.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 })
    };
    let job: Job = serde_json::from_reader(io::stdin().lock())?;
    let tell = |progress: Progress| {
        println!("{}", serde_json::to_string(&progress)?);
        anyhow::Ok(())
    };
    let Some(radv) = Radv::find(chip) else { return tell(Progress::NoDevice) };
    tell(Progress::Opened { compiler: radv.compiler.clone() })?;
    let failed = |error: anyhow::Error| Progress::Failed { cause: format!("{error:#}") };
    tell(radv.compile(&job).map_or_else(failed, Progress::Compiled))
}

struct Radv {
    /// Keeps the loader in memory.
    _entry: Entry,
    instance: Instance,
    physical: vk::PhysicalDevice,
    compiler: String,
}

impl Radv {
    /// A driver that ignores the environment may offer a real GPU of another kind, so the name counts.
    fn find(chip: &str) -> Option<Self> {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: this loads the system's Vulkan loader, and calls it with valid structs.
        unsafe {
            let entry = Entry::load().ok()?;
            let instance = entry.create_instance(&info, None).ok()?;
            let described =
                instance.enumerate_physical_devices().ok()?.into_iter().find_map(|physical| {
                    let mut driver = vk::PhysicalDeviceDriverProperties::default();
                    let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
                    instance.get_physical_device_properties2(physical, &mut all);
                    let name = all
                        .properties
                        .device_name_as_c_str()
                        .ok()?
                        .to_string_lossy()
                        .to_lowercase();
                    let is_chip = name.split([' ', '(', ')']).any(|word| word == chip);
                    let version = driver.driver_info_as_c_str().ok()?.to_string_lossy();
                    (is_chip && driver.driver_id == vk::DriverId::MESA_RADV)
                        .then(|| (physical, format!("RADV of {version}")))
                });
            described.map(|(physical, compiler)| Self {
                _entry: entry,
                instance,
                physical,
                compiler,
            })
        }
    }

    fn compile(&self, job: &Job) -> anyhow::Result<Statistics> {
        let device = self.device(job.stage != Stage::Compute)?;
        let pipeline = pipeline(&device, job)?;
        statistics(&executables::Device::new(&self.instance, &device), pipeline, job.stage)
    }

    fn device(&self, with_libraries: bool) -> anyhow::Result<Device> {
        let names =
            [executables::NAME, khr::pipeline_library::NAME, ext::graphics_pipeline_library::NAME];
        let names = names.map(CStr::as_ptr);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let mut statistics = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
            .pipeline_executable_info(true);
        let mut libraries = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default()
            .graphics_pipeline_library(with_libraries);
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(if with_libraries { &names } else { &names[..1] })
            .push_next(&mut statistics)
            .push_next(&mut libraries);
        // SAFETY: the device is this instance's, and the structs outlive the call.
        unsafe { self.instance.create_device(self.physical, &info, None) }
            .context("no device could be made")
    }
}

fn stage_flags(stage: Stage) -> vk::ShaderStageFlags {
    match stage {
        Stage::Compute => vk::ShaderStageFlags::COMPUTE,
        Stage::Vertex => vk::ShaderStageFlags::VERTEX,
        Stage::Fragment => vk::ShaderStageFlags::FRAGMENT,
    }
}

fn layout(device: &Device, job: &Job) -> anyhow::Result<vk::PipelineLayout> {
    let interface = Interface::read(&job.words).context("the module is not whole")?;
    let mut sets: Vec<Vec<vk::DescriptorSetLayoutBinding>> = Vec::new();
    for ((set, number), binding) in interface.bindings {
        ensure!(
            set < MOST_SETS && number < MOST_BINDINGS,
            "set {set}, binding {number} is out of range"
        );
        sets.resize(set as usize + 1, Vec::new());
        let binding = vk::DescriptorSetLayoutBinding::default()
            .binding(number)
            .descriptor_type(binding.kind)
            .descriptor_count(binding.count)
            .stage_flags(stage_flags(job.stage));
        sets[set as usize].push(binding);
    }
    let ranges = [vk::PushConstantRange::default()
        .stage_flags(stage_flags(job.stage))
        .size(PUSH_CONSTANT_BYTES)];
    // SAFETY: the structs outlive the calls.
    unsafe {
        let infos =
            sets.iter().map(|set| vk::DescriptorSetLayoutCreateInfo::default().bindings(set));
        let sets: Result<Vec<_>, _> =
            infos.map(|info| device.create_descriptor_set_layout(&info, None)).collect();
        let sets = sets?;
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(&ranges);
        Ok(device.create_pipeline_layout(&info, None)?)
    }
}

fn pipeline(device: &Device, job: &Job) -> anyhow::Result<vk::Pipeline> {
    let entry = |(index, &constant_id): (usize, _)| vk::SpecializationMapEntry {
        constant_id,
        offset: 4 * index as u32,
        size: 4,
    };
    let entries: Vec<_> = job.constants.keys().enumerate().map(entry).collect();
    let values: Vec<u8> = job.constants.values().flat_map(|value| value.to_ne_bytes()).collect();
    let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&values);
    // SAFETY: the struct outlives the call.
    let module = unsafe {
        device
            .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&job.words), None)?
    };
    let name = CString::new(job.entry.as_str())?;
    let stage = vk::PipelineShaderStageCreateInfo::default()
        .stage(stage_flags(job.stage))
        .module(module)
        .name(&name)
        .specialization_info(&constants);

    let (layout, capture) = (layout(device, job)?, vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR);
    let made = if job.stage == Stage::Compute {
        let info =
            vk::ComputePipelineCreateInfo::default().flags(capture).stage(stage).layout(layout);
        // SAFETY: the structs outlive the call.
        unsafe { device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) }
    } else {
        let stages = [stage];
        let info = vk::GraphicsPipelineCreateInfo::default().stages(&stages).layout(layout);
        library(device, info.flags(capture | vk::PipelineCreateFlags::LIBRARY_KHR), job.stage)
    };
    Ok(made.map_err(|(_, error)| anyhow!("the driver gave {error:?}"))?[0])
}

/// A part of a graphics pipeline, so that all of the shader's inputs and outputs count.
fn library(
    device: &Device,
    info: vk::GraphicsPipelineCreateInfo,
    stage: Stage,
) -> Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)> {
    let mut part = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(match stage {
        Stage::Fragment => vk::GraphicsPipelineLibraryFlagsEXT::FRAGMENT_SHADER,
        _ => vk::GraphicsPipelineLibraryFlagsEXT::PRE_RASTERIZATION_SHADERS,
    });
    let viewport =
        vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default()
        .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
    let rasterization = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default();
    let info = info
        .viewport_state(&viewport)
        .dynamic_state(&dynamic)
        .rasterization_state(&rasterization)
        .multisample_state(&samples)
        .depth_stencil_state(&depth)
        .push_next(&mut part);
    // SAFETY: the structs outlive the call.
    unsafe { device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) }
}

fn statistics(
    device: &executables::Device,
    pipeline: vk::Pipeline,
    stage: Stage,
) -> anyhow::Result<Statistics> {
    // SAFETY: the pipeline is this device's, and was made to capture statistics.
    let (wave_size, all) = unsafe {
        let all = device.get_pipeline_executable_properties(
            &vk::PipelineInfoKHR::default().pipeline(pipeline),
        )?;
        let own = (0..).zip(all).find(|(_, it)| it.stages.contains(stage_flags(stage)));
        let (index, own) = own.context("it gave no code for the shader by itself")?;
        let info =
            vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
        (own.subgroup_size, device.get_pipeline_executable_statistics(&info)?)
    };
    let number = |name: &CStr| {
        let is_it = |it: &&vk::PipelineExecutableStatisticKHR| {
            it.name_as_c_str().is_ok_and(|it| it.to_bytes().eq_ignore_ascii_case(name.to_bytes()))
                && it.format == vk::PipelineExecutableStatisticFormatKHR::UINT64
        };
        let found =
            all.iter().find(is_it).with_context(|| format!("it gave no statistic {name:?}"))?;
        // SAFETY: the format says which member the union has.
        anyhow::Ok(u32::try_from(unsafe { found.value.u64 })?)
    };
    Ok(Statistics {
        wave_size,
        vgprs: number(c"VGPRs")?,
        sgprs: number(c"SGPRs")?,
        vgpr_spills: number(c"Spilled VGPRs")?,
        sgpr_spills: number(c"Spilled SGPRs")?,
        lds_bytes: number(c"LDS size")?,
        scratch_bytes_per_wave: number(c"Scratch size")?,
    })
}
