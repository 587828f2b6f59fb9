//! Hooks on the functions that a program gets by name.
//!
//! All of their arguments are words, and the calling conventions let a function be given more than it
//! takes. So one type of hook serves for them all, even for those that we do not know.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::{Once, OnceLock};

use gputally_opencl::cl::{Handle, Object, SUCCESS, Status, Table};
use gputally_spool::now_ns;

use super::enqueue::{Asked, traced};
use super::{below, command_buffers, next};
use crate::opencl::record::{self, Command};

type Pointer = *const c_void;
type Words = [usize; 16];
#[rustfmt::skip]
type Function = unsafe extern "system" fn(
    usize, usize, usize, usize, usize, usize, usize, usize,
    usize, usize, usize, usize, usize, usize, usize, usize,
) -> usize;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It enqueues a copy. With the places of its event, and of the argument that makes it block.
    Copy(usize, Option<usize>),
    /// It adds a copy to a command buffer. Each version has the buffer and the queue first.
    Recorded,
    /// It enqueues something else.
    Unknown,
}

const KNOWN: [(&str, Role); 26] = [
    ("clEnqueueMemcpyINTEL", Role::Copy(7, Some(1))),
    ("clEnqueueMemFillINTEL", Role::Copy(7, None)),
    ("clEnqueueMemsetINTEL", Role::Copy(6, None)),
    ("clEnqueueMigrateMemINTEL", Role::Copy(6, None)),
    ("clEnqueueMemAdviseINTEL", Role::Copy(6, None)),
    ("clEnqueueAcquireVA_APIMediaSurfacesINTEL", Role::Copy(5, None)),
    ("clEnqueueReleaseVA_APIMediaSurfacesINTEL", Role::Copy(5, None)),
    ("clEnqueueSVMMemcpyARM", Role::Copy(7, Some(1))),
    ("clEnqueueSVMMemFillARM", Role::Copy(7, None)),
    ("clEnqueueSVMMapARM", Role::Copy(7, Some(1))),
    ("clEnqueueSVMUnmapARM", Role::Copy(4, None)),
    ("clEnqueueMigrateMemObjectEXT", Role::Copy(6, None)),
    ("clEnqueueAcquireExternalMemObjectsKHR", Role::Copy(5, None)),
    ("clEnqueueReleaseExternalMemObjectsKHR", Role::Copy(5, None)),
    ("clEnqueueAcquireGrallocObjectsIMG", Role::Copy(5, None)),
    ("clEnqueueReleaseGrallocObjectsIMG", Role::Copy(5, None)),
    ("clEnqueueGenerateMipmapIMG", Role::Copy(8, None)),
    ("clCommandCopyBufferKHR", Role::Recorded),
    ("clCommandCopyBufferRectKHR", Role::Recorded),
    ("clCommandCopyBufferToImageKHR", Role::Recorded),
    ("clCommandCopyImageKHR", Role::Recorded),
    ("clCommandCopyImageToBufferKHR", Role::Recorded),
    ("clCommandFillBufferKHR", Role::Recorded),
    ("clCommandFillImageKHR", Role::Recorded),
    ("clCommandSVMMemcpyKHR", Role::Recorded),
    ("clCommandSVMMemFillKHR", Role::Recorded),
];
/// Parts of the names of commands that give a device no work, or that the dispatch table has too.
const NOT_HOOKED: [&str; 5] = ["Semaphores", "SVMFree", "Barrier", "GLObjects", "D3D1"];

/// A function of a driver's that a hook leads to.
struct Target {
    function: usize,
    below: &'static Table,
    name: &'static str,
    role: Role,
    told: Once,
}

macro_rules! hooks {
    ($($eights:literal)*) => {
        [$([
            hook::<{ 8 * $eights }>, hook::<{ 8 * $eights + 1 }>, hook::<{ 8 * $eights + 2 }>,
            hook::<{ 8 * $eights + 3 }>, hook::<{ 8 * $eights + 4 }>, hook::<{ 8 * $eights + 5 }>,
            hook::<{ 8 * $eights + 6 }>, hook::<{ 8 * $eights + 7 }>,
        ]),*]
    };
}

const HOOKS: [[Function; 8]; 16] = hooks!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
static TARGETS: [OnceLock<Target>; 128] = [const { OnceLock::new() }; _];

pub fn install<const N: usize>(table: &mut Table) {
    hook! { table;
        65 clGetExtensionFunctionAddress(name: *const c_char) -> Pointer
            = |driver| substitute(below::<N>(), name, driver(name));
        107 clGetExtensionFunctionAddressForPlatform(platform: Handle, name: *const c_char) -> Pointer
            = |driver| substitute(below::<N>(), name, driver(platform, name));
    }
}

/// What the program gets for `name`, for which the driver has `found`.
///
/// # Safety
/// `name` is a C string, unless `found` is null.
unsafe fn substitute(below: &'static Table, name: *const c_char, found: Pointer) -> Pointer {
    if found.is_null() {
        return found;
    }
    // SAFETY: by the contract.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let hook = match role_of(&name) {
        Some(role) => take_hook(below, &name, role, found as usize),
        None => command_buffers::substitute(below, name.as_bytes(), found),
    };
    hook.unwrap_or_else(|| {
        record::start(|it| it.untraced(now_ns(), &format!("{name}, of one driver too many")));
        found
    })
}

fn role_of(name: &str) -> Option<Role> {
    let known = KNOWN.iter().find(|it| it.0 == name).map(|it| it.1);
    let is_command = name.starts_with("clEnqueue") || name.starts_with("clCommand");
    // A function of the core has no vendor's suffix, and leads through the dispatch table.
    let has_suffix = name.bytes().rev().take(3).all(|byte| byte.is_ascii_uppercase());
    let has_hook = ["clEnqueueCommandBufferKHR", "clCommandNDRangeKernelKHR"].contains(&name);
    let is_left = has_hook || NOT_HOOKED.iter().any(|part| name.contains(part));
    known.or((is_command && has_suffix && !is_left).then_some(Role::Unknown))
}

fn take_hook(below: &'static Table, name: &str, role: Role, function: usize) -> Option<Pointer> {
    let new =
        || Target { function, below, name: String::from(name).leak(), role, told: Once::new() };
    let mut targets = TARGETS.iter().map(|place| place.get_or_init(new));
    let place = targets.position(|it| it.function == function && it.name == name)?;
    Some(HOOKS.as_flattened()[place] as Pointer)
}

#[rustfmt::skip]
unsafe extern "system" fn hook<const M: usize>(
    a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize,
    i: usize, j: usize, k: usize, l: usize, m: usize, n: usize, o: usize, p: usize,
) -> usize {
    // SAFETY: the program has called the target's function, with these arguments.
    unsafe { TARGETS[M].wait().make([a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p]) }
}

impl Target {
    /// # Safety
    /// The words must be valid arguments of its function.
    unsafe fn forward(&self, [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p]: Words) -> usize {
        // SAFETY: by the contract.
        unsafe {
            let function = std::mem::transmute::<usize, Function>(self.function);
            function(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
        }
    }

    /// # Safety
    /// As for [`Self::forward`].
    #[inline(never)]
    unsafe fn make(&self, mut words: Words) -> usize {
        let ([first, second, ..], start_ns) = (words.map(Handle), now_ns());
        // SAFETY: by the contract. A handle is looked at only once the driver has accepted it.
        unsafe {
            match self.role {
                Role::Copy(place, blocks) => {
                    let event = ptr::with_exposed_provenance_mut(words[place]);
                    let blocks = blocks.is_some_and(|place| words[place] as u32 != 0);
                    let enqueue = |event: *mut Handle| {
                        words[place] = event.expose_provenance();
                        self.forward(words) as Status
                    };
                    let asked = Asked::copy(first, event, blocks, self.name);
                    traced(self.below, asked, enqueue, || Command::Copy(self.name)) as usize
                }
                Role::Recorded => {
                    let status = self.forward(words);
                    if status as Status == SUCCESS {
                        let queue =
                            (second != Handle::NULL).then(|| Object::new(self.below, second));
                        record::with(|it| {
                            it.command_buffers.add(it, first, queue, Command::Copy(self.name))
                        });
                    }
                    status
                }
                Role::Unknown => {
                    record::start(|it| self.told.call_once(|| it.untraced(start_ns, self.name)));
                    self.forward(words)
                }
            }
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn each_command_in_the_headers_is_known_with_its_arguments_in_their_places() {
        let read = |name| std::fs::read_to_string(format!("/usr/include/CL/{name}")).expect(name);
        let text = ["cl_ext.h", "cl_va_api_media_sharing_intel.h"].map(read).concat();
        let mut copies = 0;
        for declaration in text.split("\nclEnqueue").skip(1) {
            let (name, rest) = declaration.split_once('(').unwrap();
            let arguments = Vec::from_iter(rest.split_once(')').unwrap().0.split(','));
            match role_of(&format!("clEnqueue{}", name.trim())) {
                Some(Role::Copy(event, blocks)) => {
                    assert!(
                        event + 1 == arguments.len() && arguments[event].contains("cl_event"),
                        "{name}"
                    );
                    assert_eq!(
                        blocks,
                        arguments.iter().position(|it| it.contains("blocking")),
                        "{name}"
                    );
                    copies += 1;
                }
                role => assert!(role.is_none(), "{name}"),
            }
        }
        assert_eq!(copies, KNOWN.iter().filter(|it| it.1 != Role::Recorded).count());
    }
}
