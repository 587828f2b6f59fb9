//! Learns each pipeline's shaders as it is created, and what they use where the driver tells.
//!
//! Every function here needs create structures that are valid as Vulkan defines it.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{
    self, GraphicsPipelineLibraryFlagsEXT as Part, Handle, PipelineCreateFlags as Flags,
};

use super::resources::resources;
use super::shaders::Stage;
use super::{Module, Shaders};
use crate::vulkan::chain::{self, Patched};
use crate::vulkan::device::Meter;

type StageInfo<'a> = vk::PipelineShaderStageCreateInfo<'a>;

/// What the create structures of graphics and compute pipelines share.
pub trait PipelineInfo: Copy {
    fn header(&mut self) -> (&mut *const c_void, &mut Flags);

    unsafe fn stages(&self) -> &[StageInfo<'_>];
}

impl PipelineInfo for vk::ComputePipelineCreateInfo<'_> {
    fn header(&mut self) -> (&mut *const c_void, &mut Flags) {
        (&mut self.p_next, &mut self.flags)
    }

    unsafe fn stages(&self) -> &[StageInfo<'_>] {
        std::slice::from_ref(&self.stage)
    }
}

impl PipelineInfo for vk::GraphicsPipelineCreateInfo<'_> {
    fn header(&mut self) -> (&mut *const c_void, &mut Flags) {
        (&mut self.p_next, &mut self.flags)
    }

    /// The stages are ignored, and may be anything, in a pipeline whose own parts have no shaders.
    unsafe fn stages(&self) -> &[StageInfo<'_>] {
        let shaded = Part::PRE_RASTERIZATION_SHADERS | Part::FRAGMENT_SHADER;
        // SAFETY: the module's contract.
        unsafe {
            let own = match chain::find::<vk::GraphicsPipelineLibraryCreateInfoEXT>(self.p_next) {
                Some(parts) => parts.flags.intersects(shaded),
                None => {
                    !flags(self.p_next, self.flags).contains(Flags::LIBRARY_KHR)
                        && libraries(self.p_next).is_empty()
                }
            };
            if own { chain::array(self.p_stages, self.stage_count) } else { &[] }
        }
    }
}

/// Has `next` create the pipelines at `pipelines`, and remembers them.
pub unsafe fn create_pipelines<I: PipelineInfo>(
    meter: &Meter,
    infos: &[I],
    pipelines: *const vk::Pipeline,
    next: impl FnOnce(&[I]) -> vk::Result,
) -> vk::Result {
    let mut infos = infos.to_vec();
    // SAFETY: the module's contract. A pipeline that was not created is null, whatever the result.
    unsafe {
        let captures = meter.abilities.executables.is_some() && meter.recorder.is_on();
        let _chains = meter.guard(|| {
            infos.iter_mut().filter(|_| captures).map(|info| capture(info)).collect::<Vec<_>>()
        });
        let result = next(&infos);
        let created = chain::array(pipelines, infos.len() as u32).iter().zip(infos);
        meter.guard(|| {
            for (&pipeline, info) in created.filter(|(pipeline, _)| !pipeline.is_null()) {
                meter.objects.pipelines.insert(pipeline, Arc::new(learn(meter, pipeline, info)));
            }
        });
        result
    }
}

pub unsafe fn learn_ray_tracing(
    meter: &Meter,
    pipeline: vk::Pipeline,
    info: &vk::RayTracingPipelineCreateInfoKHR,
) {
    let known = &meter.objects.pipelines;
    // SAFETY: the module's contract.
    let (stages, parts) = unsafe {
        let stages = chain::array(info.p_stages, info.stage_count).iter();
        let parts = info.p_library_info.as_ref();
        let parts = parts.map_or(&[][..], |it| chain::array(it.p_libraries, it.library_count));
        (stages.map(|info| stage(meter, info)).collect(), parts)
    };
    let parts: Vec<_> = parts.iter().filter_map(|&part| known.get(part)).collect();
    known.insert(pipeline, Arc::new(Shaders::linked(stages, parts.iter().map(|part| &**part))));
}

pub unsafe fn shader_object(meter: &Meter, info: &vk::ShaderCreateInfoEXT) -> Shaders {
    // SAFETY: the module's contract; SPIR-V code is aligned to its words.
    unsafe {
        let (module, entry) = if info.code_type == vk::ShaderCodeTypeEXT::SPIRV {
            let words = chain::array(info.p_code.cast(), (info.code_size / 4) as u32);
            (Module::spirv(words, meter.output.settings.keep_shaders), chain::text(info.p_name))
        } else {
            (Module::opaque(chain::array(info.p_code.cast(), info.code_size as u32)), c"main")
        };
        let stage = Stage::new(info.stage, &module, entry, info.p_specialization_info.as_ref());
        Shaders::linked(vec![stage], std::iter::empty())
    }
}

impl Module {
    pub unsafe fn from_info(meter: &Meter, info: &vk::ShaderModuleCreateInfo) -> Self {
        // SAFETY: the module's contract.
        let words = unsafe { chain::array(info.p_code, (info.code_size / 4) as u32) };
        Self::spirv(words, meter.output.settings.keep_shaders)
    }
}

/// Asks the driver to keep the pipeline's statistics, unless that could change the result: the flag
/// may miss the driver's cache, and must suit the libraries. Returns what `info` now points into.
unsafe fn capture(info: &mut impl PipelineInfo) -> Option<Patched> {
    let (chain, own_flags) = info.header();
    let delicate = Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED | Flags::LIBRARY_KHR;
    // SAFETY: the module's contract.
    unsafe {
        if flags(*chain, *own_flags).intersects(delicate) || !libraries(*chain).is_empty() {
            return None;
        }
        if chain::find::<vk::PipelineCreateFlags2CreateInfoKHR>(*chain).is_none() {
            *own_flags |= Flags::CAPTURE_STATISTICS_KHR;
            return None;
        }
        let mut patched =
            Patched::new(*chain, |wide: &mut vk::PipelineCreateFlags2CreateInfoKHR| {
                wide.flags |= vk::PipelineCreateFlags2KHR::CAPTURE_STATISTICS;
            })?;
        *chain = patched.head();
        Some(patched)
    }
}

unsafe fn learn(meter: &Meter, pipeline: vk::Pipeline, mut info: impl PipelineInfo) -> Shaders {
    let (&mut chain, &mut own_flags) = info.header();
    let objects = &meter.objects;
    // SAFETY: the module's contract.
    unsafe {
        let stages = info.stages().iter().map(|info| stage(meter, info)).collect();
        let parts: Vec<_> =
            libraries(chain).iter().filter_map(|&part| objects.pipelines.get(part)).collect();
        let mut shaders = Shaders::linked(stages, parts.iter().map(|part| &**part));
        let state = flags(chain, own_flags) & (Flags::CAPTURE_STATISTICS_KHR | Flags::LIBRARY_KHR);
        if let Some(commands) = &meter.abilities.executables
            && state == Flags::CAPTURE_STATISTICS_KHR
            && let Some(used) = resources(commands, meter.vk.handle(), pipeline, shaders.resources)
        {
            shaders.resources = used;
        }
        shaders
    }
}

unsafe fn stage(meter: &Meter, info: &StageInfo) -> Stage {
    type Identifier<'a> = vk::PipelineShaderStageModuleIdentifierCreateInfoEXT<'a>;
    // SAFETY: the module's contract.
    unsafe {
        let inline = || chain::find(info.p_next).map(|code| Module::from_info(meter, code));
        let identified = || {
            let identifier = chain::find::<Identifier>(info.p_next)?;
            Some(Module::opaque(chain::array(identifier.p_identifier, identifier.identifier_size)))
        };
        let module = meter.objects.modules.get(info.module).or_else(inline).or_else(identified);
        let (entry, constants) = (chain::text(info.p_name), info.p_specialization_info.as_ref());
        Stage::new(info.stage, &module.unwrap_or_default(), entry, constants)
    }
}

/// The flags in force: wide ones in the chain replace the structure's own.
unsafe fn flags(chain: *const c_void, own: Flags) -> Flags {
    // SAFETY: the module's contract.
    let wide = unsafe { chain::find::<vk::PipelineCreateFlags2CreateInfoKHR>(chain) };
    wide.map_or(own, |wide| Flags::from_raw(wide.flags.as_raw() as u32))
}

unsafe fn libraries<'a>(chain: *const c_void) -> &'a [vk::Pipeline] {
    // SAFETY: the module's contract.
    unsafe {
        chain::find::<vk::PipelineLibraryCreateInfoKHR>(chain)
            .map_or(&[], |info| chain::array(info.p_libraries, info.library_count))
    }
}
