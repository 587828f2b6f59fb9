//! The program's command pools and command buffers.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Objects;
use crate::vulkan::device::Device;
use crate::vulkan::record::{BufferRecorder, Recording, Usage};
use crate::vulkan::setup::Family;

static BUFFERS: RwLock<FxHashMap<vk::CommandBuffer, Arc<CommandBuffer>>> =
    RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

/// Grows whenever buffers are freed, after which a handle may mean another buffer.
static FREES: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The last buffer that this thread used, so that threads that record share no lock.
    static LAST: Cell<(vk::CommandBuffer, u64, *const CommandBuffer)> =
        const { Cell::new((vk::CommandBuffer::null(), 0, ptr::null())) };
}

pub struct CommandPool {
    family: Family,
    protected: bool,
    buffers: FxHashSet<vk::CommandBuffer>,
}

pub struct CommandBuffer {
    pub device: Arc<Device>,
    family: Family,
    protected: bool,
    secondary: bool,
    state: Mutex<State>,
}

#[derive(Default)]
enum State {
    #[default]
    Unmeasured,
    Recording(Box<BufferRecorder>),
    Executable(Arc<Recording>),
}

impl CommandBuffer {
    /// The buffer, which the program must not free during `'a`. `None` on an unmeasured device.
    pub unsafe fn of<'a>(handle: vk::CommandBuffer) -> Option<&'a Self> {
        let frees = FREES.load(Ordering::Acquire);
        let (last, frees_then, mut buffer) = LAST.get();
        if (last, frees_then) != (handle, frees) {
            buffer = Arc::as_ptr(BUFFERS.read().get(&handle)?);
            LAST.set((handle, frees, buffer));
        }
        // SAFETY: the table keeps a buffer until the program frees it.
        unsafe { buffer.as_ref() }
    }

    /// What is fixed about its use, to which the flags of a recording add.
    pub fn usage(&self) -> Usage {
        let Self { family, protected, secondary, .. } = *self;
        Usage { family, protected, secondary, ..Usage::default() }
    }

    pub fn begin(&self, recorder: BufferRecorder) {
        *self.state.lock() = State::Recording(Box::new(recorder));
    }

    /// Runs `work` on its recorder, if it has one.
    pub fn record<T>(&self, work: impl FnOnce(&mut BufferRecorder) -> T) -> Option<T> {
        let State::Recording(recorder) = &mut *self.state.lock() else { return None };
        self.device.meter(|_| work(recorder))
    }

    pub fn end(&self) {
        let mut state = self.state.lock();
        if let State::Recording(recorder) = std::mem::take(&mut *state) {
            *state = State::Executable(Arc::new(recorder.finish()));
        }
    }

    pub fn reset(&self) {
        *self.state.lock() = State::Unmeasured;
    }

    pub fn recording(&self) -> Option<Arc<Recording>> {
        let State::Executable(recording) = &*self.state.lock() else { return None };
        Some(recording.clone())
    }
}

impl Objects {
    pub fn add_command_pool(&self, handle: vk::CommandPool, family: Family, protected: bool) {
        let pool = CommandPool { family, protected, buffers: FxHashSet::default() };
        self.command_pools.lock().insert(handle, pool);
    }

    pub fn add_command_buffers(
        &self,
        device: &Arc<Device>,
        info: &vk::CommandBufferAllocateInfo,
        handles: &[vk::CommandBuffer],
    ) {
        let mut pools = self.command_pools.lock();
        let Some(pool) = pools.get_mut(&info.command_pool) else { return };
        pool.buffers.extend(handles);
        let buffer = || CommandBuffer {
            device: device.clone(),
            family: pool.family,
            protected: pool.protected,
            secondary: info.level == vk::CommandBufferLevel::SECONDARY,
            state: Mutex::default(),
        };
        BUFFERS.write().extend(handles.iter().map(|&handle| (handle, Arc::new(buffer()))));
    }

    pub fn reset_command_pool(&self, pool: vk::CommandPool) {
        if let Some(pool) = self.command_pools.lock().get(&pool) {
            let buffers = BUFFERS.read();
            pool.buffers.iter().filter_map(|one| buffers.get(one)).for_each(|one| one.reset());
        }
    }

    pub fn forget_command_buffers(&self, pool: vk::CommandPool, handles: &[vk::CommandBuffer]) {
        if let Some(pool) = self.command_pools.lock().get_mut(&pool) {
            forget(handles.iter().filter(|handle| pool.buffers.remove(handle)));
        }
    }

    pub fn forget_command_pool(&self, pool: vk::CommandPool) {
        if let Some(pool) = self.command_pools.lock().remove(&pool) {
            forget(&pool.buffers);
        }
    }

    pub fn forget_command_pools(&self) {
        self.command_pools.lock().drain().for_each(|(_, pool)| forget(&pool.buffers));
    }
}

fn forget<'a>(handles: impl IntoIterator<Item = &'a vk::CommandBuffer>) {
    let mut buffers = BUFFERS.write();
    let freed: Vec<_> = handles.into_iter().map(|handle| buffers.remove(handle)).collect();
    FREES.fetch_add(1, Ordering::Release);
    // Their logs may be long, and other threads wait for the table.
    drop(buffers);
    drop(freed);
}
