//! The workloads on Vulkan, and the kit that the demo and the layer's tests are made from.

mod hardware;
mod kit;
mod objects;
mod pipelines;
mod programs;
mod scene;

use std::collections::HashMap;
use std::sync::Mutex;

use gputally_core::{Error, ListKind, Result};
use gputally_vulkan::ash::{self, vk};
use gputally_vulkan::{Context, Options, Standalone, Vulkan};

pub use kit::{Counter, Kit};
pub use objects::{Objects, Target};

use crate::{Rig, Workload};
use scene::Scene;

const TIMEOUT_NS: u64 = 20_000_000_000;

/// A Vulkan device with a context, and everything that the workloads need.
pub struct VulkanRig {
    // Dropped in this order.
    context: Context,
    scene: Scene,
    gpu: Standalone,
    lists: Mutex<HashMap<vk::CommandBuffer, List>>,
    queue: Mutex<vk::Queue>,
}

#[derive(Clone, Copy)]
struct List {
    /// Each list has its own, so that any thread can record it.
    pool: vk::CommandPool,
    /// The views of the render pass that it is in, if it is in one.
    views: Option<u32>,
}

fn failed(result: vk::Result) -> Error {
    Error::Driver(format!("the workload failed with VK_{result:?}"))
}

impl VulkanRig {
    /// Opens a context on the device, and builds the pipelines.
    pub fn new(gpu: Standalone, options: &Options) -> Result<Self> {
        let scene = Scene::new(&gpu).map_err(failed)?;
        // SAFETY: the rig waits for its work, and drops the context before the device.
        let context = unsafe { gpu.context(options) }?;
        Ok(Self { context, scene, queue: gpu.queue.into(), gpu, lists: Mutex::default() })
    }

    /// The context, as Vulkan's own type.
    pub fn vulkan(&self) -> &Context {
        &self.context
    }

    /// The device.
    pub fn device(&self) -> &ash::Device {
        &self.gpu.device
    }

    /// Runs `record` inside a render pass of 1 or 2 views. Two views can only draw triangles.
    pub fn in_render_pass<T>(
        &self,
        commands: vk::CommandBuffer,
        views: u32,
        record: impl FnOnce() -> T,
    ) -> T {
        let set_views = |views| {
            locked(&self.lists).entry(commands).and_modify(|list| list.views = views);
        };
        self.scene.in_render_pass(commands, views, vk::SubpassContents::INLINE, || {
            set_views(Some(views));
            let output = record();
            set_views(None);
            output
        })
    }

    /// Sends an ended list to the device, without waiting for it.
    pub fn send(&self, commands: vk::CommandBuffer, fence: vk::Fence) -> Result<()> {
        let submit = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&commands));
        // SAFETY: the lock gives this thread the queue.
        unsafe { self.device().queue_submit(*locked(&self.queue), &[submit], fence) }
            .map_err(failed)
    }
}

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl Rig for VulkanRig {
    type Api = Vulkan;

    fn context(&self) -> &gputally_core::Context<Vulkan> {
        &self.context
    }

    fn lacks(&self, workload: &Workload) -> Option<String> {
        self.scene.lacks(workload)
    }

    fn record(&self, commands: vk::CommandBuffer, workload: &Workload) {
        let views = locked(&self.lists)[&commands].views;
        match (workload, views) {
            (Workload::Dispatch { groups }, _) => self.scene.dispatch(commands, *groups),
            (_, Some(views)) => self.scene.draw(commands, views, workload),
            (_, None) => {
                self.in_render_pass(commands, 1, || self.scene.draw(commands, 1, workload))
            }
        }
    }

    fn has_command_lists(&self) -> bool {
        true
    }

    fn begin(&self, kind: ListKind) -> Result<vk::CommandBuffer> {
        let family = self.gpu.adapter.support.main_queue_family();
        let continued = self.scene.render_pass().filter(|_| kind == ListKind::Secondary);
        let inherited =
            vk::CommandBufferInheritanceInfo::default().render_pass(continued.unwrap_or_default());
        let (level, mut flags) = match kind == ListKind::Secondary {
            false => (vk::CommandBufferLevel::PRIMARY, vk::CommandBufferUsageFlags::empty()),
            true => {
                (vk::CommandBufferLevel::SECONDARY, vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)
            }
        };
        if continued.is_some() {
            flags |= vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE;
        }
        // SAFETY: the pool is this list's alone.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
            let pool = self.device().create_command_pool(&info, None).map_err(failed)?;
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(pool)
                .level(level)
                .command_buffer_count(1);
            let commands = self.device().allocate_command_buffers(&info).map_err(failed)?[0];
            locked(&self.lists).insert(commands, List { pool, views: continued.map(|_| 1) });
            let info =
                vk::CommandBufferBeginInfo::default().flags(flags).inheritance_info(&inherited);
            self.device().begin_command_buffer(commands, &info).map_err(failed)?;
            Ok(commands)
        }
    }

    fn end(&self, commands: vk::CommandBuffer) -> Result<()> {
        // SAFETY: the list is one that `begin` gave.
        unsafe { self.device().end_command_buffer(commands) }.map_err(failed)
    }

    fn execute(&self, primary: vk::CommandBuffer, secondary: vk::CommandBuffer) {
        // SAFETY: both lists are ones that `begin` gave.
        let execute = || unsafe { self.device().cmd_execute_commands(primary, &[secondary]) };
        match self.scene.render_pass() {
            Some(_) => self.scene.in_render_pass(
                primary,
                1,
                vk::SubpassContents::SECONDARY_COMMAND_BUFFERS,
                execute,
            ),
            None => execute(),
        }
    }

    fn submit(&self, commands: vk::CommandBuffer) -> Result<()> {
        // SAFETY: the fence and the pool are destroyed only once the work has finished.
        unsafe {
            let fence = self.device().create_fence(&Default::default(), None).map_err(failed)?;
            self.send(commands, fence)?;
            self.device().wait_for_fences(&[fence], true, TIMEOUT_NS).map_err(failed)?;
            self.device().destroy_fence(fence, None);
            if let Some(list) = locked(&self.lists).remove(&commands) {
                self.device().destroy_command_pool(list.pool, None);
            }
        }
        Ok(())
    }
}

impl Drop for VulkanRig {
    fn drop(&mut self) {
        // SAFETY: nothing else uses the device. A lost one is as idle as it will ever be.
        unsafe {
            self.device().device_wait_idle().ok();
            for list in locked(&self.lists).values() {
                self.device().destroy_command_pool(list.pool, None);
            }
        }
    }
}
