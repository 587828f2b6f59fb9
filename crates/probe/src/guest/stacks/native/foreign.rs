//! Native frames of another thread, which goes on meanwhile and may unload their libraries.

use super::super::loader::Libraries;
use super::super::sampler::Memory;
use super::rules::Base;
use super::{Cursor, MAX_DEPTH, NativeFrame, Place, Places};

/// Stands for the frame pointer's register where the address of a slot is wanted.
const REGISTER: usize = 0;
/// A running thread is found at ever new addresses.
const MOST_PLACES: usize = 1 << 15;

#[derive(Default)]
pub struct Unwinder {
    libraries: Libraries,
    places: Places,
}

impl Unwinder {
    /// From the registers and a copy of the stack from `sp` up. Innermost first.
    pub fn copied(&mut self, fp: usize, sp: usize, pc: usize, stack: &[u64]) -> Vec<NativeFrame> {
        self.catch_up();
        let read = |address: usize| match address {
            REGISTER => Some(fp),
            _ => stack.get(address.checked_sub(sp)? / 8).map(|&word| word as usize),
        };
        // Like a return address, it is to point past the instruction that is meant.
        self.walk(Cursor { pc: pc + 1, sp, fp_slot: Some(REGISTER) }, read).0
    }

    /// Of a thread that is blocked in the kernel, which does not tell its frame pointer.
    pub fn blocked(&mut self, memory: &mut Memory, sp: usize, pc: usize) -> Vec<NativeFrame> {
        self.catch_up();
        let (mut frames, last) = self.walk(Cursor { pc, sp, fp_slot: None }, |it| memory.word(it));
        let rule = self.place(last.pc).and_then(|place| place.rule);
        if let Some(rule) = rule.filter(|it| it.base == Base::Fp && last.fp_slot.is_none()) {
            let mut candidates = frame_pointers(memory, rule.function, last).into_iter();
            let outer = candidates.find_map(|fp| {
                let read = |it| if it == REGISTER { Some(fp) } else { memory.word(it) };
                let (frames, end) = self.walk(Cursor { fp_slot: Some(REGISTER), ..last }, read);
                // Only the true one leads all the way to the thread's first frame.
                self.place(end.pc)?.rule?.return_address.is_none().then_some(frames)
            });
            frames.extend(outer.into_iter().flatten().skip(1));
        }
        frames
    }

    fn catch_up(&mut self) {
        if self.libraries.refresh().unloads != self.places.unloads || !self.places.is_foreign {
            let unloads = self.libraries.changes.unloads;
            self.places = Places { unloads, is_foreign: true, ..Places::default() };
        }
    }

    fn place(&mut self, pc: usize) -> Option<Place> {
        let has_room = self.places.places.len() < MOST_PLACES;
        (has_room || self.places.places.contains_key(&pc)).then_some(())?;
        self.places.at(pc, &self.libraries)
    }

    /// The frames, and the registers of the last.
    fn walk(
        &mut self,
        mut cursor: Cursor,
        mut read: impl FnMut(usize) -> Option<usize>,
    ) -> (Vec<NativeFrame>, Cursor) {
        let (mut frames, mut last) = (Vec::new(), cursor);
        while let Some(Place { code, library, rule }) = self.place(cursor.pc) {
            last = cursor;
            let function = rule.map_or(0, |rule| rule.function);
            frames.push(NativeFrame { code, role: library.role, function, extent: 0..0 });
            if frames.len() == MAX_DEPTH || rule.and_then(|it| cursor.step(it, &mut read)).is_none()
            {
                break;
            }
        }
        (frames, last)
    }
}

/// Where an x86-64 function's frame pointer may point: past the room that its prologue takes, and
/// the few registers that it saves, at a pair of slots of which the second follows a call.
fn frame_pointers(memory: &mut Memory, function: usize, at: Cursor) -> Vec<usize> {
    let prologue = memory.array::<96>(function).filter(|_| cfg!(target_arch = "x86_64"));
    let Some(prologue) = prologue else { return Vec::new() };
    let room = |code: &[u8]| match *code {
        [0x48, 0x83, 0xec, bytes, ..] => Some(usize::from(bytes)),
        [0x48, 0x83, 0xc4, 0x80, ..] => Some(128),
        [0x48, 0x81, 0xec, a, b, c, d] => Some(u32::from_le_bytes([a, b, c, d]) as usize),
        _ => None,
    };
    let room = prologue.windows(7).take(at.pc.saturating_sub(function)).find_map(room).unwrap_or(0);
    let mut follows_call = |fp: usize| {
        let return_address = memory.word(fp + 8)?;
        let code = memory.array::<7>(return_address.checked_sub(7)?)?;
        Some(code[2] == 0xe8 || code.windows(2).any(|it| it[0] == 0xff && it[1] & 0x38 == 0x10))
    };
    (0..8)
        .map(|saved| at.sp + room + 8 * saved)
        .filter(|&fp| follows_call(fp) == Some(true))
        .collect()
}
