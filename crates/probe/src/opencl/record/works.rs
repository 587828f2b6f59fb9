//! The profile's rows: a kernel with its launch shape and resources, or a kind of copy.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gputally_opencl::cl::{Handle, Kernel, Object};
use gputally_spool::{DeviceId, Resources, Shape, Work, WorkId, WorkKind};

use super::Range;
use super::builds::Builds;
use super::devices::Device;
use super::registers::Registers;
use crate::guest::Recorder;

const FUNCTION_NAME: u32 = 0x1190;
const REQUIRED_SIZE: u32 = 0x11b1;
const LOCAL_MEMORY: u32 = 0x11b2;
const PRIVATE_MEMORY: u32 = 0x11b4;

#[derive(Default)]
pub struct Works {
    pub builds: Builds,
    registers: Registers,
    described: AtomicU64,
}

impl Works {
    /// Asks the driver at each launch, since arguments change the local memory and handles are
    /// used again.
    pub fn kernel(
        &self,
        recorder: &Recorder,
        device: &Device,
        kernel: Object<Kernel>,
        range: Range,
    ) -> WorkId {
        let (on, kind) = (device.object, WorkKind::Kernel);
        let name = kernel.text(FUNCTION_NAME).unwrap_or_else(|_| "unnamed kernel".into());
        let bytes = |question| kernel.value_on::<u64>(on, question).ok()?.try_into().ok();
        let required = || kernel.value_on(on, REQUIRED_SIZE).ok();
        let shape = range.local.or_else(required).and_then(|local| shape(range.global, local));
        let code = kernel.program().ok().and_then(|program| self.builds.code(program, on));
        let shared_bytes = bytes(LOCAL_MEMORY);
        recorder.work((kind, device.id, &name, shape, code, shared_bytes), || {
            // A driver's compiler registers its exit hooks as late as a kernel's first launch.
            if (self.described.fetch_add(1, Relaxed) + 1).is_power_of_two() {
                recorder.exit_before_drivers();
            }
            let resources = Resources {
                shared_bytes,
                scratch_bytes: bytes(PRIVATE_MEMORY),
                code,
                ..self.registers.of(recorder, device, on, kernel, &name)
            };
            Work { symbol: Some(name.clone()), shape, resources, ..row(device.id, kind, "") }
        })
    }

    /// A program's handle is about to stand for other code.
    pub fn forget_program(&self, program: Handle) {
        self.builds.forget(program);
        self.registers.forget_program(program);
    }
}

pub fn copy(recorder: &Recorder, device: DeviceId, name: &str) -> WorkId {
    recorder.work((WorkKind::Copy, device, name), || row(device, WorkKind::Copy, name))
}

pub fn native(recorder: &Recorder, device: DeviceId) -> WorkId {
    let name = "clEnqueueNativeKernel";
    recorder.work((WorkKind::Copy, device, name), || row(device, WorkKind::Kernel, name))
}

fn row(device: DeviceId, kind: WorkKind, name: &str) -> Work {
    let (id, name, resources) = (WorkId(0), name.into(), Resources::default());
    Work { id, device, kind, name, symbol: None, shape: None, resources }
}

/// The last workgroup may be partial. A local size of 0 means that the kernel requires none.
fn shape(global: [usize; 3], local: [usize; 3]) -> Option<Shape> {
    let mut shape = Shape { grid: [0; 3], block: [0; 3] };
    for axis in 0..3 {
        shape.block[axis] = local[axis].try_into().ok().filter(|&size| size > 0)?;
        shape.grid[axis] = global[axis].div_ceil(local[axis]).try_into().ok()?;
    }
    Some(shape)
}
