//! Reads the program's structures, and makes changed copies. Its own may lie in read-only memory.
//!
//! Every function here needs pointers that Vulkan's rules make valid for the current call.

use std::ffi::{CStr, c_char, c_void};

use ash::vk::{self, TaggedStructure};

use super::{loader, platform};

type Header = vk::BaseInStructure<'static>;

/// Twice the largest structure that extends one that the layer changes.
const UNKNOWN_SIZE: usize = 512;

pub unsafe fn iter(chain: *const c_void) -> impl Iterator<Item = *const Header> {
    let some = |header: *const Header| (!header.is_null()).then_some(header);
    // SAFETY: every structure of a chain begins with a header.
    std::iter::successors(some(chain.cast()), move |&header| some(unsafe { (*header).p_next }))
}

pub unsafe fn find<'a, T: TaggedStructure>(chain: *const c_void) -> Option<&'a T> {
    // SAFETY: the tag says which type a structure has.
    unsafe {
        iter(chain).find(|&header| (*header).s_type == T::STRUCTURE_TYPE)?.cast::<T>().as_ref()
    }
}

/// An array parameter, whose pointer means nothing if it is empty.
pub unsafe fn array<'a, T>(first: *const T, count: u32) -> &'a [T] {
    if count == 0 || first.is_null() {
        return &[];
    }
    // SAFETY: the caller's contract.
    unsafe { std::slice::from_raw_parts(first, count as usize) }
}

/// A string parameter, empty if it is null.
pub unsafe fn text<'a>(first: *const c_char) -> &'a CStr {
    // SAFETY: the caller's contract.
    if first.is_null() { c"" } else { unsafe { CStr::from_ptr(first) } }
}

/// The copied start of a chain, which goes on into the original.
pub struct Patched {
    structures: Vec<Box<[u64]>>,
}

impl Patched {
    /// Copies a chain as far as its `T`, and changes that. `None` if it has none or is unreadable.
    pub unsafe fn new<T: TaggedStructure + Copy>(
        chain: *const c_void,
        change: impl FnOnce(&mut T),
    ) -> Option<Self> {
        let mut structures: Vec<Box<[u64]>> = Vec::new();
        // SAFETY: each copy is aligned for, and as long as, the structure whose tag it has.
        unsafe {
            for header in iter(chain) {
                let size = match (*header).s_type {
                    tag if tag == T::STRUCTURE_TYPE => Some(size_of::<T>()),
                    vk::StructureType::LOADER_DEVICE_CREATE_INFO => {
                        Some(size_of::<loader::CreateInfo>())
                    }
                    _ => None,
                };
                structures.push(copy(header.cast(), size)?);
                if (*header).s_type == T::STRUCTURE_TYPE {
                    change(&mut *structures.last_mut()?.as_mut_ptr().cast());
                    for index in 1..structures.len() {
                        let next = structures[index].as_mut_ptr().cast();
                        (*structures[index - 1].as_mut_ptr().cast::<Header>()).p_next = next;
                    }
                    return Some(Self { structures });
                }
            }
        }
        None
    }

    /// A chain with `structure` in place of its `T`, or else in front.
    pub unsafe fn with<T: TaggedStructure + Copy>(
        chain: *const c_void,
        mut structure: T,
    ) -> Option<Self> {
        let header = |structure: &mut T| std::ptr::from_mut(structure).cast::<Header>();
        // SAFETY: a tagged structure begins with a header.
        unsafe {
            if find::<T>(chain).is_none() {
                (*header(&mut structure)).p_next = chain.cast();
                return Self::new(header(&mut structure).cast(), |_: &mut T| {});
            }
            Self::new(chain, |own: &mut T| {
                (*header(&mut structure)).p_next = (*header(own)).p_next;
                *own = structure;
            })
        }
    }

    /// The new `pNext`, valid while this lives.
    pub fn head(&mut self) -> *const c_void {
        self.structures[0].as_mut_ptr().cast_const().cast()
    }
}

/// Vulkan does not tell a structure's size, and a table would lack those newer than this build. So
/// the system copies more than any needs, stopping where the memory ends.
unsafe fn copy(structure: *const u8, size: Option<usize>) -> Option<Box<[u64]>> {
    let length = size.unwrap_or(UNKNOWN_SIZE);
    let mut words = vec![0u64; length.div_ceil(8)].into_boxed_slice();
    let start = words.as_mut_ptr().cast::<u8>();
    // SAFETY: `words` has room for `length` bytes, and a known size is the structure's own.
    unsafe {
        if size.is_some() {
            start.copy_from_nonoverlapping(structure, length);
        } else {
            let bytes = std::slice::from_raw_parts_mut(start, length);
            platform::read_own_memory(structure as usize, bytes)
                .ok()
                .filter(|&read| read >= size_of::<Header>())?;
        }
    }
    Some(words)
}
