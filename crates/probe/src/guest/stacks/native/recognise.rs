//! Recognises a native stack that was unwound before, exactly and without unwinding it.
//!
//! Unwinding is decided by the stack pointer and by the words that it reads. So if each of those
//! slots still holds its word, the stack is the same. At the first one that differs, another known
//! path may branch off. Slots are compared in their order, so each is known to be in a live frame.

use rustc_hash::FxHashMap;

use super::super::peek;
use super::{Registers, Unwound};

/// Three megabytes for each thread.
const MAX_SLOTS: usize = 1 << 18;

/// A word of the stack.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Slot {
    /// From the stack pointer.
    pub offset: u32,
    pub value: usize,
}

/// A known stack, from where it branches off another.
#[derive(Clone, Copy)]
pub struct Path {
    pub id: u32,
    /// Whether it passes through a library that another may replace.
    pub may_unload: bool,
    first_slot: u32,
    end_slot: u32,
}

/// One thread's known stacks.
#[derive(Default)]
pub struct Recogniser {
    /// By the stack pointer and the instruction that they start at.
    roots: FxHashMap<(usize, usize), Path>,
    /// By the slot that differs, and the word that is in it.
    branches: FxHashMap<(u32, usize), Path>,
    slots: Vec<Slot>,
}

impl Recogniser {
    #[inline(always)]
    pub fn recognise(&self, registers: &Registers) -> Option<Path> {
        let mut path = *self.roots.get(&(registers.sp, registers.pc))?;
        while let Some(branch) = self.first_difference(path, registers.sp) {
            path = *self.branches.get(&branch)?;
        }
        Some(path)
    }

    #[inline(always)]
    fn first_difference(&self, path: Path, sp: usize) -> Option<(u32, usize)> {
        // SAFETY: unwinding read this slot when all those before it were as they are now.
        let word = |slot: &Slot| unsafe { peek::<usize>(sp + slot.offset as usize) };
        let slots = &self.slots[path.first_slot as usize..path.end_slot as usize];
        let place = slots.iter().position(|slot| word(slot) != { slot.value })?;
        Some((path.first_slot + place as u32, word(&slots[place])))
    }

    /// The id of the stack that was just unwound.
    pub fn remember(&mut self, registers: &Registers, unwound: &Unwound) -> u32 {
        let root = (registers.sp, registers.pc);
        let (mut next, mut branch, mut shared) = (self.roots.get(&root).copied(), None, 0);
        while let Some(path) = next {
            let Some(found) = self.first_difference(path, registers.sp) else { return path.id };
            shared += (found.0 - path.first_slot) as usize + 1;
            (next, branch) = (self.branches.get(&found).copied(), Some(found));
        }
        let id = (self.roots.len() + self.branches.len()) as u32;
        let first_slot = self.slots.len() as u32;
        self.slots.extend(unwound.slots.iter().skip(shared));
        let (end_slot, may_unload) = (self.slots.len() as u32, unwound.may_unload);
        let path = Path { id, may_unload, first_slot, end_slot };
        match branch {
            Some(branch) => self.branches.insert(branch, path),
            None => self.roots.insert(root, path),
        };
        id
    }

    pub fn is_full(&self) -> bool {
        self.slots.len() >= MAX_SLOTS
    }
}
