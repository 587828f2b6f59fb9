//! The profile's rows: a kernel with its launch shape and resources, or a kind of copy.

use gputally_opencl::cl::{self, Handle, Kernel, Object};
use gputally_spool::{DeviceId, Notice, Record, Resources, Shape, Work, WorkId, WorkKind};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Range;
use super::devices::Device;
use super::registers::Registers;
use crate::guest::Recorder;

const FUNCTION_NAME: u32 = 0x1190;
const REQUIRED_SIZE: u32 = 0x11b1;
const LOCAL_MEMORY: u32 = 0x11b2;
const PRIVATE_MEMORY: u32 = 0x11b4;
/// Past this many rows, a kernel's new sizes share one row, which bounds memory.
const MOST_ROWS: usize = 100_000;

#[derive(Default)]
pub struct Works {
    ids: Mutex<FxHashMap<Key, WorkId>>,
    registers: Registers,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    device: DeviceId,
    kind: WorkKind,
    name: String,
    shape: Option<Shape>,
    resources: Resources,
}

impl Works {
    /// Asks the driver at each launch, since arguments change the local memory and handles are
    /// used again.
    pub fn kernel(
        &self,
        spool: &Recorder,
        device: &Device,
        on: Object<cl::Device>,
        kernel: Object<Kernel>,
        range: Range,
    ) -> WorkId {
        let name = kernel.text(FUNCTION_NAME).unwrap_or_else(|_| "unnamed kernel".into());
        let bytes = |question| kernel.value_on::<u64>(on, question).ok()?.try_into().ok();
        let required = || kernel.value_on(on, REQUIRED_SIZE).ok();
        let shape = range.local.or_else(required).and_then(|local| shape(range.global, local));
        let resources = Resources {
            shared_bytes: bytes(LOCAL_MEMORY),
            scratch_bytes: bytes(PRIVATE_MEMORY),
            ..self.registers.of(spool, device, on, kernel, &name)
        };
        self.id(spool, Key { device: device.id, kind: WorkKind::Kernel, name, shape, resources })
    }

    pub fn copy(&self, spool: &Recorder, device: DeviceId, name: &str) -> WorkId {
        let resources = Resources::default();
        self.id(
            spool,
            Key { device, kind: WorkKind::Copy, name: name.into(), shape: None, resources },
        )
    }

    pub fn forget_program(&self, program: Handle) {
        self.registers.forget_program(program);
    }

    fn id(&self, spool: &Recorder, mut key: Key) -> WorkId {
        let mut ids = self.ids.lock();
        if ids.len() >= MOST_ROWS && !ids.contains_key(&key) {
            (key.shape, key.resources) = (None, Resources::default());
        }
        let id = WorkId(ids.len() as u32);
        *ids.entry(key).or_insert_with_key(|key| {
            declare(spool, id, key.clone());
            id
        })
    }
}

fn declare(spool: &Recorder, id: WorkId, Key { device, kind, name, shape, resources }: Key) {
    let (name, symbol) =
        if kind == WorkKind::Kernel { (String::new(), Some(name)) } else { (name, None) };
    spool.send(Record::Work(Box::new(Work { id, device, kind, name, symbol, shape, resources })));
    if id.0 as usize + 1 == MOST_ROWS {
        let cause = format!(
            "after {MOST_ROWS} OpenCL launch shapes, further ones share one row for each kernel"
        );
        spool.notice(Notice::without_fix(cause));
    }
    // A driver's compiler registers its exit hooks as late as a kernel's first launch.
    if id.0.is_power_of_two() || id.0 == 0 {
        spool.exit_before_drivers();
    }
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
