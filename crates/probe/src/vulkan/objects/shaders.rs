//! Names for work that has no label: the program's names for its objects, or else hashes of the
//! shaders, which are the same in every run, with the names that their SPIR-V holds.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use ash::vk::{self, ShaderStageFlags as Flags};
use gputally_spool::{Resources, Shader};

use super::spirv::{Names, Workgroups};
use crate::guest::Recorder;
use crate::vulkan::chain;
use crate::vulkan::record::label_text;

/// The stages in pipeline order, with the names that their source files usually end in.
const STAGES: [(Flags, &str); 14] = [
    (Flags::VERTEX, "vert"),
    (Flags::TESSELLATION_CONTROL, "tesc"),
    (Flags::TESSELLATION_EVALUATION, "tese"),
    (Flags::GEOMETRY, "geom"),
    (Flags::TASK_EXT, "task"),
    (Flags::MESH_EXT, "mesh"),
    (Flags::FRAGMENT, "frag"),
    (Flags::COMPUTE, "comp"),
    (Flags::RAYGEN_KHR, "rgen"),
    (Flags::INTERSECTION_KHR, "rint"),
    (Flags::ANY_HIT_KHR, "rahit"),
    (Flags::CLOSEST_HIT_KHR, "rchit"),
    (Flags::MISS_KHR, "rmiss"),
    (Flags::CALLABLE_KHR, "rcall"),
];

/// What is kept of a shader's code.
#[derive(Clone, Default)]
pub struct Module {
    pub name: Option<Arc<str>>,
    hash: u64,
    workgroups: Arc<Workgroups>,
    names: Arc<Names>,
    /// Empty unless shaders are kept.
    code: Arc<[u8]>,
}

impl Module {
    pub fn spirv(words: &[u32], keeps_code: bool) -> Self {
        let hash = hash(HASH_START, words.iter().copied());
        let kept = if keeps_code { words } else { &[] };
        let code = kept.iter().flat_map(|word| word.to_le_bytes()).collect();
        let (workgroups, names) = (Workgroups::read(words).into(), Names::read(words).into());
        Self { name: None, hash, workgroups, names, code }
    }

    /// From a driver's own binary, or its identifier for a module.
    pub fn opaque(bytes: &[u8]) -> Self {
        Self { hash: hash(HASH_START, bytes.iter().map(|&byte| byte.into())), ..Self::default() }
    }
}

/// A module's entry point, specialised.
#[derive(Clone)]
pub struct Stage {
    order: usize,
    name: Arc<str>,
    workgroup: Option<u32>,
    entry: Arc<str>,
    hash: u64,
    code: Arc<[u8]>,
}

impl Stage {
    /// `specialization` must be valid as Vulkan defines it.
    pub unsafe fn new(
        stage: Flags,
        module: &Module,
        entry: &CStr,
        specialization: Option<&vk::SpecializationInfo>,
    ) -> Self {
        // SAFETY: the caller's contract.
        let constants = specialization.map(|info| unsafe { constants(info) }).unwrap_or_default();
        let order = STAGES.iter().position(|(flag, _)| *flag == stage).unwrap_or(STAGES.len());
        let mut name = match &module.name {
            Some(name) => name.to_string(),
            None => {
                let values = constants.iter().flat_map(|(_, bytes)| *bytes);
                let hash = hash(module.hash, values.map(|&byte| byte.into()));
                let source = source_of(stage, module, entry).unwrap_or_default();
                format!("{} {:08x}{source}", sort(order), (hash >> 32) as u32)
            }
        };
        if entry != c"main" {
            name = format!("{name} {}", label_text(entry));
        }
        let value = |wanted: u32| {
            let (_, bytes) = constants.iter().find(|(id, _)| *id == wanted)?;
            Some(u32::from_ne_bytes((*bytes).try_into().ok()?))
        };
        let workgroup = module.workgroups.threads(entry.to_bytes(), value);
        Self {
            order,
            name: name.into(),
            workgroup: workgroup.filter(|_| stage == Flags::COMPUTE),
            entry: label_text(entry).into(),
            // The name of a stage without constants shows the start of this.
            hash: hash(module.hash, std::iter::empty()),
            code: module.code.clone(),
        }
    }

    fn is(&self, wanted: Flags) -> bool {
        STAGES.get(self.order).is_some_and(|(flag, _)| *flag == wanted)
    }
}

fn sort(order: usize) -> &'static str {
    STAGES.get(order).map_or("shader", |(_, sort)| sort)
}

/// What follows a stage's hash: its source file, or else the functions that tell what a compute
/// shader's `main` does.
fn source_of(stage: Flags, module: &Module, entry: &CStr) -> Option<String> {
    let file = module.names.file().map(|file| format!(" {file}"));
    let functions = module.names.functions(entry.to_bytes());
    let has_no_name = stage == Flags::COMPUTE && entry == c"main" && !functions.is_empty();
    file.or_else(|| has_no_name.then(|| format!(" ({})", functions.join(", "))))
}

/// Each constant's id and value. The bytes between them may be anything.
unsafe fn constants<'a>(info: &vk::SpecializationInfo) -> Vec<(u32, &'a [u8])> {
    // SAFETY: the caller's contract.
    let (entries, data) = unsafe {
        (
            chain::array(info.p_map_entries, info.map_entry_count),
            chain::array(info.p_data.cast::<u8>(), info.data_size as u32),
        )
    };
    let value = |entry: &vk::SpecializationMapEntry| {
        Some((entry.constant_id, data.get(entry.offset as usize..)?.get(..entry.size)?))
    };
    entries.iter().filter_map(value).collect()
}

/// What a draw or dispatch runs: a pipeline, or shader objects.
#[derive(Clone, Default)]
pub struct Shaders {
    /// The program's name for the whole.
    name: Option<Arc<str>>,
    stages: Vec<Stage>,
    pub resources: Resources,
    key: OnceLock<u64>,
}

impl Shaders {
    /// From stages of its own, and those of pipeline libraries or shader objects.
    pub fn linked<'a>(mut stages: Vec<Stage>, parts: impl Iterator<Item = &'a Self>) -> Self {
        for part in parts {
            let name = |stage: &Stage| part.name.clone().unwrap_or_else(|| stage.name.clone());
            stages.extend(
                part.stages.iter().map(|stage| Stage { name: name(stage), ..stage.clone() }),
            );
        }
        stages.sort_by_key(|stage| stage.order);
        let workgroup = stages.iter().find_map(|stage| stage.workgroup);
        let resources = Resources { workgroup, ..Resources::default() };
        Self { stages, resources, ..Self::default() }
    }

    /// A CUDA kernel that is launched through Vulkan.
    pub fn kernel(symbol: &CStr) -> Self {
        let symbol = label_text(symbol);
        let demangled = cpp_demangle::Symbol::new(&*symbol).ok().and_then(|it| it.demangle().ok());
        Self { name: Some(demangled.map_or(symbol.into(), Arc::from)), ..Self::default() }
    }

    pub fn has_vertex_stage(&self) -> bool {
        self.stages.first().is_some_and(|stage| stage.is(Flags::VERTEX))
    }

    /// Its key among the recorder's pipelines; `None` if nothing is known of it.
    pub fn declare(&self, recorder: &Recorder) -> Option<u64> {
        let shader = |it: &Stage| Shader {
            stage: sort(it.order).into(),
            entry: it.entry.to_string(),
            hash: it.hash,
        };
        let declare = || {
            let shaders = Vec::from_iter(self.stages.iter().map(|it| (shader(it), &*it.code)));
            recorder.pipeline(&self.name(), &shaders)
        };
        (self.name.is_some() || !self.stages.is_empty()).then(|| *self.key.get_or_init(declare))
    }

    pub fn named(&self, name: Option<Arc<str>>) -> Self {
        Self { name, key: OnceLock::new(), ..self.clone() }
    }

    /// Such as `vert 1f0c9a52 + frag 77e0b3d4`. Empty if nothing is known.
    pub fn name(&self) -> String {
        if let Some(name) = &self.name {
            return name.to_string();
        }
        // A pipeline that traces rays may have thousands of other stages.
        let rays = self.stages.iter().find(|stage| stage.is(Flags::RAYGEN_KHR));
        let stages = rays.map_or(&self.stages[..], std::slice::from_ref);
        let mut names: Vec<&str> = stages.iter().map(|stage| &*stage.name).collect();
        names.dedup();
        names.join(" + ")
    }
}

const HASH_START: u64 = 0xcbf2_9ce4_8422_2325;

/// FNV-1a over words. Profiles are compared by these names, so it must never change.
fn hash(start: u64, words: impl Iterator<Item = u32>) -> u64 {
    let step = |hash: u64, word: u32| (hash ^ u64::from(word)).wrapping_mul(0x0100_0000_01b3);
    // One more round carries the last word into the upper half, which the name shows.
    words.chain([0, 0]).fold(start, step)
}
