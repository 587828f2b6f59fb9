//! The rows of kernels and copies, declared alike whether a hook or CUPTI tells of them.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use gputally_nvidia::cuda::{Cuda, Function, KernelFacts, KernelLaunch, Route, Transfer};
use gputally_nvidia::cupti::activity::Kernel;
use gputally_nvidia::{Context, Result};
use gputally_spool::{
    CallKind, DeviceId, Metric, MetricId, Mode, Record, Resources, Shape, Work, WorkId, WorkKind,
    now_ns,
};
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::devices::Devices;
use super::pools;
use crate::guest::Recorder;

/// The only metric of the trace itself. Others count up from [`FIRST_FREE_METRIC`].
const COPY_BYTES: MetricId = MetricId(0);
pub const FIRST_FREE_METRIC: u32 = 1;

/// The counts of a copy of so many bytes.
pub fn copied(bytes: u64) -> Vec<(MetricId, u64)> {
    vec![(COPY_BYTES, bytes)]
}

/// A transfer's route, and how it holds the host until it is done, if it does.
pub fn route_of(cuda: &Cuda, transfer: Transfer, is_blocking: bool) -> (Route, Option<CallKind>) {
    let (route, is_pageable) = cuda.route_of(transfer);
    let holds_host = match route {
        _ if is_pageable => Some(CallKind::PageableCopy),
        Route::WithinHost => Some(CallKind::Wait),
        Route::HostToDevice | Route::DeviceToHost if is_blocking => Some(CallKind::Wait),
        _ => None,
    };
    (route, holds_host)
}

/// A kernel, with a hash of its facts.
type KnownKernel = (u64, KernelFacts);

pub struct Works {
    pub devices: Devices,
    recorder: &'static Recorder,
    functions: RwLock<FxHashMap<(Context, Function), KnownKernel>>,
    era: AtomicU32,
}

impl Works {
    pub fn new(recorder: &'static Recorder) -> Result<Self> {
        let (functions, era) = Default::default();
        Ok(Self { devices: Devices::new(recorder)?, recorder, functions, era })
    }

    /// The row of a launch that a hook saw. If its kernel had to be loaded, also when that began.
    pub fn launched(
        &self,
        cuda: &'static Cuda,
        context: Context,
        gpu: u32,
        launch: KernelLaunch,
    ) -> Result<(WorkId, Option<u64>)> {
        let KernelLaunch { function, grid, block, dynamic_shared_bytes, .. } = launch;
        let row = |(hash, facts): &KnownKernel| {
            self.recorder.work((hash, gpu, grid, block, dynamic_shared_bytes), || {
                let blocks =
                    cuda.enter(context).and_then(|_current| cuda.resident_blocks(launch)).ok();
                let device = self.devices.declare(gpu);
                let pool_bytes =
                    device.and_then(|it| pools::narrowed(&it.arch, facts, launch, blocks));
                self.kernel(gpu, facts, Shape { grid, block }, dynamic_shared_bytes, pool_bytes)
            })
        };
        if let Some(known) = self.functions.read().get(&(context, function)) {
            return Ok((row(known), None));
        }
        let (began_ns, _current) = (now_ns(), cuda.enter(context)?);
        let facts = cuda.load_kernel(function)?;
        let known = (FxBuildHasher.hash_one(&facts), facts);
        let work = row(&known);
        self.functions.write().insert((context, function), known);
        Ok((work, Some(began_ns)))
    }

    /// Called when code is unloaded, after which a handle may stand for another kernel.
    pub fn forget_functions(&self) {
        self.functions.write().clear();
        self.era.fetch_add(1, SeqCst);
    }

    /// How often that has happened. A launch's row holds only within one era.
    #[inline]
    pub fn era(&self) -> u32 {
        self.era.load(SeqCst)
    }

    /// The row of a launch that CUPTI traced.
    pub fn traced(&self, gpu: u32, kernel: &Kernel<'_>) -> WorkId {
        self.recorder.work((gpu, kernel), || {
            let Kernel { grid, block, registers, static_shared_bytes, local_bytes, .. } = *kernel;
            let symbol = kernel.symbol.to_string_lossy().into();
            let facts = KernelFacts { symbol, registers, static_shared_bytes, local_bytes };
            let pool_bytes = Some(kernel.shared_pool_bytes).filter(|bytes| *bytes > 0);
            self.kernel(gpu, &facts, Shape { grid, block }, kernel.dynamic_shared_bytes, pool_bytes)
        })
    }

    pub fn transfer(&self, gpu: u32, route: Route) -> WorkId {
        self.recorder.work((gpu, route), || {
            self.recorder.send(copy_bytes_metric());
            let (name, resources) = (route.name().into(), Resources::default());
            let (id, device, kind) = (WorkId(0), DeviceId(gpu), WorkKind::Copy);
            Work { id, device, kind, name, symbol: None, shape: None, resources }
        })
    }

    fn kernel(
        &self,
        gpu: u32,
        facts: &KernelFacts,
        shape: Shape,
        dynamic_shared_bytes: u32,
        shared_pool_bytes: Option<u32>,
    ) -> Work {
        // Exact mode knows a launch by its name and shape alone, so it has one value for all builds.
        let tells_builds_apart = self.recorder.settings().mode != Mode::Exact;
        let build = u64::from(facts.registers) << 32 | u64::from(facts.static_shared_bytes);
        Work {
            id: WorkId(0),
            device: DeviceId(gpu),
            kind: WorkKind::Kernel,
            name: String::new(),
            symbol: Some(facts.symbol.clone()),
            shape: Some(shape),
            resources: Resources {
                registers: Some(facts.registers),
                shared_bytes: Some(facts.static_shared_bytes),
                dynamic_shared_bytes: Some(dynamic_shared_bytes),
                shared_pool_bytes,
                scratch_bytes: Some(facts.local_bytes),
                wave_size: Some(32),
                code: tells_builds_apart.then_some(build),
                ..Resources::default()
            },
        }
    }
}

fn copy_bytes_metric() -> Record {
    Record::Metric(Box::new(Metric {
        id: COPY_BYTES,
        name: "copy_bytes".into(),
        unit: "bytes".into(),
        description: "The size of a copy or fill.".into(),
        additive: true,
        follows_time: false,
    }))
}
