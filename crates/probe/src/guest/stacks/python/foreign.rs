//! Python's frames of another thread, which changes them meanwhile.
//!
//! The chain is read twice, and only the frames that both readings have are believed.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::super::native::NativeFrame;
use super::super::sampler::Memory;
use super::super::tree::{self, CodeId};
use super::objects::{self, Heap};
use super::{Interpreter, MAX_DEPTH, MAX_PLACES, lifetimes};

/// By the code, the instruction and the code's generation; `None` for a frame that is not shown.
pub type ForeignPlaces = FxHashMap<(usize, usize, u32), Option<Option<CodeId>>>;

/// Where one frame is.
#[derive(Clone, Copy, PartialEq)]
pub struct Position {
    frame: usize,
    code: usize,
    generation: u32,
    instruction: usize,
}

pub struct Glance {
    /// Outermost first. One is `None` if the tree is full.
    pub codes: Vec<Option<CodeId>>,
    /// The whole chain, if the thread did not move on, as when it is in native code.
    pub still_at: Option<Vec<Position>>,
}

impl Heap for Memory {
    fn read(&mut self, address: usize, into: &mut [u8]) -> Option<()> {
        Memory::read(self, address, into)
    }
}

impl Interpreter {
    /// `state` was that of the thread with this handle, when that last made a call.
    pub fn glance(
        &self,
        memory: &mut Memory,
        state: usize,
        pthread: usize,
        places: &mut ForeignPlaces,
    ) -> Option<Glance> {
        let (first, second) = (self.chain_of(memory, state)?, self.chain_of(memory, state)?);
        // The state may have been freed since, and be another thread's. Each holds its handle.
        (0..32).any(|word| memory.word(state + 8 * word) == Some(pthread)).then_some(())?;
        let same = first.iter().zip(&second).take_while(|(a, b)| a == b).count();
        let has_only_moved = |(a, b): (&Position, &Position)| {
            (a.frame, a.code, a.generation) == (b.frame, b.code, b.generation)
        };
        let moved = first.get(same).zip(second.get(same)).is_some_and(has_only_moved);
        if places.len() >= MAX_PLACES {
            places.clear();
        }
        let mut codes = Vec::new();
        for position in &first[..same + usize::from(moved)] {
            let key = (position.code, position.instruction, position.generation);
            if let Entry::Vacant(new) = places.entry(key) {
                let Some(place) = self.foreign_place(memory, position) else { break };
                new.insert(place);
            }
            codes.extend(places[&key]);
        }
        Some(Glance { codes, still_at: (first == second).then_some(first) })
    }

    /// A thread's frames as they are now, outermost first.
    pub fn chain_of(&self, memory: &mut Memory, state: usize) -> Option<Vec<Position>> {
        let (minor, layout) = (self.layout.minor, self.layout.frame);
        memory.forget();
        let first = memory.word(state + self.layout.thread_frame)?;
        let mut frame = match minor {
            11 => memory.word(first.wrapping_add(8))?,
            12 => memory.word(first)?,
            _ => first,
        };
        let mut chain = Vec::new();
        for _ in 0..MAX_DEPTH {
            if frame == 0 {
                chain.reverse();
                return Some(chain);
            }
            // This read also shows that adding to the address cannot overflow.
            let caller = memory.word(frame.checked_add(layout.caller)?)?;
            if minor < 12 || memory.array::<1>(frame + layout.entry)?[0] < 3 {
                let (code, instruction) = self.untagged(
                    memory.word(frame + layout.code)?,
                    memory.word(frame + layout.instruction)?,
                );
                let generation = lifetimes::generation(code);
                chain.push(Position { frame, code, generation, instruction });
            }
            frame = caller;
        }
        None
    }

    /// Whether this is the native function that runs frames.
    pub fn runs_frames(&self, frame: &NativeFrame) -> bool {
        self.evaluator != 0 && frame.function == self.evaluator
    }

    /// `None` if the code did not live through the reading.
    fn foreign_place(&self, memory: &mut Memory, at: &Position) -> Option<Option<Option<CodeId>>> {
        let type_at = at.code.checked_add(self.layout.extra_header + 8)?;
        (memory.word(type_at)? == self.code_type).then_some(())?;
        let place = objects::place(memory, &self.layout, at.frame, at.code, at.instruction);
        let has_lived = lifetimes::generation(at.code) == at.generation;
        has_lived.then(|| place.map(|place| tree::lock().code(place)))
    }
}
