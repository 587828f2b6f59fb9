//! What the layer knows about the program's objects.

mod commands;
mod pipelines;
mod resources;
mod shaders;

use std::sync::Arc;

use ash::vk::{self, Handle};
use gputally_vulkan::spirv;
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::record::Chores;
pub use commands::CommandBuffer;
use commands::CommandPool;
pub use pipelines::{create_pipelines, learn_ray_tracing, shader_object};
pub use shaders::{Module, Shaders};

#[derive(Default)]
pub struct Objects {
    pub modules: Table<Module>,
    pub pipelines: Table<Arc<Shaders>>,
    pub shader_objects: Table<Arc<Shaders>>,
    /// The functions of NVIDIA's two extensions that launch CUDA kernels.
    pub kernels: Table<Arc<Shaders>>,
    pub buffer_sizes: Table<u64>,
    pub framebuffer_layers: Table<u32>,
    pub render_passes: Table<RenderPass>,
    pub query_types: Table<vk::QueryType>,
    command_pools: Mutex<FxHashMap<vk::CommandPool, CommandPool>>,
}

#[derive(Clone, Default)]
pub struct RenderPass {
    pub name: Option<Arc<str>>,
    /// One for each subpass, or none without multiview.
    pub view_masks: Arc<[u32]>,
    pub chores: Chores,
}

impl Objects {
    /// Takes the name that the program gave an object; an empty one removes it.
    pub fn set_name(&self, object_type: vk::ObjectType, handle: u64, name: &str) {
        let name = (!name.is_empty()).then(|| Arc::from(name));
        let rename = |shaders: &mut Arc<Shaders>, name| *shaders = Arc::new(shaders.named(name));
        match object_type {
            vk::ObjectType::SHADER_MODULE => self.modules.change(handle, |one| one.name = name),
            vk::ObjectType::RENDER_PASS => self.render_passes.change(handle, |one| one.name = name),
            vk::ObjectType::SHADER_EXT => {
                self.shader_objects.change(handle, |one| rename(one, name))
            }
            // A pipeline whose making was deferred is known only once it has a name.
            vk::ObjectType::PIPELINE => {
                rename(self.pipelines.0.write().entry(handle).or_default(), name);
            }
            _ => {}
        }
    }
}

/// Objects of one type, by handle.
pub struct Table<T>(RwLock<FxHashMap<u64, T>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T: Clone> Table<T> {
    pub fn insert(&self, handle: impl Handle, object: T) {
        self.0.write().insert(handle.as_raw(), object);
    }

    pub fn get(&self, handle: impl Handle) -> Option<T> {
        self.0.read().get(&handle.as_raw()).cloned()
    }

    /// Comes before the driver destroys the object, since another thread may then get its handle.
    pub fn remove(&self, handle: impl Handle) {
        self.0.write().remove(&handle.as_raw());
    }

    fn change(&self, handle: u64, change: impl FnOnce(&mut T)) {
        self.0.write().get_mut(&handle).map(change);
    }
}
