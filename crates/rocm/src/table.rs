//! The table of functions that ROCr hands to a tool, as `hsa_api_trace.h` lays it out.

use std::ffi::c_void;

use crate::{Error, Hsa, Packet, Queue, Result, SUCCESS, Status};

/// The major versions of the root, the core and AMD's extensions, since ROCm 6.0.
const KNOWN_VERSIONS: [u32; 3] = [3, 2, 2];

/// A function's place.
#[derive(Clone, Copy)]
pub enum Slot {
    /// In `CoreApiTable`.
    Core(usize),
    /// In `AmdExtTable`.
    Amd(usize),
}

#[repr(C)]
struct Version {
    major: u32,
    bytes: u32,
    step_and_padding: [u32; 2],
}

#[repr(C)]
struct Root {
    version: Version,
    core: *mut Version,
    amd: *mut Version,
}

/// The runtime's own table, through which each of its exported functions is called.
pub struct Table {
    core: *mut Version,
    amd: *mut Version,
}

impl Table {
    /// Refuses a layout that is not known.
    ///
    /// # Safety
    /// `root` must be what the runtime gave to `OnLoad`.
    pub unsafe fn new(root: *mut c_void) -> Result<Self> {
        let root = root.cast::<Root>();
        let unknown = |found: String| {
            let cause = format!("this ROCm runtime's table for tools has the version {found}");
            Error::new(cause, "use ROCm 6 or 7, or a newer gputally")
        };
        // SAFETY: each table begins with its version, and the root's is checked before the rest.
        unsafe {
            if (*root).version.major != KNOWN_VERSIONS[0] {
                return Err(unknown((*root).version.major.to_string()));
            }
            let (core, amd) = ((*root).core, (*root).amd);
            match [(*root).version.major, (*core).major, (*amd).major] {
                KNOWN_VERSIONS => Ok(Self { core, amd }),
                [root, core, amd] => Err(unknown(format!("{root}.{core}.{amd}"))),
            }
        }
    }

    /// Where a function's address is kept, if the table is that long.
    pub fn entry(&self, slot: Slot) -> Option<*mut *mut c_void> {
        let (part, index) = match slot {
            Slot::Core(index) => (self.core, index),
            Slot::Amd(index) => (self.amd, index),
        };
        let offset = size_of::<Version>() + index * size_of::<usize>();
        // SAFETY: the part is as long as it says.
        unsafe { (offset < (*part).bytes as usize).then(|| part.byte_add(offset).cast()) }
    }

    /// The function that is there now.
    pub fn function(&self, slot: Slot) -> Option<*mut c_void> {
        // SAFETY: it is within the table.
        self.entry(slot).map(|entry| unsafe { *entry }).filter(|it| !it.is_null())
    }

    /// The functions as they are now, which later hooks do not affect.
    pub fn functions(&self) -> Result<(Hsa, Interception)> {
        let find = |_: &str, slot: Option<Slot>| self.function(slot?);
        // SAFETY: the places are those of this version.
        unsafe { Ok((Hsa::resolve(find)?, Interception::resolve(find)?)) }
    }
}

/// The arguments of `hsa_queue_create`, but for its result.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the names are the function's")]
pub struct QueueRequest {
    pub agent: crate::Agent,
    pub size: u32,
    pub kind: u32,
    pub callback: *mut c_void,
    pub data: *mut c_void,
    pub private_bytes: u32,
    pub group_bytes: u32,
}

impl QueueRequest {
    /// Whether it asks for the GPU's one queue for cooperative launches.
    pub fn is_cooperative(&self) -> bool {
        self.kind == 2
    }
}

/// Hands packets on towards the GPU. A handler should call it once.
pub type Writer = unsafe extern "C" fn(*const Packet, u64);
/// Is given packets, their number, the first one's index, and its own data.
pub type Handler = unsafe extern "C" fn(*const Packet, u64, u64, *const c_void, Writer);

functions! {
    /// The functions that only tools have.
    pub struct Interception {
        hsa_amd_queue_intercept_create @ Slot::Amd(37);
            (crate::Agent, u32, u32, *mut c_void, *mut c_void, u32, u32, *mut Queue) -> Status,
        hsa_amd_queue_intercept_register @ Slot::Amd(38); (Queue, Handler, *const c_void) -> Status,
    }
}

impl Interception {
    /// An address in the runtime's library.
    pub fn address(&self) -> *mut c_void {
        self.hsa_amd_queue_intercept_create as *mut c_void
    }

    /// Makes a queue whose packets pass through handlers.
    ///
    /// # Safety
    /// As for `hsa_queue_create`.
    pub unsafe fn create(&self, request: QueueRequest) -> std::result::Result<Queue, Status> {
        let QueueRequest { agent, size, kind, callback, data, private_bytes, group_bytes } =
            request;
        let (create, mut queue) = (self.hsa_amd_queue_intercept_create, Queue::NONE);
        // SAFETY: the caller's promise.
        match unsafe {
            create(agent, size, kind, callback, data, private_bytes, group_bytes, &mut queue)
        } {
            SUCCESS => Ok(queue),
            status => Err(status),
        }
    }

    /// Puts a handler in front of those that the queue has. False for a queue that takes none.
    ///
    /// # Safety
    /// `data` must be what the handler expects for as long as the queue lives.
    pub unsafe fn register(&self, queue: Queue, handler: Handler, data: *const c_void) -> bool {
        // SAFETY: the caller's promise.
        unsafe { (self.hsa_amd_queue_intercept_register)(queue, handler, data) == SUCCESS }
    }
}
